/* The jobs that a scheduler starts and ends. */
#include "sm/changes.h"
#include "sm/round.h"

const struct job_book *sm_jobs(const struct sm *sm)
{
	return job_book_of(sm->core.state);
}

bool sm_add_job(struct sm *sm, struct cluster_job *job, struct error *error)
{
	const struct job_book *book = sm_jobs(sm);
	struct buffer ousted = { 0 };
	struct change change = { 0 };
	index_vec replaced = { 0 };

	if (!changes_may_store(sm->parts->changes, &jobs_document, error))
		return false;
	job->date = env_date(sm->env);
	jobs_find_replaced(&book->jobs, job, &replaced);
	vec_foreach(index, &replaced)
		if (strcmp(book->jobs.at[*index].name, job->name) != 0)
			buffer_printf(&ousted, "%s%s", ousted.length ? ", " : ", in place of ",
				      book->jobs.at[*index].name);
	error_set(&change.note, "routing job %s, with %u ports%s", job->name, job->members.count,
		  buffer_text(&ousted));
	changes_propose(sm->parts->changes, change, &jobs_document,
			job_book_edit(book, &replaced, job), NULL);
	buffer_free(&ousted);
	vec_free(&replaced);
	return true;
}

bool sm_remove_job(struct sm *sm, const struct cluster_job *job, struct error *error)
{
	const struct job_book *book = sm_jobs(sm);
	uint32_t index = job - book->jobs.at;
	struct change change = { 0 };

	if (!changes_may_store(sm->parts->changes, &jobs_document, error))
		return false;
	error_set(&change.note, "job %s has ended", job->name);
	changes_propose(sm->parts->changes, change, &jobs_document,
			job_book_edit(book, &(index_vec){ .at = &index, .count = 1 }, NULL), NULL);
	return true;
}

bool sm_job_is_routed(const struct sm *sm, const struct cluster_job *job)
{
	return job_routes_has(round_job_routes(sm->parts->round), job);
}
