/*
 * When each changed entry of one LID may be written. An entry waits until the route that it leads
 * onto can no longer loop and, unless it is a dead end now, until that route works too. Where an
 * old entry and a new one would make a turn that the CDG does not vouch for, one is made to wait
 * for the other.
 */
#pragma once

#include "routing/model/column.h"
#include "routing/search/cdg.h"

enum {
	LATE_STAGE = 32, /* where the second phase begins, if there is one */
	PAUSE_BITS = 64,
};

/* For a change whose old and new turns would make a cycle. */
struct caution {
	bool clear_first; /* stage 0 only blanks what is broken, so that its turns are gone */
	const struct cdg *early; /* or NULL: the turns that it has refused wait for LATE_STAGE */
};

struct entry_order {
	int32_t stage; /* of its write; -1 if it stays */
	bool blanked;  /* it drops packets from stage 0 until then */

	bool changes, works, delayed;
	int32_t postponed, earliest; /* its first stage: out of caution, and to avoid a turn */
	int32_t loop_free;	     /* after this stage, no packet from here can loop */
	int32_t ready;		     /* after this stage, every packet from here arrives */
};

struct update_order {
	const struct cdg *cdg;
	const struct tables *installed, *wanted;
	struct caution caution;

	struct entry_order *entries; /* by vertex, for the last LID */

	/* For all LIDs so far. */
	struct turns passing[2]; /* turns taken meanwhile: before LATE_STAGE, and after */
	uint64_t pauses; /* stages that wait for a turn to go; the top bit is for the rest */

	struct column old, new;
	uint32_t *nearest_first, *counts;
};

void update_order_init(struct update_order *order, const struct cdg *cdg,
		       const struct tables *installed, const struct tables *wanted,
		       struct caution caution);
void update_order_free(struct update_order *order);
void update_order_find(struct update_order *order, uint32_t lid);

static inline uint64_t update_order_pause_bit(uint32_t stage)
{
	return UINT64_C(1) << MIN(stage, PAUSE_BITS - 1);
}
