/* "job add" and "job remove". A job is stored first, and then routed. */
#include "cli/job_hosts.h"
#include "sm/control/commands/commands.h"

struct job_call {
	struct job_draft draft;
	struct sm_stats before;
};

static void release_job_call(void *state)
{
	job_draft_free(&((struct job_call *)state)->draft);
}

static void report_added(struct call *call)
{
	struct job_call *adding = call->state;
	struct job_draft *draft = &adding->draft;
	struct report *report = &call->report;
	struct buffer unknown = { 0 };

	hostlist_write(&draft->unknown, &unknown);
	report_text(report, "name", draft->job.name);
	report_text(report, "pattern", job_pattern_name(draft->job.pattern));
	report_uint(report, "hosts", job_count_hosts(&draft->job));
	report_uint(report, "ports", draft->job.members.count);
	report_uint(report, "routes_moved",
		    call->sm->stats.routes_moved - adding->before.routes_moved);
	report_remark(report, "unknown_hosts", buffer_text(&unknown));
	report_remark(report, "warning", buffer_text(&draft->warning));
	buffer_free(&unknown);
}

static void await_routes(struct call *call)
{
	const struct job_call *adding = call->state;
	const struct cluster_job *job = job_book_find(sm_jobs(call->sm), adding->draft.job.name);

	if (!job)
		call_refuse(call, ERROR_CONFLICT, "the job was removed or replaced meanwhile");
	else if (sm_job_is_routed(call->sm, job))
		report_added(call);
	else if (call->sm->stats.plan_failures > adding->before.plan_failures ||
		 !call_poll(call, await_routes))
		call_refuse(call, ERROR_UNFINISHED,
			    "the job is stored, but not routed yet; see \"ibsmctl events\"");
}

void command_job_add(struct call *call)
{
	const char *const *operands = call->request.operands.at;
	const char *pattern_name = request_option(&call->request, "--pattern");
	enum job_pattern pattern = PATTERN_RING;
	struct sm *sm = call->sm;
	struct error error;

	if (!call_needs_view(call) || !call_may_change(call, command_job_add))
		return;
	if (pattern_name)
		job_pattern_parse(pattern_name, &pattern);

	struct job_call *adding = call_state(call, sizeof(*adding), release_job_call);
	struct job_draft *draft = &adding->draft;

	adding->before = sm->stats;
	if (job_draft_start(draft, operands[0], pattern, &error) &&
	    job_draft_fill(draft, operands + 1, call->request.operands.count - 1, sm->names,
			   call->fabric, &sm_jobs(sm)->jobs, &error) &&
	    sm_add_job(sm, &draft->job, &error))
		call_await_change(call, await_routes);
	else
		call_pass_on(call, &error);
	if (draft->warning.length)
		sm_log(sm, LOG_WARNING, "job %s: %s", draft->job.name, draft->warning.data);
}

static void report_removal(struct call *call, bool was_there)
{
	report_text(&call->report, "name", call->request.operands.at[0]);
	report_bool(&call->report, "removed", was_there);
}

static void report_removed(struct call *call)
{
	report_removal(call, true);
}

/* A job may have given way to another, so it is no fault if it is not there. */
void command_job_remove(struct call *call)
{
	if (!call_may_change(call, command_job_remove))
		return;

	const struct cluster_job *job =
		job_book_find(sm_jobs(call->sm), call->request.operands.at[0]);
	struct error error;

	if (!job)
		report_removal(call, false);
	else if (sm_remove_job(call->sm, job, &error))
		call_await_change(call, report_removed);
	else
		call_pass_on(call, &error);
}
