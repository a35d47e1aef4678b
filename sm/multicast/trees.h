/*
 * Keeps each MLID's tree in step with its members and with the routes.
 *
 * Work goes in rounds: compute the trees that have changed, prune, graft, and answer the joins that
 * came before the round began. Joins that come during a round share the next.
 *
 * A new master does not know the members until they join again. So it inherits the trees that it
 * finds on running switches, and goes on serving their hosts for a period of grace.
 */
#pragma once

#include "routing/multicast.h"
#include "sm/sa/query.h"

/* IPoIB backs off to 16 s between tries, so this allows each host a few. */
#define INHERITANCE_GRACE MINUTE

struct tree {
	index_vec ports;     /* switch ports, ascending */
	index_vec inherited; /* the same, as found */
	bool dirty;
};

enum round_phase {
	ROUND_NONE,
	ROUND_COMPUTING,
	ROUND_PRUNING,
	ROUND_GRAFTING,
	ROUND_RAISING_TOP,
};

struct trees {
	VEC(struct tree) by_mlid; /* by offset from FIRST_MULTICAST_LID */
	uint16_t top;		  /* as last asked of the manager; 0 if never */
	bool routed;		  /* the view's routes are installed, and its trunks Active */
	bool round_wanted;
	enum round_phase phase;
	uint32_t next;	     /* the next tree to compute */
	usec_t top_deadline; /* when to stop waiting for a MulticastFDBTop that was raised */
	usec_t backoff;	     /* before the next try at writes that failed */
	struct query_list waiting, answering; /* joins for the next round, and for this one */
	struct timer step, retry, grace;
};

void trees_init(struct sa *sa);
void trees_clear(struct sa *sa);

/* What the manager tells its observers. */
void trees_published(struct sa *sa);
void trees_routed(struct sa *sa);
void trees_switch_reset(struct sa *sa, uint32_t node, bool was_running);

/* The groups or members of an MLID have changed. */
void trees_touch(struct sa *sa, uint32_t offset);

/* Parks a join, whose reply is ready, until the MLID's tree reaches the port. */
enum progress trees_await(struct query *query, uint32_t offset, uint32_t port);

void trees_request_round(struct sa *sa);
void trees_wake(struct sa *sa);
bool trees_are_idle(const struct sa *sa);

/* A switch port was found to forward this MLID. */
void trees_inherit(struct sa *sa, uint32_t offset, uint32_t port);
bool trees_is_inherited(const struct sa *sa, uint32_t offset);

/* Whether every host that the inherited tree reaches is in this partition. */
bool trees_may_belong_to(const struct sa *sa, uint32_t offset, uint16_t pkey);
