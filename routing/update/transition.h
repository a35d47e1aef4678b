/* Tables that are part of the way from the installed ones to the planned, read one LID at a time.
 */
#pragma once

#include "routing/model/column.h"
#include "routing/model/differences.h"
#include "routing/update/update_order.h"

struct transition {
	const struct graph *graph;
	const struct differences *differences;
	change_vec *changes; /* by LID. One that has no stage yet is "waiting" */
	index_vec lids;	     /* those that are not finished */
	bool has_broken_routes;

	struct turns fixed;   /* of the other LIDs, and of multicast */
	struct turns present; /* those, and what the unfinished LIDs take now */
	struct turns final;   /* those, and what they will take */

	/* The LID in hand. */
	uint32_t lid;
	struct column now, new; /* only 'new' has been followed */
	uint32_t *change_of;	/* by vertex: an index into its changes, or NONE */
};

/* For a change that is made in two parts. */
struct some_lids {
	const bool *marked;	    /* by LID: those of the first part */
	const struct turns *others; /* what the rest take meanwhile; it must fit the final turns */
};

/* Lists the entries that change, all waiting. It takes every trunk to be Active. NULL is all LIDs.
 */
void transition_init(struct transition *transition, const struct differences *differences,
		     const struct some_lids *some, change_vec *changes);
void transition_free(struct transition *transition);

void transition_load(struct transition *transition, uint32_t lid);

/* Brings 'now' up to date with the stages that have been given since. */
void transition_refresh(struct transition *transition);

/* The entry drops its packets from this stage on, and then waits, even if it was to stay. */
void transition_blank(struct transition *transition, uint32_t vertex, uint32_t stage);

/* NULL unless the switch's entry is waiting. */
static inline struct entry_change *transition_waiting(const struct transition *transition,
						      uint32_t vertex)
{
	uint32_t index = transition->change_of[vertex];
	struct entry_change *changes = transition->changes[transition->lid].at;

	return index != NONE && changes[index].written == NO_STAGE ? &changes[index] : NULL;
}
