/* Jobs, as a scheduler and an operator see them. */
#include "tests/support/control_fixture.h"

#define TREE "fat2,radix=8"

static struct control_fixture *desk;
static struct testbed *bed;

static int set_up(UNUSED void **state)
{
	desk = fixture_on(TREE, "");
	bed = desk->manager->bed;
	bed->lab->watch_routes = LAB_WATCH_ALL;
	return 0;
}

static int tear_down(UNUSED void **state)
{
	fixture_close(desk);
	return 0;
}

/* All come from one leaf, and by the tables of a cold start go through one spine. */
static void add_clashing_jobs(struct control_fixture *at)
{
	fixture_ask(at, "job add a host4,host8");
	fixture_ask(at, "job add b host5 host12");
	fixture_ask(at, "job add c host[6,16]");
}

static void assert_all_at_line_rate(struct control_fixture *at)
{
	const char *jobs = fixture_ask(at, "jobs");

	assert_has(jobs, "a|ring|2|1|100");
	assert_has(jobs, "b|ring|2|1|100");
	assert_has(jobs, "c|ring|2|1|100");
}

static void routes_are_written_when_the_command_returns(UNUSED void **state)
{
	uint32_t leaf = testbed_node(bed, "leaf1");
	uint16_t lid8 = lab_lid(bed->lab, testbed_port(bed, "host8"));
	uint16_t lid12 = lab_lid(bed->lab, testbed_port(bed, "host12"));

	assert_int_equal(lab_route(bed->lab, leaf, lid8), lab_route(bed->lab, leaf, lid12));
	assert_has(fixture_ask(desk, "jobs"), "There are no jobs");
	add_clashing_jobs(desk);
	assert_int_not_equal(lab_route(bed->lab, leaf, lid8), lab_route(bed->lab, leaf, lid12));
	assert_all_at_line_rate(desk);
	assert_has(fixture_ask(desk, "job add b host5 host12"), "routes moved|0");
	assert_has(fixture_ask(desk, "links --jobs host12"), "|b\n");
	assert_has(fixture_ask(desk, "job remove b"), "removed|yes");
	assert_has(fixture_ask(desk, "job remove b"), "removed|no");
	assert_has(fixture_refusal(desk, "jobs b"), "there is no job b");
}

static void a_job_gives_way_to_the_next_on_its_hosts(UNUSED void **state)
{
	add_clashing_jobs(desk);
	fixture_ask(desk, "job add d host[8-9] 0x0200c90300000011 --pattern all-to-all");
	assert_has(fixture_ask(desk, "events"), "routing job d, with 3 ports, in place of a");
	assert_has(fixture_ask(desk, "jobs"), "d|all-to-all|3|1|");
	assert_lacks(fixture_ask(desk, "jobs"), "a|ring");
}

static void hosts_that_are_down_or_unknown_do_no_harm(UNUSED void **state)
{
	lab_power(bed->lab, testbed_node(bed, "host9"), false);
	testbed_settle(bed);

	const char *answer = fixture_ask(desk, "job add a host[4,9,12,98-99]");

	assert_has(answer, "hosts|3");
	assert_has(answer, "host[98-99]");
	assert_has(fixture_refusal(desk, "job add b nobody"), "none of those hosts is known");
	assert_has(fixture_refusal(desk, "job add b host[3-"), "in the host list \"host[3-\"");
	assert_has(fixture_refusal(desk, "job add b/c host3"), "a job's name has");
}

static void describe(const char *node, const char *description)
{
	lab_describe(bed->lab, testbed_node(bed, node), description, strlen(description));
	lab_run(bed->lab, 2 * SECOND);
}

static void rails_follow_descriptions_and_then_cabling(UNUSED void **state)
{
	describe("host4", "gpu1 mlx5_0");
	describe("host8", "gpu1 mlx5_1");
	describe("host9", "gpu2 HCA-1");
	describe("host5", "gpu2 HCA-2");
	fixture_ask(desk, "job add a gpu[1-2]");
	assert_has(fixture_ask(desk, "jobs"), "a|ring|2|2|100");
	assert_lacks(fixture_ask(desk, "links --jobs"), "spine");
}

static void a_host_that_lies_is_noticed(UNUSED void **state)
{
	fixture_ask(desk, "job add a host4,host8");
	describe("host8", "host12 mlx5_9");
	assert_has(fixture_ask(desk, "job add b host12,host16"), "under another host's name");
	assert_has(fixture_ask(desk, "jobs"), "a|ring|2|1|");
	describe("host20", "host21");
	assert_has(fixture_ask(desk, "job add c host[21-23]"), "has the same description");
	assert_has(fixture_ask(desk, "events"), "job c: \"host21\"");
}

static void what_limits_a_job_is_named(UNUSED void **state)
{
	add_clashing_jobs(desk);
	for (unsigned port = 5; port <= 6; port++)
		lab_unplug(bed->lab, testbed_port(bed, text_label("leaf1:%u", port).text));
	testbed_settle(bed);
	fixture_ask(desk, "drain leaf1 7");

	const char *answer = fixture_ask(desk, "jobs a");

	assert_has(answer, "line rate|33");
	assert_has(answer, "leaf1 port 8|spine3 port 2|a,b,c");
	assert_lacks(answer, "symbol-errors");
	fixture_ask(desk, "health --refresh");
	lab_counter_add(bed->lab, testbed_port(bed, "leaf1:8"), LAB_SYMBOL_ERRORS, 5000);
	fixture_ask(desk, "health --refresh");
	assert_has(fixture_ask(desk, "jobs a"), "symbol-errors|leaf1 port 8");
}

static void jobs_outlast_a_restart_and_a_failover(UNUSED void **state)
{
	struct control_fixture *standby = fixture_open(bed, "host31", "");

	testbed_settle(bed);
	lab_run(bed->lab, 5 * SECOND);
	add_clashing_jobs(standby);
	bed->lab->stats.routes_changed = 0;
	manager_kill(desk->manager);
	lab_run(bed->lab, 5 * SECOND);
	assert_all_at_line_rate(standby);
	fixture_restart(standby);
	assert_all_at_line_rate(standby);
	assert_int_equal(bed->lab->stats.routes_changed, 0);
}

#define test(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		test(routes_are_written_when_the_command_returns),
		test(a_job_gives_way_to_the_next_on_its_hosts),
		test(hosts_that_are_down_or_unknown_do_no_harm),
		test(rails_follow_descriptions_and_then_cabling),
		test(a_host_that_lies_is_noticed),
		test(what_limits_a_job_is_named),
		test(jobs_outlast_a_restart_and_a_failover),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
