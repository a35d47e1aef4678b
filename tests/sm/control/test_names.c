/* What the operator is shown names the right node and port: after a rename, and in a storm. */
#include <stdio.h>
#include <unistd.h>

#include "tests/support/control_fixture.h"

/* leaf0 to leaf3, each with hosts on ports 1 and 2, and spine0 and spine1 on 3 and 4. */
#define TREE "fat2,radix=4"

static void run_for(struct testbed *bed, usec_t time)
{
	for (usec_t end = bed->lab->now + time; lab_step(bed->lab, end);)
		;
}

static void describe(struct testbed *bed, const char *node, const char *text)
{
	lab_describe(bed->lab, testbed_node(bed, node), text, strlen(text));
}

static unsigned logged(const struct control_fixture *fixture, const char *part)
{
	const char *text = buffer_text(&fixture->manager->host->log);
	unsigned count = 0;

	for (; (text = strstr(text, part)); text++)
		count++;
	return count;
}

static void every_view_follows_a_description(UNUSED void **state)
{
	static const char *const of_both[] = { "topology", "topology --format slurm", "nodes",
					       "links", "path host0 gpu17" };
	static const char *const of_switches[] = { "--json topology", "topology --format graphviz",
						   "drains", "health", "metrics" };
	struct control_fixture *fixture = fixture_on(TREE, "[health]\ncounter_interval = 1s\n");
	struct testbed *bed = fixture->manager->bed;
	const struct sm_stats *stats = &fixture->manager->sm->stats;

	fixture_ask(fixture, "drain leaf1:3");
	lab_counter_rise(bed->lab, testbed_port(bed, "leaf1:4"), LAB_SYMBOL_ERRORS, 100);
	run_for(bed, 5 * SECOND);

	struct sm_stats before = *stats;

	bed->lab->stats.sets = 0;
	describe(bed, "host2", "gpu17 mlx5_0");
	describe(bed, "leaf1", "rack9");
	run_for(bed, 100 * MSEC);
	for (size_t i = 0; i < ARRAY_SIZE(of_both); i++) {
		const char *answer = fixture_ask(fixture, "%s", of_both[i]);

		assert_has(answer, "gpu17");
		assert_has(answer, "rack9");
		assert_lacks(answer, "host2");
		assert_lacks(answer, "leaf1");
	}
	for (size_t i = 0; i < ARRAY_SIZE(of_switches); i++) {
		assert_has(fixture_ask(fixture, "%s", of_switches[i]), "rack9");
		assert_lacks(fixture->answer.data, "leaf1");
	}

	/* The status page draws its map again when this changes. */
	assert_has(fixture_ask(fixture, "--json status"), "\"switch_names_read\": 7");
	assert_int_equal(stats->convergences, before.convergences);
	assert_int_equal(bed->lab->stats.sets, 0);
	fixture_ask(fixture, "undrain rack9:3");
	fixture_close(fixture);
}

static void a_missing_cable_bears_the_new_names(UNUSED void **state)
{
	struct control_fixture *fixture = fixture_on(TREE, "");
	struct testbed *bed = fixture->manager->bed;
	char path[] = "/tmp/ibsm-cabling.XXXXXX";
	FILE *file = fdopen(mkstemp(path), "w");

	assert_non_null(file);
	fputs(fixture_ask(fixture, "topology"), file);
	fclose(file);
	fixture_write_config(fixture, text_label("[health]\nexpected_topology = %s\n", path).text);
	fixture_ask(fixture, "reload");
	lab_unplug(bed->lab, testbed_port(bed, "leaf1:1"));
	describe(bed, "leaf1", "rack9");
	run_for(bed, 2 * SECOND);
	unlink(path);
	assert_has(fixture_ask(fixture, "health"), "is in the saved topology");
	assert_has(fixture->answer.data, "rack9");
	assert_lacks(fixture->answer.data, "leaf1");
	fixture_close(fixture);
}

static void a_rule_follows_a_description(UNUSED void **state)
{
	struct control_fixture *fixture =
		fixture_on(TREE, "[class disks]\nsl = 3\n[rule servers]\nclass = disks\n"
				 "destination = \"oss1 HCA-1\"/1\n");

	assert_has(fixture_ask(fixture, "path host1 host2"), "sl|0\n");
	describe(fixture->manager->bed, "host2", "oss1 HCA-1");
	run_for(fixture->manager->bed, 100 * MSEC);
	assert_has(fixture_ask(fixture, "path host1 oss1"), "sl|3\n");
	fixture_close(fixture);
}

static void a_storm_of_names_costs_little_and_the_last_wins(UNUSED void **state)
{
	struct control_fixture *fixture =
		fixture_on(TREE, "[manager]\naudit_interval = 0\nsweep_interval = 0\n");
	struct testbed *bed = fixture->manager->bed;
	size_t log_length = fixture->manager->host->log.length;

	bed->lab->stats = (struct lab_stats){ 0 };
	for (unsigned i = 1; i <= 5000; i++) {
		describe(bed, "host2", text_label("name%u", i).text);
		run_for(bed, MSEC);
	}
	run_for(bed, 2 * SECOND);
	assert_true(bed->lab->stats.traps >= 5000);
	assert_in_range(bed->lab->stats.smps, 1, 30);
	assert_int_equal(fixture->manager->host->log.length, log_length);
	assert_has(fixture_ask(fixture, "topology"), "\"name5000\"");
	fixture_close(fixture);
}

/* It has no manager to send a trap to, from when it is found until it is set up. */
static void a_host_that_takes_its_name_as_it_boots(UNUSED void **state)
{
	struct control_fixture *fixture = fixture_on(TREE, "[manager]\naudit_interval = 0\n");
	struct testbed *bed = fixture->manager->bed;
	uint32_t host = testbed_node(bed, "host2"), port = testbed_port(bed, "host2");
	const struct fabric *known = &fixture->manager->sm->subnet.fabric;
	uint32_t node = map_get(&known->node_by_guid, bed->lab->fabric.nodes.at[host].guid);

	lab_power(bed->lab, host, false);
	testbed_settle(bed);
	describe(bed, "host2", "ConnectX");
	lab_power(bed->lab, host, true);
	for (usec_t end = bed->lab->now + MINUTE;
	     strcmp(known->nodes.at[node].description, "ConnectX") != 0;)
		assert_true(lab_step(bed->lab, end));
	assert_int_equal(bed->lab->ports[port].set.sm_lid, 0);
	describe(bed, "host2", "gpu17");
	run_for(bed, SECOND);
	assert_has(fixture_ask(fixture, "topology"), "\"gpu17\"");
	fixture_close(fixture);
}

static void a_noisy_port_is_named_and_hides_no_other(UNUSED void **state)
{
	struct control_fixture *fixture = fixture_on(TREE, "");
	struct testbed *bed = fixture->manager->bed;

	for (unsigned i = 0; i < 1000; i++) {
		lab_trap_bad_pkey(bed->lab, testbed_port(bed, "leaf1:2"), 77, 1, 0x8010);
		lab_trap(bed->lab, testbed_port(bed, "leaf1:3"), 129);
		run_for(bed, MSEC);
	}
	lab_trap_bad_pkey(bed->lab, testbed_port(bed, "leaf1:1"), 78, 1, 0x8010);
	lab_trap_bad_pkey(bed->lab, testbed_port(bed, "host5"), 79, 1, 0x8010);
	lab_trap(bed->lab, testbed_port(bed, "host5"), 258);
	lab_trap(bed->lab, testbed_port(bed, "leaf1:4"), 129);
	run_for(bed, SECOND);
	assert_int_equal(logged(fixture,
				"leaf1 port 2 dropped a packet with a wrong P_Key from LID 77; "
				"it is cabled to host3 port 1"),
			 1);
	assert_int_equal(logged(fixture, "leaf1 port 1 dropped a packet with a wrong P_Key"), 1);
	assert_int_equal(logged(fixture, "host5 port 1 dropped a packet with a wrong P_Key"), 1);
	assert_int_equal(logged(fixture, "host5 port 1 dropped a packet with a wrong Q_Key"), 1);
	assert_int_equal(logged(fixture, "leaf1 port 3 reports link integrity errors"), 1);
	assert_int_equal(logged(fixture, "leaf1 port 4 reports link integrity errors"), 1);

	/* One that goes on is heard less and less often: after 1, 3, 7 and 15 minutes. */
	for (unsigned i = 0; i < 20 * 6; i++) {
		lab_trap_bad_pkey(bed->lab, testbed_port(bed, "leaf1:2"), 77, 1, 0x8010);
		run_for(bed, 10 * SECOND);
	}
	assert_int_equal(logged(fixture, "leaf1 port 2 dropped"), 5);
	assert_int_equal(logged(fixture, "host3 port 1 (1005 similar messages were left out)"), 1);
	fixture_close(fixture);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_view_follows_a_description),
		cmocka_unit_test(a_missing_cable_bears_the_new_names),
		cmocka_unit_test(a_rule_follows_a_description),
		cmocka_unit_test(a_storm_of_names_costs_little_and_the_last_wins),
		cmocka_unit_test(a_host_that_takes_its_name_as_it_boots),
		cmocka_unit_test(a_noisy_port_is_named_and_hides_no_other),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
