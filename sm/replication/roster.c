#include "sm/replication/roster.h"

#include "sm/replication/mark.h"
#include "sm/subnet/journal.h"
#include "sm/subnet/role.h"

#define TIME_TO_GET_IN_STEP (10 * SECOND)

enum step {
	STEP_NOT_YET,
	STEP_IN,
	STEP_LOST,
	STEP_LEFT, /* it has said goodbye */
};

struct roster_entry {
	uint64_t guid;
	struct label name;
	enum step step;
	const char *trouble;
	usec_t out_since;
	usec_t link_ended_at;
	unsigned attempts;
};

struct manager_roster {
	const struct core *core;
	const sm_peer_vec *peers;
	VEC(struct roster_entry) entries;
};

struct manager_roster *roster_create(const struct core *core, const sm_peer_vec *peers)
{
	struct manager_roster *roster = xmalloc(sizeof(*roster));

	*roster = (struct manager_roster){ .core = core, .peers = peers };
	return roster;
}

void roster_clear(struct manager_roster *roster)
{
	vec_free(&roster->entries);
}

void roster_destroy(struct manager_roster *roster)
{
	roster_clear(roster);
	free(roster);
}

const struct sm_peer *roster_peer(const struct manager_roster *roster, uint64_t guid)
{
	vec_foreach(peer, roster->peers)
		if (peer->guid == guid)
			return peer;
	return NULL;
}

static struct roster_entry *find(const struct manager_roster *roster, uint64_t guid)
{
	vec_foreach(entry, &roster->entries)
		if (entry->guid == guid)
			return entry;
	return NULL;
}

bool roster_may_call(struct manager_roster *roster, const struct sm_peer *peer, unsigned *attempt)
{
	struct roster_entry *entry = find(roster, peer->guid);

	if (!peer->trusted || peer->silent_since || peer_state(peer) == SM_NOT_ACTIVE ||
	    !mark_read(peer->info).run)
		return false;
	if (entry && peer->answered_at <= entry->link_ended_at)
		return false;
	if (!entry)
		entry = vec_add(&roster->entries);
	if (!entry->guid || entry->step == STEP_LEFT)
		*entry = (struct roster_entry){ .guid = peer->guid,
						.trouble = "does not answer",
						.out_since = core_stamp(roster->core) };
	entry->name = port_name(roster->core, peer->port);
	*attempt = entry->attempts++;
	return true;
}

void roster_note_step(struct manager_roster *roster, uint64_t guid, const char *trouble)
{
	const struct core *core = roster->core;
	struct roster_entry *entry = find(roster, guid);

	if (!entry || entry->step == STEP_LEFT)
		return;
	if (trouble)
		entry->trouble = trouble;
	if (trouble && entry->step == STEP_IN) {
		entry->step = STEP_LOST;
		entry->out_since = core_stamp(core);
	} else if (!trouble && entry->step != STEP_IN) {
		entry->step = STEP_IN;
		entry->out_since = 0;
		entry->attempts = 0;
		journal_log(core->journal, LOG_NOTICE, "the manager at %s is in step",
			    entry->name.text);
	}
}

void roster_note_link_ended(struct manager_roster *roster, uint64_t guid, const char *reason)
{
	struct roster_entry *entry = find(roster, guid);

	roster_note_step(roster, guid, reason);
	if (entry)
		entry->link_ended_at = core_stamp(roster->core);
}

void roster_note_goodbye(struct manager_roster *roster, uint64_t guid)
{
	struct roster_entry *entry = find(roster, guid);

	if (entry)
		entry->step = STEP_LEFT;
}

void roster_retire_absent(struct manager_roster *roster)
{
	for (uint32_t i = roster->entries.count; i--;)
		if (!roster_peer(roster, roster->entries.at[i].guid))
			vec_remove(&roster->entries, i);
}

usec_t roster_out_since(const struct manager_roster *roster, uint64_t guid)
{
	const struct roster_entry *entry = find(roster, guid);

	return entry ? entry->out_since : 0;
}

static bool is_alarming(const struct manager_roster *roster, const struct roster_entry *entry)
{
	const struct sm_peer *peer = roster_peer(roster, entry->guid);

	/* Another kind of manager has taken its place. */
	if (peer && peer->answered && !mark_read(peer->info).run)
		return false;
	if (entry->step == STEP_NOT_YET)
		return peer && core_now(roster->core) - entry->out_since >= TIME_TO_GET_IN_STEP;
	return entry->step == STEP_LOST;
}

bool roster_describe_alarm(const struct manager_roster *roster, struct error *alarm)
{
	const struct roster_entry *first = NULL;
	uint32_t count = 0;

	vec_foreach(entry, &roster->entries) {
		if (!is_alarming(roster, entry))
			continue;
		if (!count++)
			first = entry;
	}
	if (!first || !role_is_master(roster->core->role))
		return false;
	if (roster_peer(roster, first->guid))
		error_set(alarm, "the standby at %s is out of step, and lacks new changes: it %s",
			  first->name.text, first->trouble);
	else
		error_set(alarm,
			  "the standby at %s is gone; start it again, or reload to do without it",
			  first->name.text);
	if (count > 1)
		error_prefix(alarm, "%u standbys are out of step: ", count);
	return true;
}
