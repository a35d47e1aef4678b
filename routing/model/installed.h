/*
 * What a plan must know of the installed tables: their turns, their dead ends and their load.
 *
 * Reading every entry costs far more than mending a cable. So where only trunks have changed since
 * the last plan was written, that plan's findings are carried over, and only the rows of switches
 * that have lost a trunk are read.
 */
#pragma once

#include "routing/model/survey.h"

struct installed_routes {
	const struct tables *tables;
	struct table_survey owned; /* of the LIDs that have a home */
	struct turns strays;	   /* of the others */
	uint32_t *loads;	   /* by channel, as load_count() gives for offset 0; or NULL */

	/* Then 'owned' has the strays' turns too, and may have some that are no longer taken. */
	bool is_recalled;
};

/* What a plan leaves for the next. Its graph has no fabric. */
struct route_memory {
	struct graph *graph;
	struct turns turns; /* all that its tables and trees take, and maybe more */
	uint32_t *loads;
};

void installed_survey(struct installed_routes *installed, const struct graph *graph,
		      const struct tables *tables);

/* The tables must be those of the memory. False, with nothing done, if more than trunks differ. */
bool installed_recall(struct installed_routes *installed, const struct graph *graph,
		      const struct tables *tables, const struct route_memory *memory);

/* Replaces what was recalled by a survey. */
void installed_make_exact(struct installed_routes *installed);

void installed_free(struct installed_routes *installed);
void route_memory_free(struct route_memory *memory);
