#include "sm/lifecycle.h"

#include "sm/alarms.h"
#include "sm/audit.h"
#include "sm/changes.h"
#include "sm/discovery/probes.h"
#include "sm/doubting.h"
#include "sm/lockout.h"
#include "sm/observers.h"
#include "sm/program/attributes.h"
#include "sm/program/lids.h"
#include "sm/program/ports.h"
#include "sm/replication/replication.h"
#include "sm/retirement.h"
#include "sm/round.h"
#include "sm/sharing.h"
#include "sm/state/neighbours.h"
#include "sm/subnet/agenda.h"
#include "sm/subnet/directed.h"
#include "sm/subnet/mkeys.h"
#include "sm/subnet/refusals.h"
#include "sm/subnet/role.h"
#include "sm/summary.h"
#include "sm/takeover.h"
#include "sm/wiring.h"

enum {
	TOLERATED_ABSENT_NODES = 1024
};

#define LONGEST_LINGER (2 * SECOND)
#define LINGER_POLL (10 * MSEC)

struct lifecycle {
	struct sm *sm;
	usec_t lingers_until; /* 0 if we do not */
	usec_t next_poll;
	usec_t reading_since;
	uint32_t most_present; /* nodes, at any convergence */
};

static void forget_subnet(struct lifecycle *lifecycle)
{
	struct sm *sm = lifecycle->sm;

	subnet_clear(&sm->subnet);
	program_forget(&sm->assigned);
	directed_clear(sm->core.directed);
	mkeys_clear(sm->core.mkeys);
	vec_free(&sm->peers);
	lifecycle->most_present = 0;
}

struct lifecycle *lifecycle_create(struct sm *sm)
{
	struct lifecycle *lifecycle = xmalloc(sizeof(*lifecycle));

	*lifecycle = (struct lifecycle){ .sm = sm };
	forget_subnet(lifecycle);
	wiring_connect(sm);
	return lifecycle;
}

void lifecycle_destroy(struct lifecycle *lifecycle)
{
	wiring_disconnect(lifecycle->sm);
	forget_subnet(lifecycle);
	free(lifecycle);
}

/* Unless the change is afresh, what was read stays, to be shown. */
static void halt(struct lifecycle *lifecycle, struct role_change change)
{
	struct sm *sm = lifecycle->sm;

	if (change.from == SM_MASTER && change.to == SM_MASTER)
		NOTIFY(sm, forgotten);
	else if (change.from == SM_MASTER)
		NOTIFY(sm, deposed);
	if (change.to != SM_MASTER)
		alarms_drop_fabric(sm->parts->alarms);
	lockout_halt(sm->parts->lockout);
	wiring_disconnect(sm);
	refusals_clear(sm->core.refusals);
	agenda_clear(sm->core.agenda);
	summary_restart(sm->parts->summary);
	if (change.afresh)
		forget_subnet(lifecycle);
	wiring_connect(sm);
}

bool lifecycle_is_lingering(const struct lifecycle *lifecycle)
{
	return lifecycle->lingers_until;
}

static void stop_lingering(struct lifecycle *lifecycle)
{
	lifecycle->lingers_until = 0;
	halt(lifecycle, (struct role_change){ .from = SM_MASTER, .to = SM_STANDBY });
	agenda_wake(lifecycle->sm->core.agenda);
}

static bool is_still_asked(const struct sm_peer *successor)
{
	struct mark mark = mark_read(successor->info);

	return mark.run && !mark.has_told_hosts && !successor->silent_since;
}

static void linger(struct lifecycle *lifecycle)
{
	struct sm *sm = lifecycle->sm;
	const struct sm_peer *successor = election_leader(sm->parts->election);
	usec_t now = env_now(sm->env);

	if (!successor || !is_still_asked(successor) || now >= lifecycle->lingers_until) {
		stop_lingering(lifecycle);
		return;
	}
	if (now >= lifecycle->next_poll) {
		peers_ask(sm->parts->peers, successor);
		lifecycle->next_poll = now + LINGER_POLL;
	}
	agenda_wake_at(sm->core.agenda, lifecycle->next_poll);
}

static void start_reading(struct lifecycle *lifecycle, struct role_change change)
{
	struct sm *sm = lifecycle->sm;
	bool is_handover = change.to == SM_MASTER && change.from != SM_MASTER;
	/* Otherwise we start again because of some doubt, which may be about the records. */
	bool may_be_warm = change.from == SM_STANDBY || is_handover;

	lifecycle->reading_since = env_now(sm->env);
	agenda_note_news(sm->core.agenda);
	if (may_be_warm && takeover_is_possible(sm)) {
		if (takeover_begin(sm->parts->takeover))
			return;
		halt(lifecycle, change);
		agenda_note_news(sm->core.agenda);
	}
	probes_start(sm->parts->discovery->probes);
}

/* A master that died before we found its port may have written to tables that we had read. */
static void lead_from_what_was_read(struct lifecycle *lifecycle)
{
	struct sm *sm = lifecycle->sm;

	agenda_request_round(sm->core.agenda);
	if (replica_heard_at(replication_replica(sm->core.replication)) <= lifecycle->reading_since)
		return;
	for (uint32_t port = 0; port < port_count(&sm->core); port++)
		if (is_attached(&sm->core, port))
			attributes_audit(sm->parts->program->attributes, port);
}

void lifecycle_change_role(struct lifecycle *lifecycle, struct role_change change)
{
	struct sm *sm = lifecycle->sm;
	struct sm_parts *parts = sm->parts;
	struct replication *replication = sm->core.replication;

	if (lifecycle->lingers_until)
		stop_lingering(lifecycle);
	/* A rival that we heard of as master may do anything while we are out of action. */
	if (change.from == SM_MASTER && change.to == SM_DISCOVERING)
		replica_forget_master(replication_replica(replication));
	if (change.yields && !agenda_is_busy(sm->core.agenda)) {
		lifecycle->lingers_until = env_now(sm->env) + LONGEST_LINGER;
	} else if (change.halts) {
		halt(lifecycle, change);
		doubting_restart(parts->doubting,
				 replica_predecessor(replication_replica(replication)));
	}
	sm->state = change.to;
	replication_note_role(replication);
	if (change.afresh)
		start_reading(lifecycle, change);
	changes_record_current(parts->changes);
	if (change.to == SM_MASTER) {
		audit_start(parts->audit);
		if (!takeover_lead(parts->takeover))
			lead_from_what_was_read(lifecycle);
	}
	if (change.from == SM_DISCOVERING && change.to == SM_STANDBY) {
		lids_learn(parts->program->lids, !sm_follows_ibsmd(sm));
		if (!neighbours_are_kept(sm->core.state))
			mkeys_record_neighbours(sm->core.mkeys);
	}
	agenda_wake(sm->core.agenda);
}

bool lifecycle_is_quiet(const struct lifecycle *lifecycle)
{
	const struct sm_parts *parts = lifecycle->sm->parts;

	return round_is_idle(parts->round) && !agenda_is_reading(lifecycle->sm->core.agenda) &&
	       !ports_are_busy(parts->program->ports) && !audit_is_sweeping(parts->audit) &&
	       !discovery_is_undecided(parts->discovery) && takeover_is_over(parts->takeover);
}

/* Nodes that have left keep their indices. We start afresh when they far outnumber the rest. */
static void shed_absent_nodes(struct lifecycle *lifecycle)
{
	struct sm *sm = lifecycle->sm;
	uint32_t present = 0;

	vec_foreach(node, &live_fabric(&sm->core)->nodes)
		present += node->present;
	lifecycle->most_present = MAX(lifecycle->most_present, present);
	if (role_is_master(sm->core.role) &&
	    node_count(&sm->core) > 2 * lifecycle->most_present + TOLERATED_ABSENT_NODES)
		election_start_afresh(sm->parts->election);
}

void lifecycle_review(struct lifecycle *lifecycle)
{
	struct sm *sm = lifecycle->sm;
	struct sm_parts *parts = sm->parts;

	if (lifecycle->lingers_until)
		linger(lifecycle);
	replication_review(sm->core.replication);
	retirement_review(parts->retirement, lifecycle->lingers_until);
	changes_review(parts->changes);
	alarms_review_standbys(parts->alarms);
	election_review(parts->election);
	doubting_review(parts->doubting);
	round_advance(parts->round);
	takeover_review(parts->takeover);
	if (!agenda_is_busy(sm->core.agenda) || !role_may_write(sm->core.role) ||
	    !lifecycle_is_quiet(lifecycle) || !doubting_conclude(parts->doubting))
		return;
	summary_end(parts->summary);
	alarms_review_fabric(parts->alarms);
	agenda_settle(sm->core.agenda, sm->alarm.count);
	NOTIFY(sm, converged);
	replication_note_hosts_told(sm->core.replication);
	replica_forget_master(replication_replica(sm->core.replication));
	sm_note_records_changed(sm);
	agenda_wake(sm->core.agenda); /* for the standbys */
	shed_absent_nodes(lifecycle);
}
