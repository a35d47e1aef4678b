/*
 * What a channel costs one LID: a hop, plus the traffic to other destinations that it carries.
 * Traffic to the same destination is free, since it has to share the last link in any case. The
 * unit is a flow: what a host's link carries when each server sends to one other.
 */
#pragma once

#include "routing/load.h"

#define OWN_FLOW_COST 0.5F  /* makes a slow link dear even while it is idle */
#define SIBLING_COST 4.0F   /* for a channel that an earlier LID of the same port takes */
#define SMALLEST_GAIN 0.01F /* that is worth a write */
#define LARGE_GAIN 0.6F	    /* as when a destination stops sharing a link with another */

struct prices {
	struct load load;
	uint32_t offset; /* which of each port's LIDs the load counts; NONE before it does */
	float hop_cost, route_cost;
	uint8_t *sibling_use; /* by channel */
};

/* With 'shortest', no load is worth a longer path. */
void prices_init(struct prices *prices, const struct graph *graph, const struct tables *tables,
		 bool shortest);
void prices_free(struct prices *prices);

/* Has the load count the LIDs at one offset, unless it does already. */
void prices_count(struct prices *prices, uint32_t offset);

/* Prices hold for one LID, and only its entries may change, from one of these to the other. */
void prices_open(struct prices *prices, uint32_t lid);
void prices_close(struct prices *prices, uint32_t lid);

static inline float prices_of(const struct prices *prices, uint32_t c)
{
	float flows = prices->load.routes[c] * prices->route_cost + OWN_FLOW_COST;

	return prices->hop_cost + flows * prices->load.graph->channels[c].slowness +
	       prices->sibling_use[c] * SIBLING_COST;
}
