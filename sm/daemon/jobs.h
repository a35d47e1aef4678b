/* The environment's jobs: each works on a thread of its own, and is finished on the loop. */
#pragma once

#include <event2/event.h>

#include "util/env.h"

struct jobs *jobs_create(struct event_base *base);

/* Every job must be done, cancelled or abandoned. */
void jobs_destroy(struct jobs *jobs);

void jobs_start(struct jobs *jobs, struct job *job);

/* Waits for the work to end, and drops the rest. A job that is not running is left alone. */
void jobs_cancel(struct jobs *jobs, struct job *job);

/* Leaves a job that has been started to end by itself, even after jobs_destroy(). */
void jobs_abandon(struct jobs *jobs, struct job *job);
