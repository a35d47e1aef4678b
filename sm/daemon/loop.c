#include "sm/daemon/loop.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sm/daemon/jobs.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/log.h"

enum {
	MAX_STATE_FILE = 256 << 20,
	STATE_DIR_MODE = 0700,
	PARENT_DIR_MODE = 0755,
};

static struct loop *loop_of(struct env *env)
{
	return container_of(env, struct loop, env);
}

static usec_t now(UNUSED struct env *env)
{
	return clock_read(CLOCK_MONOTONIC);
}

static usec_t date(UNUSED struct env *env)
{
	return clock_read(CLOCK_REALTIME);
}

static void random_bytes(UNUSED struct env *env, void *bytes, size_t count)
{
	randombytes_buf(bytes, count);
}

static void set_alarm_clock(struct env *env)
{
	usec_t deadline = timer_queue_next(&env->timers), time = now(env);
	usec_t delay = deadline > time ? MIN(deadline - time, HOUR) : 0;

	evtimer_add(loop_of(env)->alarm_clock,
		    (&(struct timeval){ .tv_sec = delay / SECOND, .tv_usec = delay % SECOND }));
}

static void run_timers(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	struct env *env = context;

	timer_queue_run(&env->timers, now(env));
	set_alarm_clock(env);
}

static void start_job(struct env *env, struct job *job)
{
	jobs_start(loop_of(env)->jobs, job);
}

static void abandon_job(struct env *env, struct job *job)
{
	jobs_abandon(loop_of(env)->jobs, job);
}

static void cancel_job(struct env *env, struct job *job)
{
	jobs_cancel(loop_of(env)->jobs, job);
}

static char *state_path(struct env *env, const char *name)
{
	return xasprintf("%s/%s", loop_of(env)->state_dir, name);
}

static int load(struct env *env, const char *name, struct buffer *content)
{
	char *path = state_path(env, name);
	int failure = file_read(path, MAX_STATE_FILE, content);

	free(path);
	return failure;
}

/* Without the lock, the files may be those of a running daemon. */
static bool may_write(struct env *env)
{
	return loop_of(env)->state_lock >= 0;
}

static int save(struct env *env, const char *name, const struct buffer *content)
{
	char *path = state_path(env, name);
	int failure = may_write(env) ? file_replace(path, content->data, content->length) : EROFS;

	free(path);
	return failure;
}

static int append(struct env *env, const char *name, size_t size, const struct buffer *more)
{
	char *path = state_path(env, name);
	int failure = may_write(env) ? file_append(path, size, more->data, more->length) : EROFS;

	free(path);
	return failure;
}

static void log_line(UNUSED struct env *env, int level, const char *line)
{
	log_write(level, line);
}

static const struct env_ops real_ops = {
	.now = now,
	.date = date,
	.random = random_bytes,
	.wake_earlier = set_alarm_clock,
	.start_job = start_job,
	.cancel_job = cancel_job,
	.abandon_job = abandon_job,
	.load = load,
	.save = save,
	.append = append,
	.log = log_line,
};

/* By default libevent uses a clock that is coarse to 4 ms, and reads it once in each turn. */
static struct event_base *create_precise_base(void)
{
	struct event_config *config = event_config_new();

	if (!config)
		return NULL;
	event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER |
					      EVENT_BASE_FLAG_NO_CACHE_TIME |
					      EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV);

	struct event_base *base = event_base_new_with_config(config);

	event_config_free(config);
	return base;
}

struct loop *loop_create(const char *state_dir, struct error *error)
{
	struct event_base *base = create_precise_base();

	if (!base) {
		error_set(error, "cannot create the event loop: %s", strerror(errno));
		return NULL;
	}

	struct loop *loop = xcalloc(1, sizeof(*loop));

	loop->env.ops = &real_ops;
	loop->base = base;
	loop->alarm_clock = evtimer_new(base, run_timers, &loop->env);
	loop->jobs = jobs_create(base);
	loop->state_dir = state_dir;
	loop->state_lock = -1;
	return loop;
}

void loop_destroy(struct loop *loop)
{
	jobs_destroy(loop->jobs);
	event_free(loop->alarm_clock);
	event_base_free(loop->base);
	timer_queue_free(&loop->env.timers);
	if (loop->state_lock >= 0)
		close(loop->state_lock);
	free(loop);
}

/* Returns 0 or an errno. */
static int make_directories(const char *path)
{
	char *partial = xstrdup(path);

	for (char *slash = partial; *slash && (slash = strchr(slash + 1, '/')) && slash[1];) {
		*slash = '\0';
		mkdir(partial, PARENT_DIR_MODE);
		*slash = '/';
	}
	free(partial);
	return mkdir(path, STATE_DIR_MODE) < 0 && errno != EEXIST ? errno : 0;
}

/* The directory itself is locked, which needs no room on the disk. */
bool loop_claim_state(struct loop *loop, struct error *error)
{
	const char *path = loop->state_dir;
	int failure = make_directories(path);
	int fd = failure ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return error_set(
			error,
			"cannot use the state directory %s: %s; choose another with --state-dir",
			path, strerror(failure ? failure : errno));
	if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
		close(fd);
		return error_set(
			error, "another ibsmd is using %s; each instance needs its own --state-dir",
			path);
	}
	loop->state_lock = fd;
	return true;
}

void loop_run(struct loop *loop)
{
	event_base_dispatch(loop->base);
}

void loop_stop(struct loop *loop)
{
	event_base_loopbreak(loop->base);
}
