/*
 * Reading a port's PortInfo. One request at a time counts; a reply to any earlier one is ignored.
 *
 *	state		on		goes to
 *	IDLE		read		LEISURELY or PROMPT, by its urgency
 *	LEISURELY	leisurely read	LEISURELY_TWICE: the reply on its way may be too old
 *	LEISURELY(_TWICE) prompt read	PROMPT, since a leisurely Get can be queued for long
 *	PROMPT		any read	PROMPT_TWICE
 *	any of those	reply		IDLE; after _TWICE, or after a failure, it is read again
 *	any of those	refusal		the same state, for a pause
 *	any of those	unexpected LID	IDENTIFYING: asks for NodeInfo, and then reads again
 *	not a prompt one  Set		SETTING: the reply to the Set stands for a read
 *	SETTING		any read	SETTING_THEN_READ
 *	either of those	reply		IDLE; after _THEN_READ, or a failure, it is read
 */
#pragma once

#include "mad/retry.h"
#include "sm/discovery/discovery.h"

struct port_reader *reader_create(struct discovery *discovery);
void reader_destroy(struct port_reader *reader);

void reader_read(struct port_reader *reader, uint32_t port, enum urgency urgency);

/* Whether a round waits for a read of the port. No Set of it may begin meanwhile. */
bool reader_is_reading(struct port_reader *reader, uint32_t port);

uint32_t reader_background_reads(const struct port_reader *reader);

/* A Set of PortInfo is being sent, which asks for this state. */
void reader_begin_set(struct port_reader *reader, uint32_t port, enum link_state state);

/* It is over. 'info' is the reply, or NULL if the port may have taken all, part or none of it. */
void reader_end_set(struct port_reader *reader, const struct mad_request *request,
		    const uint8_t *info);

/* The port's switch says that some link has changed, or that none has. */
void reader_rescan(struct port_reader *reader, uint32_t port);
void reader_note_no_change(struct port_reader *reader, uint32_t port);

/* An SMP to the port was lost: tries another way, and checks the one that failed. */
void reader_suspect_route(struct port_reader *reader, uint32_t port);

/*
 * For a job that was given up: if it was for losses, and the node has answered nothing else in
 * that time, gives up the node (of an adapter, this port) and returns true.
 */
bool reader_give_up_if_silent(struct port_reader *reader, uint32_t port, struct retry *retry,
			      enum mad_outcome outcome);
