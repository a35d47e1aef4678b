/* The entries of all switches for one LID, as channels: where they lead, and what they carry. */
#pragma once

#include "routing/model/turns.h"

/* Hop counts of routes that do not arrive. */
#define HOPS_LOST (NONE - 1)
#define HOPS_LOOP (NONE - 2)

struct column {
	const struct graph *graph;
	uint32_t home; /* the vertex that delivers the LID; NONE if none does */
	uint32_t *out; /* by vertex: a channel, or NONE */

	/* Set by column_follow(). */
	uint32_t *hops;	 /* by vertex */
	uint32_t *order; /* every vertex; each after its next hop, unless they are in a loop */

	uint32_t *scratch;
};

void column_init(struct column *column, const struct graph *graph);
void column_free(struct column *column);
void column_read(struct column *column, const struct tables *tables, uint32_t lid);

/* Follows every switch's route to its end, in time proportional to the number of switches. */
void column_follow(struct column *column);

/* The same for some switches, whose routes lead to no others. 'order' then has only these. */
void column_follow_some(struct column *column, const index_vec *vertices);

void column_add_turns(const struct column *column, struct turns *turns);

static inline bool column_arrives(const struct column *column, uint32_t vertex)
{
	return column->hops[vertex] < HOPS_LOOP;
}
