#include "cli/names.h"
#include "sm/manager.h"
#include "sm/state/additions.h"
#include "sm/state/assemble.h"

void change_free(struct change *change)
{
	config_free(change->config);
	if (change->names)
		names_free(change->names);
	free(change->names);
	*change = (struct change){ 0 };
}

static void apply(struct manager *m, struct change *change)
{
	if (change->note.text[0])
		sm_log(&m->sm, LOG_NOTICE, "%s", change->note.text);
	if (change->names) {
		struct names *old = m->sm.names;

		m->sm.names = change->names;
		change->names = old;
		reload_warn_of_names(m);
	}
	if (change->config)
		manager_reconfigure(m, change->config);
	change->config = NULL;
}

static void finish(void *context, const char *failure)
{
	struct manager *m = context;
	struct changes *changes = &m->changes;

	env_timer_stop(m->sm.env, &changes->deadline);
	if (!failure)
		apply(m, &changes->under_way);
	change_free(&changes->under_way);
	changes->phase = CHANGE_NONE;
	if (changes->next_reload.config)
		env_timer_start(m->sm.env, &changes->next_turn, 0);
	alarms_review_state(m);
	NOTIFY(m, change_ended, failure);
}

static void next_turn(struct timer *timer)
{
	reload_take_turn(container_of(timer, struct manager, changes.next_turn));
}

bool sm_is_changing(const struct sm *sm)
{
	const struct changes *changes = &manager_of(sm)->changes;

	return changes->phase != CHANGE_NONE || changes->next_reload.config;
}

bool changes_may_edit(struct manager *m, const struct state_document *document, struct error *error)
{
	if (sm_is_changing(&m->sm))
		return error_set(error, "another change is being stored; try again");
	if (state_is_undecided(m->state, document))
		return error_set(
			error,
			"state file %s is damaged; first restore it, or run \"ibsmctl discard %s\"",
			document->name, document->name);
	return true;
}

void changes_propose(struct manager *m, struct change change, const struct state_document *document,
		     void *value)
{
	assert(m->changes.phase == CHANGE_NONE);
	m->changes.phase = CHANGE_PROPOSED;
	m->changes.under_way = change;
	state_propose(m->state, document, value, finish);
}

static void finish_if_stored(struct manager *m)
{
	usec_t usable_at = assemble_usable_at(m->state);

	if (manager_now(m) >= usable_at)
		finish(m, NULL);
	else
		env_timer_start_by(m->sm.env, &m->changes.deadline, usable_at);
}

static void deadline_passed(struct timer *timer)
{
	finish_if_stored(container_of(timer, struct manager, changes.deadline));
}

static void log_lost_members(void *context, const char *line)
{
	sm_log(context, LOG_NOTICE, "%s", line);
}

static void record_config(struct manager *m, const struct config *config)
{
	additions_report_lost(additions_of(m->state), config->partitions, log_lost_members, &m->sm);
	assemble_record(m->state, config);
}

void changes_record_current(struct manager *m)
{
	record_config(m, m->sm.config);
}

void changes_record(struct manager *m, struct change change)
{
	assert(m->changes.phase == CHANGE_NONE);
	m->changes.phase = CHANGE_RECORDED;
	m->changes.under_way = change;
	record_config(m, change.config);
	finish_if_stored(m);
}

static void document_changed(void *context, const struct state_document *document)
{
	if (document == &drains_document)
		draining_changed(context);
	else if (document == &additions_document)
		held_keys_release(context);
}

static void document_saved(void *context, UNUSED const struct state_document *document)
{
	struct manager *m = context;

	alarms_review_state(m);
	if (m->changes.phase == CHANGE_RECORDED)
		finish_if_stored(m);
	converge_poke(m); /* a round may be waiting for the disk */
}

bool changes_init(struct manager *m, struct error *error)
{
	m->state = state_open(m->sm.env, error);
	if (!m->state)
		return false;
	if (!assemble_config(m->state, m->sm.config, NULL, error)) {
		state_close(m->state);
		return false;
	}
	m->changes =
		(struct changes){ .deadline.fire = deadline_passed, .next_turn.fire = next_turn };
	state_start(m->state, &(struct state_hooks){ document_changed, document_saved, m });
	changes_record_current(m);
	return true;
}

void sm_flush(struct sm *sm)
{
	struct state *state = manager_of(sm)->state;

	state_flush(state);
	for (const struct state_document *const *each = state_documents; *each; each++)
		if (state_save_failure(state, *each))
			sm_log(sm, LOG_ERR, "%s; its latest changes are lost",
			       state_save_failure(state, *each));
}

void changes_free(struct manager *m)
{
	env_timer_stop(m->sm.env, &m->changes.deadline);
	env_timer_stop(m->sm.env, &m->changes.next_turn);
	change_free(&m->changes.under_way);
	change_free(&m->changes.next_reload);
	state_close(m->state);
}
