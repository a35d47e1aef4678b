/* "health": the findings, worst first. */
#include "fabric/topology.h"
#include "sm/control/commands/commands.h"
#include "sm/health/absences.h"
#include "sm/health/cabling.h"

struct checkup {
	struct findings findings;
	struct fabric saved; /* from --topology */
	struct error saved_error;
	uint64_t round; /* of the counters, that --refresh waits for */
};

static void release_checkup(void *state)
{
	struct checkup *checkup = state;

	vec_free(&checkup->findings.list);
	fabric_free(&checkup->saved);
}

static bool is_drained(const struct drains *drains, const struct finding *finding)
{
	return drains_cover_place(drains, finding->port.node_guid, finding->port.number) ||
	       drains_cover_place(drains, finding->peer.node_guid, finding->peer.number);
}

/* A drained link is expected to go down. */
static void excuse_drained(const struct drains *drains, struct findings *findings)
{
	vec_foreach(finding, &findings->list) {
		bool is_absence = finding->problem == PROBLEM_DOWN ||
				  finding->problem == PROBLEM_MISSING ||
				  finding->problem == PROBLEM_SWITCH_LOST;

		if (!is_absence || !is_drained(drains, finding))
			continue;
		findings->counts[finding->problem][finding->severity]--;
		findings->counts[finding->problem][SEVERITY_INFO]++;
		finding->severity = SEVERITY_INFO;
	}
}

bool survey_step(struct call *call, struct findings *findings, const struct fabric *saved)
{
	const struct counters *counters = health_counters(call->console->health);
	uint32_t end = MIN(call->cursor + PORTS_PER_STEP, call->fabric->ports.count);

	for (; call->cursor < end; call->cursor++)
		findings_check_port(call->sm, counters, call->cursor, findings);
	if (end < call->fabric->ports.count)
		return false;
	absences_find(call->sm, findings);
	if (saved)
		cabling_compare(saved, call->fabric, findings);
	excuse_drained(sm_drains(call->sm), findings);
	findings_sort(findings);
	call->cursor = 0;
	return true;
}

/* Whether a cable leads to the wrong one of two nodes with one name, as unmanaged switches have. */
static bool has_namesake(const struct call *call, const struct finding *finding)
{
	const struct names *names = call->sm->names;

	return finding->expected.node_guid &&
	       finding->expected.node_guid != finding->peer.node_guid &&
	       !strcmp(names_place_node(names, &finding->expected).text,
		       names_place_node(names, &finding->peer).text);
}

void call_report_finding(struct call *call, const struct finding *finding)
{
	struct report *report = &call->report;
	bool drained = is_drained(sm_drains(call->sm), finding);
	struct buffer detail = { 0 };

	buffer_puts(&detail, finding->detail.text);
	if (finding->expected.node_guid)
		buffer_printf(&detail, " %s",
			      names_place(call->sm->names, &finding->expected).text);
	if (has_namesake(call, finding))
		buffer_printf(&detail, ", with the GUID 0x%016" PRIx64,
			      finding->expected.node_guid);
	if (finding->last_error)
		buffer_printf(&detail, ", the last at %.8s",
			      strchr(report_local_time(finding->last_error).text, ' ') + 1);
	if (finding->has_stopped)
		buffer_puts(
			&detail,
			"; none since it was plugged in again, so \"ibsmctl clear\" can end this");
	buffer_puts(&detail, drained ? " (drained)" : "");
	report_row(report);
	report_text(report, "severity", severity_name(finding->severity));
	report_text(report, "problem", problem_name(finding->problem));
	call_report_place(call, "port", &finding->port);
	call_report_place(call, "other_end", &finding->peer);
	report_text(report, "detail", detail.data);
	report_details(report);
	report_uint(report, "amount", finding->amount);
	report_bool(report, "drained", drained);
	if (finding->last_error)
		report_date(report, "last_error", finding->last_error);
	else
		report_text(report, "last_error", NULL);
	report_bool(report, "stopped", finding->has_stopped);
	call_report_place(call, "expected", &finding->expected);
	report_close(report);
	buffer_free(&detail);
}

/* How long ago every port had last been read, or NEVER. */
static usec_t counters_age(const struct call *call)
{
	const struct counter_stats *stats = counters_stats(health_counters(call->console->health));

	return stats->rounds ? env_now(call->sm->env) - stats->round_finished_at : NEVER;
}

static void say_summary(struct call *call, const uint32_t *counts)
{
	struct report *report = &call->report;
	uint32_t total =
		counts[SEVERITY_INFO] + counts[SEVERITY_WARNING] + counts[SEVERITY_CRITICAL];
	uint32_t hosts_down =
		((struct checkup *)call->state)->findings.counts[PROBLEM_HOST_DOWN][SEVERITY_INFO];
	usec_t age = counters_age(call);

	if (total)
		report_say(report, "%u critical, %u warning%s, %u for information.",
			   counts[SEVERITY_CRITICAL], counts[SEVERITY_WARNING],
			   text_plural(counts[SEVERITY_WARNING]), counts[SEVERITY_INFO]);
	else
		report_say(report, call->sm->alarm.text[0] ? "No problems with links."
							   : "No problems found.");
	if (hosts_down)
		report_say(report, "%u host port%s down.", hosts_down,
			   hosts_down == 1 ? " is" : "s are");
	if (total > MAX_FINDINGS)
		report_say(report, "Only the worst %d are listed.", MAX_FINDINGS);
	if (age == NEVER)
		report_say(report,
			   "Not all counters have been read yet; --refresh reads them now.");
	else if (!request_option(&call->request, "--refresh"))
		report_say(report,
			   "The last round of counters ended %s ago; --refresh reads them now.",
			   text_duration(age).text);
}

static void report_summary(struct call *call)
{
	const struct checkup *checkup = call->state;
	const char *unread = health_expected_error(call->console->health);
	struct report *report = &call->report;
	uint32_t counts[SEVERITY_COUNT];

	for (unsigned severity = 0; severity < SEVERITY_COUNT; severity++)
		counts[severity] = findings_count(&checkup->findings, severity);
	say_summary(call, counts);
	report_remark(report, "alarm", call->sm->alarm.text);
	report_remark(report, "expected_topology_error", unread);
	report_details(report);
	for (unsigned severity = SEVERITY_COUNT; severity--;)
		report_uint(report, text_label("%s_count", severity_name(severity)).text,
			    counts[severity]);
	report_duration(report, "counters_age", counters_age(call));

	bool needs_attention = counts[SEVERITY_WARNING] || counts[SEVERITY_CRITICAL] ||
			       call->sm->alarm.text[0] || *unread;

	report_bool(report, "needs_attention", needs_attention);
	if (needs_attention && request_option(&call->request, "--check"))
		call_fail(call, "the fabric needs attention");
}

static void report_findings(struct call *call)
{
	const struct findings *findings = &((struct checkup *)call->state)->findings;
	uint32_t end = MIN(call->cursor + ROWS_PER_STEP, findings->list.count);

	while (call->cursor < end)
		call_report_finding(call, &findings->list.at[call->cursor++]);
	if (end < findings->list.count) {
		call_next(call, report_findings);
		return;
	}
	report_close(&call->report);
	report_summary(call);
}

static void survey(struct call *call)
{
	struct checkup *checkup = call->state;
	const struct fabric *saved = checkup->saved.nodes.count
					     ? &checkup->saved
					     : health_expected(call->console->health);

	if (!survey_step(call, &checkup->findings, saved)) {
		call_next(call, survey);
		return;
	}
	fabric_free(&checkup->saved);
	call_end_turn(call);
	report_table(&call->report, "findings");
	call_next(call, report_findings);
}

static void await_counters(struct call *call)
{
	const struct checkup *checkup = call->state;

	if (counters_stats(health_counters(call->console->health))->rounds >= checkup->round)
		survey(call);
	else if (!call_poll(call, await_counters))
		call_refuse(call, ERROR_BUSY,
			    "the counters are still being read; repairs come first");
}

static void refresh(struct call *call)
{
	struct checkup *checkup = call->state;

	if (request_option(&call->request, "--topology") && !checkup->saved.nodes.count) {
		call_fail(call, "%s", checkup->saved_error.text);
		return;
	}
	if (request_option(&call->request, "--refresh"))
		checkup->round = counters_refresh(health_counters(call->console->health));
	await_counters(call);
}

static void parse_saved(struct call *call)
{
	struct checkup *checkup = call->state;

	buffer_puts(&call->file, "");
	topology_parse(call->file.data, request_option(&call->request, "--topology"),
		       &checkup->saved, &checkup->saved_error);
	buffer_free(&call->file);
}

void command_health(struct call *call)
{
	bool has_file = request_option(&call->request, "--topology");

	if (!call_needs_view(call) ||
	    (has_file && !call_take_turn(call, TURN_COPY, command_health)))
		return;
	call_state(call, sizeof(struct checkup), release_checkup);
	if (has_file)
		call_work(call, parse_saved, refresh);
	else
		refresh(call);
}
