/*
 * Whether the process has been running. A master that was stopped for long may have been replaced,
 * so its right to write is a lease, which each beat renews.
 */
#pragma once

#include "sm/subnet/core.h"
#include "sm/subnet/role.h"

/* Zero is a fine start. */
struct heartbeat {
	usec_t beat_at;
	unsigned stalls;     /* since we last converged */
	bool has_met_others; /* a manager that could take over */
};

void heartbeat_beat(struct heartbeat *heartbeat, const struct core *core);
struct write_lease heartbeat_lease(const struct heartbeat *heartbeat, const struct core *core);

/* Whether the lease has run out. */
bool heartbeat_has_stalled(const struct heartbeat *heartbeat, const struct core *core);

/* On a host that is merely overloaded, starting over would stall again, so leases get longer. */
void heartbeat_note_stall(struct heartbeat *heartbeat);
void heartbeat_note_converged(struct heartbeat *heartbeat);

void heartbeat_note_others(struct heartbeat *heartbeat);
