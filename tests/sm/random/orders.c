#include "tests/sm/random/orders.h"

#include "util/sets.h"

enum {
	TENANT_PKEY = 0x20
};

/* Of a trunk, whether it is drained. Of a host's port, whether it is the tenant's. */
enum standing {
	ORDER_OFF,
	ORDER_ON,
	ORDER_UNANSWERED, /* so either is right */
};

struct orders {
	struct testbed *bed;
	uint8_t *standings; /* by the manager's port, then by the port that an order names */

	struct sm_observer observer;
	bool ended, succeeded;
};

static uint8_t *standings_of(struct orders *orders, const struct testbed_manager *manager)
{
	return orders->standings + manager->host->port * orders->bed->lab->fabric.ports.count;
}

static void change_ended(struct sm_observer *observer, const char *failure)
{
	struct orders *orders = container_of(observer, struct orders, observer);

	if (orders->ended)
		return; /* a reload that was waiting for its turn */
	orders->ended = true;
	orders->succeeded = !failure;
}

struct orders *orders_create(struct testbed *bed)
{
	struct orders *orders = xcalloc(1, sizeof(*orders));

	orders->bed = bed;
	orders->standings = xcalloc(bed->lab->fabric.ports.count, bed->lab->fabric.ports.count);
	orders->observer.change_ended = change_ended;
	return orders;
}

void orders_destroy(struct orders *orders)
{
	free(orders->standings);
	free(orders);
}

static void listen_to(struct orders *orders, struct testbed_manager *manager)
{
	orders->ended = false;
	sm_observe(manager->sm, &orders->observer);
}

/* Returns what stands once the outcome of an order is known, or the operator has given up. */
static enum standing await_outcome(struct orders *orders, struct testbed_manager *manager,
				   bool accepted, enum standing before, bool wanted,
				   usec_t patience)
{
	struct lab *lab = orders->bed->lab;
	usec_t deadline = lab->now + patience;

	while (accepted && !orders->ended && lab_step(lab, deadline))
		;
	sm_unobserve(manager->sm, &orders->observer);
	if (accepted && !orders->ended)
		return ORDER_UNANSWERED;
	if (accepted && orders->succeeded)
		return wanted ? ORDER_ON : ORDER_OFF;
	return before;
}

void orders_drain(struct orders *orders, struct testbed_manager *manager, uint32_t trunk,
		  bool drained, usec_t patience)
{
	const struct fabric *fabric = &orders->bed->lab->fabric;
	uint8_t *standing = &standings_of(orders, manager)[trunk];
	uint64_t guid = fabric_node_of(fabric, trunk)->guid;
	unsigned number = fabric->ports.at[trunk].number;
	struct error error;

	listen_to(orders, manager);

	bool accepted = drained ? sm_drain(manager->sm, guid, number, &error)
				: sm_undrain(manager->sm, guid, number, &error);

	*standing = await_outcome(orders, manager, accepted, *standing, drained, patience);

	/* A drain is of a cable, so it can be ended from the other end, wherever that was. */
	for (uint32_t port = 0; accepted && !drained && port < fabric->ports.count; port++)
		if (fabric_on_switch(fabric, port) && standings_of(orders, manager)[port])
			standings_of(orders, manager)[port] = ORDER_UNANSWERED;
}

void orders_admit(struct orders *orders, struct testbed_manager *manager, uint32_t host,
		  bool member, usec_t patience)
{
	uint8_t *standing = &standings_of(orders, manager)[host];
	struct label guid =
		text_label("0x%016" PRIx64, orders->bed->lab->fabric.ports.at[host].guid);
	struct label pkey = text_label("0x%x", TENANT_PKEY);
	struct partition_edit edit = {
		.action = member ? PARTITION_ADD : PARTITION_REMOVE_MEMBERS,
		.name = "tenant",
		.pkey = member ? pkey.text : NULL,
		.members = (const char *[]){ guid.text },
		.member_count = 1,
	};
	struct error error;

	listen_to(orders, manager);

	bool accepted = sm_edit_partitions(manager->sm, &edit, &error);

	*standing = await_outcome(orders, manager, accepted, *standing, member, patience);
}

static bool has_tenant_key(const struct lab *lab, uint32_t port)
{
	unsigned capacity = lab->nodes[lab->fabric.ports.at[port].node].hardware.pkey_capacity;

	for (unsigned i = 0; i < capacity; i++)
		if ((lab_pkey(lab, port, i) & PKEY_BASE_MASK) == TENANT_PKEY)
			return true;
	return false;
}

/* Whether trunks that nobody has tried to drain join the two ends of this one. */
static bool can_be_spared(struct orders *orders, const struct testbed_manager *master,
			  uint32_t trunk)
{
	const struct lab *lab = orders->bed->lab;
	const struct port *ports = lab->fabric.ports.at;
	uint32_t *pieces = sets_create(lab->fabric.nodes.count);

	for (uint32_t port = 0; port < lab->fabric.ports.count; port++) {
		if (!fabric_is_trunk(&lab->fabric, port) || lab->ports[port].state != LAB_ACTIVE)
			continue;

		uint32_t peer = ports[port].peer;
		const struct drains *drains = sm_drains(master->sm);

		if (!drains_cover_place(drains, fabric_node_of(&lab->fabric, port)->guid,
					ports[port].number) &&
		    !drains_cover_place(drains, fabric_node_of(&lab->fabric, peer)->guid,
					ports[peer].number))
			sets_join(pieces, ports[port].node, ports[peer].node);
	}

	bool spare = !sets_join(pieces, ports[trunk].node, ports[ports[trunk].peer].node);

	free(pieces);
	return spare;
}

static bool carries_a_route(struct lab *lab, uint32_t trunk)
{
	const struct port *out = &lab->fabric.ports.at[trunk];

	for (uint32_t port = 0; port < lab->fabric.ports.count; port++) {
		uint16_t lid = lab->ports[port].set.lid;

		if (lid && lab_route(lab, out->node, lid) == out->number &&
		    lab_reach(lab, fabric_end_port(&lab->fabric, trunk), lid) == port)
			return true;
	}
	return false;
}

static bool is_obeyed_at(struct orders *orders, const struct testbed_manager *master, uint32_t port,
			 struct error *error)
{
	struct lab *lab = orders->bed->lab;
	const struct fabric *fabric = &lab->fabric;
	enum standing standing = standings_of(orders, master)[port];

	if (standing == ORDER_UNANSWERED)
		return true;
	if (!fabric_on_switch(fabric, port)) {
		if (has_tenant_key(lab, port) == (standing == ORDER_ON))
			return true;
		return error_set(error, "%s %s the tenant's key",
				 fabric_port_name(fabric, port).text,
				 standing == ORDER_ON ? "lacks" : "holds");
	}
	if (standing == ORDER_OFF || !fabric_is_trunk(fabric, port))
		return true;
	if (!drains_find(sm_drains(master->sm), fabric_node_of(fabric, port)->guid,
			 fabric->ports.at[port].number))
		return error_set(error, "the drain of %s is lost",
				 fabric_port_name(fabric, port).text);
	if (can_be_spared(orders, master, port) && carries_a_route(lab, port))
		return error_set(error, "%s is drained, but carries a route",
				 fabric_port_name(fabric, port).text);
	return true;
}

bool orders_are_obeyed(struct orders *orders, struct error *error)
{
	struct lab *lab = orders->bed->lab;

	vec_foreach(each, &orders->bed->managers) {
		uint32_t sm_port = (*each)->host->port;

		if ((*each)->sm->state != SM_MASTER)
			continue;
		for (uint32_t port = 0; port < lab->fabric.ports.count; port++) {
			uint32_t end = fabric_end_port(&lab->fabric, port);

			if (lab->ports[port].state == LAB_ACTIVE &&
			    lab_reach(lab, end, lab_lid(lab, sm_port)) == sm_port &&
			    !is_obeyed_at(orders, *each, port, error))
				return false;
		}
	}
	return true;
}
