/*
 * Received MADs, on their way from the reading threads to the loop.
 *
 * Each kind waits in a bounded queue of its own, and the loop takes a few from every queue in each
 * turn. So a flood of SA requests or of traps is shed here, and costs neither a reply to our own
 * SMPs nor an answer to a standby. One host can fill only a small part of a queue.
 */
#pragma once

#include "mad/transport.h"

enum {
	/* Limits are in MADs: a long RMPP message counts as all of its segments. */
	INBOX_QUEUE_LIMIT = 16384,
	INBOX_HOST_LIMIT = 1024,
	INBOX_MAX_LENGTH = 8192, /* bytes; a longer message is cut, and the SA refuses the rest */
};

struct inbox *inbox_create(void);
void inbox_destroy(struct inbox *inbox);

/* Readable while the loop has something to take. */
int inbox_fd(const struct inbox *inbox);

/* From any thread: copies the packet, or sheds it. The loop is told by the next inbox_wake(). */
void inbox_put(struct inbox *inbox, const struct mad_packet *packet);
void inbox_wake(struct inbox *inbox);

/* On the loop: passes one turn's worth to the transport's user. Returns how many were shed. */
uint32_t inbox_deliver(struct inbox *inbox, struct transport *transport);
