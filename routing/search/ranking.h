/*
 * Ranks channels so that as much traffic as possible turns from a lower rank to a higher. Such
 * turns make no cycle, so a good ranking says which turns a mesh should be allowed.
 *
 * That is the weighted feedback arc set problem. The heuristic is the one known as sifting: each
 * channel in turn moves to its best place while the others stay.
 */
#pragma once

#include "routing/model/turns.h"

struct ranking;

/* The 'required' turns count as heavy traffic. 'place' gives each channel's rank at first. */
struct ranking *ranking_create(const struct turns *required, const uint32_t *place);
void ranking_free(struct ranking *ranking);

/* By channel. The array lasts as long as the ranking, and follows each fit. */
const double *ranking_ranks(const struct ranking *ranking);

/* Weighs the turns that routes to these LIDs take, and fits the ranks to them. */
void ranking_fit(struct ranking *ranking, const struct tables *tables, const index_vec *lids);

/* Adds the turns that had traffic at the last fit, and lead to a higher rank. */
void ranking_turns(const struct ranking *ranking, struct turns *turns);
