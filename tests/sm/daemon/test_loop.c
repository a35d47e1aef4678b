/* The real environment: timers, jobs and the state directory. */
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

#include <cmocka.h>

#include "sm/daemon/loop.h"

static char scratch[32], *state_dir;
static struct loop *loop;
static struct env *env;
static struct error error;

static int set_up(UNUSED void **state)
{
	snprintf(scratch, sizeof(scratch), "test_loop.XXXXXX");
	state_dir = xasprintf("%s/lib/state", mkdtemp(scratch));
	loop = loop_create(state_dir, &error);
	env = &loop->env;
	return 0;
}

static int tear_down(UNUSED void **state)
{
	loop_destroy(loop);
	rmdir(state_dir);
	*strrchr(state_dir, '/') = '\0';
	rmdir(state_dir);
	free(state_dir);
	return rmdir(scratch);
}

static struct timer timers[3];
static struct buffer order;

static void note_timer(struct timer *timer)
{
	assert_true(env_now(env) >= timer->deadline);
	buffer_printf(&order, "%td", timer - timers);
	if (timer == &timers[1])
		loop_stop(loop);
}

static void timers_fire_in_order_and_never_early(UNUSED void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(timers); i++)
		timers[i].fire = note_timer;
	env_timer_start(env, &timers[0], HOUR);
	env_timer_start(env, &timers[2], 0);
	env_timer_start(env, &timers[1], 3 * MSEC);
	loop_run(loop);
	assert_string_equal(buffer_text(&order), "21");
	buffer_free(&order);
}

struct meeting {
	struct job job;
	sem_t arrived;
	struct meeting *partner;
	pthread_t worked_on;
	bool worked, done;
};

/* Returns only if the partner's work runs at the same time. */
static void meet(struct job *job)
{
	struct meeting *meeting = container_of(job, struct meeting, job);

	sem_post(&meeting->arrived);
	sem_wait(&meeting->partner->arrived);
	meeting->worked_on = pthread_self();
	meeting->worked = true;
}

static void finish(struct job *job)
{
	struct meeting *meeting = container_of(job, struct meeting, job);

	assert_true(meeting->worked);
	assert_false(pthread_equal(meeting->worked_on, pthread_self()));
	meeting->done = true;
	if (meeting->partner->done)
		loop_stop(loop);
}

static void start_pair(struct meeting *pair)
{
	for (int i = 0; i < 2; i++) {
		pair[i] = (struct meeting){ .job = { .work = meet, .done = finish },
					    .partner = &pair[!i] };
		sem_init(&pair[i].arrived, 0, 0);
	}
	env_job_start(env, &pair[0].job);
	env_job_start(env, &pair[1].job);
}

static void jobs_run_side_by_side_and_can_be_cancelled(UNUSED void **state)
{
	struct meeting cancelled[2], kept[2];

	start_pair(cancelled);
	env_job_cancel(env, &cancelled[0].job);
	env_job_cancel(env, &cancelled[1].job);
	assert_true(cancelled[0].worked && cancelled[1].worked);
	start_pair(kept);
	loop_run(loop);
	assert_true(kept[0].done && kept[1].done);
	assert_false(cancelled[0].done || cancelled[1].done);
	env_job_cancel(env, &kept[0].job);
}

struct straggler {
	struct job job;
	sem_t released, discarded;
};

static void wait_for_release(struct job *job)
{
	sem_wait(&container_of(job, struct straggler, job)->released);
}

static void note_discarded(struct job *job)
{
	sem_post(&container_of(job, struct straggler, job)->discarded);
}

/* The work cannot end before it is released, so a loop that waited for it would hang here. */
static void an_abandoned_job_holds_nothing_up(UNUSED void **state)
{
	static struct straggler straggler = {
		.job = { .work = wait_for_release, .discard = note_discarded },
	};
	struct loop *brief = loop_create(state_dir, &error);

	sem_init(&straggler.released, 0, 0);
	sem_init(&straggler.discarded, 0, 0);
	env_job_start(&brief->env, &straggler.job);
	env_job_abandon(&brief->env, &straggler.job);
	loop_destroy(brief);
	assert_int_equal(sem_trywait(&straggler.discarded), -1);
	sem_post(&straggler.released);
	assert_int_equal(sem_wait(&straggler.discarded), 0);
}

static void state_has_one_writer(UNUSED void **state)
{
	struct loop *rival = loop_create(state_dir, &error);
	struct buffer written = { 0 }, read = { 0 };
	char *path = xasprintf("%s/new", state_dir);

	buffer_puts(&written, "text");
	assert_true(loop_claim_state(loop, &error));
	assert_int_equal(env->ops->load(env, "new", &read), ENOENT);
	assert_int_equal(env->ops->save(env, "new", &written), 0);

	assert_false(loop_claim_state(rival, &error));
	assert_non_null(strstr(error.text, "another ibsmd"));
	assert_int_equal(env->ops->save(&rival->env, "new", &read), EROFS);
	assert_int_equal(env->ops->load(&rival->env, "new", &read), 0);
	assert_string_equal(buffer_text(&read), "text");

	unlink(path);
	free(path);
	buffer_free(&written);
	buffer_free(&read);
	loop_destroy(rival);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(timers_fire_in_order_and_never_early, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(jobs_run_side_by_side_and_can_be_cancelled, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(an_abandoned_job_holds_nothing_up, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(state_has_one_writer, set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
