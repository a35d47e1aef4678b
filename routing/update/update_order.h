/*
 * When each changed entry of one LID may be written. An entry waits until the route that it leads
 * onto can no longer loop and, unless it is a dead end now, until that route works too. That is
 * the idea of ordered FIB updates (Francois and Bonaventure, 2007): change the switches nearest to
 * the destination first.
 *
 * Besides, where an old entry and a new one would make a turn that the CDG does not know to be
 * safe, one is made to wait for the other.
 *
 * It looks only at the switches that change, and at those on their old and new routes.
 */
#pragma once

#include "routing/search/cdg.h"

enum {
	NO_STAGE = UINT16_MAX
};

/* One switch's entry for a LID. */
struct entry_change {
	uint16_t vertex;
	uint16_t blanked; /* the stage from which it drops packets until it is written; or NO_STAGE
			   */
	uint16_t written;
};

typedef VEC(struct entry_change) change_vec;

struct update_order *update_order_create(const struct cdg *cdg, const struct tables *installed,
					 const struct tables *wanted);

/* Fills in the stages of all the entries that change for one LID. */
void update_order_find(struct update_order *order, uint32_t lid, change_vec *changes);

/*
 * Adds the turns between an old entry and a new one that packets may take, and the stages that rely
 * on a turn having just gone. Then it frees the order.
 */
void update_order_conclude(struct update_order *order, struct turns *mixed, index_vec *pauses);
