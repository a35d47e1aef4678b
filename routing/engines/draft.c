#include "routing/engines/draft.h"

#include "routing/check/balance.h"
#include "routing/search/escape_tree.h"

enum {
	MAX_REFINING_PASSES = 6
};

static void drop_rules(struct draft *draft)
{
	cdg_free(&draft->cdg);
	updown_free(&draft->updown);
	free(draft->escape_tree);
	draft->escape_tree = NULL;
}

void draft_free(struct draft *draft)
{
	drop_rules(draft);
	survey_free(&draft->survey);
	free(draft->loads);
}

void draft_keep_to_updown(struct draft *draft, const struct turns *taken)
{
	uint32_t root = draft->precedent.updown ? draft->precedent.root : NONE;

	/* The former root serves only while it is still a leaf. */
	if (root == NONE || draft->levels->of[root] != 0)
		root = updown_find_root(draft->graph, draft->levels, taken);
	drop_rules(draft);
	draft->root = root;
	draft->escape_tree = indices_create(draft->graph->vertex_count);
	updown_build(&draft->updown, draft->graph, draft->levels, root);
	updown_tree(&draft->updown, NONE, draft->escape_tree);
	cdg_init(&draft->cdg, draft->graph, CDG_FIXED);
	updown_turns(&draft->updown, &draft->cdg.allowed);
}

void draft_keep_to_turns(struct draft *draft, const struct tables *tables,
			 const struct turns *taken, uint32_t root)
{
	drop_rules(draft);
	draft->root = root;
	draft->escape_tree = indices_create(draft->graph->vertex_count);
	cdg_init(&draft->cdg, draft->graph,
		 draft->engine == ENGINE_MINHOP ? CDG_ABSENT : CDG_GROWING);
	escape_tree_build(&draft->cdg, tables, taken, root, draft->escape_tree);
}

void draft_start_router(struct draft *draft, struct router *router)
{
	/* Only the acyclic engine takes a longer path to avoid load. */
	bool shortest = draft->engine != ENGINE_ACYCLIC;

	router_init(router, draft->tables, &draft->cdg, draft->escape_tree, shortest);
	if (!draft->loads)
		return;
	free(router->costs.load.routes);
	router->costs.load.routes = draft->loads;
	router->costs.offset = 0;
	draft->loads = NULL;
}

void draft_stop_router(struct draft *draft, struct router *router)
{
	if (router->costs.offset == 0) {
		draft->loads = router->costs.load.routes;
		router->costs.load.routes = NULL;
	}
	router_free(router);
}

void draft_forget_loads(struct draft *draft)
{
	free(draft->loads);
	draft->loads = NULL;
}

void draft_start_rewriting(struct draft *draft)
{
	tables_stop_tracking(draft->tables);
	draft_forget_loads(draft);
}

/*
 * Routes each server's LID again against the load of the others, until a pass moves nothing or the
 * steps run out. True if it moved any route.
 */
static bool improve_routes(struct draft *draft, struct router *router, double steps)
{
	const struct graph *graph = draft->graph;
	index_vec lids = { 0 };
	bool moved = true, any = false;

	graph_shuffle_servers(graph, &lids);
	for (unsigned pass = 0; pass < MAX_REFINING_PASSES && moved; pass++) {
		steps -= router_steps_per_pass(graph);
		if (steps < 0)
			break;
		moved = false;
		vec_foreach(lid, &lids)
			moved |= router_improve(router, *lid);
		any |= moved;
	}
	vec_free(&lids);
	return any;
}

/* Link costs only approximate bandwidth, so the result is measured, and undone if it is worse. */
void draft_refine(struct draft *draft, double steps)
{
	const struct graph *graph = draft->graph;
	struct router router;
	struct tables before;

	if (router_steps_per_pass(graph) > steps)
		return;
	tables_copy(&before, draft->tables);
	draft_start_router(draft, &router);
	if (improve_routes(draft, &router, steps)) {
		double refined = balance_measure(graph, draft->tables).bandwidth;

		if (refined < balance_measure(graph, &before).bandwidth)
			memcpy(draft->tables->entries, before.entries,
			       (size_t)before.switch_count * tables_lid_count(&before));
	}
	router_free(&router);
	tables_free(&before);
}

/* A stray is an entry for a LID with no home. This blanks those that take a forbidden turn. */
static void clear_refused_strays(struct draft *draft)
{
	const struct graph *graph = draft->graph;

	for (uint32_t v = 0; v < graph->vertex_count; v++)
		for (uint32_t lid = 0; lid < graph->lid_count; lid++)
			if (graph->destinations[lid].home == NONE &&
			    cdg_forbids_entry(&draft->cdg, draft->tables, v, lid))
				graph_set_entry(graph, draft->tables, v, lid, NO_ROUTE);
}

void draft_clear_strays(struct draft *draft)
{
	const struct graph *graph = draft->graph;
	struct cdg *cdg = &draft->cdg;
	const struct turns *strays = &draft->installed->strays;

	if (cdg->mode == CDG_GROWING)
		cdg_admit_all(cdg, strays);
	if (cdg->mode == CDG_ABSENT) {
		/* With no rules to go by, the strays stay unless the tables hold a cycle. */
		struct table_survey owned;

		survey_take(&owned, graph, draft->tables, SURVEY_OWNED);
		turns_merge(&owned.turns, strays);
		if (!turns_sort(&owned.turns, NULL, NULL))
			clear_refused_strays(draft);
		survey_free(&owned);
	} else if (!turns_contain(&cdg->allowed, strays)) {
		clear_refused_strays(draft);
	}
}
