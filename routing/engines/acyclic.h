/*
 * The engines that assume no shape: acyclic, and minhop, which is the same search with any turn
 * allowed.
 *
 * Acyclic follows Nue (Domke, Hoefler and Matsuoka, 2016) on a single VL: it reserves the turns of
 * an escape tree, and then routes each destination within a CDG that never gains a cycle. The
 * ranking of turns that comes after is not part of Nue.
 */
#pragma once

#include "routing/engines/draft.h"

void acyclic_route(struct draft *draft);

/* Whether the fabric is small enough to rank its turns, which the best routes need. */
bool acyclic_can_rank(const struct graph *graph);
