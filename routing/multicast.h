/*
 * Multicast trees that add no credit loop to a plan's unicast routes, nor to each other.
 *
 * Each is a spanning tree of the plan, pruned to the group's members. The turns of the whole
 * spanning trees were verified with the unicast routes, so any part of one is safe.
 */
#pragma once

#include "routing/plan.h"

struct multicast_member {
	uint32_t port; /* an end port; one that is not attached is passed over */
	bool receives; /* false for one that only sends */
};

/*
 * Appends the switch ports that must forward one multicast LID, in ascending order. 'fabric' is
 * the one that the plan was made for, but for hosts that have left. It is cheap enough for the
 * loop, and needs no new plan. For one plan and LID, more members only add ports.
 */
void multicast_tree(const struct plan *plan, const struct fabric *fabric, uint16_t mlid,
		    const struct multicast_member *members, uint32_t count, index_vec *ports);

/* For planning: adds the turns of trees that are given as in plan_request.multicast_ports. */
struct turns;
void multicast_add_turns(const index_vec *ports, struct turns *trees);
