/*
 * Feeds MADs of every class to a running manager and its SA. The input is a series of frames:
 *
 *	kind, argument, length, and then that many bytes
 *
 * The manager may be misled by what it is told, but must not crash, leak, hang, or send a malformed
 * SA reply.
 */
#include "tests/support/fuzz.h"

#include <stdalign.h>

#include "tests/support/sa_requests.h"
#include "tests/support/testbed.h"

#define FABRIC "fat2,radix=4,leaves=2,spines=2"
#define SA_KEY UINT64_C(0x5a5a5a5a5a5a5a5a)
#define CONFIG                                                         \
	"[security]\nsa_key = 0x5a5a5a5a5a5a5a5a\n[subnet]\nlmc = 1\n" \
	"[partition default]\nfull = all\n[partition b]\npkey = 0x10\nlimited = adapters\n"

enum kind {
	FRAME_MAD,     /* from the LID in the argument, padded with zeros */
	FRAME_SHORT,   /* the same, but only as long as it is */
	FRAME_EXPIRED, /* handed back as one of our own that timed out */
	FRAME_TAMPER,  /* XORed over a real SMP reply, after as many as the argument says */
	FRAME_EVENT,   /* the argument picks something to happen on the fabric */
	FRAME_KINDS,
};

enum event {
	EVENT_WAIT,
	EVENT_SWEEP,
	EVENT_REBOOT_SWITCH,
	EVENT_REBOOT_HOST,
	EVENT_RESTART,
	EVENT_COUNT,
};

enum {
	FRAME_HEADER_SIZE = 3,
	MAX_FRAMES = 32,
	TAMPER_OFFSET = 64, /* the frame's bytes start at the SMP's data, and wrap to its header */
};

const unsigned fuzz_runs = 1500;

static struct {
	struct transport real;
	uint8_t pattern[MAD_SIZE];
	uint32_t countdown; /* NONE if there is nothing to do */
} tap;

static void tamper(void *context, const struct mad_packet *packet)
{
	alignas(8) uint8_t mad[MAD_SIZE];
	struct mad_packet changed = *packet;

	if (tap.countdown != NONE && packet->length == MAD_SIZE && !tap.countdown--) {
		for (unsigned i = 0; i < MAD_SIZE; i++)
			mad[i] = packet->mad[i] ^
				 tap.pattern[(i + MAD_SIZE - TAMPER_OFFSET) % MAD_SIZE];
		changed.mad = mad;
	}
	tap.real.receive(context, &changed);
}

static int check_sent(struct transport *transport, const struct mad_packet *packet, usec_t timeout,
		      unsigned retries)
{
	const uint8_t *mad = packet->mad;

	if (mad[1] == UMAD_CLASS_SUBN_ADM) {
		unsigned stride = 8 * get_be16(mad + 44);

		assert(!get_be64(mad + 36));
		if (mad[26] & UMAD_RMPP_FLAG_ACTIVE)
			assert(stride && (packet->length - 56) % stride == 0);
		else
			assert(packet->length == MAD_SIZE);
	}
	return tap.real.send(transport, packet, timeout, retries);
}

static void attach_tap(struct testbed_manager *manager)
{
	struct transport *transport = manager->sm->transport;

	tap.real = *transport;
	transport->receive = tamper;
	transport->send = check_sent;
}

static void detach_tap(struct testbed_manager *manager)
{
	manager->sm->transport->send = tap.real.send;
}

static struct testbed *start(void)
{
	struct testbed *bed = testbed_create(FABRIC, 1);

	tap.countdown = NONE;
	bed->with_sa = true;
	bed->attach = attach_tap;
	bed->detach = detach_tap;
	testbed_start(bed, "host0", CONFIG);
	testbed_settle(bed);
	return bed;
}

static void deliver(struct sm *sm, enum kind kind, uint16_t lid, const uint8_t *data, size_t size)
{
	size_t length = kind == FRAME_MAD ? MAD_SIZE : kind == FRAME_SHORT ? size : 0;
	struct mad_packet packet = { .length = MAX(length, MAD_HEADER_SIZE),
				     .expired = kind == FRAME_EXPIRED };
	uint8_t *mad = xcalloc(packet.length, 1);

	memcpy(mad, data, MIN(size, packet.length));
	packet.mad = mad;
	packet.address.lid = lid == UINT8_MAX ? PERMISSIVE_LID : lid;
	packet.address.qpn = mad[1] % 0x80 != UMAD_CLASS_SUBN_LID_ROUTED;
	tap.real.receive(sm->transport->context, &packet);
	free(mad);
}

static void cause(struct testbed *bed, enum event event)
{
	struct testbed_manager *manager = bed->managers.at[0];

	if (event == EVENT_WAIT) {
		lab_run(bed->lab, 2 * SECOND);
	} else if (event == EVENT_SWEEP) {
		sm_sweep(manager->sm);
	} else if (event == EVENT_RESTART) {
		manager_kill(manager);
		testbed_start(bed, "host0", CONFIG);
	} else {
		lab_reboot(bed->lab,
			   testbed_node(bed, event == EVENT_REBOOT_HOST ? "host1" : "leaf1"), MSEC);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct testbed *bed = start();

	for (unsigned frames = 0; size >= FRAME_HEADER_SIZE && frames < MAX_FRAMES; frames++) {
		enum kind kind = data[0] % FRAME_KINDS;
		size_t length = MIN(data[2], size - FRAME_HEADER_SIZE);
		const uint8_t *body = data + FRAME_HEADER_SIZE;

		if (kind == FRAME_EVENT) {
			cause(bed, data[1] % EVENT_COUNT);
		} else if (kind == FRAME_TAMPER) {
			memset(tap.pattern, 0, sizeof(tap.pattern));
			memcpy(tap.pattern, body, length);
			tap.countdown = data[1];
		} else {
			deliver(bed->managers.at[0]->sm, kind, data[1], body, length);
		}
		lab_run(bed->lab, 100);
		data = body + length;
		size -= FRAME_HEADER_SIZE + length;
	}
	lab_run(bed->lab, 4 * SECOND);
	lab_forget_violations(bed->lab);
	testbed_destroy(bed);
	return 0;
}

static void add_frame(struct buffer *input, enum kind kind, uint8_t argument, const uint8_t *body,
		      size_t length)
{
	while (length && (length > UINT8_MAX || !body[length - 1]))
		length--;
	buffer_add(input, (uint8_t[]){ kind, argument, length }, FRAME_HEADER_SIZE);
	buffer_add(input, body, length);
}

static void add_event(struct buffer *input, enum event event)
{
	add_frame(input, FRAME_EVENT, event, (const uint8_t *)"", 0);
}

/* Who sends the seeds' requests, and a port for them to name. */
struct cast {
	uint64_t guid, other_guid;
	uint16_t lid, switch_lid;
};

static void add_request(struct buffer *input, const struct cast *cast, uint8_t method,
			struct test_request request)
{
	uint8_t mad[MAD_SIZE];

	request.method = method ? method : request.method;
	request.tid = input->length + 1;
	request_encode(&request, mad);
	add_frame(input, FRAME_MAD, cast->lid, mad, sizeof(mad));
}

/* Makes something, looks at it, loses the port, and removes it. */
static void add_life(struct buffer *input, const struct cast *cast, struct test_request request)
{
	add_request(input, cast, 0, request);
	add_request(input, cast, UMAD_SA_METHOD_GET_TABLE, request);
	add_request(input, cast, UMAD_SA_METHOD_DELETE, request);
	add_request(input, cast, 0, request);
	add_event(input, EVENT_REBOOT_HOST);
}

static void add_sa_seed(struct buffer *input, const struct cast *cast, unsigned number)
{
	struct test_request multi = { UMAD_SA_METHOD_GET_MULTI, UMAD_SA_ATTR_MULTI_PATH_REC,
				      .mask = 3 << 19, .record = { [15] = 1, [16] = 1 } };
	struct test_request path =
		path_request(PATH_OF_CM_IPV4 | 0x3f0000, cast->guid, cast->other_guid);
	struct gid mgid = number ? solicited_node_gid(0xffff, 1) : (struct gid){ 0 };

	memset(path.record + PR_MTU, 0xc0, 3);
	memcpy(multi.record + 24, path.record + PR_DGID, 2 * GID_SIZE);
	if (number <= 1) {
		add_request(input, cast, 0, subscription(0xffff, 0xffff, UINT32_MAX));
		add_life(input, cast, join_request(JOIN_OF_IPOIB, cast->guid, mgid, JOIN_FULL));
	} else if (number == 2) {
		add_life(input, cast, service_request(cast->guid, 1, "s"));
	} else if (number == 3) {
		add_request(input, cast, 0, alias_request(cast->lid, 1, 7));
		add_request(input, cast, 0, join_request(JOIN_OF_IPOIB, 7, mgid, JOIN_FULL));
		add_life(input, cast, alias_request(cast->lid, 1, 7));
	} else {
		add_request(input, cast, 0, number == 4 ? path : multi);
	}
}

static void add_smp(struct buffer *input, const struct cast *cast, uint8_t class, uint8_t method,
		    uint16_t attribute, uint16_t trap)
{
	uint8_t mad[MAD_SIZE] = {
		1,    class, 1,	   method,	[15] = 1, [23] = 1,	   [32] = 0xff,
		0xff, 0xff,  0xff, [64] = 0x81, [67] = 2, [84] = SM_MASTER
	};

	put_be16(mad + 16, attribute);
	put_be16(mad + 68, trap);
	put_be16(mad + 70, cast->switch_lid);
	put_be16(mad + 74, cast->switch_lid);
	add_frame(input, FRAME_MAD, cast->switch_lid, mad, sizeof(mad));
}

static void add_other_seed(struct buffer *input, const struct cast *cast, unsigned number)
{
	static const uint16_t traps[] = { 128, 129, 144, 145, 256, 259 };
	static const uint8_t classes[] = { UMAD_CLASS_SUBN_LID_ROUTED,
					   UMAD_CLASS_SUBN_DIRECTED_ROUTE, UMAD_CLASS_PERF_MGMT };

	add_request(input, cast, 0, subscription(0xffff, 0xffff, UINT32_MAX));
	add_smp(input, cast, UMAD_CLASS_SUBN_LID_ROUTED, UMAD_METHOD_TRAP, UMAD_ATTR_NOTICE,
		traps[number % ARRAY_SIZE(traps)]);
	add_smp(input, cast, classes[number % ARRAY_SIZE(classes)],
		number % 2 ? UMAD_METHOD_SET : UMAD_METHOD_GET, UMAD_SM_ATTR_SM_INFO, 0);
	add_smp(input, cast, UMAD_CLASS_SUBN_ADM, UMAD_METHOD_REPORT_RESP, UMAD_ATTR_NOTICE, 0);
}

/* The pattern is almost blank, for mutations to fill in. */
static void add_tamper_seed(struct buffer *input, const struct cast *cast, unsigned number)
{
	const uint8_t pattern[SMP_DATA_SIZE] = { [SMP_DATA_SIZE - 1] = 1 };

	if (number % 2)
		add_request(
			input, cast, 0,
			join_request(JOIN_OF_IPOIB, cast->guid, broadcast_gid(0xffff), JOIN_FULL));
	add_frame(input, FRAME_TAMPER, 3 * number, pattern, sizeof(pattern));
	add_event(input, number % 4 == 3 ? EVENT_RESTART : EVENT_SWEEP + number % 3);
}

bool fuzz_seed(unsigned number, struct buffer *input)
{
	enum {
		SA_SEEDS = 6,
		OTHER_SEEDS = 6,
		TAMPER_SEEDS = 16
	};
	static const uint8_t tables[] = { 0x01, 0x11, 0x12, 0x13, 0x14, 0x15, 0x17,
					  0x18, 0x20, 0x30, 0x33, 0x35, 0x36, 0xf3 };
	struct testbed *bed = start();
	uint32_t sender = testbed_port(bed, "host1");
	struct cast cast = { lab_port_guid(bed->lab, sender),
			     lab_port_guid(bed->lab, testbed_port(bed, "host3")),
			     lab_lid(bed->lab, sender),
			     lab_lid(bed->lab, testbed_port(bed, "leaf1")) };

	testbed_destroy(bed);
	if (number < SA_SEEDS) {
		add_sa_seed(input, &cast, number);
	} else if ((number -= SA_SEEDS) < OTHER_SEEDS) {
		add_other_seed(input, &cast, number);
	} else if ((number -= OTHER_SEEDS) < TAMPER_SEEDS) {
		add_tamper_seed(input, &cast, number);
	} else if ((number -= TAMPER_SEEDS) < ARRAY_SIZE(tables)) {
		struct test_request request =
			lid_request(UMAD_SA_METHOD_GET_TABLE, tables[number], cast.switch_lid);

		request.key = SA_KEY;
		add_request(input, &cast, 0, request);
	}
	return input->length;
}
