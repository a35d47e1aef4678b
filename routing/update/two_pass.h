/*
 * An order of writes for a large change to tables that keep to an up/down order. It costs a few
 * steps for each entry, and writes a block at most three times.
 *
 * First the entries that lead down are written, from the end of the order, and then those that lead
 * up, from its front. So an entry leads down only to one that does too, and no mixture of old and
 * new takes a forbidden turn.
 *
 * Where the order has changed, some installed entries take one. Those that carry nothing between
 * hosts are blanked at the start. The LIDs of any others are "hard", and must be moved beforehand.
 */
#pragma once

#include "routing/search/updown.h"
#include "routing/update/stages.h"

struct two_pass {
	const struct differences *differences;
	const struct updown *updown;
	bool *is_hard; /* by LID */
	uint32_t hard_count;
	index_vec *blanked; /* by LID: vertices */
	bool blanks_any;
};

void two_pass_init(struct two_pass *order, const struct differences *differences,
		   const struct updown *updown, const struct cdg *cdg,
		   const struct turns *old_turns);

/* Counts as hard, too, each server's LID whose entry changes at a switch with servers. */
void two_pass_harden_busy(struct two_pass *order);

void two_pass_free(struct two_pass *order);

/*
 * Fills in the writes, by block, and adds to 'pauses'. The passes begin at 'first_stage'. 'hard'
 * gives the changes of the hard LIDs, by LID, and may be NULL if there are none.
 */
void two_pass_split(const struct two_pass *order, uint32_t first_stage, const change_vec *hard,
		    struct block_writes *blocks, index_vec *pauses);
