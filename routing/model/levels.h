/* The level of each switch, counting up from the leaves, and whether they make a tree. */
#pragma once

#include "routing/model/graph.h"

struct levels {
	uint32_t *of; /* by vertex */
	uint32_t top;
	bool from_roots;       /* the configured roots say that it is a tree */
	uint32_t trunks;       /* between different switches */
	uint32_t level_trunks; /* those that join two switches of one level */
};

/* The graph must be connected. Excluded trunks count, so that a drain changes no level. */
void levels_find(struct levels *levels, const struct graph *graph);

/* The same, by the distance from some top switches. */
void levels_count_down(struct levels *levels, const struct graph *graph, const index_vec *roots);

bool levels_make_tree(const struct levels *levels);

/* Whether nearly all servers are on leaves, and no farther apart than up and down again. */
bool levels_are_plain(const struct levels *levels, const struct graph *graph);

void levels_free(struct levels *levels);
