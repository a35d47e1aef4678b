/*
 * Alias GUIDs, which a host asks for through GUIDInfoRecord and the manager writes to its port.
 * They are remembered while the port is away, and written again when it returns.
 */
#pragma once

#include "sm/sa/query.h"
#include "sm/sa/registry.h"

enum {
	GUIDS_PER_BLOCK = 8
};

void aliases_clear(struct sa *sa);

/* The manager has forgotten its ports. It is told each one's aliases when that is back. */
void aliases_forget(struct sa *sa);

/* Both are answered once the port has the block. */
enum progress aliases_set(struct query *query);
enum progress aliases_delete(struct query *query);

void aliases_port_changed(struct sa *sa, struct sa_client *client, uint32_t port);
void aliases_written(struct sa *sa, uint32_t port, unsigned block, bool accepted);

/* For the next master, which writes them to the port again. */
void aliases_write_record(const struct sa_client *client, struct buffer *out);
void aliases_inherit(struct sa *sa, struct sa_client *client, struct decoder *in);
