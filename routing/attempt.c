#include "routing/attempt.h"

#include "routing/check/verify.h"
#include "routing/engines/acyclic.h"
#include "routing/engines/hierarchical.h"
#include "routing/engines/relief.h"
#include "routing/engines/repair.h"
#include "routing/engines/steering.h"
#include "routing/history.h"
#include "routing/search/escape_tree.h"
#include "routing/update/schedule.h"

#define REBALANCING_STEPS 80e6

struct plan *plan_create(const struct plan_request *request, enum routing_engine engine)
{
	const struct tables *installed = request->installed;
	struct tables *spare = request->spare;
	struct plan *plan = xcalloc(1, sizeof(*plan));

	if (spare && spare->switch_count == installed->switch_count &&
	    spare->block_count == installed->block_count) {
		plan->tables = *spare;
		*spare = (struct tables){ 0 };
	} else {
		if (spare)
			tables_free(spare); /* there may be no room for three */
		tables_copy_entries(&plan->tables, installed, request->options->threads);
	}
	tables_track_changes(&plan->tables);
	plan->engine = engine;
	plan->levels = xcalloc(request->fabric->switches.count, 1);
	plan->history = history_create(request->fabric);
	return plan;
}

void plan_warn(struct plan *plan, enum plan_warning kind, const struct error *words)
{
	struct error earlier = plan->warning;

	error_set(&plan->warning, "%s%s%s", earlier.text, plan->warnings ? "; " : "", words->text);
	plan->warnings |= kind;
}

/* Minhop takes no care of turns, so a tree for multicast can only be looked for afterwards. */
static void fit_escape_tree(struct draft *draft, const struct turns *taken)
{
	uint32_t root = escape_tree_find_root(draft->tables, taken, draft->root);

	draft_keep_to_turns(draft, draft->tables, taken, root == NONE ? 0 : root);
}

/* Whether few entries change, within rules that allow every installed turn. */
static bool suits_quick_check(const struct draft *draft, const struct differences *differences)
{
	const struct graph *graph = draft->graph;
	bool is_repair = draft->survey.broken != NULL;

	if (!is_repair || differences->entry_count * graph->max_degree > graph_entry_count(graph))
		return false;
	return turns_contain(&draft->cdg.allowed, &draft->installed->owned.turns) &&
	       turns_contain(&draft->cdg.allowed, &draft->installed->strays);
}

/* 'taken' gets the turns of the tables whether or not they are sound, and must be freed. */
static bool verify_draft(const struct draft *draft, const struct differences *differences,
			 struct verdict *verdict, struct turns *taken)
{
	if (suits_quick_check(draft, differences) &&
	    verify_changes(draft->installed, differences, taken))
		return true;
	return verify_graph(draft->graph, draft->tables, verdict, taken);
}

/* The configuration can accept a credit loop, but never a lost route or a forwarding loop. */
static bool is_tolerated(const struct verdict *verdict, const struct routing_options *options)
{
	return options->allow_credit_loops && !verdict->unreachable && !verdict->forwarding_loops;
}

static bool add_schedule(struct planning *planning, struct plan *plan,
			 struct schedule_request request)
{
	static const struct error found_loop = { .text = "the installed tables hold a credit loop, "
							 "which lasts until they are rewritten" };
	struct turns old;

	turns_copy(&old, &planning->installed.owned.turns);
	turns_merge(&old, &planning->installed.strays);
	request.old_turns = &old;
	request.old_trees = &planning->old_trees;
	request.may_pause = !planning->is_optional;
	request.may_loop = planning->request->options->allow_credit_loops;

	enum schedule_outcome outcome = schedule_writes(&plan->schedule, &request);

	turns_free(&old);
	if (outcome == SCHEDULE_AMID_LOOP && !request.may_loop)
		plan_warn(plan, WARNING_FOUND_LOOP, &found_loop);
	plan->fits_old_trees = request.may_loop ||
			       turns_contain(request.new_turns, request.old_trees) ||
			       turns_fit(request.new_turns, request.old_trees);
	return outcome != SCHEDULE_NONE || error_set(planning->error, "routes would have to pause");
}

static bool verify_and_schedule(struct planning *planning, struct plan *plan, struct draft *draft,
				const struct differences *differences)
{
	struct verdict verdict = { 0 };
	struct turns taken, trees;
	bool sound = verify_draft(draft, differences, &verdict, &taken);

	if (draft->engine == ENGINE_MINHOP)
		fit_escape_tree(draft, &taken);
	turns_init(&trees, draft->graph);
	history_fill(plan->history, draft, &trees);
	if (sound && !turns_contain(&taken, &trees) && !turns_fit(&taken, &trees))
		sound = error_set(&verdict.evidence, "multicast would close a credit loop");
	turns_merge(&taken, &trees);

	if (!sound && is_tolerated(&verdict, planning->request->options)) {
		error_prefix(&verdict.evidence, "allowed by the configuration: ");
		plan_warn(plan, WARNING_CREDIT_LOOP, &verdict.evidence);
		sound = true;
	}
	if (sound)
		sound = add_schedule(
			planning, plan,
			(struct schedule_request){
				.differences = differences,
				.cdg = &draft->cdg,
				.updown = draft->cdg.mode == CDG_FIXED ? &draft->updown : NULL,
				.new_turns = &taken,
				.new_trees = &trees });
	else
		*planning->error = verdict.evidence;
	if (sound)
		history_remember(plan->history, draft, &taken);
	turns_free(&taken);
	turns_free(&trees);
	return sound;
}

static void set_usable(const struct graph *graph, const index_vec *channels, bool usable)
{
	vec_foreach(c, channels)
		graph->channels[*c].usable = usable;
}

static void route_afresh(struct draft *draft)
{
	installed_make_exact(draft->installed);
	switch (draft->engine) {
	case ENGINE_HIERARCHICAL:
		hierarchical_route(draft);
		break;
	case ENGINE_AUTO: /* has become one of the others by now */
	case ENGINE_MINHOP:
	case ENGINE_ACYCLIC:
		acyclic_route(draft);
		break;
	}
}

struct plan *make_draft(struct draft *draft, struct planning *planning, enum routing_engine engine,
			enum method method)
{
	struct plan *plan = plan_create(planning->request, engine);

	*draft = (struct draft){
		.precedent = history_precedent(planning->request, planning->graph),
		.graph = planning->graph,
		.levels = &planning->levels,
		.debts = planning->debts,
		.engine = engine,
		.installed = &planning->installed,
		.tables = &plan->tables,
	};
	if (method == METHOD_ADOPT)
		draft->precedent.updown = false;
	draft->keeps_turns = method == METHOD_ADOPT;
	if (method == METHOD_REROOT)
		draft->precedent = (struct precedent){ .exists = true,
						       .updown = true,
						       .root = planning->other_root };
	/*
	 * On a mesh the way round a trunk may need turns that only its loss makes room for. So one
	 * that crawls is routed as if drained. The order of writes must know that it stays Active.
	 */
	if (engine == ENGINE_ACYCLIC && !planning->forgoes_gains)
		set_usable(planning->graph, &planning->crawling, false);
	if (method == METHOD_AFRESH || !repair_routes(draft))
		route_afresh(draft);
	else if (method == METHOD_REFINE)
		draft_refine(draft, REBALANCING_STEPS);
	if (!planning->forgoes_gains) {
		relieve_slow_trunks(draft);
		steer_jobs(draft, &planning->request->jobs);
	}
	set_usable(planning->graph, &planning->crawling, true);
	return plan;
}

struct plan *finish_draft(struct planning *planning, struct plan *plan, struct draft *draft)
{
	struct differences differences;
	bool good = !graph_is_cancelled(planning->graph);

	if (good) {
		draft_clear_strays(draft);
		differences_find(&differences, planning->graph, planning->request->installed,
				 draft->tables);
		good = verify_and_schedule(planning, plan, draft, &differences);
		differences_free(&differences);
	}
	draft_free(draft);
	if (good && !graph_is_cancelled(planning->graph))
		return plan;
	plan_free(plan);
	return NULL;
}

struct plan *attempt(struct planning *planning, enum routing_engine engine, enum method method)
{
	struct draft draft;

	if (graph_is_cancelled(planning->graph))
		return NULL;

	struct plan *plan = make_draft(&draft, planning, engine, method);

	return finish_draft(planning, plan, &draft);
}
