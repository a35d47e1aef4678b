/* Messages in a stream of bytes. Each has its length in front, and a long one is compressed. */
#pragma once

#include "util/buffer.h"

enum {
	MAX_MESSAGE_SIZE = 256 << 20 /* as for a stored file */
};

enum framing_result {
	FRAMING_INCOMPLETE,
	FRAMING_WHOLE,
	FRAMING_NONSENSE,
};

void framing_append(struct buffer *stream, const struct buffer *message);

/* Moves the first message out of the stream. */
enum framing_result framing_take(struct buffer *stream, struct buffer *message);

/* Whether framing_take() would have anything to say. */
bool framing_is_ready(const struct buffer *stream);
