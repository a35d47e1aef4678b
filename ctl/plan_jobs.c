#include "ctl/plan_jobs.h"

#include <math.h>
#include <stdio.h>

#include "cli/job_hosts.h"
#include "routing/check/collectives.h"

static void print_notes(struct job_draft *draft, const char *path, unsigned number)
{
	struct buffer unknown = { 0 };

	hostlist_write(&draft->unknown, &unknown);
	if (unknown.length) {
		text_sanitize(unknown.data, unknown.data, unknown.length);
		fprintf(stderr, "ibsmctl: warning: %s:%u: unknown hosts: %s\n", path, number,
			unknown.data);
	}
	if (draft->warning.length)
		fprintf(stderr, "ibsmctl: warning: %s:%u: %s\n", path, number, draft->warning.data);
	buffer_free(&unknown);
}

/* A job of one host has no flows, and must not replace one that shares the host. */
static void keep_job(job_vec *jobs, const struct cluster_job *job, const char *path,
		     unsigned number)
{
	index_vec replaced = { 0 };

	if (job_count_hosts(job) < 2)
		return;
	jobs_find_replaced(jobs, job, &replaced);
	vec_foreach(index, &replaced)
		fprintf(stderr,
			"ibsmctl: warning: %s:%u: job %s replaces job %s, which has its name or "
			"one of its hosts\n",
			path, number, job->name, jobs->at[*index].name);
	vec_free(&replaced);
	jobs_add_copy(jobs, job);
}

bool plan_jobs_parse(char *text, const char *path, enum job_pattern pattern,
		     const struct names *names, const struct fabric *fabric, job_vec *jobs,
		     struct error *error)
{
	bool good = true;
	char *line;

	text_blank_hard_spaces(text);
	for (unsigned number = 1; good && (line = text_next_line(&text)); number++) {
		VEC(const char *) words = { 0 };
		struct job_draft draft = { 0 };

		line[strcspn(line, "#")] = '\0';
		for (const char *word; (word = text_next_word(&line, " \t"));)
			vec_push(&words, word);
		if (!words.count)
			continue;
		good = job_draft_start(&draft, words.at[0], pattern, error) &&
		       (words.count > 1 ||
			error_set(error, "a line has a job's name, and its hosts")) &&
		       job_draft_fill(&draft, words.at + 1, words.count - 1, names, fabric,
				      &(job_vec){ 0 }, error);
		/* A scheduler also lists jobs on hosts that have no InfiniBand. */
		if (!good && error->code == ERROR_NOT_FOUND)
			good = true;
		if (good) {
			print_notes(&draft, path, number);
			keep_job(jobs, &draft.job, path, number);
		} else {
			error_prefix(error, "%s:%u: ", path, number);
		}
		job_draft_free(&draft);
		vec_free(&words);
	}
	return good && (jobs->count ||
			error_set(error, "%s has no job with two or more known hosts", path));
}

struct pace {
	double mean; /* over the hosts */
	double slowest;
};

/* If all jobs ran this pattern, whichever they were routed for. */
static struct pace pace_of(const struct offline *net, const struct tables *tables,
			   enum job_pattern pattern)
{
	struct pace pace = { .slowest = NAN };
	job_vec jobs = net->jobs;
	uint32_t hosts = 0;

	vec_unshare(&jobs);
	vec_foreach(job, &jobs)
		job->pattern = pattern;

	struct job_forecast *forecasts = collectives_forecast(&net->fabric, tables, &jobs);

	for (uint32_t i = 0; i < jobs.count; i++) {
		if (isnan(forecasts[i].share))
			continue;

		uint32_t count = job_count_hosts(&jobs.at[i]);

		hosts += count;
		pace.mean += forecasts[i].share * count;
		pace.slowest = fmin(pace.slowest, forecasts[i].slowest);
	}
	pace.mean = hosts ? pace.mean / hosts : NAN;
	collectives_free(forecasts, jobs.count);
	vec_free(&jobs);
	return pace;
}

static void report_paces(const struct offline *net, const struct tables *untold,
			 struct report *report)
{
	report_table(report, "collectives");
	for (enum job_pattern pattern = 0; pattern <= PATTERN_HALVING_DOUBLING; pattern++) {
		struct pace pace = pace_of(net, &net->installed, pattern);

		report_row(report);
		report_text(report, "pattern", job_pattern_name(pattern));
		if (untold) {
			struct pace before = pace_of(net, untold, pattern);

			report_share(report, "untold", before.mean);
			report_share(report, "untold_slowest_flow", before.slowest);
		}
		report_share(report, "routed", pace.mean);
		report_share(report, "routed_slowest_flow", pace.slowest);
		report_close(report);
	}
	report_close(report);
}

void plan_jobs_report(const struct offline *net, struct report *report)
{
	report_paces(net, NULL, report);
}

bool plan_jobs_route(struct offline *net, const job_vec *jobs, struct report *report,
		     struct error *error)
{
	struct tables untold;
	struct plan *plan = net->plan;

	tables_copy(&untold, &net->installed);
	for (uint32_t i = 0; plan && i < jobs->count; i++) {
		offline_add_job(net, &jobs->at[i]);
		plan = offline_plan(net, PLAN_REPAIR, error);
		if (plan)
			offline_install(net, plan);
	}
	if (plan) {
		report_uint(report, "jobs", net->jobs.count);
		report_paces(net, &untold, report);
	}
	tables_free(&untold);
	return plan;
}
