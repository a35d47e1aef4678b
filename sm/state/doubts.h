/*
 * The managers that have been master, and whose changes to the run-time partitions we may lack.
 * While there are any, ports keep the P_Keys that they hold. The file "doubts" has a line for each,
 * with its LID, which is how the switches name it. It is shared, so a successor has the same
 * doubts.
 */
#pragma once

#include "sm/state/state.h"

enum {
	DOUBT_OF_NOBODY = 0 /* in place of a LID: no manager's return can end this one */
};

extern const struct state_document doubts_document;

const index_vec *doubts_of(const struct state *state);
bool doubts_include(const struct state *state, uint16_t lid);

/* Each records the change, if it is one. */
void doubts_add(struct state *state, uint16_t lid);
void doubts_remove(struct state *state, uint16_t lid);
void doubts_clear(struct state *state);
