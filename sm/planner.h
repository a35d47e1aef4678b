/*
 * Planning, on a worker. The loop never waits for a plan: one that is no longer wanted is
 * abandoned, and takes with it all that it reads.
 */
#pragma once

#include "routing/plan.h"
#include "util/env.h"

struct planner;

/* 'plan' is the callee's to free. It is NULL, with the reason in 'error', if there is none. */
typedef void planner_done_fn(void *context, struct plan *plan, const struct error *error);

/*
 * The options are copied, and the multicast ports taken over. The fabric, the installed tables and
 * the previous plan are borrowed, and must not change until the callback, which ends the planner.
 */
struct planner *planner_start(struct env *env, const struct plan_request *request,
			      planner_done_fn *done, void *context);

/* Has the callback come soon, most likely with no plan. */
void planner_cancel(struct planner *planner);

/*
 * Ends the planner with no callback. It takes over what it had borrowed, and empties 'installed'.
 */
void planner_abandon(struct planner *planner, struct fabric *fabric, struct tables *installed,
		     struct plan *previous);
