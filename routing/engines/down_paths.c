#include "routing/engines/down_paths.h"

#include "util/sets.h"

/* Down paths are weighed in destinations that share a link. */
#define SHORTFALL_COST 1e4F /* for each level below the top that one ends */
#define SIBLING_COST 1.5F   /* for a switch that another LID of the port passes */

/* A hop up that a down path of the home in hand may take. */
struct uplink {
	uint32_t parent;
	uint32_t down; /* the channel from there */
	float slowness;
};

/* A switch's uplinks. They are listed once for all the LIDs of a home. */
struct uplink_range {
	uint32_t home; /* that they were listed for, plus one so that zero is none */
	uint32_t first, end;
};

/* The best way up from a switch. */
struct ascent {
	uint32_t visit; /* the destination that it was found for */
	uint32_t down;	/* the channel from the switch above, or NONE */
	float cost;
	uint32_t last_used; /* the destination whose down path last passed here */
	uint64_t recency;   /* of the switches above: among equals, the least recently used wins */
};

struct chooser {
	struct down_paths *down_paths;
	const struct graph *graph;
	const struct levels *levels;
	const struct distances *distances;
	uint32_t *use;		/* by channel */
	uint32_t *down_path_of; /* by LID */
	struct ascent *ascents;

	/* The home in hand. */
	uint32_t home;
	struct uplink *uplinks;
	uint32_t uplink_count;
	struct uplink_range *uplink_ranges; /* by vertex */

	/* The destination in hand. */
	uint32_t visit;
	uint8_t *sibling_use; /* by vertex */
};

static struct uplink_range uplink_range_of(struct chooser *chooser, uint32_t v)
{
	const uint8_t *standing = distances_to(chooser->distances, chooser->home);
	const uint32_t *level = chooser->levels->of, first = chooser->uplink_count;

	if (chooser->uplink_ranges[v].home == chooser->home + 1)
		return chooser->uplink_ranges[v];
	graph_foreach_channel(c, chooser->graph, v) {
		const struct graph_channel *up = &chooser->graph->channels[c];

		if (level[up->to] > level[v] &&
		    distances_lead_back(chooser->distances, standing, up))
			chooser->uplinks[chooser->uplink_count++] =
				(struct uplink){ up->to, up->back, up->slowness };
	}
	chooser->uplink_ranges[v] =
		(struct uplink_range){ chooser->home + 1, first, chooser->uplink_count };
	return chooser->uplink_ranges[v];
}

/*
 * Finds the least used way up from a switch, having done so for the switches above it. It recurses
 * no deeper than DISTANCE_HOPS.
 */
static void find_ascent(struct chooser *chooser, uint32_t v)
{
	const uint32_t *level = chooser->levels->of, top = chooser->levels->top;
	struct uplink_range uplink_range = uplink_range_of(chooser, v);
	/* Stopping here is always possible, but dear below the top. */
	struct ascent best = {
		.visit = chooser->visit,
		.down = NONE,
		.cost = (top - level[v]) * SHORTFALL_COST,
		.last_used = chooser->ascents[v].last_used,
	};

	for (uint32_t i = uplink_range.first; i < uplink_range.end; i++) {
		struct uplink uplink = chooser->uplinks[i];
		const struct ascent *above = &chooser->ascents[uplink.parent];

		if (level[uplink.parent] < top && above->visit != chooser->visit)
			find_ascent(chooser, uplink.parent);

		uint64_t recency = above->recency + above->last_used;
		float cost = above->cost + chooser->sibling_use[uplink.parent] * SIBLING_COST +
			     (chooser->use[uplink.down] + 1) * uplink.slowness;

		if (cost < best.cost || (cost == best.cost && recency < best.recency)) {
			best.down = uplink.down;
			best.cost = cost;
			best.recency = recency;
		}
	}
	chooser->ascents[v] = best;
}

/* Counts, or with -1 uncounts, the switches that the port's earlier LIDs come down through. */
static void count_siblings(struct chooser *chooser, uint32_t lid, int sign)
{
	const struct graph *graph = chooser->graph;
	const struct down_paths *paths = chooser->down_paths;
	uint32_t base_lid = lid - graph->destinations[lid].offset;

	for (uint32_t sibling = base_lid; sibling < lid; sibling++) {
		if (chooser->down_path_of[sibling] == NONE)
			continue;

		const struct down_path *path = &paths->list.at[chooser->down_path_of[sibling]];

		for (uint32_t i = path->first; i < path->end; i++) {
			uint32_t above = graph->channels[paths->channels.at[i]].from;

			chooser->sibling_use[above] += sign;
		}
	}
}

static void choose_down_path(struct chooser *chooser, uint32_t lid)
{
	struct down_paths *down_paths = chooser->down_paths;
	uint32_t v = chooser->home, first = down_paths->channels.count;

	chooser->visit++;
	count_siblings(chooser, lid, 1);
	find_ascent(chooser, v);
	count_siblings(chooser, lid, -1);
	while (chooser->levels->of[v] < chooser->levels->top && chooser->ascents[v].down != NONE) {
		uint32_t c = chooser->ascents[v].down;

		vec_push(&down_paths->channels, c);
		v = chooser->graph->channels[c].from;
		chooser->use[c]++;
		chooser->ascents[v].last_used = chooser->visit;
	}
	chooser->down_path_of[lid] = down_paths->list.count;
	*vec_add(&down_paths->list) = (struct down_path){ lid, first, down_paths->channels.count };
}

struct tree_position {
	uint32_t subtree;
	uint32_t place; /* in the previous sort, which keeps smaller subtrees together */
	uint32_t vertex;
};

static int compare_positions(const void *a, const void *b)
{
	const struct tree_position *x = a, *y = b;

	if (x->subtree != y->subtree)
		return COMPARE(x->subtree, y->subtree);
	return COMPARE(x->place, y->place);
}

/* The switches with servers, such that those of each subtree are together. */
static struct tree_position *sort_in_tree_order(const struct graph *graph,
						const struct levels *levels)
{
	struct tree_position *positions = xcalloc(graph->sources.count, sizeof(*positions));
	uint32_t *subtrees = sets_create(graph->vertex_count);

	for (uint32_t i = 0; i < graph->sources.count; i++)
		positions[i].vertex = graph->sources.at[i];
	for (uint32_t level = 1; level < levels->top; level++) {
		for (uint32_t c = 0; c < graph->channel_count; c++) {
			const struct graph_channel *channel = &graph->channels[c];

			if (levels->of[channel->from] == level && levels->of[channel->to] < level)
				sets_join(subtrees, channel->from, channel->to);
		}
		for (uint32_t i = 0; i < graph->sources.count; i++) {
			positions[i].subtree = sets_find(subtrees, positions[i].vertex);
			positions[i].place = i;
		}
		qsort(positions, graph->sources.count, sizeof(*positions), compare_positions);
	}
	free(subtrees);
	return positions;
}

/* The LIDs at each offset are balanced among themselves, as most traffic uses only the first. */
static void choose_for_offset(struct chooser *chooser, const struct tree_position *positions,
			      uint32_t offset)
{
	const struct graph *graph = chooser->graph;
	index_vec *lids = xcalloc(graph->vertex_count, sizeof(*lids));

	memset(chooser->use, 0, graph->channel_count * sizeof(*chooser->use));
	memset(chooser->ascents, 0, graph->vertex_count * sizeof(*chooser->ascents));
	memset(chooser->uplink_ranges, 0, graph->vertex_count * sizeof(*chooser->uplink_ranges));
	vec_foreach(lid, &graph->lids) {
		const struct destination *d = &graph->destinations[*lid];

		if (d->server && d->offset == offset && !chooser->distances->too_far[d->home])
			vec_push(&lids[d->home], *lid);
	}
	for (uint32_t i = 0; i < graph->sources.count; i++) {
		index_vec *own = &lids[positions[i].vertex];

		chooser->home = positions[i].vertex;
		chooser->uplink_count = 0;
		/*
		 * Each offset starts from another port, so that a port's LIDs get different paths.
		 */
		for (uint32_t k = 0; k < own->count; k++)
			choose_down_path(chooser, own->at[(k + offset) % own->count]);
		vec_free(own);
	}
	free(lids);
}

void down_paths_choose(struct down_paths *down_paths, const struct distances *distances,
		       const struct levels *levels)
{
	const struct graph *graph = distances->updown->graph;
	struct tree_position *positions = sort_in_tree_order(graph, levels);
	struct chooser chooser = {
		.down_paths = down_paths,
		.graph = graph,
		.levels = levels,
		.distances = distances,
		.use = indices_create(graph->channel_count),
		.down_path_of = indices_create(graph->lid_count),
		.ascents = xcalloc(graph->vertex_count, sizeof(struct ascent)),
		.uplinks = xcalloc(graph->channel_count, sizeof(struct uplink)),
		.uplink_ranges = xcalloc(graph->vertex_count, sizeof(struct uplink_range)),
		.sibling_use = xcalloc(graph->vertex_count, 1),
	};

	*down_paths = (struct down_paths){ 0 };
	for (uint32_t offset = 0; offset <= graph->max_offset; offset++)
		choose_for_offset(&chooser, positions, offset);
	free(chooser.use);
	free(chooser.down_path_of);
	free(chooser.ascents);
	free(chooser.uplink_ranges);
	free(chooser.uplinks);
	free(chooser.sibling_use);
	free(positions);
}

void down_paths_free(struct down_paths *down_paths)
{
	vec_free(&down_paths->list);
	vec_free(&down_paths->channels);
}
