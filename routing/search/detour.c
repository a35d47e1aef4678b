#include "routing/search/detour.h"

#include <math.h>

enum {
	MAX_REFUSED_PATHS = 4
};

/* The stamps save clearing. */
struct waypoint {
	uint32_t held_in;  /* the turn of a LID */
	uint32_t found_in; /* a search */
	uint32_t taken_in; /* an attempt at a path */
	uint32_t channel;  /* the first of its cheapest path, or NONE */
	float cost;
};

struct detours {
	const struct graph *graph;
	struct tables *tables;
	struct cdg *cdg;
	channel_cost_fn *cost;
	const void *context;

	uint8_t **hops; /* by home, once asked for, and then by vertex */
	struct waypoint *points;
	uint32_t lid, home;
	uint32_t turn, search, attempt;
	index_vec found, path, refused;
	uint64_t steps;
};

struct detours *detours_create(struct tables *tables, struct cdg *cdg, channel_cost_fn *cost,
			       const void *context)
{
	const struct graph *graph = cdg->allowed.graph;
	struct detours *detours = xmalloc(sizeof(*detours));

	*detours = (struct detours){
		.graph = graph,
		.tables = tables,
		.cdg = cdg,
		.cost = cost,
		.context = context,
		.hops = xcalloc(graph->vertex_count, sizeof(*detours->hops)),
		.points = xcalloc(graph->vertex_count, sizeof(*detours->points)),
	};
	return detours;
}

void detours_free(struct detours *detours)
{
	for (uint32_t v = 0; v < detours->graph->vertex_count; v++)
		free(detours->hops[v]);
	free(detours->hops);
	free(detours->points);
	vec_free(&detours->found);
	vec_free(&detours->path);
	vec_free(&detours->refused);
	free(detours);
}

uint64_t detours_steps(const struct detours *detours)
{
	return detours->steps;
}

void detours_begin(struct detours *detours, uint32_t lid)
{
	detours->lid = lid;
	detours->home = detours->graph->destinations[lid].home;
	detours->turn++;
}

static uint32_t next_of(const struct detours *detours, uint32_t v)
{
	return graph_next(detours->graph, detours->tables, v, detours->lid);
}

static bool is_held(const struct detours *detours, uint32_t v)
{
	return detours->points[v].held_in == detours->turn || v == detours->home;
}

void detours_hold(struct detours *detours, uint32_t v)
{
	for (; !is_held(detours, v); v = detours->graph->channels[next_of(detours, v)].to)
		detours->points[v].held_in = detours->turn;
}

static const uint8_t *hops_to_home(struct detours *detours)
{
	const struct graph *graph = detours->graph;

	if (detours->hops[detours->home])
		return detours->hops[detours->home];

	uint32_t *hops = indices_create(graph->vertex_count);
	uint32_t *queue = indices_create(graph->vertex_count);
	uint8_t *kept = detours->hops[detours->home] = xmalloc(graph->vertex_count);

	graph_search(graph, &detours->home, 1, false, hops, queue);
	for (uint32_t v = 0; v < graph->vertex_count; v++)
		kept[v] = MIN(hops[v], UINT8_MAX);
	free(hops);
	free(queue);
	return kept;
}

static float present_cost(const struct detours *detours, uint32_t v)
{
	float cost = 0;

	for (uint32_t c; (c = next_of(detours, v)) != NONE; v = detours->graph->channels[c].to)
		cost += detours->cost(detours->context, c);
	return cost;
}

static bool leads_nearer(const struct detours *detours, const uint8_t *hops, uint32_t c)
{
	const struct graph_channel *channel = &detours->graph->channels[c];

	return hops[channel->to] < hops[channel->from] && channel->usable;
}

/* Lists the switches on the shortest paths from one, the farthest from the home first. */
static void find_waypoints(struct detours *detours, const uint8_t *hops, uint32_t source)
{
	detours->search++;
	detours->found.count = 0;
	vec_push(&detours->found, source);
	for (uint32_t i = 0; i < detours->found.count; i++) {
		if (is_held(detours, detours->found.at[i]))
			continue;
		graph_foreach_channel(c, detours->graph, detours->found.at[i]) {
			uint32_t to = detours->graph->channels[c].to;

			if (!leads_nearer(detours, hops, c) ||
			    detours->points[to].found_in == detours->search)
				continue;
			detours->points[to].found_in = detours->search;
			vec_push(&detours->found, to);
		}
	}
}

static bool was_refused(const struct detours *detours, uint32_t c)
{
	vec_foreach(refused, &detours->refused)
		if (*refused == c)
			return true;
	return false;
}

static void choose_channel(struct detours *detours, const uint8_t *hops, uint32_t v)
{
	struct waypoint *point = &detours->points[v];
	uint32_t present = next_of(detours, v);

	point->channel = present;
	point->cost = is_held(detours, v) ? present_cost(detours, v) : INFINITY;
	if (is_held(detours, v))
		return;
	graph_foreach_channel(c, detours->graph, v) {
		const struct waypoint *next = &detours->points[detours->graph->channels[c].to];

		if (!leads_nearer(detours, hops, c) || next->cost >= point->cost)
			continue;
		if (next->channel != NONE && !cdg_may_admit(detours->cdg, c, next->channel))
			continue;

		float cost = next->cost + detours->cost(detours->context, c) +
			     (c == present ? 0 : MOVE_COST);

		if (cost < point->cost && !was_refused(detours, c)) {
			point->cost = cost;
			point->channel = c;
		}
	}
	detours->steps += detours->graph->vertices[v].end - detours->graph->vertices[v].first;
}

/* Whether those that send to a switch, and are not on the path, may go on by a channel. */
static bool admits_bystanders(struct detours *detours, uint32_t out)
{
	const struct graph_channel *channels = detours->graph->channels;

	graph_foreach_channel(c, detours->graph, channels[out].from) {
		if (detours->points[channels[c].to].taken_in != detours->attempt &&
		    next_of(detours, channels[c].to) == channels[c].back &&
		    !cdg_admit(detours->cdg, channels[c].back, out))
			return false;
	}
	return true;
}

/* Returns NONE, or else the channel to blame, having changed no entry. */
static uint32_t try_path(struct detours *detours, const index_vec *path)
{
	const struct graph_channel *channels = detours->graph->channels;

	detours->attempt++;
	vec_foreach(c, path)
		detours->points[channels[*c].from].taken_in = detours->attempt;
	for (uint32_t i = 0; i < path->count; i++) {
		uint32_t c = path->at[i];

		if (i + 1 < path->count && !cdg_admit(detours->cdg, c, path->at[i + 1]))
			return c;
		if (next_of(detours, channels[c].from) != c && !admits_bystanders(detours, c))
			return c;
	}
	vec_foreach(c, path)
		graph_set_entry(detours->graph, detours->tables, channels[*c].from, detours->lid,
				channels[*c].port);
	return NONE;
}

bool detours_take(struct detours *detours, const index_vec *channels)
{
	return try_path(detours, channels) == NONE;
}

static void list_cheapest_path(struct detours *detours, uint32_t v)
{
	detours->path.count = 0;
	while (v != detours->home) {
		uint32_t c = is_held(detours, v) ? next_of(detours, v) : detours->points[v].channel;

		vec_push(&detours->path, c);
		v = detours->graph->channels[c].to;
	}
}

bool detours_improve(struct detours *detours, uint32_t v)
{
	float to_beat = present_cost(detours, v) - MOVE_COST;

	if (to_beat <= 0 || is_held(detours, v))
		return false;

	const uint8_t *hops = hops_to_home(detours);

	find_waypoints(detours, hops, v);
	for (detours->refused.count = 0; detours->refused.count < MAX_REFUSED_PATHS;) {
		for (uint32_t i = detours->found.count; i--;)
			choose_channel(detours, hops, detours->found.at[i]);
		if (detours->points[v].cost >= to_beat)
			return false;
		list_cheapest_path(detours, v);

		uint32_t refused = try_path(detours, &detours->path);

		if (refused == NONE)
			return true;
		vec_push(&detours->refused, refused);
	}
	return false;
}
