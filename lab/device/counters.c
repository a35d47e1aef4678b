/* Port counters, and the performance management agent that shows them. */
#include "lab/device/device.h"
#include "lab/device/faults.h"

enum {
	PERFORMANCE_CLASS_INFO = 0x01,
	PORT_COUNTERS = 0x12,
	PORT_COUNTERS_EXTENDED = 0x1d,

	HAS_EXTENDED_WIDTH = 1 << 9,
	HAS_TRANSMIT_WAIT = 1 << 12,
	HAS_EXTENDED_ERRORS = 1 << 1, /* in CapabilityMask2 */
	RESPONSE_TIME = 18,

	AT_PORT_SELECT = 1,
	AT_COUNTER_SELECT = 2,
	AT_COUNTER_SELECT2 = 18,
	AT_EXTENDED_SELECT2 = 4,
	AT_UNICAST_PACKETS = 40,
	FIRST_EXTENDED_ERROR = 72,
};

/* The two attributes are cleared apart, so each has its own starting point. */
struct lab_counters {
	struct counter {
		uint64_t total, per_second;
		usec_t rising_since;
		uint64_t narrow_zero, wide_zero;
	} of[LAB_COUNTER_COUNT];
};

static const struct {
	uint16_t bit; /* in PortCounters */
	uint8_t width;
	uint8_t wide_at; /* in PortCountersExtended */
} places[LAB_COUNTER_COUNT] = {
	[LAB_SYMBOL_ERRORS] = { 32, 16, 72 },
	[LAB_LINK_RECOVERIES] = { 48, 8, 80 },
	[LAB_LINK_DOWNED] = { 56, 8, 88 },
	[LAB_RECEIVE_ERRORS] = { 64, 16, 96 },
	[LAB_REMOTE_ERRORS] = { 80, 16, 104 },
	[LAB_RELAY_ERRORS] = { 96, 16, 112 },
	[LAB_TRANSMIT_DISCARDS] = { 112, 16, 120 },
	[LAB_TRANSMIT_CONSTRAINT_ERRORS] = { 128, 8, 128 },
	[LAB_RECEIVE_CONSTRAINT_ERRORS] = { 136, 8, 136 },
	[LAB_INTEGRITY_ERRORS] = { 152, 4, 144 },
	[LAB_BUFFER_OVERRUNS] = { 156, 4, 152 },
	[LAB_VL15_DROPS] = { 176, 16, 160 },
	[LAB_TRANSMIT_DATA] = { 192, 32, 8 },
	[LAB_RECEIVE_DATA] = { 224, 32, 16 },
	[LAB_TRANSMIT_PACKETS] = { 256, 32, 24 },
	[LAB_RECEIVE_PACKETS] = { 288, 32, 32 },
	[LAB_TRANSMIT_WAIT] = { 320, 32, 168 },
};

static struct counter *counters_of(struct lab *lab, uint32_t port)
{
	if (!lab->ports[port].counters)
		lab->ports[port].counters = xcalloc(1, sizeof(struct lab_counters));
	return lab->ports[port].counters->of;
}

static uint64_t value_of(const struct lab *lab, const struct counter *counter)
{
	usec_t time = lab->now - counter->rising_since;

	return counter->total + time / SECOND * counter->per_second +
	       time % SECOND * counter->per_second / SECOND;
}

void lab_counter_add(struct lab *lab, uint32_t port, enum lab_counter counter, uint64_t amount)
{
	counters_of(lab, port)[counter].total += amount;
}

void lab_counter_rise(struct lab *lab, uint32_t port, enum lab_counter counter, uint64_t per_second)
{
	struct counter *c = &counters_of(lab, port)[counter];

	c->total = value_of(lab, c);
	c->rising_since = lab->now;
	c->per_second = per_second;
}

void lab_counters_clear(struct lab *lab, uint32_t port)
{
	struct counter *counters = counters_of(lab, port);

	for (unsigned i = 0; i < LAB_COUNTER_COUNT; i++)
		counters[i].narrow_zero = counters[i].wide_zero = value_of(lab, &counters[i]);
}

static bool has_extended_errors(const struct lab *lab, uint32_t port)
{
	return node_at(lab, port)->hardware.extended_counters &&
	       node_at(lab, port)->best_speed >= SPEED_EDR;
}

/* A narrow counter sticks at its maximum. */
static void put_narrow(uint8_t *data, unsigned bit, unsigned width, uint64_t value)
{
	value = MIN(value, (UINT64_C(1) << width) - 1);
	for (unsigned i = bit + width; value; value >>= 1) {
		i--;
		data[i / 8] |= (value & 1) << (7 - i % 8);
	}
}

static void answer_narrow(struct lab *lab, uint32_t port, const uint8_t *set, uint8_t *reply)
{
	uint32_t clear =
		set ? set[AT_COUNTER_SELECT2] << 16 | get_be16(set + AT_COUNTER_SELECT) : 0;

	for (unsigned i = 0; (set || lab->ports[port].counters) && i < LAB_COUNTER_COUNT; i++) {
		struct counter *c = &counters_of(lab, port)[i];

		if (clear >> i & 1)
			c->narrow_zero = value_of(lab, c);
		put_narrow(reply, places[i].bit, places[i].width,
			   value_of(lab, c) - c->narrow_zero);
	}
}

static bool is_wide_selected(const uint8_t *set, unsigned at)
{
	if (at < FIRST_EXTENDED_ERROR)
		return get_be16(set + AT_COUNTER_SELECT) >> (at / 8 - 1) & 1;
	return get_be32(set + AT_EXTENDED_SELECT2) >> (at - FIRST_EXTENDED_ERROR) / 8 & 1;
}

static void answer_wide(struct lab *lab, uint32_t port, const uint8_t *set, uint8_t *reply)
{
	for (unsigned i = 0; (set || lab->ports[port].counters) && i < LAB_COUNTER_COUNT; i++) {
		struct counter *c = &counters_of(lab, port)[i];
		unsigned at = places[i].wide_at;

		if (at >= FIRST_EXTENDED_ERROR && !has_extended_errors(lab, port))
			continue;
		if (set && is_wide_selected(set, at))
			c->wide_zero = value_of(lab, c);
		put_be64(reply + at, value_of(lab, c) - c->wide_zero);
	}
	memcpy(reply + AT_UNICAST_PACKETS, reply + places[LAB_TRANSMIT_PACKETS].wide_at, 16);
}

static void answer_class_info(const struct lab *lab, uint32_t port, uint8_t *reply)
{
	bool extended = node_at(lab, port)->hardware.extended_counters;

	reply[0] = reply[1] = 1;
	put_be16(reply + 2, HAS_TRANSMIT_WAIT | (extended ? HAS_EXTENDED_WIDTH : 0));
	put_be32(reply + 4,
		 (has_extended_errors(lab, port) ? HAS_EXTENDED_ERRORS << 5 : 0) | RESPONSE_TIME);
}

uint16_t lab_counters_answer(struct lab *lab, uint32_t port, uint8_t *mad)
{
	uint8_t request[LAB_MAD_SIZE - AT_DATA], *reply = mad + AT_DATA;
	const uint8_t *set = mad[AT_METHOD] == METHOD_SET ? request : NULL;
	uint16_t attribute = get_be16(mad + AT_ATTRIBUTE);
	uint32_t subject = port_selected(lab, port, reply[AT_PORT_SELECT]);
	bool wide = attribute == PORT_COUNTERS_EXTENDED;

	memcpy(request, reply, sizeof(request));
	memset(reply, 0, sizeof(request));
	if (attribute == PERFORMANCE_CLASS_INFO && !set) {
		answer_class_info(lab, port, reply);
		return 0;
	}
	if (wide ? !node_at(lab, port)->hardware.extended_counters : attribute != PORT_COUNTERS)
		return STATUS_BAD_ATTRIBUTE;
	if (fabric_on_switch(&lab->fabric, port) ? subject == NONE : subject != port)
		return STATUS_BAD_VALUE;
	memcpy(reply, request, AT_COUNTER_SELECT + 2);
	(wide ? answer_wide : answer_narrow)(lab, subject, set, reply);
	return 0;
}
