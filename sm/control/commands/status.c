/* "status" and "settings": what the manager is doing, and what it was told to. */
#include "sm/control/census.h"
#include "sm/control/commands/commands.h"
#include "sm/health/absences.h"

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
	struct absence_counts absent =
		call->sm->view.fabric ? absences_count(call->sm) : (struct absence_counts){ 0 };
	struct sa_stats sa;

	sa_get_stats(call->console->sa, &sa);
	report_uint(report, "switches", census.switches);
	report_part(report, "host_ports", census.host_ports, census.host_ports_in_service);
	report_part(report, "links", census.links, census.links_active);
	report_uint(report, "aggregation_nodes", census.aggregation_nodes);
	report_uint(report, "switches_lost", absent.switches);
	report_uint(report, "host_ports_down", absent.host_ports);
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

static void release_text(void *state)
{
	buffer_free(state);
}

void command_settings(struct call *call)
{
	struct buffer *text = call_state(call, sizeof(*text), release_text);

	for (const char *line = sm_settings(call->sm); *line; line += *line == '\n') {
		buffer_printf(text, "%.*s\n", (int)strcspn(line, "\t\n"), line);
		line += strcspn(line, "\n");
	}
	call_report_document(call, "settings", text);
}
