#include "sm/changes.h"

#include "sm/alarms.h"
#include "sm/observers.h"
#include "sm/program/held_keys.h"
#include "sm/reconfigure.h"
#include "sm/replication/replication.h"
#include "sm/sharing.h"
#include "sm/state/additions.h"
#include "sm/state/assemble.h"
#include "sm/state/documents.h"
#include "sm/state/doubts.h"
#include "sm/state/isolation.h"
#include "sm/state/keyring.h"
#include "sm/state/secrets.h"
#include "sm/subnet/agenda.h"
#include "sm/subnet/journal.h"
#include "util/lines.h"

enum {
	LOG_LINE_LENGTH = 300 /* after which a list of differences goes on in another line */
};

enum change_phase {
	CHANGE_NONE,
	CHANGE_PROPOSED,
	CHANGE_SHARING,
	CHANGE_RECORDED,
};

struct changes {
	struct sm *sm;
	document_changed_fn *document_changed;
	enum change_phase phase;
	struct change under_way;
	struct timer deadline; /* for CHANGE_RECORDED */
	struct label author;   /* of the next change */
	char *listing;	       /* of the configuration in force */

	struct change queued;
	void (*begin_queued)(struct sm *sm, struct change change); /* NULL if none waits */
	struct timer next_turn;
};

void change_free(struct change *change)
{
	config_free(change->config);
	if (change->names)
		names_free(change->names);
	free(change->names);
	buffer_free(&change->before);
	buffer_free(&change->after);
	*change = (struct change){ 0 };
}

/* What follows a tab is there only to be compared. */
static void log_lines(struct sm *sm, const char *verb, const char *text, const char *other)
{
	struct buffer rest = { 0 }, list = { 0 };

	lines_subtract(text, other, &rest);
	for (char *cursor = rest.data, *line; cursor && (line = text_next_line(&cursor));) {
		buffer_printf(&list, "%s%.*s", list.length ? "; " : "", (int)strcspn(line, "\t"),
			      line);
		if (list.length < LOG_LINE_LENGTH)
			continue;
		journal_log(sm->core.journal, LOG_NOTICE, "%s: %s", verb, list.data);
		buffer_truncate(&list, 0);
	}
	if (list.length)
		journal_log(sm->core.journal, LOG_NOTICE, "%s: %s", verb, list.data);
	buffer_free(&list);
	buffer_free(&rest);
}

static void log_differences(struct sm *sm, const char *before, const char *after)
{
	log_lines(sm, "removed", before, after);
	log_lines(sm, "added", after, before);
}

static void log_change(struct changes *changes, struct change *change)
{
	struct sm *sm = changes->sm;

	if (change->note.text[0])
		journal_log(sm->core.journal, LOG_NOTICE, "%s, as %s asked", change->note.text,
			    change->author.text);
	log_differences(sm, buffer_text(&change->before), buffer_text(&change->after));
	if (!change->config || !change->config->listing)
		return;
	log_differences(sm, changes->listing ? changes->listing : "", change->config->listing);
	free(changes->listing);
	changes->listing = change->config->listing;
	change->config->listing = NULL;
}

void sm_name_author(struct sm *sm, const char *author)
{
	sm->parts->changes->author = text_label("%s", author);
}

static void apply(struct sm *sm, struct change *change)
{
	log_change(sm->parts->changes, change);
	if (change->names) {
		struct names *old = sm->names;

		sm->names = change->names;
		change->names = old;
		vec_foreach(warning, &sm->names->warnings)
			journal_log(sm->core.journal, LOG_WARNING, "%s", *warning);
	}
	if (change->config || change->recomposes)
		reconfigure(sm, change->config ? change->config : config_copy(sm->config));
	if (change->pkey)
		reconfigure_partition(sm, change->pkey);
	change->config = NULL;
	if (change->ends_doubts)
		doubts_clear(sm->core.state);
}

static void begin(struct changes *changes, enum change_phase phase, struct change change)
{
	assert(changes->phase == CHANGE_NONE);
	changes->phase = phase;
	changes->under_way = change;
	if (!change.author.text[0])
		changes->under_way.author = changes->author;
}

static void finish(struct changes *changes, const char *failure)
{
	struct sm *sm = changes->sm;

	env_timer_stop(sm->env, &changes->deadline);
	if (!failure)
		apply(sm, &changes->under_way);
	change_free(&changes->under_way);
	changes->phase = CHANGE_NONE;
	if (changes->begin_queued)
		env_timer_start(sm->env, &changes->next_turn, 0);
	alarms_review_state(sm->parts->alarms);
	/* Those who wait for the change to reach the fabric must hear of a convergence. */
	agenda_note_news(sm->core.agenda);
	NOTIFY(sm, change_ended, failure);
}

void changes_queue(struct changes *changes, struct change change,
		   void (*begin_it)(struct sm *sm, struct change change))
{
	change_free(&changes->queued);
	changes->queued = change;
	changes->queued.author = changes->author;
	changes->begin_queued = begin_it;
}

static void take_turn(struct timer *timer)
{
	struct changes *changes = container_of(timer, struct changes, next_turn);
	void (*begin_it)(struct sm * sm, struct change change) = changes->begin_queued;
	struct change change = changes->queued;

	changes->queued = (struct change){ 0 };
	changes->begin_queued = NULL;
	agenda_note_news(changes->sm->core.agenda);
	begin_it(changes->sm, change);
}

bool sm_is_changing(const struct sm *sm)
{
	const struct changes *changes = sm->parts->changes;

	return changes->phase != CHANGE_NONE || changes->begin_queued;
}

bool changes_may_store(const struct changes *changes, const struct state_document *document,
		       struct error *error)
{
	if (sm_is_changing(changes->sm))
		return error_as(error, ERROR_BUSY, "another change is being stored; try again");
	if (state_is_undecided(changes->sm->core.state, document))
		return error_as(
			error, ERROR_CONFLICT,
			"state file %s is damaged; first restore it, or run \"ibsmctl discard %s\"",
			document->name, document->name);
	return true;
}

void changes_review(struct changes *changes)
{
	if (changes->phase == CHANGE_SHARING &&
	    replication_is_confirmed(changes->sm->core.replication))
		finish(changes, NULL);
}

/* No port gets a change that a successor could lack, and would then undo. */
static void proposal_ended(void *context, const char *failure)
{
	struct changes *changes = context;

	if (failure) {
		finish(changes, failure);
		return;
	}
	changes->phase = CHANGE_SHARING;
	changes_review(changes);
}

void changes_propose(struct changes *changes, struct change change,
		     const struct state_document *document, void *value, const char *asked)
{
	begin(changes, CHANGE_PROPOSED, change);
	state_propose(changes->sm->core.state, document, change.pkey, value, asked, proposal_ended);
}

bool changes_is_proposing(const struct changes *changes)
{
	return changes->phase == CHANGE_PROPOSED;
}

static void finish_if_stored(struct changes *changes)
{
	const struct core *core = &changes->sm->core;
	usec_t usable_at = assemble_usable_at(core->state);

	if (core_now(core) >= usable_at)
		finish(changes, NULL);
	else
		env_timer_start_by(core->env, &changes->deadline, usable_at);
}

static void deadline_passed(struct timer *timer)
{
	finish_if_stored(container_of(timer, struct changes, deadline));
}

static void log_lost_members(void *context, const char *line)
{
	journal_log(context, LOG_NOTICE, "%s", line);
}

/* Members whose partition is not in our file are dropped, so that they do not come back with it. */
static void drop_unused_members(const struct core *core, const struct config *config)
{
	if (held_keys_apply(core))
		return;
	additions_report_lost(additions_of(core->state), config->partitions, log_lost_members,
			      core->journal);
	state_record(core->state, &additions_document, additions_extract(config->partitions, NONE));
}

/* What is shared follows the master's file, since a standby's may be half way through an edit. */
static bool has_the_say(const struct sm *sm)
{
	return sm->state == SM_MASTER || (sm->state == SM_STANDBY && !sm_follows_ibsmd(sm));
}

static void record_config(struct sm *sm, const struct config *config)
{
	struct state *state = sm->core.state;
	struct isolation isolation = isolation_of(state);
	struct keyring keyring = keyring_for(config, state);

	if (sm->state == SM_MASTER)
		isolation.is_protected = keyring.protects;
	if (has_the_say(sm) && !isolation_is_lacking(state, config))
		isolation.keeps_apart = partitions_isolate(config->partitions);
	if (sm->state == SM_MASTER && keyring.protects && !keyring.count) {
		own_secret_make(state, sm->env);
		journal_log(sm->core.journal, LOG_NOTICE,
			    "partitions keep ports apart, so the subnet is protected with a new "
			    "secret; copy the state file \"secret\" to each standby");
	}
	isolation_record(state, isolation);
	secrets_record(state, keyring_for(config, state), config);
}

void changes_record_current(struct changes *changes)
{
	struct sm *sm = changes->sm;

	/* A reload under way has recorded a newer configuration. */
	const struct config *config =
		changes->under_way.config ? changes->under_way.config : sm->config;

	record_config(sm, config);

	/* Another manager's file may be the newer one. */
	if (has_the_say(sm) && changes->phase == CHANGE_NONE &&
	    !replication_has_met_any(sm->core.replication))
		drop_unused_members(&sm->core, sm->config);
	reconfigure_keys(sm);
}

void changes_record(struct changes *changes, struct change change)
{
	struct sm *sm = changes->sm;

	begin(changes, CHANGE_RECORDED, change);
	record_config(sm, change.config);
	if (has_the_say(sm))
		drop_unused_members(&sm->core, change.config);
	finish_if_stored(changes);
}

static void on_changed(void *context, const struct state_document *document)
{
	struct changes *changes = context;

	changes->document_changed(changes->sm, document);
}

static void on_saved(void *context, UNUSED const struct state_document *document)
{
	struct changes *changes = context;

	alarms_review_state(changes->sm->parts->alarms);
	if (changes->phase == CHANGE_RECORDED)
		finish_if_stored(changes);
	agenda_wake(changes->sm->core.agenda); /* a round may be waiting for the disk */
}

struct changes *changes_create(struct sm *sm, document_changed_fn *document_changed)
{
	struct changes *changes = xmalloc(sizeof(*changes));

	*changes = (struct changes){ .sm = sm,
				     .document_changed = document_changed,
				     .author = text_label("the operator"),
				     .listing = sm->config->listing,
				     .deadline.fire = deadline_passed,
				     .next_turn.fire = take_turn };
	sm->config->listing = NULL;
	state_start(sm->core.state, &(struct state_hooks){ on_changed, on_saved, changes });
	changes_record_current(changes);
	return changes;
}

void changes_destroy(struct changes *changes)
{
	env_timer_stop(changes->sm->env, &changes->deadline);
	env_timer_stop(changes->sm->env, &changes->next_turn);
	change_free(&changes->under_way);
	change_free(&changes->queued);
	free(changes->listing);
	free(changes);
}

void sm_flush(struct sm *sm)
{
	struct state *state = sm->core.state;

	state_flush(state);
	for (const struct state_document *const *each = state_documents; *each; each++)
		if (state_save_failure(state, *each))
			journal_log(sm->core.journal, LOG_ERR, "%s; its latest changes are lost",
				    state_save_failure(state, *each));
}

const char *sm_settings(const struct sm *sm)
{
	return sm->parts->changes->listing ? sm->parts->changes->listing : "";
}
