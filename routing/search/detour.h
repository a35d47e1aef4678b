/* Gives one switch a path of its own to one LID, within the allowed turns. */
#pragma once

#include "routing/search/cdg.h"

#define MOVE_COST 0.01F /* of an entry that changes, since other traffic moves with it */

/* What a channel costs the flows in hand. */
typedef float channel_cost_fn(const void *context, uint32_t channel);

struct detours *detours_create(struct tables *tables, struct cdg *cdg, channel_cost_fn *cost,
			       const void *context);
void detours_free(struct detours *detours);

/* Turns to a LID that has a home. No entry is held. */
void detours_begin(struct detours *detours, uint32_t lid);

/* Later detours to this LID leave the switch's route as it is. */
void detours_hold(struct detours *detours, uint32_t vertex);

/* Moves the switch to the cheapest of its shortest paths, if that saves anything. */
bool detours_improve(struct detours *detours, uint32_t vertex);

/* Moves it to a path that leads to the LID's home. False if that would take a forbidden turn. */
bool detours_take(struct detours *detours, const index_vec *channels);

/* The channels that have been weighed so far. */
uint64_t detours_steps(const struct detours *detours);
