/*
 * How well tables spread the traffic between servers. The measure is like the effective bisection
 * bandwidth of Hoefler, Schneider and Lumsdaine (2008), but over random permutations.
 */
#pragma once

#include "routing/model/graph.h"

struct balance {
	/*
	 * The mean share of its line rate that a flow gets when each server sends to one other, at
	 * random, and a link is split evenly among its flows. 1 if there is no pair of servers.
	 */
	double bandwidth;
	uint32_t most_hops; /* the most trunks that one of those flows crossed */
};

/* The random patterns are the same for any tables on one fabric, so that results compare well. */
struct balance balance_measure(const struct graph *graph, const struct tables *tables);
