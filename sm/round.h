/*
 * The round: from what has been read to a subnet that is as we want it. One runs at a time. News
 * that comes meanwhile asks for another, and news that makes the rest of it unsafe or pointless
 * abandons it; every state on the way is safe, so the next simply starts from there.
 */
#pragma once

#include "config/config.h"

struct manager;

enum round_phase {
	PHASE_IDLE,
	PHASE_STORING,	    /* LID leases */
	PHASE_READING,	    /* forwarding tables in doubt; then lft_make_room() */
	PHASE_PLANNING,	    /* on a worker, while ports are set up and Armed */
	PHASE_OPENING,	    /* LinearFDBTop, on switches that carry no traffic */
	PHASE_FIRST_WRITES, /* what must be in place before new trunks carry traffic */
	PHASE_CONFIGURING,  /* LinearFDBTop, on the others */
	PHASE_ACTIVATING,   /* new trunks */
	PHASE_WRITING,	    /* the other stages; then host ports go Active on their own */
};

struct round {
	enum round_phase phase;
	bool wanted;
	bool abandoned;
	bool thorough;	    /* wait for every read, however slow */
	bool harried;	    /* the last round was abandoned */
	bool postponed;	    /* so this one has left flapping links to the next */
	bool may_rebalance; /* routes have been repaired since the last rebalance */
	bool rebalance_due;
	enum plan_goal next_goal;
	usec_t wanted_at;
	usec_t answered_at; /* the last reply to a read */
	usec_t resume_at;   /* the end of a pause between stages; 0 outside one */
	uint32_t stage;
	uint32_t awaited;
	struct timer timer;
	struct timer rebalance_timer;

	enum plan_goal goal;
	struct planner *planner; /* NULL unless a plan is being made */
	struct fabric *snapshot;
	struct plan *plan;
	struct error plan_error;

	usec_t plan_started_at;
	struct error failure; /* why the last plan failed; "" if it did not */

	/* What sm.view points to. */
	struct fabric *published_fabric;
	struct plan *published_plan;
	struct fabric *planned_fabric; /* what that was made for: the same, or an earlier one */
	bool plan_is_installed;
};

void converge_init(struct manager *m);
void converge_halt(struct manager *m);

/* Asks for a round. */
void converge_request(struct manager *m);
void converge_request_goal(struct manager *m, enum plan_goal goal);

/* After a reload that has changed 'rebalance' or 'rebalance_after'. */
void converge_restart_rebalance_timer(struct manager *m);

/* Stops the round under way as soon as that is safe, and asks for another. */
void converge_abandon(struct manager *m);

/* A switch has left, or lost its tables: abandons the round if that counts on it. */
void converge_lose_switch(struct manager *m, uint32_t node);

/* Has mastership and the round look at how things stand, soon. */
void converge_poke(struct manager *m);

/* A round starts when reads have ended, or when only stragglers are left. */
void converge_note_read(struct manager *m, const struct mad_reply *reply);
void converge_note_new_node(struct manager *m);
void converge_be_thorough(struct manager *m);

/* Sets and clears a flag; the round waits until all such flags are clear. */
void converge_await(struct manager *m, bool *flag);
void converge_release(struct manager *m, bool *flag);

/* Reads have gone on for very long without finding a new node. */
bool converge_reads_are_overdue(struct manager *m);

bool converge_is_quiet(struct manager *m);
