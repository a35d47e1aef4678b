/*
 * A plan's history: what the next plan and the multicast trees need to know, once its tables are
 * gone. It names switches and ports as the fabric does, since a graph lasts for one plan only.
 */
#pragma once

#include "routing/engines/draft.h"
#include "routing/plan.h"

struct trunk_history {
	uint32_t rate; /* in Mb/s, that its share was planned for; 0 if it was not usable */
	uint8_t debt;  /* enum debt: the one that the plan pays, if its writes are all made */
};

struct plan_history {
	uint64_t root;	/* the GUID of the escape tree's root */
	bool updown;	/* the routes keep to an up/down order from that root */
	bool fell_back; /* from the engine that was asked for */
	bool won_trial; /* the fabric is a tree, but acyclic routes were found better */

	uint32_t port_count;
	struct trunk_history *trunks; /* by port */
	bool indebted;		      /* to any of them */
	uint64_t tables_hash;	      /* if so, to tell whether the plan was written to its end */

	/* Multicast trees: by tree, then by switch, the port toward the root or NONE. */
	uint32_t tree_count, switch_count;
	uint32_t *trees;
};

struct plan_history *history_create(const struct fabric *fabric);
void history_free(struct plan_history *history);

/*
 * By channel, to be freed: what each is owed (enum debt), going by the previous plan and the
 * installed tables.
 */
uint8_t *history_find_debts(const struct plan_request *request, const struct graph *graph);

/* What the engines may take over from the previous plan. A fresh start takes nothing. */
struct precedent history_precedent(const struct plan_request *request, const struct graph *graph);

/* Also adds the turns of the multicast trees to 'taken'. */
void history_fill(struct plan_history *history, const struct draft *draft, struct turns *taken);
