/* "jobs" and "links --jobs": what the routes that are in force give each job. */
#include "fabric/link_ends.h"
#include "routing/check/collectives.h"
#include "sm/control/commands/commands.h"
#include "sm/control/view_copy.h"

enum {
	JOBS_PER_STEP = 16,
	MAX_LIMITS_SHOWN = 64,
};

struct job_study {
	struct view_copy copy;
	job_vec jobs;
	struct job_forecast *forecasts;
	struct findings findings;
	struct target only;
	step_fn *report;
};

static void release_study(void *state)
{
	struct job_study *study = state;

	view_copy_free(&study->copy);
	collectives_free(study->forecasts, study->jobs.count);
	jobs_free(&study->jobs);
	vec_free(&study->findings.list);
}

static void forecast(struct call *call)
{
	struct job_study *study = call->state;

	study->forecasts =
		collectives_forecast(&study->copy.fabric, &study->copy.tables, &study->jobs);
}

static void copy_view(struct call *call)
{
	struct job_study *study = call->state;

	if (!view_copy_step(&study->copy, call->console)) {
		call_next(call, copy_view);
		return;
	}
	job_book_list(sm_jobs(call->sm), &study->jobs);
	call_work(call, forecast, study->report);
}

/* NULL if the call has failed, or is to try 'again'. */
static struct job_study *start_study(struct call *call, step_fn *again, step_fn *report)
{
	if (!call_needs_view(call) || !call_take_turn(call, TURN_COPY, again))
		return NULL;

	struct job_study *study = call_state(call, sizeof(*study), release_study);

	study->report = report;
	study->only = (struct target){ NONE, NONE };
	return study;
}

static bool uses_cable(const struct job_study *study, uint32_t job, uint32_t port)
{
	return forecast_uses_port(&study->forecasts[job], port) ||
	       forecast_uses_port(&study->forecasts[job], study->copy.fabric.ports.at[port].peer);
}

static bool is_on_path(const struct job_study *study, uint32_t job, const struct finding *finding)
{
	uint32_t port = fabric_find_port(&study->copy.fabric, finding->port.node_guid,
					 finding->port.number);

	return finding->severity != SEVERITY_INFO && port != NONE && uses_cable(study, job, port);
}

/* Those that leave by a port or, with 'both_ways', cross its cable. */
static void list_users(const struct job_study *study, uint32_t port, bool both_ways,
		       index_vec *users)
{
	for (uint32_t job = 0; job < study->jobs.count; job++)
		if (both_ways ? uses_cable(study, job, port)
			      : forecast_uses_port(&study->forecasts[job], port))
			vec_push(users, job);
}

static void report_link(struct call *call, uint32_t port, bool both_ways)
{
	const struct job_study *study = call->state;
	struct buffer names = { 0 };
	index_vec users = { 0 };

	list_users(study, port, both_ways, &users);
	if (!users.count)
		return;
	vec_foreach(job, &users)
		buffer_printf(&names, "%s%s", names.length ? "," : "", study->jobs.at[*job].name);
	report_row(&call->report);
	call_report_port(call, "from", port);
	call_report_port(call, "to", study->copy.fabric.ports.at[port].peer);
	report_list(&call->report, "jobs", names.data);
	vec_foreach(job, &users)
		report_text(&call->report, NULL, study->jobs.at[*job].name);
	report_close(&call->report);
	report_close(&call->report);
	buffer_free(&names);
	vec_free(&users);
}

static void report_job(struct call *call, uint32_t index)
{
	const struct job_study *study = call->state;
	const struct cluster_job *job = &study->jobs.at[index];
	struct report *report = &call->report;
	uint32_t findings = 0, rails = 0;

	vec_foreach(finding, &study->findings.list)
		findings += is_on_path(study, index, finding);
	for (struct rail rail = { 0 }; job_next_rail(job, &rail);)
		rails += rail.count > 1;
	report_text(report, "name", job->name);
	report_text(report, "pattern", job_pattern_name(job->pattern));
	report_uint(report, "hosts", job_count_hosts(job));
	report_uint(report, "rails", rails);
	report_share(report, "line_rate", study->forecasts[index].share);
	report_uint(report, "limiting_link_count", study->forecasts[index].limits.count);
	report_uint(report, "finding_count", findings);
	report_date(report, "since", job->date);
}

static void report_details_of(struct call *call, uint32_t job)
{
	const struct job_study *study = call->state;
	const index_vec *limits = &study->forecasts[job].limits;

	report_job(call, job);
	report_table(&call->report, "limiting_links");
	for (uint32_t i = 0; i < MIN(limits->count, MAX_LIMITS_SHOWN); i++)
		report_link(call, limits->at[i], false);
	report_close(&call->report);
	report_table(&call->report, "findings");
	vec_foreach(finding, &study->findings.list)
		if (is_on_path(study, job, finding))
			call_report_finding(call, finding);
}

static void report_one(struct call *call, const char *name)
{
	const struct job_study *study = call->state;

	for (uint32_t job = 0; job < study->jobs.count; job++) {
		if (!strcmp(study->jobs.at[job].name, name)) {
			report_details_of(call, job);
			return;
		}
	}
	call_refuse(call, ERROR_NOT_FOUND, "there is no job %.64s; see \"ibsmctl jobs\"", name);
}

static void report_all(struct call *call)
{
	const struct job_study *study = call->state;

	for (uint32_t end = MIN(call->cursor + JOBS_PER_STEP, study->jobs.count);
	     call->cursor < end; call->cursor++) {
		report_row(&call->report);
		report_job(call, call->cursor);
		report_close(&call->report);
	}
	if (call->cursor < study->jobs.count)
		call_next(call, report_all);
}

static void survey_health(struct call *call)
{
	struct job_study *study = call->state;

	if (!survey_step(call, &study->findings, NULL)) {
		call_next(call, survey_health);
	} else if (call->request.operands.count) {
		report_one(call, call->request.operands.at[0]);
	} else {
		if (!study->jobs.count)
			report_say(&call->report, "There are no jobs.");
		report_table(&call->report, "jobs");
		report_all(call);
	}
}

void command_jobs(struct call *call)
{
	if (start_study(call, command_jobs, survey_health))
		copy_view(call);
}

static bool is_asked_for(const struct job_study *study, uint32_t port)
{
	const struct fabric *fabric = &study->copy.fabric;
	uint32_t peer = fabric->ports.at[port].peer;

	if (peer == NONE)
		return false;
	if (study->only.node == NONE)
		return link_end_leads(fabric, port, peer);
	return fabric->ports.at[port].node == study->only.node &&
	       (study->only.port == NONE || study->only.port == port);
}

static void report_links(struct call *call)
{
	const struct job_study *study = call->state;
	uint32_t count = study->copy.fabric.ports.count;

	if (!call->cursor)
		report_table(&call->report, "links");
	for (uint32_t end = MIN(call->cursor + ROWS_PER_STEP, count); call->cursor < end;
	     call->cursor++)
		if (is_asked_for(study, call->cursor))
			report_link(call, call->cursor, true);
	if (call->cursor < count)
		call_next(call, report_links);
}

void command_job_links(struct call *call)
{
	struct job_study *study = start_study(call, command_job_links, report_links);

	if (study && (!call->request.operands.count ||
		      call_find(call, call->request.operands.at[0], &study->only)))
		copy_view(call);
}
