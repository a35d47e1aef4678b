/*
 * Keeps each MLID's tree in step with its members and with the routes. MLIDs are given as offsets.
 *
 * Work goes in rounds, and changes that come during one share the next:
 *
 *	phase		its work				goes to
 *	IDLE							COMPUTING, when a round is wanted
 *	COMPUTING	the trees that have changed		PRUNING
 *	PRUNING		takes ports out of the tables		GRAFTING
 *	GRAFTING	puts ports in				RAISING_TOP
 *	RAISING_TOP	waits for MulticastFDBTop		IDLE
 *	any		a switch is reset			IDLE
 *
 * Trees and unicast routes must make no credit loop together, so the planner is told what the
 * switches hold, and the trees stand still from then until the new routes are written. Before
 * those writes, a new plan may have some ports taken out:
 *
 *	WITHDRAWING	the trees, if the old ones are in the way	CLEARING
 *	CLEARING	prunes, or only wipes tables that are unknown	IDLE
 *
 * A new master may not know the members until they join again. So it inherits the trees that it
 * finds on running switches, and goes on serving their hosts for a period of grace.
 */
#pragma once

#include "routing/multicast.h"
#include "sm/multicast/mlids.h"
#include "sm/subnet/core.h"

/* IPoIB backs off to 16 s between tries, so this allows each host a few. */
#define INHERITANCE_GRACE MINUTE

typedef VEC(struct multicast_member) member_vec;

struct tree_events {
	/* The switches' tables are known, so MLIDs may be given out. Comes before each round. */
	void (*ready)(void *context);
	void (*round_began)(void *context);
	void (*list_members)(void *context, uint32_t offset, member_vec *members);
	void (*set_top)(void *context, uint16_t mlid);
	void (*round_ended)(void *context);
};

struct trees *trees_create(const struct core *core, const struct tree_events *events,
			   void *context);
void trees_destroy(struct trees *trees);

/* News from the rest of the manager. */
void trees_published(struct trees *trees, bool has_new_plan);
void trees_routed(struct trees *trees);
void trees_switch_reset(struct trees *trees, uint32_t node, bool was_running);
void trees_audit(struct trees *trees, uint32_t node);

/* No round begins from now until a plan is published. The agenda is woken as the last one ends. */
void trees_hold(struct trees *trees);
bool trees_are_still(struct trees *trees);

/* Once they are, for plan_request.multicast_ports. */
void trees_describe(const struct trees *trees, index_vec *ports);

/* The round has ended with no new plan. */
void trees_release(struct trees *trees);

/* The groups or members of an MLID have changed. */
void trees_touch(struct trees *trees, uint32_t offset);

void trees_request_round(struct trees *trees);

/* Whether the view's routes are installed, and its trunks Active. */
bool trees_are_routed(const struct trees *trees);
bool trees_are_idle(const struct trees *trees);

/* Whether an end port's own switch holds the MLID's tree, whatever trouble there is elsewhere. */
bool trees_reach(const struct trees *trees, uint32_t offset, uint32_t port);

/* How many MLIDs the smallest table holds, and how many have ever had a tree. */
uint32_t trees_capacity(const struct trees *trees);
uint32_t trees_count(const struct trees *trees);

/* One block as the switch surely holds it, in the form of the attribute. */
void trees_get_block(const struct trees *trees, uint32_t switch_index, unsigned block,
		     unsigned position, uint8_t *data);

bool trees_is_inherited(const struct trees *trees, uint32_t offset);

/* Whether every host that the inherited tree reaches is in this partition. */
bool trees_may_belong_to(const struct trees *trees, uint32_t offset, uint16_t pkey);
