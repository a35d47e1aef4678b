/* One engine's attempt at a plan: its tables as they take shape, and the rules they keep to. */
#pragma once

#include "routing/plan.h"
#include "routing/router.h"
#include "routing/survey.h"
#include "routing/updown.h"

struct draft {
	const struct plan_request *request;
	const struct graph *graph;
	const struct levels *levels;
	const uint8_t *debts; /* by channel: enum debt */
	enum routing_engine engine;
	struct tables *tables; /* at first, a copy of those installed */

	struct survey survey; /* of the installed tables, if they are being repaired */
	struct guard guard;
	struct updown updown; /* if the guard is GUARD_FIXED */
	uint32_t root;	      /* of the skeleton; the hub, if there is an order */
	uint32_t *skeleton;
};

/*
 * Moves routes that are sound wherever that helps the balance. Its limit is 'steps', a count of
 * channels weighed and not a time, so that the result is the same on any machine.
 */
void draft_refine(struct draft *draft, double steps);

/* Takes out entries for LIDs with no home, where they could be part of a loop. */
void draft_clear_strays(struct draft *draft);

void draft_free(struct draft *draft);

/* The root of the previous plan's skeleton, or NONE. */
uint32_t draft_former_root(const struct draft *draft);

/*
 * Each sets up the guard, the root and the skeleton. The first keeps the previous plan's hub, or
 * else finds the one that 'taken' shows, which may be NULL. The second is as skeleton_build().
 */
void draft_keep_to_order(struct draft *draft, const struct turns *taken);
void draft_keep_to_turns(struct draft *draft, const struct tables *tables,
			 const struct turns *taken, uint32_t root);

void draft_start_router(struct draft *draft, struct router *router);
