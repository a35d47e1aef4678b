/* From the hosts that a scheduler names to the ports and rails of a job. */
#pragma once

#include "cli/names.h"
#include "fabric/jobs.h"
#include "util/hostlist.h"

struct job_draft {
	struct cluster_job job;
	label_vec unknown;     /* the hosts that have no adapter here */
	struct buffer warning; /* of adapters whose names cannot be believed; they are left out */
};

/* False if the name will not do. */
bool job_draft_start(struct job_draft *draft, const char *name, enum job_pattern pattern,
		     struct error *error);

/*
 * Adds the members. Each operand is a host list, which may hold port GUIDs. 'others' are the jobs
 * that are known. The draft must be freed in either case.
 */
bool job_draft_fill(struct job_draft *draft, const char *const *operands, uint32_t count,
		    const struct names *names, const struct fabric *fabric, const job_vec *others,
		    struct error *error);
void job_draft_free(struct job_draft *draft);
