/*
 * Looking for what no trap has told us. The poll asks each switch in turn whether a port has
 * changed. The audit, far more slowly, reads everything again; a sweep is the audit at full speed.
 * Both are spread evenly, so that the fabric never sees a burst.
 */
#pragma once

#include "util/timer.h"

struct manager;

struct audit {
	struct timer poll_timer;
	struct timer audit_timer;
	uint32_t next_switch;
	usec_t poll_credit;
	uint32_t next_node;
	usec_t busy_since; /* when the audit first found other work under way; or 0 */
	bool sweeping;
};

void audit_init(struct manager *m);
void audit_halt(struct manager *m);

/* On becoming master. */
void audit_start(struct manager *m);

/* The intervals may have changed. */
void audit_reloaded(struct manager *m);
void audit_sweep(struct manager *m);
