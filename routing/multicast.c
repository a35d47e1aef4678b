#include "routing/multicast.h"

#include "routing/history.h"

/* What is known of a switch in the smallest part of a spanning tree that joins the members. */
struct fork {
	bool reached;
	bool has_member;
	uint32_t branches; /* children that lead to members */
	uint32_t last_child;
};

static uint32_t switch_behind(const struct fabric *fabric, uint32_t port)
{
	return fabric_node_of(fabric, fabric->ports.at[port].peer)->switch_index;
}

/* The switch port that delivers to an end port, or NONE. */
static uint32_t exit_of(const struct fabric *fabric, uint32_t port)
{
	if (port >= fabric->ports.count || !fabric_is_attached(fabric, port))
		return NONE;
	if (fabric_on_switch(fabric, port))
		return port;
	port = fabric->ports.at[port].peer;
	return fabric_on_switch(fabric, port) ? port : NONE;
}

/* Marks the way from a switch toward the root, as far as it is new. */
static void climb(const struct fabric *fabric, const uint32_t *up, struct fork *forks, uint32_t at,
		  index_vec *reached)
{
	forks[at].has_member = true;
	while (!forks[at].reached) {
		forks[at].reached = true;
		vec_push(reached, at);
		if (up[at] == NONE)
			return;

		uint32_t parent = switch_behind(fabric, up[at]);

		forks[parent].branches++;
		forks[parent].last_child = at;
		at = parent;
	}
}

/* Between the root and the first member or fork, the trunks lead to no other member. */
static void prune_from_root(struct fork *forks, uint32_t at)
{
	while (!forks[at].has_member && forks[at].branches == 1) {
		at = forks[at].last_child;
		forks[at].reached = false;
	}
}

void multicast_tree(const struct plan *plan, const struct fabric *fabric, uint16_t mlid,
		    const struct multicast_member *members, uint32_t count, index_vec *ports)
{
	const struct plan_history *history = plan->history;
	const uint32_t *up =
		history->trees + (size_t)(mlid % history->tree_count) * history->switch_count;
	struct fork *forks = xcalloc(history->switch_count, sizeof(*forks));
	uint32_t first = ports->count;
	index_vec reached = { 0 };

	for (const struct multicast_member *member = members; member < members + count; member++) {
		uint32_t exit = exit_of(fabric, member->port);

		if (exit == NONE)
			continue;
		if (member->receives)
			vec_push(ports, exit);
		climb(fabric, up, forks, fabric_node_of(fabric, exit)->switch_index, &reached);
	}
	vec_foreach(at, &reached)
		if (up[*at] == NONE)
			prune_from_root(forks, *at);
	/* What is left forwards both ways over the trunk to its parent. */
	vec_foreach(at, &reached) {
		if (forks[*at].reached && up[*at] != NONE) {
			vec_push(ports, up[*at]);
			vec_push(ports, fabric->ports.at[up[*at]].peer);
		}
	}
	indices_sort_unique(ports, first);
	vec_free(&reached);
	free(forks);
}

/* NONE unless the port is a trunk of a switch that is present. */
static uint32_t channel_at(const struct graph *graph, uint32_t port)
{
	if (port >= graph->fabric->ports.count)
		return NONE;

	uint32_t v = graph->vertex_of_node[graph->fabric->ports.at[port].node];

	return v == NONE ? NONE : graph_channel(graph, v, graph->fabric->ports.at[port].number);
}

void multicast_add_turns(const index_vec *ports, struct turns *trees)
{
	index_vec channels = { 0 };

	vec_foreach(port, ports) {
		uint32_t c = channel_at(trees->graph, *port);

		if (*port == NONE) {
			turns_add_tree(trees, &channels);
			channels.count = 0;
		} else if (c != NONE) {
			vec_push(&channels, c);
		}
	}
	vec_free(&channels);
}
