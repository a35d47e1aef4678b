#include "fabric/jobs.h"

#include <strings.h>

#include "fabric/hosts.h"

static const char *const pattern_names[] = { "ring", "all-to-all", "halving-doubling" };

const char *job_pattern_name(enum job_pattern pattern)
{
	return pattern_names[pattern];
}

bool job_pattern_parse(const char *name, enum job_pattern *pattern)
{
	*pattern =
		strcasecmp(name, pattern_names[PATTERN_RING]) ? PATTERN_ALL_TO_ALL : PATTERN_RING;
	return !strcasecmp(name, pattern_names[*pattern]);
}

bool job_name_is_valid(const char *name)
{
	size_t length = 0;

	while (host_character_is_plain(name[length]))
		length++;
	return length && length <= MAX_JOB_NAME && !name[length];
}

uint32_t job_count_hosts(const struct cluster_job *job)
{
	index_vec ranks = { 0 };

	vec_foreach(member, &job->members)
		vec_push(&ranks, member->rank);
	indices_sort_unique(&ranks, 0);

	uint32_t count = ranks.count;

	vec_free(&ranks);
	return count;
}

static int compare_members(const void *first, const void *second)
{
	const struct job_member *a = first, *b = second;

	if (a->rail != b->rail)
		return COMPARE(a->rail, b->rail);
	return a->rank != b->rank ? COMPARE(a->rank, b->rank) : COMPARE(a->guid, b->guid);
}

void jobs_add_copy(job_vec *jobs, const struct cluster_job *job)
{
	struct cluster_job copy = *job;

	vec_unshare(&copy.members);
	vec_sort(&copy.members, compare_members);
	vec_push(jobs, copy);
}

void jobs_find_replaced(const job_vec *jobs, const struct cluster_job *new, index_vec *replaced)
{
	struct map ports = { 0 };

	vec_foreach(member, &new->members)
		map_put(&ports, member->guid, true);
	for (uint32_t i = 0; i < jobs->count; i++) {
		bool clashes = !strcmp(jobs->at[i].name, new->name);

		vec_foreach(member, &jobs->at[i].members)
			clashes |= map_get(&ports, member->guid) != NONE;
		if (clashes)
			vec_push(replaced, i);
	}
	map_free(&ports);
}

void jobs_free(job_vec *jobs)
{
	vec_foreach(job, jobs)
		vec_free(&job->members);
	vec_free(jobs);
}

bool job_next_rail(const struct cluster_job *job, struct rail *rail)
{
	const struct job_member *members = job->members.at;
	uint32_t first = rail->first + rail->count, end = first;

	while (end < job->members.count && members[end].rail == members[first].rail)
		end++;
	*rail = (struct rail){ first, end - first };
	return rail->count;
}

uint32_t pattern_count_phases(enum job_pattern pattern, uint32_t port_count)
{
	if (port_count < 2)
		return 0;
	if (pattern == PATTERN_HALVING_DOUBLING)
		return 32 - __builtin_clz(port_count - 1);
	return pattern == PATTERN_RING ? 1 : port_count - 1;
}

uint32_t job_count_phases(const struct cluster_job *job)
{
	uint32_t phases = 0;

	for (struct rail rail = { 0 }; job_next_rail(job, &rail);)
		phases = MAX(phases, pattern_count_phases(job->pattern, rail.count));
	return phases;
}
