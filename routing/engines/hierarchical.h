/*
 * Routes a tree in a few steps for each entry. Each server gets a dedicated down path, the least
 * used one from a top switch to its leaf, and every switch that can join that path on a shortest
 * route does so. Then each link down carries one destination, and on a full tree shift traffic
 * never contends.
 *
 * That is the aim of D-mod-K (Zahavi, 2010), but the paths come from counts of use and not from a
 * formula, so that any tree will do. Up* / Down* keeps the routes free of credit loops.
 */
#pragma once

#include "routing/engines/draft.h"

void hierarchical_route(struct draft *draft);

/* The same, within the up/down order that the draft has already. */
void hierarchical_route_in_order(struct draft *draft);

/* Roughly what that costs, in channels weighed. */
double hierarchical_steps(const struct graph *graph);
