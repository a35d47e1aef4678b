/*
 * Gives each server's LID a down path: the least used path between a top switch and its home. On a
 * full tree the down paths go round the top switches in a fixed cycle, and no two share a link.
 */
#pragma once

#include "routing/search/distance.h"

struct down_path {
	uint32_t lid;
	uint32_t first, end; /* in down paths.channels: those that lead down, the lowest first */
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
