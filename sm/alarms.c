#include <stdio.h>

#include "sm/manager.h"
#include "sm/snapshot.h"

/* Each fills in the text and returns true, if its alarm is to be raised. */
typedef bool alarm_fn(struct manager *m, struct error *alarm);

static bool no_safe_routes(struct manager *m, struct error *alarm)
{
	if (!m->round.failure.text[0])
		return false;
	error_set(alarm, "no safe routes: %s", m->round.failure.text);
	return true;
}

static bool out_of_lids(struct manager *m, struct error *alarm)
{
	if (!m->lids.lacking)
		return false;
	error_set(alarm, "out of LIDs: %u port%s without one", m->lids.lacking,
		  text_plural(m->lids.lacking));
	return true;
}

static bool small_switch(struct manager *m, struct error *alarm)
{
	uint32_t small = snapshot_small_switch(m);

	if (small == NONE)
		return false;
	error_set(alarm, "the forwarding table of %s ends at LID %u, but LIDs go up to %u",
		  node_name(m, small).text, switch_lid_limit(m, small), m->lids.highest);
	return true;
}

static bool own_port_not_ready(struct manager *m, struct error *alarm)
{
	if (m->sm.view.fabric || m->round.failure.text[0])
		return false;
	error_set(alarm, "our own port is not ready");
	return true;
}

static bool observer_is_alarmed(struct manager *m, struct error *alarm)
{
	struct sm_observer *observer;

	TAILQ_FOREACH(observer, &m->sm.observers, link)
		if (observer->is_alarmed && observer->is_alarmed(observer, alarm))
			return true;
	return false;
}

/* In the order in which they are shown. */
static alarm_fn *const fabric_alarms[] = {
	no_safe_routes,		 /* the planner failed */
	out_of_lids,		 /* some ports got none */
	small_switch,		 /* it cannot route every LID */
	trouble_describe,	 /* ports are out of service */
	peers_describe_stranger, /* another manager has other keys */
	pkeys_describe_overflow, /* a host is in too many partitions */
	observer_is_alarmed,	 /* the SA has run out of multicast LIDs */
	own_port_not_ready,	 /* so nothing is routed */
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

static void publish(struct manager *m)
{
	struct sm_alarm *shown = &m->sm.alarm;
	struct buffer all = { 0 };

	shown->count = 0;
	add_raised(&m->alarms.fabric, &all, &shown->count);
	add_raised(&m->alarms.state, &all, &shown->count);
	snprintf(shown->text, sizeof(shown->text), "%s", buffer_text(&all));
	buffer_free(&all);
}

static void set(struct manager *m, alarm_vec *family, uint32_t place, const struct error *alarm)
{
	while (family->count <= place)
		vec_add(family);

	struct error before = family->at[place];

	if (!strcmp(alarm->text, before.text))
		return;
	family->at[place] = *alarm;
	publish(m);
	if (alarm->text[0])
		sm_log(&m->sm, LOG_WARNING, "alarm: %s", alarm->text);
	else if (m->sm.alarm.count)
		sm_log(&m->sm, LOG_NOTICE, "one alarm has ended, but not all: %s", before.text);
	else
		sm_log(&m->sm, LOG_NOTICE, "alarm cleared");
}

void alarms_review_fabric(struct manager *m)
{
	struct error alarms[ARRAY_SIZE(fabric_alarms)];

	/* New ones go first, so that the log never says that all is well in between. */
	for (uint32_t i = 0; i < ARRAY_SIZE(alarms); i++) {
		if (fabric_alarms[i](m, &alarms[i]))
			set(m, &m->alarms.fabric, i, &alarms[i]);
		else
			alarms[i].text[0] = '\0';
	}
	for (uint32_t i = 0; i < ARRAY_SIZE(alarms); i++)
		set(m, &m->alarms.fabric, i, &alarms[i]);
}

void sm_review_alarms(struct sm *sm)
{
	summary_begin(manager_of(sm));
}

void alarms_drop_fabric(struct manager *m)
{
	vec_free(&m->alarms.fabric);
	publish(m);
}

void alarms_review_state(struct manager *m)
{
	for (uint32_t i = 0; state_documents[i]; i++) {
		const struct state_document *document = state_documents[i];
		const char *failure = state_save_failure(m->state, document);
		struct error alarm = { "" };

		if (state_is_undecided(m->state, document))
			error_set(&alarm, "%s; restore it, or run \"ibsmctl discard %s\"",
				  state_damage(m->state, document), document->name);
		else if (failure)
			error_set(&alarm, "%s; still trying", failure);
		set(m, &m->alarms.state, i, &alarm);
	}
}

void alarms_free(struct manager *m)
{
	vec_free(&m->alarms.fabric);
	vec_free(&m->alarms.state);
}
