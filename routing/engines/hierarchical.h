/*
 * Routes a tree in a few steps for each entry. Each server gets a down path, the least used path
 * from its leaf to a top switch, and every switch that can reach the down path on a shortest path
 * does so. Then each link down carries one destination, and on a full tree shift traffic never
 * contends.
 */
#pragma once

#include "routing/engines/draft.h"

void hierarchical_route(struct draft *draft);
