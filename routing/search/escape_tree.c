#include "routing/search/escape_tree.h"

#include "util/sets.h"

enum {
	SEARCH_STEPS = 1 << 26 /* to spend on looking for a root */
};

/* An escape tree in the making. */
struct forest {
	const struct graph *graph;
	bool *member; /* by channel, in both directions */
	uint32_t *pieces;
	uint32_t piece_count;
};

uint32_t escape_tree_lid(const struct graph *graph, uint32_t root)
{
	const struct fabric *fabric = graph->fabric;
	uint32_t lid = fabric->ports.at[fabric_port(fabric, graph->vertices[root].node, 0)].lid;

	if (lid >= graph->lid_count || graph->destinations[lid].home != root)
		return 0;
	return lid;
}

static bool would_join(struct forest *forest, uint32_t c)
{
	const struct graph_channel *channel = &forest->graph->channels[c];

	return channel->usable &&
	       sets_find(forest->pieces, channel->from) != sets_find(forest->pieces, channel->to);
}

static void join(struct forest *forest, uint32_t c)
{
	const struct graph_channel *channel = &forest->graph->channels[c];

	sets_join(forest->pieces, channel->from, channel->to);
	forest->member[c] = forest->member[channel->back] = true;
	forest->piece_count--;
}

/* Starts a forest from the installed routes to the root, as far as their trunks are usable. */
static void forest_read(struct forest *forest, const struct graph *graph,
			const struct tables *tables, uint32_t root)
{
	uint32_t lid = tables ? escape_tree_lid(graph, root) : 0;

	*forest = (struct forest){
		.graph = graph,
		.member = xcalloc(graph->channel_count, sizeof(bool)),
		.pieces = sets_create(graph->vertex_count),
		.piece_count = graph->vertex_count,
	};
	for (uint32_t v = 0; lid && v < graph->vertex_count; v++) {
		uint32_t c = graph_next(graph, tables, v, lid);

		if (c != NONE && would_join(forest, c))
			join(forest, c);
	}
}

static void forest_free(struct forest *forest)
{
	free(forest->member);
	free(forest->pieces);
}

static void add_turns(const bool *member, struct turns *turns)
{
	index_vec channels = { 0 };

	for (uint32_t c = 0; c < turns->graph->channel_count; c++)
		if (member[c])
			vec_push(&channels, c);
	turns_add_tree(turns, &channels);
	vec_free(&channels);
}

void escape_tree_turns(const uint32_t *parent, struct turns *turns)
{
	const struct graph *graph = turns->graph;
	index_vec channels = { 0 };

	for (uint32_t v = 0; v < graph->vertex_count; v++) {
		if (parent[v] == NONE)
			continue;
		vec_push(&channels, parent[v]);
		vec_push(&channels, graph->channels[parent[v]].back);
	}
	turns_add_tree(turns, &channels);
	vec_free(&channels);
}

static bool root_fits(const struct tables *tables, const struct turns *taken, uint32_t root)
{
	const struct graph *graph = taken->graph;
	struct forest forest;
	struct turns all;
	bool fits;

	forest_read(&forest, graph, tables, root);
	turns_copy(&all, taken);
	add_turns(forest.member, &all);
	/* Routes that leave most switches unjoined are not the remains of a tree. */
	fits = forest.piece_count <= graph->vertex_count / 2 + 1 && turns_sort(&all, NULL, NULL);
	turns_free(&all);
	forest_free(&forest);
	return fits;
}

uint32_t escape_tree_find_root(const struct tables *tables, const struct turns *taken,
			       uint32_t likely)
{
	const struct graph *graph = taken->graph;
	uint32_t tries = MIN(graph->vertex_count, SEARCH_STEPS / 16 / (graph->channel_count + 1));

	if (likely != NONE && root_fits(tables, taken, likely))
		return likely;
	/* No tree fits with turns that hold a cycle already. */
	if (!turns_sort(taken, NULL, NULL))
		return NONE;
	for (uint32_t root = 0; root < tries; root++)
		if (root_fits(tables, taken, root))
			return root;
	return NONE;
}

/* Whether the CDG admits the turns between a channel and the members at its near end. */
static bool admits_branch(struct cdg *cdg, const struct forest *forest, uint32_t c)
{
	const struct graph_channel *channels = forest->graph->channels;

	graph_foreach_channel(other, forest->graph, channels[c].from) {
		if (!forest->member[other])
			continue;
		if (!cdg_admit(cdg, channels[other].back, c))
			return false;
		if (!cdg_admit(cdg, channels[c].back, other))
			return false;
	}
	return true;
}

/* Joins pieces by channels near the root first; with a CDG, only by those that it admits. */
static void connect_pieces(struct forest *forest, const uint32_t *nearest_first, struct cdg *cdg)
{
	const struct graph *graph = forest->graph;

	for (uint32_t i = 0; i < graph->vertex_count && forest->piece_count > 1; i++) {
		graph_foreach_channel(c, graph, nearest_first[i]) {
			if (!would_join(forest, c))
				continue;
			if (cdg && !admits_branch(cdg, forest, c))
				continue;
			if (cdg && !admits_branch(cdg, forest, graph->channels[c].back))
				continue;
			join(forest, c);
		}
	}
}

static void reset_cdg(struct cdg *cdg, const struct forest *forest, const struct turns *taken)
{
	struct turns required;

	turns_init(&required, forest->graph);
	add_turns(forest->member, &required);
	cdg_reset(cdg, &required, taken);
	turns_free(&required);
}

/* Walks the finished tree from the root, to give each vertex its channel toward it. */
static void orient(const struct forest *forest, uint32_t root, uint32_t *queue, uint32_t *parent)
{
	const struct graph *graph = forest->graph;
	uint32_t count = 0;

	parent[root] = NONE;
	queue[count++] = root;
	for (uint32_t head = 0; head < count; head++) {
		uint32_t v = queue[head];

		graph_foreach_channel(c, graph, v) {
			if (!forest->member[c] || c == parent[v])
				continue;
			parent[graph->channels[c].to] = graph->channels[c].back;
			queue[count++] = graph->channels[c].to;
		}
	}
}

void escape_tree_build(struct cdg *cdg, const struct tables *tables, const struct turns *taken,
		       uint32_t root, uint32_t *parent)
{
	const struct graph *graph = taken->graph;
	uint32_t *queue = indices_create(graph->vertex_count);
	struct forest forest;

	forest_read(&forest, graph, tables, root);
	/* Only the queue is wanted. 'parent' lends its room for the hop counts. */
	graph_search(graph, &root, 1, false, parent, queue);
	/* Prefer trunks whose turns fit with those taken, so that no route has to move for them. */
	if (cdg->mode == CDG_GROWING && forest.piece_count > 1) {
		reset_cdg(cdg, &forest, taken);
		connect_pieces(&forest, queue, cdg);
	}
	connect_pieces(&forest, queue, NULL);
	if (cdg->mode == CDG_GROWING)
		reset_cdg(cdg, &forest, taken);
	orient(&forest, root, queue, parent);
	forest_free(&forest);
	free(queue);
}
