/* Which of the stored jobs have had their flows routed. Those count as running, and stay put. */
#pragma once

#include "sm/state/job_book.h"

struct job_routes {
	usec_t since;		    /* the date from which we have been routing */
	struct map planned, routed; /* by a job's name and date */
	bool has_routed;
};

void job_routes_free(struct job_routes *routes);

bool job_routes_has(const struct job_routes *routes, const struct cluster_job *job);
bool job_routes_has_all(const struct job_routes *routes, const struct job_book *book);

/* Lists the jobs for a plan that is to be made. */
void job_routes_begin_plan(struct job_routes *routes, const struct job_book *book, job_vec *jobs);

/* The last plan has been written to its end. */
void job_routes_end_plan(struct job_routes *routes);
