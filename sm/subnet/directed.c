#include "sm/subnet/directed.h"

#include "util/hash.h"

struct directed {
	const struct core *core;
	index_vec last_hops; /* by node index, for switches */
	uint32_t detours;
};

/* A breadth-first search from our own port over the switches. */
struct route_search {
	const struct core *core;
	uint32_t *last_hops; /* by node */
	bool *seen;	     /* by node */
	index_vec queue;     /* ports to go out by */
	index_vec last_resort;
	struct map avoid; /* ports */
	uint32_t rotation;
};

struct directed *directed_create(const struct core *core)
{
	struct directed *directed = xcalloc(1, sizeof(*directed));

	directed->core = core;
	return directed;
}

void directed_clear(struct directed *directed)
{
	vec_free(&directed->last_hops);
}

void directed_destroy(struct directed *directed)
{
	directed_clear(directed);
	free(directed);
}

void directed_set_last_hop(struct directed *directed, uint32_t node, uint32_t out)
{
	while (directed->last_hops.count <= node)
		vec_push(&directed->last_hops, NONE);
	directed->last_hops.at[node] = out;
}

uint32_t directed_last_hop(const struct directed *directed, uint32_t port)
{
	const struct core *core = directed->core;
	uint32_t node = port_at(core, port)->node;

	if (!on_switch(core, port))
		return port == own_port(core) ? NONE : peer_of(core, port);
	return node < directed->last_hops.count ? directed->last_hops.at[node] : NONE;
}

static bool path_out_of(const struct directed *directed, uint32_t last, struct dr_path *path)
{
	uint8_t backwards[MAX_HOPS];

	path->hops = 0;
	for (uint32_t out = last; out != NONE; out = directed_last_hop(directed, out)) {
		if (path->hops == MAX_HOPS)
			return false;
		backwards[path->hops++] = port_at(directed->core, out)->number;
	}
	for (unsigned hop = 1; hop <= path->hops; hop++)
		path->port[hop] = backwards[path->hops - hop];
	return true;
}

bool directed_path(const struct directed *directed, uint32_t port, struct dr_path *path)
{
	return can_reach(directed->core, port) &&
	       path_out_of(directed, directed_last_hop(directed, port), path);
}

bool directed_path_beyond(const struct directed *directed, uint32_t port, struct dr_path *path)
{
	return can_reach(directed->core, port) && path_out_of(directed, port, path);
}

static void offer(struct route_search *search, uint32_t out)
{
	const struct core *core = search->core;
	uint32_t peer = peer_of(core, out);

	if (peer == NONE || !on_switch(core, peer) || search->seen[port_at(core, peer)->node])
		return;
	if (map_get(&search->avoid, out) == NONE)
		vec_push(&search->queue, out);
	else
		vec_push(&search->last_resort, out);
}

static void visit(struct route_search *search, uint32_t index, uint32_t last_hop)
{
	const struct node *node = node_at(search->core, index);

	if (search->seen[index])
		return;
	search->seen[index] = true;
	search->last_hops[index] = last_hop;
	for (unsigned i = 0; i < node->port_count; i++)
		offer(search, node->first_port + 1 + (i + search->rotation) % node->port_count);
}

static void search_run(struct route_search *search)
{
	const struct core *core = search->core;
	uint32_t own = own_port(core), next = 0, next_resort = 0;

	search->last_hops = xcalloc(node_count(core), sizeof(*search->last_hops));
	search->seen = xcalloc(node_count(core), sizeof(*search->seen));
	if (on_switch(core, own))
		visit(search, port_at(core, own)->node, NONE);
	else
		offer(search, own);
	for (;;) {
		uint32_t out;

		if (next < search->queue.count)
			out = search->queue.at[next++];
		else if (next_resort < search->last_resort.count)
			out = search->last_resort.at[next_resort++];
		else
			return;
		visit(search, port_at(core, peer_of(core, out))->node, out);
	}
}

static void search_free(struct route_search *search)
{
	free(search->last_hops);
	free(search->seen);
	vec_free(&search->queue);
	vec_free(&search->last_resort);
	map_free(&search->avoid);
}

void directed_rebuild(struct directed *directed, index_vec *cut_off)
{
	const struct core *core = directed->core;
	struct route_search search = { .core = core };

	search_run(&search);
	vec_foreach(node, &live_fabric(core)->switches) {
		bool found = search.seen[*node];

		directed_set_last_hop(directed, *node, found ? search.last_hops[*node] : NONE);
		if (cut_off && !found && node_at(core, *node)->present)
			vec_push(cut_off, *node);
	}
	search_free(&search);
}

void directed_detour(struct directed *directed, uint32_t port)
{
	const struct core *core = directed->core;
	/* Each detour tries the ports in another order, so that parallel cables do not trap it. */
	struct route_search search = { .core = core,
				       .rotation = hash_mix(++directed->detours) % MAX_PORTS };
	struct dr_path path;

	if (!can_reach(core, port))
		return;
	/* An adapter has only one cable, but there may be other ways to its switch. */
	if (!on_switch(core, port))
		port = directed_last_hop(directed, port);
	if (port == NONE || !on_switch(core, port))
		return;

	for (uint32_t out = directed_last_hop(directed, port); out != NONE;
	     out = directed_last_hop(directed, out))
		map_put(&search.avoid, out, true);
	search_run(&search);
	for (uint32_t at = port; at != NONE && on_switch(core, at);
	     at = directed_last_hop(directed, at)) {
		uint32_t node = port_at(core, at)->node;

		directed_set_last_hop(directed, node, search.last_hops[node]);
	}
	search_free(&search);
	if (!directed_path(directed, port, &path))
		directed_rebuild(directed, NULL); /* the detour has too many hops */
}

uint32_t directed_sender(const struct directed *directed, const struct umad_smp *smp)
{
	const struct core *core = directed->core;
	uint32_t port = own_port(core);

	if (port == NONE)
		return NONE;
	for (unsigned hop = MIN(smp->hop_cnt, MAX_HOPS); hop; hop--) {
		const struct node *node = fabric_node_of(live_fabric(core), port);

		if (node->type == NODE_SWITCH) {
			if (smp->return_path[hop] > node->port_count)
				return NONE;
			port = node->first_port + smp->return_path[hop];
		}
		if (peer_of(core, port) == NONE)
			return port;
		port = peer_of(core, port);
	}
	return end_port_of(core, port);
}
