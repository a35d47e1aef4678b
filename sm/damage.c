#include "sm/manager.h"
#include "sm/state/additions.h"

#define WATCH_INTERVAL (2 * SECOND)

/* The configuration in force, with only what its file says. */
static struct config *bare_config(struct manager *m)
{
	struct config *config = config_copy(m->sm.config);

	additions_strip(config->partitions);
	return config;
}

/* The ports stop holding their keys at once, so the partitions must come into force at once too. */
static void restore_additions(struct manager *m, struct additions *additions)
{
	struct config *config = bare_config(m);
	struct error clash;

	if (!additions_merge(additions, config->partitions, &clash)) {
		if (strcmp(clash.text, m->damage.clash.text) != 0)
			sm_log(&m->sm, LOG_ERR,
			       "the restored state file partitions is not used: %s, and restart",
			       clash.text);
		m->damage.clash = clash;
		additions_free(additions);
		config_free(config);
		return;
	}
	sm_log(&m->sm, LOG_NOTICE, "state file partitions is restored");
	state_restore(m->state, &additions_document, additions);
	manager_reconfigure(m, config);
	changes_record_current(m);
}

void damage_look_for_restored(struct manager *m)
{
	for (const struct state_document *const *each = state_documents; *each; each++) {
		if (!state_is_undecided(m->state, *each) || sm_is_changing(&m->sm))
			continue;

		void *value = state_read_again(m->state, *each);

		if (!value)
			continue;
		if (*each == &additions_document) {
			restore_additions(m, value);
		} else {
			sm_log(&m->sm, LOG_NOTICE, "state file %s is restored", (*each)->name);
			state_restore(m->state, *each, value);
		}
		alarms_review_state(m);
	}
}

static void watch_if_undecided(struct manager *m)
{
	for (const struct state_document *const *each = state_documents; *each; each++)
		if (state_is_undecided(m->state, *each))
			env_timer_start(m->sm.env, &m->damage.watch, WATCH_INTERVAL);
}

static void watch(struct timer *timer)
{
	struct manager *m = container_of(timer, struct manager, damage.watch);

	damage_look_for_restored(m);
	watch_if_undecided(m);
}

static const struct state_document *document_named(const char *name)
{
	const struct state_document *const *each = state_documents;

	while (*each && strcmp((*each)->name, name) != 0)
		each++;
	return *each;
}

bool sm_discard(struct sm *sm, const char *name, struct error *error)
{
	struct manager *m = manager_of(sm);
	const struct state_document *document = document_named(name);
	struct change change = { 0 };

	if (!document || !document->needs_decision)
		return error_set(error, "\"%.64s\" is not a state file that can be discarded",
				 name);
	damage_look_for_restored(m);
	if (!state_is_undecided(m->state, document))
		return error_set(error, "state file %s is not damaged, so it is kept", name);
	if (sm_is_changing(sm))
		return error_set(error, "another change is being stored; try again");
	if (document == &additions_document)
		change.config = bare_config(m);
	error_set(&change.note,
		  "state file %s is discarded, as the operator asked; a copy is kept beside it",
		  name);
	changes_propose(m, change, document, document->create());
	return true;
}

void damage_start(struct manager *m)
{
	for (const struct state_document *const *each = state_documents; *each; each++) {
		const char *damage = state_damage(m->state, *each);

		if (damage && state_is_undecided(m->state, *each))
			sm_log(&m->sm, LOG_ERR, "%s", damage);
		else if (damage)
			sm_log(&m->sm, LOG_ERR, "%s; a copy is kept beside it", damage);
	}
	alarms_review_state(m);
	m->damage.watch.fire = watch;
	watch_if_undecided(m);
}

void damage_free(struct manager *m)
{
	env_timer_stop(m->sm.env, &m->damage.watch);
}
