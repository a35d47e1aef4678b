#include "routing/search/router.h"

#include <math.h>

#define NEW_TURN_COST 0.1F /* each turn taken rules out others */
#define UNSETTLED (-1.0F)

enum hold {
	HOLD_NONE,
	HOLD_KEEP,  /* it keeps its entry, if that works */
	HOLD_PINNED /* to the escape tree */
};

void router_init(struct router *router, struct tables *tables, struct cdg *cdg,
		 const uint32_t *escape_tree, bool shortest)
{
	const struct graph *graph = cdg->allowed.graph;

	*router = (struct router){
		.graph = graph,
		.tables = tables,
		.cdg = cdg,
		.escape_tree = escape_tree,
		.out = indices_create(graph->vertex_count),
		.cost = xcalloc(graph->vertex_count, sizeof(float)),
		.best = xcalloc(graph->vertex_count, sizeof(struct offer)),
		.hold = xcalloc(graph->vertex_count, 1),
		.escape = indices_create(graph->vertex_count),
		.marks = xcalloc(graph->vertex_count, 1),
	};
	link_costs_init(&router->costs, graph, tables, shortest);
	column_init(&router->old, graph);
}

void router_free(struct router *router)
{
	link_costs_free(&router->costs);
	column_free(&router->old);
	free(router->out);
	free(router->cost);
	free(router->best);
	free(router->hold);
	free(router->escape);
	free(router->marks);
	vec_free(&router->heap);
	vec_free(&router->sample);
}

/* The link costs for a LID also count the routes to each earlier LID of its port. */
double router_steps_per_pass(const struct graph *graph)
{
	double lids = (double)graph->server_count * (graph->max_offset + 1);

	return lids * (graph->channel_count + (double)graph->max_offset * graph->vertex_count);
}

static void heap_push(struct router *router, struct offer offer)
{
	uint32_t at = router->heap.count;

	if (at == router->heap.space)
		vec_reserve(&router->heap, at + 1);
	router->heap.count++;
	while (at) {
		uint32_t parent = (at - 1) / 2;

		if (offer.key >= router->heap.at[parent].key)
			break;
		router->heap.at[at] = router->heap.at[parent];
		at = parent;
	}
	router->heap.at[at] = offer;
}

static struct offer heap_pop(struct router *router)
{
	struct offer *heap = router->heap.at;
	uint32_t count = --router->heap.count, at = 0;
	struct offer first = heap[0], last = heap[count];

	for (uint32_t child = 1; child < count; at = child, child = 2 * at + 1) {
		/* Added and not tested, since which child is cheaper cannot be predicted. */
		if (child + 1 < count)
			child += heap[child + 1].key < heap[child].key;
		if (last.key <= heap[child].key)
			break;
		heap[at] = heap[child];
	}
	heap[at] = last;
	return first;
}

static inline bool is_settled(const struct router *router, uint32_t v)
{
	return router->cost[v] >= 0;
}

/* Whether a switch may send through 'c', whose far end is settled. */
static bool admit(struct router *router, uint32_t c)
{
	uint32_t next = router->out[router->graph->channels[c].to];

	return next == NONE || cdg_admit(router->cdg, c, next);
}

/* The cost of the path that begins with 'c', whose far end is settled. */
static inline float cost_through(const struct router *router, uint32_t c)
{
	uint32_t to = router->graph->channels[c].to;
	float cost = router->cost[to] + link_costs_of(&router->costs, c);

	if (router->rank && router->out[to] != NONE &&
	    router->rank[c] >= router->rank[router->out[to]])
		cost += router->descent_cost;
	return cost;
}

static void settle(struct router *router, uint32_t c)
{
	const struct graph_channel *channel = &router->graph->channels[c];

	/* A switch that takes a detour is settled for a second time. */
	if (!is_settled(router, channel->from))
		router->unsettled--;
	router->out[channel->from] = c;
	router->cost[channel->from] = cost_through(router, c);
}

/* Weighs a channel from an unsettled switch to a settled one. True if it is the best so far. */
static inline bool consider(struct router *router, uint32_t c)
{
	const struct graph_channel *channel = &router->graph->channels[c];
	struct offer *best = &router->best[channel->from];
	uint32_t next = router->out[channel->to];
	float key = cost_through(router, c);

	if (c != router->old.out[channel->from])
		key += router->move_cost;
	if (key >= best->key || !channel->usable)
		return false;
	/* Whether a new turn closes a cycle is dear to find out, so that waits until it wins. */
	if (next != NONE && !turns_has(&router->cdg->allowed, c, next)) {
		if (router->cdg->mode == CDG_GROWING)
			key += NEW_TURN_COST;
		if (key >= best->key || !cdg_may_admit(router->cdg, c, next))
			return false;
	}
	*best = (struct offer){ key, c };
	return true;
}

/* Finds an unsettled switch's best offer afresh, among its settled neighbours. */
static void seek_offer(struct router *router, uint32_t v)
{
	router->best[v] = (struct offer){ INFINITY, NONE };
	graph_foreach_channel(c, router->graph, v)
		if (is_settled(router, router->graph->channels[c].to))
			consider(router, c);
	if (router->best[v].channel != NONE)
		heap_push(router, router->best[v]);
}

static void offer_to_neighbours(struct router *router, uint32_t v)
{
	graph_foreach_channel(c, router->graph, v) {
		const struct graph_channel *channel = &router->graph->channels[c];

		if (!is_settled(router, channel->to) && consider(router, channel->back))
			heap_push(router, router->best[channel->to]);
	}
}

/* Settles switches, the cheapest first, until none is left that has an offer. */
static void spread(struct router *router)
{
	const struct graph *graph = router->graph;

	router->heap.count = 0;
	for (uint32_t v = 0; v < graph->vertex_count; v++)
		router->best[v] = (struct offer){ INFINITY, NONE };
	for (uint32_t v = 0; v < graph->vertex_count; v++) {
		/* The first offers can be found from either side: take the smaller. */
		if (2 * router->unsettled > graph->vertex_count) {
			if (is_settled(router, v))
				offer_to_neighbours(router, v);
		} else if (!is_settled(router, v)) {
			seek_offer(router, v);
		}
	}
	while (router->unsettled && router->heap.count) {
		uint32_t c = heap_pop(router).channel, v = graph->channels[c].from;

		/* Offers that have been bettered stay in the heap, and are passed over here. */
		if (is_settled(router, v) || c != router->best[v].channel)
			continue;
		if (admit(router, c)) {
			settle(router, c);
			offer_to_neighbours(router, v);
		} else {
			seek_offer(router, v);
		}
	}
}

static bool passes_through(const struct router *router, uint32_t from, uint32_t through)
{
	while (from != through && router->out[from] != NONE)
		from = router->graph->channels[router->out[from]].to;
	return from == through;
}

/* Whether a settled switch could send through 'c' instead, with all that sends through it. */
static bool admit_detour(struct router *router, uint32_t c)
{
	const struct graph_channel *channels = router->graph->channels;
	uint32_t v = channels[c].from;

	if (!channels[c].usable || !is_settled(router, channels[c].to))
		return false;
	/* That would be a forwarding loop. */
	if (passes_through(router, channels[c].to, v))
		return false;
	if (!admit(router, c))
		return false;
	graph_foreach_channel(other, router->graph, v) {
		uint32_t in = channels[other].back;

		if (router->out[channels[other].to] == in && !cdg_admit(router->cdg, in, c))
			return false;
	}
	return true;
}

/* Makes a way for a stranded switch by giving one of its neighbours another route. */
static bool turn_neighbour(struct router *router, uint32_t stranded)
{
	const struct graph *graph = router->graph;

	graph_foreach_channel(c, graph, stranded) {
		uint32_t v = graph->channels[c].to;

		if (!graph->channels[c].usable || !is_settled(router, v) ||
		    router->hold[v] == HOLD_PINNED)
			continue;
		graph_foreach_channel(detour, graph, v) {
			if (!cdg_may_admit(router->cdg, c, detour))
				continue;
			if (admit_detour(router, detour) && cdg_admit(router->cdg, c, detour)) {
				settle(router, detour);
				settle(router, c);
				return true;
			}
		}
	}
	return false;
}

static uint32_t home_of(const struct router *router)
{
	return router->graph->destinations[router->lid].home;
}

/*
 * Finds each switch's way to the home along the escape tree. That is toward the root, except
 * between the home and the root, where it is the reverse.
 */
static void find_escapes(struct router *router)
{
	const struct graph_channel *channels = router->graph->channels;
	const uint32_t *parent = router->escape_tree;

	memcpy(router->escape, parent, router->graph->vertex_count * sizeof(*parent));
	router->escape[home_of(router)] = NONE;
	for (uint32_t c = parent[home_of(router)]; c != NONE; c = parent[channels[c].to])
		router->escape[channels[c].to] = channels[c].back;
}

/*
 * Follows the escape tree from a stranded switch to the last unsettled one before the home, and
 * pins the path from there. Pinning no more than that leaves the others free to find better ways.
 */
static void pin_stranded(struct router *router, uint32_t stranded)
{
	const struct graph_channel *channels = router->graph->channels;

	find_escapes(router);
	for (uint32_t c = router->escape[stranded]; c != NONE; c = router->escape[channels[c].to])
		if (!is_settled(router, channels[c].from))
			stranded = channels[c].from;
	for (uint32_t c = router->escape[stranded]; c != NONE; c = router->escape[channels[c].to])
		router->hold[channels[c].from] = HOLD_PINNED;
}

/* Settles a pinned switch and those on its way, beginning at the end nearest to the home. */
static void settle_pinned(struct router *router, uint32_t v)
{
	uint32_t *path = router->old.scratch, length = 0;

	for (; !is_settled(router, v); v = router->graph->channels[router->escape[v]].to)
		path[length++] = router->escape[v];
	while (length)
		settle(router, path[--length]);
}

/* Begins a search with the switches that have no choice: the home, the pinned and the kept. */
static void settle_held(struct router *router)
{
	const struct graph *graph = router->graph;

	for (uint32_t v = 0; v < graph->vertex_count; v++)
		router->cost[v] = UNSETTLED;
	router->cost[home_of(router)] = 0;
	router->out[home_of(router)] = NONE;
	router->unsettled = graph->vertex_count - 1;
	for (uint32_t v = 0; v < graph->vertex_count; v++)
		if (router->hold[v] == HOLD_PINNED)
			settle_pinned(router, v);
	for (uint32_t i = 0; i < graph->vertex_count; i++) {
		uint32_t v = router->old.order[i], c = router->old.out[v];

		if (router->hold[v] != HOLD_KEEP || c == NONE || is_settled(router, v))
			continue;
		/* An entry can stay only if the rest of its route has. */
		if (!graph->channels[c].usable || !is_settled(router, graph->channels[c].to))
			continue;
		if (admit(router, c))
			settle(router, c);
	}
}

/* Returns a switch that is left with no route, or NONE. */
static uint32_t search(struct router *router)
{
	uint32_t stranded = NONE, before = NONE;

	settle_held(router);
	while (router->unsettled && router->unsettled != before) {
		spread(router);
		before = router->unsettled;
		for (uint32_t v = 0; router->unsettled && v < router->graph->vertex_count; v++) {
			if (is_settled(router, v))
				continue;
			stranded = v;
			if (turn_neighbour(router, v))
				break;
		}
	}
	return router->unsettled ? stranded : NONE;
}

/* Each round pins another switch, and when all are pinned none is stranded. */
static void search_until_routed(struct router *router)
{
	uint32_t stranded = search(router);

	while (stranded != NONE) {
		pin_stranded(router, stranded);
		stranded = search(router);
	}
}

static void begin(struct router *router, uint32_t lid, enum hold hold, float move_cost)
{
	link_costs_open(&router->costs, lid);
	router->lid = lid;
	router->move_cost = move_cost;
	memset(router->hold, hold, router->graph->vertex_count);
	column_read(&router->old, router->tables, lid);
	column_follow(&router->old);
}

/* Writes the routes in 'out' to the tables, and counts their load. */
static void finish(struct router *router, const uint32_t *out)
{
	const struct graph *graph = router->graph;
	const struct destination *d = &graph->destinations[router->lid];

	for (uint32_t v = 0; v < graph->vertex_count; v++)
		if (out[v] != router->old.out[v] && v != d->home)
			graph_set_entry(graph, router->tables, v, router->lid,
					graph->channels[out[v]].port);
	graph_set_entry(graph, router->tables, d->home, router->lid, d->port);
	if (out != router->old.out)
		share_refresh(&router->costs.share);
	link_costs_close(&router->costs, router->lid);
}

void router_mend(struct router *router, uint32_t lid)
{
	if (graph_is_cancelled(router->graph))
		return;
	begin(router, lid, HOLD_KEEP, router->costs.hop_cost / 2);
	search_until_routed(router);
	finish(router, router->out);
}

void router_reroute(struct router *router, uint32_t lid)
{
	if (graph_is_cancelled(router->graph))
		return;
	begin(router, lid, HOLD_NONE, 0);
	search_until_routed(router);
	finish(router, router->out);
}

void router_follow_escape_tree(struct router *router, uint32_t lid)
{
	begin(router, lid, HOLD_PINNED, 0);
	find_escapes(router);
	finish(router, router->escape);
}

/* What all servers pay to reach the LID, and a little for each switch, so that detours count. */
static double total_cost(struct router *router, const struct column *column)
{
	const struct graph *graph = router->graph;
	double total = 0;

	for (uint32_t i = 0; i < graph->vertex_count; i++) {
		uint32_t v = column->order[i], c = column->out[v];

		if (c == NONE)
			router->cost[v] = 0;
		else
			router->cost[v] = router->cost[graph->channels[c].to] +
					  link_costs_of(&router->costs, c);
		total += router->cost[v] * (graph->vertices[v].servers + 1.0 / 1024);
	}
	return total;
}

/* Finishes with the routes that were found if they cost less, and otherwise with the old ones. */
static bool keep_if_cheaper(struct router *router, bool found)
{
	struct column *old = &router->old;
	size_t size = router->graph->vertex_count * sizeof(*old->out);
	bool better = found && memcmp(router->out, old->out, size) != 0;

	if (better) {
		double before = total_cost(router, old);
		struct column new = *old;

		new.out = router->out;
		column_follow(&new);
		better = total_cost(router, &new) < before;
	}
	finish(router, better ? router->out : old->out);
	return better;
}

bool router_improve(struct router *router, uint32_t lid)
{
	if (graph_is_cancelled(router->graph))
		return false;
	begin(router, lid, HOLD_NONE, SMALLEST_GAIN);
	return keep_if_cheaper(router, search(router) == NONE);
}

bool router_shed(struct router *router, uint32_t lid, const bool *channels, float gain)
{
	const struct graph *graph = router->graph;

	if (graph_is_cancelled(router->graph))
		return false;
	begin(router, lid, HOLD_KEEP, gain);
	/* The answer must not depend on what earlier searches have left behind. */
	memset(router->out, 0xff, graph->vertex_count * sizeof(*router->out));
	/* A switch whose next hop is let go has nothing to keep to, and is free as well. */
	for (uint32_t v = 0; v < graph->vertex_count; v++)
		if (router->old.out[v] != NONE && channels[router->old.out[v]])
			router->hold[v] = HOLD_NONE;
	return keep_if_cheaper(router, search(router) == NONE);
}
