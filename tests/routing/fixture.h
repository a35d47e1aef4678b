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
struct plan_counts {
	unsigned replayed;
	unsigned pausing;      /* paused routes between hosts */
	unsigned found_looped; /* began with tables that held a credit loop */
};

struct routing_fixture {
	struct offline net;
	struct rng rng;
	bool pauses_nothing;  /* not even a route between switches */
	uint32_t write_limit; /* a schedule is abandoned after so many writes; 0 for never */

	/* Of the last plan. */
	uint64_t writes;
	uint64_t healthy_moved; /* routes that worked before it, and take another path after */
	uint64_t paused;	/* routes between hosts that worked before it, and not throughout */
	unsigned warnings;	/* enum plan_warning */

	unsigned tolerated; /* a plan that warns fails the test, unless the kind is named here */
	struct plan_counts excuses;

	/* If set, it plants a fault in each plan, and the judge only notes its first objection. */
	void (*tamper)(struct routing_fixture *fixture, struct plan *plan);
	struct error objection;
};

/* Generates a fabric, and gives it LIDs. */
void fixture_create(struct routing_fixture *fixture, const char *shape, enum routing_engine engine,
		    unsigned lmc);

/* The same, brought up at once. */
void fixture_start(struct routing_fixture *fixture, const char *shape, enum routing_engine engine,
		   unsigned lmc);
void fixture_free(struct routing_fixture *fixture);

/* Plans and writes, failing the test at any loop, at any pause that the plan has not counted, or if
 * the result is unsound. */
void fixture_replay(struct routing_fixture *fixture, enum plan_goal goal);

/* Plans, and installs the result unjudged. */
void fixture_settle(struct routing_fixture *fixture, enum plan_goal goal);

/* As a manager that has just started. */
void fixture_forget(struct routing_fixture *fixture);

/* Whether the tables, with the trees of a few groups that all ports join, make a credit loop. */
bool fixture_has_credit_loop(const struct routing_fixture *fixture, bool with_multicast);

/*
 * The mean share of its line rate that a flow gets, when each host sends to one other at random and
 * each link is split evenly among its flows. It shares no code with the planner's measure.
 */
double fixture_bandwidth(const struct routing_fixture *fixture);

/* How many routes between hosts leave by a port. */
uint32_t fixture_routes_through(const struct routing_fixture *fixture, uint32_t port);

uint32_t fixture_port(const struct routing_fixture *fixture, const char *node, unsigned number);
uint32_t fixture_trunk(const struct routing_fixture *fixture, const char *from, const char *to);
uint32_t fixture_random_trunk(struct routing_fixture *fixture);

/* Unlinks a trunk, unless that would split the fabric. */
bool fixture_cut(struct routing_fixture *fixture, uint32_t trunk);
void fixture_relink(struct routing_fixture *fixture, uint32_t port);

/* Gives a link another rate. If it bounces, it is no longer Active. */
void fixture_retrain(struct routing_fixture *fixture, uint32_t port, const char *rate, bool bounce);

/* From the environment's IBSM_TEST_SEEDS, for a longer run. */
unsigned fixture_seed_count(unsigned usual);
