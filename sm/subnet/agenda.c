#include "sm/subnet/agenda.h"

/* Reads that never end, as in a trap storm, delay a round for no longer than this. */
#define LONGEST_WAIT SECOND
#define LONGEST_WAIT_FOR_ALL (30 * SECOND)

enum round_progress {
	NO_ROUND,
	ROUND_RUNNING,
	ROUND_ABANDONED,
};

struct postings {
	bool busy;
	bool has_settled;
	bool names_matter;
	bool round_wanted;
	enum round_progress progress;
	uint32_t awaited;

	bool waits_for_all_reads;
	usec_t waiting_since;
	usec_t answered_at; /* the last reply to a read */
};

struct agenda {
	struct env *env;
	struct agenda_hooks hooks;
	struct timer timer;
	VEC(const struct mad_client *) readers;
	struct postings posted;
};

static void woken(struct timer *timer)
{
	struct agenda *agenda = container_of(timer, struct agenda, timer);

	agenda->hooks.review(agenda->hooks.context);
}

struct agenda *agenda_create(struct env *env, struct agenda_hooks hooks)
{
	struct agenda *agenda = xmalloc(sizeof(*agenda));

	*agenda = (struct agenda){ .env = env, .hooks = hooks, .timer.fire = woken };
	agenda_clear(agenda);
	return agenda;
}

void agenda_destroy(struct agenda *agenda)
{
	env_timer_stop(agenda->env, &agenda->timer);
	vec_free(&agenda->readers);
	free(agenda);
}

void agenda_clear(struct agenda *agenda)
{
	env_timer_stop(agenda->env, &agenda->timer);
	agenda->posted = (struct postings){ .waits_for_all_reads = true,
					    .waiting_since = env_now(agenda->env) };
}

void agenda_wake_at(struct agenda *agenda, usec_t when)
{
	env_timer_start_by(agenda->env, &agenda->timer, when);
}

void agenda_wake(struct agenda *agenda)
{
	agenda_wake_at(agenda, env_now(agenda->env));
}

void agenda_note_news(struct agenda *agenda)
{
	agenda_wake(agenda);
	if (agenda->posted.busy)
		return;
	agenda->posted.busy = true;
	agenda->hooks.became_busy(agenda->hooks.context);
}

void agenda_note_new_name(struct agenda *agenda)
{
	if (agenda->posted.names_matter)
		agenda_note_news(agenda);
}

bool agenda_is_busy(const struct agenda *agenda)
{
	return agenda->posted.busy;
}

void agenda_settle(struct agenda *agenda, bool with_alarm)
{
	agenda->posted.busy = false;
	agenda->posted.has_settled = true;
	agenda->posted.names_matter = with_alarm;
}

bool agenda_has_settled(const struct agenda *agenda)
{
	return agenda->posted.has_settled;
}

void agenda_request_round(struct agenda *agenda)
{
	if (agenda->posted.round_wanted)
		return;
	agenda->posted.round_wanted = true;
	agenda->posted.waiting_since = env_now(agenda->env);
	agenda_note_news(agenda);
}

void agenda_abandon_round(struct agenda *agenda)
{
	if (agenda->posted.progress == ROUND_RUNNING)
		agenda->posted.progress = ROUND_ABANDONED;
	agenda_request_round(agenda);
	agenda_wake(agenda);
}

bool agenda_wants_round(const struct agenda *agenda)
{
	return agenda->posted.round_wanted;
}

bool agenda_round_is_abandoned(const struct agenda *agenda)
{
	return agenda->posted.progress == ROUND_ABANDONED;
}

void agenda_begin_round(struct agenda *agenda)
{
	agenda->posted.progress = ROUND_RUNNING;
	agenda->posted.round_wanted = false;
	agenda->posted.waits_for_all_reads = false;
}

void agenda_end_round(struct agenda *agenda)
{
	agenda->posted.progress = NO_ROUND;
}

void agenda_await(struct agenda *agenda, bool *flag)
{
	if (!*flag)
		agenda->posted.awaited++;
	*flag = true;
}

void agenda_release(struct agenda *agenda, bool *flag)
{
	if (!*flag)
		return;
	*flag = false;
	if (!--agenda->posted.awaited)
		agenda_wake(agenda);
}

bool agenda_awaits_any(const struct agenda *agenda)
{
	return agenda->posted.awaited;
}

void agenda_add_reader(struct agenda *agenda, const struct mad_client *client)
{
	vec_push(&agenda->readers, client);
}

void agenda_remove_reader(struct agenda *agenda, const struct mad_client *client)
{
	for (uint32_t i = agenda->readers.count; i--;)
		if (agenda->readers.at[i] == client)
			vec_remove(&agenda->readers, i);
}

bool agenda_is_reading(const struct agenda *agenda)
{
	vec_foreach(reader, &agenda->readers)
		if ((*reader)->pending)
			return true;
	return false;
}

void agenda_note_read(struct agenda *agenda, const struct mad_reply *reply)
{
	if (reply->outcome != MAD_LOST)
		agenda->posted.answered_at = env_now(agenda->env);
	if (!agenda_is_reading(agenda))
		agenda_wake(agenda);
}

void agenda_note_more_to_read(struct agenda *agenda)
{
	agenda->posted.waiting_since = env_now(agenda->env);
}

void agenda_wait_for_all_reads(struct agenda *agenda)
{
	agenda->posted.waits_for_all_reads = true;
}

/* A read that is slow to be answered is a straggler: it will ask for a round of its own. */
usec_t agenda_reads_deadline(const struct agenda *agenda, const struct mad_pacing *pacing)
{
	const struct postings *posted = &agenda->posted;
	usec_t last_progress = MAX(posted->answered_at, posted->waiting_since);
	usec_t silence = pacing->timeout, longest = LONGEST_WAIT;

	if (posted->waits_for_all_reads) {
		silence = pacing->timeout << (pacing->retries + 1);
		longest = LONGEST_WAIT_FOR_ALL;
	}
	return MIN(last_progress + silence, posted->waiting_since + longest);
}

bool agenda_reads_are_overdue(const struct agenda *agenda)
{
	return env_now(agenda->env) - agenda->posted.waiting_since > LONGEST_WAIT_FOR_ALL;
}
