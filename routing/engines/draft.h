/*
 * One engine's attempt at a plan: its tables as they take shape, and the rules that keep them free
 * of credit loops. The rules are a CDG and an escape tree. The CDG is either fixed by an up/down
 * order, or grows as routes ask for turns.
 */
#pragma once

#include "routing/engines/engine.h"
#include "routing/model/installed.h"
#include "routing/search/router.h"
#include "routing/search/updown.h"

/* How a trunk's share of the routes has to change, to follow a change in the trunk. */
enum debt {
	DEBT_NONE,
	DEBT_MORE_ROUTES,  /* it is new, undrained or faster */
	DEBT_FEWER_ROUTES, /* it is slower */
};

/* The rules of the previous plan. Keeping to the same ones lets most routes stay. */
struct precedent {
	bool exists;   /* false for a manager that has just started, and for a fresh start */
	bool updown;   /* it kept to an up/down order */
	uint32_t root; /* of its escape tree; NONE if there was none, or that switch is gone */
};

struct draft {
	struct precedent precedent;
	const struct graph *graph;
	const struct levels *levels;
	const uint8_t *debts; /* by channel: enum debt */
	enum routing_engine engine;
	bool keeps_turns; /* however long that makes a repair */
	struct installed_routes *installed;
	struct tables *tables; /* at first, a copy of those installed */
	uint32_t *loads;       /* by channel, of those tables, for offset 0; NULL if unknown */

	/* Of the installed tables, if they are being repaired. A channel not usable is a dead end.
	 */
	struct table_survey survey;
	struct cdg cdg;
	struct updown updown;  /* if the CDG is CDG_FIXED */
	uint32_t root;	       /* of the escape tree, and of the up/down order if there is one */
	uint32_t *escape_tree; /* by vertex: its channel toward the root */
};

/*
 * Moves routes that are sound wherever that helps the balance. Its limit is 'steps', a count of
 * channels weighed and not a time, so that the result is the same on any machine.
 */
void draft_refine(struct draft *draft, double steps);

/* Takes out entries for LIDs with no home, where they could be part of a loop. */
void draft_clear_strays(struct draft *draft);

void draft_free(struct draft *draft);

/*
 * Sets up the rules from an up/down order. It keeps the previous plan's root if it can, or else
 * finds the one that the turns in 'taken' show. 'taken' may be NULL.
 */
void draft_keep_to_updown(struct draft *draft, const struct turns *taken);

/* Sets up the rules with no order of switches. The arguments are as for escape_tree_build(). */
void draft_keep_to_turns(struct draft *draft, const struct tables *tables,
			 const struct turns *taken, uint32_t root);

/* Prepares a router that changes the draft's tables within its rules. The caller frees it. */
void draft_start_router(struct draft *draft, struct router *router);

/* Frees a router that alone has changed the tables since its start, and keeps its loads. */
void draft_stop_router(struct draft *draft, struct router *router);
void draft_forget_loads(struct draft *draft);

/* Must come before the tables are changed by any other means. */
void draft_start_rewriting(struct draft *draft);
