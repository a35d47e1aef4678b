/*
 * Gives each server's LID a dedicated down path: the least used path from a top switch to its home.
 * On a full tree these go round the top switches in a fixed cycle, as in D-mod-K, and no two share
 * a link.
 */
#pragma once

#include "routing/search/distance.h"

struct down_path {
	uint32_t lid;
	uint32_t first, end; /* in down_paths.channels: those that lead down, the lowest first */
};

struct down_paths {
	/* By offset, then such that the servers of a subtree are together. */
	VEC(struct down_path) list;
	index_vec channels;
};

/* It passes over the LIDs whose home is too far. */
void down_paths_choose(struct down_paths *down_paths, const struct distances *distances,
		       const struct levels *levels);
void down_paths_free(struct down_paths *down_paths);
