/*
 * What we say of ourselves in the bytes of SMInfo that the attribute leaves unused, both when we
 * ask and when we answer. It shows who speaks the protocol. And since it goes by directed route,
 * and a master asks its peers before each round, it brings news that broken routes would keep back.
 */
#pragma once

#include "util/base.h"

enum {
	PROTOCOL_VERSION = 1
};

struct mark {
	uint32_t run;	   /* drawn at the start of the process; 0 if there is no mark */
	uint32_t activity; /* how often it has set to work on the fabric */
	uint32_t edition;  /* how often the documents that operators make have changed */
	uint64_t digest;   /* of the history of those documents; 0 if they have none */
	bool is_master;
	bool has_told_hosts; /* so they no longer ask the last master */
};

void mark_write(const struct mark *mark, uint8_t *sm_info);

/* One of another version counts as none. */
struct mark mark_read(const uint8_t *sm_info);
