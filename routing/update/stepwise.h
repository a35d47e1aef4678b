/*
 * An order of writes for a change whose old and new turns together would make a cycle.
 *
 * It goes in epochs. Each starts from the turns that the tables then take, and writes every entry
 * whose new route is complete and whose new turns close no cycle. A pause follows, after which the
 * turns of the entries that were replaced are gone, and others may fit. This is the idea of
 * Upstream Progressive Reconfiguration (Crespo and others, 2021), for switches that cannot hold
 * traffic back.
 *
 * Where no entry can move, some that are in the way are blanked until their turn comes: first those
 * that carry nothing between hosts, and then those that carry least.
 */
#pragma once

#include "routing/update/transition.h"

struct stepwise_order {
	change_vec *changes;	/* by LID */
	index_vec pauses;	/* the stages that begin with one */
	uint64_t routes_paused; /* from a host to a LID of another */
	uint32_t stage_count;
	bool prunes_multicast_first;
};

enum stepwise_outcome {
	STEPWISE_FOUND,
	STEPWISE_NEEDS_PAUSE, /* and 'may_pause' is false */
	STEPWISE_HAS_LOOP,    /* the routes that work hold a credit loop already */
};

/* The order must be freed, whatever the outcome. */
enum stepwise_outcome stepwise_find(struct stepwise_order *order,
				    const struct differences *differences,
				    const struct some_lids *some, const struct turns *old_trees,
				    const struct turns *new_trees, bool may_pause);
void stepwise_free(struct stepwise_order *order, const struct graph *graph);
