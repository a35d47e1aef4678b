/* Where planned tables differ from those installed. Every entry of a stale block does. */
#pragma once

#include "routing/model/graph.h"

struct differences {
	const struct graph *graph;
	const struct tables *old, *new;
	index_vec *vertices; /* by block: those at which it differs */
	uint64_t entry_count;
	uint64_t moved_count; /* of those, the entries that led somewhere */
};

/* If 'new' records which blocks were touched, only those are compared. */
void differences_find(struct differences *differences, const struct graph *graph,
		      const struct tables *old, const struct tables *new);
void differences_free(struct differences *differences);

/* A bit for each LID of a block whose entry differs at one switch. */
uint64_t differences_at(const struct differences *differences, uint32_t vertex, uint32_t block);
