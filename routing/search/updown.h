/*
 * Up* / Down* routing (Schroeder and others, Autonet, 1991). All switches are put in one order,
 * with a root first. A hop toward the front of the order is "up", and a route that never goes up
 * after going down can be part of no credit loop, on any topology.
 *
 * Here the root is a leaf, so up and down in this order are not those of a tree's levels, and the
 * root is none of the top switches that the configuration calls roots. The order is built so that
 * the allowed routes include a tree's shortest ones between leaves, even where cables are missing.
 * Traffic between top switches, which has to pass through a lower level, does so near the root.
 */
#pragma once

#include "routing/model/levels.h"
#include "routing/model/turns.h"

struct updown {
	const struct graph *graph;
	uint32_t *order; /* vertices; each but the root has a neighbour before it */
	uint32_t *place; /* by vertex */
};

void updown_build(struct updown *updown, const struct graph *graph, const struct levels *levels,
		  uint32_t root);
void updown_free(struct updown *updown);

/*
 * The leaf that the most turns in 'taken' pass through, since that is what marks the root of
 * installed routes. The first leaf if 'taken' is NULL.
 */
uint32_t updown_find_root(const struct graph *graph, const struct levels *levels,
			  const struct turns *taken);

/* Adds every turn that the order allows. */
void updown_turns(const struct updown *updown, struct turns *turns);

/* A spanning tree of allowed turns, as each vertex's up channel. It gathers at 'anchor'. */
void updown_tree(const struct updown *updown, uint32_t anchor, uint32_t *parent);

static inline bool updown_is_up(const struct updown *updown, const struct graph_channel *channel)
{
	return updown->place[channel->to] < updown->place[channel->from];
}
