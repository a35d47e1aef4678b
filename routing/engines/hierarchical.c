#include "routing/engines/hierarchical.h"

#include <math.h>

#include "routing/engines/down_paths.h"
#include "util/parallel.h"

enum {
	ENTRIES_PER_SHARD = 1 << 22,
	VAST_MESH_ENTRIES = 1 << 24, /* following each of their long routes would take minutes */
};

#define REFINING_STEPS 24e6

/* A switch whose entry has been chosen for the destination. */
struct tree_branch {
	uint32_t visit;	 /* the destination that it was chosen for; saves clearing between them */
	uint32_t in;	 /* the channel from its next hop */
	uint32_t routes; /* that come to it from other switches */
	float cost;	 /* of its way to the down path */
};

/*
 * The destinations are routed in shards, each balanced within itself so that threads can share the
 * work. The fabric decides how many shards there are, so the tables do not depend on the threads.
 */
struct tree_job {
	const struct levels *levels;
	struct tables *tables;
	struct distances distances;
	struct down_paths down_paths;
	uint32_t shard_count;
};

/* Routes one shard's destinations in turn. For each it grows a tree out from the down path. */
struct shard {
	const struct graph *graph;
	const struct distances *distances;
	const uint32_t *level;
	struct tables *tables;
	uint32_t *routes; /* by the reverse of their channel, which is how the tree meets it */
	float idle_cost;  /* as so many routes; it makes a slow link dear even while it is idle */
	uint32_t horizon; /* hops that are weighed for a switch that the tree did not reach */
	struct tree_branch *branches;

	/* The destination in hand. */
	uint32_t lid, visit;
	const uint8_t *standing;
	uint32_t *tree; /* the down path and the switches that reach it; each after its next hop */
	uint32_t tree_size;
};

static inline float channel_cost(const struct shard *shard, uint32_t c)
{
	const struct graph_channel *channel = &shard->graph->channels[c];

	return (shard->routes[channel->back] + shard->idle_cost) * channel->slowness;
}

static inline bool is_chosen(const struct shard *shard, uint32_t v)
{
	return shard->branches[v].visit == shard->visit;
}

static void add_branch(struct shard *shard, uint32_t v, uint32_t in)
{
	shard->branches[v] = (struct tree_branch){ .visit = shard->visit, .in = in };
	shard->tree[shard->tree_size++] = v;
}

/* Goes down from the down path, level by level, taking in each switch that can come that way. */
static void grow_tree(struct shard *shared)
{
	struct shard shard = *shared; /* a copy, so that its fields can stay in registers */
	const struct graph_channel *channels = shard.graph->channels;

	for (uint32_t head = 0; head < shard.tree_size; head++) {
		uint32_t v = shard.tree[head], level = shard.level[v];
		float base = shard.branches[v].cost;

		if (!level)
			continue;
		graph_foreach_channel(c, shard.graph, v) {
			struct tree_branch *child = &shard.branches[channels[c].to];
			float cost;

			if (shard.level[channels[c].to] > level)
				continue;
			if (!distances_lead_back(shard.distances, shard.standing, &channels[c]))
				continue;
			cost = base + (shard.routes[c] + shard.idle_cost) * channels[c].slowness;
			if (child->visit != shard.visit)
				shard.tree[shard.tree_size++] = channels[c].to;
			else if (cost >= child->cost)
				continue;
			*child = (struct tree_branch){ shard.visit, c, 0, cost };
		}
	}
	shared->tree_size = shard.tree_size;
}

/* A switch outside the tree still has the entry that distances_find() gave it. */
static uint32_t next_channel(const struct shard *shard, uint32_t v)
{
	uint32_t in = shard->branches[v].in;

	if (!is_chosen(shard, v))
		return graph_next(shard->graph, shard->tables, v, shard->lid);
	return in == NONE ? NONE : shard->graph->channels[in].back;
}

/* The first channel of the least loaded among a switch's shortest allowed routes. */
static uint32_t cheapest_channel(const struct shard *shard, uint32_t v)
{
	const struct graph *graph = shard->graph;
	uint32_t best = NONE;
	float least = INFINITY;

	graph_foreach_channel(c, graph, v) {
		float cost = 0;

		if (!distances_lead_back(shard->distances, shard->standing,
					 &graph->channels[graph->channels[c].back]))
			continue;
		for (uint32_t hop = c, left = shard->horizon; hop != NONE && cost < least;
		     hop = --left ? next_channel(shard, graph->channels[hop].to) : NONE)
			cost += channel_cost(shard, hop);
		if (cost < least) {
			least = cost;
			best = c;
		}
	}
	return best;
}

/* Routes a switch with servers that the tree did not reach, hop by hop until it meets the tree. */
static void route_unreached(struct shard *shard, uint32_t v)
{
	const struct graph *graph = shard->graph;
	uint32_t routes = graph->vertices[v].servers;

	for (uint32_t hops = 0; !is_chosen(shard, v); hops++) {
		if (hops == shard->horizon)
			return;

		uint32_t c = cheapest_channel(shard, v);

		graph_row(graph, shard->tables, v)[shard->lid] = graph->channels[c].port;
		shard->routes[graph->channels[c].back] += routes;
		v = graph->channels[c].to;
	}
	shard->branches[v].routes += routes;
}

/*
 * Writes the tree's entries and counts its load. It goes from the far end, so that each switch has
 * the routes of all behind it to pass on. The first is the home, whose entry is already there.
 */
static void write_tree(struct shard *shard)
{
	const struct graph graph = *shard->graph;
	uint8_t *entries = shard->tables->entries + shard->lid;
	size_t stride = tables_lid_count(shard->tables);

	for (uint32_t i = shard->tree_size - 1; i > 0; i--) {
		const struct vertex *vertex = &graph.vertices[shard->tree[i]];
		const struct tree_branch *branch = &shard->branches[shard->tree[i]];
		const struct graph_channel *channel = &graph.channels[branch->in];
		uint32_t routes = branch->routes + vertex->servers;

		shard->routes[branch->in] += routes;
		shard->branches[channel->from].routes += routes;
		entries[vertex->row * stride] = channel->far_port;
	}
}

static void route_down_path(struct shard *shard, const struct down_path *down_path,
			    const uint32_t *channels)
{
	const struct graph *graph = shard->graph;
	uint32_t home = graph->destinations[down_path->lid].home;

	shard->lid = down_path->lid;
	shard->visit++;
	shard->standing = distances_to(shard->distances, home);
	shard->tree_size = 0;
	add_branch(shard, home, NONE);
	for (uint32_t i = down_path->first; i < down_path->end; i++)
		add_branch(shard, graph->channels[channels[i]].from,
			   graph->channels[channels[i]].back);
	grow_tree(shard);
	vec_foreach(v, &graph->sources)
		if (!is_chosen(shard, *v))
			route_unreached(shard, *v);
	write_tree(shard);
}

static void route_shard(void *context, uint32_t index, UNUSED unsigned worker)
{
	const struct tree_job *job = context;
	const struct graph *graph = job->distances.updown->graph;
	const struct down_path *down_paths = job->down_paths.list.at;
	uint32_t count = job->down_paths.list.count, offset = 0;
	bool is_vast_mesh =
		!levels_make_tree(job->levels) && graph_entry_count(graph) > VAST_MESH_ENTRIES;
	struct shard shard = {
		.horizon = is_vast_mesh ? 1 : graph->vertex_count,
		.graph = graph,
		.distances = &job->distances,
		.level = job->levels->of,
		.tables = job->tables,
		.routes = xcalloc(graph->channel_count, sizeof(uint32_t)),
		.idle_cost = graph->server_count / 2.0F / job->shard_count,
		.branches = xcalloc(graph->vertex_count, sizeof(struct tree_branch)),
		.tree = indices_create(graph->vertex_count),
	};

	for (uint32_t i = count * index / job->shard_count;
	     i < count * (index + 1) / job->shard_count && !graph_is_cancelled(graph); i++) {
		/* The LIDs at each offset are balanced among themselves. */
		if (graph->destinations[down_paths[i].lid].offset != offset)
			memset(shard.routes, 0, graph->channel_count * sizeof(uint32_t));
		offset = graph->destinations[down_paths[i].lid].offset;
		route_down_path(&shard, &down_paths[i], job->down_paths.channels.at);
	}
	free(shard.routes);
	free(shard.branches);
	free(shard.tree);
}

/* 'unrouted' gets the LIDs whose home is too far from some switch for this way of routing. */
static void route_by_down_paths(const struct updown *updown, const struct levels *levels,
				struct tables *tables, index_vec *unrouted)
{
	const struct graph *graph = updown->graph;
	uint64_t entries = graph_entry_count(graph);
	struct tree_job job = {
		.levels = levels,
		.tables = tables,
		.shard_count = MIN(entries / ENTRIES_PER_SHARD + 1, MAX_WORKERS),
	};

	distances_find(&job.distances, updown, tables);
	down_paths_choose(&job.down_paths, &job.distances, levels);
	parallel_for(parallel_workers(graph->threads, entries), job.shard_count, route_shard, &job);
	vec_foreach(lid, &graph->lids)
		if (job.distances.too_far[graph->destinations[*lid].home])
			vec_push(unrouted, *lid);
	down_paths_free(&job.down_paths);
	distances_free(&job.distances);
}

void hierarchical_route_in_order(struct draft *draft)
{
	index_vec unrouted = { 0 };
	struct router router;

	draft_start_rewriting(draft);
	route_by_down_paths(&draft->updown, draft->levels, draft->tables, &unrouted);
	draft_start_router(draft, &router);
	vec_foreach(lid, &unrouted)
		router_mend(&router, *lid);
	router_free(&router);
	draft_refine(draft, REFINING_STEPS);
	vec_free(&unrouted);
}

void hierarchical_route(struct draft *draft)
{
	draft_keep_to_updown(draft, NULL);
	hierarchical_route_in_order(draft);
}

double hierarchical_steps(const struct graph *graph)
{
	double pass = router_steps_per_pass(graph);

	return graph_entry_count(graph) + (pass > REFINING_STEPS ? 0 : REFINING_STEPS);
}
