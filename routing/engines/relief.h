/*
 * Takes routes off trunks that run too slowly for the share that they carry. The previous plan
 * shows which have become slower, but a new manager has only the load to go by. Our own plans make
 * that same test of the load, so that a new manager finds nothing more to move in ours.
 */
#pragma once

#include "routing/engines/draft.h"

/* Every LID must be sound. */
void relieve_slow_trunks(struct draft *draft);

/* Lists the usable channels whose ends are also joined by a path of far faster ones. */
void find_crawling_trunks(const struct graph *graph, index_vec *crawling);
