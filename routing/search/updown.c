#include "routing/search/updown.h"

struct updown_builder {
	struct updown *updown;
	const struct levels *levels;
	uint32_t *depth; /* from the root; all 0 on a tree, whose order must outlast failures */
	bool *adjoins;	 /* by vertex: it has a neighbour in the order */
	uint32_t count;
};

static void append(struct updown_builder *builder, uint32_t v)
{
	builder->updown->place[v] = builder->count;
	builder->updown->order[builder->count++] = v;
}

/*
 * Appends a switch, and then the switches at higher levels that it leads to. They follow at once so
 * that each has a single neighbour before it. Every path through such a switch is allowed, as is
 * every path through one that comes after its parents only.
 */
static void append_with_ancestors(struct updown_builder *builder, uint32_t start)
{
	const struct updown *updown = builder->updown;
	const uint32_t *level = builder->levels->of;
	uint32_t head = builder->count;

	append(builder, start);
	for (; head < builder->count; head++) {
		graph_foreach_channel(c, updown->graph, updown->order[head]) {
			const struct graph_channel *channel = &updown->graph->channels[c];

			if (!channel->usable || updown->place[channel->to] != NONE)
				continue;
			builder->adjoins[channel->to] = true;
			if (level[channel->to] > level[channel->from])
				append(builder, channel->to);
		}
	}
}

static int compare_highest_first(const void *a, const void *b, void *context)
{
	const struct updown_builder *builder = context;
	const uint32_t *level = builder->levels->of, *depth = builder->depth;
	uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;

	if (level[x] != level[y])
		return COMPARE(level[y], level[x]);
	if (depth[x] != depth[y])
		return COMPARE(depth[x], depth[y]);
	return COMPARE(x, y);
}

void updown_build(struct updown *updown, const struct graph *graph, const struct levels *levels,
		  uint32_t root)
{
	uint32_t count = graph->vertex_count, *waiting = indices_create(count);
	struct updown_builder builder = {
		.updown = updown,
		.levels = levels,
		.depth = xcalloc(count, sizeof(uint32_t)),
		.adjoins = xcalloc(count, sizeof(bool)),
	};

	*updown = (struct updown){ graph, indices_create(count), indices_create(count) };
	if (!levels_make_tree(levels))
		graph_search(graph, &root, 1, false, builder.depth, waiting);
	for (uint32_t v = 0; v < count; v++)
		waiting[v] = v;
	qsort_r(waiting, count, sizeof(*waiting), compare_highest_first, &builder);
	append_with_ancestors(&builder, root);
	/* Each round takes the highest switch that is not yet placed and adjoins one that is. */
	for (uint32_t first = 0; builder.count < count;) {
		while (updown->place[waiting[first]] != NONE)
			first++;

		uint32_t i = first;

		while (updown->place[waiting[i]] != NONE || !builder.adjoins[waiting[i]])
			i++;
		append_with_ancestors(&builder, waiting[i]);
	}
	free(builder.depth);
	free(builder.adjoins);
	free(waiting);
}

void updown_free(struct updown *updown)
{
	free(updown->order);
	free(updown->place);
	*updown = (struct updown){ 0 };
}

uint32_t updown_find_root(const struct graph *graph, const struct levels *levels,
			  const struct turns *taken)
{
	uint32_t root = NONE, most = 0;

	for (uint32_t v = 0; v < graph->vertex_count; v++) {
		uint32_t passing = 0;

		if (levels->of[v])
			continue;
		if (!taken)
			return v;
		graph_foreach_channel(c, graph, v)
			turns_foreach(out, taken, graph->channels[c].back)
				passing++;
		if (root == NONE || passing > most) {
			root = v;
			most = passing;
		}
	}
	return root;
}

void updown_turns(const struct updown *updown, struct turns *turns)
{
	const struct graph *graph = updown->graph;

	for (uint32_t v = 0; v < graph->vertex_count; v++) {
		uint64_t any[BIT_WORDS(MAX_PORTS)] = { 0 }, down[BIT_WORDS(MAX_PORTS)] = { 0 };

		graph_foreach_channel(c, graph, v) {
			if (graph->channels[c].to == v)
				continue;
			bit_set(any, c - graph->vertices[v].first);
			if (!updown_is_up(updown, &graph->channels[c]))
				bit_set(down, c - graph->vertices[v].first);
		}
		graph_foreach_channel(c, graph, v) {
			const struct graph_channel *in = &graph->channels[graph->channels[c].back];

			/*
			 * A packet that came up may go on any way. One that came down must keep
			 * going down.
			 */
			if (in->from != v)
				memcpy(turns_from(turns, graph->channels[c].back),
				       updown_is_up(updown, in) ? any : down,
				       turns->words * sizeof(uint64_t));
		}
	}
}

void updown_tree(const struct updown *updown, uint32_t anchor, uint32_t *parent)
{
	const struct graph *graph = updown->graph;
	uint32_t *hops = indices_create(graph->vertex_count); /* to the anchor, or a way past it */

	for (uint32_t i = 0; i < graph->vertex_count; i++)
		parent[i] = NONE;
	/* The root counts as farther than any path is long, so that a way to the anchor wins. */
	hops[updown->order[0]] = graph->vertex_count;
	for (uint32_t i = 1; i < graph->vertex_count; i++) {
		uint32_t v = updown->order[i];

		graph_foreach_channel(c, graph, v) {
			const struct graph_channel *channel = &graph->channels[c];

			if (!channel->usable || !updown_is_up(updown, channel))
				continue;
			if (hops[channel->to] + 1 < hops[v]) {
				hops[v] = hops[channel->to] + 1;
				parent[v] = c;
			}
		}
		if (v == anchor)
			hops[v] = 0;
	}
	free(hops);
}
