/* "ibsmctl plan --jobs": jobs from a file, routed one after another as the daemon would. */
#pragma once

#include "cli/names.h"
#include "cli/report.h"
#include "routing/offline.h"

/* A line has a job's name and its hosts. 'text' is modified, and 'path' is for messages. */
bool plan_jobs_parse(char *text, const char *path, enum job_pattern pattern,
		     const struct names *names, const struct fabric *fabric, job_vec *jobs,
		     struct error *error);

/* Routes them, and reports what collectives get before and after. */
bool plan_jobs_route(struct offline *net, const job_vec *jobs, struct report *report,
		     struct error *error);

/* What they get with the tables as they are. */
void plan_jobs_report(const struct offline *net, struct report *report);
