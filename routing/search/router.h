/*
 * Routes one LID at a time, by Dijkstra's search from its home for the cheapest paths whose turns
 * the CDG admits. A switch is "settled" once it has its route. As in Nue, a switch that is left
 * with no way first has a neighbour change its route, and failing that follows the escape tree.
 */
#pragma once

#include "routing/model/column.h"
#include "routing/search/cdg.h"
#include "routing/search/link_costs.h"

/* A way for an unsettled switch to join the routes found so far. */
struct offer {
	float key; /* the cost of the path, with any surcharges */
	uint32_t channel;
};

struct router {
	const struct graph *graph;
	struct tables *tables;
	struct cdg *cdg;
	const uint32_t *escape_tree;
	struct link_costs costs;
	uint8_t *marks;	    /* by vertex, for patches; all 0 between calls */
	index_vec sample;   /* for patches too: the channels of a few routes to one LID */
	const double *rank; /* by channel, or NULL */
	float descent_cost; /* for a turn to a lower rank */

	/* The search under way. */
	uint32_t lid;
	float move_cost; /* the surcharge for changing an entry */
	struct column old;
	uint32_t *out;	    /* by vertex, once it is settled */
	float *cost;	    /* by vertex, of its path; negative until it is settled */
	struct offer *best; /* by vertex, until it is settled */
	uint8_t *hold;	    /* by vertex: what binds it */
	uint32_t *escape;   /* by vertex: its channel along the escape tree */
	VEC(struct offer) heap;
	uint32_t unsettled;
};

/* With 'shortest', no load is worth a longer path. */
void router_init(struct router *router, struct tables *tables, struct cdg *cdg,
		 const uint32_t *escape_tree, bool shortest);
void router_free(struct router *router);

/* The work of routing every server's LIDs once, in channels weighed. */
double router_steps_per_pass(const struct graph *graph);

/* Gives a route to each switch that has none that works and is allowed. The others stay. */
void router_mend(struct router *router, uint32_t lid);

/* Routes a LID anew from every switch. */
void router_reroute(struct router *router, uint32_t lid);

/* Looks for better routes for a LID whose routes are sound. True if it moved any. */
bool router_improve(struct router *router, uint32_t lid);

/* The same, for the routes that cross the marked channels and gain at least 'gain' by moving. */
bool router_shed(struct router *router, uint32_t lid, const bool *channels, float gain);

/* Routes a LID along the escape tree. */
void router_follow_escape_tree(struct router *router, uint32_t lid);
