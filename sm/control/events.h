/*
 * The latest lines that this manager and its masters have logged, in a ring, in the order in which
 * we learned of them. A master stores its own.
 */
#pragma once

#include "sm/sm.h"
#include "sm/state/chronicle.h"

struct events {
	struct sm *sm;
	struct logged_event ring[CHRONICLE_SIZE];
	uint64_t count; /* ever added; events are numbered from 0 */

	bool is_stored[CHRONICLE_SIZE];	    /* by place in the ring */
	usec_t known_dates[CHRONICLE_SIZE]; /* by place in the chronicle: what the ring has had */
	uint64_t first_unstored;
	struct timer timer;
};

/* For a zeroed one. */
void events_start(struct events *events, struct sm *sm);

/* Stores what has not been yet. */
void events_stop(struct events *events);

void events_add(struct events *events, int level, const char *text);

/* Takes in what is new in the stored chronicle. */
void events_catch_up(struct events *events);

/* The number of the oldest event that is still kept. */
static inline uint64_t events_oldest(const struct events *events)
{
	return events->count - MIN(events->count, CHRONICLE_SIZE);
}

static inline const struct logged_event *events_at(const struct events *events, uint64_t number)
{
	assert(number >= events_oldest(events) && number < events->count);
	return &events->ring[number % CHRONICLE_SIZE];
}
