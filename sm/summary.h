/* What the operator is told: a line for each event, and a line for each convergence. */
#pragma once

#include "sm/sm.h"

struct manager;

struct summary {
	bool busy;	     /* something has happened since the last convergence */
	bool subnet_up;	     /* there has been one since the subnet was last discovered */
	bool config_checked; /* against the fabric */
	usec_t started_at;
	struct mad_counters counters_before;
	struct sm_stats stats_before;
	bool eventful;
	uint32_t events; /* since events_since */
	uint32_t left_out;
	usec_t events_since;
};

/* Something has happened that the next summary must cover. */
void summary_begin(struct manager *m);
void summary_end(struct manager *m);

/* Logs a change in the fabric. A flood of them is cut short, and counted. */
PRINTF_LIKE(3, 4) void summary_event(struct manager *m, int level, const char *format, ...);

void summary_link_up(struct manager *m, uint32_t port);
void summary_note_plan(struct manager *m, const struct plan *plan, const struct plan *previous);
