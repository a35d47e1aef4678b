/* One engine's attempt at a plan: its tables as they take shape, and the rules they keep to. */
#pragma once

#include "routing/model/survey.h"
#include "routing/plan.h"
#include "routing/search/router.h"
#include "routing/search/updown.h"

struct draft {
	const struct plan_request *request;
	const struct graph *graph;
	const struct levels *levels;
	const uint8_t *debts; /* by channel: enum debt */
	enum routing_engine engine;
	struct tables *tables; /* at first, a copy of those installed */

	struct table_survey survey; /* of the installed tables, if they are being repaired */
	struct cdg cdg;
	struct updown updown; /* if the CDG is CDG_FIXED */
	uint32_t root;	      /* of the escape tree; the root, if there is an order */
	uint32_t *escape_tree;
};

/*
 * Moves routes that are sound wherever that helps the balance. Its limit is 'steps', a count of
 * channels weighed and not a time, so that the result is the same on any machine.
 */
void draft_refine(struct draft *draft, double steps);

/* Takes out entries for LIDs with no home, where they could be part of a loop. */
void draft_clear_strays(struct draft *draft);

void draft_free(struct draft *draft);

/* The root of the previous plan's escape tree, or NONE. */
uint32_t draft_former_root(const struct draft *draft);

/*
 * Each sets up the CDG, the root and the escape tree. The first keeps the previous plan's root, or
 * else finds the one that 'taken' shows, which may be NULL. The second is as escape_tree_build().
 */
void draft_keep_to_updown(struct draft *draft, const struct turns *taken);
void draft_keep_to_turns(struct draft *draft, const struct tables *tables,
			 const struct turns *taken, uint32_t root);

void draft_start_router(struct draft *draft, struct router *router);
