/*
 * What every server needs so that no client can keep the others out: a cap on connections that
 * follows the limit on open files, a deadline for each request, and a rule for who gives way.
 */
#pragma once

#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <sys/queue.h>

#include "util/base.h"

enum {
	/*
	 * How long a client may read nothing. It is long, since the kernel hides a slow reader's
	 * progress until much of its buffer is free. In a full gate such a client leaves sooner.
	 */
	STALL_SECONDS = 300
};

/* A connection. Its server embeds one, and finds its own record with container_of(). */
struct guest {
	struct gate *gate;
	struct bufferevent *stream;
	bool asked; /* its request has arrived, and the reply is not yet all sent */

	/* The rest belongs to gate.c. */
	struct event *deadline;
	struct evbuffer_cb_entry *output_watch;
	usec_t waiting_since; /* for its request, or for it to read on */
	TAILQ_ENTRY(guest) link;
};

/* Closes the connection, which must call guest_leave(). */
typedef void dismiss_fn(struct guest *guest);

/* The listener stays the caller's. At most 'most' guests are let in, and fewer if files are few. */
struct gate *gate_create(struct evconnlistener *listener, unsigned most, dismiss_fn *dismiss);

/* Dismisses every guest. */
void gate_destroy(struct gate *gate);

unsigned gate_capacity(const struct gate *gate);

/*
 * Takes in a new connection, and starts the deadline for its request. If the gate is full, one that
 * keeps us waiting is dismissed; if there is none such, the newcomer is.
 */
void gate_admit(struct gate *gate, struct guest *guest, struct bufferevent *stream);

/* The guest that has this stream, which must have been admitted. */
struct guest *gate_find(const struct gate *gate, const struct bufferevent *stream);

void guest_has_asked(struct guest *guest);

/* The connection is kept for another request, with a new deadline. */
void guest_await_request(struct guest *guest);

/* From the loop, for a caller that is in the middle of one of the stream's callbacks. */
void guest_dismiss_soon(struct guest *guest);

/* Call it before the stream is freed. */
void guest_leave(struct guest *guest);
