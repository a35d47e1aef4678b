/* Floods, large tables, repeats, and requests that come too early. */
#include "sm/sa/backlog.h"
#include "tests/support/sa_fixture.h"

static struct test_request some_path(unsigned from)
{
	return path_request(PATH_OF_CM_IPV4, guid_of(host(from)), guid_of(host(0)));
}

static unsigned drain(struct lab_client *client)
{
	unsigned count = 0;

	while (collect(client, SECOND).status != NO_ANSWER)
		count++;
	return count;
}

/* Hands a request to the manager as the transport would, so that many can arrive at one moment. */
static void deliver_version(unsigned from, struct test_request request, uint8_t version)
{
	uint64_t mad[32];
	struct mad_packet packet = { .address = { .qpn = 1, .lid = lid_of(host(from)) },
				     .mad = (uint8_t *)mad,
				     .length = sizeof(mad) };

	client_of(host(from));
	request.tid = request.tid ? request.tid : ++fixture.tid;
	request_encode(&request, (uint8_t *)mad);
	((uint8_t *)mad)[2] = version;
	fixture.sm->transport->receive(fixture.sm->transport->context, &packet);
}

static void deliver(unsigned from, struct test_request request)
{
	deliver_version(from, request, UMAD_SA_CLASS_VERSION);
}

static struct {
	int (*send)(struct transport *transport, const struct mad_packet *packet, usec_t timeout,
		    unsigned retries);
	uint16_t lid;
	unsigned others; /* replies that went elsewhere before the first to that LID */
} watch;

static int count_replies(struct transport *transport, const struct mad_packet *packet,
			 usec_t timeout, unsigned retries)
{
	if (packet->mad[1] == UMAD_CLASS_SUBN_ADM && packet->address.lid == watch.lid)
		transport->send = watch.send;
	else if (packet->mad[1] == UMAD_CLASS_SUBN_ADM)
		watch.others++;
	return watch.send(transport, packet, timeout, retries);
}

static void watch_for_reply_to(unsigned number)
{
	watch.send = fixture.sm->transport->send;
	watch.lid = lid_of(host(number));
	watch.others = 0;
	fixture.sm->transport->send = count_replies;
}

static void a_flood_delays_only_its_sender(UNUSED void **state)
{
	fixture_start(SMALL, "");
	watch_for_reply_to(2);
	for (unsigned i = 0; i < 5 * MAX_QUERIES_PER_PORT; i++)
		deliver(1, some_path(1));
	deliver(2, some_path(2));
	assert_int_equal(fixture_stats().queued, MAX_QUERIES_PER_PORT + 1);
	assert_int_equal(collect(client_of(host(2)), SECOND).status, 0);
	assert_int_equal(watch.others, 1);
	assert_int_equal(drain(client_of(host(1))), MAX_QUERIES_PER_PORT);
	assert_int_equal(fixture_stats().dropped, 4 * MAX_QUERIES_PER_PORT);
	assert_int_equal(fixture_stats().refused, 0);
	assert_in_range(fixture_logged("dropping SA requests from host1 port 1"), 1, 20);
}

static void paths_pass_large_tables(UNUSED void **state)
{
	enum {
		ENDS = 32 + 12
	};

	fixture_start("fat2,radix=8", "");
	watch_for_reply_to(1);
	for (unsigned from = 1; from <= 2 * LONG_QUERY_SLOTS; from++)
		for (unsigned i = 0; i < MAX_LONG_QUERIES_PER_PORT + 2; i++)
			deliver(from, table_request(UMAD_SA_ATTR_PATH_REC));
	deliver(1, some_path(1));

	struct answer first = collect(client_of(host(1)), SECOND);

	assert_int_equal(first.method, UMAD_METHOD_GET_RESP);
	assert_int_equal(watch.others, 0);
	for (unsigned from = 1; from <= 2 * LONG_QUERY_SLOTS; from++) {
		assert_int_equal(collect(client_of(host(from)), SECOND).count, ENDS * ENDS);
		assert_int_equal(drain(client_of(host(from))), MAX_LONG_QUERIES_PER_PORT - 1);
	}
	assert_true(sa_is_idle(fixture.sa));
}

static void the_reply_size_is_capped(UNUSED void **state)
{
	fixture_start(SMALL, "[sa]\nmax_reply_size = 2K\n");
	assert_int_equal(ask(host(1), table_request(UMAD_SA_ATTR_NODE_REC)).count, 14);
	assert_int_equal(ask(host(1), table_request(UMAD_SA_ATTR_PATH_REC)).status, NO_RESOURCES);
	assert_int_equal(ask(host(1), table_request(UMAD_SA_ATTR_VL_ARB_REC)).status, NO_RESOURCES);
	assert_logged("the reply is over max_reply_size, 2048 bytes");
}

static void a_repeat_is_answered_once(UNUSED void **state)
{
	fixture_start(SMALL, "");

	struct test_request join =
		join_request(JOIN_OF_CM_UDP, guid_of(host(1)), (struct gid){ 0 }, 1);

	join.tid = 0x7777;
	for (unsigned i = 0; i < 10; i++)
		deliver(1, join);
	assert_int_equal(drain(client_of(host(1))), 1);
	assert_int_equal(fixture_stats().groups, 2);
}

/* The kernel answers these itself, but a simulator may not. */
static void another_class_version(UNUSED void **state)
{
	fixture_start(SMALL, "");
	deliver_version(1, some_path(1), 1);
	assert_int_equal(collect(client_of(host(1)), SECOND).status, UMAD_STATUS_BAD_VERSION);
}

static void requests_wait_for_the_first_routes(UNUSED void **state)
{
	fixture_start(SMALL, "");
	fixture_replace_master(0, "");
	fixture.host->job_time = 5 * SECOND;
	for (usec_t end = fixture.lab->now + MINUTE; fixture.sm->state != SM_MASTER;)
		assert_true(lab_step(fixture.lab, end));
	post(client_of(host(1)), some_path(1));
	lab_run(fixture.lab, 4 * SECOND);
	assert_null(fixture.sm->view.fabric);
	assert_int_equal(fixture_stats().dropped, 1);

	fixture.host->job_time = 0;
	post(client_of(host(2)), some_path(2));
	post(client_of(host(3)),
	     join_request(JOIN_OF_BROADCAST, guid_of(host(3)), broadcast_gid(0xffff), 1));
	assert_int_equal(collect(client_of(host(2)), 3 * SECOND).status, 0);
	assert_int_equal(collect(client_of(host(3)), 3 * SECOND).status, 0);
	assert_int_equal(drain(client_of(host(1))), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(a_flood_delays_only_its_sender),
		FIXTURE_TEST(paths_pass_large_tables),
		FIXTURE_TEST(the_reply_size_is_capped),
		FIXTURE_TEST(a_repeat_is_answered_once),
		FIXTURE_TEST(another_class_version),
		FIXTURE_TEST(requests_wait_for_the_first_routes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
