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

enum method {
	METHOD_REPAIR,
	METHOD_REFINE,
	METHOD_AFRESH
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
	return a->engine == b->engine && a->allow_credit_loops == b->allow_credit_loops &&
	       a->roots.count == b->roots.count &&
	       (!a->roots.count ||
		!memcmp(a->roots.at, b->roots.at, a->roots.count * sizeof(*a->roots.at)));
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

/* Minhop takes no care of turns, so an escape tree can only be looked for afterwards. */
static void fit_escape_tree(struct draft *draft, const struct turns *taken)
{
	uint32_t root = escape_tree_find_root(draft->tables, taken, draft->root);

	draft_keep_to_turns(draft, draft->tables, taken, root == NONE ? 0 : root);
}

/* Whether the rules vouch for every installed turn, so that counting those too does no harm. */
static bool keeps_installed_turns(const struct draft *draft)
{
	return draft->survey.broken && turns_contain(&draft->cdg.allowed, &draft->survey.turns);
}

static const struct error unsafe_order = {
	"no order of writes rules out a credit loop between old and new routes while the tables "
	"change"
};

static bool verify_and_schedule(struct plan *plan, struct draft *draft, struct error *error)
{
	const struct plan_request *request = draft->request;
	struct verdict verdict = { 0 };
	struct turns taken;
	bool sound = (keeps_installed_turns(draft) &&
		      verify_changes(request->installed, &draft->survey, &plan->tables, &taken)) ||
		     verify_graph(draft->graph, &plan->tables, &verdict, &taken);

	if (draft->engine == ENGINE_MINHOP)
		fit_escape_tree(draft, &taken);
	history_fill(plan->history, draft, &taken);
	if (sound && !turns_sort(&taken, NULL, NULL))
		sound = error_set(&verdict.evidence, "multicast would close a credit loop");
	if (!sound && !verdict.unreachable && !verdict.forwarding_loops &&
	    request->options->allow_credit_loops) {
		error_prefix(&verdict.evidence, "allowed by the configuration: ");
		warn(plan, WARNING_CREDIT_LOOP, &verdict.evidence);
		sound = true;
	}
	if (!sound)
		*error = verdict.evidence;
	else if (!schedule_writes(plan, request->installed, &draft->cdg, &taken) &&
		 !(plan->warnings & WARNING_CREDIT_LOOP))
		warn(plan, WARNING_UNSAFE_ORDER, &unsafe_order);
	turns_free(&taken);
	return sound;
}

static void set_usable(const struct graph *graph, const index_vec *channels, bool usable)
{
	vec_foreach(c, channels)
		graph->channels[*c].usable = usable;
}

static struct plan *make_draft(struct draft *draft, const struct planning *planning,
			       enum routing_engine engine, enum method method)
{
	struct plan *plan = plan_create(planning->request, engine);

	*draft = (struct draft){
		.request = planning->request,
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
	if (method == METHOD_AFRESH || !repair_routes(draft)) {
		if (engine == ENGINE_HIERARCHICAL)
			hierarchical_route(draft);
		else
			acyclic_route(draft);
	} else if (method == METHOD_REFINE) {
		draft_refine(draft, REBALANCING_STEPS);
	}
	relieve_slow_trunks(draft);
	set_usable(&planning->graph, &planning->crawling, true);
	return plan;
}

static struct plan *attempt(const struct planning *planning, enum routing_engine engine,
			    enum method method)
{
	struct draft draft;
	struct plan *plan = make_draft(&draft, planning, engine, method);

	draft_clear_strays(&draft);
	if (!verify_and_schedule(plan, &draft, planning->error)) {
		plan_free(plan);
		plan = NULL;
	}
	draft_free(&draft);
	return plan;
}

static double bandwidth_afresh(const struct planning *planning, enum routing_engine engine)
{
	struct draft draft;
	struct plan *plan = make_draft(&draft, planning, engine, METHOD_AFRESH);
	double bandwidth = balance_measure(&planning->graph, &plan->tables).bandwidth;

	draft_free(&draft);
	plan_free(plan);
	return bandwidth;
}

/* A plan that betters the present bandwidth enough, and reaches 'wanted'; or NULL. */
static struct plan *attempt_gain(const struct planning *planning, enum routing_engine engine,
				 enum method method, double present, double wanted)
{
	struct plan *plan = attempt(planning, engine, method);
	bool risky = plan && (plan->warnings & WARNING_UNSAFE_ORDER) &&
		     !planning->request->options->allow_credit_loops;

	wanted = MAX(wanted, present * (risky ? GAIN_WORTH_A_RISK : WORTHWHILE_GAIN));
	if (plan && balance_measure(&planning->graph, &plan->tables).bandwidth >= wanted)
		return plan;
	plan_free(plan);
	return NULL;
}

/* Plans are made again, not kept, since there may be no room for two. */
static struct plan *rebalance(const struct planning *planning, enum routing_engine engine)
{
	struct plan *plan = attempt(planning, engine, METHOD_REPAIR);
	double present, afresh;

	if (!plan || plan_count_writes(plan))
		return plan;
	present = balance_measure(&planning->graph, &plan->tables).bandwidth;
	plan_free(plan);
	plan = NULL;
	afresh = bandwidth_afresh(planning, engine);
	if (afresh >= present * WORTHWHILE_GAIN) {
		plan = attempt_gain(planning, engine, METHOD_REFINE, present, afresh * NEAR_ENOUGH);
		plan = plan ? plan : attempt_gain(planning, engine, METHOD_AFRESH, present, 0);
		plan = plan ? plan : attempt_gain(planning, engine, METHOD_REFINE, present, 0);
	}
	return plan ? plan : attempt(planning, engine, METHOD_REPAIR);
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

/*
 * An up/down order forbids some shortest paths between hosts that are not on leaves, or that
 * reach each other through one. So on such a tree both engines are tried, and the verdict stands.
 */
static bool acyclic_wins_trial(const struct planning *planning)
{
	const struct plan *previous = planning->request->previous;

	if (planning->levels.from_roots || !acyclic_can_rank(&planning->graph))
		return false;
	if (!starts_afresh(planning))
		return previous && previous->history->won_trial;
	return !levels_are_plain(&planning->levels, &planning->graph) &&
	       bandwidth_afresh(planning, ENGINE_ACYCLIC) >
		       GAIN_OVER_A_TREE * bandwidth_afresh(planning, ENGINE_HIERARCHICAL);
}

/* Tries what else is safe, from nothing, after an engine's tables have failed the verifier. */
static struct plan *fall_back(const struct planning *planning, enum routing_engine failed,
			      enum routing_engine best)
{
	struct error evidence = *planning->error;
	struct plan *plan = failed == ENGINE_MINHOP ? run_engine(planning, best) : NULL;

	if (!plan)
		plan = attempt(planning, best, METHOD_AFRESH);
	if (!plan)
		plan = attempt(planning,
			       best == ENGINE_ACYCLIC ? ENGINE_HIERARCHICAL : ENGINE_ACYCLIC,
			       METHOD_AFRESH);
	if (!plan)
		return NULL;
	error_prefix(&evidence,
		     "%s routes failed verification, so %s routes are used: ", engine_names[failed],
		     engine_names[plan->engine]);
	warn(plan, WARNING_FELL_BACK, &evidence);
	return plan;
}

static struct plan *plan_with_switches(const struct planning *planning)
{
	const struct plan_request *request = planning->request;
	enum routing_engine asked = request->options->engine, best, engine;
	bool failed_before = request->previous && request->previous->history->fell_back &&
			     request->goal != PLAN_AFRESH;
	struct error reason;
	struct plan *plan;

	best = choose_engine(&planning->levels, &reason);

	bool won_trial =
		asked == ENGINE_AUTO && best == ENGINE_HIERARCHICAL && acyclic_wins_trial(planning);

	if (won_trial) {
		best = ENGINE_ACYCLIC;
		error_set(&reason,
			  "the fabric is an uneven tree, on which it gives more bandwidth");
	}
	engine = asked == ENGINE_AUTO || failed_before ? best : asked;
	plan = run_engine(planning, engine);
	if (!plan)
		plan = fall_back(planning, engine, best);
	if (!plan)
		return NULL;
	for (uint32_t v = 0; v < planning->graph.vertex_count; v++)
		plan->levels[planning->graph.vertices[v].row] =
			MIN(planning->levels.of[v], UINT8_MAX);
	plan->history->fell_back = asked != ENGINE_AUTO && plan->engine != asked;
	plan->history->won_trial = won_trial && plan->engine == ENGINE_ACYCLIC;
	if (plan->engine == asked)
		error_set(&plan->reason, "it was asked for");
	else if (plan->history->fell_back || plan->engine != best)
		error_set(&plan->reason, "%s routes were not safe",
			  engine_names[asked == ENGINE_AUTO ? best : asked]);
	else
		plan->reason = reason;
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
	return v == graph->vertex_count ||
	       error_set(error, "no usable trunks connect %s to %s",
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
