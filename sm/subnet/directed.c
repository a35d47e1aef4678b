#include "sm/manager.h"
#include "util/hash.h"

/* A search from our own port over the switches. */
struct search {
	uint32_t *entry; /* by node */
	bool *seen;	 /* by node */
	index_vec queue; /* ports to go out by */
	index_vec last_resort;
	struct map avoid; /* ports */
	uint32_t rotation;
};

uint32_t reach_way_in(struct manager *m, uint32_t port)
{
	if (fabric_on_switch(live_fabric(m), port))
		return node_work(m, port_at(m, port)->node)->entry;
	return port == m->sm.subnet.local_port ? NONE : port_at(m, port)->peer;
}

bool reach_possible(struct manager *m, uint32_t port)
{
	if (fabric_on_switch(live_fabric(m), port))
		return fabric_node_of(live_fabric(m), port)->present;
	return port == m->sm.subnet.local_port || port_at(m, port)->peer != NONE;
}

static bool path_out_of(struct manager *m, uint32_t last, struct dr_path *path)
{
	uint8_t backwards[MAX_HOPS];

	path->hops = 0;
	for (uint32_t out = last; out != NONE; out = reach_way_in(m, out)) {
		if (path->hops == MAX_HOPS)
			return false;
		backwards[path->hops++] = port_at(m, out)->number;
	}
	for (unsigned hop = 1; hop <= path->hops; hop++)
		path->port[hop] = backwards[path->hops - hop];
	return true;
}

bool reach_path(struct manager *m, uint32_t port, struct dr_path *path)
{
	return reach_possible(m, port) && path_out_of(m, reach_way_in(m, port), path);
}

bool reach_path_beyond(struct manager *m, uint32_t port, struct dr_path *path)
{
	return reach_possible(m, port) && path_out_of(m, port, path);
}

static void offer(struct manager *m, struct search *search, uint32_t out)
{
	uint32_t peer = port_at(m, out)->peer;

	if (peer == NONE || search->seen[port_at(m, peer)->node] ||
	    !fabric_on_switch(live_fabric(m), peer))
		return;
	if (map_get(&search->avoid, out) == NONE)
		vec_push(&search->queue, out);
	else
		vec_push(&search->last_resort, out);
}

static void visit(struct manager *m, struct search *search, uint32_t node, uint32_t entry)
{
	const struct node *n = node_at(m, node);

	if (search->seen[node])
		return;
	search->seen[node] = true;
	search->entry[node] = entry;
	for (unsigned i = 0; i < n->port_count; i++)
		offer(m, search, n->first_port + 1 + (i + search->rotation) % n->port_count);
}

static void search_run(struct manager *m, struct search *search)
{
	uint32_t local = m->sm.subnet.local_port, next = 0, next_resort = 0;

	search->entry = xcalloc(m->nodes.count, sizeof(*search->entry));
	search->seen = xcalloc(m->nodes.count, sizeof(*search->seen));
	if (fabric_on_switch(live_fabric(m), local))
		visit(m, search, port_at(m, local)->node, NONE);
	else
		offer(m, search, local);
	while (next < search->queue.count || next_resort < search->last_resort.count) {
		uint32_t out = next < search->queue.count ? search->queue.at[next++]
							  : search->last_resort.at[next_resort++];

		visit(m, search, port_at(m, port_at(m, out)->peer)->node, out);
	}
}

static void search_free(struct search *search)
{
	free(search->entry);
	free(search->seen);
	vec_free(&search->queue);
	vec_free(&search->last_resort);
	map_free(&search->avoid);
}

void reach_rebuild(struct manager *m, index_vec *cut_off)
{
	struct search search = { 0 };

	search_run(m, &search);
	vec_foreach(node, &live_fabric(m)->switches) {
		node_work(m, *node)->entry = search.seen[*node] ? search.entry[*node] : NONE;
		if (cut_off && !search.seen[*node] && node_at(m, *node)->present)
			vec_push(cut_off, *node);
	}
	search_free(&search);
}

void reach_detour(struct manager *m, uint32_t port)
{
	/* Each detour tries the ports in another order, so that parallel cables do not trap it. */
	struct search search = { .rotation = hash_mix(++m->detours) % MAX_PORTS };
	struct dr_path path;

	if (!reach_possible(m, port))
		return;
	/* An adapter has only one cable, but there may be other ways to its switch. */
	if (!fabric_on_switch(live_fabric(m), port))
		port = reach_way_in(m, port);
	if (port == NONE || !fabric_on_switch(live_fabric(m), port))
		return;
	for (uint32_t out = reach_way_in(m, port); out != NONE; out = reach_way_in(m, out))
		map_put(&search.avoid, out, true);
	search_run(m, &search);
	for (uint32_t at = port; at != NONE && fabric_on_switch(live_fabric(m), at);
	     at = reach_way_in(m, at))
		node_work(m, port_at(m, at)->node)->entry = search.entry[port_at(m, at)->node];
	search_free(&search);
	if (!reach_path(m, port, &path))
		reach_rebuild(m, NULL);
}

uint32_t reach_sender(struct manager *m, const struct umad_smp *smp)
{
	uint32_t port = m->sm.subnet.local_port;

	for (unsigned hop = MIN(smp->hop_cnt, MAX_HOPS); hop && port != NONE; hop--) {
		const struct node *node = fabric_node_of(live_fabric(m), port);

		if (node->type == NODE_SWITCH && smp->return_path[hop] > node->port_count)
			return NONE;
		if (node->type == NODE_SWITCH)
			port = node->first_port + smp->return_path[hop];
		if (port_at(m, port)->peer == NONE)
			return port;
		port = port_at(m, port)->peer;
	}
	return port == NONE ? NONE : fabric_end_port(live_fabric(m), port);
}
