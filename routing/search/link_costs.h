/*
 * What a channel costs one LID: a hop, plus the traffic to other destinations that it carries.
 * Traffic to the same destination is free, since it has to share the last link in any case. The
 * unit is a flow: what a host's link carries when each server sends to one other.
 *
 * Weighing links by the routes that they already carry follows SSSP routing (Hoefler, Schneider and
 * Lumsdaine, 2009).
 */
#pragma once

#include "routing/search/share.h"

#define OWN_FLOW_COST 0.5F  /* makes a slow link dear even while it is idle */
#define SIBLING_COST 4.0F   /* for a channel that an earlier LID of the same port takes */
#define SMALLEST_GAIN 0.01F /* that is worth a write */
#define LARGE_GAIN 0.6F	    /* as when a destination stops sharing a link with another */

struct link_costs {
	struct load load;
	struct share share; /* of the LID that is open */
	uint32_t offset;    /* which of each port's LIDs the load counts; NONE before it does */
	float hop_cost, route_cost;
	uint8_t *sibling_use; /* by channel */
};

/* With 'shortest', no load is worth a longer path. */
void link_costs_init(struct link_costs *costs, const struct graph *graph,
		     const struct tables *tables, bool shortest);
void link_costs_free(struct link_costs *costs);

/* Has the load count the LIDs at one offset, unless it does already. */
void link_costs_count(struct link_costs *costs, uint32_t offset);

/*
 * In between these, the costs hold for one LID, and only its entries may change. Whoever changes
 * them brings the share up to date.
 */
void link_costs_open(struct link_costs *costs, uint32_t lid);
void link_costs_close(struct link_costs *costs, uint32_t lid);

static inline float link_costs_of(const struct link_costs *costs, uint32_t c)
{
	float flows = (costs->load.routes[c] - costs->share.routes[c]) * costs->route_cost +
		      OWN_FLOW_COST;

	return costs->hop_cost + flows * costs->load.graph->channels[c].slowness +
	       costs->sibling_use[c] * SIBLING_COST;
}
