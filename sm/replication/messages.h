/* The first byte of each message on a link. docs/internals/replication.md has what follows it. */
#pragma once

#include "util/codec.h"

enum message_kind {
	/* Either way. */
	MESSAGE_DOCUMENTS = 1,
	MESSAGE_STORED,
	MESSAGE_GOODBYE,

	/* From a master. */
	MESSAGE_FEED,
	MESSAGE_RECORDS,
	MESSAGE_SEAL,
	MESSAGE_BUSY,
	MESSAGE_ANSWER,

	/* To a master. */
	MESSAGE_REQUEST,
};

static inline struct buffer message_start(enum message_kind kind)
{
	struct buffer message = { 0 };

	encode_u8(&message, kind);
	return message;
}
