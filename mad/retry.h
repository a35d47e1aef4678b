/*
 * What to do when a request has ended: the one policy for stale replies, pauses and giving up.
 *
 * A request that was lost has waited already, so it is repeated at once, and given up by count.
 * A refusal comes back in microseconds, so it is repeated after a pause that doubles, and given up
 * by the time that has passed. What has been given up stays so until it succeeds, or is left alone
 * for two minutes: a later attempt that fails is not worth the whole series again.
 */
#pragma once

#include "mad/engine.h"

/* The failures in a row of one job, such as reading one port. Zeroed, it has none. */
struct retry {
	uint32_t first_ms, last_ms; /* when they happened, on a clock that wraps */
	uint16_t losses;
	uint8_t refusals;
	bool given_up;
};

enum retry_verdict {
	RETRY_STALE, /* the reply is about an earlier state of things, and counts for nothing */
	RETRY_SUCCEEDED,
	RETRY_PAUSED, /* the request is still pending, and will come back as MAD_WAITED */
	RETRY_AGAIN,
	RETRY_GIVE_UP,
};

/* A request that has just come back to its client. */
struct attempt {
	struct mad_engine *engine;
	struct mad_client *client;
	const struct mad_request *request;
	enum mad_outcome outcome; /* make it MAD_REFUSED if the reply's contents are wrong */
	uint32_t current_tag;	  /* that a request made now would have */
};

enum retry_verdict retry_weigh(struct retry *retry, struct attempt attempt);

/* The job is done or void: forgets its failures, unless it was given up. */
void retry_restart(struct retry *retry);

/* How long ago the first failure was. */
usec_t retry_age(const struct retry *retry, usec_t now);
