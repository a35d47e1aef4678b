#include "routing/history.h"

#include "routing/search/escape_tree.h"

enum {
	MAX_TREES = 8
};

struct plan_history *history_create(const struct fabric *fabric)
{
	struct plan_history *history = xcalloc(1, sizeof(*history));

	*history = (struct plan_history){
		.port_count = fabric->ports.count,
		.trunks = xcalloc(fabric->ports.count, sizeof(*history->trunks)),
		.tree_count = 1,
		.switch_count = fabric->switches.count,
		.trees = indices_create((size_t)MAX_TREES * fabric->switches.count),
	};
	return history;
}

void history_free(struct plan_history *history)
{
	free(history->trunks);
	free(history->trees);
	route_memory_free(&history->memory);
	free(history);
}

/* Stores one multicast tree by port, and adds its turns to 'taken'. */
static void keep_tree(struct plan_history *history, uint32_t index, const uint32_t *parent,
		      struct turns *taken)
{
	const struct graph *graph = taken->graph;
	uint32_t *ports = history->trees + (size_t)index * history->switch_count;

	for (uint32_t v = 0; v < graph->vertex_count; v++)
		if (parent[v] != NONE)
			ports[graph->vertices[v].row] = graph_port(graph, parent[v]);
	escape_tree_turns(parent, taken);
}

/* An up/down order allows many trees, so that groups can spread over the top switches. */
static void keep_updown_trees(struct plan_history *history, const struct draft *draft,
			      struct turns *taken)
{
	uint32_t *parent = indices_create(draft->graph->vertex_count);
	index_vec tops = { 0 };

	for (uint32_t v = 0; v < draft->graph->vertex_count; v++)
		if (draft->levels->of[v] == draft->levels->top)
			vec_push(&tops, v);
	assert(tops.count);
	history->tree_count = MAX_TREES;
	for (uint32_t i = 0; i < MAX_TREES; i++) {
		updown_tree(&draft->updown, tops.at[i * tops.count / MAX_TREES], parent);
		keep_tree(history, i, parent, taken);
	}
	vec_free(&tops);
	free(parent);
}

static uint32_t rate_of(const struct graph *graph, uint32_t c)
{
	return MAX(graph->channels[c].rate, 1);
}

/*
 * 'cut_short' says that the previous plan was not written to its end, so that what it meant to pay
 * is still owed. With no history, a trunk counts as new if it is not Active yet.
 */
static enum debt find_debt(const struct plan_history *history, bool cut_short,
			   const struct graph *graph, uint32_t c)
{
	uint32_t port = graph_port(graph, c), rate = rate_of(graph, c);

	if (!graph->channels[c].usable)
		return DEBT_NONE;
	if (history) {
		if (port >= history->port_count || rate > history->trunks[port].rate)
			return DEBT_MORE_ROUTES;
		if (rate < history->trunks[port].rate)
			return DEBT_FEWER_ROUTES;
		if (cut_short && history->trunks[port].debt)
			return history->trunks[port].debt;
	}
	return graph->channels[c].active ? DEBT_NONE : DEBT_MORE_ROUTES;
}

uint8_t *history_find_debts(const struct plan_request *request, const struct graph *graph)
{
	const struct plan_history *history = request->previous ? request->previous->history : NULL;
	uint8_t *debts = xcalloc(graph->channel_count, 1);
	bool cut_short = !request->previous_is_installed;

	for (uint32_t c = 0; c < graph->channel_count; c++)
		debts[c] = find_debt(history, cut_short, graph, c);
	return debts;
}

struct precedent history_precedent(const struct plan_request *request, const struct graph *graph)
{
	if (!request->previous || request->goal == PLAN_AFRESH)
		return (struct precedent){ .root = NONE };

	const struct plan_history *history = request->previous->history;

	return (struct precedent){
		.exists = true,
		.updown = history->updown,
		.root = graph_find(graph, history->root),
	};
}

bool history_keeps_order(const struct plan_request *request, const struct plan_history *new)
{
	if (!request->previous || !request->previous_is_installed)
		return false;

	const struct plan_history *old = request->previous->history;

	if (!old->updown || !new->updown)
		return false;
	for (uint32_t port = 0; port < new->port_count; port++) {
		if (!new->trunks[port].rate)
			continue;
		if (port >= old->port_count || !old->trunks[port].rate ||
		    old->trunks[port].peer != new->trunks[port].peer ||
		    old->trunks[port].leads_up != new->trunks[port].leads_up)
			return false;
	}
	return true;
}

/* A cold start gives every trunk its share at once, so it leaves no debt to remember. */
static void keep_trunks(struct plan_history *history, const struct draft *draft)
{
	const struct graph *graph = draft->graph;
	bool cold = !graph_has_active_channel(graph);

	for (uint32_t c = 0; c < graph->channel_count; c++) {
		struct trunk_history *trunk = &history->trunks[graph_port(graph, c)];

		if (!graph->channels[c].usable)
			continue;
		trunk->rate = rate_of(graph, c);
		trunk->peer = graph->fabric->ports.at[graph_port(graph, c)].peer;
		trunk->leads_up =
			history->updown && updown_is_up(&draft->updown, &graph->channels[c]);
		trunk->debt = cold ? DEBT_NONE : draft->debts[c];
	}
}

void history_fill(struct plan_history *history, const struct draft *draft, struct turns *trees)
{
	const struct graph *graph = draft->graph;

	history->root = graph->fabric->nodes.at[graph->vertices[draft->root].node].guid;
	history->updown = draft->cdg.mode == CDG_FIXED;
	if (history->updown)
		keep_updown_trees(history, draft, trees);
	else
		keep_tree(history, 0, draft->escape_tree, trees);
	keep_trunks(history, draft);
}

void history_remember(struct plan_history *history, struct draft *draft, const struct turns *taken)
{
	struct router router;

	if (!history->updown)
		return;
	if (!draft->loads) {
		draft_start_router(draft, &router);
		link_costs_count(&router.costs, 0);
		draft_stop_router(draft, &router);
	}
	history->memory.loads = draft->loads;
	draft->loads = NULL;
	turns_copy(&history->memory.turns, taken);
}
