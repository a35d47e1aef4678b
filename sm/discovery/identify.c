#include "sm/discovery/identify.h"

#include "sm/manager.h"

/* Room for a full subnet of the largest switches and for its churn, but not for endless lies. */
enum {
	MAX_KNOWN_PORTS = 1 << 21
};

bool identify_is_valid(const uint8_t *node_info, bool local)
{
	uint32_t type = wire_get(node_info, IB_NODE_TYPE_F);
	uint32_t count = wire_get(node_info, IB_NODE_NPORTS_F);
	uint32_t number = wire_get(node_info, IB_NODE_LOCAL_PORT_F);

	return type >= NODE_ADAPTER && type <= NODE_ROUTER && count >= 1 && count <= MAX_PORTS &&
	       number <= count && (number || (local && type == NODE_SWITCH)) &&
	       wire_get64(node_info, IB_NODE_GUID_F) && wire_get64(node_info, IB_NODE_PORT_GUID_F);
}

static uint32_t add_node(struct manager *m, const uint8_t *node_info)
{
	uint32_t node = subnet_add_node(&m->sm.subnet, node_info);

	vec_add(&m->nodes)->entry = NONE;
	while (m->ports.count < live_fabric(m)->ports.count)
		(void)vec_add(&m->ports);
	converge_note_new_node(m);
	return node;
}

static void note_node_info(struct manager *m, uint32_t port, const uint8_t *node_info)
{
	struct node *node = fabric_node_of(live_fabric(m), port);
	uint32_t end = fabric_end_port(live_fabric(m), port);

	memcpy(m->sm.subnet.nodes.at[port_at(m, port)->node].info, node_info, SMP_DATA_SIZE);
	node->system_guid = wire_get64(node_info, IB_NODE_SYSTEM_GUID_F);
	node->vendor_id = wire_get(node_info, IB_NODE_VENDORID_F);
	node->device_id = wire_get(node_info, IB_NODE_DEVID_F);
	fabric_set_port_guid(live_fabric(m), end, wire_get64(node_info, IB_NODE_PORT_GUID_F));
}

static uint32_t arrival_port(struct manager *m, uint32_t node, const uint8_t *node_info)
{
	return fabric_port(live_fabric(m), node, wire_get(node_info, IB_NODE_LOCAL_PORT_F));
}

void identify_local_port(struct manager *m, const uint8_t *node_info)
{
	uint32_t node = add_node(m, node_info);
	uint32_t port = fabric_end_port(live_fabric(m), arrival_port(m, node, node_info));

	m->sm.subnet.local_port = port;
	node_at(m, node)->present = true;
	note_node_info(m, port, node_info);
	discover_description(m, port, PROMPTLY);
	if (node_at(m, node)->type == NODE_SWITCH)
		switch_arrive(m, node);
	else
		discover_port(m, port, PROMPTLY);
}

static bool same_kind(const struct node *node, const uint8_t *node_info)
{
	return node->type == wire_get(node_info, IB_NODE_TYPE_F) &&
	       node->port_count == wire_get(node_info, IB_NODE_NPORTS_F);
}

/* Some attached port of a present node, to stand for it in a dispute. */
static uint32_t witness_for(struct manager *m, uint32_t node)
{
	uint32_t entry = node_work(m, node)->entry;

	if (entry != NONE)
		return port_at(m, entry)->peer;
	node_foreach_port(port, node_at(m, node))
		if (port_at(m, port)->peer != NONE)
			return port;
	return m->sm.subnet.local_port;
}

/* The known port whose claim conflicts with what was found beyond 'near', or NONE. */
static uint32_t find_rival(struct manager *m, uint32_t near, uint32_t node,
			   const uint8_t *node_info)
{
	const struct fabric *fabric = live_fabric(m);
	uint64_t guid = wire_get64(node_info, IB_NODE_PORT_GUID_F);
	uint32_t holder = map_get(&fabric->port_by_guid, guid), far = NONE;

	if (node != NONE && node_at(m, node)->present) {
		if (!same_kind(node_at(m, node), node_info))
			return witness_for(m, node);
		far = arrival_port(m, node, node_info);
		if (far == near || port_at(m, far)->peer != NONE)
			return far;
		far = fabric_end_port(fabric, far);
		if (reach_possible(m, far) && port_at(m, far)->guid != guid)
			return witness_for(m, node);
	}
	if (holder != NONE && holder != far && reach_possible(m, holder))
		return fabric_on_switch(fabric, holder) ? witness_for(m, port_at(m, holder)->node)
							: holder;
	return NONE;
}

static struct label location_of(struct manager *m, uint32_t port)
{
	uint32_t peer = port_at(m, port)->peer;

	return peer == NONE ? port_name(m, port) : text_label("behind %s", port_name(m, peer).text);
}

/* A twin's links may have been taken for the switch's own: asks the switch itself about each. */
static void verify_links(struct manager *m, uint32_t node)
{
	node_foreach_port(port, node_at(m, node))
		if (port_at(m, port)->peer != NONE)
			discover_probe(m, port, PROMPTLY);
}

static void declare_duplicate(struct manager *m, uint32_t near, uint32_t rival, uint64_t guid)
{
	if (port_work(m, near)->trouble.kind == TROUBLE_DUPLICATE)
		return;
	if (rival == near) {
		trouble_report(m, near, TROUBLE_DUPLICATE,
			       "duplicate GUID 0x%016" PRIx64
			       ": %s leads back to itself, through a "
			       "loopback plug or to a twin, and is kept out",
			       guid, port_name(m, near).text);
		return;
	}

	bool may_be_plane = !fabric_on_switch(live_fabric(m), rival) &&
			    port_at(m, near)->rate.speed == SPEED_XDR;

	trouble_report(m, near, TROUBLE_DUPLICATE,
		       "duplicate GUID 0x%016" PRIx64 ": found %s and behind %s, where it is kept "
		       "out until one of them is changed or removed%s",
		       guid, location_of(m, rival).text, port_name(m, near).text,
		       may_be_plane ? "; if these are planes of one adapter, that is not supported"
				    : "");
	if (fabric_on_switch(live_fabric(m), rival))
		verify_links(m, port_at(m, rival)->node);
}

/* Whether one adapter shows one port GUID on two of its ports, as the planes of XDR do. */
static bool is_another_plane(struct manager *m, uint32_t rival, const uint8_t *node_info)
{
	const struct node *node = fabric_node_of(live_fabric(m), rival);

	return node->type == NODE_ADAPTER && node->guid == wire_get64(node_info, IB_NODE_GUID_F) &&
	       port_at(m, rival)->guid == wire_get64(node_info, IB_NODE_PORT_GUID_F) &&
	       port_at(m, rival)->number != wire_get(node_info, IB_NODE_LOCAL_PORT_F);
}

static void declare_planes(struct manager *m, uint32_t near, uint32_t rival)
{
	trouble_report(m, near, TROUBLE_PLANES,
		       "%s has another plane, with the same port GUID, behind %s: multi-plane "
		       "adapters are not supported, and that link is kept out",
		       port_name(m, rival).text, port_name(m, near).text);
}

static void dispute(struct manager *m, uint32_t near, uint32_t rival, const uint8_t *node_info)
{
	uint32_t behind = port_at(m, rival)->peer;

	/* Of two twins, the one that is carrying traffic has the better claim. */
	if (behind != NONE && rival != m->sm.subnet.local_port &&
	    behind != m->sm.subnet.local_port && port_link_state(m, near) == LINK_ACTIVE &&
	    port_link_state(m, behind) == LINK_INIT && !fabric_on_switch(live_fabric(m), rival)) {
		links_drop(m, behind);
		discover_probe(m, near, PROMPTLY);
		return;
	}

	enum urgency urgency = port_work(m, near)->trouble.kind ? AT_LEISURE : PROMPTLY;
	bool confirmed = trouble_count(m, near);

	if (confirmed && is_another_plane(m, rival, node_info))
		declare_planes(m, near, rival);
	else if (confirmed)
		declare_duplicate(m, near, rival, wire_get64(node_info, IB_NODE_GUID_F));
	if (behind == NONE)
		return;
	discover_port(m, behind, urgency);
	if (rival != m->sm.subnet.local_port)
		discover_probe(m, behind, urgency);
	if (fabric_on_switch(live_fabric(m), rival))
		discover_probe(m, rival, urgency);
}

static bool is_peer(struct manager *m, uint32_t near, uint32_t node, const uint8_t *node_info)
{
	uint32_t peer = port_at(m, near)->peer;

	return node != NONE && same_kind(node_at(m, node), node_info) &&
	       arrival_port(m, node, node_info) == peer &&
	       port_at(m, fabric_end_port(live_fabric(m), peer))->guid ==
		       wire_get64(node_info, IB_NODE_PORT_GUID_F);
}

/* A probe of a known link. Whatever is dropped here is probed again once its port has been read. */
static void check_link(struct manager *m, uint32_t near, uint32_t node, const uint8_t *node_info)
{
	struct port_reading *reading = &port_work(m, near)->reading;
	uint32_t peer = port_at(m, near)->peer, believed = port_at(m, peer)->node;
	bool twice = reading->contradicted;

	reading->contradicted = false;
	if (is_peer(m, near, node, node_info)) {
		note_node_info(m, peer, node_info);
	} else if (!twice) {
		reading->contradicted = true;
		discover_probe(m, near, PROMPTLY);
	} else if (node_work(m, believed)->entry == near) {
		/* All that we have read of the switch came this way, so all is suspect. */
		links_note_unseen_loss(m, near);
		links_drop_switch(m, believed);
	} else {
		links_note_unseen_loss(m, near);
		links_drop(m, near);
		if (node_work(m, believed)->entry != NONE)
			discover_probe(m, node_work(m, believed)->entry, PROMPTLY);
	}
}

/* Whether a link may be made to a port of a node that is known already. */
static bool may_join(struct manager *m, uint32_t near, uint32_t far)
{
	uint32_t end = fabric_end_port(live_fabric(m), far);

	if (trouble_is_banned(m, far) || trouble_is_banned(m, end)) {
		trouble_count(m, near);
		port_work(m, near)->trouble.kind = TROUBLE_UNMANAGEABLE;
		return false;
	}
	if (!port_state(m, far)->known || port_link_state(m, far) != LINK_DOWN ||
	    !reach_possible(m, far))
		return true;

	/* We read that port as Down. Either it has just come up, or this is the node's twin. */
	if (!port_work(m, near)->trouble.failures) {
		port_work(m, near)->trouble.failures++;
		return true;
	}
	discover_port(m, far, AT_LEISURE);
	if (trouble_count(m, near))
		declare_duplicate(m, near, witness_for(m, port_at(m, far)->node),
				  fabric_node_of(live_fabric(m), far)->guid);
	return false;
}

void identify_far_end(struct manager *m, uint32_t near, const uint8_t *node_info)
{
	uint64_t guid = wire_get64(node_info, IB_NODE_GUID_F);
	uint32_t node = map_get(&live_fabric(m)->node_by_guid, guid);

	if (port_at(m, near)->peer != NONE) {
		check_link(m, near, node, node_info);
		return;
	}

	uint32_t rival = find_rival(m, near, node, node_info);

	if (rival != NONE) {
		dispute(m, near, rival, node_info);
		return;
	}
	if (node == NONE || !same_kind(node_at(m, node), node_info)) {
		if (m->ports.count > MAX_KNOWN_PORTS) {
			trouble_count(m, near);
			trouble_report(m, near, TROUBLE_TOO_MANY,
				       "the node behind %s is left out: the limit is %d ports",
				       port_name(m, near).text, MAX_KNOWN_PORTS);
			return;
		}
		node = add_node(m, node_info);
	}

	uint32_t far = arrival_port(m, node, node_info);

	if (may_join(m, near, far)) {
		note_node_info(m, far, node_info);
		links_join(m, near, far);
	}
}
