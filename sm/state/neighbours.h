/*
 * Which port was last found at the far end of each cable. A port at protection level 2 answers only
 * to its key, and that follows from its GUID, so a manager must know the GUID before it asks.
 *
 * The file "neighbours" has a line for each switch: its port GUID, and then that of the far end of
 * each of its ports, or 0. An adapter has a line only if it is cabled to another.
 */
#pragma once

#include "fabric/fabric.h"
#include "sm/state/state.h"

extern const struct state_document neighbours_document;

struct neighbour {
	uint64_t guid; /* of its end port; 0 if none is known */
	bool is_host;
};

struct neighbour neighbours_find(const struct state *state, const struct fabric *fabric,
				 uint32_t port);

bool neighbours_are_kept(const struct state *state);

/* Notes the cables of a fabric. A port that has none now keeps its last neighbour. */
void neighbours_record(struct state *state, const struct fabric *fabric);
