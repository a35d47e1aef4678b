#include "routing/search/patch.h"

#include <math.h>

#define CLEAR_LOSS 0.4F /* in flows: more than a sample can be wrong by, but seldom */

enum {
	SAMPLED_SOURCES = 8,
	FEW_SOURCES =
		8 * SAMPLED_SOURCES, /* so that following all their routes costs little more */
};

struct patch {
	const struct graph *graph;
	struct router *router;
	uint32_t lid;
};

struct traced_path {
	uint32_t first; /* channel */
	uint32_t hops;
	float cost;
};

#define NO_PATH ((struct traced_path){ NONE, NONE, INFINITY })

static uint32_t next_of(const struct patch *patch, uint32_t v)
{
	return graph_next(patch->graph, patch->router->tables, v, patch->lid);
}

static uint32_t home_of(const struct patch *patch)
{
	return patch->graph->destinations[patch->lid].home;
}

/* Whether the switch at the far end of 'c' sends the LID back over that trunk. */
static bool brings_traffic(const struct patch *patch, uint32_t c)
{
	const struct graph_channel *channel = &patch->graph->channels[c];

	return next_of(patch, channel->to) == channel->back;
}

/* The route that begins with a channel, if it arrives and does not come back on its way. */
static struct traced_path trace(const struct patch *patch, uint32_t first)
{
	const struct graph_channel *channels = patch->graph->channels;
	struct traced_path path = { .first = first };

	for (uint32_t c = first; c != NONE && channels[c].usable;
	     c = next_of(patch, channels[c].to)) {
		if (channels[c].to == channels[first].from)
			break;
		path.cost += link_costs_of(&patch->router->costs, c);
		path.hops++;
		if (channels[c].to == home_of(patch))
			return path;
	}
	return NO_PATH;
}

/* Sends through 'c', if the CDG admits the turns into it and out of it. */
static bool try_redirect(const struct patch *patch, uint32_t c)
{
	const struct graph_channel *channels = patch->graph->channels;
	uint32_t next = next_of(patch, channels[c].to);

	if (next != NONE && !cdg_admit(patch->router->cdg, c, next))
		return false;
	graph_foreach_channel(other, patch->graph, channels[c].from)
		if (brings_traffic(patch, other) &&
		    !cdg_admit(patch->router->cdg, channels[other].back, c))
			return false;
	share_move(&patch->router->costs.share, channels[c].from, -1);
	graph_set_entry(patch->graph, patch->router->tables, channels[c].from, patch->lid,
			channels[c].port);
	share_move(&patch->router->costs.share, channels[c].from, 1);
	return true;
}

/* Gives a switch the cheapest route that arrives in at most so many hops, if there is one. */
static bool reroute(const struct patch *patch, uint32_t v, uint32_t max_hops)
{
	struct traced_path paths[MAX_PORTS];
	uint32_t count = 0;

	graph_foreach_channel(c, patch->graph, v) {
		paths[count] = trace(patch, c);
		if (paths[count].first != NONE && paths[count].hops <= max_hops)
			count++;
	}
	/* Try them from the cheapest, until the CDG admits one. */
	while (count) {
		struct traced_path *best = paths;

		for (struct traced_path *path = paths + 1; path < paths + count; path++)
			if (path->cost < best->cost)
				best = path;
		if (try_redirect(patch, best->first))
			return true;
		*best = paths[--count];
	}
	return false;
}

/* The length that a route had before its first cable went; NONE if there is no telling. */
static uint32_t former_hops(const struct patch *patch, uint32_t v, uint8_t entry)
{
	const struct fabric *fabric = patch->graph->fabric;
	const struct node *node = &fabric->nodes.at[patch->graph->vertices[v].node];
	uint32_t far_port, far;
	struct traced_path rest;

	if (entry > node->port_count)
		return NONE;
	far_port = fabric->ports.at[node->first_port + entry].last_peer;
	if (far_port == NONE)
		return NONE;
	far = patch->graph->vertex_of_node[fabric->ports.at[far_port].node];
	if (far == NONE)
		return NONE;
	if (far == home_of(patch))
		return 1;
	rest = trace(patch, next_of(patch, far));
	return rest.first == NONE ? NONE : rest.hops + 1;
}

static bool patch_dead_end(const struct patch *patch, uint32_t v)
{
	const struct graph *graph = patch->graph;
	uint8_t entry = graph_row(graph, patch->router->tables, v)[patch->lid];
	uint32_t hops = former_hops(patch, v, entry);

	/* With no length to keep to, only a switch that never had a route may take any. */
	if (hops == NONE)
		return entry == NO_ROUTE && reroute(patch, v, NONE);
	if (reroute(patch, v, hops))
		return true;
	/* It has to go a longer way, so those that send through it had better go another. */
	graph_foreach_channel(c, graph, v)
		if (brings_traffic(patch, c) && !reroute(patch, graph->channels[c].to, hops + 1))
			return false;
	return reroute(patch, v, NONE);
}

bool patch_dead_ends(struct router *router, uint32_t lid, const index_vec *vertices)
{
	const struct graph *graph = router->graph;
	const struct destination *d = &graph->destinations[lid];
	struct patch patch = { graph, router, lid };
	bool done = true;

	if (graph_row(graph, router->tables, d->home)[lid] != d->port)
		return false;
	link_costs_open(&router->costs, lid);
	for (uint32_t i = 0; i < vertices->count && done; i++) {
		uint32_t v = vertices->at[i], c = next_of(&patch, v);

		if (v != d->home && (c == NONE || !graph->channels[c].usable))
			done = patch_dead_end(&patch, v);
	}
	link_costs_close(&router->costs, lid);
	return done;
}

/* What a switch would save by sending through 'c' and not as it does now. */
static float gain_by(const struct patch *patch, uint32_t c)
{
	uint32_t now = next_of(patch, patch->graph->channels[c].from);

	if (now == NONE || now == c)
		return 0;
	return trace(patch, now).cost - trace(patch, c).cost;
}

/* Whether a switch sends through 'c', having been moved there if it gains enough. */
static bool draw_onto(const struct patch *patch, uint32_t c, float gain)
{
	if (next_of(patch, patch->graph->channels[c].from) == c)
		return true;
	return gain_by(patch, c) >= gain && try_redirect(patch, c);
}

static bool has_traffic(const struct patch *patch, uint32_t v)
{
	graph_foreach_channel(c, patch->graph, v)
		if (brings_traffic(patch, c))
			return true;
	return patch->graph->vertices[v].servers;
}

/* The share of the servers whose routes cross a channel, going by a few of them. */
static float sampled_share(const index_vec *sample, uint32_t c)
{
	unsigned crossings = 0;

	vec_foreach(crossed, sample)
		crossings += *crossed == c;
	return (float)crossings / SAMPLED_SOURCES;
}

/* The flows to other destinations along the route that begins with a channel. */
static float rough_cost(const struct patch *patch, const index_vec *sample, uint32_t c)
{
	const struct graph *graph = patch->graph;
	float cost = 0;

	for (; c != NONE; c = next_of(patch, graph->channels[c].to)) {
		float flows = (float)patch->router->costs.load.routes[c] / graph->server_count;

		cost += (MAX(flows - sampled_share(sample, c), 0) + OWN_FLOW_COST) *
			graph->channels[c].slowness;
	}
	return cost;
}

/* Whether a route of the same length would surely be worse, as it is if it leaves the down path. */
static bool clearly_loses(const struct patch *patch, uint32_t c)
{
	const struct graph *graph = patch->graph;
	index_vec *sample = &patch->router->sample;

	if (graph->sources.count <= FEW_SOURCES || graph->max_offset ||
	    !graph->destinations[patch->lid].server)
		return false;
	link_costs_count(&patch->router->costs, 0);
	for (unsigned i = 0, is_new = !sample->count; is_new && i < SAMPLED_SOURCES; i++) {
		uint32_t v = graph->sources.at[i * graph->sources.count / SAMPLED_SOURCES];

		for (uint32_t hop = next_of(patch, v); hop != NONE;
		     hop = next_of(patch, graph->channels[hop].to))
			vec_push(sample, hop);
	}

	uint32_t present = next_of(patch, graph->channels[c].from);

	return rough_cost(patch, sample, c) > rough_cost(patch, sample, present) + CLEAR_LOSS;
}

/* A test that needs no link costs, which take time in proportion to the fabric. */
static bool might_gain(const struct patch *patch, const index_vec *channels)
{
	patch->router->sample.count = 0;
	vec_foreach(c, channels) {
		uint32_t v = patch->graph->channels[*c].from;
		uint32_t hops = trace(patch, *c).hops;
		uint32_t present = trace(patch, next_of(patch, v)).hops;

		if (v == home_of(patch) || hops == NONE || hops > present)
			continue;
		if (hops == present && clearly_loses(patch, *c))
			continue;
		if (hops < present || has_traffic(patch, v))
			return true;
		/* Even with no traffic yet, it may draw some by this cable or one beside it. */
		if (patch->graph->channels[next_of(patch, v)].to == patch->graph->channels[*c].to)
			return true;
	}
	return false;
}

static void enlist(index_vec *drawn, uint8_t *marks, uint32_t v)
{
	if (!marks[v])
		vec_push(drawn, v);
	marks[v] = true;
}

bool patch_attract(struct router *router, uint32_t lid, const index_vec *channels, float gain)
{
	const struct graph *graph = router->graph;
	struct patch patch = { graph, router, lid };
	index_vec drawn = { 0 }; /* switches whose routes now cross one of the channels */
	uint8_t *marks = router->marks;
	bool tempted = false;

	if (graph_is_cancelled(graph) || !might_gain(&patch, channels))
		return false;
	link_costs_open(&router->costs, lid);
	vec_foreach(c, channels) {
		float offered = gain_by(&patch, *c);

		if (offered >= SMALLEST_GAIN)
			tempted = true;
		if (next_of(&patch, graph->channels[*c].from) == *c ||
		    (offered >= gain && try_redirect(&patch, *c)))
			enlist(&drawn, marks, graph->channels[*c].from);
	}
	/* A switch with a better way now may draw its neighbours' routes, and they theirs. */
	for (uint32_t i = 0; i < drawn.count; i++) {
		graph_foreach_channel(out, graph, drawn.at[i]) {
			if (draw_onto(&patch, graph->channels[out].back, gain))
				enlist(&drawn, marks, graph->channels[out].to);
		}
	}
	link_costs_close(&router->costs, lid);
	if (drawn.count)
		tempted = true;
	vec_foreach(v, &drawn)
		marks[*v] = false;
	vec_free(&drawn);
	return tempted;
}
