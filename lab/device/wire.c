#include "lab/device/wire.h"

#include <stdio.h>

#include "lab/device/delivery.h"
#include "lab/device/faults.h"

enum {
	ENFORCE_INBOUND = 0x08,
	ENFORCE_OUTBOUND = 0x04,
	PACKET_OVERHEAD_WORDS = 8,
};

/* A packet on its way. 'port' is where it is: the end port that sent it, or a port it entered. */
struct journey {
	struct lab *lab;
	uint32_t port;
	unsigned hops;
	uint16_t slid, dlid, pkey;
	uint8_t sl;
	bool is_smp;	/* it takes VL15, which works from Init on */
	size_t words;	/* of a real data packet, which is filtered and counted; 0 for any other */
	size_t payload; /* in bytes, which each link's MTU must allow; 0 for a MAD, which all do */
};

struct lab_packet *lab_packet_create(const uint8_t *mad, size_t length)
{
	size_t space = MAX(length, LAB_MAD_SIZE);
	struct lab_packet *packet = xmalloc(sizeof(*packet) + space);

	*packet = (struct lab_packet){ .length = mad_is_rmpp(mad) ? length : space };
	memcpy(packet->mad, mad, length);
	memset(packet->mad + length, 0, space - length);
	return packet;
}

void lab_packet_turn_round(struct lab_packet *packet, uint16_t status)
{
	packet->mad[AT_METHOD] = METHOD_GET_RESPONSE;
	put_be16(packet->mad + AT_STATUS, status);
	if (packet->mad[AT_CLASS] == CLASS_DIRECTED)
		packet->mad[AT_STATUS] |= RETURNING;
}

/*
 * The index of the key that lets the packet through a port, or NONE. Two limited members cannot
 * talk, and a sender cannot claim more than its port has.
 */
static uint32_t match_pkey(const struct journey *journey, uint32_t port, bool from_sender)
{
	bool needs_full = from_sender == !!(journey->pkey & FULL_MEMBER);
	unsigned capacity = lab_port_pkey_capacity(journey->lab, port);

	for (unsigned i = 0; i < capacity; i++) {
		uint16_t key = lab_pkey(journey->lab, port, i);

		if (!((key ^ journey->pkey) & ~FULL_MEMBER) && (key & FULL_MEMBER || !needs_full))
			return i;
	}
	lab_trap_bad_pkey(journey->lab, port, journey->slid, journey->dlid, journey->pkey);
	return NONE;
}

static bool passes(const struct journey *journey, uint32_t port, bool inbound)
{
	struct lab *lab = journey->lab;

	if (lab->ports[port].set.enforcement & (inbound ? ENFORCE_INBOUND : ENFORCE_OUTBOUND) &&
	    match_pkey(journey, port, inbound) == NONE) {
		lab_counter_add(lab, port,
				inbound ? LAB_RECEIVE_CONSTRAINT_ERRORS
					: LAB_TRANSMIT_CONSTRAINT_ERRORS,
				1);
		return false;
	}
	lab_counter_add(lab, port, inbound ? LAB_RECEIVE_PACKETS : LAB_TRANSMIT_PACKETS, 1);
	lab_counter_add(lab, port, inbound ? LAB_RECEIVE_DATA : LAB_TRANSMIT_DATA, journey->words);
	return true;
}

static bool cross(struct journey *journey, uint32_t out)
{
	struct lab *lab = journey->lab;

	if (out == NONE || port_peer(lab, out) == NONE ||
	    lab->ports[out].state < (journey->is_smp ? LAB_INIT : LAB_ACTIVE))
		return false;
	if (journey->payload > mtu_bytes(lab_port_mtu(lab, out))) {
		lab_counter_add(lab, out, LAB_TRANSMIT_DISCARDS, 1);
		return false;
	}
	if (journey->words &&
	    !(lab_port_carries(lab, out, port_number(lab, journey->port), journey->sl) &&
	      passes(journey, out, false) && passes(journey, port_peer(lab, out), true)))
		return false;
	journey->port = port_peer(lab, out);
	journey->hops++;
	return true;
}

static bool is_addressed(const struct journey *journey)
{
	const struct lab_settings *set = end_settings(journey->lab, journey->port);

	return set->lid && journey->dlid >> set->lmc == set->lid >> set->lmc;
}

static bool can_receive(const struct journey *journey)
{
	uint32_t end = fabric_end_port(&journey->lab->fabric, journey->port);

	return is_addressed(journey) &&
	       (journey->is_smp || journey->lab->ports[end].state >= LAB_ARMED);
}

static bool route_by_lid(struct journey *journey)
{
	struct lab *lab = journey->lab;

	if (!fabric_on_switch(&lab->fabric, journey->port) && !is_addressed(journey) &&
	    !cross(journey, journey->port))
		return false;
	for (uint32_t left = lab->fabric.switches.count;
	     fabric_on_switch(&lab->fabric, journey->port); left--) {
		uint8_t out =
			lab_route(lab, lab->fabric.ports.at[journey->port].node, journey->dlid);

		if (!out)
			break;
		if (!left || !cross(journey, port_sibling(lab, journey->port, out)))
			return false;
	}
	return can_receive(journey);
}

uint32_t lab_reach(struct lab *lab, uint32_t port, uint16_t lid)
{
	struct journey journey = { .lab = lab, .port = port, .dlid = lid };

	return route_by_lid(&journey) ? fabric_end_port(&lab->fabric, journey.port) : NONE;
}

/* Past its first hop, a directed route needs a switch whose agent is alive. */
static bool directed_hop(struct journey *journey, unsigned number, bool first)
{
	struct lab *lab = journey->lab;
	uint32_t out = port_sibling(lab, journey->port, number);

	if (!fabric_on_switch(&lab->fabric, journey->port))
		return first && out == journey->port && cross(journey, out);
	return (first || !node_at(lab, journey->port)->silent) && cross(journey, out);
}

static bool route_outward(struct journey *journey, uint8_t *mad)
{
	unsigned hops = mad[AT_HOP_COUNT];

	if (get_be16(mad + AT_DR_SLID) == PERMISSIVE_LID ? journey->dlid != PERMISSIVE_LID
							 : !route_by_lid(journey))
		return false;
	for (unsigned hop = 1; hop <= hops; hop++) {
		if (!directed_hop(journey, mad[AT_INITIAL_PATH + hop], hop == 1))
			return false;
		mad[AT_RETURN_PATH + hop] = port_number(journey->lab, journey->port);
	}
	mad[AT_HOP_POINTER] = hops + 1;
	return get_be16(mad + AT_DR_DLID) == PERMISSIVE_LID;
}

static bool route_back(struct journey *journey, uint8_t *mad)
{
	for (unsigned hop = mad[AT_HOP_COUNT]; hop; hop--)
		if (!directed_hop(journey, mad[AT_RETURN_PATH + hop], hop == mad[AT_HOP_COUNT]))
			return false;
	mad[AT_HOP_POINTER] = 0;
	journey->dlid = get_be16(mad + AT_DR_SLID);
	return journey->dlid == PERMISSIVE_LID || route_by_lid(journey);
}

static bool route_smp(struct journey *journey, struct lab_packet *packet)
{
	struct lab *lab = journey->lab;
	uint8_t *mad = packet->mad;
	bool arrives;

	journey->is_smp = true;
	lab->stats.smps += mad[AT_METHOD] == METHOD_GET || mad[AT_METHOD] == METHOD_SET;
	if (mad[AT_CLASS] == CLASS_DIRECTED) {
		packet->from.lid = PERMISSIVE_LID;
		arrives = (mad[AT_STATUS] & RETURNING ? route_back : route_outward)(journey, mad);
	} else {
		/* The driver hands an SMP for its own LID straight to the agent. */
		arrives = is_addressed(journey) || route_by_lid(journey);
	}
	return arrives && !(journey->hops && rng_chance(&lab->rng, lab->noise.loss / 2));
}

static bool route_gmp(struct journey *journey, const struct mad_address *to,
		      struct lab_packet *packet)
{
	struct lab *lab = journey->lab;

	lab->stats.gmps++;
	journey->pkey = lab_pkey(lab, journey->port, to->pkey_index);
	journey->words = MAX(packet->length, LAB_MAD_SIZE) / 4 + PACKET_OVERHEAD_WORDS;
	packet->pkey = journey->pkey;
	if (to->has_grh) {
		memcpy(packet->dgid, to->gid, sizeof(packet->dgid));
		put_be64(packet->from.gid, lab->ports[journey->port].set.prefix);
		put_be64(packet->from.gid + 8, lab_port_guid(lab, journey->port));
	}
	if (lab->ports[journey->port].state != LAB_ACTIVE || !(journey->pkey & ~FULL_MEMBER) ||
	    !route_by_lid(journey) || rng_chance(&lab->rng, lab->noise.gmp_loss))
		return false;

	uint32_t index = match_pkey(journey, fabric_end_port(&lab->fabric, journey->port), false);

	packet->from.pkey_index = index;
	return index != NONE;
}

/* The kernel refuses a Get or Set that no agent wants: a dead manager differs from a slow one. */
static void refuse_unwanted(struct lab_packet *packet)
{
	struct lab *lab = packet->event.lab;
	struct mad_address back = packet->from;

	lab_packet_turn_round(packet, STATUS_BAD_ATTRIBUTE);
	lab_packet_send(lab, fabric_end_port(&lab->fabric, packet->event.subject), packet->qpn,
			&back, packet, 0);
}

static void arrive(struct lab_event *event)
{
	struct lab_packet *packet = container_of(event, struct lab_packet, event);
	uint8_t method = packet->mad[AT_METHOD];

	if (node_at(event->lab, event->subject)->off) {
		free(packet);
		return;
	}
	if (lab_agent_take(packet) || lab_driver_take(packet) || lab_kernel_take(packet) ||
	    lab_client_take(packet))
		return;
	if (packet->qpn <= 1 && (method == METHOD_GET || method == METHOD_SET))
		refuse_unwanted(packet);
	else
		free(packet);
}

static void trace(const struct journey *journey, uint32_t from, const uint8_t *mad, bool arrives)
{
	const struct fabric *fabric = &journey->lab->fabric;

	fprintf(stderr,
		"%11.6f %s %s %s: class 0x%x method 0x%x attribute 0x%x modifier 0x%x status "
		"0x%x data %08x\n",
		(double)journey->lab->now / SECOND, fabric_port_name(fabric, from).text,
		arrives ? "to" : "lost at", fabric_port_name(fabric, journey->port).text,
		mad[AT_CLASS], mad[AT_METHOD], get_be16(mad + AT_ATTRIBUTE),
		get_be32(mad + AT_MODIFIER), get_be16(mad + AT_STATUS) & ~(RETURNING << 8),
		(uint32_t)hash_bytes(mad + AT_DATA, LAB_MAD_SIZE - AT_DATA));
}

static uint8_t path_mask(const struct lab *lab, uint32_t port)
{
	return (1 << end_settings(lab, port)->lmc) - 1;
}

bool lab_packet_send(struct lab *lab, uint32_t port, uint32_t qpn, const struct mad_address *to,
		     struct lab_packet *packet, usec_t delay)
{
	struct journey journey = { .lab = lab, .port = port, .dlid = to->lid, .sl = to->sl & 15 };
	bool is_smp = mad_is_smp(packet->mad);

	journey.slid = lab_lid(lab, port) | (to->path_bits & path_mask(lab, port));
	packet->qpn = is_smp ? 0 : to->qpn;
	packet->from = is_smp ? (struct mad_address){ 0 } : *to;
	packet->from.qpn = is_smp ? 0 : qpn;
	packet->from.lid = journey.slid;

	bool arrives =
		!node_at(lab, port)->off &&
		(is_smp ? route_smp(&journey, packet) : to->qpn && route_gmp(&journey, to, packet));

	if (lab->trace)
		trace(&journey, port, packet->mad, arrives);
	if (!arrives) {
		free(packet);
		return false;
	}
	if (lab->watcher && lab->watcher->sent)
		lab->watcher->sent(lab->watcher, port, journey.port, packet->mad);
	packet->from.path_bits = journey.dlid & path_mask(lab, journey.port);
	packet->event.subject = journey.port;
	lab_schedule(lab, &packet->event, delay + journey.hops * lab->options.hop_time, arrive);
	return true;
}

static void deliver_data(const struct journey *journey, const struct lab_datagram *datagram)
{
	const struct lab_port *port = &journey->lab->ports[journey->port];

	if (port->driver && port->state >= LAB_ARMED &&
	    match_pkey(journey, journey->port, false) != NONE)
		port->driver->receive(port->driver, datagram);
}

/* Sends a multicast packet out of a port, and on down its tree. 'passed' has a bit for a switch. */
static void flood(struct journey journey, uint32_t out, const struct lab_datagram *datagram,
		  uint64_t *passed)
{
	struct lab *lab = journey.lab;

	if (!cross(&journey, out))
		return;
	if (!fabric_on_switch(&lab->fabric, journey.port)) {
		deliver_data(&journey, datagram);
		return;
	}

	uint32_t index = lab->fabric.ports.at[journey.port].node;
	const struct node *node = &lab->fabric.nodes.at[index];

	if (bit_test(passed, node->switch_index)) {
		struct lab_violation loop = { .kind = LAB_FORWARDING_LOOP,
					      .port = out,
					      .lid = journey.dlid };

		lab_violation(lab, loop, "a packet for MLID 0x%x reached a switch twice",
			      journey.dlid);
		return;
	}
	bit_set(passed, node->switch_index);
	node_foreach_port(next, node)
		if (next != journey.port &&
		    lab_multicast_route(lab, index, journey.dlid, port_number(lab, next)))
			flood(journey, next, datagram, passed);
}

void lab_data_send(struct lab *lab, uint32_t port, const struct lab_datagram *datagram)
{
	struct journey journey = {
		.lab = lab,
		.port = port,
		.slid = datagram->slid,
		.dlid = datagram->dlid,
		.pkey = datagram->pkey,
		.sl = datagram->sl & 15,
		.words = DIV_ROUND_UP(datagram->length, 4) + PACKET_OVERHEAD_WORDS,
		.payload = datagram->length,
	};

	if (lab->ports[port].state != LAB_ACTIVE || !(journey.pkey & ~FULL_MEMBER))
		return;
	if (journey.dlid > MAX_UNICAST_LID) {
		uint64_t *passed = xcalloc(BIT_WORDS(lab->fabric.switches.count), sizeof(*passed));

		flood(journey, port, datagram, passed);
		free(passed);
	} else if (route_by_lid(&journey)) {
		deliver_data(&journey, datagram);
	}
}
