#include "sm/lifecycle.h"

#include "sm/alarms.h"
#include "sm/audit.h"
#include "sm/discovery/probes.h"
#include "sm/observers.h"
#include "sm/program/lids.h"
#include "sm/program/ports.h"
#include "sm/round.h"
#include "sm/subnet/agenda.h"
#include "sm/subnet/directed.h"
#include "sm/subnet/mkeys.h"
#include "sm/subnet/refusals.h"
#include "sm/subnet/role.h"
#include "sm/summary.h"
#include "sm/wiring.h"

enum {
	TOLERATED_ABSENT_NODES = 1024
};

struct lifecycle {
	struct sm *sm;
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
	wiring_disconnect(sm);
	refusals_clear(sm->core.refusals);
	agenda_clear(sm->core.agenda);
	summary_restart(sm->parts->summary);
	if (change.afresh)
		forget_subnet(lifecycle);
	wiring_connect(sm);
}

void lifecycle_change_role(struct lifecycle *lifecycle, struct role_change change)
{
	struct sm *sm = lifecycle->sm;
	struct sm_parts *parts = sm->parts;

	if (change.halts)
		halt(lifecycle, change);
	sm->state = change.to;
	if (change.afresh) {
		agenda_note_news(sm->core.agenda);
		probes_start(parts->discovery->probes);
	}
	if (change.to == SM_MASTER) {
		audit_start(parts->audit);
		agenda_request_round(sm->core.agenda);
		agenda_wake(sm->core.agenda);
	}
	if (change.from == SM_DISCOVERING && change.to == SM_STANDBY)
		lids_learn(parts->program->lids);
}

bool lifecycle_is_quiet(const struct lifecycle *lifecycle)
{
	const struct sm_parts *parts = lifecycle->sm->parts;

	return round_is_idle(parts->round) && !agenda_is_reading(lifecycle->sm->core.agenda) &&
	       !ports_are_busy(parts->program->ports) && !audit_is_sweeping(parts->audit) &&
	       !discovery_is_undecided(parts->discovery);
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

	election_review(parts->election);
	round_advance(parts->round);
	if (!agenda_is_busy(sm->core.agenda) || !role_may_write(sm->core.role) ||
	    !lifecycle_is_quiet(lifecycle))
		return;
	summary_end(parts->summary);
	alarms_review_fabric(parts->alarms);
	agenda_settle(sm->core.agenda, sm->alarm.count);
	NOTIFY(sm, converged);
	shed_absent_nodes(lifecycle);
}
