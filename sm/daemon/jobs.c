#include "sm/daemon/jobs.h"

#include <pthread.h>

#include "util/doorbell.h"

enum worker_state {
	WORKING,
	FINISHED,  /* the loop will call 'done' */
	ABANDONED, /* the thread will discard the job, and free its worker */
};

/* Guards each worker's state. It is not in struct jobs, which an abandoned worker may outlive. */
static pthread_mutex_t state_lock = PTHREAD_MUTEX_INITIALIZER;

struct worker {
	struct job *job;
	int doorbell;
	pthread_t thread;
	bool threaded;
	enum worker_state state;
};

struct jobs {
	VEC(struct worker *) workers;
	int doorbell;
	struct event *event;
};

static void *work(void *context)
{
	struct worker *worker = context;

	worker->job->work(worker->job);
	pthread_mutex_lock(&state_lock);

	bool abandoned = worker->state == ABANDONED;

	if (!abandoned) {
		worker->state = FINISHED;
		doorbell_ring(worker->doorbell);
	}
	pthread_mutex_unlock(&state_lock);
	if (abandoned) {
		worker->job->discard(worker->job);
		free(worker);
	}
	return NULL;
}

static bool has_finished(const struct worker *worker)
{
	pthread_mutex_lock(&state_lock);

	bool finished = worker->state == FINISHED;

	pthread_mutex_unlock(&state_lock);
	return finished;
}

/* Waits for a worker, forgets it, and returns its job. */
static struct job *dismiss(struct jobs *jobs, uint32_t index)
{
	struct worker *worker = jobs->workers.at[index];
	struct job *job = worker->job;

	if (worker->threaded)
		pthread_join(worker->thread, NULL);
	vec_remove(&jobs->workers, index);
	free(worker);
	return job;
}

/* One job in each turn of the loop, because 'done' may start and cancel others. */
static void finish_one(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	struct jobs *jobs = context;

	doorbell_answer(jobs->doorbell);
	for (uint32_t i = 0; i < jobs->workers.count; i++) {
		if (!has_finished(jobs->workers.at[i]))
			continue;

		struct job *job = dismiss(jobs, i);

		doorbell_ring(jobs->doorbell);
		job->done(job);
		return;
	}
}

struct jobs *jobs_create(struct event_base *base)
{
	struct jobs *jobs = xcalloc(1, sizeof(*jobs));

	jobs->doorbell = doorbell_create();
	jobs->event = event_new(base, jobs->doorbell, EV_READ | EV_PERSIST, finish_one, jobs);
	event_add(jobs->event, NULL);
	return jobs;
}

void jobs_destroy(struct jobs *jobs)
{
	assert(!jobs->workers.count);
	vec_free(&jobs->workers);
	event_free(jobs->event);
	close(jobs->doorbell);
	free(jobs);
}

void jobs_start(struct jobs *jobs, struct job *job)
{
	struct worker *worker = xcalloc(1, sizeof(*worker));

	worker->job = job;
	worker->doorbell = jobs->doorbell;
	vec_push(&jobs->workers, worker);
	worker->threaded = !pthread_create(&worker->thread, NULL, work, worker);
	/* With no thread to be had, a late answer to the others is better than no routes. */
	if (!worker->threaded)
		work(worker);
}

static uint32_t find_worker(const struct jobs *jobs, const struct job *job)
{
	for (uint32_t i = 0; i < jobs->workers.count; i++)
		if (jobs->workers.at[i]->job == job)
			return i;
	return NONE;
}

void jobs_cancel(struct jobs *jobs, struct job *job)
{
	uint32_t index = find_worker(jobs, job);

	if (index != NONE)
		dismiss(jobs, index);
}

void jobs_abandon(struct jobs *jobs, struct job *job)
{
	uint32_t index = find_worker(jobs, job);
	struct worker *worker = jobs->workers.at[index];

	pthread_mutex_lock(&state_lock);

	bool working = worker->state == WORKING;

	if (working) {
		worker->state = ABANDONED;
		pthread_detach(worker->thread);
		vec_remove(&jobs->workers, index);
	}
	pthread_mutex_unlock(&state_lock);
	if (!working)
		job->discard(dismiss(jobs, index));
}
