/*
 * The operator's commands, apart from any socket: words in, text or JSON out.
 *
 * A command runs in short steps from the loop, and makes no more output while its caller has no
 * room for it, so neither a large answer nor a slow reader holds up the manager.
 */
#pragma once

#include "sm/health/health.h"
#include "sm/sa/sa.h"

struct console_setup {
	struct sm *sm;
	struct sa *sa;
	struct health *health;
	const struct config_source *source; /* what a reload reads */
};

/* Call it before the loop first runs, so that it has every event. */
struct console *console_create(const struct console_setup *setup);

/* Abandon every call first. */
void console_destroy(struct console *console);

/* Embed one and fill it in; the callbacks use container_of(), and come only from the loop. */
struct caller {
	struct label who; /* for the log; "" if it is not known */
	bool json;
	bool is_standby;    /* another manager, which has passed the command on */
	struct buffer file; /* what --topology names; the call takes it over */
	/* Returns false to have no more output until call_resume(). */
	bool (*write)(struct caller *caller, const char *data, size_t length);
	/* The last callback: the call is gone. 'failure' is NULL if the command succeeded. */
	void (*finish)(struct caller *caller, const char *failure);
	enum error_code failure_code; /* for that callback */
};

/* Starts a command. Each of its words is ended by a NUL. */
struct call *console_call(struct console *console, struct caller *caller, const char *words,
			  size_t length);

void call_resume(struct call *call);

/* The caller has gone, and gets no more callbacks. A change that has begun is completed. */
void call_abandon(struct call *call);
