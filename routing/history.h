/*
 * A plan's history: what the next plan and the multicast trees need to know. Except in 'memory', it
 * names switches and ports as the fabric does, since each plan has a graph of its own.
 */
#pragma once

#include "routing/engines/draft.h"
#include "routing/plan.h"

struct trunk_history {
	uint32_t rate; /* in Mb/s, that its share was planned for; 0 if it was not usable */
	uint32_t peer;
	uint8_t debt;  /* enum debt: the one that the plan pays, if its writes are all made */
	bool leads_up; /* in the up/down order, if there is one */
};

struct plan_history {
	uint64_t root;	/* the GUID of the escape tree's root */
	bool updown;	/* the routes keep to an up/down order from that root */
	bool fell_back; /* from the engine that was asked for */
	bool won_trial; /* the fabric is a tree, but acyclic routes were found better */

	uint32_t port_count;
	struct trunk_history *trunks; /* by port */

	/* Multicast trees: by tree, then by switch, the port toward the root or NONE. */
	uint32_t tree_count, switch_count;
	uint32_t *trees;

	struct route_memory memory; /* zeroed unless the routes keep to an up/down order */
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

/* Whether the installed tables keep to an up/down order that allows all of a new plan's turns. */
bool history_keeps_order(const struct plan_request *request, const struct plan_history *new);

/* Also adds the turns of the multicast trees to 'trees'. */
void history_fill(struct plan_history *history, const struct draft *draft, struct turns *trees);

/* For a draft that has passed. The memory is of use once it has been given the draft's graph. */
void history_remember(struct plan_history *history, struct draft *draft, const struct turns *taken);
