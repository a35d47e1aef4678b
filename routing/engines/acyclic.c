#include "routing/engines/acyclic.h"

#include "routing/engines/hierarchical.h"
#include "routing/search/escape_tree.h"
#include "routing/search/ranking.h"

/* What a turn to a lower rank costs in each round of ranking, in flows. */
static const float descent_costs[] = { 0.1F, 0.2F, 0.35F, 0.6F, 1, 1.7F, 2.7F, 4 };

#define RANKING_STEPS 150e6 /* a larger fabric keeps the turns that came first */
#define REFINING_STEPS 50e6
#define MOST_SEARCH_STEPS 200e6 /* a larger fabric would wait minutes for a search */

enum {
	RANKING_ROUNDS = ARRAY_SIZE(descent_costs),
	DENSE_DEGREE = 12,
};

static void clear_owned_entries(struct draft *draft)
{
	for (uint32_t v = 0; v < draft->graph->vertex_count; v++) {
		uint8_t *row = graph_row(draft->graph, draft->tables, v);

		vec_foreach(lid, &draft->graph->lids)
			row[*lid] = NO_ROUTE;
	}
}

/* The CDG starts again from the escape tree's turns and what fits of others. */
static void reset_cdg(struct draft *draft, const struct turns *wanted)
{
	struct turns required;

	turns_init(&required, draft->graph);
	escape_tree_turns(draft->escape_tree, &required);
	cdg_reset(&draft->cdg, &required, wanted);
	turns_free(&required);
}

/* Turns that routes have left no longer stand in the way of others. */
static void release_turns(struct draft *draft)
{
	struct table_survey survey;

	survey_take(&survey, draft->graph, draft->tables, SURVEY_OWNED);
	reset_cdg(draft, &survey.turns);
	survey_free(&survey);
}

/*
 * The first routing gave the turns to whichever routes asked first, which shares them out poorly.
 * Here routes are found with any turn allowed, but at a cost for one that goes against the ranks,
 * and the ranks are then fitted to those routes. The cost rises with each round. At the end the CDG
 * starts again from the turns that rise, and the routes that take others are mended.
 */
static void rank_turns(struct draft *draft, struct router *router, const index_vec *lids)
{
	struct turns required, rising;
	struct ranking *ranking;
	struct cdg absent;

	turns_init(&required, draft->graph);
	turns_init(&rising, draft->graph);
	cdg_init(&absent, draft->graph, CDG_ABSENT);
	escape_tree_turns(draft->escape_tree, &required);
	ranking = ranking_create(&required, draft->cdg.place);
	router->cdg = &absent;
	router->rank = ranking_ranks(ranking);
	for (size_t round = 0; round < RANKING_ROUNDS; round++) {
		router->descent_cost = descent_costs[round];
		vec_foreach(lid, lids)
			router_reroute(router, *lid);
		ranking_fit(ranking, draft->tables, lids);
	}
	router->cdg = &draft->cdg;
	router->rank = NULL;
	ranking_turns(ranking, &rising);
	reset_cdg(draft, &rising);
	vec_foreach(lid, lids)
		router_mend(router, *lid);
	ranking_free(ranking);
	cdg_free(&absent);
	turns_free(&rising);
	turns_free(&required);
}

bool acyclic_can_rank(const struct graph *graph)
{
	return router_steps_per_pass(graph) * RANKING_ROUNDS <= RANKING_STEPS;
}

/* Improves the servers' routes, and frees the turns that they no longer take for other LIDs. */
static void make_best_of_turns(struct draft *draft, struct router *router, const index_vec *lids)
{
	uint32_t root_lid = escape_tree_lid(draft->graph, draft->root);

	if (acyclic_can_rank(draft->graph))
		rank_turns(draft, router, lids);
	release_turns(draft);
	/* This leaves our router's loads out of date. It routes no more servers, so no matter. */
	draft_refine(draft, REFINING_STEPS);
	release_turns(draft);
	/* The routes to the root record the escape tree, for the next manager to find. */
	if (root_lid)
		router_follow_escape_tree(router, root_lid);
}

/* Servers choose their turns first. What goes to switches is little, and makes do with the rest. */
static void route_by_search(struct draft *draft)
{
	const struct graph *graph = draft->graph;
	index_vec lids = { 0 };
	struct router router;
	struct turns none;

	turns_init(&none, graph);
	draft_keep_to_turns(draft, NULL, &none, 0);
	draft_start_rewriting(draft);
	clear_owned_entries(draft);
	draft_start_router(draft, &router);
	graph_shuffle_servers(graph, &lids);
	vec_foreach(lid, &lids)
		router_mend(&router, *lid);
	if (draft->engine == ENGINE_ACYCLIC)
		make_best_of_turns(draft, &router, &lids);
	vec_foreach(lid, &graph->lids)
		if (!graph->destinations[*lid].server)
			router_mend(&router, *lid);
	router_free(&router);
	vec_free(&lids);
	turns_free(&none);
}

void acyclic_route(struct draft *draft)
{
	const struct graph *graph = draft->graph;
	bool dense = graph->channel_count >= DENSE_DEGREE * graph->vertex_count;
	bool is_vast = (double)graph->lids.count * graph->channel_count > MOST_SEARCH_STEPS;

	/* Where paths are short and many, an up/down order beats unranked turns. */
	if (draft->engine == ENGINE_ACYCLIC && (is_vast || (dense && !acyclic_can_rank(graph))))
		hierarchical_route(draft);
	else
		route_by_search(draft);
}
