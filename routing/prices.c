#include "routing/prices.h"

#define HOP_COST 1.0F
#define DOMINANT_HOP_COST 256.0F

void prices_init(struct prices *prices, const struct graph *graph, const struct tables *tables,
		 bool shortest)
{
	*prices = (struct prices){
		.offset = NONE,
		.hop_cost = shortest ? DOMINANT_HOP_COST : HOP_COST,
		.sibling_use = xcalloc(graph->channel_count, 1),
	};
	load_init(&prices->load, graph, tables);
}

void prices_free(struct prices *prices)
{
	load_free(&prices->load);
	free(prices->sibling_use);
}

static void count_siblings(struct prices *prices, uint32_t lid, int sign)
{
	const struct graph *graph = prices->load.graph;

	for (uint32_t sibling = lid - graph->destinations[lid].offset; sibling < lid; sibling++) {
		for (uint32_t v = 0; v < graph->vertex_count; v++) {
			uint32_t c = graph_next(graph, prices->load.tables, v, sibling);

			if (c != NONE)
				prices->sibling_use[c] += sign;
		}
	}
}

void prices_count(struct prices *prices, uint32_t offset)
{
	if (prices->offset != offset)
		load_count(&prices->load, offset);
	prices->offset = offset;
}

void prices_open(struct prices *prices, uint32_t lid)
{
	const struct graph *graph = prices->load.graph;
	const struct destination *d = &graph->destinations[lid];

	prices->route_cost = d->server ? 1.0F / MAX(graph->server_count, 1) : 0;
	if (d->server)
		prices_count(prices, d->offset);
	load_add(&prices->load, lid, -1);
	count_siblings(prices, lid, 1);
}

void prices_close(struct prices *prices, uint32_t lid)
{
	count_siblings(prices, lid, -1);
	load_add(&prices->load, lid, 1);
}
