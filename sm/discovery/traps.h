/*
 * Traps. Each is repressed, and taken only as a hint of what to read again. A port can send them
 * without end, so what each costs is limited port by port: a noisy one hides no other.
 */
#pragma once

#include "mad/transport.h"
#include "mad/wire.h"
#include "util/env.h"
#include "util/map.h"
#include "util/vec.h"

struct manager;

/* One kind of error at one port. */
struct complaint {
	usec_t quiet_until;
	usec_t pause;
	uint32_t left_out;
};

/* A port that has reported a local change lately. */
struct recent_change {
	uint32_t port;
	bool repeated; /* it has reported another since, with this notice */
	uint8_t notice[SMP_DATA_SIZE];
};

struct traps {
	VEC(struct complaint) complaints;
	struct map complaint_by_key; /* the port and the trap's number */
	VEC(struct recent_change) changes;
	struct map change_by_port;
	struct timer change_timer;
	usec_t polled_all_at;
};

void traps_init(struct manager *m);
void traps_halt(struct manager *m);
void traps_receive(struct manager *m, const struct mad_packet *packet);
