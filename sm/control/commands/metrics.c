/* "metrics": Prometheus's text format. With --ports, the counters of every port. */
#include "fabric/link_ends.h"
#include "sm/control/census.h"
#include "sm/control/commands/commands.h"
#include "sm/health/absences.h"

enum {
	FINDINGS_WITH_SERIES = 200,
	PORT_CAPACITY = COUNTER_COUNT, /* the family after the counters */
	PORT_FAMILIES,
};

struct scrape {
	struct findings findings;
	struct buffer text;
	unsigned family; /* the one that --ports has reached */
};

static void release_scrape(void *state)
{
	struct scrape *scrape = state;

	vec_free(&scrape->findings.list);
	buffer_free(&scrape->text);
}

/* By Prometheus's convention, the name tells a counter from a gauge. */
static void add_family(struct buffer *out, const char *name, const char *help)
{
	buffer_printf(out, "# HELP ibsm_%s %s.\n# TYPE ibsm_%s %s\n", name, help, name,
		      strstr(name, "_total") ? "counter" : "gauge");
}

static void add_metric(struct buffer *out, const char *name, double value, const char *help)
{
	add_family(out, name, help);
	buffer_printf(out, "ibsm_%s %.15g\n", name, value);
}

/* Names hold no line break, having been through text_sanitize(). */
static void add_label_value(struct buffer *out, const char *text)
{
	buffer_puts(out, "\"");
	while (*text) {
		size_t plain = strcspn(text, "\"\\");

		buffer_add(out, text, plain);
		text += plain;
		if (*text)
			buffer_printf(out, "\\%c", *text++);
	}
	buffer_puts(out, "\"");
}

static void add_link_labels(const struct call *call, struct buffer *out, const struct place *port,
			    const struct place *peer)
{
	buffer_puts(out, "node=");
	add_label_value(out, names_place_node(call->sm->names, port).text);
	buffer_printf(out, ",guid=\"0x%016" PRIx64 "\",port=\"%u\",other_node=", port->node_guid,
		      port->number);
	add_label_value(out, names_place_node(call->sm->names, peer).text);
	buffer_printf(out, ",other_port=\"%u\"", peer->number);
}

static void add_manager(const struct sm *sm, struct buffer *out)
{
	const struct sm_stats *stats = &sm->stats;

	add_family(out, "build_info", "The release of the daemon");
	buffer_puts(out, "ibsm_build_info{version=\"" PACKAGE_VERSION "\"} 1\n");
	add_metric(out, "uptime_seconds", (double)(env_now(sm->env) - stats->started_at) / SECOND,
		   "Time since the manager started");
	add_metric(out, "master", sm->state == SM_MASTER, "Whether this manager is the master");
	add_metric(out, "converged", sm_is_converged(sm), "Whether it has nothing left to do");
	add_metric(out, "alarm", sm->alarm.text[0] != '\0', "Whether it has raised an alarm");
	add_metric(out, "alarms", sm->alarm.count, "Alarms that are raised");
	add_metric(out, "other_managers", sm->peers.count, "Other managers on the subnet");
	add_metric(out, "convergences_total", stats->convergences, "Times that it has converged");
	add_metric(out, "last_convergence_seconds", (double)stats->last_convergence_time / SECOND,
		   "How long the last convergence took");
	add_metric(out, "last_plan_seconds", (double)stats->last_plan_time / SECOND,
		   "How long the last routes took to plan and verify");
	add_metric(out, "plan_failures_total", stats->plan_failures, "Plans that failed to verify");
	add_metric(out, "traps_total", stats->traps, "Traps received");
	add_metric(out, "routes_moved_total", stats->routes_moved, "Forwarding entries changed");
	add_metric(out, "routes_paused_total", stats->routes_paused,
		   "Routes between hosts paused to rule out a credit loop");
	add_metric(out, "lft_writes_total", stats->lft_writes, "Unicast table blocks written");
	add_metric(out, "mft_writes_total", stats->mft_writes, "Multicast table blocks written");
}

enum step_family {
	STEP_IN_STEP,
	STEP_LAG,
	STEP_CONFIG_DIFFERS,
	STEP_FAMILY_COUNT
};

static void add_standbys(const struct sm *sm, struct buffer *out)
{
	static const struct {
		const char *name, *help;
	} families[] = {
		[STEP_IN_STEP] = { "standby_in_step", "Whether it has all acknowledged changes" },
		[STEP_LAG] = { "standby_lag_seconds", "How long it has lacked something" },
		[STEP_CONFIG_DIFFERS] = { "standby_configuration_differs",
					  "Whether its configuration is known to differ" },
	};

	for (enum step_family family = 0; family < STEP_FAMILY_COUNT; family++) {
		add_family(out, families[family].name, families[family].help);
		vec_foreach(peer, &sm->peers) {
			struct step_report step = sm_step_of(sm, peer);
			const double values[] = {
				[STEP_IN_STEP] = step.in_step,
				[STEP_LAG] = (double)step.lag / SECOND,
				[STEP_CONFIG_DIFFERS] = step.is_known && !step.same_config,
			};

			buffer_printf(out, "ibsm_%s{port_guid=\"0x%016" PRIx64 "\"} %g\n",
				      families[family].name, peer->guid, values[family]);
		}
	}
}

static void add_traffic(const struct console *console, struct buffer *out)
{
	const struct mad_counters *mads = mad_engine_counters(console->sm->engine);
	const struct counter_stats *polls = counters_stats(health_counters(console->health));

	add_metric(out, "smp_gets_total", mads->gets, "SMP Gets sent, retries included");
	add_metric(out, "smp_sets_total", mads->sets, "SMP Sets sent, retries included");
	add_metric(out, "performance_mads_total", mads->performance, "PerfMgt MADs sent");
	add_metric(out, "mad_retries_total", mads->retries, "Requests sent again");
	add_metric(out, "mads_lost_total", mads->lost, "Requests that were never answered");
	add_metric(out, "mads_malformed_total", mads->malformed, "Replies that made no sense");
	add_metric(out, "poll_rounds_total", polls->rounds, "Rounds of reading every port");
	add_metric(out, "poll_failures_total", polls->failures,
		   "Failed requests for port counters");
	add_metric(out, "poll_clears_total", polls->clears,
		   "Clearings of nearly full port counters");
}

static void add_sa(const struct sa *sa, struct buffer *out)
{
	struct sa_stats stats;

	sa_get_stats(sa, &stats);
	add_metric(out, "sa_requests_total", stats.requests, "SA requests received");
	add_metric(out, "sa_refused_total", stats.refused, "SA requests answered with an error");
	add_metric(out, "sa_dropped_total", stats.dropped, "SA requests left unanswered");
	add_metric(out, "sa_queued_requests", stats.queued, "SA requests that wait for an answer");
	add_metric(out, "sa_path_records_total", stats.path_records, "Path records sent");
	add_metric(out, "sa_reports_total", stats.reports, "Reports sent to subscribers");
	add_metric(out, "sa_reports_lost_total", stats.reports_lost, "Reports not acknowledged");
	add_metric(out, "sa_services", stats.services, "Service records");
	add_metric(out, "sa_subscriptions", stats.subscriptions, "Subscriptions to events");
	add_metric(out, "sa_alias_guids", stats.aliases, "Alias GUIDs");
	add_metric(out, "multicast_groups", stats.groups, "Multicast groups");
	add_metric(out, "multicast_lids", stats.mlids, "Multicast LIDs in use");
	add_metric(out, "multicast_joins_total", stats.joins, "Multicast joins");
	add_metric(out, "multicast_leaves_total", stats.leaves, "Multicast leaves");
	add_metric(out, "multicast_joins_without_group_total", stats.joins_without_group,
		   "Joins refused because the group did not exist");
}

static void add_fabric(const struct console *console, struct buffer *out)
{
	struct census census = census_take(&console->sm->core);
	struct absence_counts absent = absences_count(console->sm);

	add_metric(out, "switches", census.switches, "Switches");
	add_metric(out, "host_ports", census.host_ports, "Cabled ports of adapters and routers");
	add_metric(out, "host_ports_active", census.host_ports_in_service, "Host ports in service");
	add_metric(out, "host_ports_down", absent.host_ports,
		   "Host ports that belong, and are down");
	add_metric(out, "switches_lost", absent.switches, "Switches that belong, and are missing");
	add_metric(out, "aggregation_nodes", census.aggregation_nodes,
		   "Host ports that are inside switches");
	add_metric(out, "jobs", sm_jobs(console->sm)->jobs.count, "Jobs that are routed apart");
	add_metric(out, "links", census.links, "Links that are up");
	add_metric(out, "links_active", census.links_active, "Links that are Active");
	add_metric(out, "lids", census.lids, "Unicast LIDs in use");
	add_metric(out, "drains", drains_count(sm_drains(console->sm)),
		   "Drained cables and switches");
	add_metric(out, "drains_in_use", console->sm->stats.drains_in_use,
		   "Those that carry traffic all the same");
}

static void add_findings(const struct call *call, const struct findings *findings,
			 struct buffer *out)
{
	add_family(out, "findings", "What ibsmctl health lists, by problem and severity");
	for (unsigned problem = 0; problem < PROBLEM_COUNT; problem++)
		for (unsigned severity = 0; severity < SEVERITY_COUNT; severity++)
			buffer_printf(out, "ibsm_findings{problem=\"%s\",severity=\"%s\"} %u\n",
				      problem_name(problem), severity_name(severity),
				      findings->counts[problem][severity]);
	add_family(out, "link_problem", "The worst findings: 1 is a warning, 2 is critical");
	for (uint32_t i = 0; i < MIN(findings->list.count, FINDINGS_WITH_SERIES); i++) {
		const struct finding *finding = &findings->list.at[i];

		if (finding->severity == SEVERITY_INFO)
			break;
		buffer_printf(out, "ibsm_link_problem{problem=\"%s\",",
			      problem_name(finding->problem));
		add_link_labels(call, out, &finding->port, &finding->peer);
		buffer_printf(out, "} %d\n", finding->severity);
	}
}

enum partition_figure {
	PARTITION_PORTS,
	PARTITION_SENT,
	PARTITION_RECEIVED,
	PARTITION_FIGURES
};

/* A host's traffic is counted at its switch. */
static void count_host_port(const struct call *call, uint32_t port,
			    double (*figures)[PARTITION_FIGURES])
{
	const struct partition_policy *policy = call->sm->config->partitions;
	const struct port_assignment *keys =
		&call->sm->assigned.ports.at[call->fabric->ports.at[port].peer];
	const struct port_counters *counted =
		counters_of(health_counters(call->console->health), port);

	for (unsigned i = 0; keys->in_service && keys->pkeys && i < keys->pkey_count; i++) {
		const struct partition *partition =
			partitions_by_pkey(policy, keys->pkeys[i] & PKEY_BASE_MASK);

		/* A port that holds both keys counts once. */
		if (!partition || keys->pkeys[i] != assigned_key(keys, keys->pkeys[i]))
			continue;

		double *sums = figures[partition - policy->partitions.at];

		sums[PARTITION_PORTS]++;
		sums[PARTITION_SENT] += counted ? counted->received_rate : 0;
		sums[PARTITION_RECEIVED] += counted ? counted->sent_rate : 0;
	}
}

static void add_partitions(const struct call *call, struct buffer *out)
{
	static const struct {
		const char *name, *help;
	} families[] = {
		[PARTITION_PORTS] = { "partition_host_ports",
				      "Host ports in service that hold its key" },
		[PARTITION_SENT] = { "partition_sent_bytes_per_second",
				     "What those send, in any partition" },
		[PARTITION_RECEIVED] = { "partition_received_bytes_per_second",
					 "What those receive" },
	};
	const struct partition_policy *policy = call->sm->config->partitions;
	double(*figures)[PARTITION_FIGURES] = xcalloc(policy->partitions.count, sizeof(*figures));

	for (uint32_t port = 0; port < call->fabric->ports.count; port++)
		if (fabric_host_at(call->fabric, port) != NONE)
			count_host_port(call, port, figures);
	for (enum partition_figure figure = 0; figure < PARTITION_FIGURES; figure++) {
		add_family(out, families[figure].name, families[figure].help);
		vec_foreach(partition, &policy->partitions) {
			buffer_printf(out, "ibsm_%s{partition=", families[figure].name);
			add_label_value(out, partition->name);
			buffer_printf(out, ",pkey=\"0x%04x\"} %.15g\n", partition->pkey,
				      figures[partition - policy->partitions.at][figure]);
		}
	}
	free(figures);
}

static void survey(struct call *call)
{
	struct scrape *scrape = call->state;

	if (!survey_step(call, &scrape->findings, health_expected(call->console->health))) {
		call_next(call, survey);
		return;
	}
	add_fabric(call->console, &scrape->text);
	add_partitions(call, &scrape->text);
	add_findings(call, &scrape->findings, &scrape->text);
	call_report_document(call, "prometheus", &scrape->text);
}

static const struct {
	const char *name, *help;
} port_families[PORT_FAMILIES] = {
	[PORT_CAPACITY] = { "port_capacity_bytes_per_second", "What its link can carry each way" },
	[COUNTER_SYMBOL_ERRORS] = { "port_symbol_errors_total", "SymbolErrorCounter" },
	[COUNTER_RECOVERIES] = { "port_recoveries_total", "LinkErrorRecoveryCounter" },
	[COUNTER_LINK_DOWNS] = { "port_link_downs_total", "LinkDownedCounter" },
	[COUNTER_RECEIVE_ERRORS] = { "port_receive_errors_total", "PortRcvErrors" },
	[COUNTER_DISCARDS] = { "port_discards_total", "PortXmitDiscards" },
	[COUNTER_INTEGRITY_ERRORS] = { "port_integrity_errors_total", "LocalLinkIntegrityErrors" },
	[COUNTER_OVERRUNS] = { "port_overruns_total", "ExcessiveBufferOverrunErrors" },
	[COUNTER_TRANSMIT_WAIT] = { "port_transmit_wait_ticks_total", "PortXmitWait" },
	[COUNTER_SENT_WORDS] = { "port_sent_bytes_total", "PortXmitData, in bytes" },
	[COUNTER_RECEIVED_WORDS] = { "port_received_bytes_total", "PortRcvData, in bytes" },
};

/* False if the port has no series. An error counter has none until it has risen, as few ever do. */
static bool find_port_value(const struct call *call, unsigned family, uint32_t port,
			    uint64_t *value)
{
	const struct port_counters *state =
		counters_of(health_counters(call->console->health), port);

	if (family == PORT_CAPACITY) {
		*value = link_rate_bytes(call->fabric->ports.at[port].rate);
		return link_is_led_by(call->fabric, port);
	}
	if (!state || !(state->known >> family & 1))
		return false;
	*value = state->total[family] * (family >= COUNTER_SENT_WORDS ? BYTES_PER_WORD : 1);
	return *value || family >= ERROR_COUNTERS;
}

static void add_port(const struct call *call, unsigned family, uint32_t port, struct buffer *out)
{
	uint64_t value;

	if (!find_port_value(call, family, port, &value))
		return;

	struct place here = place_of(call->fabric, port);
	struct place there = place_of(call->fabric, call->fabric->ports.at[port].last_peer);

	/* A node that has given its GUID up to another would repeat that one's series. */
	if (map_get(&call->fabric->node_by_guid, here.node_guid) !=
	    call->fabric->ports.at[port].node)
		return;
	buffer_printf(out, "ibsm_%s{", port_families[family].name);
	add_link_labels(call, out, &here, &there);
	buffer_printf(out, "} %" PRIu64 "\n", value);
}

static void report_ports(struct call *call)
{
	struct scrape *scrape = call->state;
	struct buffer *text = &scrape->text;
	uint32_t count = call->uses_indices ? call->fabric->ports.count : 0;
	uint32_t end = MIN(call->cursor + PORTS_PER_STEP, count);

	if (!call->cursor)
		add_family(text, port_families[scrape->family].name,
			   port_families[scrape->family].help);
	while (call->cursor < end && text->length < BYTES_PER_STEP)
		add_port(call, scrape->family, call->cursor++, text);
	report_lines(&call->report, buffer_text(text), text->length);
	buffer_truncate(text, 0);
	if (call->cursor == count) {
		call->cursor = 0;
		scrape->family++;
	}
	if (scrape->family < PORT_FAMILIES)
		call_next(call, report_ports);
}

void command_metrics(struct call *call)
{
	struct scrape *scrape = call_state(call, sizeof(*scrape), release_scrape);
	bool has_view = call->sm->view.fabric && call_needs_view(call);

	if (request_option(&call->request, "--ports")) {
		call_start_document(call, "prometheus");
		report_ports(call);
		return;
	}
	add_manager(call->sm, &scrape->text);
	add_standbys(call->sm, &scrape->text);
	add_traffic(call->console, &scrape->text);
	add_sa(call->console->sa, &scrape->text);
	if (has_view)
		survey(call);
	else
		call_report_document(call, "prometheus", &scrape->text);
}
