/* The transaction engine, over a wire that answers only when a test tells it to. */
#include <endian.h>

#include "mad/engine.h"
#include "tests/support/unit.h"

enum {
	WINDOW = 8,
	DEVICE_WINDOW = 2,
	RETRIES = 3,
	UNREACHABLE = 9999
};

#define TIMEOUT (100 * MSEC)

struct bench {
	struct env env;
	struct transport transport;
	struct mad_client client;
	struct mad_engine *engine;
	usec_t now;
	VEC(struct umad_smp) sent;
	VEC(usec_t) sent_at;
	unsigned outcomes[MAD_LOST + 1];
};

static usec_t bench_now(struct env *env)
{
	return container_of(env, struct bench, env)->now;
}

static void bench_wake(UNUSED struct env *env)
{
}

static int bench_send(struct transport *transport, const struct mad_packet *packet, usec_t timeout,
		      UNUSED unsigned retries)
{
	struct bench *bench = container_of(transport, struct bench, transport);

	assert_true(timeout >= TIMEOUT);
	memcpy(vec_add(&bench->sent), packet->mad, MAD_SIZE);
	vec_push(&bench->sent_at, bench->now);
	return 0;
}

static bool locate(UNUSED void *context, const struct mad_request *request, UNUSED unsigned attempt,
		   struct mad_destination *to)
{
	to->path = (struct dr_path){ .hops = 2, .port = { 0, 1, 7 } };
	return request->port != UNREACHABLE;
}

static void done(struct mad_client *client, UNUSED const struct mad_request *request,
		 const struct mad_reply *reply)
{
	container_of(client, struct bench, client)->outcomes[reply->outcome]++;
}

static int set_up(void **state)
{
	static const struct env_ops ops = { .now = bench_now, .wake_earlier = bench_wake };
	struct bench *bench = *state = xcalloc(1, sizeof(*bench));

	bench->env.ops = &ops;
	bench->now = SECOND;
	bench->transport.send = bench_send;
	bench->client.done = done;
	bench->engine = mad_engine_create(&bench->env, &bench->transport, locate, NULL);
	mad_engine_pace(bench->engine,
			&(struct mad_pacing){ WINDOW, DEVICE_WINDOW, RETRIES, TIMEOUT });
	return 0;
}

static int tear_down(void **state)
{
	struct bench *bench = *state;

	mad_engine_destroy(bench->engine);
	assert_int_equal(timer_queue_next(&bench->env.timers), NEVER);
	timer_queue_free(&bench->env.timers);
	vec_free(&bench->sent);
	vec_free(&bench->sent_at);
	free(bench);
	return 0;
}

static void run(struct bench *bench, usec_t duration)
{
	usec_t end = bench->now + duration;

	while (timer_queue_next(&bench->env.timers) <= end) {
		bench->now = MAX(bench->now, timer_queue_next(&bench->env.timers));
		timer_queue_run(&bench->env.timers, bench->now);
	}
	bench->now = end;
}

/* The device's number goes in the modifier too, to tell the SMPs apart. */
static void submit(struct bench *bench, uint32_t device, enum mad_priority priority)
{
	mad_engine_submit(bench->engine, &bench->client,
			  &(struct mad_request){ .port = device,
						 .device = device,
						 .modifier = device,
						 .attribute = UMAD_SM_ATTR_PORT_INFO,
						 .method = UMAD_METHOD_GET,
						 .priority = priority });
}

static void submit_to_each(struct bench *bench, uint32_t first, uint32_t count)
{
	for (uint32_t device = first; device < first + count; device++)
		submit(bench, device, PRIORITY_BULK);
	run(bench, 0);
}

static struct umad_smp reply_to(struct bench *bench, uint32_t index, uint16_t status)
{
	struct umad_smp smp = bench->sent.at[index];

	smp.method = UMAD_METHOD_GET_RESP;
	smp.status = htobe16(UMAD_SMP_DIRECTION | status);
	smp.tid |= htobe64(UINT64_C(0xabcd) << 32); /* as the kernel does */
	return smp;
}

static void deliver(struct bench *bench, struct umad_smp smp, size_t length)
{
	mad_engine_receive(bench->engine,
			   &(struct mad_packet){ .mad = (uint8_t *)&smp, .length = length });
}

static void answer(struct bench *bench, uint32_t index)
{
	deliver(bench, reply_to(bench, index, 0), MAD_SIZE);
}

static void a_request_is_a_directed_route_smp(void **state)
{
	struct bench *bench = *state;

	submit_to_each(bench, 0, 1);

	const uint8_t *mad = (const uint8_t *)&bench->sent.at[0];

	assert_memory_equal(mad, "\x01\x81\x01\x01\0\0\0\x02", 8);
	assert_memory_equal(mad + 32, "\xff\xff\xff\xff", 4);
	assert_memory_equal(mad + 128, "\0\x01\x07\0", 4);
}

static void both_windows_hold(void **state)
{
	struct bench *bench = *state;

	for (unsigned i = 0; i < 5; i++)
		submit(bench, 0, PRIORITY_BULK);
	run(bench, 0);
	assert_int_equal(bench->sent.count, DEVICE_WINDOW);
	submit_to_each(bench, 1, 20);
	assert_int_equal(bench->sent.count, WINDOW);
	for (uint32_t i = 0; i < bench->sent.count; i++) {
		assert_true(bench->sent.count - i <= WINDOW);
		answer(bench, i);
	}
	assert_int_equal(bench->outcomes[MAD_OK], 25);
}

static void urgent_requests_go_first(void **state)
{
	struct bench *bench = *state;

	submit_to_each(bench, 0, 20);
	submit(bench, 50, PRIORITY_REPAIR);
	submit(bench, 60, PRIORITY_MASTERSHIP);
	run(bench, 0);
	assert_int_equal(be32toh(bench->sent.at[WINDOW].attr_mod), 60);
	answer(bench, 0);
	answer(bench, 1);
	assert_int_equal(be32toh(bench->sent.at[WINDOW + 1].attr_mod), 50);
}

static void retries_back_off_and_end(void **state)
{
	struct bench *bench = *state;

	submit_to_each(bench, 0, 1);
	run(bench, MINUTE);
	assert_int_equal(bench->sent.count, RETRIES + 1);
	for (unsigned i = 0; i < RETRIES; i++) {
		assert_int_equal(bench->sent_at.at[i + 1] - bench->sent_at.at[i], TIMEOUT << i);
		assert_int_not_equal(bench->sent.at[i + 1].tid, bench->sent.at[i].tid);
	}
	assert_int_equal(bench->outcomes[MAD_LOST], 1);
}

static void a_late_reply_counts_once(void **state)
{
	struct bench *bench = *state;

	submit_to_each(bench, 0, 1);
	run(bench, TIMEOUT);
	answer(bench, 0);
	submit_to_each(bench, 0, 1);
	answer(bench, 0);
	answer(bench, 1);
	assert_int_equal(bench->outcomes[MAD_OK], 1);
	assert_int_equal(bench->client.pending, 1);
}

static void malformed_and_busy_replies_are_no_answer(void **state)
{
	struct bench *bench = *state;

	submit_to_each(bench, 0, 1);

	struct umad_smp other_attribute = reply_to(bench, 0, 0), other_port = other_attribute;

	other_attribute.attr_id = htobe16(UMAD_SM_ATTR_NODE_INFO);
	other_port.attr_mod = htobe32(3);
	deliver(bench, other_attribute, MAD_SIZE);
	deliver(bench, other_port, MAD_SIZE);
	deliver(bench, reply_to(bench, 0, 0), MAD_HEADER_SIZE);
	deliver(bench, reply_to(bench, 0, UMAD_STATUS_BUSY), MAD_SIZE);
	assert_int_equal(bench->client.pending, 1);
	assert_int_equal(mad_engine_counters(bench->engine)->malformed, 3);
	deliver(bench, reply_to(bench, 0, UMAD_STATUS_INVALID_ATTR_VALUE), MAD_SIZE);
	assert_int_equal(bench->outcomes[MAD_REFUSED], 1);
}

static void loss_shrinks_the_window_but_retries_starve_nobody(void **state)
{
	struct bench *bench = *state;

	submit_to_each(bench, 0, 100);
	run(bench, TIMEOUT);
	assert_int_equal(bench->sent.count, WINDOW + WINDOW + WINDOW / 2);
}

static void a_lossy_fabric_earns_more_attempts(void **state)
{
	struct bench *bench = *state;

	assert_int_equal(mad_engine_tolerance(bench->engine), 1);
	for (uint32_t device = 0; device < 30; device++) {
		submit_to_each(bench, device, 1);
		run(bench, TIMEOUT);
		answer(bench, bench->sent.count - 1);
	}
	bench->sent.count = 0;
	submit_to_each(bench, 0, 1);
	run(bench, MINUTE);
	assert_true(bench->sent.count >= 4 * (RETRIES + 1));
	assert_int_equal(bench->outcomes[MAD_LOST], 1);
}

static void cancelled_requests_are_never_sent_or_reported(void **state)
{
	struct bench *bench = *state;

	submit_to_each(bench, 0, 20);
	submit_to_each(bench, 0, 20);
	submit_to_each(bench, 0, 20);
	mad_engine_cancel(bench->engine, &bench->client);
	answer(bench, 0);
	run(bench, MINUTE);
	assert_int_equal(bench->sent.count, WINDOW);
	assert_int_equal(bench->outcomes[MAD_OK] + bench->outcomes[MAD_LOST], 0);
}

static void a_cancel_may_follow_a_wider_window(void **state)
{
	struct bench *bench = *state;

	for (unsigned i = 0; i < 7; i++)
		submit(bench, 0, PRIORITY_BULK);
	run(bench, MSEC);
	mad_engine_pace(bench->engine,
			&(struct mad_pacing){ WINDOW, DEVICE_WINDOW + 1, RETRIES, TIMEOUT });
	mad_engine_cancel(bench->engine, &bench->client);
	assert_int_equal(bench->client.pending, 0);
	run(bench, MINUTE);
	assert_int_equal(bench->sent.count, DEVICE_WINDOW);
}

static void a_request_with_no_route_fails_from_the_loop(void **state)
{
	struct bench *bench = *state;

	submit(bench, UNREACHABLE, PRIORITY_BULK);
	assert_int_equal(bench->outcomes[MAD_LOST], 0);
	run(bench, 0);
	assert_int_equal(bench->outcomes[MAD_LOST], 1);
	assert_int_equal(bench->sent.count, 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_request_is_a_directed_route_smp),
		TEST(both_windows_hold),
		TEST(urgent_requests_go_first),
		TEST(retries_back_off_and_end),
		TEST(a_late_reply_counts_once),
		TEST(malformed_and_busy_replies_are_no_answer),
		TEST(loss_shrinks_the_window_but_retries_starve_nobody),
		TEST(a_lossy_fabric_earns_more_attempts),
		TEST(cancelled_requests_are_never_sent_or_reported),
		TEST(a_cancel_may_follow_a_wider_window),
		TEST(a_request_with_no_route_fails_from_the_loop),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
