/* One attempt at a plan: an engine makes a draft, which is verified and given an order of writes.
 */
#pragma once

#include "routing/engines/draft.h"
#include "routing/plan.h"

/* How far an attempt may depart from the installed tables. */
enum method {
	METHOD_REPAIR, /* move only what has to move */
	METHOD_ADOPT,  /* the same, but give up the previous order rather than any turn */
	METHOD_REROOT, /* the same, in an up/down order from planning.other_root */
	METHOD_REFINE, /* repair, and then move routes wherever that helps the balance */
	METHOD_AFRESH, /* ignore them */
};

/* What all attempts at one plan share. */
struct planning {
	const struct plan_request *request;
	struct graph *graph;
	struct levels levels;
	struct installed_routes installed;
	struct turns old_trees;
	uint8_t *debts;	    /* by channel */
	index_vec crawling; /* channels */
	bool is_optional;   /* so an attempt fails if it would pause any route */
	bool forgoes_gains; /* no route moves for a slow trunk, or for a job */
	uint32_t other_root;
	struct error *error;
};

/* It has the installed tables, and nothing else yet. */
struct plan *plan_create(const struct plan_request *request, enum routing_engine engine);
void plan_warn(struct plan *plan, enum plan_warning kind, const struct error *words);

/* Runs an engine. The plan that it returns holds the draft's tables, not yet verified. */
struct plan *make_draft(struct draft *draft, struct planning *planning, enum routing_engine engine,
			enum method method);

/* Frees the draft. Returns the plan or, if it fails, frees that too and gives the evidence. */
struct plan *finish_draft(struct planning *planning, struct plan *plan, struct draft *draft);

/* Both of those. */
struct plan *attempt(struct planning *planning, enum routing_engine engine, enum method method);
