/*
 * What a command is written with. A command is a chain of steps: each reports a little, and names
 * the step to follow with call_next(), call_poll() or call_work(). If it names none, it was the
 * last. The fabric may change between steps, but its indices hold: if they are voided, the call
 * fails before another step runs.
 */
#pragma once

#include "cli/report.h"
#include "cli/syntax.h"
#include "cli/target.h"
#include "sm/control/console.h"
#include "sm/control/events.h"

enum {
	ROWS_PER_STEP = 256,
	PORTS_PER_STEP = 2048, /* for a step that looks at ports, and reports few */
	BYTES_PER_STEP = 32768,
};

struct console {
	struct sm *sm;
	struct sa *sa;
	struct health *health;
	const struct config_source *source;
	struct sm_observer observer;
	struct events events;
	uint64_t views; /* how many have been published */
	uint64_t convergences;
	uint64_t generation; /* rises when indices are voided */
	TAILQ_HEAD(, call) calls;
	LIST_HEAD(, relayed) relayed; /* those of standbys */
	unsigned relayed_count;
};

typedef void step_fn(struct call *call);

/* What a call may need to have before it starts. It waits its turn. */
enum turn {
	TURN_NONE,
	TURN_COPY, /* the right to hold a copy of the fabric, which few have at a time */
};

struct call {
	struct console *console;
	struct sm *sm;
	const struct fabric *fabric; /* the live one */
	struct request request;
	struct report report;
	struct buffer file;

	/* For the command's own use. */
	uint32_t cursor;
	void *state;
	const struct buffer *document;
	uint64_t sets_before, lft_writes_before;
	step_fn *when_converged, *when_changed;
	uint64_t ticket; /* while the master is being asked */
	uint64_t convergences_before;
	bool awaits_change;
	struct error change_failure;

	/* The rest belongs to call.c. */
	struct caller *caller; /* NULL once abandoned */
	struct buffer words;
	void (*release)(void *state);
	step_fn *step, *work;
	struct timer timer;
	struct job job;
	struct error failure;
	usec_t delay, waiting_since, turn_taken_at;
	uint64_t generation;
	enum turn turn;
	bool uses_indices, blocked, working;
	TAILQ_ENTRY(call) link;
};

/* Makes call->state, zeroed. 'release' frees what it points to, and may be NULL. */
void *call_state(struct call *call, size_t size, void (*release)(void *state));

/* Goes on soon, once the caller has room for more. */
void call_next(struct call *call, step_fn *step);

/* Goes on when call_wake_all() is called. */
void call_sleep(struct call *call, step_fn *step);
void call_wake_all(struct console *console);

/* Goes on in a moment, to look again at what it waits for. False if it has waited too long. */
bool call_poll(struct call *call, step_fn *step);

/* Has each call that polls look at once, in the order in which they came. */
void call_hurry_all(struct console *console);

/* Runs 'work' in a job, where it may touch only call->state, the request and the file. */
void call_work(struct call *call, step_fn *work, step_fn *then);

/* False, having arranged to try 'step' again, if others have the turn. */
bool call_take_turn(struct call *call, enum turn turn, step_fn *step);
void call_end_turn(struct call *call);

/* Fails the call unless we are master and have routes. Indices hold from then on. */
bool call_needs_view(struct call *call);

/* With each, the command fails once this step returns. What it has reported is still sent. */
#define call_fail(call, ...) error_set(&(call)->failure, __VA_ARGS__)
#define call_refuse(call, code, ...) error_as(&(call)->failure, code, __VA_ARGS__)
bool call_pass_on(struct call *call, const struct error *error);

/* For console.c, and for the API, whose calls have no words. */
struct call *call_create(struct console *console, struct caller *caller, step_fn *first);
void call_destroy(struct call *call);
