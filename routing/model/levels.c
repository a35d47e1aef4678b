#include "routing/model/levels.h"

enum {
	SAMPLES = 64,		   /* servers that stand for all, one to a bit */
	MUCH_NEARER = SAMPLES / 2, /* in the sum of the distances to them */
	FARTHER = SAMPLES / 8,
	MAX_TREE_LEVELS = 8,
	STRAY_TRUNK_SHARE = 16,	 /* a tree has at most one trunk in so many within a level */
	STRAY_SERVER_SHARE = 64, /* and a plain one, fewer servers above its leaves */
};

/*
 * By vertex: the sum of its distances to some servers, spread evenly over the fabric. It searches
 * from all of those at once, with a bit for each. In each round, a switch adds one for each server
 * that has not reached it yet.
 */
static uint32_t *measure_remoteness(const struct graph *graph)
{
	uint32_t count = graph->vertex_count, *sums = xcalloc(count, sizeof(*sums));
	uint64_t *near = xcalloc(count, sizeof(*near)), *next = xcalloc(count, sizeof(*next));
	uint64_t passed = 0, sample = 0;
	bool growing = true;

	for (uint32_t v = 0; v < count; v++) {
		passed += graph->vertices[v].servers;
		for (; sample * graph->server_count < passed * SAMPLES; sample++)
			near[v] |= UINT64_C(1) << sample;
	}
	while (growing) {
		growing = false;
		for (uint32_t v = 0; v < count; v++) {
			sums[v] += SAMPLES - __builtin_popcountll(near[v]);
			next[v] = near[v];
			graph_foreach_channel(c, graph, v)
				next[v] |= near[graph->channels[c].to];
			if (next[v] != near[v])
				growing = true;
		}
		memcpy(near, next, count * sizeof(*near));
	}
	free(near);
	free(next);
	return sums;
}

/*
 * Having servers is not enough to tell: a leaf can be empty, and a spine can have a few. But a
 * leaf is farther from the servers at large than its neighbours are, and a spine is nearer. So a
 * switch with servers is a leaf if it is nearly as full as any, or if few trunks lead farther.
 */
static bool is_leaf(const struct graph *graph, const uint32_t *remoteness, uint32_t v,
		    uint32_t fullest)
{
	uint32_t servers = graph->vertices[v].servers, nearer = 0, farther = 0, all = 0;

	graph_foreach_channel(c, graph, v) {
		uint32_t other = remoteness[graph->channels[c].to];

		if (graph->channels[c].to == v)
			continue;
		all++;
		if (other + MUCH_NEARER <= remoteness[v])
			nearer++;
		if (other >= remoteness[v] + FARTHER)
			farther++;
	}
	if (!servers)
		return nearer == all;

	bool nearly_full = 4 * servers > 3 * fullest;
	bool few_lead_farther = 3 * farther < all;

	return nearly_full || few_lead_farther || all == 0;
}

static void find_leaves(const struct graph *graph, index_vec *leaves)
{
	uint32_t *remoteness = measure_remoteness(graph), fullest = 0;

	vec_foreach(v, &graph->sources)
		fullest = MAX(fullest, graph->vertices[*v].servers);
	for (uint32_t v = 0; v < graph->vertex_count; v++)
		if (is_leaf(graph, remoteness, v, fullest))
			vec_push(leaves, v);
	if (!leaves->count)
		vec_push(leaves, 0);
	free(remoteness);
}

static void count_hops(struct levels *levels, const struct graph *graph, const index_vec *starts)
{
	uint32_t *queue = indices_create(graph->vertex_count);

	*levels = (struct levels){ .of = indices_create(graph->vertex_count) };
	graph_search(graph, starts->at, starts->count, true, levels->of, queue);
	levels->top = levels->of[queue[graph->vertex_count - 1]];
	for (uint32_t c = 0; c < graph->channel_count; c++) {
		const struct graph_channel *channel = &graph->channels[c];

		/* Each trunk counts once, and a cable from a switch to itself not at all. */
		if (channel->from >= channel->to)
			continue;
		levels->trunks++;
		if (levels->of[channel->from] == levels->of[channel->to])
			levels->level_trunks++;
	}
	free(queue);
}

void levels_find(struct levels *levels, const struct graph *graph)
{
	index_vec leaves = { 0 };

	find_leaves(graph, &leaves);
	count_hops(levels, graph, &leaves);
	vec_free(&leaves);
}

void levels_count_down(struct levels *levels, const struct graph *graph, const index_vec *roots)
{
	count_hops(levels, graph, roots);
	levels->from_roots = true;
	for (uint32_t v = 0; v < graph->vertex_count; v++)
		levels->of[v] = levels->top - levels->of[v];
}

bool levels_make_tree(const struct levels *levels)
{
	return levels->top < MAX_TREE_LEVELS &&
	       levels->level_trunks * STRAY_TRUNK_SHARE <= levels->trunks;
}

/* Returns the source that is farthest from 'from', and leaves the distances in 'hops'. */
static uint32_t farthest_source(const struct graph *graph, uint32_t from, uint32_t *hops)
{
	uint32_t *queue = indices_create(graph->vertex_count), farthest = from;

	graph_search(graph, &from, 1, true, hops, queue);
	vec_foreach(v, &graph->sources)
		if (hops[*v] > hops[farthest])
			farthest = *v;
	free(queue);
	return farthest;
}

bool levels_are_plain(const struct levels *levels, const struct graph *graph)
{
	uint32_t strays = 0;

	if (!graph->server_count)
		return true;
	vec_foreach(v, &graph->sources)
		if (levels->of[*v] > 0)
			strays += graph->vertices[*v].servers;
	if (strays * STRAY_SERVER_SHARE >= graph->server_count)
		return false;

	/* Two searches, the second from where the first ended, estimate the longest distance. */
	uint32_t *hops = indices_create(graph->vertex_count);
	uint32_t one_end = farthest_source(graph, graph->sources.at[0], hops);
	uint32_t other_end = farthest_source(graph, one_end, hops);
	bool plain = hops[other_end] <= 2 * levels->top;

	free(hops);
	return plain;
}

void levels_free(struct levels *levels)
{
	free(levels->of);
}
