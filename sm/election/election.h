/*
 * Who is master. The higher priority wins, then the lower GUID.
 *
 * Every doubt leads back through discovery, which writes nothing, to an election. A standby asks
 * the master four times a second. If it is silent, the standby asks the master's port: IsSM still
 * set means busy, and earns a long wait; anything else means dead. A master that finds another
 * stops writing until one of the two has given way.
 */
#pragma once

#include "mad/engine.h"
#include "sm/election/sm_info.h"
#include "util/log.h"

struct mastership {
	uint64_t guid; /* of our port; 0 until it has answered */
	struct timer tick;
	usec_t ticked_at;
	uint32_t ticks;
	unsigned stalls; /* since we last converged */

	bool restarting; /* halted, or about to be, until it is time to discover again */
	usec_t restarted_at;
	bool isolation_logged;
	bool roll_called;
	bool succeeding; /* we have seen the master die, so the election need not be cautious */

	/* See mastership_doubt_all(). */
	const char *doubt; /* NULL if there is none */
	usec_t doubted_at; /* when one was last acted on */
	unsigned doubts;   /* close together */

	uint64_t followed;	 /* as standby */
	usec_t followed_since;	 /* when it last gave us reason to */
	usec_t leaderless_since; /* 0 while there is a master */
	uint64_t announced;	 /* whom the log last named as master */
	struct map given_up;	 /* GUIDs of managers that we have waited for long enough */
	bool has_reigned;

	usec_t suspended_since; /* 0 unless we are master and have a rival */

	/* A better manager that handed over to us on purpose does not get it straight back. */
	uint64_t giver;
	uint32_t giver_activity;
	usec_t no_handover_until;
	struct mad_client commander;
	struct log_limit refusals;

	bool retiring;
	void (*retired)(void *context);
	void *retired_context;
};

void mastership_init(struct manager *m);
void mastership_free(struct manager *m);

/* Cancels a handover that is on its way. */
void mastership_halt(struct manager *m);

/* As master, forgets the subnet and reads it again. */
void mastership_start_afresh(struct manager *m);

/*
 * SMPs may have reached the wrong nodes, or another manager has written here. There is no telling
 * what else is not as we believe, so the subnet will be read afresh. 'reason' must last.
 */
void mastership_doubt_all(struct manager *m, const char *reason);

/* Acts on what has been learnt. Only ever called straight from a timer. */
void mastership_review(struct manager *m);

bool mastership_may_write(struct manager *m);

/* Our own port is of no use, for this reason: stops being master, and starts over. */
void mastership_isolated(struct manager *m, const char *reason);

/* A Set of SMInfo from a trusted manager. False if it makes no sense in our state. */
bool mastership_command(struct manager *m, enum sm_command command, const uint8_t *sender);
