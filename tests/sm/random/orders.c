#include "tests/sm/random/orders.h"

#include "sm/state/additions.h"
#include "sm/state/doubts.h"
#include "util/sets.h"

/* Of a trunk, whether it is drained. Of a host's port, whether it is a tenant's. */
enum order_state {
	ORDER_NEVER_GIVEN,
	ORDER_OFF,
	ORDER_ON,
	ORDER_UNANSWERED, /* so either is right */
};

/* The last one for some port. */
struct order {
	uint8_t state;	 /* enum order_state */
	uint8_t holders; /* a bit for each manager that has stored it */
};

struct port_orders {
	struct order drain;
	struct order tenants[TENANT_COUNT];
	unsigned admissions[TENANT_COUNT];
};

struct orders {
	struct testbed *bed;
	struct port_orders *ports;
	struct error broken_promise; /* "" unless an acknowledgement was false */

	/* For the order under way. */
	struct sm_observer observer;
	const struct testbed_manager *manager;
	const struct state_document *document;
	bool ended, succeeded;
	uint8_t holders;
};

static uint8_t bit_of(const struct orders *orders, const struct testbed_manager *manager)
{
	unsigned index = 0;

	while (orders->bed->managers.at[index] != manager)
		index++;
	return 1 << index;
}

static bool is_in_step(const struct testbed_manager *manager, const struct testbed_manager *other)
{
	vec_foreach(peer, &manager->sm->peers)
		if (peer->guid == lab_port_guid(manager->bed->lab, other->host->port))
			return sm_step_of(manager->sm, peer).in_step;
	return false;
}

static bool has_stored(const struct testbed_manager *holder, const struct ledger *ledger)
{
	struct author author = { 0 };
	struct contents stored;
	struct error error;

	contents_read(&holder->host->env, ledger->document, &author, &stored, &error);

	bool has_all = stored.ledger && stamps_cover_all(&stored.ledger->seen, &ledger->seen);

	contents_free(ledger->document, &stored);
	return has_all;
}

static void change_ended(struct sm_observer *observer, const char *failure)
{
	struct orders *orders = container_of(observer, struct orders, observer);
	const struct testbed_manager *manager = orders->manager;
	const struct ledger *ledger = state_ledger(manager->sm->core.state, orders->document);

	if (orders->ended)
		return; /* a reload that was waiting for its turn */
	orders->ended = true;
	orders->succeeded = !failure;
	orders->holders = bit_of(orders, manager);
	vec_foreach(other, &orders->bed->managers) {
		if (failure || !is_in_step(manager, *other))
			continue;
		orders->holders |= bit_of(orders, *other);
		if (!has_stored(*other, ledger))
			error_set(
				&orders->broken_promise,
				"a change was acknowledged before a manager in step had stored it");
	}
}

struct orders *orders_create(struct testbed *bed)
{
	struct orders *orders = xcalloc(1, sizeof(*orders));

	orders->bed = bed;
	orders->ports = xcalloc(bed->lab->fabric.ports.count, sizeof(*orders->ports));
	orders->observer.change_ended = change_ended;
	return orders;
}

void orders_destroy(struct orders *orders)
{
	free(orders->ports);
	free(orders);
}

void orders_note_lost_disk(struct orders *orders, const struct testbed_manager *manager)
{
	for (uint32_t port = 0; port < orders->bed->lab->fabric.ports.count; port++) {
		orders->ports[port].drain.holders &= ~bit_of(orders, manager);
		for (unsigned tenant = 0; tenant < TENANT_COUNT; tenant++)
			orders->ports[port].tenants[tenant].holders &= ~bit_of(orders, manager);
	}
}

static void listen_to(struct orders *orders, struct testbed_manager *manager,
		      const struct state_document *document)
{
	orders->ended = false;
	orders->manager = manager;
	orders->document = document;
	sm_observe(manager->sm, &orders->observer);
}

/* Until the outcome is known, or if the operator gives up, either state is right. */
static void await_outcome(struct orders *orders, bool accepted, struct order *order, bool wanted,
			  usec_t patience)
{
	struct lab *lab = orders->bed->lab;
	usec_t deadline = lab->now + patience;
	struct order before = *order;

	order->state = ORDER_UNANSWERED;
	while (accepted && !orders->ended && lab_step(lab, deadline))
		;
	sm_unobserve(orders->manager->sm, &orders->observer);
	if (!accepted || (orders->ended && !orders->succeeded))
		*order = before;
	else if (orders->ended)
		*order = (struct order){ wanted ? ORDER_ON : ORDER_OFF, orders->holders };
}

void orders_drain(struct orders *orders, struct testbed_manager *manager, uint32_t trunk,
		  bool drained, usec_t patience)
{
	const struct fabric *fabric = &orders->bed->lab->fabric;
	uint64_t guid = fabric_node_of(fabric, trunk)->guid;
	unsigned number = fabric->ports.at[trunk].number;
	struct error error;

	listen_to(orders, manager, &drains_document);

	bool accepted = drained ? sm_drain(manager->sm, guid, number, &error)
				: sm_undrain(manager->sm, guid, number, &error);

	await_outcome(orders, accepted, &orders->ports[trunk].drain, drained, patience);

	/* A drain is of a cable, so it can be ended from the other end, wherever that was. */
	for (uint32_t port = 0; accepted && !drained && port < fabric->ports.count; port++)
		if (orders->ports[port].drain.state == ORDER_ON)
			orders->ports[port].drain.state = ORDER_UNANSWERED;
}

static struct label guid_text(const struct lab *lab, uint32_t port)
{
	return text_label("0x%016" PRIx64, lab->fabric.ports.at[port].guid);
}

static struct label tenant_name(unsigned tenant)
{
	return text_label("tenant%u", tenant);
}

void orders_admit(struct orders *orders, struct testbed_manager *manager, unsigned tenant,
		  uint32_t host, bool member, usec_t patience)
{
	struct label guid = guid_text(orders->bed->lab, host), name = tenant_name(tenant);
	struct label pkey = text_label("0x%x", FIRST_TENANT_PKEY + tenant);
	struct partition_edit edit = {
		.action = member ? PARTITION_ADD : PARTITION_REMOVE_MEMBERS,
		.name = name.text,
		.pkey = member ? pkey.text : NULL,
		.members = (const char *[]){ guid.text },
		.member_count = 1,
	};
	struct error error;

	listen_to(orders, manager, &additions_document);

	bool accepted = sm_edit_partitions(manager->sm, &edit, &error);

	orders->ports[host].admissions[tenant] += accepted && member;
	await_outcome(orders, accepted, &orders->ports[host].tenants[tenant], member, patience);
}

bool orders_have_expelled(const struct orders *orders, unsigned tenant, uint32_t host)
{
	const struct order *order = &orders->ports[host].tenants[tenant];

	return order->state == ORDER_OFF && order->holders;
}

unsigned orders_count_admissions(const struct orders *orders, unsigned tenant, uint32_t host)
{
	return orders->ports[host].admissions[tenant];
}

bool orders_port_has_key(const struct lab *lab, unsigned tenant, uint32_t port)
{
	unsigned capacity = lab->nodes[lab->fabric.ports.at[port].node].hardware.pkey_capacity;

	for (unsigned i = 0; i < capacity; i++)
		if ((lab_pkey(lab, port, i) & PKEY_BASE_MASK) == FIRST_TENANT_PKEY + tenant)
			return true;
	return false;
}

bool orders_manager_admits(const struct testbed_manager *manager, unsigned tenant, uint32_t host)
{
	const struct partition *partition =
		partitions_by_pkey(manager->sm->config->partitions, FIRST_TENANT_PKEY + tenant);

	for (uint32_t i = 0; partition && i < partition->members.count; i++)
		if (partition->members.at[i].selector.id ==
		    manager->bed->lab->fabric.ports.at[host].guid)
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

static bool is_disputed(const struct testbed_manager *master, const char *part_of_line)
{
	dispute_vec disputes = { 0 };
	bool found = false;

	sm_list_disputes(master->sm, &disputes);
	vec_foreach(dispute, &disputes)
		if (strstr(dispute->line, part_of_line))
			found = true;
	vec_free(&disputes);
	return found;
}

static bool reaches(const struct testbed_manager *master, uint32_t port)
{
	struct lab *lab = master->bed->lab;
	uint32_t sm_port = master->host->port;

	return lab->ports[port].state == LAB_ACTIVE &&
	       lab_reach(lab, fabric_end_port(&lab->fabric, port), lab_lid(lab, sm_port)) ==
		       sm_port;
}

/* Whether the order says anything of what this master must do. */
static bool binds(const struct orders *orders, const struct testbed_manager *master,
		  struct order order)
{
	if (order.state == ORDER_NEVER_GIVEN)
		return true;
	vec_foreach(each, &orders->bed->managers)
		if (order.holders & bit_of(orders, *each) &&
		    (*each == master || reaches(master, (*each)->host->port)))
			return order.state != ORDER_UNANSWERED;
	return false;
}

static bool tenant_is_right(struct orders *orders, const struct testbed_manager *master,
			    unsigned tenant, uint32_t host, struct error *error)
{
	const struct lab *lab = orders->bed->lab;
	struct order order = orders->ports[host].tenants[tenant];
	struct label name = fabric_port_name(&lab->fabric, host);
	struct label line =
		text_label("0x%04x %s", FIRST_TENANT_PKEY + tenant, guid_text(lab, host).text);
	bool is_admitted = orders_manager_admits(master, tenant, host);
	bool is_set_aside = !is_admitted && is_disputed(master, line.text);
	bool holds_keys = doubts_of(master->sm->core.state)->count;

	if (binds(orders, master, order) && is_admitted != (order.state == ORDER_ON) &&
	    !is_set_aside)
		return error_set(error, "%s is wrongly %s tenant %u", name.text,
				 is_admitted ? "in" : "out of", tenant);
	if (holds_keys && !master->sm->alarm.count)
		return error_set(error, "keys are held, with no alarm");
	if (!holds_keys && reaches(master, host) &&
	    orders_port_has_key(lab, tenant, host) != is_admitted)
		return error_set(error, "%s %s the key of tenant %u", name.text,
				 is_admitted ? "lacks" : "holds", tenant);
	return true;
}

static bool drain_is_right(struct orders *orders, const struct testbed_manager *master,
			   uint32_t port, struct error *error)
{
	struct lab *lab = orders->bed->lab;
	const struct fabric *fabric = &lab->fabric;
	struct order order = orders->ports[port].drain;

	if (order.state != ORDER_ON || !binds(orders, master, order))
		return true;
	if (!drains_find(sm_drains(master->sm), fabric_node_of(fabric, port)->guid,
			 fabric->ports.at[port].number))
		return error_set(error, "the drain of %s is lost",
				 fabric_port_name(fabric, port).text);
	if (fabric_is_trunk(fabric, port) && reaches(master, port) &&
	    can_be_spared(orders, master, port) && carries_a_route(lab, port))
		return error_set(error, "%s is drained, but carries a route",
				 fabric_port_name(fabric, port).text);
	return true;
}

static bool are_obeyed_by(struct orders *orders, const struct testbed_manager *master,
			  struct error *error)
{
	const struct fabric *fabric = &orders->bed->lab->fabric;

	for (uint32_t port = 0; port < fabric->ports.count; port++) {
		bool is_host = !fabric_on_switch(fabric, port) && fabric->ports.at[port].number;

		if (!drain_is_right(orders, master, port, error))
			return false;
		for (unsigned tenant = 0; is_host && tenant < TENANT_COUNT; tenant++)
			if (!tenant_is_right(orders, master, tenant, port, error))
				return false;
	}
	return true;
}

bool orders_are_obeyed(struct orders *orders, struct error *error)
{
	if (orders->broken_promise.text[0])
		return error_set(error, "%s", orders->broken_promise.text);
	vec_foreach(each, &orders->bed->managers)
		if ((*each)->sm->state == SM_MASTER && !are_obeyed_by(orders, *each, error))
			return false;
	return true;
}
