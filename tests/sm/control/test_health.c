/* Counter polling and findings, against faults planted in the lab. */
#include "tests/support/control_fixture.h"

/* leaf0 to leaf3, each with hosts on ports 1 and 2, and spine0 and spine1 on 3 and 4. */
#define TREE "fat2,radix=4"
#define EVERY_10S "[health]\ncounter_interval = 10s\n"

static struct lab *lab_of(const struct control_fixture *fixture)
{
	return fixture->manager->bed->lab;
}

static uint32_t port_of(const struct control_fixture *fixture, const char *name)
{
	return testbed_port(fixture->manager->bed, name);
}

static struct control_fixture *polled_tree(bool extended_counters)
{
	struct testbed *bed = fixture_testbed(TREE);

	for (uint32_t node = 0; node < bed->lab->fabric.nodes.count; node++)
		bed->lab->nodes[node].hardware.extended_counters = extended_counters;

	struct control_fixture *fixture = fixture_open(bed, "host0", EVERY_10S);

	testbed_settle(bed);
	assert_has(fixture_ask(fixture, "health --refresh --check"), "No problems found");
	return fixture;
}

static void faults_are_listed_worst_first(UNUSED void **state)
{
	struct control_fixture *fixture = polled_tree(true);
	struct lab *lab = lab_of(fixture);

	lab_retrain(lab, port_of(fixture, "leaf2:1"), (struct link_rate){ 4, SPEED_EDR });
	lab_retrain(lab, port_of(fixture, "leaf2:2"), (struct link_rate){ 1, SPEED_HDR });
	lab_unplug(lab, port_of(fixture, "leaf3:4"));
	lab_counter_add(lab, port_of(fixture, "leaf0:3"), LAB_SYMBOL_ERRORS, 200);
	lab_counter_add(lab, port_of(fixture, "spine1:2"), LAB_SYMBOL_ERRORS, 900);
	lab_counter_add(lab, port_of(fixture, "host2"), LAB_LINK_RECOVERIES, 2);
	lab_counter_add(lab, port_of(fixture, "leaf1:2"), LAB_TRANSMIT_DISCARDS, 500);
	lab_counter_rise(lab, port_of(fixture, "leaf1:1"), LAB_TRANSMIT_WAIT, 5000000);
	lab_run(lab, 25 * SECOND);

	const char *text = fixture_ask(fixture, "health");
	static const char *const rows[] = {
		"critical|symbol-errors|spine1 port 2|leaf1 port 4|900 symbol errors",
		"critical|symbol-errors|leaf0 port 3|spine0 port 1|200 symbol errors",
		"warning|recoveries|host2 port 1|leaf1 port 1|2 link",
		"warning|down|",
		"warning|width|leaf2 port 2|host5 port 1|runs at 1xHDR; both ends support 4xHDR",
		"warning|speed|leaf2 port 1|host4 port 1|runs at 4xEDR",
		"warning|discards|leaf1 port 2|host3 port 1|500 discarded",
		"info|congestion|leaf1 port 1|host2 port 1|waited to send for 5.0 million",
		"2 critical, 5 warnings, 1 for information",
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); text = strstr(text, rows[i++]))
		assert_has(text, rows[i]);
	assert_has(fixture_refusal(fixture, "health --check"), "needs attention");
	assert_has(fixture_ask(fixture, "metrics"),
		   "ibsm_findings{problem=\"symbol-errors\",severity=\"critical\"} 2\n");

	lab_run(lab, 29 * MINUTE);
	assert_has(fixture_ask(fixture, "health"), "900 symbol errors");
	lab_run(lab, 32 * MINUTE);
	assert_lacks(fixture_ask(fixture, "health"), "symbol");
	fixture_close(fixture);
}

static void narrow_counters_never_stick(UNUSED void **state)
{
	struct control_fixture *fixture = polled_tree(false);
	uint32_t port = port_of(fixture, "leaf0:3");

	for (unsigned round = 0; round < 4; round++) {
		lab_counter_add(lab_of(fixture), port, LAB_SYMBOL_ERRORS, 50000);
		lab_counter_add(lab_of(fixture), port, LAB_TRANSMIT_WAIT, 4000000000);
		fixture_ask(fixture, "health --refresh");
	}
	assert_has(fixture_ask(fixture, "health"), "|200000 symbol errors");
	assert_has(fixture_ask(fixture, "metrics --ports"), "other_port=\"1\"} 16000000000\n");
	assert_int_equal(counters_stats(health_counters(fixture->health))->clears, 4);
	fixture_close(fixture);
}

static void wide_counters_are_used_and_left_alone(UNUSED void **state)
{
	struct control_fixture *fixture = polled_tree(true);

	lab_counter_add(lab_of(fixture), port_of(fixture, "leaf1:1"), LAB_TRANSMIT_DATA,
			25000000000);
	fixture_ask(fixture, "health --refresh");
	assert_has(fixture_ask(fixture, "metrics --ports"),
		   "other_node=\"host2\",other_port=\"1\"} 100000000");
	assert_int_equal(counters_stats(health_counters(fixture->health))->clears, 0);
	fixture_close(fixture);
}

static void an_agent_that_refuses_wide_counters_is_read_narrow(UNUSED void **state)
{
	struct control_fixture *fixture = polled_tree(true);
	const struct counter_stats *polls = counters_stats(health_counters(fixture->health));
	struct lab *lab = lab_of(fixture);
	uint32_t port = port_of(fixture, "leaf1:3");

	/* The narrow counter holds these 50 too, and they must not be counted twice. */
	lab_counter_add(lab, port, LAB_SYMBOL_ERRORS, 50);
	fixture_ask(fixture, "health --refresh");
	lab->nodes[testbed_node(fixture->manager->bed, "leaf1")].hardware.extended_counters = false;
	assert_has(fixture_ask(fixture, "health --refresh"), "|50 symbol errors");

	uint64_t refusals = polls->failures;

	assert_int_not_equal(refusals, 0);
	lab_counter_add(lab, port, LAB_SYMBOL_ERRORS, 50000);
	assert_has(fixture_ask(fixture, "health --refresh"), "|50050 symbol errors");
	assert_int_equal(polls->clears, 1);
	assert_int_equal(polls->failures, refusals);
	fixture_close(fixture);
}

static void a_reset_by_another_tool_is_no_rise(UNUSED void **state)
{
	struct control_fixture *fixture = polled_tree(true);
	uint32_t port = port_of(fixture, "leaf0:3");

	lab_counter_add(lab_of(fixture), port, LAB_SYMBOL_ERRORS, 50);
	fixture_ask(fixture, "health --refresh");
	lab_counters_clear(lab_of(fixture), port);
	lab_counter_add(lab_of(fixture), port, LAB_SYMBOL_ERRORS, 7);
	assert_has(fixture_ask(fixture, "health --refresh"), "|57 symbol errors");
	fixture_close(fixture);
}

static void old_errors_and_reboots_raise_no_warning(UNUSED void **state)
{
	struct control_fixture *fixture = fixture_on(TREE, EVERY_10S);
	struct lab *lab = lab_of(fixture);

	lab_counter_add(lab, port_of(fixture, "leaf0:3"), LAB_SYMBOL_ERRORS, 5000);
	assert_has(fixture_ask(fixture, "health --refresh --check"),
		   "info|old-errors|leaf0 port 3");
	lab_reboot(lab, testbed_node(fixture->manager->bed, "host2"), SECOND);
	lab_counter_add(lab, port_of(fixture, "leaf1:1"), LAB_SYMBOL_ERRORS, 5000);
	lab_run(lab, 5 * SECOND);
	assert_lacks(fixture_ask(fixture, "health --refresh --check"), "host2");
	fixture_close(fixture);
}

static void small_mtus_and_held_links_are_named(UNUSED void **state)
{
	struct testbed *bed = fixture_testbed(TREE);

	bed->lab->nodes[testbed_node(bed, "host3")].hardware.mtu = MTU_2048;

	struct control_fixture *fixture = fixture_open(bed, "host0", "");

	testbed_settle(bed);
	assert_has(fixture_ask(fixture, "health"),
		   "mtu|leaf1 port 2|host3 port 1|MTU is 2048; this end "
		   "supports 4096 and the other 2048");
	lab_flap(bed->lab, port_of(fixture, "leaf2:4"), 400 * MSEC, 10);
	lab_run(bed->lab, 5 * SECOND);
	assert_has(fixture_ask(fixture, "health"), "warning|held-out|");
	assert_has(fixture_ask(fixture, "links leaf2:4"), "leaf2 port 4|spine1 port 3|held-out|");
	fixture_close(fixture);
}

static void ends_that_disagree_on_the_mtu_are_critical(UNUSED void **state)
{
	struct control_fixture *fixture = polled_tree(true);
	uint32_t port = port_of(fixture, "host3");

	lab_of(fixture)->ports[port].set.mtu = MTU_2048;
	fixture_ask(fixture, "sweep");
	assert_has(fixture_ask(fixture, "health"),
		   "critical|mtu|leaf1 port 2|host3 port 1|MTU is 4096 "
		   "at this end and 2048 at the other");
	lab_flap(lab_of(fixture), port, SECOND, 1);
	lab_run(lab_of(fixture), 5 * SECOND);
	assert_has(fixture_ask(fixture, "health"), "No problems found");
	fixture_close(fixture);
}

static void a_silent_switch_is_told_from_a_dead_one(UNUSED void **state)
{
	struct control_fixture *fixture = polled_tree(true);
	uint32_t leaf = testbed_node(fixture->manager->bed, "leaf3");

	lab_silence(lab_of(fixture), leaf, true);
	fixture_ask(fixture, "sweep");
	assert_has(fixture_ask(fixture, "health"), "leaf3|-|has a link, but cannot be managed");
	assert_lacks(fixture->answer.data, "is gone");
	lab_power(lab_of(fixture), leaf, false);
	lab_run(lab_of(fixture), 20 * SECOND);
	assert_has(fixture_ask(fixture, "health"), "leaf3|-|is gone");
	assert_lacks(fixture->answer.data, "has a link");
	fixture_close(fixture);
}

static void four_lanes_are_a_full_cable(UNUSED void **state)
{
	struct control_fixture *fixture = fixture_on(TREE ",rate=12xQDR", "");

	lab_retrain(lab_of(fixture), port_of(fixture, "leaf1:3"),
		    (struct link_rate){ 4, SPEED_QDR });
	lab_retrain(lab_of(fixture), port_of(fixture, "leaf2:1"),
		    (struct link_rate){ 8, SPEED_QDR });
	testbed_settle(fixture->manager->bed);
	assert_has(fixture_ask(fixture, "health"), "runs at 8xQDR; both ends support 12xQDR");
	assert_lacks(fixture->answer.data, "leaf1");
	fixture_close(fixture);
}

static void agents_that_do_not_answer_are_named(UNUSED void **state)
{
	struct control_fixture *fixture = polled_tree(true);

	lab_of(fixture)->noise.gmp_loss = 1;
	for (unsigned round = 0; round < 3; round++)
		fixture_ask(fixture, "health --refresh");
	assert_has(fixture_ask(fixture, "health"), "info|no-counters|leaf1 port 1");
	lab_of(fixture)->noise.gmp_loss = 0;
	assert_has(fixture_ask(fixture, "health --refresh"), "No problems found");
	fixture_close(fixture);
}

static void polling_is_paced_and_yields_to_repairs(UNUSED void **state)
{
	struct control_fixture *fixture = fixture_on("fat2,radix=16", EVERY_10S);
	const struct sm *sm = fixture->manager->sm;
	const struct mad_counters *sent = mad_engine_counters(sm->engine);
	const struct counter_stats *polls = counters_stats(health_counters(fixture->health));
	struct lab *lab = lab_of(fixture);
	struct errand refresh = { 0 };

	lab_run(lab, 2 * SECOND);
	assert_int_equal(sent->performance, 0);
	lab_run(lab, 2 * SECOND);
	assert_in_range(polls->readings, 1, 256);
	lab_run(lab, 38 * SECOND);
	assert_int_equal(polls->rounds, 4);
	assert_int_equal(polls->readings, 4 * 512);

	/* The fault comes in the middle of a round at full speed. */
	fixture->manager->host->job_time = SECOND;
	lab_unplug(lab, port_of(fixture, "leaf5:12"));
	errand_start(&refresh, fixture, "health --refresh");
	lab_run(lab, 500 * MSEC);

	uint64_t before = polls->readings;

	lab_run(lab, 400 * MSEC);
	assert_false(sm_is_converged(sm));
	assert_int_equal(polls->readings, before);
	assert_non_null(refresh.call);
	errand_wait(&refresh, fixture);
	assert_has(refresh.output.data, "warning|down|");
	buffer_free(&refresh.output);
	fixture_close(fixture);
}

static void polling_follows_the_configuration(UNUSED void **state)
{
	struct control_fixture *fixture = fixture_on(TREE, "[health]\ncounter_interval = never\n");
	const struct counter_stats *polls = counters_stats(health_counters(fixture->health));

	lab_run(lab_of(fixture), MINUTE);
	assert_int_equal(polls->readings, 0);
	fixture_write_config(fixture, EVERY_10S);
	fixture_ask(fixture, "reload");
	lab_run(lab_of(fixture), 15 * SECOND);
	assert_int_equal(polls->rounds, 2);
	fixture_write_config(fixture, "[health]\ncounter_interval = never\n");
	fixture_ask(fixture, "reload");
	lab_run(lab_of(fixture), MINUTE);
	assert_int_equal(polls->rounds, 2);
	fixture_close(fixture);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(faults_are_listed_worst_first),
		cmocka_unit_test(narrow_counters_never_stick),
		cmocka_unit_test(wide_counters_are_used_and_left_alone),
		cmocka_unit_test(an_agent_that_refuses_wide_counters_is_read_narrow),
		cmocka_unit_test(a_reset_by_another_tool_is_no_rise),
		cmocka_unit_test(old_errors_and_reboots_raise_no_warning),
		cmocka_unit_test(small_mtus_and_held_links_are_named),
		cmocka_unit_test(ends_that_disagree_on_the_mtu_are_critical),
		cmocka_unit_test(a_silent_switch_is_told_from_a_dead_one),
		cmocka_unit_test(four_lanes_are_a_full_cable),
		cmocka_unit_test(agents_that_do_not_answer_are_named),
		cmocka_unit_test(polling_is_paced_and_yields_to_repairs),
		cmocka_unit_test(polling_follows_the_configuration),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
