#include "sm/wiring.h"

#include "sm/audit.h"
#include "sm/damage.h"
#include "sm/disabling.h"
#include "sm/discovery/switches.h"
#include "sm/doubting.h"
#include "sm/draining.h"
#include "sm/election/election.h"
#include "sm/observers.h"
#include "sm/program/attributes.h"
#include "sm/program/lft.h"
#include "sm/program/lids.h"
#include "sm/program/port_info.h"
#include "sm/program/ports.h"
#include "sm/round.h"
#include "sm/sharing.h"
#include "sm/subnet/agenda.h"
#include "sm/subnet/mkeys.h"
#include "sm/summary.h"
#include "sm/takeover.h"

static void node_added(void *context)
{
	struct sm *sm = context;

	program_grow(&sm->assigned, port_count(&sm->core));
}

static void port_read(void *context, uint32_t port)
{
	struct sm *sm = context;
	struct program *program = sm->parts->program;

	attributes_note_port(program->attributes, port);
	if (is_end_port(&sm->core, port))
		peers_note_port(sm->parts->peers, port);
	else
		disabling_note_port(sm->parts->disabling, port);
	ports_review(program->ports, port);
}

static void fdr10_is_off(void *context, uint32_t port)
{
	struct sm *sm = context;

	ports_review(sm->parts->program->ports, port);
}

static void port_locked(void *context, uint32_t port, const uint8_t *info)
{
	struct sm *sm = context;
	struct program *program = sm->parts->program;

	ports_withdraw_target(program->ports, port);
	port_info_start_lease(program->port_info, port, info);
}

static void link_ending(void *context, uint32_t port, bool went_down)
{
	struct sm *sm = context;
	struct sm_parts *parts = sm->parts;

	if (!is_trunk(&sm->core, port))
		return;

	bool was_in_use = ports_target(parts->program->ports, port) != TARGET_NONE;

	if (was_in_use)
		agenda_abandon_round(sm->core.agenda);
	if (went_down && (was_in_use || flaps_held_until(parts->flaps, port)))
		flaps_note_loss(parts->flaps, port);
}

static void port_voided(void *context, uint32_t port)
{
	struct sm *sm = context;
	struct program *program = sm->parts->program;

	lids_void(program->lids, port);
	ports_void(program->ports, port);
	attributes_forget(program->attributes, port);
	if (is_end_port(&sm->core, port))
		peers_note_port(sm->parts->peers, port);
}

static void host_in_doubt(void *context, uint32_t port)
{
	struct sm *sm = context;

	attributes_audit(sm->parts->program->attributes, port);
}

static void switch_arrived(void *context, uint32_t node)
{
	struct sm *sm = context;

	lft_distrust(sm->parts->program->lft, node);
}

static void switch_voided(void *context, uint32_t node)
{
	struct sm *sm = context;

	lft_distrust(sm->parts->program->lft, node);
	round_lose_switch(sm->parts->round, node);
}

static void switch_rebooted(void *context, uint32_t node)
{
	struct sm *sm = context;
	struct program *program = sm->parts->program;

	node_foreach_port(port, node_at(&sm->core, node)) {
		attributes_forget(program->attributes, port);
		ports_withdraw_target(program->ports, port);
	}
}

static void manager_named(void *context, uint32_t port)
{
	struct sm *sm = context;

	election_hint(sm->parts->election, port);
}

static void misled(void *context, const char *reason)
{
	struct sm *sm = context;

	election_note_misled(sm->parts->election, reason);
}

static void own_port_failed(void *context, const char *reason)
{
	struct sm *sm = context;

	election_note_own_port_failed(sm->parts->election, reason);
}

static void trap_received(void *context, uint32_t port, const uint8_t *notice)
{
	struct sm *sm = context;

	NOTIFY(sm, trap, port, notice);
}

static const struct discovery_events discovery_events = {
	.node_added = node_added,
	.port_read = port_read,
	.fdr10_is_off = fdr10_is_off,
	.port_locked = port_locked,
	.link_ending = link_ending,
	.port_voided = port_voided,
	.host_in_doubt = host_in_doubt,
	.switch_arrived = switch_arrived,
	.switch_voided = switch_voided,
	.switch_rebooted = switch_rebooted,
	.manager_named = manager_named,
	.misled = misled,
	.own_port_failed = own_port_failed,
	.trap = trap_received,
};

static void service_changed(void *context, uint32_t port)
{
	struct sm *sm = context;

	NOTIFY(sm, port_changed, port);
}

static void pkeys_changed(void *context, uint32_t port)
{
	struct sm *sm = context;

	NOTIFY(sm, pkeys_changed, port);
}

static void aliases_written(void *context, uint32_t port, unsigned block, bool accepted)
{
	struct sm *sm = context;

	NOTIFY(sm, aliases_written, port, block, accepted);
}

static void unnamed_keys_found(void *context)
{
	struct sm *sm = context;

	damage_name_held_keys(sm->parts->damage);
}

static void table_reset(void *context, uint32_t node, bool was_running)
{
	struct sm *sm = context;

	round_note_table_reset(sm->parts->round, was_running);
	trees_switch_reset(sm->trees, node, was_running);
}

static const struct program_events program_events = {
	.service_changed = service_changed,
	.pkeys_changed = pkeys_changed,
	.aliases_written = aliases_written,
	.unnamed_keys_found = unnamed_keys_found,
	.table_reset = table_reset,
};

static void lids_assigned(void *context)
{
	struct sm *sm = context;

	doubting_look(sm->parts->doubting);
	flaps_adopt_stored(sm->parts->flaps);
	disabling_review(sm->parts->disabling);
	mkeys_record_neighbours(sm->core.mkeys);
}

static void snapshot_taken(void *context)
{
	struct sm *sm = context;

	draining_note_snapshot(sm->parts->draining);
}

static void published(void *context, bool has_new_plan, const struct plan *replaced)
{
	struct sm *sm = context;

	if (has_new_plan)
		summary_note_plan(sm->parts->summary, sm->view.plan, replaced);
	draining_note_published(sm->parts->draining);
	sharing_pass_on_records(sm);
	trees_published(sm->trees, has_new_plan);
	NOTIFY(sm, published);
}

static void routed(void *context)
{
	struct sm *sm = context;

	draining_note_routed(sm->parts->draining);
	trees_routed(sm->trees);
	NOTIFY(sm, routed);
}

static const struct round_events round_events = {
	.lids_assigned = lids_assigned,
	.snapshot_taken = snapshot_taken,
	.published = published,
	.routed = routed,
};

static void trees_ready(void *context)
{
	struct sm *sm = context;

	NOTIFY(sm, trees_ready);
}

static void trees_began(void *context)
{
	struct sm *sm = context;

	NOTIFY(sm, trees_began);
}

static void list_members(void *context, uint32_t offset, member_vec *members)
{
	struct sm *sm = context;

	NOTIFY(sm, list_members, offset, members);
}

static void set_multicast_top(void *context, uint16_t mlid)
{
	struct sm *sm = context;

	switches_set_multicast_top(sm->parts->discovery->switches, mlid);
}

static void trees_ended(void *context)
{
	struct sm *sm = context;

	NOTIFY(sm, trees_ended);
}

static const struct tree_events tree_events = {
	.ready = trees_ready,
	.round_began = trees_began,
	.list_members = list_members,
	.set_top = set_multicast_top,
	.round_ended = trees_ended,
};

static void auditing_switch(void *context, uint32_t node)
{
	struct sm *sm = context;

	trees_audit(sm->trees, node);
}

void wiring_connect(struct sm *sm)
{
	struct sm_parts *parts = sm->parts;

	parts->discovery = discovery_create(&sm->core, &sm->subnet, &discovery_events, sm);
	parts->peers = peers_create(parts->discovery, &sm->peers);
	parts->program = program_create(parts->discovery, &sm->assigned, &program_events, sm);
	sm->trees = trees_create(&sm->core, &tree_events, sm);
	parts->flaps = flaps_create(&sm->core);
	parts->disabling = disabling_create(sm);
	parts->audit = audit_create(parts->program, auditing_switch, sm);
	parts->round = round_create((struct round_setup){ .program = parts->program,
							  .peers = parts->peers,
							  .flaps = parts->flaps,
							  .trees = sm->trees,
							  .view = &sm->view,
							  .events = &round_events,
							  .context = sm });
	parts->takeover = takeover_create(sm);
	election_use(parts->election, parts->discovery, parts->peers);
}

void wiring_disconnect(struct sm *sm)
{
	struct sm_parts *parts = sm->parts;

	takeover_destroy(parts->takeover);
	round_destroy(parts->round);
	audit_destroy(parts->audit);
	disabling_destroy(parts->disabling);
	flaps_destroy(parts->flaps);
	trees_destroy(sm->trees);
	program_destroy(parts->program);
	peers_destroy(parts->peers);
	discovery_destroy(parts->discovery);
}
