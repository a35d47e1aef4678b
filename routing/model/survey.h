/*
 * One pass over forwarding tables, row by row, that finds the turns they take and their dead ends.
 * A forwarding loop is a cycle of turns, so tables with neither a cycle nor a dead end deliver
 * everything, and no route need be followed to show it.
 */
#pragma once

#include "routing/model/turns.h"

enum survey_scope {
	SURVEY_EVERYTHING,
	SURVEY_OWNED,	/* the LIDs that have a home */
	SURVEY_UNOWNED, /* the others */
};

struct table_survey {
	struct turns turns;
	bool *broken;	      /* by LID with a home: some switch neither forwards nor delivers it */
	uint64_t dead_ends;   /* such entries */
	index_vec dead_ended; /* the vertices that have any, but for wrong deliveries */
};

/* It has found nothing. */
void survey_init(struct table_survey *survey, const struct graph *graph);
void survey_copy(struct table_survey *to, const struct table_survey *from);

/* Counts the entries of one switch that name this port among the dead ends. */
void survey_add_dead_ends(struct table_survey *survey, const struct tables *tables, uint32_t vertex,
			  uint8_t port);

void survey_take(struct table_survey *survey, const struct graph *graph,
		 const struct tables *tables, enum survey_scope scope);

/* Of the LIDs that are marked. */
void survey_some(struct table_survey *survey, const struct graph *graph,
		 const struct tables *tables, const bool *marked);
void survey_free(struct table_survey *survey);
