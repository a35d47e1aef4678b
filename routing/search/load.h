/*
 * How many routes between servers cross each channel. The counts follow the tables as they change,
 * one LID at a time, so that each LID can be routed against the load of all the others.
 */
#pragma once

#include "routing/model/graph.h"

struct load {
	const struct graph *graph;
	const struct tables *tables;
	uint32_t *routes; /* by channel */

	/* By vertex, for the LIDs of one block: routes that have come this far. 0 between calls. */
	uint32_t (*waiting)[LIDS_PER_BLOCK];
	uint64_t *waiting_lids; /* by vertex: a bit for each LID that has routes waiting */
	uint32_t *queue;
};

void load_init(struct load *load, const struct graph *graph, const struct tables *tables);
void load_free(struct load *load);

/* Counts afresh, for the servers' LIDs at one offset from their base. */
void load_count(struct load *load, uint32_t offset);
