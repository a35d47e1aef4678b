/* The copy of the fabric that is planned for: what is fully known, connected and fit for use. */
#pragma once

#include "sm/flaps.h"
#include "sm/program/program.h"

/*
 * Its LIDs are those that we have given out. NULL if our own port is not ready. If 'flapping' is
 * not NULL, trunks that are held out and carry no traffic are left out altogether, and listed
 * there.
 */
struct fabric *snapshot_take(struct program *program, const struct flaps *flaps,
			     index_vec *flapping);
void snapshot_free(struct fabric *snapshot);

/* Appends its blind ports, as routing/blind_ports.h has them. */
void snapshot_list_blind_ports(const struct core *core, const struct fabric *snapshot,
			       index_vec *ports);

/* Whether it is the planned fabric, with all trunks up, but for hosts that have left. */
bool snapshot_is_covered(const struct fabric *snapshot, const struct fabric *planned);

/* A present switch whose table cannot hold every LID, or NONE. */
uint32_t snapshot_small_switch(const struct core *core);
