#include "sm/discovery/identify.h"

#include "qos/partitions.h"
#include "sm/discovery/links.h"
#include "sm/discovery/port_faults.h"
#include "sm/discovery/port_reader.h"
#include "sm/discovery/probes.h"
#include "sm/state/isolation.h"
#include "sm/state/roster.h"
#include "sm/subnet/agenda.h"
#include "sm/subnet/directed.h"

struct identifier {
	const struct core *core;
	struct discovery *discovery;
	struct subnet *subnet;
	struct map contradicted; /* ports whose last probe did not find the known peer */
	struct map unconfirmed;	 /* the port that each has found, and which has not found it back */
	struct map led_to_twin;	 /* ports that were kept out because of twin switches */
};

struct identifier *identifier_create(struct discovery *discovery, struct subnet *subnet)
{
	struct identifier *identifier = xmalloc(sizeof(*identifier));

	*identifier = (struct identifier){ .core = discovery->core,
					   .discovery = discovery,
					   .subnet = subnet };
	return identifier;
}

void identifier_destroy(struct identifier *identifier)
{
	map_free(&identifier->contradicted);
	map_free(&identifier->unconfirmed);
	map_free(&identifier->led_to_twin);
	free(identifier);
}

bool identify_is_valid(const uint8_t *node_info, bool is_ours)
{
	uint32_t type = wire_get(node_info, IB_NODE_TYPE_F);
	uint32_t count = wire_get(node_info, IB_NODE_NPORTS_F);
	uint32_t number = wire_get(node_info, IB_NODE_LOCAL_PORT_F);

	if (type < NODE_ADAPTER || type > NODE_ROUTER)
		return false;
	if (count < 1 || count > MAX_PORTS || number > count)
		return false;
	/* Only a manager inside a switch comes to a node by its port 0. */
	if (!number && !(is_ours && type == NODE_SWITCH))
		return false;
	return wire_get64(node_info, IB_NODE_GUID_F) && wire_get64(node_info, IB_NODE_PORT_GUID_F);
}

static uint32_t add_node(struct identifier *identifier, const uint8_t *node_info)
{
	struct discovery *discovery = identifier->discovery;
	uint32_t node = subnet_add_node(identifier->subnet, node_info);

	agenda_note_more_to_read(identifier->core->agenda);
	discovery->events->node_added(discovery->context);
	return node;
}

static void store_node_info(struct identifier *identifier, uint32_t port, const uint8_t *node_info)
{
	struct subnet *subnet = identifier->subnet;

	subnet_store_node_info(subnet, subnet->fabric.ports.at[port].node, node_info);
	fabric_set_port_guid(&subnet->fabric, fabric_end_port(&subnet->fabric, port),
			     wire_get64(node_info, IB_NODE_PORT_GUID_F));
}

static uint32_t ingress_port(const struct core *core, uint32_t node, const uint8_t *node_info)
{
	return fabric_port(live_fabric(core), node, wire_get(node_info, IB_NODE_LOCAL_PORT_F));
}

void identify_own_port(struct identifier *identifier, const uint8_t *node_info)
{
	const struct core *core = identifier->core;
	uint32_t node = add_node(identifier, node_info);
	uint32_t port = end_port_of(core, ingress_port(core, node, node_info));

	store_node_info(identifier, port, node_info);
	links_start_at(identifier->discovery->links, port);
}

static bool is_same_kind(const struct node *node, const uint8_t *node_info)
{
	return node->type == wire_get(node_info, IB_NODE_TYPE_F) &&
	       node->port_count == wire_get(node_info, IB_NODE_NPORTS_F);
}

/* Some attached port of a present node, to stand for it in a dispute. */
static uint32_t witness_for(const struct core *core, uint32_t node)
{
	uint32_t last_hop = directed_last_hop(core->directed, port0_of(core, node));

	if (last_hop != NONE)
		return peer_of(core, last_hop);
	node_foreach_port(port, node_at(core, node))
		if (peer_of(core, port) != NONE)
			return port;
	return own_port(core);
}

/* The known port whose claim conflicts with what was found beyond 'near', or NONE. */
static uint32_t find_rival(const struct core *core, uint32_t near, uint32_t node,
			   const uint8_t *node_info)
{
	uint64_t guid = wire_get64(node_info, IB_NODE_PORT_GUID_F);
	uint32_t end = NONE;

	if (node != NONE && node_at(core, node)->present) {
		if (!is_same_kind(node_at(core, node), node_info))
			return witness_for(core, node);

		uint32_t far = ingress_port(core, node, node_info);

		if (far == near || peer_of(core, far) != NONE)
			return far; /* that port has another cable */
		end = end_port_of(core, far);
		if (can_reach(core, end) && port_at(core, end)->guid != guid)
			return witness_for(core, node);
	}

	uint32_t holder = map_get(&live_fabric(core)->port_by_guid, guid);

	if (holder == NONE || holder == end || !can_reach(core, holder))
		return NONE;
	return on_switch(core, holder) ? witness_for(core, port_at(core, holder)->node) : holder;
}

static struct label location_of(const struct core *core, uint32_t port)
{
	if (peer_of(core, port) == NONE)
		return port_name(core, port);
	return text_label("behind %s", port_name(core, peer_of(core, port)).text);
}

static void declare_duplicate(struct identifier *identifier, uint32_t near, uint32_t rival,
			      uint64_t guid)
{
	const struct core *core = identifier->core;
	struct discovery *discovery = identifier->discovery;

	if (faults_kind(discovery->faults, near) == FAULT_DUPLICATE)
		return;
	if (rival == near) {
		faults_report(discovery->faults, near, FAULT_DUPLICATE,
			      "duplicate GUID 0x%016" PRIx64 ": %s leads back to itself, through a "
			      "loopback plug or to a twin, and is kept out",
			      guid, port_name(core, near).text);
		return;
	}

	bool may_be_plane = !on_switch(core, rival) && port_at(core, near)->rate.speed == SPEED_XDR;

	faults_report(discovery->faults, near, FAULT_DUPLICATE,
		      "duplicate GUID 0x%016" PRIx64 ": found %s and behind %s, where it is kept "
		      "out until one of them is changed or removed%s",
		      guid, location_of(core, rival).text, port_name(core, near).text,
		      may_be_plane ? "; if these are planes of one adapter, that is not supported"
				   : "");
	if (!on_switch(core, rival))
		return;

	map_put(&identifier->led_to_twin, near, true);

	/* The twin's links may have been taken for the switch's own, so it is asked about each. */
	node_foreach_port(port, fabric_node_of(live_fabric(core), rival))
		if (peer_of(core, port) != NONE)
			probes_send(discovery->probes, port, PROMPTLY);
}

/* Whether one adapter shows one port GUID on two of its ports, as the planes of XDR do. */
static bool is_another_plane(const struct core *core, uint32_t rival, const uint8_t *node_info)
{
	const struct node *node = fabric_node_of(live_fabric(core), rival);
	const struct port *port = port_at(core, rival);

	if (node->type != NODE_ADAPTER || node->guid != wire_get64(node_info, IB_NODE_GUID_F))
		return false;
	return port->guid == wire_get64(node_info, IB_NODE_PORT_GUID_F) &&
	       port->number != wire_get(node_info, IB_NODE_LOCAL_PORT_F);
}

static void declare_conflict(struct identifier *identifier, uint32_t near, uint32_t rival,
			     const uint8_t *node_info)
{
	const struct core *core = identifier->core;

	if (!is_another_plane(core, rival, node_info)) {
		declare_duplicate(identifier, near, rival, wire_get64(node_info, IB_NODE_GUID_F));
		return;
	}
	faults_report(identifier->discovery->faults, near, FAULT_PLANES,
		      "%s has another plane, with the same port GUID, behind %s: multi-plane "
		      "adapters are not supported, and that link is kept out",
		      port_name(core, rival).text, port_name(core, near).text);
}

/* Of two twin adapters, the one that is carrying traffic has the better claim. */
static bool has_better_claim(const struct core *core, uint32_t near, uint32_t rival)
{
	uint32_t behind = peer_of(core, rival);

	if (behind == NONE || on_switch(core, rival))
		return false;
	if (rival == own_port(core) || behind == own_port(core))
		return false;
	return link_state_of(core, near) == LINK_ACTIVE && link_state_of(core, behind) == LINK_INIT;
}

static void dispute(struct identifier *identifier, uint32_t near, uint32_t rival,
		    const uint8_t *node_info)
{
	const struct core *core = identifier->core;
	struct discovery *discovery = identifier->discovery;
	uint32_t behind = peer_of(core, rival);
	bool is_old_news = faults_kind(discovery->faults, near) != FAULT_NONE;
	enum urgency urgency = is_old_news ? AT_LEISURE : PROMPTLY;

	if (has_better_claim(core, near, rival)) {
		links_drop(discovery->links, behind);
		probes_send(discovery->probes, near, PROMPTLY);
		return;
	}
	if (faults_count(discovery->faults, near))
		declare_conflict(identifier, near, rival, node_info);
	if (behind == NONE)
		return;

	/* If the cable has only moved, its old place now shows that. */
	reader_read(discovery->reader, behind, urgency);
	if (rival != own_port(core))
		probes_send(discovery->probes, behind, urgency);
	if (on_switch(core, rival))
		probes_send(discovery->probes, rival, urgency);
}

static bool is_known_peer(const struct core *core, uint32_t near, uint32_t node,
			  const uint8_t *node_info)
{
	uint32_t peer = peer_of(core, near);

	if (node == NONE || !is_same_kind(node_at(core, node), node_info))
		return false;
	return ingress_port(core, node, node_info) == peer &&
	       port_at(core, end_port_of(core, peer))->guid ==
		       wire_get64(node_info, IB_NODE_PORT_GUID_F);
}

/* A probe of a known link. Whatever is dropped here is probed again once its port has been read. */
static void check_link(struct identifier *identifier, uint32_t near, uint32_t node,
		       const uint8_t *node_info)
{
	const struct core *core = identifier->core;
	struct discovery *discovery = identifier->discovery;
	uint32_t peer = peer_of(core, near);
	bool second_time = map_get(&identifier->contradicted, near) != NONE;

	map_remove(&identifier->contradicted, near);
	if (is_known_peer(core, near, node, node_info)) {
		store_node_info(identifier, peer, node_info);
		return;
	}
	if (!second_time) {
		map_put(&identifier->contradicted, near, true);
		probes_send(discovery->probes, near, PROMPTLY);
		return;
	}
	links_note_unseen_loss(discovery->links, near);
	if (on_switch(core, peer) && directed_last_hop(core->directed, peer) == near) {
		/* All that we have read of the switch came this way, so all is suspect. */
		links_drop_switch(discovery->links, port_at(core, peer)->node);
		return;
	}
	links_drop(discovery->links, near);

	uint32_t last_hop = directed_last_hop(core->directed, peer);

	if (last_hop != NONE)
		probes_send(discovery->probes, last_hop, PROMPTLY);
}

/*
 * A port that leads to a twin may be the very port that the twin shows to others. So a link to it
 * is believed only once it has been found from both ends.
 */
static bool is_confirmed(struct identifier *identifier, uint32_t near, uint32_t far)
{
	struct discovery *discovery = identifier->discovery;

	if (faults_kind(discovery->faults, far) != FAULT_DUPLICATE ||
	    map_get(&identifier->unconfirmed, far) == near) {
		map_remove(&identifier->unconfirmed, near);
		map_remove(&identifier->unconfirmed, far);
		return true;
	}
	map_put(&identifier->unconfirmed, near, far);
	probes_send(discovery->probes, far, AT_LEISURE);
	return false;
}

/* Another node has answered at 'near' in the name of the one that has port 'far'. */
static void suspect_twin(struct identifier *identifier, uint32_t near, uint32_t far)
{
	const struct core *core = identifier->core;

	if (faults_count(identifier->discovery->faults, near))
		declare_duplicate(identifier, near, witness_for(core, port_at(core, far)->node),
				  fabric_node_of(live_fabric(core), far)->guid);
}

/* Whether a link may be made to a port of a node that is known already. */
static bool may_join(struct identifier *identifier, uint32_t near, uint32_t far)
{
	const struct core *core = identifier->core;
	struct port_faults *faults = identifier->discovery->faults;

	if (faults_in_quarantine(faults, far) ||
	    faults_in_quarantine(faults, end_port_of(core, far))) {
		faults_count(faults, near);
		faults_mark(faults, near, FAULT_FAR_END_GIVEN_UP);
		return false;
	}
	if (can_reach(core, far) && !is_confirmed(identifier, near, far)) {
		suspect_twin(identifier, near, far);
		return false;
	}
	if (!subnet_knows_port(core->subnet, far) || link_state_of(core, far) != LINK_DOWN ||
	    !can_reach(core, far))
		return true;

	/* We read that port as Down. Either it has just come up, or this is the node's twin. */
	if (!faults_failures(faults, near)) {
		faults_count_first(faults, near);
		return true;
	}
	reader_read(identifier->discovery->reader, far, AT_LEISURE);
	suspect_twin(identifier, near, far);
	return false;
}

static bool has_room(struct identifier *identifier, uint32_t near)
{
	struct port_faults *faults = identifier->discovery->faults;

	if (port_count(identifier->core) <= MAX_KNOWN_PORTS)
		return true;
	faults_count(faults, near);
	faults_report(faults, near, FAULT_TOO_MANY,
		      "the node behind %s is left out: the limit is %d ports",
		      port_name(identifier->core, near).text, MAX_KNOWN_PORTS);
	return false;
}

static bool is_host_port(const struct core *core, uint32_t port)
{
	const struct roster *roster = roster_of(core->state);
	const struct roster_node *node =
		roster_find(roster, fabric_node_of(live_fabric(core), port)->guid);
	unsigned number = port_at(core, port)->number;

	if (!node || node->type != NODE_SWITCH || number >= node->ports.count)
		return false;

	uint64_t far_guid = node->ports.at[number].far_guid;
	const struct roster_node *far = roster_find(roster, far_guid);

	/* A node that has been retired since it left this port may have been a host. */
	return far_guid && (!far || far->type != NODE_SWITCH);
}

/*
 * P_Keys are not enforced on a trunk, so a tenant's host would gain by answering as a switch, a
 * known one too. A cable in a host's port becomes a trunk only when it is found from its other end.
 */
static bool may_be_disguised_host(struct identifier *identifier, uint32_t near,
				  const uint8_t *node_info)
{
	const struct core *core = identifier->core;
	struct port_faults *faults = identifier->discovery->faults;

	if (wire_get(node_info, IB_NODE_TYPE_F) != NODE_SWITCH || !is_host_port(core, near))
		return false;
	if (!partitions_isolate(core->config->partitions) &&
	    !isolation_is_lacking(core->state, core->config))
		return false;
	if (faults_count(faults, near))
		faults_report(faults, near, FAULT_SWITCH_FOR_HOST,
			      "a switch, 0x%016" PRIx64
			      ", answers behind %s, where a host was; it is "
			      "kept out until the cable is found from its other end, or \"ibsmctl "
			      "forget\" is run for that port",
			      wire_get64(node_info, IB_NODE_GUID_F), port_name(core, near).text);
	return true;
}

/* Twins can send SMPs astray, and hide another master that writes to the same switches. */
static void note_end_of_twins(struct identifier *identifier, uint32_t near, uint32_t far)
{
	struct discovery *discovery = identifier->discovery;

	if (map_get(&identifier->led_to_twin, near) == NONE &&
	    map_get(&identifier->led_to_twin, far) == NONE)
		return;
	map_free(&identifier->led_to_twin);
	discovery->events->misled(discovery->context, "two switches have had one GUID");
}

void identify_far_end(struct identifier *identifier, uint32_t near, const uint8_t *node_info)
{
	const struct core *core = identifier->core;
	uint64_t guid = wire_get64(node_info, IB_NODE_GUID_F);
	uint32_t node = map_get(&live_fabric(core)->node_by_guid, guid);

	if (peer_of(core, near) != NONE) {
		check_link(identifier, near, node, node_info);
		return;
	}

	uint32_t rival = find_rival(core, near, node, node_info);

	if (rival != NONE) {
		dispute(identifier, near, rival, node_info);
		return;
	}
	if (may_be_disguised_host(identifier, near, node_info))
		return;
	if (node == NONE || !is_same_kind(node_at(core, node), node_info)) {
		if (!has_room(identifier, near))
			return;
		node = add_node(identifier, node_info);
	}

	uint32_t far = ingress_port(core, node, node_info);

	if (may_join(identifier, near, far)) {
		store_node_info(identifier, far, node_info);
		note_end_of_twins(identifier, near, far);
		links_join(identifier->discovery->links, near, far);
	}
}
