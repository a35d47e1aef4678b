/* The engines that assume no shape: acyclic, and minhop, which is the same with no CDG. */
#pragma once

#include "routing/engines/draft.h"

void acyclic_route(struct draft *draft);

/* Whether the fabric is small enough for its turns to be ranked, which the best routes need. */
bool acyclic_can_rank(const struct graph *graph);
