/*
 * The jobs that a scheduler has told us of. A line of the file is one port of one job, so that a
 * port is never in two: its GUID, the date, its rail, rank and host, the pattern and the name.
 */
#pragma once

#include "fabric/jobs.h"
#include "sm/state/state.h"

struct job_book {
	job_vec jobs; /* their members are in no order */
	struct map by_name;
};

extern const struct state_document jobs_document;

const struct job_book *job_book_of(const struct state *state);
const struct cluster_job *job_book_find(const struct job_book *book, const char *name);

/* Appends copies, in order of name. */
void job_book_list(const struct job_book *book, job_vec *jobs);

/* A copy without the jobs at these ascending indices, and with another unless that is NULL. */
struct job_book *job_book_edit(const struct job_book *book, const index_vec *removed,
			       const struct cluster_job *added);
