/* One connection to the server: the requests that come over it, and the device that it may open. */
#pragma once

#include "lab/device/lab.h"
#include "util/buffer.h"

struct lab_session {
	struct lab *lab;
	int fd;
	int answer_fd; /* of an open umad device; otherwise -1 */
	struct buffer in, out;
	size_t sent; /* of 'out' */
	bool ended;  /* the server is to close it */

	uint32_t port; /* of its device, or NONE */
	struct lab_file *file;
	bool wants_issm, holds_issm;
	TAILQ_ENTRY(lab_session) link;
};

TAILQ_HEAD(lab_sessions, lab_session);

struct lab_session *lab_session_open(struct lab *lab, int fd);
void lab_session_close(struct lab_session *session);

/* Reads what has come, and acts on each request that is whole. */
void lab_session_read(struct lab_session *session, struct lab_sessions *all);

/* Takes the issm device if it was waiting for that, and sends what it can without blocking. */
void lab_session_flush(struct lab_session *session);
