#include "routing/search/link_costs.h"

#define HOP_COST 1.0F
#define DOMINANT_HOP_COST 256.0F

void link_costs_init(struct link_costs *costs, const struct graph *graph,
		     const struct tables *tables, bool shortest)
{
	*costs = (struct link_costs){
		.offset = NONE,
		.hop_cost = shortest ? DOMINANT_HOP_COST : HOP_COST,
		.sibling_use = xcalloc(graph->channel_count, 1),
	};
	load_init(&costs->load, graph, tables);
	share_init(&costs->share, &costs->load);
}

void link_costs_free(struct link_costs *costs)
{
	share_free(&costs->share);
	load_free(&costs->load);
	free(costs->sibling_use);
}

/* Counts, or with -1 uncounts, the channels that the earlier LIDs of the same port take. */
static void count_siblings(struct link_costs *costs, uint32_t lid, int sign)
{
	const struct graph *graph = costs->load.graph;

	for (uint32_t sibling = lid - graph->destinations[lid].offset; sibling < lid; sibling++) {
		for (uint32_t v = 0; v < graph->vertex_count; v++) {
			uint32_t c = graph_next(graph, costs->load.tables, v, sibling);

			if (c != NONE)
				costs->sibling_use[c] += sign;
		}
	}
}

void link_costs_count(struct link_costs *costs, uint32_t offset)
{
	if (costs->offset != offset)
		load_count(&costs->load, offset);
	costs->offset = offset;
}

void link_costs_open(struct link_costs *costs, uint32_t lid)
{
	const struct graph *graph = costs->load.graph;
	const struct destination *d = &graph->destinations[lid];

	if (d->server) {
		/* Each server sends to one other, so a given route is in use that seldom. */
		costs->route_cost = 1.0F / MAX(graph->server_count, 1);
		link_costs_count(costs, d->offset);
	} else {
		/* So little goes to a switch that it need not avoid load. */
		costs->route_cost = 0;
	}
	share_find(&costs->share, lid);
	count_siblings(costs, lid, 1);
}

void link_costs_close(struct link_costs *costs, uint32_t lid)
{
	count_siblings(costs, lid, -1);
}
