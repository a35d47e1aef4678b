/* Drains, judged on the lab's switches, which count an interrupted route as a violation. */
#include <errno.h>

#include "tests/support/control_fixture.h"

/* leaf0 to leaf3, each with hosts on ports 1 and 2, and spine0 and spine1 on 3 and 4. */
#define TREE "fat2,radix=4"

static struct control_fixture *watched(const char *shape)
{
	struct control_fixture *fixture = fixture_on(shape, "");

	fixture->manager->bed->lab->watch_routes = LAB_WATCH_HOSTS;
	return fixture;
}

static unsigned host_routes_out(struct lab *lab, uint32_t out)
{
	const struct port *port = &lab->fabric.ports.at[out];
	unsigned routes = 0;

	for (uint32_t host = 0; host < lab->fabric.ports.count; host++)
		routes += !fabric_on_switch(&lab->fabric, host) && lab_lid(lab, host) &&
			  lab_route(lab, port->node, lab_lid(lab, host)) == port->number;
	return routes;
}

/* The entries for hosts that lead over a cable, either way. */
static unsigned host_routes(const struct control_fixture *fixture, const char *cable)
{
	struct lab *lab = fixture->manager->bed->lab;
	uint32_t port = testbed_port(fixture->manager->bed, cable);

	return host_routes_out(lab, port) + host_routes_out(lab, lab->fabric.ports.at[port].peer);
}

static unsigned host_routes_into(const struct control_fixture *fixture, const char *name)
{
	struct lab *lab = fixture->manager->bed->lab;
	unsigned routes = 0;

	node_foreach_port(port, &lab->fabric.nodes.at[testbed_node(fixture->manager->bed, name)])
		routes += host_routes_out(lab, lab->fabric.ports.at[port].peer);
	return routes;
}

static void a_cable_is_empty_when_the_command_returns(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "fat2,radix=8", "leaf1:6" },
		{ "fat3,radix=4", "spine2:3" },
		{ "torus,x=3,y=3,z=2,hosts=1", "sw4:2" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct control_fixture *fixture = watched(cases[i][0]);
		const char *cable = cases[i][1];

		fixture->manager->host->job_time = 200 * MSEC;
		assert_int_not_equal(host_routes(fixture, cable), 0);
		assert_has(fixture_ask(fixture, "drain %s", cable), "drained|yes");
		assert_int_equal(host_routes(fixture, cable), 0);
		assert_has(fixture_ask(fixture, "links %s", cable), "|drained|");
		testbed_settle(fixture->manager->bed);
		fixture_ask(fixture, "undrain %s", cable);
		if (!strncmp(cases[i][0], "fat", 3))
			assert_int_not_equal(host_routes(fixture, cable), 0);
		fixture_close(fixture);
	}
}

static void a_drain_outlasts_restarts_and_recabling(UNUSED void **state)
{
	struct control_fixture *fixture = watched(TREE);
	struct testbed *bed = fixture->manager->bed;

	fixture_ask(fixture, "drain leaf1 port 3");
	assert_has(fixture_ask(fixture, "drain spine0 2"), "routes moved|0");
	bed->lab->stats.lft_writes = 0;
	fixture_restart(fixture);
	assert_int_equal(bed->lab->stats.lft_writes, 0);
	lab_unplug(bed->lab, testbed_port(bed, "leaf1:3"));
	testbed_settle(bed);
	assert_has(fixture_ask(fixture, "drains"), "cable|leaf1 port 3|spine0 port 2|down|");
	lab_plug(bed->lab, testbed_port(bed, "leaf1:3"));
	lab_run(bed->lab, SECOND);
	assert_int_equal(host_routes(fixture, "leaf1:3"), 0);
	assert_has(fixture_ask(fixture, "health --refresh"), "No problems found");
	lab_counter_add(bed->lab, testbed_port(bed, "leaf1:3"), LAB_SYMBOL_ERRORS, 30);
	assert_has(fixture_ask(fixture, "health --refresh"), "30 symbol errors in the last hour");
	assert_has(fixture->answer.data, " (drained)");
	fixture_ask(fixture, "undrain spine0:2");
	assert_int_not_equal(host_routes(fixture, "leaf1:3"), 0);
	fixture_restart(fixture);
	assert_has(fixture_ask(fixture, "drains"), "Nothing is drained");
	fixture_close(fixture);
}

static void a_drained_switch_can_be_switched_off(UNUSED void **state)
{
	struct control_fixture *fixture = watched("fat3,radix=4");
	struct testbed *bed = fixture->manager->bed;

	assert_int_not_equal(host_routes_into(fixture, "core1"), 0);
	fixture_ask(fixture, "drain core1");
	assert_int_equal(host_routes_into(fixture, "core1"), 0);
	testbed_settle(bed);
	assert_has(strstr(fixture_ask(fixture, "--json topology"), "core1"),
		   "2, \"drained\": true");
	lab_power(bed->lab, testbed_node(bed, "core1"), false);
	fixture_restart(fixture);
	assert_has(fixture_ask(fixture, "drains"), "switch|core1|-|down|");
	fixture_ask(fixture, "undrain core1");
	fixture_close(fixture);
}

static void a_drain_never_cuts_hosts_off(UNUSED void **state)
{
	struct control_fixture *fixture = watched(TREE);
	struct testbed *bed = fixture->manager->bed;

	assert_has(fixture_refusal(fixture, "drain leaf1 1"), "would cut off host2");
	assert_has(fixture_refusal(fixture, "drain leaf1"), "would cut off host2");
	assert_has(fixture_refusal(fixture, "drain host2"), "not a switch");
	assert_has(fixture_refusal(fixture, "undrain leaf1 3"), "is not drained");
	fixture_ask(fixture, "drain leaf1 3");
	assert_has(fixture_refusal(fixture, "drain leaf1 4"),
		   "cut off 2 host ports, such as host2");
	assert_has(fixture_refusal(fixture, "drain spine1"), "cut off 2 host ports");

	lab_unplug(bed->lab, testbed_port(bed, "leaf1:4"));
	testbed_settle(bed);
	assert_has(fixture_ask(fixture, "drains"), "|in-use|");
	assert_has(fixture_ask(fixture, "links leaf1:3"), "|in-use|");
	assert_has(fixture_ask(fixture, "metrics"), "ibsm_drains_in_use 1\n");
	assert_has(fixture_ask(fixture, "events"), "a drained cable or switch carries traffic");
	assert_has(fixture_refusal(fixture, "drain leaf1 3"), "still carries traffic");
	lab_plug(bed->lab, testbed_port(bed, "leaf1:4"));
	testbed_settle(bed);
	assert_has(fixture_ask(fixture, "drains"), "|drained|");
	assert_int_equal(host_routes(fixture, "leaf1:3"), 0);
	fixture_close(fixture);
}

static void a_drained_leaf_is_in_use_once_its_hosts_return(UNUSED void **state)
{
	struct control_fixture *fixture = fixture_on(TREE, "");
	struct testbed *bed = fixture->manager->bed;

	lab_unplug(bed->lab, testbed_port(bed, "leaf1:1"));
	lab_unplug(bed->lab, testbed_port(bed, "leaf1:2"));
	testbed_settle(bed);
	fixture_ask(fixture, "drain leaf1");
	assert_has(fixture_ask(fixture, "drains"), "|drained|");
	assert_lacks(fixture_ask(fixture, "topology --format slurm"), "SwitchName=leaf1 Switches");
	lab_unplug(bed->lab, testbed_port(bed, "leaf1:4"));
	testbed_settle(bed);
	fixture_ask(fixture, "health --check");
	lab_plug(bed->lab, testbed_port(bed, "leaf1:1"));
	testbed_settle(bed);
	assert_has(fixture_ask(fixture, "drains"), "|in-use|");
	fixture_close(fixture);
}

static void a_handover_that_is_not_taken_up_fails(UNUSED void **state)
{
	struct control_fixture *master = fixture_on(TREE, "");
	struct testbed *bed = master->manager->bed;
	struct control_fixture *standby = fixture_open(bed, "host7", "");

	testbed_settle(bed);
	lab_run(bed->lab, 5 * SECOND);
	lab_host_pause(standby->manager->host, MINUTE);
	assert_has(fixture_refusal(master, "handover"), "no standby has taken over");
	fixture_close(master);
}

static void drains_at_once_are_judged_in_turn(UNUSED void **state)
{
	struct control_fixture *fixture = watched(TREE);
	struct errand first = { 0 };

	/* The first one's caller leaves while it is being stored. */
	fixture->manager->host->job_time = SECOND;
	errand_start(&first, fixture, "drain leaf1 3");
	lab_run(fixture->manager->bed->lab, 10 * MSEC);
	call_abandon(first.call);
	assert_has(fixture_refusal(fixture, "drain leaf1 4"), "would cut off");
	testbed_settle(fixture->manager->bed);
	assert_int_equal(host_routes(fixture, "leaf1:3"), 0);
	buffer_free(&first.output);
	fixture_close(fixture);
}

static void disk_faults_are_reported(UNUSED void **state)
{
	struct control_fixture *fixture = watched(TREE);
	struct lab_host *host = fixture->manager->host;

	host->disk_error = ENOSPC;
	assert_has(fixture_refusal(fixture, "drain leaf1 3"), "nothing has changed");
	assert_has(fixture_ask(fixture, "drains"), "Nothing is drained");
	host->disk_error = 0;
	fixture_ask(fixture, "drain leaf1 3");
	fixture_restart(fixture);
	assert_has(fixture_ask(fixture, "drains"), "leaf1 port 3|spine0 port 2|drained|");
	fixture_close(fixture);
}

static void a_drain_sent_to_a_standby_outlasts_a_handover(UNUSED void **state)
{
	struct control_fixture *master = watched(TREE);
	struct testbed *bed = master->manager->bed;
	struct control_fixture *standby = fixture_open(bed, "host7", "");

	testbed_settle(bed);
	lab_run(bed->lab, 5 * SECOND);
	assert_has(fixture_ask(master, "status"), "|standby");
	assert_has(fixture_refusal(standby, "links"), "is a standby");
	assert_has(fixture_ask(standby, "metrics"), "ibsm_master 0\n");
	fixture_ask(standby, "drain leaf1 3");
	assert_int_equal(host_routes(master, "leaf1:3"), 0);
	assert_has(fixture_refusal(master, "handover host3"), "no other manager runs at host3");
	assert_has(fixture_ask(master, "handover host7"), "master|host7 port 1");
	testbed_settle(bed);
	assert_ptr_equal(testbed_master(bed), standby->manager);
	assert_int_equal(host_routes(standby, "leaf1:3"), 0);
	assert_has(fixture_ask(standby, "drains"), "cable|leaf1 port 3|spine0 port 2|drained|");
	fixture_ask(standby, "undrain spine0 2");
	assert_int_not_equal(host_routes(standby, "leaf1:3"), 0);
	fixture_close(master);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_cable_is_empty_when_the_command_returns),
		cmocka_unit_test(a_drain_outlasts_restarts_and_recabling),
		cmocka_unit_test(a_drained_switch_can_be_switched_off),
		cmocka_unit_test(a_drain_never_cuts_hosts_off),
		cmocka_unit_test(a_drained_leaf_is_in_use_once_its_hosts_return),
		cmocka_unit_test(a_handover_that_is_not_taken_up_fails),
		cmocka_unit_test(drains_at_once_are_judged_in_turn),
		cmocka_unit_test(disk_faults_are_reported),
		cmocka_unit_test(a_drain_sent_to_a_standby_outlasts_a_handover),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
