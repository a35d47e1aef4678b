/*
 * Ranks channels so that as much traffic as possible turns from a lower rank to a higher. Such
 * turns make no cycle, so a good ranking says which turns a mesh should be allowed.
 */
#pragma once

#include "routing/model/turns.h"
#include "util/hash.h"

struct ranking {
	const struct turns *required; /* these outweigh any traffic */
	double *rank;		      /* by channel */
	float *demand;		      /* by channel, then by slot at its far end */
	struct rng rng;
};

/* 'place' gives each channel's rank at first. */
void ranking_init(struct ranking *ranking, const struct turns *required, const uint32_t *place);
void ranking_free(struct ranking *ranking);

/* Weighs the turns that routes to these LIDs take, and fits the ranks to them. */
void ranking_fit(struct ranking *ranking, const struct tables *tables, const index_vec *lids);

/* Adds those of the turns weighed that rise. */
void ranking_turns(const struct ranking *ranking, struct turns *turns);
