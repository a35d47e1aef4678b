/*
 * Sets of turns. A turn is a channel and one that leaves its far end; a packet that takes it holds
 * a buffer of the first while it waits for the second. A cycle of turns is a credit loop.
 *
 * Such a set is the channel dependency graph of Dally and Seitz (1987): channels are its vertices,
 * and turns its edges.
 */
#pragma once

#include "routing/model/graph.h"

struct turns {
	const struct graph *graph;
	uint32_t words; /* for each channel */
	uint64_t *bits; /* for each channel, the slots at its far end */
};

void turns_init(struct turns *turns, const struct graph *graph);
void turns_copy(struct turns *to, const struct turns *from);
void turns_clear(struct turns *turns);
void turns_free(struct turns *turns);
void turns_merge(struct turns *to, const struct turns *from);
void turns_intersect(struct turns *to, const struct turns *with);
bool turns_contain(const struct turns *all, const struct turns *some);

/* Takes out the turns into a channel and out of it. */
void turns_drop_channel(struct turns *turns, uint32_t channel);

/* Adds every turn from one of the channels into another, but for going back over the same trunk. */
void turns_add_tree(struct turns *turns, const index_vec *channels);

/*
 * True if there is no cycle. If 'order' is given, it gets every channel, each before those that it
 * turns into, as far as cycles permit. If 'cycle' is given, it gets the channels of one.
 */
bool turns_sort(const struct turns *turns, uint32_t *order, index_vec *cycle);

/* Whether both together make no cycle. */
bool turns_fit(const struct turns *some, const struct turns *others);

static inline uint64_t *turns_from(const struct turns *turns, uint32_t in)
{
	return turns->bits + (size_t)in * turns->words;
}

static inline uint32_t turns_first_out(const struct turns *turns, uint32_t in)
{
	return turns->graph->vertices[turns->graph->channels[in].to].first;
}

static inline bool turns_has(const struct turns *turns, uint32_t in, uint32_t out)
{
	return bit_test(turns_from(turns, in), out - turns_first_out(turns, in));
}

static inline void turns_add(struct turns *turns, uint32_t in, uint32_t out)
{
	bit_set(turns_from(turns, in), out - turns_first_out(turns, in));
}

/* The first channel, from 'start' on, that 'in' turns into; or NONE. */
static inline uint32_t turns_next(const struct turns *turns, uint32_t in, uint32_t start)
{
	uint32_t first = turns_first_out(turns, in);
	uint32_t slot = start > first ? start - first : 0;

	for (; slot / 64 < turns->words; slot = (slot | 63) + 1) {
		uint64_t rest = turns_from(turns, in)[slot / 64] >> slot % 64;

		if (rest)
			return first + slot + __builtin_ctzll(rest);
	}
	return NONE;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define turns_foreach(out, turns, in)                              \
	for (uint32_t out = turns_next(turns, in, 0); out != NONE; \
	     out = turns_next(turns, in, out + 1))
/* NOLINTEND(bugprone-macro-parentheses) */
