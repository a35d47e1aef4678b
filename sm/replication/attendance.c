#include "sm/replication/attendance.h"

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

struct attendance_entry {
	uint64_t guid;
	struct label name;
	enum step step;
	const char *trouble;
	usec_t out_since;
	usec_t link_ended_at;
	unsigned attempts;
};

struct attendance {
	const struct core *core;
	const sm_peer_vec *peers;
	VEC(struct attendance_entry) entries;
};

struct attendance *attendance_create(const struct core *core, const sm_peer_vec *peers)
{
	struct attendance *attendance = xmalloc(sizeof(*attendance));

	*attendance = (struct attendance){ .core = core, .peers = peers };
	return attendance;
}

void attendance_clear(struct attendance *attendance)
{
	vec_free(&attendance->entries);
}

void attendance_destroy(struct attendance *attendance)
{
	attendance_clear(attendance);
	free(attendance);
}

const struct sm_peer *attendance_peer(const struct attendance *attendance, uint64_t guid)
{
	vec_foreach(peer, attendance->peers)
		if (peer->guid == guid)
			return peer;
	return NULL;
}

static struct attendance_entry *find(const struct attendance *attendance, uint64_t guid)
{
	vec_foreach(entry, &attendance->entries)
		if (entry->guid == guid)
			return entry;
	return NULL;
}

bool attendance_may_call(struct attendance *attendance, const struct sm_peer *peer,
			 unsigned *attempt)
{
	struct attendance_entry *entry = find(attendance, peer->guid);

	if (!peer->trusted || peer->silent_since || peer_state(peer) == SM_NOT_ACTIVE ||
	    !mark_read(peer->info).run)
		return false;
	if (entry && peer->answered_at <= entry->link_ended_at)
		return false;
	if (!entry)
		entry = vec_add(&attendance->entries);
	if (!entry->guid || entry->step == STEP_LEFT)
		*entry = (struct attendance_entry){ .guid = peer->guid,
						    .trouble = "does not answer",
						    .out_since = core_stamp(attendance->core) };
	entry->name = port_name(attendance->core, peer->port);
	*attempt = entry->attempts++;
	return true;
}

void attendance_note_step(struct attendance *attendance, uint64_t guid, const char *trouble)
{
	const struct core *core = attendance->core;
	struct attendance_entry *entry = find(attendance, guid);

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

void attendance_note_link_ended(struct attendance *attendance, uint64_t guid, const char *reason)
{
	struct attendance_entry *entry = find(attendance, guid);

	attendance_note_step(attendance, guid, reason);
	if (entry)
		entry->link_ended_at = core_stamp(attendance->core);
}

void attendance_note_goodbye(struct attendance *attendance, uint64_t guid)
{
	struct attendance_entry *entry = find(attendance, guid);

	if (entry)
		entry->step = STEP_LEFT;
}

void attendance_retire_absent(struct attendance *attendance)
{
	for (uint32_t i = attendance->entries.count; i--;)
		if (!attendance_peer(attendance, attendance->entries.at[i].guid))
			vec_remove(&attendance->entries, i);
}

usec_t attendance_out_since(const struct attendance *attendance, uint64_t guid)
{
	const struct attendance_entry *entry = find(attendance, guid);

	return entry ? entry->out_since : 0;
}

static bool is_alarming(const struct attendance *attendance, const struct attendance_entry *entry)
{
	const struct sm_peer *peer = attendance_peer(attendance, entry->guid);

	/* Another kind of manager has taken its place. */
	if (peer && peer->answered && !mark_read(peer->info).run)
		return false;
	if (entry->step == STEP_NOT_YET)
		return peer && core_now(attendance->core) - entry->out_since >= TIME_TO_GET_IN_STEP;
	return entry->step == STEP_LOST;
}

bool attendance_describe_alarm(const struct attendance *attendance, struct error *alarm)
{
	const struct attendance_entry *first = NULL;
	uint32_t count = 0;

	vec_foreach(entry, &attendance->entries) {
		if (!is_alarming(attendance, entry))
			continue;
		if (!count++)
			first = entry;
	}
	if (!first || !role_is_master(attendance->core->role))
		return false;
	if (attendance_peer(attendance, first->guid))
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
