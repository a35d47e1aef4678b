/* "status" and "events": what the manager is doing, and what it has done. */
#include "sm/control/census.h"
#include "sm/control/commands/commands.h"

enum {
	DEFAULT_EVENTS = 50
};

static void report_manager(struct call *call)
{
	struct report *report = &call->report;
	const struct sm *sm = call->sm;
	uint32_t local = sm->subnet.local_port;

	report_text(report, "state", manager_state_name(sm->state));
	report_bool(report, "converged", sm_is_converged(sm));
	report_remark(report, "alarm", sm->alarm.text);
	call_report_port(call, "local_port", local);
	if (local != NONE) {
		report_guid(report, "port_guid", call->fabric->ports.at[local].guid);
		report_uint(report, "lid", call->fabric->ports.at[local].lid);
	}
	report_uint(report, "priority", sm->config->priority);
	report_guid(report, "subnet_prefix", sm->config->prefix);
	report_duration(report, "uptime", env_now(sm->env) - sm->stats.started_at);
	report_text(report, "version", PACKAGE_VERSION);
}

static void report_part(struct report *report, const char *key, uint32_t total, uint32_t active)
{
	report_group(report, key, text_label("%u, %u active", total, active).text);
	report_uint(report, "total", total);
	report_uint(report, "active", active);
	report_close(report);
}

static void report_fabric(struct call *call)
{
	struct report *report = &call->report;
	struct census census = census_take(&call->sm->core);
	struct sa_stats sa;

	sa_get_stats(call->console->sa, &sa);
	report_uint(report, "switches", census.switches);
	report_part(report, "host_ports", census.host_ports, census.host_ports_in_service);
	report_part(report, "links", census.links, census.links_active);
	report_uint(report, "lids", census.lids);
	report_uint(report, "multicast_groups", sa.groups);
	report_uint(report, "drains", drains_count(sm_drains(call->sm)));
}

static void report_routes(struct call *call)
{
	struct report *report = &call->report;
	const struct plan *plan = call->sm->view.plan;
	const struct sm_stats *stats = &call->sm->stats;

	report_text(report, "engine", routing_engine_name(plan->engine));
	report_remark(report, "engine_reason", plan->reason.text);
	report_remark(report, "routing_warning", plan->warning.text);
	report_duration(report, "last_plan", stats->last_plan_time);
	report_uint(report, "convergences", stats->convergences);
	report_duration(report, "last_convergence",
			stats->convergences ? stats->last_convergence_time : NEVER);
	report_duration(report, "since_last_convergence",
			stats->convergences ? env_now(call->sm->env) - stats->converged_at : NEVER);
}

static void report_step(struct report *report, struct step_report step)
{
	report_bool(report, "in_step", step.in_step);
	report_duration(report, "lag", step.shares ? step.lag : NEVER);
	if (step.is_known)
		report_bool(report, "same_configuration", step.same_config);
	else
		report_text(report, "same_configuration", NULL);
}

static void report_peers(struct call *call)
{
	struct report *report = &call->report;

	report_table(report, "other_managers");
	vec_foreach(peer, &call->sm->peers) {
		if (!peer->answered)
			continue;
		report_row(report);
		call_report_port(call, "manager", peer->port);
		report_guid(report, "port_guid", wire_get64(peer->info, IB_SMINFO_GUID_F));
		report_uint(report, "priority", wire_get(peer->info, IB_SMINFO_PRIO_F));
		report_text(report, "state", manager_state_name(peer_state(peer)));
		report_bool(report, "answers", !peer->silent_since);
		report_bool(report, "same_keys", peer->trusted);
		report_step(report, sm_step_of(call->sm, peer));
		report_close(report);
	}
	report_close(report);
}

void command_status(struct call *call)
{
	report_manager(call);
	if (call->sm->state == SM_MASTER)
		report_fabric(call);
	if (call->sm->view.plan)
		report_routes(call);
	report_peers(call);
	report_details(&call->report);
	report_uint(&call->report, "switch_names_read", call->sm->stats.switch_names);
}

static void report_event(struct report *report, const struct logged_event *event, uint64_t number)
{
	if (!report->is_json) {
		report_say(report, "%s  %-7s  %s", report_local_time(event->date).text,
			   log_level_name(event->level), event->text);
		return;
	}
	report_row(report);
	report_uint(report, "number", number);
	report_date(report, "time", event->date);
	report_text(report, "level", log_level_name(event->level));
	report_text(report, "message", event->text);
	report_close(report);
}

static void report_events(struct call *call)
{
	const struct events *events = &call->console->events;
	uint64_t *next = call->state;

	if (*next < events_oldest(events)) {
		report_say(&call->report, "(%" PRIu64 " events were overwritten unread)",
			   events_oldest(events) - *next);
		*next = events_oldest(events);
	}
	for (unsigned rows = 0; rows < ROWS_PER_STEP && *next < events->count; rows++, ++*next)
		report_event(&call->report, events_at(events, *next), *next);
	if (*next < events->count)
		call_next(call, report_events);
	else if (request_option(&call->request, "--follow"))
		call_sleep(call, report_events);
}

void command_events(struct call *call)
{
	const struct events *events = &call->console->events;
	uint64_t *next = call_state(call, sizeof(*next), NULL);
	uint64_t last = request_number(&call->request, "--last", DEFAULT_EVENTS);

	*next = MAX(events_oldest(events), events->count - MIN(last, events->count));
	if (request_option(&call->request, "--follow"))
		report_rows_alone(&call->report);
	else
		report_table(&call->report, "events");
	report_events(call);
}
