/*
 * The environment: everything that the manager needs from outside, apart from MADs.
 *
 * The core never calls libevent, the clock or the disk. The daemon supplies real ones here, and
 * the lab supplies simulated ones on virtual time, so that a seed replays a whole run. All calls
 * and callbacks are on the loop's thread, except where said. Only files that the operator names,
 * such as the configuration, are read directly.
 */
#pragma once

#include "util/buffer.h"
#include "util/timer.h"

/* Long work: 'work' runs on another thread, then 'done' on the loop. Jobs may run side by side. */
struct job {
	void (*work)(struct job *job);
	void (*done)(struct job *job);
	/* Only for a job that may be abandoned: frees it and all that it owns, on any thread. */
	void (*discard)(struct job *job);
};

struct env;

struct env_ops {
	/* Monotonic time. */
	usec_t (*now)(struct env *env);
	/* Time since 1970, for showing to people. */
	usec_t (*date)(struct env *env);
	/* Bytes that nobody can foretell. */
	void (*random)(struct env *env, void *bytes, size_t count);
	/* A timer was set that is due before all others in env->timers, which the supplier runs. */
	void (*wake_earlier)(struct env *env);

	void (*start_job)(struct env *env, struct job *job);
	/* On return, 'work' is not running and neither callback will be called. */
	void (*cancel_job)(struct env *env, struct job *job);
	/* Returns at once. 'work' may run on, and 'discard' then takes the place of 'done'. */
	void (*abandon_job)(struct env *env, struct job *job);

	/* Stored files, by plain name. Each returns 0 or an errno, and a job may call it. */
	int (*load)(struct env *env, const char *name, struct buffer *content);
	int (*save)(struct env *env, const char *name, const struct buffer *content); /* durably */
	/* Likewise; it fails unless the file has exactly 'size' bytes before. */
	int (*append)(struct env *env, const char *name, size_t size, const struct buffer *more);

	void (*log)(struct env *env, int level, const char *line);
};

struct env {
	const struct env_ops *ops;
	struct timer_queue timers;
};

static inline usec_t env_now(struct env *env)
{
	return env->ops->now(env);
}

static inline usec_t env_date(struct env *env)
{
	return env->ops->date(env);
}

static inline void env_random(struct env *env, void *bytes, size_t count)
{
	env->ops->random(env, bytes, count);
}

static inline void env_timer_start(struct env *env, struct timer *timer, usec_t delay)
{
	usec_t before = timer_queue_next(&env->timers);

	timer_set(&env->timers, timer, env_now(env) + delay);
	if (timer->deadline < before)
		env->ops->wake_earlier(env);
}

/* Sets it to fire at that time, unless it is due sooner. */
static inline void env_timer_start_by(struct env *env, struct timer *timer, usec_t when)
{
	usec_t now = env_now(env);

	if (!timer_is_set(timer) || MAX(when, now) < timer->deadline)
		env_timer_start(env, timer, MAX(when, now) - now);
}

static inline void env_timer_stop(struct env *env, struct timer *timer)
{
	timer_cancel(&env->timers, timer);
}

static inline void env_job_start(struct env *env, struct job *job)
{
	env->ops->start_job(env, job);
}

static inline void env_job_cancel(struct env *env, struct job *job)
{
	env->ops->cancel_job(env, job);
}

static inline void env_job_abandon(struct env *env, struct job *job)
{
	env->ops->abandon_job(env, job);
}
