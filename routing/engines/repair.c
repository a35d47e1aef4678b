#include "routing/engines/repair.h"

#include "routing/search/escape_tree.h"
#include "routing/search/patch.h"

/* Sets up rules that allow every turn in 'taken'. False if it finds no such rules. */
static bool adopt_rules(struct draft *draft, const struct turns *taken)
{
	uint32_t root = draft->precedent.root;

	if (draft->engine == ENGINE_HIERARCHICAL) {
		/* The up/down order is already set up, and may allow them as it is. */
		if (turns_contain(&draft->cdg.allowed, taken))
			return true;
		if (root == NONE)
			root = draft->root;
	}
	root = escape_tree_find_root(draft->tables, taken, root);
	if (root == NONE)
		return false;
	draft_keep_to_turns(draft, draft->tables, &draft->survey.turns, root);
	return true;
}

/* Chooses rules that the installed routes keep to as far as possible. */
static void choose_rules(struct draft *draft)
{
	const struct turns *owned = &draft->survey.turns;
	struct table_survey all;
	bool adopted;

	if (draft->engine == ENGINE_HIERARCHICAL) {
		draft_keep_to_updown(draft, owned);
		/*
		 * Our own earlier order needs no search. Another manager's routes may not fit it.
		 */
		if (draft->precedent.updown)
			return;
	}

	/* Try to keep the entries of LIDs with no home too, and failing that, only the others. */
	survey_take(&all, draft->graph, draft->tables, SURVEY_UNOWNED);
	turns_merge(&all.turns, owned);
	adopted = adopt_rules(draft, &all.turns);
	if (!adopted && !turns_contain(owned, &all.turns))
		adopted = adopt_rules(draft, owned);
	survey_free(&all);

	/* No rules allow everything, so keep the turns that fit. A tree falls back on its order. */
	if (!adopted && draft->engine != ENGINE_HIERARCHICAL) {
		uint32_t root = draft->precedent.root;

		draft_keep_to_turns(draft, draft->tables, owned, root == NONE ? 0 : root);
	}
}

/*
 * Gives new and faster trunks their share of the routes. Those that gain much move first: they had
 * to crowd in with others when the trunk went, and otherwise those others would move instead. The
 * routes to 'fixed_lid' have to stay on the escape tree.
 */
static void share_newcomers(const struct draft *draft, struct router *router, uint32_t fixed_lid)
{
	index_vec newcomers = { 0 }, tempted = { 0 };

	for (uint32_t c = 0; c < draft->graph->channel_count; c++)
		if (draft->debts[c] == DEBT_MORE_ROUTES)
			vec_push(&newcomers, c);
	if (!newcomers.count)
		return;
	vec_foreach(lid, &draft->graph->lids)
		if (*lid != fixed_lid && patch_attract(router, *lid, &newcomers, LARGE_GAIN))
			vec_push(&tempted, *lid);
	vec_foreach(lid, &tempted) {
		/* On a mesh, a repair spreads beyond the routes that the cable could take back. */
		if (draft->engine == ENGINE_ACYCLIC)
			router_improve(router, *lid);
		else
			patch_attract(router, *lid, &newcomers, SMALLEST_GAIN);
	}
	vec_free(&newcomers);
	vec_free(&tempted);
}

/* 'condemned' marks the LIDs that take a turn which the rules do not allow. */
static void mend(struct draft *draft, const bool *condemned)
{
	const struct graph *graph = draft->graph;
	const struct table_survey *survey = &draft->survey;
	uint32_t root_lid = 0;
	struct router router;

	draft_start_router(draft, &router);
	/* The routes to the root record the escape tree, for the next manager to find. */
	if (draft->cdg.mode == CDG_GROWING)
		root_lid = escape_tree_lid(graph, draft->root);
	if (root_lid)
		router_follow_escape_tree(&router, root_lid);

	vec_foreach(lid, &graph->lids) {
		bool needs_search = condemned[*lid];

		/* A local patch is far cheaper than a search, and is usually enough. */
		if (!needs_search && survey->broken[*lid])
			needs_search = !patch_dead_ends(&router, *lid, &survey->dead_ended);
		if (needs_search)
			router_mend(&router, *lid);
	}
	share_newcomers(draft, &router, root_lid);
	router_free(&router);
}

/* Chooses the rules, and marks the LIDs that break them. False if a fresh start is better. */
static bool judge_installed(struct draft *draft, bool *condemned)
{
	const struct graph *graph = draft->graph;
	const struct turns *taken = &draft->survey.turns;
	uint32_t offenders;

	if (2 * draft->survey.dead_ends > graph_entry_count(graph))
		return false;
	choose_rules(draft);
	if (draft->cdg.mode == CDG_ABSENT) {
		/* Where there is a cycle, any LID may loop. */
		if (!turns_sort(taken, NULL, NULL))
			memset(condemned, true, graph->lid_count);
		return true;
	}
	offenders = cdg_find_offenders(&draft->cdg, draft->tables, taken, condemned);
	if (draft->precedent.exists || draft->cdg.mode == CDG_FIXED)
		return true;
	/* Another manager's routes on a mesh would mend badly if most of them are unsafe. */
	return 2 * offenders <= graph->lids.count;
}

bool repair_routes(struct draft *draft)
{
	bool *condemned = xcalloc(draft->graph->lid_count, sizeof(bool)), worth_keeping;

	survey_take(&draft->survey, draft->graph, draft->tables, SURVEY_OWNED);
	worth_keeping = judge_installed(draft, condemned);
	if (worth_keeping)
		mend(draft, condemned);
	else
		survey_free(&draft->survey);
	free(condemned);
	return worth_keeping;
}
