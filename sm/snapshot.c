#include "sm/snapshot.h"

#include "fabric/link_ends.h"
#include "sm/program/lft.h"
#include "sm/program/lids.h"
#include "sm/state/drains.h"
#include "sm/subnet/mkeys.h"
#include "sm/subnet/refusals.h"
#include "util/sets.h"

static bool is_locked(const struct core *core, uint32_t port)
{
	return mkeys_knowledge(core->mkeys, port) == MKEY_LOCKED;
}

static bool end_port_is_ready(struct program *program, uint32_t port)
{
	const struct core *core = program->core;

	if (!is_fresh(core, port) || !assignment_of(core, port)->pkeys || is_locked(core, port))
		return false;
	/* A switch that is left without a LID still forwards. */
	if (is_port0(core, port) && !assignment_of(core, port)->lid)
		return true;
	return lids_is_settled(program->lids, port);
}

static bool switch_is_ready(struct program *program, uint32_t node)
{
	const struct core *core = program->core;
	uint32_t port0 = port0_of(core, node);

	if (core->subnet->nodes.at[node].knowledge != SWITCH_SURVEYED ||
	    !lft_is_trusted(program->lft, node))
		return false;
	if (refusal_stands(core->refusals, port0, REFUSES_PORT_READ))
		return !is_locked(core, port0);
	return end_port_is_ready(program, port0);
}

static bool port_is_ready(struct program *program, const struct fabric *snapshot, uint32_t port)
{
	if (!fabric_on_switch(snapshot, port))
		return end_port_is_ready(program, port);
	return fabric_node_of(snapshot, port)->present && is_fresh(program->core, port);
}

static void drop_unready(struct program *program, struct fabric *snapshot)
{
	vec_foreach(node, &snapshot->switches)
		if (snapshot->nodes.at[*node].present && !switch_is_ready(program, *node))
			snapshot->nodes.at[*node].present = false;
	for (uint32_t port = 0; port < snapshot->ports.count; port++) {
		struct port *copy = &snapshot->ports.at[port];

		copy->lid = assignment_of(program->core, port)->lid;
		copy->lmc = assignment_of(program->core, port)->lmc;
		if (copy->peer != NONE && !port_is_ready(program, snapshot, port))
			fabric_unlink(snapshot, port);
	}
}

static void drop_flapping(const struct flaps *flaps, struct fabric *snapshot, index_vec *dropped)
{
	for (uint32_t port = 0; port < snapshot->ports.count; port++) {
		if (flaps_held_until(flaps, port) && fabric_is_trunk(snapshot, port) &&
		    !snapshot->ports.at[port].active) {
			fabric_unlink(snapshot, port);
			vec_push(dropped, port);
		}
	}
}

/* Adapters do not forward, so only trunks connect, and our own link. */
static void drop_disconnected(struct fabric *snapshot, uint32_t local)
{
	const struct port *ports = snapshot->ports.at;
	uint32_t *pieces = sets_create(snapshot->nodes.count);
	uint32_t home = fabric_on_switch(snapshot, local) ? local : ports[local].peer;

	for (uint32_t port = 0; port < snapshot->ports.count; port++)
		if (ports[port].peer > port && fabric_is_trunk(snapshot, port))
			sets_join(pieces, ports[port].node, ports[ports[port].peer].node);
	vec_foreach(index, &snapshot->switches) {
		struct node *node = &snapshot->nodes.at[*index];

		if (sets_find(pieces, *index) == sets_find(pieces, ports[home].node))
			continue;
		node->present = false;
		node_foreach_port(port, node)
			fabric_unlink(snapshot, port);
	}
	vec_foreach(node, &snapshot->nodes)
		if (node->type != NODE_SWITCH)
			node->present = fabric_has_link(snapshot, node);
	free(pieces);
}

static bool is_small(const struct core *core, uint32_t node)
{
	return core->subnet->nodes.at[node].knowledge != SWITCH_UNREAD &&
	       subnet_lid_limit(core->subnet, node) < core->assigned->highest_lid;
}

uint32_t snapshot_small_switch(const struct core *core)
{
	vec_foreach(node, &live_fabric(core)->switches)
		if (is_small(core, *node))
			return *node;
	return NONE;
}

/* It would drop the higher LIDs, or multicast. One with hosts is used all the same. */
static bool is_unfit_for_transit(const struct core *core, const struct fabric *snapshot,
				 uint32_t node)
{
	bool drops = is_small(core, node) ||
		     refusal_stands(core->refusals, port0_of(core, node), REFUSES_MFT);

	return drops && fabric_first_host(snapshot, node) == NONE;
}

static void exclude_unfit(const struct core *core, const struct flaps *flaps,
			  struct fabric *snapshot)
{
	vec_foreach(node, &snapshot->switches) {
		bool avoid_switch = is_unfit_for_transit(core, snapshot, *node);

		node_foreach_port(port, &snapshot->nodes.at[*node]) {
			bool avoid = avoid_switch || flaps_held_until(flaps, port) ||
				     refuses_port_info(core->refusals, port);

			if (avoid && fabric_is_trunk(snapshot, port))
				fabric_set_excluded(snapshot, port, true);
		}
	}
}

/*
 * A trunk that was given up with one end Active and the other Armed still carries packets one way.
 * The planner must count its turns until it has moved the routes off it.
 */
static void keep_half_active(const struct core *core, struct fabric *snapshot)
{
	vec_foreach(node, &snapshot->switches) {
		node_foreach_port(port, &snapshot->nodes.at[*node]) {
			const struct port *copy = &snapshot->ports.at[port];
			uint32_t far = copy->peer == NONE || copy->excluded
					       ? link_other_end(snapshot, port)
					       : NONE;

			if (far == NONE || !snapshot->nodes.at[*node].present ||
			    !fabric_on_switch(snapshot, far) ||
			    !fabric_node_of(snapshot, far)->present)
				continue;
			if (link_state_of(core, port) != LINK_ACTIVE ||
			    link_state_of(core, far) != LINK_ARMED)
				continue;
			fabric_link(snapshot, port, far);
			fabric_set_excluded(snapshot, port, true);
			fabric_set_active(snapshot, port, true);
		}
	}
}

struct fabric *snapshot_take(struct program *program, const struct flaps *flaps,
			     index_vec *flapping)
{
	const struct core *core = program->core;
	uint32_t own = own_port(core);
	struct fabric *snapshot = xmalloc(sizeof(*snapshot));

	fabric_copy(snapshot, live_fabric(core));
	drop_unready(program, snapshot);
	if (flapping)
		drop_flapping(flaps, snapshot, flapping);
	if (!fabric_is_attached(snapshot, own) || !snapshot->ports.at[own].lid) {
		snapshot_free(snapshot);
		return NULL;
	}
	drop_disconnected(snapshot, own);
	exclude_unfit(core, flaps, snapshot);
	drains_apply(drains_of(core->state), snapshot);
	fabric_reconnect(snapshot);
	keep_half_active(core, snapshot);
	return snapshot;
}

void snapshot_list_blind_ports(const struct core *core, const struct fabric *snapshot,
			       index_vec *ports)
{
	vec_foreach(node, &snapshot->switches) {
		if (!snapshot->nodes.at[*node].present)
			continue;
		node_foreach_port(port, &snapshot->nodes.at[*node]) {
			bool may_run = link_state_of(core, port) == LINK_ACTIVE ||
				       refusal_stands(core->refusals, port, REFUSES_PORT_READ);

			if (may_run && snapshot->ports.at[port].peer == NONE &&
			    !last_led_to_host(core, port))
				vec_push(ports, port);
		}
	}
}

void snapshot_free(struct fabric *snapshot)
{
	if (snapshot)
		fabric_free(snapshot);
	free(snapshot);
}

static bool port_is_covered(const struct fabric *snapshot, const struct fabric *planned,
			    uint32_t port)
{
	const struct port *now = &snapshot->ports.at[port], *then = &planned->ports.at[port];

	if (now->lid != then->lid || now->lmc != then->lmc)
		return false;
	if (now->peer == NONE)
		return !fabric_is_trunk(planned, port);
	if (now->peer != then->peer || now->excluded != then->excluded)
		return false;
	if (memcmp(&now->rate, &then->rate, sizeof(now->rate)) != 0)
		return false;
	/* A trunk that has bounced needs the plan's order of activation. */
	return now->active || now->excluded || !fabric_is_trunk(snapshot, port);
}

bool snapshot_is_covered(const struct fabric *snapshot, const struct fabric *planned)
{
	if (snapshot->nodes.count != planned->nodes.count)
		return false;
	vec_foreach(node, &snapshot->switches)
		if (snapshot->nodes.at[*node].present != planned->nodes.at[*node].present)
			return false;
	for (uint32_t port = 0; port < snapshot->ports.count; port++)
		if (!port_is_covered(snapshot, planned, port))
			return false;
	return true;
}
