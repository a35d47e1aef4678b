/*
 * A link to another manager: messages that arrive whole, in order and from nobody else, or else the
 * link fails. They travel as single MADs, which are numbered, acknowledged and sent again.
 *
 *	state		on					goes to
 *	CALLING		the welcome				OPEN
 *	WELCOMING	a segment, which no replay can supply	OPEN
 *	any		silence for most of a second		FAILED
 *
 * A link calls nobody back. It wakes the agenda when it opens or fails, when a message has come,
 * and when it has room for more.
 */
#pragma once

#include "mad/transport.h"
#include "sm/replication/packet.h"
#include "sm/subnet/core.h"

/* 'attempt' chooses among our keys. */
struct link *link_call(const struct core *core, uint64_t own_guid, uint64_t guid, uint16_t lid,
		       unsigned attempt);

/* NULL unless the packet is a hello to us, under one of our keys. */
struct link *link_accept(const struct core *core, uint64_t own_guid,
			 const struct mad_packet *packet);
void link_destroy(struct link *link);

uint32_t link_id(const struct link *link);
bool link_is_caller(const struct link *link);
bool link_is_open(const struct link *link);

/* Of the other end. */
uint64_t link_guid(const struct link *link);
uint16_t link_lid(const struct link *link);

/* NULL unless it has failed. It follows "it", as in "it does not answer". */
const char *link_failure(const struct link *link);
void link_fail(struct link *link, const char *reason);

/* Fails it if its key has left the configuration. */
void link_check_key(struct link *link);

/* Takes a packet that has its ID. */
void link_receive(struct link *link, const struct mad_packet *packet);

/* Sends a message, and empties the buffer. The link must be open, or have failed. */
void link_send(struct link *link, struct buffer *message);

/* Whether little enough is waiting that more would not hold up an urgent message. */
bool link_has_room(const struct link *link);

/* Whether all that was sent has arrived. */
bool link_is_flushed(const struct link *link);

/* Appends the next message to an empty buffer. False if there is none. */
bool link_take(struct link *link, struct buffer *message);
