/*
 * The latest lines that masters have logged. Each takes the place of the oldest, so nothing is ever
 * removed. A line of the file is a place, a date, a level, a manager's port GUID and a text.
 */
#pragma once

#include "sm/state/state.h"

enum {
	CHRONICLE_SIZE = 4096,
	MAX_EVENT_LENGTH = 1024,
};

struct logged_event {
	usec_t date;
	int level;
	uint64_t manager;
	char *text; /* NULL in a place that is empty */
};

struct chronicle {
	struct logged_event places[CHRONICLE_SIZE];
};

extern const struct state_document events_document;

struct chronicle *chronicle_of(const struct state *state);

/* The first place that is empty, or else that of the oldest event. */
uint32_t chronicle_next_place(const struct chronicle *chronicle);

/* Makes 'to' a copy that is safe to print. */
void logged_event_set(struct logged_event *to, const struct logged_event *from);
