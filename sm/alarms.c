#include "sm/alarms.h"

#include <stdio.h>

#include "sm/doubting.h"
#include "sm/observers.h"
#include "sm/port_alarms.h"
#include "sm/program/attributes.h"
#include "sm/program/lids.h"
#include "sm/program/pkeys.h"
#include "sm/resolving.h"
#include "sm/round.h"
#include "sm/sharing.h"
#include "sm/snapshot.h"
#include "sm/state/documents.h"
#include "sm/state/isolation.h"
#include "sm/subnet/journal.h"

struct alarms {
	struct sm *sm;

	/* The text of each alarm of a family, by its place there; "" while it is not raised. */
	alarm_vec fabric;
	alarm_vec state;
	alarm_vec sharing;
};

/* The places in that last family. */
enum sharing_alarm {
	ALARM_STANDBYS,
	ALARM_DISPUTES,
	ALARM_NO_PARTITIONS,
	ALARM_CLASH,
	ALARM_LOCKOUT,
};

/* Each fills in the text and returns true, if its alarm is to be raised. */
typedef bool alarm_fn(struct sm *sm, struct error *alarm);

static bool no_safe_routes(struct sm *sm, struct error *alarm)
{
	const char *failure = round_failure(sm->parts->round);

	if (!failure)
		return false;
	error_set(alarm, "no safe routes: %s", failure);
	return true;
}

static bool out_of_lids(struct sm *sm, struct error *alarm)
{
	return lids_describe_lack(sm->parts->program->lids, alarm);
}

static bool small_switch(struct sm *sm, struct error *alarm)
{
	uint32_t small = snapshot_small_switch(&sm->core);

	if (small == NONE)
		return false;
	error_set(alarm, "the forwarding table of %s ends at LID %u, but LIDs go up to %u",
		  node_name(&sm->core, small).text, subnet_lid_limit(&sm->subnet, small),
		  sm->assigned.highest_lid);
	return true;
}

static bool failing_ports(struct sm *sm, struct error *alarm)
{
	return port_alarms_describe(&sm->core, sm->parts->discovery->faults, sm->parts->flaps,
				    alarm);
}

static bool foreign_manager(struct sm *sm, struct error *alarm)
{
	return peers_describe_foreign(sm->parts->peers, alarm);
}

static bool too_many_partitions(struct sm *sm, struct error *alarm)
{
	unsigned row = attributes_find(UMAD_SM_ATTR_PKEY_TABLE);

	return pkeys_describe_overflow(attributes_state(sm->parts->program->attributes, row),
				       alarm);
}

static bool own_port_not_ready(struct sm *sm, struct error *alarm)
{
	if (sm->view.fabric || round_failure(sm->parts->round))
		return false;
	error_set(alarm, "our own port is not ready");
	return true;
}

static bool keys_in_doubt(struct sm *sm, struct error *alarm)
{
	return doubting_describe(sm->parts->doubting, alarm);
}

/* In the order in which they are shown. The observers' alarms follow. */
static alarm_fn *const fabric_alarms[] = {
	no_safe_routes,	     /* the planner failed */
	out_of_lids,	     /* some ports got none */
	small_switch,	     /* it cannot route every LID */
	failing_ports,	     /* they are out of service, or refuse something */
	foreign_manager,     /* it has other keys */
	too_many_partitions, /* for a host's table */
	keys_in_doubt,	     /* another manager may have changed them */
	own_port_not_ready,  /* so nothing is routed */
};

static void add_raised(const alarm_vec *family, struct buffer *all, uint32_t *count)
{
	vec_foreach(alarm, family) {
		if (!alarm->text[0])
			continue;
		buffer_printf(all, "%s%s", *count ? "; also: " : "", alarm->text);
		++*count;
	}
}

static void publish(struct alarms *alarms)
{
	struct sm_alarm *shown = &alarms->sm->alarm;
	struct buffer all = { 0 };

	shown->count = 0;
	add_raised(&alarms->fabric, &all, &shown->count);
	add_raised(&alarms->state, &all, &shown->count);
	add_raised(&alarms->sharing, &all, &shown->count);
	snprintf(shown->text, sizeof(shown->text), "%s", buffer_text(&all));
	buffer_free(&all);
}

static void set(struct alarms *alarms, alarm_vec *family, uint32_t place, const struct error *alarm)
{
	struct journal *journal = alarms->sm->core.journal;

	vec_extend(family, place + 1);

	struct error before = family->at[place];

	if (!strcmp(alarm->text, before.text))
		return;
	family->at[place] = *alarm;
	publish(alarms);
	if (alarm->text[0])
		journal_log(journal, LOG_WARNING, "alarm: %s", alarm->text);
	else if (alarms->sm->alarm.count)
		journal_log(journal, LOG_NOTICE, "one alarm has ended, but not all: %s",
			    before.text);
	else
		journal_log(journal, LOG_NOTICE, "alarm cleared");
}

void alarms_review_fabric(struct alarms *alarms)
{
	alarm_vec texts = { 0 };

	vec_extend(&texts, ARRAY_SIZE(fabric_alarms));
	for (uint32_t i = 0; i < texts.count; i++)
		if (!fabric_alarms[i](alarms->sm, &texts.at[i]))
			texts.at[i].text[0] = '\0';
	observers_list_alarms(alarms->sm, &texts);
	vec_extend(&texts, alarms->fabric.count); /* an observer may have left */

	/* New ones go first, so that the log never says that all is well in between. */
	for (uint32_t i = 0; i < texts.count; i++)
		if (texts.at[i].text[0])
			set(alarms, &alarms->fabric, i, &texts.at[i]);
	for (uint32_t i = 0; i < texts.count; i++)
		set(alarms, &alarms->fabric, i, &texts.at[i]);
	vec_free(&texts);
}

void alarms_drop_fabric(struct alarms *alarms)
{
	vec_free(&alarms->fabric);
	publish(alarms);
}

void alarms_review_state(struct alarms *alarms)
{
	const struct state *state = alarms->sm->core.state;

	for (uint32_t i = 0; state_documents[i]; i++) {
		const struct state_document *document = state_documents[i];
		const char *failure = state_save_failure(state, document);
		struct error alarm = { 0 };

		if (state_is_undecided(state, document))
			error_set(&alarm, "%s; restore it, or run \"ibsmctl discard %s\"",
				  state_damage(state, document), document->name);
		else if (failure)
			error_set(&alarm, "%s; still trying", failure);
		set(alarms, &alarms->state, i, &alarm);
	}

	struct error disputes = { 0 }, lack = { 0 };

	resolving_describe_disputes(alarms->sm, &disputes);
	set(alarms, &alarms->sharing, ALARM_DISPUTES, &disputes);
	/* A reload stores its partitions before they are in force. */
	if (isolation_is_lacking(state, alarms->sm->config) && !sm_is_changing(alarms->sm))
		error_set(&lack,
			  "the master's partitions keep ports apart, but our configuration has "
			  "none; as master we leave ports the P_Keys that they hold, and give new "
			  "ones none; copy the partitions here, and reload");
	set(alarms, &alarms->sharing, ALARM_NO_PARTITIONS, &lack);
}

void alarms_review_standbys(struct alarms *alarms)
{
	struct error alarm = { 0 };

	sharing_describe_alarm(alarms->sm, &alarm);
	set(alarms, &alarms->sharing, ALARM_STANDBYS, &alarm);
}

void alarms_note_clash(struct alarms *alarms, const struct error *clash)
{
	struct error alarm = *clash;

	if (alarm.text[0])
		error_prefix(&alarm, "a run-time partition is not in force here: ");
	set(alarms, &alarms->sharing, ALARM_CLASH, &alarm);
}

void alarms_note_lockout(struct alarms *alarms, const struct error *alarm)
{
	set(alarms, &alarms->sharing, ALARM_LOCKOUT, alarm);
}

struct alarms *alarms_create(struct sm *sm)
{
	struct alarms *alarms = xmalloc(sizeof(*alarms));

	*alarms = (struct alarms){ .sm = sm };
	return alarms;
}

void alarms_destroy(struct alarms *alarms)
{
	vec_free(&alarms->fabric);
	vec_free(&alarms->state);
	vec_free(&alarms->sharing);
	free(alarms);
}
