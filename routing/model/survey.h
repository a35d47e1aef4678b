/*
 * One pass over forwarding tables, row by row, that finds the turns they take and their dead ends.
 * A forwarding loop is a cycle of turns, so tables with neither a cycle nor a dead end deliver
 * everything, and no route need be followed to show it.
 */
#pragma once

#include "routing/model/turns.h"

enum survey_scope {
	SURVEY_EVERYTHING, /* every LID, over every trunk */
	SURVEY_OWNED,	   /* the LIDs that have a home; a channel not usable is a dead end */
	SURVEY_UNOWNED,	   /* the other LIDs, over every trunk */
};

struct table_survey {
	struct turns turns;
	bool *broken;	      /* by LID with a home: some switch neither forwards nor delivers it */
	uint64_t dead_ends;   /* such entries */
	index_vec dead_ended; /* the vertices that have any, but for wrong deliveries */
};

void survey_take(struct table_survey *survey, const struct graph *graph,
		 const struct tables *tables, enum survey_scope scope);

/* Every trunk, and the LIDs that are marked. */
void survey_some(struct table_survey *survey, const struct graph *graph,
		 const struct tables *tables, const bool *marked);
void survey_free(struct table_survey *survey);
