#include "sm/sharing.h"

#include "sm/alarms.h"
#include "sm/changes.h"
#include "sm/election/election.h"
#include "sm/image.h"
#include "sm/observers.h"
#include "sm/program/lids.h"
#include "sm/reconfigure.h"
#include "sm/replication/replication.h"
#include "sm/state/additions.h"
#include "sm/state/documents.h"
#include "sm/state/doubts.h"
#include "sm/state/isolation.h"
#include "sm/state/keyring.h"
#include "sm/state/leases.h"
#include "sm/state/merge.h"
#include "sm/state/neighbours.h"
#include "sm/subnet/journal.h"
#include "sm/subnet/role.h"

static bool may_merge(void *context)
{
	struct sm *sm = context;

	return !changes_is_proposing(sm->parts->changes);
}

/* Only the safe side is put back at once, or two masters would overrule each other without end. */
static void follow_isolation(struct sm *sm)
{
	struct keyring keyring = keyring_for(sm->config, sm->core.state);

	if (keyring.protects && !keyring.is_guarded)
		changes_record_current(sm->parts->changes);
	else
		reconfigure_keys(sm);
}

static bool merge(void *context, const struct ledger *theirs, bool is_whole)
{
	struct sm *sm = context;
	struct state *state = sm->core.state;
	const struct state_document *document = theirs->document;
	bool was_undecided = state_is_undecided(state, document);
	bool is_sequel = ledger_is_sequel(state_ledger(state, document), theirs, is_whole);
	uint32_t section = is_sequel && !was_undecided ? ledger_only_section(theirs) : NONE;

	if (stamps_cover_all(&state_ledger(state, document)->seen, &theirs->seen))
		return true;

	/* What the damaged file held may have been newer, so the ports must bear this out. */
	if (was_undecided && document == &additions_document)
		doubts_add(state, DOUBT_OF_NOBODY);
	if (!state_merge(state, theirs, is_whole))
		return false;
	if (was_undecided)
		journal_log(sm->core.journal, LOG_NOTICE,
			    "state file %s is restored from another manager", document->name);
	if (document == &additions_document && section != NONE)
		reconfigure_partition(sm, section);
	else if (document == &additions_document)
		reconfigure(sm, config_copy(sm->config));
	if (document == &isolation_document)
		follow_isolation(sm);
	if (document == &neighbours_document && sm->state == SM_DISCOVERING)
		election_note_misled(sm->parts->election, "the cabling has come from a peer");
	if (document == &leases_document && role_may_write(sm->core.role))
		lids_renew_leases(sm->parts->program->lids);
	alarms_review_state(sm->parts->alarms);
	return true;
}

static void asked(void *context, uint64_t ticket, struct decoder *request)
{
	struct sm *sm = context;

	NOTIFY(sm, asked, ticket, *request);
}

static void answered(void *context, uint64_t ticket, struct decoder *answer)
{
	struct sm *sm = context;

	NOTIFY(sm, answered, ticket, *answer);
}

static uint32_t count_records(void *context, enum volume_id volume)
{
	struct sm *sm = context;
	uint32_t count = 0;

	if (volume == VOLUME_FABRIC)
		return image_count(sm);
	NOTIFY(sm, count_records, &count);
	return count;
}

static void write_record(void *context, enum volume_id volume, uint32_t index, struct buffer *out)
{
	struct sm *sm = context;

	if (volume == VOLUME_FABRIC)
		image_write(sm, index, out);
	else
		NOTIFY(sm, write_record, index, out);
}

struct replication *sharing_create_replication(struct sm *sm)
{
	struct replication_hooks hooks = { .may_merge = may_merge,
					   .merge = merge,
					   .asked = asked,
					   .answered = answered,
					   .records = { count_records, write_record, sm } };

	return replication_create(&sm->core, &sm->peers, hooks);
}

bool sm_follows_ibsmd(const struct sm *sm)
{
	const struct sm_peer *leader = election_leader(sm->parts->election);

	return leader && leader->trusted && mark_read(leader->info).run;
}

void sharing_pass_on_records(struct sm *sm)
{
	struct replica *replica = replication_replica(sm->core.replication);
	const struct volume *volume = replica_volume(replica, VOLUME_SA);

	if (volume)
		NOTIFY(sm, take_records, volume);
	replica_drop_records(replica);
}

static bool has_run_time_changes(const struct state *state)
{
	for (const struct state_document *const *each = state_documents; *each; each++)
		if ((*each)->needs_decision)
			vec_foreach(entry, &state_ledger(state, *each)->entries)
				if (!entry->removed)
					return true;
	return false;
}

bool sharing_describe_alarm(const struct sm *sm, struct error *alarm)
{
	if (replication_describe_alarm(sm->core.replication, alarm))
		return true;
	vec_foreach(peer, &sm->peers) {
		if (sm->state != SM_MASTER || !peer->trusted || peer_state(peer) != SM_STANDBY ||
		    mark_read(peer->info).run || !has_run_time_changes(sm->core.state))
			continue;
		error_set(alarm,
			  "the standby at %s is not sent our run-time partitions and drains, since "
			  "it is another kind of manager or an earlier ibsmd",
			  port_name(&sm->core, peer->port).text);
		return true;
	}
	return false;
}

struct step_report sm_step_of(const struct sm *sm, const struct sm_peer *peer)
{
	return replication_report(sm->core.replication, peer);
}

uint64_t sm_ask_master(struct sm *sm, const struct buffer *request)
{
	return replication_ask(sm->core.replication, request);
}

bool sm_may_get_answer(const struct sm *sm, uint64_t ticket)
{
	return replication_honours(sm->core.replication, ticket);
}

void sm_answer_standby(struct sm *sm, uint64_t ticket, const struct buffer *answer)
{
	replication_answer(sm->core.replication, ticket, answer);
}

void sm_note_records_changed(struct sm *sm)
{
	replication_note_records(sm->core.replication, VOLUME_SA);
}
