#include "routing/engines/regroup.h"

#include "routing/search/detour.h"
#include "util/hash.h"

#define SPREAD 1e-6F /* enough to choose among parallel cables, and no more */

struct regrouping {
	const struct draft *draft;
	struct detours *detours;
	struct share share;
	index_vec down_path; /* channels, from the last */
};

static bool is_on_down_path(const struct regrouping *regrouping, uint32_t c)
{
	vec_foreach(each, &regrouping->down_path)
		if (*each == c)
			return true;
	return false;
}

static float cost_of(const void *context, uint32_t c)
{
	const struct regrouping *regrouping = context;

	if (is_on_down_path(regrouping, c))
		return 0;
	return 1 + SPREAD * (uint8_t)hash_mix((uint64_t)regrouping->share.lid << 32 | c);
}

/* The channel from above that brings a switch most of the LID's traffic, or NONE. */
static uint32_t busiest_from_above(const struct regrouping *regrouping, uint32_t v)
{
	const struct graph *graph = regrouping->draft->graph;
	const uint32_t *level = regrouping->draft->levels->of, *routes = regrouping->share.routes;
	uint32_t busiest = NONE, most = 0;

	graph_foreach_channel(c, graph, v) {
		uint32_t in = graph->channels[c].back;

		if (level[graph->channels[c].to] > level[v] && routes[in] > most) {
			most = routes[in];
			busiest = in;
		}
	}
	return busiest;
}

static bool comes_down_elsewhere(const struct regrouping *regrouping, uint32_t v)
{
	const struct draft *draft = regrouping->draft;
	const uint32_t *level = draft->levels->of;

	for (uint32_t c;
	     (c = graph_next(draft->graph, draft->tables, v, regrouping->share.lid)) != NONE;) {
		uint32_t next = draft->graph->channels[c].to;

		if (level[next] < level[v] && !is_on_down_path(regrouping, c))
			return true;
		v = next;
	}
	return false;
}

static bool regroup(struct regrouping *regrouping, uint32_t lid)
{
	const struct graph *graph = regrouping->draft->graph;
	bool has_moved = false;

	share_find(&regrouping->share, lid);
	regrouping->down_path.count = 0;
	for (uint32_t c = busiest_from_above(regrouping, graph->destinations[lid].home); c != NONE;
	     c = busiest_from_above(regrouping, graph->channels[c].from))
		vec_push(&regrouping->down_path, c);
	detours_begin(regrouping->detours, lid);
	vec_foreach(v, &graph->sources)
		if (comes_down_elsewhere(regrouping, *v))
			has_moved |= detours_improve(regrouping->detours, *v);
	return has_moved;
}

bool regroup_routes(struct draft *draft, const index_vec *lids)
{
	struct regrouping regrouping = { .draft = draft };
	bool has_moved = false;
	struct load load;

	if (draft->engine != ENGINE_HIERARCHICAL || !levels_make_tree(draft->levels))
		return false;
	load_init(&load, draft->graph, draft->tables);
	share_init(&regrouping.share, &load);
	regrouping.detours = detours_create(draft->tables, &draft->cdg, cost_of, &regrouping);
	vec_foreach(lid, lids)
		has_moved |= *lid && regroup(&regrouping, *lid);
	detours_free(regrouping.detours);
	share_free(&regrouping.share);
	load_free(&load);
	vec_free(&regrouping.down_path);
	return has_moved;
}
