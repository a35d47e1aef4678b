/* A node's firmware: it queues requests, checks the M_Key, and answers, not always well. */
#include <stdarg.h>
#include <stdio.h>

#include "lab/device/faults.h"
#include "lab/device/flaws.h"
#include "lab/device/wire.h"

#define MAX_LATENESS (2 * SECOND)

enum {
	PROTECTION_HIDES_KEY = 1,
	PROTECTION_REFUSES_GETS = 2,
};

void sma_refuse(struct smp *smp, uint32_t port, const char *format, ...)
{
	char why[256];
	va_list args;

	smp->status = STATUS_BAD_VALUE;
	if (!smp->set)
		return;
	va_start(args, format);
	vsnprintf(why, sizeof(why), format, args);
	va_end(args);
	lab_violation(smp->lab, (struct lab_violation){ .kind = LAB_ILLEGAL_SET, .port = port },
		      "illegal Set of %s: %s", smp->name, why);
}

static void sma_node_description(struct smp *smp)
{
	memcpy(smp->reply, node_at(smp->lab, smp->port)->description, DESCRIPTION_LENGTH);
}

static void sma_node_info(struct smp *smp)
{
	const struct node *node = fabric_node_of(&smp->lab->fabric, smp->port);
	const struct lab_node *state = node_at(smp->lab, smp->port);
	uint8_t *info = smp->reply;

	info[0] = info[1] = 1; /* base and class versions */
	info[2] = node->type;
	info[3] = node->port_count;
	put_be64(info + 4, node->system_guid + state->guid_shift);
	put_be64(info + 12, node->guid + state->guid_shift);
	put_be64(info + 20, lab_port_guid(smp->lab, smp->port));
	put_be16(info + 28, state->hardware.pkey_capacity);
	put_be16(info + 30, node->device_id);
	put_be32(info + 36, port_number(smp->lab, smp->port) << 24 | node->vendor_id);
}

static const struct sma_attribute {
	const char *name;
	void (*handle)(struct smp *smp);
	uint16_t id;
	bool read_only, switch_only;
} attributes[] = {
	{ "LinearForwardingTable", sma_lft, SMP_LFT, false, true },
	{ "PortInfo", sma_port_info, SMP_PORT_INFO, false, false },
	{ "NodeInfo", sma_node_info, SMP_NODE_INFO, true, false },
	{ "NodeDescription", sma_node_description, SMP_NODE_DESCRIPTION, true, false },
	{ "SwitchInfo", sma_switch_info, SMP_SWITCH_INFO, false, true },
	{ "P_KeyTable", sma_pkey_table, SMP_PKEY_TABLE, false, false },
	{ "SLtoVLMappingTable", sma_sl2vl_table, SMP_SL2VL_TABLE, false, false },
	{ "VLArbitrationTable", sma_vlarb_table, SMP_VLARB_TABLE, false, false },
	{ "MulticastForwardingTable", sma_mft, SMP_MFT, false, true },
	{ "GUIDInfo", sma_guid_info, SMP_GUID_INFO, false, false },
	{ "the vendor's PortInfo", sma_vendor_port_info, SMP_VENDOR_PORT_INFO, false, false },
};

static uint16_t dispatch(struct smp *smp, uint16_t id)
{
	memset(smp->reply, 0, LAB_SMP_DATA_SIZE);
	for (const struct sma_attribute *a = attributes; a < attributes + ARRAY_SIZE(attributes);
	     a++) {
		if (a->id != id || (a->read_only && smp->set) ||
		    (a->switch_only && !fabric_on_switch(&smp->lab->fabric, smp->port)))
			continue;
		smp->name = a->name;
		a->handle(smp);
		return smp->status;
	}
	if (smp->set)
		lab_violation(smp->lab,
			      (struct lab_violation){ .kind = LAB_ILLEGAL_SET, .port = smp->port },
			      "attribute 0x%x cannot be set here", id);
	return STATUS_BAD_ATTRIBUTE;
}

uint16_t lab_read(struct lab *lab, uint32_t port, uint16_t attribute, uint32_t modifier,
		  uint8_t data[LAB_SMP_DATA_SIZE])
{
	struct smp smp = { .lab = lab, .port = port, .modifier = modifier, .reply = data };

	return dispatch(&smp, attribute);
}

static bool has_key(const struct lab_settings *set, const uint8_t *mad)
{
	return !set->m_key || set->m_key == get_be64(mad + AT_M_KEY);
}

/* A refusal starts the lease. Unless the key's owner shows up in time, protection is dropped. */
static bool admits(struct lab *lab, uint32_t port, const uint8_t *mad)
{
	struct lab_settings *set = end_settings(lab, port);

	if (set->lease_ends && lab->now >= set->lease_ends)
		set->lease_ends = set->protection = 0;
	if (has_key(set, mad)) {
		set->lease_ends = 0;
		return true;
	}
	if (mad[AT_METHOD] == METHOD_GET && set->protection < PROTECTION_REFUSES_GETS)
		return true;
	set->m_key_violations += set->m_key_violations < UINT16_MAX;
	if (!set->lease_ends && set->lease_period)
		set->lease_ends = lab->now + set->lease_period * SECOND;
	lab->stats.m_key_refusals++;
	lab_trap_raise(lab, port, 256, mad);
	return false;
}

static uint16_t answer_smp(struct lab *lab, uint32_t port, uint8_t *mad)
{
	const struct lab_settings *set = end_settings(lab, port);
	uint8_t request[LAB_SMP_DATA_SIZE];
	struct smp smp = {
		.lab = lab,
		.port = port,
		.modifier = get_be32(mad + AT_MODIFIER),
		.set = mad[AT_METHOD] == METHOD_SET ? request : NULL,
		.reply = mad + AT_DATA,
		.hide_key = !has_key(set, mad) && set->protection == PROTECTION_HIDES_KEY,
	};

	memcpy(request, mad + AT_DATA, sizeof(request));
	if (smp.set) {
		lab->stats.sets++;
		lab_driver_tell(lab, port);
	}
	return dispatch(&smp, get_be16(mad + AT_ATTRIBUTE));
}

static uint16_t answer(struct lab *lab, uint32_t port, uint8_t *mad)
{
	if (mad[AT_BASE_VERSION] != 1 || mad[AT_CLASS_VERSION] != 1)
		return STATUS_BAD_VERSION;
	if (mad[AT_METHOD] != METHOD_GET && mad[AT_METHOD] != METHOD_SET)
		return STATUS_BAD_METHOD;
	return (mad_is_smp(mad) ? answer_smp : lab_counters_answer)(lab, port, mad);
}

bool lab_agent_answer_now(struct lab *lab, uint32_t port, struct lab_packet *packet)
{
	const struct lab_node *node = node_at(lab, port);

	if (node->off || node->silent)
		return false;
	if (mad_is_smp(packet->mad) && !admits(lab, port, packet->mad))
		return false;
	lab_packet_turn_round(packet, answer(lab, port, packet->mad));
	return true;
}

static void garble(struct lab *lab, uint8_t *mad)
{
	static const uint8_t header_bytes[] = { AT_BASE_VERSION, AT_CLASS_VERSION, AT_METHOD,
						AT_ATTRIBUTE + 1, AT_MODIFIER + 3 };
	struct rng *rng = &lab->rng;

	if (rng_chance(rng, lab->noise.malformed))
		mad[header_bytes[rng_below(rng, sizeof(header_bytes))]] ^= 1 + rng_below(rng, 127);
	if (rng_chance(rng, lab->noise.lies))
		mad[AT_DATA + rng_below(rng, LAB_SMP_DATA_SIZE)] ^= 1 + rng_below(rng, 255);
}

static usec_t lateness(struct lab *lab)
{
	return rng_chance(&lab->rng, lab->noise.late) ? rng_below(&lab->rng, MAX_LATENESS) : 0;
}

static void reply(struct lab *lab, struct lab_packet *packet, uint16_t status)
{
	uint32_t end = fabric_end_port(&lab->fabric, packet->event.subject);
	struct mad_address back = packet->from;

	lab_packet_turn_round(packet, status);
	garble(lab, packet->mad);
	if (rng_chance(&lab->rng, lab->noise.duplicate))
		lab_packet_send(lab, end, packet->qpn, &back,
				lab_packet_create(packet->mad, packet->length), lateness(lab));
	lab_packet_send(lab, end, packet->qpn, &back, packet, lateness(lab));
}

/* Answers in a flaw's manner, and changes nothing. */
static uint16_t answer_badly(struct lab *lab, uint32_t port, uint8_t *mad, enum lab_manner manner)
{
	if (manner == LAB_REFUSES)
		return STATUS_BAD_VALUE;
	if (manner == LAB_FEIGNS)
		return 0;
	if (mad[AT_METHOD] == METHOD_SET) {
		mad[AT_METHOD] = METHOD_GET;
		return answer(lab, port, mad);
	}
	memset(mad + AT_DATA, 0, mad_is_smp(mad) ? LAB_SMP_DATA_SIZE : LAB_MAD_SIZE - AT_DATA);
	return 0;
}

static void serve_request(struct lab *lab, struct lab_packet *packet)
{
	uint32_t port = packet->event.subject;
	const struct lab_flaw *flaw = lab_flaw_met(lab, port, packet->mad);

	if (!flaw)
		reply(lab, packet, answer(lab, port, packet->mad));
	else if (flaw->manner == LAB_DROPS)
		free(packet);
	else
		reply(lab, packet, answer_badly(lab, port, packet->mad, flaw->manner));
}

static void serve(struct lab_event *event)
{
	struct lab_packet *packet = container_of(event, struct lab_packet, event);
	struct lab *lab = event->lab;
	struct lab_node *node = node_at(lab, event->subject);
	uint32_t end = fabric_end_port(&lab->fabric, event->subject);
	uint8_t *mad = packet->mad;

	node->queued -= mad_is_smp(mad);
	if (node->off || (mad_is_smp(mad) && !admits(lab, end, mad))) {
		free(packet);
	} else if (mad[AT_METHOD] == METHOD_TRAP_REPRESS) {
		if (lab_trap_is_pending(lab, end, get_be64(mad + AT_TID)))
			lab_trap_repress(lab, end);
		free(packet);
	} else {
		serve_request(lab, packet);
	}
}

/* SMInfo, traps and responses are for the host's software. */
static bool is_for_firmware(const struct lab_packet *packet)
{
	const struct lab *lab = packet->event.lab;
	const uint8_t *mad = packet->mad;

	if (!mad_is_smp(mad))
		return packet->qpn == 1 && mad[AT_CLASS] == CLASS_PERFORMANCE &&
		       !mad_is_response(mad);
	if (mad[AT_METHOD] == METHOD_TRAP_REPRESS)
		return lab_trap_is_pending(lab,
					   fabric_end_port(&lab->fabric, packet->event.subject),
					   get_be64(mad + AT_TID));
	return !mad_is_response(mad) && mad[AT_METHOD] != METHOD_TRAP &&
	       get_be16(mad + AT_ATTRIBUTE) != SMP_SM_INFO;
}

/* An SMP from the node's own host does not come over VL15. */
static bool overflows(const struct lab_packet *packet)
{
	const struct lab *lab = packet->event.lab;
	const uint8_t *mad = packet->mad;

	return mad_is_smp(mad) && (mad[AT_CLASS] == CLASS_SMP || mad[AT_HOP_COUNT]) &&
	       lab->options.vl15_queue &&
	       node_at(lab, packet->event.subject)->queued >= lab->options.vl15_queue;
}

bool lab_agent_take(struct lab_packet *packet)
{
	struct lab *lab = packet->event.lab;
	struct lab_node *node = node_at(lab, packet->event.subject);

	if (!is_for_firmware(packet))
		return false;
	if (node->silent) {
		free(packet);
	} else if (overflows(packet)) {
		lab->stats.vl15_drops++;
		lab_counter_add(lab, packet->event.subject, LAB_VL15_DROPS, 1);
		free(packet);
	} else {
		node->queued += mad_is_smp(packet->mad);
		node->busy_until = MAX(node->busy_until, lab->now) + lab->options.smp_time;
		if (lab->options.smp_time)
			lab_schedule(lab, &packet->event, node->busy_until - lab->now, serve);
		else
			serve(&packet->event);
	}
	return true;
}
