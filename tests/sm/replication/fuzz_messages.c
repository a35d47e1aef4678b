/*
 * All that a master can say to a standby. The input stands in for the messages of a real link, one
 * after another with their lengths. The standby then takes over, from whatever it has made of them.
 * The same bytes are also tried as a stream, and as a MAD.
 */
#include "lab/device/client.h"
#include "sm/replication/framing.h"
#include "sm/replication/link.h"
#include "tests/support/fuzz.h"
#include "tests/support/sa_requests.h"
#include "tests/support/testbed.h"

#define CONFIG "[partition default]\nfull = all\n[qos]\nsl2vl = 0,1,0,1,0,1,0,1,0,1,0,1,0,1,0,1\n"

const unsigned fuzz_runs = 500;

static struct buffer *recording; /* NULL unless a seed is being made */
static struct decoder forgery;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
bool __real_link_take(struct link *link, struct buffer *message);
bool __wrap_link_take(struct link *link, struct buffer *message);

bool __wrap_link_take(struct link *link, struct buffer *message)
{
	if (!__real_link_take(link, message))
		return false;
	if (link_is_caller(link))
		return true;
	if (recording) {
		encode_blob(recording, message->data, message->length);
	} else if (forgery.left) {
		struct decoder forged = decode_blob(&forgery);

		buffer_truncate(message, 0);
		buffer_add(message, forged.at, forged.left);
	}
	return true;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void ask_sa(struct testbed *bed, uint32_t port, struct test_request request)
{
	struct lab_client *client = lab_client_open(bed->lab, port, 1);
	uint8_t mad[MAD_SIZE];

	request.tid = ++bed->lab->last_tid;
	request_encode(&request, mad);
	lab_client_send(client, NULL, mad, sizeof(mad));
	lab_run(bed->lab, 5 * MSEC);
	lab_client_close(client);
}

static void use_sa(struct testbed *bed)
{
	uint32_t port = testbed_port(bed, "host1");
	uint64_t guid = lab_port_guid(bed->lab, port);

	ask_sa(bed, port, join_request(JOIN_OF_IPOIB, guid, ipv4_group_gid(0xffff, 1), JOIN_FULL));
	ask_sa(bed, port, service_request(guid, 7, "service"));
	ask_sa(bed, port, subscription(64, 0xffff, 0xffffff));
	ask_sa(bed, port, alias_request(lab_lid(bed->lab, port), 1, 0));
	ask_sa(bed, port, table_request(UMAD_SA_ATTR_PATH_REC));
	ask_sa(bed, port, table_request(UMAD_SA_ATTR_MCMEMBER_REC));
	ask_sa(bed, port, table_request(UMAD_SA_ATTR_LINK_REC));
}

static void make_changes(struct testbed *bed, struct sm *sm)
{
	struct partition_edit edit = { PARTITION_ADD, "job",
				       .members = (const char *[]){ "adapters" },
				       .member_count = 1 };
	struct error error;

	if (!sm_edit_partitions(sm, &edit, &error))
		abort();
	testbed_settle(bed);
	sm_drain(sm, bed->lab->fabric.nodes.at[testbed_node(bed, "sw0")].guid, 2, &error);
	testbed_settle(bed);
	use_sa(bed);
}

static void fail_over(void)
{
	struct testbed *bed = testbed_create("torus,x=3,y=1,z=1,hosts=1", 1);

	bed->with_sa = true;

	struct testbed_manager *master = testbed_start(bed, "host0", CONFIG);

	testbed_settle(bed);
	make_changes(bed, master->sm);
	testbed_start(bed, "host2", CONFIG);
	lab_run(bed->lab, 100 * MSEC);
	manager_kill(master);
	lab_run(bed->lab, 300 * MSEC);
	use_sa(bed);
	lab_unplug(bed->lab, testbed_port(bed, "sw1:3"));
	lab_run(bed->lab, 100 * MSEC);

	/* A master that lies can have its successor write anything. It must only not crash it. */
	lab_forget_violations(bed->lab);
	testbed_destroy(bed);
}

bool fuzz_seed(unsigned number, struct buffer *input)
{
	if (number)
		return false;
	recording = input;
	fail_over();
	recording = NULL;
	return true;
}

static void try_as_stream_and_mad(const uint8_t *data, size_t size)
{
	struct buffer stream = { 0 }, message = { 0 };
	struct link_key key = { { 0 } };
	uint8_t mad[MAD_SIZE] = { 0 };

	buffer_add(&stream, data, size);
	while (framing_take(&stream, &message) == FRAMING_WHOLE)
		buffer_free(&message);
	buffer_free(&stream);
	if (size)
		memcpy(mad, data, MIN(size, sizeof(mad)));
	assert(!packet_read_greeting(mad, &key, &(struct greeting){ 0 }));
	assert(!packet_read_segment(mad, &key, &(uint64_t){ 0 }, &(struct segment){ 0 }));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	try_as_stream_and_mad(data, size);
	forgery = decoder_of(data, size);
	fail_over();
	return 0;
}
