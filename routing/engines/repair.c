#include "routing/engines/repair.h"

#include "routing/history.h"
#include "routing/search/escape_tree.h"
#include "routing/search/patch.h"

static const struct plan_history *history_of(const struct draft *draft)
{
	return draft->request->previous ? draft->request->previous->history : NULL;
}

/* Sets up rules that allow all of some turns, if there are such rules. */
static bool adopt_rules(struct draft *draft, const struct turns *taken)
{
	uint32_t root = draft_former_root(draft);

	if (draft->engine == ENGINE_HIERARCHICAL) {
		if (turns_contain(&draft->cdg.allowed, taken))
			return true;
		root = root == NONE ? draft->root : root;
	}
	root = escape_tree_find_root(draft->tables, taken, root);
	if (root != NONE)
		draft_keep_to_turns(draft, draft->tables, &draft->survey.turns, root);
	return root != NONE;
}

/* Chooses rules that the installed routes keep to as far as possible. */
static void choose_rules(struct draft *draft)
{
	uint32_t root = draft_former_root(draft);
	struct table_survey all;
	bool adopted;

	if (draft->engine == ENGINE_HIERARCHICAL) {
		draft_keep_to_updown(draft, &draft->survey.turns);
		if (history_of(draft) && history_of(draft)->updown)
			return;
	}
	survey_take(&all, draft->graph, draft->tables, SURVEY_UNOWNED);
	turns_merge(&all.turns, &draft->survey.turns);
	adopted = adopt_rules(draft, &all.turns) ||
		  (!turns_contain(&draft->survey.turns, &all.turns) &&
		   adopt_rules(draft, &draft->survey.turns));
	if (!adopted && draft->engine != ENGINE_HIERARCHICAL)
		draft_keep_to_turns(draft, draft->tables, &draft->survey.turns,
				    root == NONE ? 0 : root);
	survey_free(&all);
}

/* Routes that had to crowd in with others come back first, or those others would move instead. */
static void share_newcomers(const struct draft *draft, struct router *router, uint32_t fixed_lid)
{
	index_vec newcomers = { 0 }, tempted = { 0 };

	for (uint32_t c = 0; c < draft->graph->channel_count; c++)
		if (draft->debts[c] == DEBT_MORE_ROUTES)
			vec_push(&newcomers, c);
	vec_foreach(lid, &draft->graph->lids)
		if (newcomers.count && *lid != fixed_lid &&
		    patch_attract(router, *lid, &newcomers, LARGE_GAIN))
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

static void mend(struct draft *draft, const bool *condemned)
{
	const struct graph *graph = draft->graph;
	const struct table_survey *survey = &draft->survey;
	uint32_t root_lid =
		draft->cdg.mode == CDG_GROWING ? escape_tree_lid(graph, draft->root) : 0;
	struct router router;

	draft_start_router(draft, &router);
	if (root_lid)
		router_follow_escape_tree(&router, root_lid);
	vec_foreach(lid, &graph->lids)
		if (condemned[*lid] ||
		    (survey->broken[*lid] && !patch_dead_ends(&router, *lid, &survey->dead_ended)))
			router_mend(&router, *lid);
	share_newcomers(draft, &router, root_lid);
	router_free(&router);
}

static bool judge_installed(struct draft *draft, bool *condemned)
{
	const struct graph *graph = draft->graph;

	if (2 * draft->survey.dead_ends > graph_entry_count(graph))
		return false;
	choose_rules(draft);
	if (draft->cdg.mode == CDG_ABSENT) {
		/* Where there is a cycle, any LID may loop. */
		memset(condemned, !turns_sort(&draft->survey.turns, NULL, NULL), graph->lid_count);
		return true;
	}
	/* Another manager's routes on a mesh, unsafe through and through, would mend badly. */
	return 2 * cdg_find_offenders(&draft->cdg, draft->tables, &draft->survey.turns,
				      condemned) <=
		       graph->lids.count ||
	       history_of(draft) || draft->cdg.mode == CDG_FIXED;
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
