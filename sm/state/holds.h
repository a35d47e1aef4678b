/*
 * The trunk ports that are held out of the routes. A line of the file is a switch's GUID, a port,
 * the date until which it is held, and how many holds for flapping it has had in a row.
 */
#pragma once

#include "fabric/fabric.h"
#include "sm/state/state.h"

struct stored_hold {
	uint64_t node_guid;
	uint8_t number;
	usec_t until;
	uint8_t count; /* 0 if it is held for its errors */
};

typedef VEC(struct stored_hold) hold_vec;

extern const struct state_document holds_document;

const hold_vec *holds_of(const struct state *state);

/* Puts these in place of their ports' earlier ones, and drops any that has ended by the date. */
void holds_record(struct state *state, const struct stored_hold *holds, uint32_t count,
		  usec_t date);
