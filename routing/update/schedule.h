/*
 * Turns the difference between installed and planned tables into stages of block writes.
 *
 * The test of an order is that of Duato, Lysne, Pang and Pinkston (2005) for changing routes under
 * traffic: the old and new dependencies that can be present together must make no cycle.
 */
#pragma once

#include "routing/search/cdg.h"
#include "routing/update/writes.h"

struct write_schedule {
	write_stage_vec stages; /* at least one */
	table_block_vec interim;
	uint64_t routes_moved; /* entries that led somewhere, and now lead elsewhere */
};

/*
 * Fills in the schedule, whose vectors the caller then owns. 'taken' holds the turns of the wanted
 * tables and their multicast trees. The order never makes a forwarding loop, nor interrupts a
 * route. Returns false if old and new routes together might make a credit loop while it is written.
 */
bool schedule_writes(struct write_schedule *schedule, const struct tables *installed,
		     const struct tables *wanted, const struct cdg *cdg, const struct turns *taken);
