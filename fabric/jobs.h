/*
 * A scheduler's jobs, as traffic. Each host of a job has one port on each "rail", and ports talk
 * only to those of their own rail. A pattern goes in phases, in each of which a port hears from at
 * most one other.
 */
#pragma once

#include "fabric/fabric.h"

enum {
	MAX_JOB_NAME = 64,
	MAX_ALL_TO_ALL_HOSTS = 1024, /* the work grows with their square */
};

enum job_pattern {
	PATTERN_RING,
	PATTERN_ALL_TO_ALL,	  /* as shifts */
	PATTERN_HALVING_DOUBLING, /* only ever measured */
};

struct job_member {
	uint64_t guid;
	uint64_t host; /* a hash of the name that it had; 0 if it was given by GUID */
	uint32_t rail, rank;
};

struct cluster_job {
	char name[MAX_JOB_NAME + 1];
	enum job_pattern pattern;
	usec_t date;
	bool is_new; /* its flows have yet to be routed, so it is not running */
	VEC(struct job_member) members;
};

typedef VEC(struct cluster_job) job_vec;

const char *job_pattern_name(enum job_pattern pattern);
bool job_pattern_parse(const char *name, enum job_pattern *pattern);
bool job_name_is_valid(const char *name);

uint32_t job_count_hosts(const struct cluster_job *job);

/* Appends a copy, with its members by rail and then by rank, as all that follows needs them. */
void jobs_add_copy(job_vec *jobs, const struct cluster_job *job);

/* Lists the jobs that a new one replaces: that of its name, and any that has one of its ports. */
void jobs_find_replaced(const job_vec *jobs, const struct cluster_job *new, index_vec *replaced);
void jobs_free(job_vec *jobs);

/* The members of one rail. */
struct rail {
	uint32_t first, count;
};

/* The first rail after a zeroed one, and so on. False after the last. */
bool job_next_rail(const struct cluster_job *job, struct rail *rail);

uint32_t pattern_count_phases(enum job_pattern pattern, uint32_t port_count);

/* The most that any of its rails has. */
uint32_t job_count_phases(const struct cluster_job *job);

/* The place on its rail of the port that sends to another in some phase, or NONE. */
static inline uint32_t pattern_sender(enum job_pattern pattern, uint32_t port_count,
				      uint32_t receiver, uint32_t phase)
{
	if (pattern != PATTERN_HALVING_DOUBLING)
		return (receiver + port_count - 1 - phase) % port_count;

	uint32_t partner = receiver ^ 1U << phase;

	return partner < port_count ? partner : NONE;
}
