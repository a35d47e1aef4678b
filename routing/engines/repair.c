#include "routing/engines/repair.h"

#include "routing/engines/hierarchical.h"
#include "routing/engines/overhaul.h"
#include "routing/search/escape_tree.h"
#include "routing/search/patch.h"

/* Costs, in channels weighed. */
#define STEPS_PER_TRACE 3.0
#define TRACES_PER_OFFER 4.0 /* of one new channel, to one LID */
#define STEPS_PER_SOURCE 2.0 /* in following the routes to one LID */

/* The installed routes as they stand for this draft, in which a channel not usable is lost. */
static void survey_usable(struct draft *draft)
{
	const struct graph *graph = draft->graph;

	survey_free(&draft->survey);
	survey_copy(&draft->survey, &draft->installed->owned);
	for (uint32_t c = 0; c < graph->channel_count; c++) {
		if (graph->channels[c].usable)
			continue;
		survey_add_dead_ends(&draft->survey, draft->tables, graph->channels[c].from,
				     graph->channels[c].port);
		turns_drop_channel(&draft->survey.turns, c);
	}
}

/* What was recalled will do only while it fits the same order, so that no turn needs looking for.
 */
static bool recollection_will_do(struct draft *draft)
{
	if (draft->engine != ENGINE_HIERARCHICAL || !draft->precedent.updown)
		return false;
	draft_keep_to_updown(draft, &draft->survey.turns);
	return turns_contain(&draft->cdg.allowed, &draft->installed->owned.turns);
}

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
	struct turns all;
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
	turns_copy(&all, &draft->installed->strays);
	turns_merge(&all, owned);
	adopted = adopt_rules(draft, &all);
	if (!adopted && !turns_contain(owned, &all))
		adopted = adopt_rules(draft, owned);
	turns_free(&all);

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
static void share_newcomers(const struct draft *draft, struct router *router,
			    const index_vec *newcomers, uint32_t fixed_lid)
{
	index_vec tempted = { 0 };

	if (!newcomers->count)
		return;
	vec_foreach(lid, &draft->graph->lids)
		if (*lid != fixed_lid && patch_attract(router, *lid, newcomers, LARGE_GAIN))
			vec_push(&tempted, *lid);
	vec_foreach(lid, &tempted) {
		/* On a mesh, a repair spreads beyond the routes that the cable could take back. */
		if (draft->engine == ENGINE_ACYCLIC)
			router_improve(router, *lid);
		else
			patch_attract(router, *lid, newcomers, SMALLEST_GAIN);
	}
	vec_free(&tempted);
}

/* Whether so much work would cost more than an overhaul, where one is possible. */
static bool is_too_dear(const struct draft *draft, double steps)
{
	return draft->engine == ENGINE_HIERARCHICAL && !draft->keeps_turns &&
	       steps > hierarchical_steps(draft->graph);
}

/* If every patch succeeds. */
static double estimate_steps(const struct draft *draft, const bool *condemned,
			     const index_vec *newcomers)
{
	const struct graph *graph = draft->graph;
	double traces = (double)draft->survey.dead_ends * graph->max_degree +
			TRACES_PER_OFFER * newcomers->count * graph->lids.count;
	double steps = traces * STEPS_PER_TRACE;

	vec_foreach(lid, &graph->lids) {
		if (condemned[*lid])
			steps += graph->channel_count;
		else if (draft->survey.broken[*lid])
			steps += graph->sources.count * STEPS_PER_SOURCE;
	}
	return steps;
}

/* 'condemned' marks the LIDs that take a turn which the rules do not allow. False if it gives up.
 */
static bool mend(struct draft *draft, struct router *router, const bool *condemned,
		 const index_vec *newcomers)
{
	const struct graph *graph = draft->graph;
	const struct table_survey *survey = &draft->survey;
	double steps = estimate_steps(draft, condemned, newcomers);
	uint32_t root_lid = 0;

	/* The routes to the root record the escape tree, for the next manager to find. */
	if (draft->cdg.mode == CDG_GROWING)
		root_lid = escape_tree_lid(graph, draft->root);
	if (root_lid)
		router_follow_escape_tree(router, root_lid);

	vec_foreach(lid, &graph->lids) {
		if (is_too_dear(draft, steps))
			return false;
		if (condemned[*lid]) {
			router_mend(router, *lid);
		} else if (survey->broken[*lid] &&
			   !patch_dead_ends(router, *lid, &survey->dead_ended)) {
			/* A local patch is far cheaper than a search, and is usually enough. */
			router_mend(router, *lid);
			steps += graph->channel_count;
		}
	}
	share_newcomers(draft, router, newcomers, root_lid);
	return true;
}

static void mend_or_overhaul(struct draft *draft, const bool *condemned)
{
	const struct graph *graph = draft->graph;
	index_vec newcomers = { 0 };
	struct router router;

	for (uint32_t c = 0; c < graph->channel_count; c++)
		if (draft->debts[c] == DEBT_MORE_ROUTES)
			vec_push(&newcomers, c);
	if (draft->installed->loads)
		draft->loads = xmemdup(draft->installed->loads,
				       graph->channel_count * sizeof(*draft->loads));
	draft_start_router(draft, &router);

	bool is_mended = mend(draft, &router, condemned, &newcomers);

	draft_stop_router(draft, &router);
	/* A condemned LID may have looped, and then what it added to the loads is not known. */
	if (memchr(condemned, true, graph->lid_count))
		draft_forget_loads(draft);
	if (!is_mended)
		overhaul_routes(draft);
	vec_free(&newcomers);
}

/* Chooses the rules, and marks the LIDs that break them. False if a fresh start is better. */
static bool judge_installed(struct draft *draft, bool *condemned)
{
	const struct graph *graph = draft->graph;
	const struct turns *taken = &draft->survey.turns;
	uint32_t offenders;

	if (2 * draft->survey.dead_ends > graph_entry_count(graph))
		return false;
	if (draft->installed->is_recalled) {
		if (recollection_will_do(draft))
			return true;
		installed_make_exact(draft->installed);
		survey_usable(draft);
	}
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

	survey_usable(draft);
	worth_keeping = judge_installed(draft, condemned);
	if (worth_keeping)
		mend_or_overhaul(draft, condemned);
	else
		survey_free(&draft->survey);
	free(condemned);
	return worth_keeping;
}
