#include "sm/job_routes.h"

#include "util/hash.h"

void job_routes_free(struct job_routes *routes)
{
	map_free(&routes->planned);
	map_free(&routes->routed);
}

static uint64_t key_for(const struct cluster_job *job)
{
	return hash_bytes(job->name, strlen(job->name)) + hash_mix(job->date);
}

/* What an earlier master stored, it routed. */
bool job_routes_has(const struct job_routes *routes, const struct cluster_job *job)
{
	return map_get(&routes->routed, key_for(job)) != NONE ||
	       (!routes->has_routed && job->date < routes->since);
}

bool job_routes_has_all(const struct job_routes *routes, const struct job_book *book)
{
	vec_foreach(job, &book->jobs)
		if (!job_routes_has(routes, job))
			return false;
	return true;
}

void job_routes_begin_plan(struct job_routes *routes, const struct job_book *book, job_vec *jobs)
{
	map_free(&routes->planned);
	job_book_list(book, jobs);
	vec_foreach(job, jobs) {
		job->is_new = !job_routes_has(routes, job);
		map_put(&routes->planned, key_for(job), true);
	}
}

void job_routes_end_plan(struct job_routes *routes)
{
	map_free(&routes->routed);
	map_copy(&routes->routed, &routes->planned);
	routes->has_routed = true;
}
