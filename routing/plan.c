#include "routing/plan.h"

#include <strings.h>

#include "routing/attempt.h"
#include "routing/blind_ports.h"
#include "routing/check/balance.h"
#include "routing/engines/acyclic.h"
#include "routing/engines/relief.h"
#include "routing/history.h"
#include "routing/model/roots.h"
#include "routing/multicast.h"

#define WORTHWHILE_GAIN 1.01  /* in bandwidth, for working routes to be moved */
#define GAIN_OVER_A_TREE 1.02 /* for acyclic, whose repairs move more */
#define NEAR_ENOUGH 0.995     /* to a cold start's bandwidth, for the smaller change to win */

enum {
	MAX_ROOTS_TRIED = 16,
	REROOTING_ENTRIES = 1 << 20, /* in all those tries together */
};

static const char *const engine_names[] = {
	[ENGINE_AUTO] = "auto",
	[ENGINE_MINHOP] = "minhop",
	[ENGINE_HIERARCHICAL] = "hierarchical",
	[ENGINE_ACYCLIC] = "acyclic",
};

const char *routing_engine_name(enum routing_engine engine)
{
	return engine_names[engine];
}

bool routing_engine_parse(const char *name, enum routing_engine *engine)
{
	for (size_t i = 0; i < ARRAY_SIZE(engine_names); i++) {
		if (!strcasecmp(name, engine_names[i])) {
			*engine = i;
			return true;
		}
	}
	return false;
}

bool routing_options_alike(const struct routing_options *a, const struct routing_options *b)
{
	if (a->engine != b->engine || a->allow_credit_loops != b->allow_credit_loops)
		return false;
	if (a->roots.count != b->roots.count)
		return false;
	for (uint32_t i = 0; i < a->roots.count; i++)
		if (a->roots.at[i] != b->roots.at[i])
			return false;
	return true;
}

uint64_t plan_count_writes(const struct plan *plan)
{
	uint64_t count = plan->schedule.cuts.writes.count;

	vec_foreach(stage, &plan->schedule.stages)
		vec_foreach(write, &stage->writes)
			count += write->block_count;
	return count;
}

void plan_trim(struct plan *plan)
{
	vec_foreach(stage, &plan->schedule.stages)
		vec_free(&stage->writes);
	vec_free(&plan->schedule.stages);
	vec_free(&plan->schedule.cuts.writes);
	vec_free(&plan->schedule.interim);
}

void plan_free(struct plan *plan)
{
	if (!plan)
		return;
	plan_trim(plan);
	tables_free(&plan->tables);
	free(plan->levels);
	history_free(plan->history);
	free(plan);
}

static double bandwidth_of(const struct planning *planning, const struct plan *plan)
{
	return balance_measure(planning->graph, &plan->tables).bandwidth;
}

static double bandwidth_afresh(struct planning *planning, enum routing_engine engine)
{
	struct draft draft;
	struct plan *plan = make_draft(&draft, planning, engine, METHOD_AFRESH);
	double bandwidth = bandwidth_of(planning, plan);

	draft_free(&draft);
	plan_free(plan);
	return bandwidth;
}

/* A plan that betters the present bandwidth enough, and reaches 'wanted'; or NULL. */
static struct plan *attempt_gain(struct planning *planning, enum routing_engine engine,
				 enum method method, double present, double wanted)
{
	struct plan *plan = attempt(planning, engine, method);

	if (plan && bandwidth_of(planning, plan) >= MAX(wanted, present * WORTHWHILE_GAIN))
		return plan;
	plan_free(plan);
	return NULL;
}

/* A plan that is worth moving working routes for, or NULL. */
static struct plan *find_gain(struct planning *planning, enum routing_engine engine, double present)
{
	double afresh = bandwidth_afresh(planning, engine);
	struct plan *plan;

	if (afresh < present * WORTHWHILE_GAIN)
		return NULL;
	/* Refining moves fewer routes, so it wins if it does nearly as well as a cold start. */
	plan = attempt_gain(planning, engine, METHOD_REFINE, present, afresh * NEAR_ENOUGH);
	if (!plan)
		plan = attempt_gain(planning, engine, METHOD_AFRESH, present, 0);
	/* A cold start's tables may be out of reach without a pause. */
	if (!plan)
		plan = attempt_gain(planning, engine, METHOD_REFINE, present, 0);
	return plan;
}

/* Plans are made again, not kept, since on a large fabric there may be no room for two. */
static struct plan *rebalance(struct planning *planning, enum routing_engine engine)
{
	struct plan *plan = attempt(planning, engine, METHOD_REPAIR);
	double present;

	/* If anything needs repair, that comes first. */
	if (!plan || plan_count_writes(plan))
		return plan;
	present = bandwidth_of(planning, plan);
	plan_free(plan);

	planning->is_optional = true;
	plan = find_gain(planning, engine, present);
	planning->is_optional = false;
	if (!plan)
		plan = attempt(planning, engine, METHOD_REPAIR);
	return plan;
}

/* While no trunk carries traffic there is nothing to disturb. */
static bool starts_afresh(const struct planning *planning)
{
	return planning->request->goal == PLAN_AFRESH || !graph_has_active_channel(planning->graph);
}

static struct plan *gentler_of(struct plan *plan, struct plan *other)
{
	if (other && other->schedule.routes_paused < plan->schedule.routes_paused) {
		plan_free(plan);
		return other;
	}
	plan_free(other);
	return plan;
}

/* Makes later attempts leave new trunks unused, and jobs unaided. False if there are neither. */
static bool forgo_gains(struct planning *planning)
{
	planning->forgoes_gains = planning->request->jobs.count;
	for (uint32_t c = 0; c < planning->graph->channel_count; c++) {
		if (planning->debts[c] == DEBT_MORE_ROUTES) {
			planning->debts[c] = DEBT_NONE;
			planning->forgoes_gains = true;
		}
	}
	return planning->forgoes_gains;
}

/* On a tree that lacks many cables, routes between hosts turn near the root. Another may suit. */
static struct plan *try_other_roots(struct planning *planning, struct plan *plan)
{
	const struct graph *graph = planning->graph;
	uint32_t tries = MIN(MIN(graph->sources.count, MAX_ROOTS_TRIED),
			     REROOTING_ENTRIES / graph_entry_count(graph));

	for (uint32_t i = 0; i < tries && plan->schedule.routes_paused; i++) {
		planning->other_root = graph->sources.at[i * graph->sources.count / tries];
		plan = gentler_of(plan, attempt(planning, ENGINE_HIERARCHICAL, METHOD_REROOT));
	}
	return plan;
}

/* A tree's usual order, a new trunk's share and a job's bandwidth are not worth pausing a route
 * for. */
static struct plan *repair(struct planning *planning, enum routing_engine engine)
{
	enum method gentlest = engine == ENGINE_HIERARCHICAL ? METHOD_ADOPT : METHOD_REPAIR;
	struct plan *plan = attempt(planning, engine, METHOD_REPAIR);

	if (!plan)
		return NULL;
	if (plan->schedule.routes_paused && engine == ENGINE_HIERARCHICAL)
		plan = try_other_roots(planning,
				       gentler_of(plan, attempt(planning, engine, gentlest)));
	if (plan->schedule.routes_paused && forgo_gains(planning))
		plan = gentler_of(plan, attempt(planning, engine, gentlest));
	return plan;
}

static struct plan *run_engine(struct planning *planning, enum routing_engine engine)
{
	if (starts_afresh(planning))
		return attempt(planning, engine, METHOD_AFRESH);
	if (planning->request->goal == PLAN_REBALANCE)
		return rebalance(planning, engine);
	return repair(planning, engine);
}

static enum routing_engine choose_engine(const struct levels *levels, struct error *reason)
{
	if (levels->from_roots) {
		error_set(reason, "the configured roots make a tree of %u level%s", levels->top + 1,
			  text_plural(levels->top + 1));
		return ENGINE_HIERARCHICAL;
	}
	if (levels_make_tree(levels)) {
		error_set(reason, "the fabric is a tree of %u level%s", levels->top + 1,
			  text_plural(levels->top + 1));
		return ENGINE_HIERARCHICAL;
	}
	error_set(reason,
		  "the fabric is not a tree: %u of its %u trunks join switches of one level",
		  levels->level_trunks, levels->trunks);
	return ENGINE_ACYCLIC;
}

/* Which engine a plan is to use, and why. */
struct engine_choice {
	enum routing_engine best; /* for this fabric, whatever was asked for */
	struct error reason;
	bool won_trial; /* the fabric is a tree, but acyclic routes were found better */
};

static void prefer_acyclic(struct engine_choice *choice)
{
	choice->best = ENGINE_ACYCLIC;
	choice->won_trial = true;
	error_set(&choice->reason,
		  "the fabric is an uneven tree, on which it gives more bandwidth");
}

/* Whether the fabric is a tree on which the acyclic engine may stand in for the usual one. */
static bool is_open_to_trial(const struct planning *planning, const struct engine_choice *choice)
{
	if (planning->request->options->engine != ENGINE_AUTO || planning->levels.from_roots)
		return false;
	return choice->best == ENGINE_HIERARCHICAL && acyclic_can_rank(planning->graph);
}

/*
 * An up/down order forbids some shortest paths between hosts that are not on leaves, or that reach
 * each other through one. So on such a tree both engines are run, and the better tables are kept.
 * Only small fabrics come here, so there is room for both.
 */
static struct plan *run_trial(struct planning *planning, struct engine_choice *choice)
{
	struct draft acyclic_draft, tree_draft;
	struct plan *acyclic = make_draft(&acyclic_draft, planning, ENGINE_ACYCLIC, METHOD_AFRESH);
	struct plan *tree = make_draft(&tree_draft, planning, ENGINE_HIERARCHICAL, METHOD_AFRESH);

	if (bandwidth_of(planning, acyclic) > GAIN_OVER_A_TREE * bandwidth_of(planning, tree)) {
		prefer_acyclic(choice);
		draft_free(&tree_draft);
		plan_free(tree);
		return finish_draft(planning, acyclic, &acyclic_draft);
	}
	draft_free(&acyclic_draft);
	plan_free(acyclic);
	return finish_draft(planning, tree, &tree_draft);
}

/* An engine whose tables failed the verifier is not tried again until the next fresh start. */
static enum routing_engine engine_to_run(const struct plan_request *request,
					 enum routing_engine best)
{
	if (request->options->engine == ENGINE_AUTO)
		return best;
	if (request->previous && request->previous->history->fell_back &&
	    request->goal != PLAN_AFRESH)
		return best;
	return request->options->engine;
}

static struct plan *first_attempt(struct planning *planning, struct engine_choice *choice)
{
	const struct plan *previous = planning->request->previous;

	if (is_open_to_trial(planning, choice)) {
		if (starts_afresh(planning)) {
			if (!levels_are_plain(&planning->levels, planning->graph))
				return run_trial(planning, choice);
		} else if (previous && previous->history->won_trial) {
			/* The result stands, or a repair could change every route. */
			prefer_acyclic(choice);
		}
	}
	return run_engine(planning, engine_to_run(planning->request, choice->best));
}

/* Tries what else is safe, from nothing, after an engine's tables have failed the verifier. */
static struct plan *fall_back(struct planning *planning, enum routing_engine failed,
			      enum routing_engine best)
{
	struct error evidence = *planning->error;
	enum routing_engine other = best == ENGINE_ACYCLIC ? ENGINE_HIERARCHICAL : ENGINE_ACYCLIC;
	struct plan *plan = NULL;

	/*
	 * Minhop is expected to fail on many fabrics, and the installed tables may still be good.
	 */
	if (failed == ENGINE_MINHOP)
		plan = run_engine(planning, best);
	if (!plan)
		plan = attempt(planning, best, METHOD_AFRESH);
	if (!plan)
		plan = attempt(planning, other, METHOD_AFRESH);
	if (!plan)
		return NULL;
	error_prefix(&evidence,
		     "%s routes failed verification, so %s routes are used: ", engine_names[failed],
		     engine_names[plan->engine]);
	plan_warn(plan, WARNING_FELL_BACK, &evidence);
	return plan;
}

static void explain_engine(struct plan *plan, enum routing_engine asked,
			   const struct engine_choice *choice)
{
	enum routing_engine intended = asked == ENGINE_AUTO ? choice->best : asked;

	if (plan->engine != intended)
		error_set(&plan->reason, "%s routes were not safe", engine_names[intended]);
	else if (asked == ENGINE_AUTO)
		plan->reason = choice->reason;
	else
		error_set(&plan->reason, "it was asked for");
}

/* A change of engine would turn a repair into a search of everything. It is left to a rebalance. */
static bool is_damaged_tree(const struct planning *planning)
{
	const struct plan_request *request = planning->request;

	if (!request->previous || request->previous->engine != ENGINE_HIERARCHICAL)
		return false;
	return request->goal == PLAN_REPAIR && !starts_afresh(planning) &&
	       !memchr(planning->debts, DEBT_MORE_ROUTES, planning->graph->channel_count);
}

/* A mesh that has become a tree stays acyclic, unless the tree's plan pauses less, or nothing. */
static struct plan *stay_acyclic_if_gentler(struct planning *planning, struct plan *plan,
					    struct engine_choice *choice)
{
	const struct plan_request *request = planning->request;

	if (!plan->schedule.routes_paused || plan->engine != ENGINE_HIERARCHICAL ||
	    request->options->engine != ENGINE_AUTO || starts_afresh(planning))
		return plan;
	if (!request->previous || request->previous->engine != ENGINE_ACYCLIC)
		return plan;
	/* The attempt may have given up gains that cost this engine no pause. */
	free(planning->debts);
	planning->debts = history_find_debts(request, planning->graph);
	planning->forgoes_gains = false;

	struct plan *unchanged = repair(planning, ENGINE_ACYCLIC);

	if (unchanged)
		plan = gentler_of(unchanged, plan);
	if (plan->engine == ENGINE_ACYCLIC) {
		choice->best = ENGINE_ACYCLIC;
		error_set(&choice->reason, "a change of engine would pause routes");
	}
	return plan;
}

static struct plan *plan_with_switches(struct planning *planning)
{
	const struct graph *graph = planning->graph;
	enum routing_engine asked = planning->request->options->engine;
	struct engine_choice choice = { 0 };
	struct plan *plan;

	choice.best = choose_engine(&planning->levels, &choice.reason);
	if (choice.best != ENGINE_HIERARCHICAL && is_damaged_tree(planning)) {
		choice.best = ENGINE_HIERARCHICAL;
		error_set(&choice.reason, "the fabric is what is left of a tree");
	}
	plan = first_attempt(planning, &choice);
	if (plan)
		plan = stay_acyclic_if_gentler(planning, plan, &choice);
	else
		plan = fall_back(planning, engine_to_run(planning->request, choice.best),
				 choice.best);
	if (!plan)
		return NULL;

	for (uint32_t v = 0; v < graph->vertex_count; v++)
		plan->levels[graph->vertices[v].row] = MIN(planning->levels.of[v], UINT8_MAX);
	plan->history->fell_back = asked != ENGINE_AUTO && plan->engine != asked;
	plan->history->won_trial = choice.won_trial && plan->engine == ENGINE_ACYCLIC;
	explain_engine(plan, asked, &choice);
	return plan;
}

static struct plan *plan_without_switches(const struct plan_request *request)
{
	struct plan *plan = plan_create(request, ENGINE_HIERARCHICAL);

	error_set(&plan->reason, "there is no switch");
	vec_add(&plan->schedule.stages);
	return plan;
}

static bool check_connected(const struct graph *graph, struct error *error)
{
	uint32_t *hops = indices_create(graph->vertex_count), first = 0, v = 0;
	uint32_t *queue = indices_create(graph->vertex_count);

	graph_search(graph, &first, 1, false, hops, queue);
	while (v < graph->vertex_count && hops[v] != NONE)
		v++;
	free(hops);
	free(queue);
	if (v == graph->vertex_count)
		return true;
	return error_set(error, "no usable trunks connect %s to %s",
			 fabric_node_name(graph->fabric, graph->vertices[v].node).text,
			 fabric_node_name(graph->fabric, graph->vertices[0].node).text);
}

bool plan_is_possible(const struct fabric *fabric, struct error *error)
{
	if (fabric->switches.count <= MAX_SWITCHES)
		return true;
	return error_set(error, "the fabric has %u switches, and at most %u can be routed",
			 fabric->switches.count, MAX_SWITCHES);
}

static void study_installed(struct planning *planning)
{
	const struct plan_request *request = planning->request;
	bool may_recall = request->previous && request->previous_is_installed;

	if (!may_recall ||
	    !installed_recall(&planning->installed, planning->graph, request->installed,
			      &request->previous->history->memory))
		installed_survey(&planning->installed, planning->graph, request->installed);
	turns_init(&planning->old_trees, planning->graph);
	multicast_add_turns(&request->multicast_ports, &planning->old_trees);
	planning->debts = history_find_debts(request, planning->graph);
}

static struct plan *plan_connected(struct planning *planning)
{
	const struct routing_options *options = planning->request->options;
	struct error complaint;

	levels_find(&planning->levels, planning->graph);
	roots_apply(&planning->levels, planning->graph, options->roots.at, options->roots.count,
		    &complaint);
	find_crawling_trunks(planning->graph, &planning->crawling);
	study_installed(planning);

	struct plan *plan = plan_with_switches(planning);

	if (plan)
		blind_ports_cut_first(plan, planning->request, planning->graph);
	if (plan && complaint.text[0])
		plan_warn(plan, WARNING_WRONG_ROOTS, &complaint);
	installed_free(&planning->installed);
	turns_free(&planning->old_trees);
	free(planning->debts);
	vec_free(&planning->crawling);
	levels_free(&planning->levels);
	return plan;
}

struct plan *plan_compute(const struct plan_request *request, struct error *error)
{
	if (!plan_is_possible(request->fabric, error))
		return NULL;

	struct graph *graph = xmalloc(sizeof(*graph));
	struct plan *plan = NULL;

	assert(request->installed->switch_count >= request->fabric->switches.count);
	graph_build(graph, request->fabric, tables_lid_count(request->installed),
		    request->options->threads);
	graph->cancelled = request->cancelled;
	if (!graph->vertex_count)
		plan = plan_without_switches(request);
	else if (check_connected(graph, error))
		plan = plan_connected(
			&(struct planning){ .request = request, .graph = graph, .error = error });
	if (!plan && graph_is_cancelled(graph))
		error_set(error, "planning was cancelled");
	graph->fabric = NULL;
	graph->cancelled = NULL;
	if (plan && plan->history->memory.loads) {
		plan->history->memory.graph = graph;
	} else {
		graph_free(graph);
		free(graph);
	}
	return plan;
}
