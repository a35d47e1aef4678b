#include "sm/control/call.h"

#define POLL_PERIOD (10 * MSEC)
#define PATIENCE (2 * MINUTE)
#define SLOW_READER_GRACE (10 * SECOND)

enum {
	MAX_COPIES = 2
};

static bool call_failed(const struct call *call)
{
	return call->failure.text[0];
}

void call_destroy(struct call *call)
{
	if (call->working)
		env_job_cancel(call->sm->env, &call->job);
	env_timer_stop(call->sm->env, &call->timer);
	TAILQ_REMOVE(&call->console->calls, call, link);
	if (call->release)
		call->release(call->state);
	free(call->state);
	request_free(&call->request);
	report_free(&call->report);
	buffer_free(&call->file);
	buffer_free(&call->words);
	free(call);
}

static void send_output(struct call *call)
{
	struct buffer *out = &call->report.out;

	if (call->caller && out->length)
		call->blocked = !call->caller->write(call->caller, out->data, out->length);
	buffer_truncate(out, 0);
}

static void finish(struct call *call)
{
	struct caller *caller = call->caller;
	struct error failure = call->failure;
	struct json *json = &call->report.json;

	while (call->report.depth)
		report_close(&call->report);
	text_sanitize(failure.text, failure.text, strlen(failure.text));
	if (failure.text[0] && json->depth) {
		json_text(json, "error", failure.text);
		json_text(json, "code", error_code_name(failure.code));
	}
	report_finish(&call->report);
	send_output(call);
	call_destroy(call);
	if (!caller)
		return;
	caller->failure_code = failure.code;
	caller->finish(caller, failure.text[0] ? failure.text : NULL);
}

static void schedule(struct call *call)
{
	if (!call->blocked && !call->working && call->delay != NEVER)
		env_timer_start(call->sm->env, &call->timer, call->delay);
}

static void on_timer(struct timer *timer)
{
	struct call *call = container_of(timer, struct call, timer);
	step_fn *step = call->step;

	call->step = NULL;
	if (call->uses_indices && call->generation != call->console->generation)
		call_refuse(call, ERROR_NOT_MASTER,
			    "the manager has started afresh or is no longer master; try again");
	if (!call_failed(call) && call->caller)
		step(call);
	if (!call->step || (call_failed(call) && !call->working)) {
		finish(call);
		return;
	}
	send_output(call);
	schedule(call);
}

static void run_work(struct job *job)
{
	struct call *call = container_of(job, struct call, job);

	call->work(call);
}

static void on_work_done(struct job *job)
{
	struct call *call = container_of(job, struct call, job);

	call->working = false;
	schedule(call);
}

struct call *call_create(struct console *console, struct caller *caller, step_fn *first)
{
	struct call *call = xcalloc(1, sizeof(*call));

	call->console = console;
	call->sm = console->sm;
	call->fabric = &console->sm->subnet.fabric;
	call->caller = caller;
	call->file = caller->file;
	caller->file = (struct buffer){ 0 };
	call->timer.fire = on_timer;
	call->job = (struct job){ .work = run_work, .done = on_work_done };
	call->waiting_since = NEVER;
	report_start(&call->report, caller->json);
	TAILQ_INSERT_TAIL(&console->calls, call, link);
	call_next(call, first);
	schedule(call);
	return call;
}

void call_resume(struct call *call)
{
	if (call->blocked) {
		call->blocked = false;
		schedule(call);
	}
}

/* A job is left to end by itself, since cancelling it would make the loop wait. */
void call_abandon(struct call *call)
{
	call->caller = NULL;
	call->blocked = false;
	call->delay = 0;
	schedule(call);
}

void *call_state(struct call *call, size_t size, void (*release)(void *state))
{
	assert(!call->state);
	call->release = release;
	return call->state = xcalloc(1, size);
}

void call_next(struct call *call, step_fn *step)
{
	call->step = step;
	call->delay = 0;
}

void call_sleep(struct call *call, step_fn *step)
{
	call->step = step;
	call->delay = NEVER;
}

void call_wake_all(struct console *console)
{
	struct call *call;

	TAILQ_FOREACH(call, &console->calls, link) {
		if (call->step && call->delay == NEVER) {
			call->delay = 0;
			schedule(call);
		}
	}
}

bool call_poll(struct call *call, step_fn *step)
{
	usec_t now = env_now(call->sm->env);

	call->waiting_since = MIN(call->waiting_since, now);
	if (now - call->waiting_since >= PATIENCE)
		return false;
	call->step = step;
	call->delay = POLL_PERIOD;
	return true;
}

void call_work(struct call *call, step_fn *work, step_fn *then)
{
	call_next(call, then);
	call->work = work;
	call->working = true;
	env_job_start(call->sm->env, &call->job);
}

static bool turn_is_free(const struct console *console, enum turn turn)
{
	const struct call *call;
	unsigned holders = 0;

	TAILQ_FOREACH(call, &console->calls, link)
		holders += call->turn == turn;
	return holders < MAX_COPIES;
}

/* A reader that takes a byte now and then could otherwise keep its turn for ever. */
static void oust_slow_reader(struct console *console)
{
	struct call *call;

	TAILQ_FOREACH(call, &console->calls, link) {
		if (call->turn == TURN_COPY && call->blocked &&
		    env_now(call->sm->env) - call->turn_taken_at >= SLOW_READER_GRACE) {
			call_fail(call,
				  "the answer was read too slowly while other commands waited");
			call_resume(call);
			return;
		}
	}
}

bool call_take_turn(struct call *call, enum turn turn, step_fn *step)
{
	if (turn_is_free(call->console, turn)) {
		call->turn = turn;
		call->turn_taken_at = env_now(call->sm->env);
		call->waiting_since = NEVER;
		return true;
	}
	oust_slow_reader(call->console);
	if (!call_poll(call, step))
		call_refuse(call, ERROR_BUSY,
			    "other commands have kept the daemon busy; try again");
	return false;
}

void call_end_turn(struct call *call)
{
	call->turn = TURN_NONE;
}

bool call_needs_view(struct call *call)
{
	if (call->sm->state == SM_STANDBY)
		return call_refuse(call, ERROR_NOT_MASTER,
				   "this manager is a standby; ask the master, which "
				   "\"ibsmctl status\" names");
	if (!call->sm->view.fabric)
		return call_refuse(call, ERROR_BUSY,
				   "the fabric is not routed yet; see \"ibsmctl status\"");
	call->uses_indices = true;
	call->generation = call->console->generation;
	return true;
}

bool call_pass_on(struct call *call, const struct error *error)
{
	call->failure = *error;
	return false;
}

void call_hurry_all(struct console *console)
{
	struct call *call;

	TAILQ_FOREACH(call, &console->calls, link)
		if (call->step && call->delay == POLL_PERIOD && timer_is_set(&call->timer))
			env_timer_start(call->sm->env, &call->timer, 0);
}
