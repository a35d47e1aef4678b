/* Two managers as an operator sees them: failovers, stale returns, splits and commands. */
#include <errno.h>

#include "tests/support/control_fixture.h"

#define CLOSED "[partition default]\nlimited = all\n"
#define FIRST "[manager]\npriority = 9\n" CLOSED
#define HOST2 "0x0200c90300000009"
#define HOST3 "0x0200c9030000000d"

enum {
	RED = 0x8010,
	BLUE = 0x8011
};

static struct testbed *bed;
static struct control_fixture *first, *second;

static bool holds(const char *host, uint16_t key)
{
	for (unsigned i = 0; i < PKEYS_PER_BLOCK; i++)
		if (lab_pkey(bed->lab, testbed_port(bed, host), i) == key)
			return true;
	return false;
}

static const char *alarm_of(const struct control_fixture *fixture)
{
	return fixture->manager->sm->alarm.text;
}

/* Long enough for a takeover, a link to open, and a better standby to be handed mastership. */
static void calm_down(void)
{
	lab_run(bed->lab, 5 * SECOND);
	testbed_settle(bed);
}

static void start_again(struct control_fixture *fixture)
{
	struct error error;

	manager_start(fixture->manager, config_load(&fixture->source, &error));
}

static void start_pair(const char *shape, const char *second_host, const char *second_config)
{
	bed = fixture_testbed(shape);
	first = fixture_open(bed, "host0", FIRST);
	testbed_settle(bed);
	second = fixture_open(bed, second_host, second_config);
	calm_down();
}

static int with_tenants(UNUSED void **state)
{
	start_pair("fat2,radix=4", "host7", CLOSED);
	fixture_ask(first, "partition add red --pkey 0x10 " HOST2 " " HOST3);
	fixture_ask(first, "partition add blue --pkey 0x11");
	return 0;
}

static int tear_down(UNUSED void **state)
{
	fixture_close(first);
	return 0;
}

static void a_failover_keeps_tenants_and_drains(UNUSED void **state)
{
	fixture_ask(first, "drain leaf1 3");
	manager_kill(first->manager);
	bed->lab->stats = (struct lab_stats){ 0 };
	calm_down();
	assert_true(holds("host2", RED));
	assert_has(fixture_ask(second, "drains"), "leaf1 port 3|spine0 port 2|drained");
	assert_int_equal(bed->lab->stats.lft_writes, 0);
	assert_string_equal(alarm_of(second), "");
}

static void status_shows_how_a_standby_stands(UNUSED void **state)
{
	calm_down();
	assert_has(fixture_ask(first, "--json status"),
		   "\"in_step\": true, \"lag_seconds\": 0, \"same_configuration\": true");
	fixture_write_config(second, CLOSED "[subnet]\nmtu = 2048\n");
	fixture_ask(second, "reload");
	calm_down();
	assert_has(fixture_ask(first, "--json status"), "\"same_configuration\": false");
	assert_has(fixture_ask(first, "metrics"),
		   "ibsm_standby_configuration_differs{port_guid=\"0x0200c9030000001d\"} 1");

	/* Neither what is a host's own, nor a default that is spelt out, is a difference. */
	fixture_write_config(second, "[routing]\nthreads = 1\n[subnet]\nmtu = 4096\n" CLOSED);
	fixture_ask(second, "reload");
	calm_down();
	assert_has(fixture_ask(first, "--json status"), "\"same_configuration\": true");
}

static void a_standby_that_is_stuck_is_dropped_within_a_second(UNUSED void **state)
{
	usec_t start = bed->lab->now;

	lab_host_pause(second->manager->host, 20 * SECOND);
	fixture_ask(first, "member add blue " HOST2);
	assert_has(alarm_of(first), "the standby at host7 port 1 is out of step");
	assert_has(fixture_ask(first, "--json status"), "\"in_step\": false");
	assert_has(fixture_refusal(first, "handover"), "standby");
	assert_true(holds("host2", BLUE));
	assert_in_range(bed->lab->now - start, 500 * MSEC, 2 * SECOND);
	lab_run(bed->lab, 20 * SECOND);
	calm_down();
	assert_string_equal(alarm_of(first), "");
	assert_has(fixture_ask(second, "partitions blue"), HOST2);
}

static void a_standby_that_cannot_store_is_out_of_step(UNUSED void **state)
{
	second->manager->host->disk_error = ENOSPC;
	fixture_ask(first, "member add blue " HOST2);
	assert_has(alarm_of(first), "does not store what it is sent");
	second->manager->host->disk_error = 0;
	calm_down();
	assert_string_equal(alarm_of(first), "");
}

static void only_a_standby_that_crashes_leaves_an_alarm(UNUSED void **state)
{
	manager_stop(second->manager);
	calm_down();
	assert_string_equal(alarm_of(first), "");
	start_again(second);
	calm_down();
	manager_kill(second->manager);
	lab_run(bed->lab, SECOND);
	assert_has(alarm_of(first), "the standby at host7 port 1 is gone");
	fixture_ask(first, "reload");
	calm_down();
	assert_string_equal(alarm_of(first), "");
}

static void a_script_may_send_each_command_to_both(UNUSED void **state)
{
	static const char *const commands[] = {
		"partition add green " HOST2,
		"member add green " HOST3,
		"member remove green " HOST2,
		"drain leaf1 3",
		"undrain leaf1 3",
		"partition remove green",
	};

	for (unsigned order = 0; order < 2; order++) {
		for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
			fixture_ask(order ? first : second, "%s", commands[i]);
			fixture_ask(order ? second : first, "%s", commands[i]);
		}
	}
	assert_has(fixture_ask(second, "--json member add blue " HOST2), "\"name\": \"blue\",");
	assert_true(holds("host2", BLUE));
	assert_has(fixture_refusal(second, "drain leaf1 1"), "would cut off host2");
	assert_has(fixture_refusal(second, "partition remove gren"), "there is no partition gren");
	assert_has(fixture_refusal(first, "undrain leaf2 3"), "is not drained");
}

static void a_command_to_a_standby_with_no_link_changes_nothing(UNUSED void **state)
{
	bed->lab->noise.gmp_loss = 1;
	calm_down();
	assert_has(fixture_refusal(second, "member add blue " HOST2), "nothing has changed");
	bed->lab->noise.gmp_loss = 0;
	calm_down();
	assert_false(holds("host2", BLUE));
}

static void move_host2_while_first_is_away(void)
{
	manager_stop(first->manager);
	calm_down();
	fixture_ask(second, "member remove red " HOST2);
	fixture_ask(second, "member add blue " HOST2);
}

static void assert_host2_stays_moved_for(usec_t time)
{
	for (usec_t end = bed->lab->now + time; lab_step(bed->lab, end);) {
		assert_false(holds("host2", RED));
		assert_true(holds("host2", BLUE));
	}
}

static void one_that_returns_catches_up_first(UNUSED void **state)
{
	move_host2_while_first_is_away();
	start_again(first);
	assert_host2_stays_moved_for(10 * SECOND);
	assert_int_equal(first->manager->sm->state, SM_MASTER);
}

static void so_it_does_if_both_start_at_once(UNUSED void **state)
{
	move_host2_while_first_is_away();
	manager_kill(second->manager);
	start_again(first);
	start_again(second);
	assert_host2_stays_moved_for(10 * SECOND);
	assert_string_equal(alarm_of(first), "");
}

static void after_a_loss_of_all_power_the_old_key_never_returns(UNUSED void **state)
{
	move_host2_while_first_is_away();
	manager_kill(second->manager);
	for (uint32_t node = 0; node < bed->lab->fabric.nodes.count; node++)
		lab_power(bed->lab, node, false);
	for (uint32_t node = 0; node < bed->lab->fabric.nodes.count; node++)
		lab_power(bed->lab, node, true);
	start_again(first);
	start_again(second);
	for (usec_t end = bed->lab->now + 10 * SECOND; lab_step(bed->lab, end);)
		assert_false(holds("host2", RED));
	assert_true(holds("host2", BLUE));
}

static void return_alone(void)
{
	move_host2_while_first_is_away();
	manager_kill(second->manager);
	start_again(first);
	assert_host2_stays_moved_for(10 * SECOND);
	assert_has(alarm_of(first), "1 differs, such as host2 port 1; start the manager at host7");
}

static void one_that_returns_alone_holds_keys_until_its_peer_returns(UNUSED void **state)
{
	return_alone();
	assert_has(fixture_refusal(first, "member add red " HOST2), "cannot change");

	/* It still routes, and neither its own restart nor the host's changes anything. */
	lab_unplug(bed->lab, testbed_port(bed, "leaf1:3"));
	fixture_restart(first);
	assert_host2_stays_moved_for(SECOND);
	lab_power(bed->lab, testbed_node(bed, "host2"), false);
	lab_power(bed->lab, testbed_node(bed, "host2"), true);
	calm_down();
	assert_host2_stays_moved_for(SECOND);
	assert_has(alarm_of(first), "may be out of date");

	start_again(second);
	assert_host2_stays_moved_for(10 * SECOND);
	assert_string_equal(alarm_of(first), "");
	assert_has(fixture_ask(first, "partitions blue"), HOST2);
}

static void an_operator_can_keep_the_keys_that_were_found(UNUSED void **state)
{
	return_alone();
	fixture_ask(first, "resolve found");
	assert_host2_stays_moved_for(SECOND);
	assert_string_equal(alarm_of(first), "");
	assert_has(fixture_ask(first, "partitions blue"), HOST2);
	assert_true(holds("host3", RED));
	start_again(second);
	assert_host2_stays_moved_for(10 * SECOND);
	assert_string_equal(alarm_of(first), "");
}

static void or_put_the_stored_ones_in_force(UNUSED void **state)
{
	assert_has(fixture_refusal(first, "resolve stored"), "nothing to resolve");
	return_alone();
	fixture_ask(first, "resolve stored");
	assert_true(holds("host2", RED));
	assert_false(holds("host2", BLUE));
	assert_string_equal(alarm_of(first), "");
}

static void one_that_returns_alone_and_missed_nothing_goes_on(UNUSED void **state)
{
	manager_stop(first->manager);
	calm_down();
	manager_kill(second->manager);
	start_again(first);
	calm_down();
	assert_string_equal(alarm_of(first), "");
	fixture_ask(first, "member add blue " HOST2);
}

static void a_damaged_file_is_restored_from_the_master(UNUSED void **state)
{
	manager_stop(second->manager);
	buffer_truncate(lab_host_file(second->manager->host, "partitions"), 20);
	start_again(second);
	calm_down();
	assert_string_equal(alarm_of(second), "");
	assert_has(fixture_ask(second, "partitions red"), HOST2);
	assert_non_null(lab_host_file(second->manager->host, "partitions.damaged"));
}

static void a_standby_with_no_partitions_does_not_open_the_fabric(UNUSED void **state)
{
	start_pair("fat2,radix=4", "host7", "");
	assert_has(alarm_of(second), "our configuration has none");
	manager_kill(first->manager);
	lab_power(bed->lab, testbed_node(bed, "host3"), false);
	calm_down();
	lab_power(bed->lab, testbed_node(bed, "host3"), true);
	calm_down();
	assert_true(holds("host2", 0x7fff) && !holds("host2", 0xffff));
	assert_true(holds("host3", 0x7fff) && !holds("host3", 0xffff));
}

static void set_ring(void (*set)(struct lab *lab, uint32_t port))
{
	const struct fabric *fabric = &bed->lab->fabric;

	for (uint32_t port = 0; port < fabric->ports.count; port++)
		if (fabric_is_trunk(fabric, port) &&
		    fabric->ports.at[port].node == testbed_node(bed, "sw1"))
			set(bed->lab, port);
	calm_down();
}

static void both_parts_of_a_split_keep_their_changes(UNUSED void **state)
{
	start_pair("torus,x=3,y=1,z=1,hosts=2", "host2", CLOSED);
	fixture_ask(first, "partition add red --pkey 0x10 " HOST3);
	set_ring(lab_unplug);
	fixture_ask(first, "partition add blue --pkey 0x11 0x0200c90300000005");
	fixture_ask(second, "member remove red " HOST3);
	fixture_ask(second, "partition add green --pkey 0x11 " HOST3);
	set_ring(lab_plug);
	calm_down();
	assert_true(holds("host1", BLUE));
	assert_false(holds("host3", RED));
	assert_false(holds("host3", BLUE));
	assert_has(alarm_of(first), "2 were settled on the safe side");
	assert_has(fixture_ask(second, "disputes"), "partitions|set-aside|partition green 0x0011");
	fixture_ask(second, "resolve disputes");
	assert_string_equal(alarm_of(first), "");
	assert_string_equal(alarm_of(second), "");
}

#define PAIR_TEST(test) cmocka_unit_test_setup_teardown(test, with_tenants, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		PAIR_TEST(a_failover_keeps_tenants_and_drains),
		PAIR_TEST(status_shows_how_a_standby_stands),
		PAIR_TEST(a_standby_that_is_stuck_is_dropped_within_a_second),
		PAIR_TEST(a_standby_that_cannot_store_is_out_of_step),
		PAIR_TEST(only_a_standby_that_crashes_leaves_an_alarm),
		PAIR_TEST(a_script_may_send_each_command_to_both),
		PAIR_TEST(a_command_to_a_standby_with_no_link_changes_nothing),
		PAIR_TEST(one_that_returns_catches_up_first),
		PAIR_TEST(so_it_does_if_both_start_at_once),
		PAIR_TEST(after_a_loss_of_all_power_the_old_key_never_returns),
		PAIR_TEST(one_that_returns_alone_holds_keys_until_its_peer_returns),
		PAIR_TEST(an_operator_can_keep_the_keys_that_were_found),
		PAIR_TEST(or_put_the_stored_ones_in_force),
		PAIR_TEST(one_that_returns_alone_and_missed_nothing_goes_on),
		PAIR_TEST(a_damaged_file_is_restored_from_the_master),
		cmocka_unit_test_teardown(a_standby_with_no_partitions_does_not_open_the_fabric,
					  tear_down),
		cmocka_unit_test_teardown(both_parts_of_a_split_keep_their_changes, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
