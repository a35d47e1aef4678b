#include "mad/retry.h"

#define FIRST_PAUSE (2 * MSEC)
#define REFUSAL_TIME (500 * MSEC)
#define MEMORY (2 * MINUTE)

enum {
	MAX_PAUSE_DOUBLINGS = 6,
	/* So that one slow reply, or a stall of our own, cannot use up the time. */
	MIN_REFUSALS = 6,
	MAX_LOSSES = 4,
	/* For requests that the engine sends only once. */
	MAX_SINGLE_LOSSES = 20,
};

static usec_t time_since(uint32_t then_ms, usec_t now)
{
	uint32_t elapsed_ms = (uint32_t)(now / MSEC) - then_ms;

	return elapsed_ms * MSEC;
}

usec_t retry_age(const struct retry *retry, usec_t now)
{
	return time_since(retry->first_ms, now);
}

void retry_restart(struct retry *retry)
{
	if (!retry->given_up)
		*retry = (struct retry){ 0 };
}

static enum retry_verdict weigh_loss(struct retry *retry, const struct attempt *attempt)
{
	unsigned limit = MAX_LOSSES;

	/* Where SMPs are often lost, a port needs more of them through no fault of its own. */
	if (attempt->request->attempts == 1)
		limit = MAX_SINGLE_LOSSES * mad_engine_tolerance(attempt->engine);
	if (++retry->losses < limit)
		return RETRY_AGAIN;
	retry->losses = limit - limit / 4; /* the next series is a quarter as long */
	retry->given_up = true;
	return RETRY_GIVE_UP;
}

static enum retry_verdict weigh_refusal(struct retry *retry, const struct attempt *attempt,
					usec_t now)
{
	usec_t pause = FIRST_PAUSE << MIN(retry->refusals, MAX_PAUSE_DOUBLINGS);

	if (retry->refusals < UINT8_MAX)
		retry->refusals++;
	if (retry->refusals >= MIN_REFUSALS && retry_age(retry, now) >= REFUSAL_TIME) {
		retry->given_up = true;
		return RETRY_GIVE_UP;
	}
	mad_engine_pause(attempt->engine, attempt->client, attempt->request, pause);
	return RETRY_PAUSED;
}

enum retry_verdict retry_weigh(struct retry *retry, struct attempt attempt)
{
	usec_t now = mad_engine_now(attempt.engine);

	if (attempt.request->tag != attempt.current_tag)
		return RETRY_STALE;
	if (attempt.outcome == MAD_WAITED)
		return RETRY_AGAIN;
	if (attempt.outcome == MAD_OK) {
		*retry = (struct retry){ 0 };
		return RETRY_SUCCEEDED;
	}
	if ((!retry->losses && !retry->refusals) || time_since(retry->last_ms, now) > MEMORY)
		*retry = (struct retry){ .first_ms = now / MSEC };
	retry->last_ms = now / MSEC;
	if (attempt.outcome == MAD_LOST)
		return weigh_loss(retry, &attempt);
	return weigh_refusal(retry, &attempt, now);
}
