/*
 * The round: from what has been read to a subnet that is as we want it. One runs at a time. News
 * that comes meanwhile asks for another, and news that makes the rest of it unsafe or pointless
 * abandons it. Any news abandons a rebalance. Every state on the way is safe, so the next round
 * simply starts from there.
 *
 * A phase starts its work on entry, and is over when that has ended.
 *
 *	phase		its work				goes to
 *	IDLE							CALLING_ROLL, when one is wanted
 *	CALLING_ROLL	asks the other managers; reads end	STORING
 *	STORING		gives out LIDs, and stores the leases	READING
 *	READING		reads the forwarding tables in doubt	HOLDING; or CONFIGURING, if the
 *								last plan covers the snapshot
 *	HOLDING		multicast comes to rest			PLANNING
 *	PLANNING	on a worker, while ports are Armed	OPENING; or IDLE, if it fails
 *	OPENING		LinearFDBTop, on idle switches;		FIRST_WRITES
 *			multicast makes way; routes
 *			out of blind ports are cut
 *	FIRST_WRITES	what new trunks need in place		CONFIGURING
 *	CONFIGURING	LinearFDBTop, on the others		ACTIVATING
 *	ACTIVATING	new trunks				WRITING
 *	WRITING		the other stages, one by one		IDLE; host ports then go Active
 *	any		is over, and was abandoned		IDLE
 */
#pragma once

#include "sm/election/peers.h"
#include "sm/flaps.h"
#include "sm/job_routes.h"
#include "sm/multicast/trees.h"
#include "sm/program/program.h"

struct round_events {
	/* New ports have their LIDs, and nothing has been written to them. */
	void (*lids_assigned)(void *context);
	/* The snapshot for a view has been taken. */
	void (*snapshot_taken)(void *context);
	/* There is a new view. 'replaced' is the plan that it had before, if it has a new one. */
	void (*published)(void *context, bool has_new_plan, const struct plan *replaced);
	/* The view's tables are written, and its trunks Active. */
	void (*routed)(void *context);
};

struct round_setup {
	struct program *program;
	struct peers *peers;
	const struct flaps *flaps;
	struct trees *trees;
	struct view *view; /* to write */
	const struct round_events *events;
	void *context;
};

struct round *round_create(struct round_setup setup);

/* Withdraws the view. */
void round_destroy(struct round *round);

/* Goes as far as it can. Only ever called straight from a timer. */
void round_advance(struct round *round);

/*
 * For a warm takeover: publishes the subnet and tables as they stand, with no plan, and has the end
 * ports that are running told of us.
 */
void round_inherit(struct round *round);

bool round_is_idle(const struct round *round);

/* A switch has left, or lost its tables: abandons the round if that counts on it. */
void round_lose_switch(struct round *round, uint32_t node);

/* A switch's table is no longer the one that the last plan put there. */
void round_note_table_reset(struct round *round, bool was_running);

/* The stored jobs have changed. */
void round_note_jobs(struct round *round);
const struct job_routes *round_job_routes(const struct round *round);

/* After a reload, each if its settings have changed. */
void round_plan_afresh(struct round *round);
void round_restart_rebalance_timer(struct round *round);

/* Why the last plan failed; NULL if it did not. */
const char *round_failure(const struct round *round);
