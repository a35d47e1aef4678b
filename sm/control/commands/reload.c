/* "reload", what it would write, and "discard". */
#include "sm/control/commands/commands.h"
#include "sm/control/view_copy.h"

struct planned_write {
	uint32_t port;
	const char *attribute;
};

struct preview {
	struct config *config;
	VEC(struct planned_write) writes;
	struct view_copy copy;
	uint64_t routes_moved, routes_paused, lft_writes;
	enum routing_engine engine;
	bool planned;
	struct error error;
};

static void release_preview(void *state)
{
	struct preview *preview = state;

	if (preview->config)
		config_free(preview->config);
	vec_free(&preview->writes);
	view_copy_free(&preview->copy);
}

static void note_write(void *context, uint32_t port, const char *attribute)
{
	struct preview *preview = context;

	vec_push(&preview->writes, ((struct planned_write){ port, attribute }));
}

static bool may_move_lids(const struct config *new, const struct config *old)
{
	for (uint32_t i = 0; i < new->pinned_lids.count; i++)
		if (i >= old->pinned_lids.count ||
		    new->pinned_lids.at[i].guid != old->pinned_lids.at[i].guid ||
		    new->pinned_lids.at[i].lid != old->pinned_lids.at[i].lid)
			return true;
	return new->lmc != old->lmc;
}

static void report_writes(struct call *call)
{
	const struct preview *preview = call->state;
	struct report *report = &call->report;

	for (uint32_t end = MIN(call->cursor + ROWS_PER_STEP, preview->writes.count);
	     call->cursor < end; call->cursor++) {
		const struct planned_write *write = &preview->writes.at[call->cursor];

		report_row(report);
		call_report_port(call, "port", write->port);
		report_text(report, "attribute", write->attribute);
		report_close(report);
	}
	if (call->cursor < preview->writes.count) {
		call_next(call, report_writes);
		return;
	}
	report_close(report);
	report_bool(report, "valid", true);
	report_uint(report, "attributes_to_write", preview->writes.count);
	report_text(report, "engine", routing_engine_name(preview->engine));
	report_uint(report, "routes_to_move", preview->routes_moved);
	report_uint(report, "routes_to_pause", preview->routes_paused);
	report_uint(report, "lft_writes", preview->lft_writes);
	report_uint(report, "multicast_rejoins",
		    sa_count_rejoins(call->console->sa, preview->config));
	if (may_move_lids(preview->config, call->sm->config))
		report_text(report, "warning",
			    "lmc and [lids] can change the LIDs of running ports, and so routes, "
			    "beyond what is counted here");
	report_say(report, "This was a dry run: nothing has changed.");
}

static void report_preview(struct call *call)
{
	struct preview *preview = call->state;

	view_copy_free(&preview->copy);
	if (!preview->planned) {
		call_fail(call, "no routes would pass the verifier: %s", preview->error.text);
		return;
	}
	report_table(&call->report, "changes");
	report_writes(call);
}

static void plan_afresh(struct call *call)
{
	struct preview *preview = call->state;
	struct plan *plan = plan_compute(
		&(struct plan_request){
			.fabric = &preview->copy.fabric,
			.installed = &preview->copy.tables,
			.options = &preview->config->routing,
			.goal = PLAN_AFRESH,
		},
		&preview->error);

	preview->planned = plan;
	if (!plan)
		return;
	preview->engine = plan->engine;
	preview->routes_moved = plan->schedule.routes_moved;
	preview->routes_paused = plan->schedule.routes_paused;
	preview->lft_writes = plan_count_writes(plan);
	plan_free(plan);
}

static void copy_view(struct call *call)
{
	struct preview *preview = call->state;

	if (view_copy_step(&preview->copy, call->console))
		call_work(call, plan_afresh, report_preview);
	else
		call_next(call, copy_view);
}

static void dry_run(struct call *call)
{
	if (call->sm->view.fabric && !call_needs_plan(call, dry_run))
		return;

	struct preview *preview = call_state(call, sizeof(*preview), release_preview);

	preview->config = sm_draft_reload(call->sm, call->console->source, &preview->error);
	if (!preview->config) {
		call_fail(call, "%s", preview->error.text);
	} else if (!call->sm->view.fabric) {
		report_bool(&call->report, "valid", true);
		report_say(&call->report,
			   "This manager is not routing, so it would write nothing.");
	} else {
		sm_preview(call->sm, preview->config, note_write, preview);
		preview->engine = call->sm->view.plan->engine;
		preview->planned = routing_options_alike(&preview->config->routing,
							 &call->sm->config->routing);
		call_next(call, preview->planned ? report_preview : copy_view);
	}
}

static void report_reloaded(struct call *call)
{
	report_bool(&call->report, "reloaded", true);
	call_await_effect(call, NULL);
}

void command_reload(struct call *call)
{
	struct error error;

	if (request_option(&call->request, "--dry-run")) {
		if (call_take_turn(call, TURN_COPY, command_reload))
			dry_run(call);
		return;
	}
	if (!call_may_change(call, command_reload))
		return;
	if (sm_reload_file(call->sm, call->console->source, &error))
		call_await_change(call, report_reloaded);
	else
		call_refuse(call, ERROR_INVALID, "%s; the old configuration stays in force",
			    error.text);
}

static void report_discarded(struct call *call)
{
	report_text(&call->report, "discarded", call->request.operands.at[0]);
	call_await_effect(call, NULL);
}

void command_discard(struct call *call)
{
	struct error error;

	if (!call_may_change(call, command_discard))
		return;
	if (sm_discard(call->sm, call->request.operands.at[0], &error))
		call_await_change(call, report_discarded);
	else
		call_pass_on(call, &error);
}
