/*
 * The counter poller: reads the counters of every linked port, in rounds.
 *
 * It uses PortCountersExtended where the agent offers it. The narrow counters stick at their
 * maximum, so it clears each one that is three quarters full, and no other. A counter that has
 * fallen was cleared by someone else. Nothing is sent while the manager has work to do.
 */
#pragma once

#include "sm/sm.h"

enum counter {
	COUNTER_SYMBOL_ERRORS,
	COUNTER_RECOVERIES,
	COUNTER_LINK_DOWNS,
	COUNTER_RECEIVE_ERRORS,
	COUNTER_DISCARDS,
	COUNTER_INTEGRITY_ERRORS,
	COUNTER_OVERRUNS,
	ERROR_COUNTERS,

	COUNTER_TRANSMIT_WAIT = ERROR_COUNTERS,
	COUNTER_SENT_WORDS, /* these two are read at one end of each link */
	COUNTER_RECEIVED_WORDS,
	COUNTER_COUNT
};

enum {
	BYTES_PER_WORD = 4
};

/* Whether it rises because a cable damages packets. */
static inline bool counter_shows_damage(enum counter counter)
{
	return counter < ERROR_COUNTERS && counter != COUNTER_LINK_DOWNS &&
	       counter != COUNTER_DISCARDS;
}

struct port_counters {
	uint64_t last[COUNTER_COUNT];  /* as the port reported them */
	uint64_t total[COUNTER_COUNT]; /* the rise since we first read them */
	uint32_t inherited;	       /* symbol errors that were there at the first reading */
	usec_t inherited_at;
	uint32_t wait_rate; /* PortXmitWait ticks a second, between the last two readings */
	uint16_t known;	    /* a bit for each counter that 'last' holds */
	uint8_t misses;	    /* rounds in a row without an answer */
	usec_t read_at;
	float sent_rate, received_rate; /* bytes a second, between the last two readings */
	usec_t traffic_read_at;
};

struct counter_stats {
	uint64_t rounds; /* finished */
	uint64_t readings, failures, clears;
	usec_t round_finished_at; /* by env_now() */
};

/* A port's error counters have been read, 'interval' after the last time. */
typedef void errors_read_fn(void *context, uint32_t port, const uint64_t *rises, usec_t interval);

struct counters *counters_create(struct sm *sm, errors_read_fn *errors_read, void *context);
void counters_destroy(struct counters *counters);

/* NULL if the port was never polled. */
const struct port_counters *counters_of(const struct counters *counters, uint32_t port);

/* The share of a link's rate that its busier direction has carried lately; NAN if unknown. */
double counters_link_use(const struct counters *counters, uint32_t port);

/* Has every port read again without pauses. That is done when stats.rounds reaches the result. */
uint64_t counters_refresh(struct counters *counters);

const struct counter_stats *counters_stats(const struct counters *counters);
