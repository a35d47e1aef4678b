/* An end port sends one trap at a time, again and again until it is repressed. */
#include "lab/device/faults.h"
#include "lab/device/wire.h"

#define TRAP_INTERVAL SECOND

enum {
	MAX_WAITING_TRAPS = 8,

	NOTICE_TYPE = 0,
	NOTICE_PRODUCER = 3,
	NOTICE_NUMBER = 4,
	NOTICE_ISSUER = 6,
	NOTICE_DETAILS = 10,

	GENERIC_URGENT = 0x81,
	GENERIC_SECURITY = 0x82,
	GENERIC_INFORMATIONAL = 0x84,
};

struct lab_traps {
	struct lab_event event;
	uint64_t tid; /* of the first notice; 0 until that has been sent */
	unsigned count;
	uint8_t notices[MAX_WAITING_TRAPS][LAB_SMP_DATA_SIZE];
};

static void send_first(struct lab_event *event)
{
	struct lab_traps *traps = container_of(event, struct lab_traps, event);
	struct lab *lab = event->lab;
	struct mad_address sm = { .lid = lab->ports[event->subject].set.sm_lid };
	uint8_t mad[LAB_MAD_SIZE] = { 1, CLASS_SMP, 1, METHOD_TRAP };

	lab_schedule(lab, event, TRAP_INTERVAL, send_first);
	if (node_at(lab, event->subject)->silent)
		return;
	if (!traps->tid)
		traps->tid = ++lab->last_tid;
	put_be64(mad + AT_TID, traps->tid);
	put_be16(mad + AT_ATTRIBUTE, SMP_NOTICE);
	memcpy(mad + AT_DATA, traps->notices[0], LAB_SMP_DATA_SIZE);
	lab->stats.traps++;
	if (!rng_chance(&lab->rng, lab->noise.trap_loss))
		lab_packet_send(lab, event->subject, 0, &sm, lab_packet_create(mad, sizeof(mad)),
				0);
}

/* A notice that was sent may have been acted on, so it does not stand for a new one. */
static void enqueue(struct lab *lab, uint32_t port, const uint8_t *notice)
{
	uint32_t end = fabric_end_port(&lab->fabric, port);
	struct lab_traps *traps = lab->ports[end].traps;

	if (!lab->ports[end].set.sm_lid || node_at(lab, end)->off)
		return;
	if (!traps) {
		traps = (struct lab_traps *)lab_event_create(end, sizeof(*traps));
		lab->ports[end].traps = traps;
		lab_schedule(lab, &traps->event, lab->options.smp_time, send_first);
	}
	for (unsigned i = !!traps->tid; i < traps->count; i++)
		if (!memcmp(traps->notices[i], notice, LAB_SMP_DATA_SIZE))
			return;
	if (traps->count < MAX_WAITING_TRAPS)
		memcpy(traps->notices[traps->count++], notice, LAB_SMP_DATA_SIZE);
}

static void start_notice(struct lab *lab, uint32_t port, uint16_t number, uint8_t *notice)
{
	notice[NOTICE_TYPE] = number >= 256   ? GENERIC_SECURITY
			      : number >= 144 ? GENERIC_INFORMATIONAL
					      : GENERIC_URGENT;
	notice[NOTICE_PRODUCER] = fabric_node_of(&lab->fabric, port)->type;
	put_be16(notice + NOTICE_NUMBER, number);
	put_be16(notice + NOTICE_ISSUER, lab_lid(lab, port));
	put_be16(notice + NOTICE_DETAILS + (number == 128 ? 0 : 2), lab_lid(lab, port));
}

static void fill_notice(struct lab *lab, uint32_t port, uint16_t number, uint8_t *notice)
{
	uint8_t *details = notice + NOTICE_DETAILS;

	start_notice(lab, port, number, notice);
	if (number >= 129 && number <= 131) {
		details[4] = port_number(lab, port);
	} else if (number == 144) {
		put_be32(details + 6, lab_port_capabilities(lab, port));
		put_be16(details + 12, lab_port_capabilities2(lab, port));
	} else if (number == 145) {
		put_be64(details + 6, fabric_node_of(&lab->fabric, port)->system_guid);
	}
}

void lab_trap_raise(struct lab *lab, uint32_t port, uint16_t number, const uint8_t *smp)
{
	uint8_t notice[LAB_SMP_DATA_SIZE] = { 0 }, *details = notice + NOTICE_DETAILS;

	fill_notice(lab, port, number, notice);
	if (smp) {
		details[6] = smp[AT_METHOD];
		memcpy(details + 8, smp + AT_ATTRIBUTE, 2);
		memcpy(details + 10, smp + AT_MODIFIER, 4);
		memcpy(details + 14, smp + AT_M_KEY, 8);
	}
	enqueue(lab, port, notice);
}

/* Trap 144 says here that the description has changed, the one change that is not in PortInfo. */
void lab_trap(struct lab *lab, uint32_t port, uint16_t number)
{
	uint8_t notice[LAB_SMP_DATA_SIZE] = { 0 }, *details = notice + NOTICE_DETAILS;

	fill_notice(lab, port, number, notice);
	if (number == 144) {
		details[5] = 1;
		put_be16(details + 10, 1);
	}
	enqueue(lab, port, notice);
}

void lab_trap_bad_pkey(struct lab *lab, uint32_t port, uint16_t slid, uint16_t dlid, uint16_t pkey)
{
	uint8_t notice[LAB_SMP_DATA_SIZE] = { 0 }, *details = notice + NOTICE_DETAILS;
	bool at_end = fabric_is_end_port(&lab->fabric, port);
	uint16_t *count = &lab->ports[port].set.p_key_violations;

	*count += *count < UINT16_MAX;
	start_notice(lab, port, at_end ? 257 : 259, notice);
	put_be16(details + 2, slid);
	put_be16(details + 4, dlid);
	put_be16(details + (at_end ? 8 : 6), pkey); /* trap 257 has room for a 32-bit key */
	if (!at_end) {
		put_be16(details + 48, lab_lid(lab, port));
		details[50] = port_number(lab, port);
	}
	enqueue(lab, port, notice);
}

bool lab_trap_is_pending(const struct lab *lab, uint32_t port, uint64_t tid)
{
	const struct lab_traps *traps = lab->ports[port].traps;

	return traps && tid && traps->tid == tid;
}

void lab_trap_repress(struct lab *lab, uint32_t port)
{
	struct lab_traps *traps = lab->ports[port].traps;

	if (!--traps->count) {
		lab_trap_forget(lab, port);
		return;
	}
	memmove(traps->notices[0], traps->notices[1], traps->count * sizeof(traps->notices[0]));
	traps->tid = 0;
	lab_schedule(lab, &traps->event, lab->options.smp_time, send_first);
}

void lab_trap_forget(struct lab *lab, uint32_t port)
{
	struct lab_traps *traps = lab->ports[port].traps;

	if (traps)
		timer_cancel(&lab->timers, &traps->event.timer);
	free(traps);
	lab->ports[port].traps = NULL;
}
