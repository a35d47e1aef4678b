#include "sm/snapshot.h"

#include "sm/manager.h"
#include "util/sets.h"

static bool end_port_is_ready(struct manager *m, uint32_t port)
{
	const struct port_work *work = port_work(m, port);

	/* A switch that is left without a LID still forwards. */
	return work->reading.fresh && port_state(m, port)->pkeys && !work->key.locked &&
	       (work->lid_settled || (!port_at(m, port)->number && !port_at(m, port)->lid));
}

static bool switch_is_ready(struct manager *m, uint32_t node)
{
	uint32_t port0 = node_at(m, node)->first_port;

	if (!node_work(m, node)->tables.trusted || !switch_is_surveyed(m, node))
		return false;
	if (refusal_stands(m, port0, REFUSES_PORT_READ))
		return !port_work(m, port0)->key.locked;
	return end_port_is_ready(m, port0);
}

static bool port_is_ready(struct manager *m, const struct fabric *snapshot, uint32_t port)
{
	if (!fabric_on_switch(snapshot, port))
		return end_port_is_ready(m, port);
	return fabric_node_of(snapshot, port)->present && port_work(m, port)->reading.fresh;
}

static void drop_unready(struct manager *m, struct fabric *snapshot)
{
	vec_foreach(node, &snapshot->switches)
		if (snapshot->nodes.at[*node].present && !switch_is_ready(m, *node))
			snapshot->nodes.at[*node].present = false;
	for (uint32_t port = 0; port < snapshot->ports.count; port++)
		if (snapshot->ports.at[port].peer != NONE && !port_is_ready(m, snapshot, port))
			fabric_unlink(snapshot, port);
}

/* A flapping link that is the only way to a switch could otherwise spoil every round in turn. */
static void drop_flapping(struct manager *m, struct fabric *snapshot)
{
	for (uint32_t port = 0; port < snapshot->ports.count; port++) {
		if (port_state(m, port)->held_until && fabric_is_trunk(snapshot, port) &&
		    !snapshot->ports.at[port].active) {
			fabric_unlink(snapshot, port);
			ports_revoke(m, port);
			m->round.postponed = true;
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

static bool is_small(struct manager *m, uint32_t node)
{
	return node_work(m, node)->reading.known && switch_lid_limit(m, node) < m->lids.highest;
}

uint32_t snapshot_small_switch(struct manager *m)
{
	vec_foreach(node, &live_fabric(m)->switches)
		if (is_small(m, *node))
			return *node;
	return NONE;
}

/*
 * Links that flap or cannot be managed, and switches that would drop some transit traffic: that of
 * the higher LIDs, or multicast.
 */
static void exclude_unfit(struct manager *m, struct fabric *snapshot)
{
	vec_foreach(index, &snapshot->switches) {
		const struct node *node = &snapshot->nodes.at[*index];
		bool drops =
			is_small(m, *index) || refusal_stands(m, node->first_port, REFUSES_MFT);
		bool avoid = drops && fabric_first_host(snapshot, *index) == NONE;

		node_foreach_port(port, node)
			if ((avoid || port_state(m, port)->held_until ||
			     refuses_port_info(m, port)) &&
			    fabric_is_trunk(snapshot, port))
				fabric_set_excluded(snapshot, port, true);
	}
}

struct fabric *snapshot_take(struct manager *m)
{
	uint32_t local = m->sm.subnet.local_port;
	struct fabric *snapshot = xmalloc(sizeof(*snapshot));

	fabric_copy(snapshot, live_fabric(m));
	drop_unready(m, snapshot);
	if (m->round.harried)
		drop_flapping(m, snapshot);
	if (!fabric_is_attached(snapshot, local) || !snapshot->ports.at[local].lid) {
		snapshot_free(snapshot);
		return NULL;
	}
	drop_disconnected(snapshot, local);
	exclude_unfit(m, snapshot);
	draining_exclude(m, snapshot);
	fabric_reconnect(snapshot);
	return snapshot;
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
		return then->peer == NONE || !fabric_is_trunk(planned, port);
	return now->peer == then->peer && now->excluded == then->excluded &&
	       !memcmp(&now->rate, &then->rate, sizeof(now->rate)) &&
	       (now->active || now->excluded || !fabric_is_trunk(snapshot, port));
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
