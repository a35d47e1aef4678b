#include "qos/advice.h"
#include "qos/partitions.h"
#include "sm/manager.h"

enum {
	EVENTS_PER_PERIOD = 200
};

#define EVENT_PERIOD (10 * SECOND)

void summary_begin(struct manager *m)
{
	struct summary *summary = &m->summary;

	converge_poke(m);
	if (summary->busy)
		return;
	summary->busy = true;
	summary->started_at = manager_now(m);
	summary->counters_before = *mad_engine_counters(m->sm.engine);
	summary->stats_before = m->sm.stats;
	summary->eventful = false;
}

static void report_events_left_out(struct manager *m)
{
	if (m->summary.left_out)
		sm_log(&m->sm, LOG_WARNING, "%u more events were not logged", m->summary.left_out);
	m->summary.left_out = 0;
}

void summary_event(struct manager *m, int level, const char *format, ...)
{
	struct summary *summary = &m->summary;
	struct buffer text = { 0 };
	va_list args;

	summary_begin(m);
	summary->eventful = true;
	if (manager_now(m) - summary->events_since >= EVENT_PERIOD) {
		report_events_left_out(m);
		summary->events_since = manager_now(m);
		summary->events = 0;
	}
	if (++summary->events > EVENTS_PER_PERIOD) {
		summary->left_out++;
		return;
	}
	va_start(args, format);
	buffer_vprintf(&text, format, args);
	va_end(args);
	sm_log(&m->sm, level, "%s", text.data);
	buffer_free(&text);
}

void summary_link_up(struct manager *m, uint32_t port)
{
	if (m->summary.subnet_up)
		summary_event(m, LOG_NOTICE, "link up: %s to %s, %s", port_name(m, port).text,
			      port_name(m, port_at(m, port)->peer).text,
			      link_rate_name(port_at(m, port)->rate).text);
}

void summary_note_plan(struct manager *m, const struct plan *plan, const struct plan *previous)
{
	m->sm.stats.routes_moved += plan->routes_moved;
	if (!previous || previous->engine != plan->engine)
		sm_log(&m->sm, LOG_NOTICE, "routing engine %s: %s",
		       routing_engine_name(plan->engine), plan->reason.text);
	if (plan->warning.text[0] &&
	    (!previous || strcmp(plan->warning.text, previous->warning.text) != 0))
		sm_log(&m->sm, LOG_WARNING, "routing: %s", plan->warning.text);
}

static void log_subnet_up(struct manager *m, const char *cost)
{
	uint32_t switches = 0, hosts = 0;

	for (uint32_t port = 0; port < m->ports.count; port++) {
		switches += port_state(m, port)->in_service && !port_at(m, port)->number;
		hosts += port_state(m, port)->in_service && port_at(m, port)->number;
	}
	sm_log(&m->sm, LOG_NOTICE, "subnet up: %u switch%s, %u host port%s; %s", switches,
	       switches == 1 ? "" : "es", hosts, text_plural(hosts), cost);
	m->summary.subnet_up = true;
}

/* Slips in a file that is valid. A member that is merely absent is none. */
static void check_config(struct manager *m)
{
	const struct config *config = m->sm.config;
	const struct fabric *fabric = live_fabric(m);
	struct error why;

	m->summary.config_checked = true;

	advice_vec advice = qos_advice(config->qos);

	vec_foreach(warning, &advice)
		summary_event(m, LOG_WARNING, "QoS: %s", warning->text);
	vec_free(&advice);
	for (uint32_t i = 0; i < config->partitions->partitions.count; i++) {
		const struct partition *partition = &config->partitions->partitions.at[i];

		vec_foreach(member, &partition->members)
			if (!selector_may_match(&member->selector, fabric, &why))
				summary_event(m, LOG_WARNING,
					      "partition %s: %s %s, so it matches nothing",
					      partition->name,
					      selector_name(&member->selector).text, why.text);
	}
	vec_foreach(root, &config->routing.roots) {
		uint32_t node = map_get(&fabric->node_by_guid, *root);

		if (node == NONE || node_at(m, node)->type != NODE_SWITCH)
			summary_event(m, LOG_WARNING,
				      "roots: 0x%016" PRIx64 " is not a switch of this subnet",
				      *root);
	}
}

void summary_end(struct manager *m)
{
	struct summary *summary = &m->summary;
	const struct mad_counters *now = mad_engine_counters(m->sm.engine);
	struct sm_stats *stats = &m->sm.stats;
	uint64_t sets = now->sets - summary->counters_before.sets;
	uint64_t smps = now->gets - summary->counters_before.gets + sets;
	uint64_t moved = stats->routes_moved - summary->stats_before.routes_moved;

	if (!summary->config_checked)
		check_config(m);
	summary->busy = false;
	stats->convergences++;
	stats->converged_at = manager_now(m);
	stats->last_convergence_time = stats->converged_at - summary->started_at;

	struct label cost = text_label("%" PRIu64 " route%s moved, %" PRIu64 " SMP%s, %s", moved,
				       text_plural(moved), smps, text_plural(smps),
				       text_duration(stats->last_convergence_time).text);

	report_events_left_out(m);
	if (!summary->subnet_up && m->sm.view.fabric)
		log_subnet_up(m, cost.text);
	else
		sm_log(&m->sm, summary->eventful || sets ? LOG_NOTICE : LOG_DEBUG, "converged: %s",
		       cost.text);
	alarms_review_fabric(m);
	NOTIFY(m, converged);
}
