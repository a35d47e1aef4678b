/*
 * What is left to do. The lower parts of the manager post here, instead of calling the round or
 * the election. The agenda then wakes those from a timer, when nothing else is half done.
 *
 * The subnet has converged when the agenda is not busy. Any news makes it busy, and only
 * agenda_settle() ends that, once all is quiet.
 */
#pragma once

#include "mad/engine.h"

struct agenda_hooks {
	void (*became_busy)(void *context);
	void (*review)(void *context); /* straight from the timer */
	void *context;
};

struct agenda *agenda_create(struct env *env, struct agenda_hooks hooks);
void agenda_destroy(struct agenda *agenda);

/* Forgets all that was posted. The next round will wait for every read. */
void agenda_clear(struct agenda *agenda);

void agenda_wake(struct agenda *agenda);
void agenda_wake_at(struct agenda *agenda, usec_t when);

/* Something has changed that needs no round, but that the alarms must be reviewed for. */
void agenda_note_news(struct agenda *agenda);

/* A node has a new name. That is news only while there is an alarm, which may name it. */
void agenda_note_new_name(struct agenda *agenda);

bool agenda_is_busy(const struct agenda *agenda);
void agenda_settle(struct agenda *agenda, bool with_alarm);

/* Whether it has settled at any time since it was cleared. */
bool agenda_has_settled(const struct agenda *agenda);

/* Rounds. */

void agenda_request_round(struct agenda *agenda);

/* Stops the round under way as soon as that is safe, and asks for another. */
void agenda_abandon_round(struct agenda *agenda);

bool agenda_wants_round(const struct agenda *agenda);
bool agenda_round_is_abandoned(const struct agenda *agenda);
void agenda_begin_round(struct agenda *agenda);
void agenda_end_round(struct agenda *agenda);

/* Each sets or clears a flag of the caller's. The round goes on only when all such are clear. */
void agenda_await(struct agenda *agenda, bool *flag);
void agenda_release(struct agenda *agenda, bool *flag);
bool agenda_awaits_any(const struct agenda *agenda);

/* Reads. A round starts when they have ended, or when only stragglers are left. */

/* Rounds and elections wait for this client's requests. Its callback calls agenda_note_read(). */
void agenda_add_reader(struct agenda *agenda, const struct mad_client *client);
void agenda_remove_reader(struct agenda *agenda, const struct mad_client *client);
void agenda_note_read(struct agenda *agenda, const struct mad_reply *reply);
bool agenda_is_reading(const struct agenda *agenda);

/* There is more to read than was known, so the wait starts again. */
void agenda_note_more_to_read(struct agenda *agenda);

/* The next round waits for stragglers too, since a missing switch would move routes. */
void agenda_wait_for_all_reads(struct agenda *agenda);

/* When the round that is wanted should stop waiting for reads. */
usec_t agenda_reads_deadline(const struct agenda *agenda, const struct mad_pacing *pacing);

/* Reads have gone on for very long without finding a new node. */
bool agenda_reads_are_overdue(const struct agenda *agenda);
