/*
 * When each changed entry of one LID may be written. An entry waits until the route that it leads
 * onto can no longer loop and, unless it is a dead end now, until that route works too. That is
 * the idea of ordered FIB updates (Francois and Bonaventure, 2007): change the switches nearest to
 * the destination first.
 *
 * Besides, where an old entry and a new one would make a turn that the CDG does not know to be
 * safe, one is made to wait for the other.
 */
#pragma once

#include "routing/search/cdg.h"

enum {
	LATE_STAGE = 32 /* where the second phase begins, if there is one */
};

enum update_phase {
	PHASE_EARLY, /* the stages before LATE_STAGE */
	PHASE_LATE,
};

/* For a change whose old and new turns would make a cycle. */
struct caution {
	bool clear_first; /* stage 0 only blanks what is broken, so that its turns are gone */
	const struct cdg *early; /* or NULL: the turns that it has refused wait for LATE_STAGE */
};

/* One switch's entry for the LID. The first two fields are the result, and the rest is working. */
struct entry_order {
	int32_t stage; /* of its write; -1 if it stays */
	bool blanked;  /* it drops packets from stage 0 until then */

	bool changes;
	bool works;	   /* its installed route arrives, over Active trunks */
	bool delayed;	   /* it waits for a working route to give up a turn */
	int32_t postponed; /* the first stage that the caution leaves open to it */
	int32_t earliest;  /* the first stage in which it makes no unsafe turn */
	int32_t loop_free; /* after this stage, no packet from here can loop */
	int32_t ready;	   /* after this stage, every packet from here arrives */
};

struct update_order;

struct update_order *update_order_create(const struct cdg *cdg, const struct tables *installed,
					 const struct tables *wanted, struct caution caution);
void update_order_free(struct update_order *order);

/* Orders the entries of one LID. The result is by vertex, and holds until the next call. */
const struct entry_order *update_order_find(struct update_order *order, uint32_t lid);

/* The turns that involve an old entry and may be taken during a phase, for all LIDs so far. */
const struct turns *update_order_turns(const struct update_order *order, enum update_phase phase);

/* Whether an entry of any LID so far is written in this stage because a turn has just gone. */
bool update_order_needs_pause(const struct update_order *order, uint32_t stage);
