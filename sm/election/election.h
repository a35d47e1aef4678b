/*
 * Who is master. The higher priority wins, then the lower GUID.
 *
 * Every doubt leads back through discovery, which writes nothing, to an election. A standby asks
 * the master four times a second. If it is silent, the standby asks the master's port: IsSM still
 * set means busy, and earns a long wait; anything else means dead.
 *
 *	state		on					goes to
 *	STARTING	the first tick				DISCOVERING
 *	DISCOVERING	all is read; a master, or a better one	STANDBY
 *	DISCOVERING	all is read; a master has come and gone	DISCOVERING, afresh
 *	DISCOVERING	all is read; nobody better		CALLING_ROLL
 *	CALLING_ROLL	the answers				STANDBY, as above; or ELECTED
 *	ELECTED		at once					MASTER, with what has been read
 *	STANDBY		whom we follow is gone, or no master	DISCOVERING; see also sm/takeover.h
 *	STANDBY		the master disables us			DISABLED, until it enables us
 *	MASTER		a better master; or, once converged,	STANDBY, and we hand over
 *			a better standby
 *	MASTER		a worse or a silent master		CONTESTED: nothing is written
 *	CONTESTED	it has given way, or is given up on	MASTER, afresh
 *	MASTER		SMPs may have gone astray		MASTER, afresh
 *	MASTER		the process was stopped for long	DISCOVERING
 *	any		a handover comes			MASTER, afresh or warm
 *	any		our own port fails			WAITING, and then DISCOVERING
 *	any		a clean stop				RETIRED
 */
#pragma once

#include "sm/election/peers.h"

/* The attribute modifier of a Set of SMInfo. */
enum sm_command {
	SM_COMMAND_HANDOVER = 1,
	SM_COMMAND_ACKNOWLEDGE,
	SM_COMMAND_DISABLE,
	SM_COMMAND_STANDBY,
	SM_COMMAND_DISCOVER,
};

struct role_change {
	enum sm_state from, to;
	bool halts;  /* all reading and writing must stop; else we have just won the election */
	bool afresh; /* and the subnet must then be forgotten, and discovered again */
	bool yields; /* to a standby, which has yet to tell the hosts */
};

/* A halt replaces discovery and the peers: the callback passes the new ones to election_use(). */
typedef void role_changed_fn(void *context, struct role_change change);

/* Its first tick, from a timer, begins discovery. */
struct election *election_create(const struct core *core, role_changed_fn *changed, void *context);
void election_destroy(struct election *election);

void election_use(struct election *election, struct discovery *discovery, struct peers *peers);

/* Acts on what has been learnt. Only ever called straight from a timer. */
void election_review(struct election *election);

/* As master, forgets the subnet and reads it again. Also only from a timer. */
void election_start_afresh(struct election *election);

/* Each stops all writing at once, and is acted on at the next review. 'reason' must last. */
void election_note_misled(struct election *election, const char *reason);
void election_note_own_port_failed(struct election *election, const char *reason);

/* There may be a manager at or beyond this port. It is looked into unless we only stand by. */
void election_hint(struct election *election, uint32_t port);

/* Our priority has changed. */
void election_reconsider(struct election *election);

/* A Set of SMInfo from a trusted manager. False if it makes no sense in our state. */
bool election_obey(struct election *election, enum sm_command command, const uint8_t *sender);

/* Our own SMInfo, with the key zero. */
void election_own_info(const struct election *election, uint8_t *info);

/* The manager that we stand by to; NULL if we do not. */
const struct sm_peer *election_leader(const struct election *election);

/* Gives mastership to the standby with this port GUID, or to the best one if it is 0. */
bool election_hand_over(struct election *election, uint64_t guid, struct error *error);

/* A master that is about to stop hands over to the best manager, even one that seems unfit. */
void election_yield(struct election *election);

/* For a clean stop: hands over if there is a standby, and calls back, soon, from the loop. */
void election_retire(struct election *election, void (*retired)(void *context), void *context);
