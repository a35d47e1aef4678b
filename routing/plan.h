/*
 * Planning: a fabric and its installed tables in; verified tables, and a safe order in which to
 * write them, out. It is a pure function, with the same result for any number of threads.
 *
 * Every LID of every attached end port gets a route from every present switch. Those switches are
 * connected by trunks that are not excluded, and no two ports share a LID. An installed entry
 * stays while it works and is safe. A host that is away keeps its routes, toward its last_peer;
 * entries for a LID whose owner is unknown or out of reach stay while they do no harm.
 */
#pragma once

#include <stdatomic.h>

#include "fabric/jobs.h"
#include "routing/engines/engine.h"
#include "routing/model/tables.h"
#include "routing/update/writes.h"

enum {
	MAX_SWITCHES = 8192 /* their tables take up to 400 MB, and a manager has two copies */
};

const char *routing_engine_name(enum routing_engine engine);
bool routing_engine_parse(const char *name, enum routing_engine *engine);

struct routing_options {
	enum routing_engine engine;
	VEC(uint64_t) roots; /* GUIDs of the top switches; empty to find them */
	bool allow_credit_loops;
	unsigned threads; /* 0 for one on each core */
};

/* Whether both give the same routes. */
bool routing_options_alike(const struct routing_options *a, const struct routing_options *b);

enum plan_goal {
	PLAN_REPAIR, /* move as little as will do; links that are not yet active get their share */
	PLAN_REBALANCE, /* also move working routes, if the gain in balance is worth it */
	PLAN_AFRESH,	/* the tables of a cold start, as after a change of engine */
};

struct plan_request {
	const struct fabric *fabric;
	const struct tables *installed; /* has a row for every switch, and a block for every LID */
	const struct plan *previous;	/* of an earlier fabric, or NULL; see plan_trim() */
	const struct routing_options *options;
	enum plan_goal goal;

	/* The previous plan was written to its end, and no table has changed since. */
	bool previous_is_installed;
	/* Optional: a copy of the installed tables. If it has their size, the plan empties it. */
	struct tables *spare;
	/* The switch ports that may now forward each multicast LID, with NONE after those of each.
	 */
	index_vec multicast_ports;
	index_vec blind_ports;	      /* see routing/blind_ports.h */
	job_vec jobs;		      /* no two share a port */
	const atomic_bool *cancelled; /* optional: once it is set, planning soon fails */
};

/* Bits of plan.warnings. */
enum plan_warning {
	WARNING_FELL_BACK = 1 << 0,   /* an engine's tables failed the verifier */
	WARNING_CREDIT_LOOP = 1 << 1, /* the tables hold one, as the configuration allows */
	WARNING_FOUND_LOOP = 1 << 2,  /* the installed tables hold one, so no order is safe */
	WARNING_WRONG_ROOTS = 1 << 3, /* the configured roots do not match the cabling */
};

struct plan {
	struct tables tables;	    /* sized as those installed; absent switches keep their rows */
	enum routing_engine engine; /* the one that made them; never ENGINE_AUTO */
	struct error reason;	    /* why that one, as a phrase for the log */
	unsigned warnings;	    /* enum plan_warning */
	struct error warning;	    /* all of those in words, or "" */
	uint8_t *levels; /* by switch index: 0 for a leaf, counting upward; for drawing */

	struct write_schedule schedule;
	bool fits_old_trees; /* the multicast trees that it found may stay beside its own */

	struct plan_history
		*history; /* what the next plan and multicast trees need from this one */
};

/* False if there are more than MAX_SWITCHES. Ask before making tables for them. */
bool plan_is_possible(const struct fabric *fabric, struct error *error);

/* NULL, with the evidence in 'error', if no engine's tables pass the verifier. */
struct plan *plan_compute(const struct plan_request *request, struct error *error);

/* Frees the stages. What is left serves as 'previous', as 'spare' and for multicast. */
void plan_trim(struct plan *plan);
void plan_free(struct plan *plan);

uint64_t plan_count_writes(const struct plan *plan); /* of blocks, in all stages */

static inline const uint8_t *plan_block(const struct plan *plan, const struct table_write *write,
					uint32_t offset)
{
	if (write->interim != NONE)
		return plan->schedule.interim.at[write->interim + offset].entries;
	return tables_block(&plan->tables, write->switch_index, write->first_block + offset);
}
