/*
 * A fabric whose switches take a plan's writes one at a time, and a judge of every state that they
 * pass through. The judge follows packets through the fabric, and shares no code with the planner.
 */
#pragma once

#include <setjmp.h>
#include <stdarg.h>

#include "routing/offline.h"
#include "util/hash.h"

#include <cmocka.h>

/* Counts of plans. */
struct excuses {
	unsigned replayed;
	unsigned unsafe_orders; /* warned of a credit loop during the writes */
	unsigned found_looped;	/* began with tables that held one */
};

struct world {
	struct offline net;
	struct rng rng;
	uint32_t write_limit; /* a schedule is abandoned after so many writes; 0 for never */

	/* Of the last plan. */
	uint64_t writes;
	uint64_t healthy_moved; /* routes that worked before it, and take another path after */
	unsigned warnings;	/* enum plan_warning */

	/*
	 * A plan that warns fails the test, unless the kind is named here. Of those, only
	 * WARNING_UNSAFE_ORDER and WARNING_CREDIT_LOOP excuse a credit loop during the writes.
	 */
	unsigned tolerated;
	struct excuses excuses;

	/* If set, it plants a fault in each plan, and the judge only notes its first objection. */
	void (*tamper)(struct world *world, struct plan *plan);
	struct error objection;
};

/* Generates a fabric, and gives it LIDs. */
void world_create(struct world *world, const char *shape, enum routing_engine engine, unsigned lmc);

/* The same, brought up at once. */
void world_start(struct world *world, const char *shape, enum routing_engine engine, unsigned lmc);
void world_free(struct world *world);

/* Plans and writes, failing the test at any loop or interruption, or if the result is unsound. */
void world_replay(struct world *world, enum plan_goal goal);

/* Plans, and installs the result unjudged. */
void world_settle(struct world *world, enum plan_goal goal);

/* As a manager that has just started. */
void world_forget(struct world *world);

/* Whether the tables, with the trees of a few groups that all ports join, make a credit loop. */
bool world_has_credit_loop(const struct world *world, bool with_multicast);

/*
 * The mean share of its line rate that a flow gets, when each host sends to one other at random and
 * each link is split evenly among its flows. It shares no code with the planner's measure.
 */
double world_bandwidth(const struct world *world);

/* How many routes between hosts leave by a port. */
uint32_t world_routes_through(const struct world *world, uint32_t port);

uint32_t world_port(const struct world *world, const char *node, unsigned number);
uint32_t world_trunk(const struct world *world, const char *from, const char *to);
uint32_t world_random_trunk(struct world *world);

/* Unlinks a trunk, unless that would split the fabric. */
bool world_cut(struct world *world, uint32_t trunk);
void world_relink(struct world *world, uint32_t port);

/* Gives a link another rate. If it bounces, it is no longer Active. */
void world_retrain(struct world *world, uint32_t port, const char *rate, bool bounce);

/* From the environment's IBSM_TEST_SEEDS, for a longer run. */
unsigned world_seed_count(unsigned usual);
