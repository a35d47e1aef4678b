/*
 * Keeps the flows of jobs apart, by changing entries for their own ports' LIDs.
 *
 * A running job's flow keeps the path that it has, if that still works. Any other takes the
 * shortest path that other flows use least. Flows then negotiate: a link that stays shared grows
 * dearer, until flows that have a choice make room for those that have none (PathFinder: McMurchie
 * and Ebeling, 1995).
 */
#pragma once

#include "fabric/jobs.h"
#include "routing/engines/draft.h"

/* For a draft in which every route works. */
void steer_jobs(struct draft *draft, const job_vec *jobs);
