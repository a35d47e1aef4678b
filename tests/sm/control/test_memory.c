/* What the manager remembers of a sick fabric, and what an operator does about it. */
#include "tests/support/control_fixture.h"

#define TREE "fat2,radix=8"
#define QUIET "[health]\ncounter_interval = never\n"

static struct control_fixture *desk;
static struct testbed *bed;
static struct lab *lab;

static void open_desk(const char *config)
{
	desk = fixture_on(TREE, config);
	bed = desk->manager->bed;
	lab = bed->lab;
	bed->allow = LAB_ALLOW_HELD_LINKS;
	lab_run(lab, 2 * SECOND);
	fixture_ask(desk, "health --refresh");
}

static int close_desk(UNUSED void **state)
{
	fixture_close(desk);
	return 0;
}

static void settle(void)
{
	testbed_settle(bed);
	lab_run(lab, 2 * SECOND);
}

static void add_errors(const char *port, unsigned count)
{
	lab_counter_add(lab, testbed_port(bed, port), LAB_SYMBOL_ERRORS, count);
	fixture_ask(desk, "health --refresh");
	settle();
}

static void power(const char *node, bool on)
{
	lab_power(lab, testbed_node(bed, node), on);
	settle();
}

/* The table alone, without the age of the counters. To be freed. */
static char *findings_at(struct control_fixture *at)
{
	char *text = xstrdup(fixture_ask(at, "health"));
	char *end = strstr(text, "for information.");

	assert(end);
	*end = '\0';
	return text;
}

static void assert_reports(struct control_fixture *at, const char *expected)
{
	char *findings = findings_at(at);

	assert_string_equal(findings, expected);
	free(findings);
	assert_has(fixture_refusal(at, "health --check"), "needs attention");
	assert_has(fixture_ask(at, "events spine3"), "switch lost: spine3");
}

static void a_sick_fabric_reports_the_same_after_a_restart_and_a_failover(UNUSED void **state)
{
	open_desk(QUIET);

	struct control_fixture *standby = fixture_open(bed, "host31", QUIET);

	settle();
	add_errors("host5", 300);
	add_errors("leaf2:5", 200);
	add_errors("leaf2:5", 200);
	lab_unplug(lab, testbed_port(bed, "leaf3:6"));
	power("spine3", false);
	power("host9", false);

	char *before = findings_at(desk);

	assert_has(before, "critical|symbol-errors|host5 port 1|leaf1 port 2|300 symbol errors in "
			   "the last hour, the last at");
	assert_has(before, "warning|switch-lost|spine3|-|is gone, with 8 trunks and 0 host ports");
	assert_has(before, "info|host-down|host9 port 1|leaf2 port 2|is down");
	assert_has(before, "held out until it is clean");
	assert_has(before, "2 critical, 3 warnings, 1 ");
	fixture_ask(desk, "handover");
	settle();
	assert_reports(standby, before);
	manager_kill(standby->manager);
	lab_run(lab, 5 * SECOND);
	settle();
	assert_reports(desk, before);
	fixture_restart(desk);
	assert_reports(desk, before);
	free(before);
}

static void what_is_missing_stays_so_until_it_returns_or_is_forgotten(UNUSED void **state)
{
	open_desk(QUIET);
	power("host9", false);
	assert_has(fixture_ask(desk, "health --check"), "1 host port is down.");
	lab_unplug(lab, testbed_port(bed, "leaf3:6"));
	power("leaf5", false);
	power("spine3", false);
	lab_run(lab, 2 * HOUR);
	fixture_restart(desk);
	assert_has(fixture_ask(desk, "health"),
		   "critical|switch-lost|leaf5|-|is gone, with 4 trunks and 4 host ports");
	assert_has(fixture_refusal(desk, "forget leaf3"), "leaf3 is not missing");
	assert_has(fixture_refusal(desk, "forget leaf3 5"), "leaf3 port 5 is not missing");
	assert_has(fixture_refusal(desk, "forget laef5"), "did you mean \"leaf5\"?");
	fixture_ask(desk, "forget leaf5");
	fixture_ask(desk, "forget leaf3 6");
	power("spine3", true);
	fixture_restart(desk);
	assert_has(fixture_ask(desk, "health --check"), "0 critical, 0 warnings, 1 for");
	fixture_ask(desk, "forget --all");
	assert_has(fixture_ask(desk, "health"), "No problems found");
}

static bool is_routed_over(const char *port)
{
	return strstr(fixture_ask(desk, "links %s", port), "|active|");
}

static void a_trunk_whose_errors_keep_rising_is_held_out_until_it_is_clean(UNUSED void **state)
{
	open_desk(QUIET);
	add_errors("leaf2:5", 200);
	assert_true(is_routed_over("leaf2:5"));
	add_errors("leaf2:5", 1);
	assert_false(is_routed_over("leaf2:5"));
	for (uint32_t lid = 1; lid < 64; lid++)
		assert_int_not_equal(lab_route(lab, testbed_node(bed, "leaf2"), lid), 5);
	lab_run(lab, 8 * MINUTE);
	add_errors("leaf2:5", 1);
	lab_run(lab, 8 * MINUTE);
	assert_false(is_routed_over("leaf2:5"));
	lab_run(lab, 20 * MINUTE);
	assert_true(is_routed_over("leaf2:5"));
	assert_has(fixture_ask(desk, "events leaf2:5"), "link clean again");
}

static void half_of_a_switchs_trunks_stay_in_use(UNUSED void **state)
{
	open_desk(QUIET);
	for (unsigned i = 0; i < 6; i++)
		add_errors(text_label("leaf2:%u", 5 + i / 2).text, 200);
	assert_false(is_routed_over("leaf2:5") || is_routed_over("leaf2:6"));
	assert_true(is_routed_over("leaf2:7"));
	lab_unplug(lab, testbed_port(bed, "leaf2:8"));
	settle();
	assert_int_equal(is_routed_over("leaf2:5") + is_routed_over("leaf2:6"), 1);
	assert_has(fixture_ask(desk, "events"), "too few other trunks are left");
}

static void a_new_cable_is_noticed_and_can_be_cleared(UNUSED void **state)
{
	open_desk(QUIET);
	add_errors("leaf2:5", 200);
	add_errors("leaf2:5", 200);
	add_errors("leaf2:5", 0);
	assert_lacks(fixture_ask(desk, "health"), "plugged in again");
	lab_unplug(lab, testbed_port(bed, "leaf2:5"));
	settle();
	lab_plug(lab, testbed_port(bed, "leaf2:5"));
	settle();
	add_errors("leaf2:5", 3);
	add_errors("leaf2:5", 0);
	assert_has(fixture_ask(desk, "health"), "none since it was plugged in again");
	fixture_ask(desk, "clear spine0 3");
	assert_true(is_routed_over("leaf2:5"));
	fixture_restart(desk);
	assert_has(fixture_ask(desk, "health --check"), "No problems found");
}

static void a_flap_hold_outlasts_a_restart(UNUSED void **state)
{
	open_desk(QUIET "[subnet]\nflap_hold = 10min\n");
	lab_flap(lab, testbed_port(bed, "leaf2:5"), 4 * SECOND, 4);
	lab_run(lab, MINUTE);
	fixture_restart(desk);
	assert_has(fixture_ask(desk, "health"), "flapped, and is held out");
	lab_run(lab, 10 * MINUTE);
	assert_true(is_routed_over("leaf2:5"));
}

static uint64_t guid_of(const char *node)
{
	return lab->fabric.nodes.at[testbed_node(bed, node)].guid;
}

/* The spare has been off since before the manager started. */
static void move_cables(const char *old, const char *spare)
{
	uint32_t from = testbed_node(bed, old), to = testbed_node(bed, spare);

	lab_power(lab, from, false);
	for (unsigned number = 1; number <= lab->fabric.nodes.at[from].port_count; number++)
		lab_connect(lab, lab->fabric.ports.at[fabric_port(&lab->fabric, from, number)].peer,
			    fabric_port(&lab->fabric, to, number));
	lab_power(lab, to, true);
	settle();
}

static void open_desk_without(const char *spare, const char *config)
{
	bed = fixture_testbed(TREE);
	lab = bed->lab;
	lab_power(lab, testbed_node(bed, spare), false);
	desk = fixture_open(bed, "host0", config);
	settle();
}

static void a_new_leaf_takes_over_its_hosts_tenant_its_drain_and_its_lid(UNUSED void **state)
{
	open_desk_without("leaf7",
			  "[partition default]\nlimited = all\n[security]\nprotect = no\n");

	uint32_t host = testbed_port(bed, "host8");
	uint16_t lid = lab_lid(lab, fabric_port(&lab->fabric, testbed_node(bed, "leaf2"), 0));

	fixture_ask(desk, "partition add red --pkey 0x20 0x%016" PRIx64 "/1", guid_of("leaf2"));
	fixture_ask(desk, "drain leaf2 5");
	move_cables("leaf2", "leaf7");
	assert_int_equal(lab_pkey(lab, host, 1), 0);
	assert_has(fixture_ask(desk, "health"), text_label("replace 0x%016" PRIx64 " 0x%016" PRIx64,
							   guid_of("leaf2"), guid_of("leaf7"))
							.text);
	assert_lacks(fixture_ask(desk, "health"), "switch-lost");
	assert_has(fixture_refusal(desk, "replace leaf3 leaf7"), "must be one that is missing");
	assert_has(fixture_refusal(desk, "replace leaf2 host8"), "only a switch replaces a switch");
	fixture_ask(desk, "replace leaf2 leaf7");
	assert_int_equal(lab_pkey(lab, host, 1), 0x8020);
	assert_int_equal(lab_lid(lab, fabric_port(&lab->fabric, testbed_node(bed, "leaf7"), 0)),
			 lid);
	assert_has(fixture_ask(desk, "drains"), "cable|leaf7 port 5|spine0 port 3|drained");
	assert_has(fixture_ask(desk, "health --check"), "No problems found");
}

static void a_new_adapter_names_the_lines_to_edit(UNUSED void **state)
{
	open_desk_without(
		"host31",
		"[partition default]\nlimited = all\n# 0x0200c90300000021\n[partition red]\n"
		"pkey = 0x2\nfull = 0x200C90300000021\n[security]\nprotect = no\n");

	uint16_t lid = lab_lid(lab, testbed_port(bed, "host8"));

	move_cables("host8", "host31");
	assert_has(fixture_ask(desk, "health"), "warning|replaced|host31|");

	const char *answer = fixture_ask(desk, "replace host8 host31");

	assert_has(answer, text_label("%s|6\n", desk->path).text);
	assert_lacks(answer, "|3\n");
	assert_int_equal(lab_lid(lab, testbed_port(bed, "host31")), lid);
}

static void events_are_chosen_by_date_and_node(UNUSED void **state)
{
	open_desk(QUIET);
	power("host1", false);
	lab_run(lab, HOUR);
	power("host10", false);
	fixture_restart(desk);
	assert_has(fixture_ask(desk, "events --since 2h"), "host1 port 1");
	assert_lacks(fixture_ask(desk, "events --since 30min"), "host1 port 1");
	assert_has(fixture_ask(desk, "events --since 1970-01-02"), "host1 port 1");
	assert_has(fixture_ask(desk, "events host1"), "host1 port 1");
	assert_lacks(fixture_ask(desk, "events host1"), "host10");
	assert_has(fixture_refusal(desk, "events --since lately"), "--since takes");
}

static void describe(const char *node, const char *text)
{
	lab_describe(lab, testbed_node(bed, node), text, strlen(text));
}

static void names_are_found_as_operators_type_them(UNUSED void **state)
{
	open_desk(QUIET);
	describe("spine1", "MF0;A10-P1-IBSPINE-02:MQM9701/U1");
	describe("host4", "gpu1 mlx5_0");
	describe("host8", "gpu1 mlx5_1");
	describe("leaf6", "Quantum");
	describe("leaf7", "Quantum");
	settle();
	assert_has(fixture_ask(desk, "nodes A10-P1-IBSPINE-02"),
		   "MF0;A10-P1-IBSPINE-02:MQM9701/U1|switch");
	assert_has(fixture_ask(desk, "links a10-p1-ibspine-02:7"),
		   text_label("|Quantum (0x%016" PRIx64 ") port 6|", guid_of("leaf6")).text);
	assert_has(fixture_ask(desk, "nodes gpu1"), "gpu1 mlx5_0|");
	assert_has(fixture_ask(desk, "nodes gpu1"), "gpu1 mlx5_1|");
	assert_has(fixture_refusal(desk, "drain Quantum 5"), "could mean 2 nodes");
	assert_has(fixture_refusal(desk, "nodes A10-P1-IBSPINE02"),
		   "did you mean \"A10-P1-IBSPINE-02\"?");
}

#define test(function) cmocka_unit_test_teardown(function, close_desk)

static void a_disabled_host_keeps_its_name_after_a_restart(UNUSED void **state)
{
	open_desk(QUIET);
	fixture_ask(desk, "port disable host9");
	fixture_restart(desk);
	assert_has(fixture_ask(desk, "port list"), "leaf2 port 2|host9 port 1");
	assert_has(fixture_ask(desk, "port enable host9"), "leaf2 port 2");
	settle();
	assert_int_equal(lab->ports[testbed_port(bed, "host9")].state, LAB_ACTIVE);
}

/* leaf7, which the manager has never seen, stands for a host that answers as a switch. */
static void put_switch_in_place_of_host5(const char *config)
{
	bed = fixture_testbed(TREE);
	lab = bed->lab;
	node_foreach_port(port, &lab->fabric.nodes.at[testbed_node(bed, "leaf7")])
		if (fabric_is_trunk(&lab->fabric, port))
			lab_unplug(lab, port);
	desk = fixture_open(bed, "host0", config);
	settle();
	lab_connect(lab, testbed_port(bed, "leaf1:2"), testbed_port(bed, "leaf7:5"));
	lab_run(lab, 10 * SECOND);
}

static enum lab_port_state state_of(const char *port)
{
	return lab->ports[testbed_port(bed, port)].state;
}

static void a_host_gains_nothing_by_answering_as_a_switch(UNUSED void **state)
{
	put_switch_in_place_of_host5("[partition default]\nlimited = all\n");
	assert_int_equal(state_of("leaf1:2"), LAB_INIT);
	assert_has(fixture_ask(desk, "status"), "leaf1 port 2 is out of service: a switch answers");
	lab_unplug(lab, testbed_port(bed, "leaf1:2"));
	fixture_restart(desk);
	lab_plug(lab, testbed_port(bed, "leaf1:2"));
	lab_run(lab, 10 * SECOND);
	assert_int_equal(state_of("leaf1:2"), LAB_INIT);
	fixture_ask(desk, "forget leaf1 2");
	settle();
	assert_int_equal(state_of("leaf1:2"), LAB_ACTIVE);
}

static void two_host_ports_do_not_become_a_trunk(UNUSED void **state)
{
	open_desk("[partition default]\nlimited = all\n");
	lab_connect(lab, testbed_port(bed, "leaf1:2"), testbed_port(bed, "leaf2:2"));
	lab_run(lab, 10 * SECOND);
	assert_int_equal(state_of("leaf1:2"), LAB_INIT);
	fixture_ask(desk, "forget leaf2 2");
	settle();
	assert_int_equal(state_of("leaf1:2"), LAB_ACTIVE);
}

static void a_switch_with_another_cable_may_take_a_hosts_place(UNUSED void **state)
{
	put_switch_in_place_of_host5("[partition default]\nlimited = all\n");
	lab_plug(lab, testbed_port(bed, "leaf7:6"));
	settle();
	assert_int_equal(state_of("leaf1:2"), LAB_ACTIVE);
}

static void any_switch_may_where_no_ports_are_kept_apart(UNUSED void **state)
{
	put_switch_in_place_of_host5("");
	assert_int_equal(state_of("leaf1:2"), LAB_ACTIVE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		test(a_host_gains_nothing_by_answering_as_a_switch),
		test(a_disabled_host_keeps_its_name_after_a_restart),
		test(two_host_ports_do_not_become_a_trunk),
		test(a_switch_with_another_cable_may_take_a_hosts_place),
		test(any_switch_may_where_no_ports_are_kept_apart),
		test(a_sick_fabric_reports_the_same_after_a_restart_and_a_failover),
		test(what_is_missing_stays_so_until_it_returns_or_is_forgotten),
		test(a_trunk_whose_errors_keep_rising_is_held_out_until_it_is_clean),
		test(half_of_a_switchs_trunks_stay_in_use),
		test(a_new_cable_is_noticed_and_can_be_cleared),
		test(a_flap_hold_outlasts_a_restart),
		test(a_new_leaf_takes_over_its_hosts_tenant_its_drain_and_its_lid),
		test(a_new_adapter_names_the_lines_to_edit),
		test(events_are_chosen_by_date_and_node),
		test(names_are_found_as_operators_type_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
