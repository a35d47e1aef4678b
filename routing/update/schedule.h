/*
 * Turns the difference between installed and planned tables into stages of block writes.
 *
 * The test of an order is that of Duato, Lysne, Pang and Pinkston (2005) for changing routes under
 * traffic: the old and new dependencies that can be present together must make no cycle. The plain
 * order of update_order.h is tried first, unless the change is large and two_pass.h can order it.
 * The last resort is stepwise.h.
 */
#pragma once

#include "routing/model/differences.h"
#include "routing/search/cdg.h"
#include "routing/search/updown.h"
#include "routing/update/writes.h"

struct schedule_request {
	const struct differences *differences;
	const struct cdg *cdg;			   /* that the planned tables keep to */
	const struct updown *updown;		   /* that it comes from, or NULL */
	const struct turns *old_turns, *old_trees; /* unicast and multicast; more does no harm */
	const struct turns *new_turns,
		*new_trees; /* likewise, but the first has both, and no cycle */
	bool may_pause;
	bool may_loop; /* the configuration allows it */
};

enum schedule_outcome {
	SCHEDULE_SAFE,
	SCHEDULE_AMID_LOOP, /* the installed tables hold a credit loop, or one is allowed */
	SCHEDULE_NONE,	    /* there is no safe order that pauses nothing */
};

/* Fills in the schedule, unless there is none. No order makes a forwarding loop. */
enum schedule_outcome schedule_writes(struct write_schedule *schedule,
				      const struct schedule_request *request);
