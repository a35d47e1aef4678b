#include "sm/damage.h"

#include "sm/alarms.h"
#include "sm/changes.h"
#include "sm/reconfigure.h"
#include "sm/state/additions.h"
#include "sm/state/documents.h"
#include "sm/subnet/journal.h"

#define WATCH_INTERVAL (2 * SECOND)
#define NAMING_DELAY (10 * MSEC) /* so that the keys of many ports are named together */

struct damage {
	struct sm *sm;
	struct timer watch;
	struct timer naming;
	struct error clash; /* why a restored file was last turned down, which is logged once */
};

/* False if the restored partitions clash with those of the file. */
static bool fits_the_file(struct damage *damage, const struct additions *additions)
{
	struct sm *sm = damage->sm;
	struct partition_policy *policy = partitions_copy(sm->config->partitions);
	struct error clash;

	additions_strip(policy);

	bool fits = additions_merge(additions, policy, &clash);

	partitions_free(policy);
	if (fits)
		return true;
	if (strcmp(clash.text, damage->clash.text) != 0)
		journal_log(sm->core.journal, LOG_ERR,
			    "the restored state file partitions is not used: %s, and restart",
			    clash.text);
	damage->clash = clash;
	return false;
}

void damage_look_for_restored(struct damage *damage)
{
	struct sm *sm = damage->sm;

	for (const struct state_document *const *each = state_documents; *each; each++) {
		if (!state_is_undecided(sm->core.state, *each) || sm_is_changing(sm))
			continue;

		struct contents contents = state_read_again(sm->core.state, *each);
		bool is_partitions = *each == &additions_document;

		if (!contents.value || (is_partitions && !fits_the_file(damage, contents.value))) {
			contents_free(*each, &contents);
			continue;
		}
		journal_log(sm->core.journal, LOG_NOTICE, "state file %s is restored",
			    (*each)->name);
		state_restore(sm->core.state, *each, contents);
		if (is_partitions) {
			reconfigure(sm, config_copy(sm->config));
			changes_record_current(sm->parts->changes);
		}
		alarms_review_state(sm->parts->alarms);
	}
}

static void watch_if_undecided(struct damage *damage)
{
	struct sm *sm = damage->sm;

	for (const struct state_document *const *each = state_documents; *each; each++)
		if (state_is_undecided(sm->core.state, *each))
			env_timer_start(sm->env, &damage->watch, WATCH_INTERVAL);
}

static void watch(struct timer *timer)
{
	struct damage *damage = container_of(timer, struct damage, watch);

	damage_look_for_restored(damage);
	watch_if_undecided(damage);
}

bool sm_discard(struct sm *sm, const char *name, struct error *error)
{
	const struct state_document *document = state_document_named(name);
	struct change change = { 0 };

	if (!document || !document->needs_decision)
		return error_set(error, "\"%.64s\" is not a state file that can be discarded",
				 name);
	damage_look_for_restored(sm->parts->damage);
	if (!state_is_undecided(sm->core.state, document))
		return error_set(error, "state file %s is not damaged, so it is kept", name);
	if (sm_is_changing(sm))
		return error_as(error, ERROR_BUSY, "another change is being stored; try again");
	change.recomposes = document == &additions_document;
	error_set(&change.note, "state file %s is discarded, with a copy kept beside it", name);
	changes_propose(sm->parts->changes, change, document, document->create(), NULL);
	return true;
}

void damage_start(struct damage *damage)
{
	struct sm *sm = damage->sm;

	for (const struct state_document *const *each = state_documents; *each; each++) {
		const char *text = state_damage(sm->core.state, *each);

		if (text && state_is_undecided(sm->core.state, *each))
			journal_log(sm->core.journal, LOG_ERR, "%s", text);
		else if (text)
			journal_log(sm->core.journal, LOG_ERR, "%s; a copy is kept beside it",
				    text);
	}
	alarms_review_state(sm->parts->alarms);
	watch_if_undecided(damage);
}

static void name_keys(struct timer *timer)
{
	struct sm *sm = container_of(timer, struct damage, naming)->sm;

	reconfigure(sm, config_copy(sm->config));
}

void damage_name_held_keys(struct damage *damage)
{
	struct env *env = damage->sm->env;

	env_timer_start_by(env, &damage->naming, env_now(env) + NAMING_DELAY);
}

struct damage *damage_create(struct sm *sm)
{
	struct damage *damage = xmalloc(sizeof(*damage));

	*damage = (struct damage){ .sm = sm, .watch.fire = watch, .naming.fire = name_keys };
	return damage;
}

void damage_destroy(struct damage *damage)
{
	env_timer_stop(damage->sm->env, &damage->watch);
	env_timer_stop(damage->sm->env, &damage->naming);
	free(damage);
}
