#include "routing/plan.h"

#include <strings.h>

#include "routing/check/balance.h"
#include "routing/check/verify.h"
#include "routing/engines/acyclic.h"
#include "routing/engines/hierarchical.h"
#include "routing/engines/relief.h"
#include "routing/engines/repair.h"
#include "routing/history.h"
#include "routing/model/roots.h"
#include "routing/search/escape_tree.h"
#include "routing/update/schedule.h"

#define WORTHWHILE_GAIN 1.01  /* in bandwidth, for working routes to be moved */
#define GAIN_WORTH_A_RISK 1.1 /* of a credit loop, for as long as the writes take */
#define GAIN_OVER_A_TREE 1.02 /* for acyclic, whose repairs move more */
#define NEAR_ENOUGH 0.995     /* to a cold start's bandwidth, for the smaller change to win */

#define REBALANCING_STEPS 80e6

static const char *const engine_names[] = {
	[ENGINE_AUTO] = "auto",
	[ENGINE_MINHOP] = "minhop",
	[ENGINE_HIERARCHICAL] = "hierarchical",
	[ENGINE_ACYCLIC] = "acyclic",
};

/* How far an attempt may depart from the installed tables. */
enum method {
	METHOD_REPAIR, /* move only what has to move */
	METHOD_REFINE, /* repair, and then move routes wherever that helps the balance */
	METHOD_AFRESH, /* ignore them */
};

/* What all attempts at one plan share. */
struct planning {
	const struct plan_request *request;
	struct graph graph;
	struct levels levels;
	uint8_t *debts;	    /* by channel */
	index_vec crawling; /* channels */
	struct error *error;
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

static struct plan *plan_create(const struct plan_request *request, enum routing_engine engine)
{
	const struct fabric *fabric = request->fabric;
	struct plan *plan = xcalloc(1, sizeof(*plan));

	tables_copy_entries(&plan->tables, request->installed, request->options->threads);
	plan->engine = engine;
	plan->levels = xcalloc(fabric->switches.count, 1);
	plan->history = history_create(fabric);
	return plan;
}

uint64_t plan_count_writes(const struct plan *plan)
{
	uint64_t count = 0;

	vec_foreach(stage, &plan->stages)
		vec_foreach(write, &stage->writes)
			count += write->block_count;
	return count;
}

void plan_trim(struct plan *plan)
{
	tables_free(&plan->tables);
	vec_foreach(stage, &plan->stages)
		vec_free(&stage->writes);
	vec_free(&plan->stages);
	vec_free(&plan->interim);
}

void plan_free(struct plan *plan)
{
	if (!plan)
		return;
	plan_trim(plan);
	free(plan->levels);
	history_free(plan->history);
	free(plan);
}

static void warn(struct plan *plan, enum plan_warning kind, const struct error *words)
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

/* Whether this is a repair whose CDG allows every installed turn, so that the quick check fits. */
static bool keeps_installed_turns(const struct draft *draft)
{
	bool repaired = draft->survey.broken != NULL;

	return repaired && turns_contain(&draft->cdg.allowed, &draft->survey.turns);
}

static const struct error unsafe_order = { .text = "no order of writes rules out a credit loop "
						   "between old and new routes while the tables "
						   "change" };

/* 'taken' gets the turns of the tables whether or not they are sound, and must be freed. */
static bool verify_draft(const struct planning *planning, const struct draft *draft,
			 struct verdict *verdict, struct turns *taken)
{
	const struct tables *installed = planning->request->installed;

	if (keeps_installed_turns(draft) &&
	    verify_changes(installed, &draft->survey, draft->tables, taken))
		return true;
	return verify_graph(draft->graph, draft->tables, verdict, taken);
}

/* The configuration can accept a credit loop, but never a lost route or a forwarding loop. */
static bool is_tolerated(const struct verdict *verdict, const struct routing_options *options)
{
	return options->allow_credit_loops && !verdict->unreachable && !verdict->forwarding_loops;
}

static void add_schedule(struct plan *plan, const struct tables *installed, const struct cdg *cdg,
			 const struct turns *taken)
{
	struct write_schedule schedule;
	bool safe = schedule_writes(&schedule, installed, &plan->tables, cdg, taken);

	plan->stages = schedule.stages;
	plan->interim = schedule.interim;
	plan->routes_moved = schedule.routes_moved;
	/* If the final tables hold a credit loop, one on the way to them is no news. */
	if (!safe && !(plan->warnings & WARNING_CREDIT_LOOP))
		warn(plan, WARNING_UNSAFE_ORDER, &unsafe_order);
}

static bool verify_and_schedule(const struct planning *planning, struct plan *plan,
				struct draft *draft)
{
	struct verdict verdict = { 0 };
	struct turns taken;
	bool sound = verify_draft(planning, draft, &verdict, &taken);

	if (draft->engine == ENGINE_MINHOP)
		fit_escape_tree(draft, &taken);

	/* This adds the turns of the multicast trees, which may close a cycle of their own. */
	history_fill(plan->history, draft, &taken);
	if (sound && !turns_sort(&taken, NULL, NULL))
		sound = error_set(&verdict.evidence, "multicast would close a credit loop");

	if (!sound && is_tolerated(&verdict, planning->request->options)) {
		error_prefix(&verdict.evidence, "allowed by the configuration: ");
		warn(plan, WARNING_CREDIT_LOOP, &verdict.evidence);
		sound = true;
	}
	if (sound)
		add_schedule(plan, planning->request->installed, &draft->cdg, &taken);
	else
		*planning->error = verdict.evidence;
	turns_free(&taken);
	return sound;
}

static void set_usable(const struct graph *graph, const index_vec *channels, bool usable)
{
	vec_foreach(c, channels)
		graph->channels[*c].usable = usable;
}

static void route_afresh(struct draft *draft)
{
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

/* Runs an engine. The plan that it returns holds the draft's tables, not yet verified. */
static struct plan *make_draft(struct draft *draft, const struct planning *planning,
			       enum routing_engine engine, enum method method)
{
	struct plan *plan = plan_create(planning->request, engine);

	*draft = (struct draft){
		.precedent = history_precedent(planning->request, &planning->graph),
		.graph = &planning->graph,
		.levels = &planning->levels,
		.debts = planning->debts,
		.engine = engine,
		.tables = &plan->tables,
	};
	/*
	 * On a mesh the way round a trunk may need turns that only its loss makes room for. So one
	 * that crawls is routed as if drained. The order of writes must know that it stays Active.
	 */
	set_usable(&planning->graph, &planning->crawling, engine != ENGINE_ACYCLIC);
	if (method == METHOD_AFRESH || !repair_routes(draft))
		route_afresh(draft);
	else if (method == METHOD_REFINE)
		draft_refine(draft, REBALANCING_STEPS);
	relieve_slow_trunks(draft);
	set_usable(&planning->graph, &planning->crawling, true);
	return plan;
}

/* Frees the draft. Returns the plan or, if its tables fail the verifier, frees that too. */
static struct plan *finish_draft(const struct planning *planning, struct plan *plan,
				 struct draft *draft)
{
	draft_clear_strays(draft);
	if (!verify_and_schedule(planning, plan, draft)) {
		plan_free(plan);
		plan = NULL;
	}
	draft_free(draft);
	return plan;
}

/* A verified plan, or NULL with the evidence in planning->error. */
static struct plan *attempt(const struct planning *planning, enum routing_engine engine,
			    enum method method)
{
	struct draft draft;
	struct plan *plan = make_draft(&draft, planning, engine, method);

	return finish_draft(planning, plan, &draft);
}

static double bandwidth_of(const struct planning *planning, const struct plan *plan)
{
	return balance_measure(&planning->graph, &plan->tables).bandwidth;
}

static double bandwidth_afresh(const struct planning *planning, enum routing_engine engine)
{
	struct draft draft;
	struct plan *plan = make_draft(&draft, planning, engine, METHOD_AFRESH);
	double bandwidth = bandwidth_of(planning, plan);

	draft_free(&draft);
	plan_free(plan);
	return bandwidth;
}

/* A plan that betters the present bandwidth enough, and reaches 'wanted'; or NULL. */
static struct plan *attempt_gain(const struct planning *planning, enum routing_engine engine,
				 enum method method, double present, double wanted)
{
	struct plan *plan = attempt(planning, engine, method);
	double gain = WORTHWHILE_GAIN;

	if (!plan)
		return NULL;
	if ((plan->warnings & WARNING_UNSAFE_ORDER) &&
	    !planning->request->options->allow_credit_loops)
		gain = GAIN_WORTH_A_RISK;
	if (bandwidth_of(planning, plan) >= MAX(wanted, present * gain))
		return plan;
	plan_free(plan);
	return NULL;
}

/* A plan that is worth moving working routes for, or NULL. */
static struct plan *find_gain(const struct planning *planning, enum routing_engine engine,
			      double present)
{
	double afresh = bandwidth_afresh(planning, engine);
	struct plan *plan;

	if (afresh < present * WORTHWHILE_GAIN)
		return NULL;
	/* Refining moves fewer routes, so it wins if it does nearly as well as a cold start. */
	plan = attempt_gain(planning, engine, METHOD_REFINE, present, afresh * NEAR_ENOUGH);
	if (!plan)
		plan = attempt_gain(planning, engine, METHOD_AFRESH, present, 0);
	/* A cold start's tables may gain too little for the risk of writing them. */
	if (!plan)
		plan = attempt_gain(planning, engine, METHOD_REFINE, present, 0);
	return plan;
}

/* Plans are made again, not kept, since on a large fabric there may be no room for two. */
static struct plan *rebalance(const struct planning *planning, enum routing_engine engine)
{
	struct plan *plan = attempt(planning, engine, METHOD_REPAIR);
	double present;

	/* If anything needs repair, that comes first. */
	if (!plan || plan_count_writes(plan))
		return plan;
	present = bandwidth_of(planning, plan);
	plan_free(plan);

	plan = find_gain(planning, engine, present);
	if (!plan)
		plan = attempt(planning, engine, METHOD_REPAIR);
	return plan;
}

/* While no trunk carries traffic there is nothing to disturb. */
static bool starts_afresh(const struct planning *planning)
{
	return planning->request->goal == PLAN_AFRESH ||
	       !graph_has_active_channel(&planning->graph);
}

static struct plan *run_engine(const struct planning *planning, enum routing_engine engine)
{
	if (starts_afresh(planning))
		return attempt(planning, engine, METHOD_AFRESH);
	if (planning->request->goal == PLAN_REBALANCE)
		return rebalance(planning, engine);
	return attempt(planning, engine, METHOD_REPAIR);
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
	return choice->best == ENGINE_HIERARCHICAL && acyclic_can_rank(&planning->graph);
}

/*
 * An up/down order forbids some shortest paths between hosts that are not on leaves, or that reach
 * each other through one. So on such a tree both engines are run, and the better tables are kept.
 * Only small fabrics come here, so there is room for both.
 */
static struct plan *run_trial(const struct planning *planning, struct engine_choice *choice)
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

static struct plan *first_attempt(const struct planning *planning, struct engine_choice *choice)
{
	const struct plan *previous = planning->request->previous;

	if (is_open_to_trial(planning, choice)) {
		if (starts_afresh(planning)) {
			if (!levels_are_plain(&planning->levels, &planning->graph))
				return run_trial(planning, choice);
		} else if (previous && previous->history->won_trial) {
			/* The result stands, or a repair could change every route. */
			prefer_acyclic(choice);
		}
	}
	return run_engine(planning, engine_to_run(planning->request, choice->best));
}

/* Tries what else is safe, from nothing, after an engine's tables have failed the verifier. */
static struct plan *fall_back(const struct planning *planning, enum routing_engine failed,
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
	warn(plan, WARNING_FELL_BACK, &evidence);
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

static struct plan *plan_with_switches(const struct planning *planning)
{
	const struct graph *graph = &planning->graph;
	enum routing_engine asked = planning->request->options->engine;
	struct engine_choice choice = { 0 };
	struct plan *plan;

	choice.best = choose_engine(&planning->levels, &choice.reason);
	plan = first_attempt(planning, &choice);
	if (!plan)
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
	vec_add(&plan->stages);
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

struct plan *plan_compute(const struct plan_request *request, struct error *error)
{
	const struct routing_options *options = request->options;
	struct planning planning = { .request = request, .error = error };
	struct plan *plan = NULL;

	assert(request->installed->switch_count >= request->fabric->switches.count);
	graph_build(&planning.graph, request->fabric, tables_lid_count(request->installed),
		    options->threads);
	if (!planning.graph.vertex_count) {
		plan = plan_without_switches(request);
	} else if (check_connected(&planning.graph, error)) {
		struct error complaint;

		levels_find(&planning.levels, &planning.graph);
		roots_apply(&planning.levels, &planning.graph, options->roots.at,
			    options->roots.count, &complaint);
		planning.debts = history_find_debts(request, &planning.graph);
		find_crawling_trunks(&planning.graph, &planning.crawling);
		plan = plan_with_switches(&planning);
		if (plan && complaint.text[0])
			warn(plan, WARNING_WRONG_ROOTS, &complaint);
		vec_free(&planning.crawling);
		free(planning.debts);
		levels_free(&planning.levels);
	}
	graph_free(&planning.graph);
	return plan;
}
