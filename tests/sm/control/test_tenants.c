/* Partitions and traffic classes that the fabric cannot give as they are written. */
#include "tests/support/control_fixture.h"

#define OPEN "[partition default]\nfull = all\n"

/* leaf0 to leaf3, each with hosts on ports 1 and 2, and spine0 and spine1 on 3 and 4. */
#define TREE "fat2,radix=4"

static uint64_t node_guid(const struct control_fixture *fixture, const char *name)
{
	struct testbed *bed = fixture->manager->bed;

	return bed->lab->fabric.nodes.at[testbed_node(bed, name)].guid;
}

static void a_trunk_is_no_member(UNUSED void **state)
{
	struct control_fixture *fixture = fixture_on(TREE, OPEN);
	uint64_t leaf = node_guid(fixture, "leaf1");

	assert_has(fixture_refusal(fixture, "partition add job 0x%" PRIx64 "/1-3", leaf),
		   "/3 is a trunk to spine0 port 2");
	assert_lacks(fixture_ask(fixture, "partitions"), "job");
	fixture_ask(fixture, "partition add job 0x%" PRIx64 "/1-2", leaf);
	assert_has(fixture_refusal(fixture, "member add job 0x%" PRIx64 "/4", leaf), "is a trunk");
	fixture_close(fixture);
}

static void members_that_match_nothing_are_shown(UNUSED void **state)
{
	struct control_fixture *fixture = fixture_on(TREE, OPEN);
	struct testbed *bed = fixture->manager->bed;
	uint64_t leaf = node_guid(fixture, "leaf1");

	fixture_write_config(
		fixture,
		text_label("[partition job]\npkey = 0x9\nfull = routers, 0x%" PRIx64 "/1-3\n", leaf)
			.text);
	fixture_ask(fixture, "reload");
	lab_unplug(bed->lab, testbed_port(bed, "leaf1:2"));
	testbed_settle(bed);
	assert_has(fixture_ask(fixture, "member add job 0xdead/7 0xbeef"),
		   "dead/7|is on no switch of this subnet");
	assert_has(fixture_ask(fixture, "--json member add job 0xbeef"),
		   "{\"unmatched_member\": \"0x000000000000beef\"");

	const char *answer = fixture_ask(fixture, "partitions job");

	assert_has(answer, "/1|full|file|yes|-");
	assert_has(answer, "/2|full|file|no|has no link");
	assert_has(answer, "/3|full|file|no|is a trunk to spine0 port 2");
	assert_has(answer, "routers|full|file|no|");
	assert_has(answer, "dead/7|full|run-time|no|is on no switch of this subnet");
	assert_has(answer, "beef|full|run-time|no|is no port of this subnet");
	assert_has(fixture_ask(fixture, "--json partitions job"),
		   "\"matches\": false, \"why_not\": \"is on no switch of this subnet\"");
	assert_has(fixture_ask(fixture, "--json partitions"), "\"unmatched_members\": 5");
	fixture_close(fixture);
}

/* Runs a command that must fail, and must have changed nothing on the disk or in the fabric. */
static const char *refused_whole(struct control_fixture *fixture, const char *command)
{
	struct lab *lab = fixture->manager->bed->lab;
	const struct buffer *file = lab_host_file(fixture->manager->host, "partitions");
	char *stored = xstrdup(file ? buffer_text(file) : "");
	char *listed = xstrdup(fixture_ask(fixture, "partitions"));
	uint64_t sets = lab->stats.sets;

	fixture_refusal(fixture, "%s", command);
	testbed_settle(fixture->manager->bed);
	file = lab_host_file(fixture->manager->host, "partitions");
	assert_string_equal(file ? buffer_text(file) : "", stored);
	assert_string_equal(fixture_ask(fixture, "partitions"), listed);
	assert_int_equal(lab->stats.sets, sets);
	free(stored);
	free(listed);
	return fixture_refusal(fixture, "%s", command);
}

static void a_key_too_many_is_refused(UNUSED void **state)
{
	struct control_fixture *fixture = fixture_on(TREE, OPEN);
	struct label cable = text_label("0x%" PRIx64 "/1", node_guid(fixture, "leaf1"));

	for (unsigned i = 1; i <= 31; i++)
		fixture_ask(fixture, "partition add p%u %s", i, cable.text);
	assert_has(refused_whole(fixture, "partition add more adapters"),
		   "needs 33 P_Keys, but leaf1 port 1 holds 32, which leaves out more");
	assert_has(fixture->answer.data, "host2 port 1");
	fixture_ask(fixture, "partition add more");
	refused_whole(fixture, text_label("member add more %s", cable.text).text);
	refused_whole(fixture, text_label("member add p1 %s --membership both", cable.text).text);

	fixture_ask(fixture, "member remove p7 %s", cable.text);
	fixture_ask(fixture, "member add more %s", cable.text);
	assert_string_equal(fixture->manager->sm->alarm.text, "");
	fixture_close(fixture);
}

/* The file's trouble is no reason to refuse a change that adds nothing to it. */
static void a_host_that_overflows_holds_up_no_other(UNUSED void **state)
{
	struct testbed *bed = fixture_testbed(TREE);

	bed->lab->nodes[testbed_node(bed, "host2")].hardware.pkey_capacity = 1;

	struct control_fixture *fixture =
		fixture_open(bed, "host0", "[partition a]\npkey = 0x1\nfull = adapters\n");

	testbed_settle(bed);
	assert_has(fixture_ask(fixture, "status"), "leaves out a; take it out of 1 partition");
	assert_has(fixture_refusal(fixture, "path host2 host3 --pkey 0x1"),
		   "host2 port 1 is no member");
	fixture_ask(fixture, "partition add b 0x%" PRIx64 "/2", node_guid(fixture, "leaf1"));
	refused_whole(fixture, "member add b adapters");
	fixture_close(fixture);
}

static void a_host_that_comes_while_a_change_is_stored_is_reported(UNUSED void **state)
{
	struct testbed *bed = fixture_testbed(TREE);
	uint32_t host = testbed_node(bed, "host2");
	struct errand errand = { 0 };

	bed->lab->nodes[host].hardware.pkey_capacity = 1;
	lab_power(bed->lab, host, false);

	struct control_fixture *fixture = fixture_open(bed, "host0", OPEN);

	testbed_settle(bed);
	fixture->manager->host->job_time = SECOND;
	errand_start(&errand, fixture, "partition add job adapters");
	lab_run(bed->lab, MSEC);
	lab_power(bed->lab, host, true);
	errand_wait(&errand, fixture);
	assert_has(errand.failure.text, "stored, but host2 port 1 has not taken the key");
	buffer_free(&errand.output);
	fixture_close(fixture);
}

/* It would be accepted unchecked if it were judged at once. */
static void a_new_master_looks_before_it_accepts(UNUSED void **state)
{
	struct testbed *bed = fixture_testbed(TREE);

	bed->lab->nodes[testbed_node(bed, "host2")].hardware.pkey_capacity = 1;

	struct control_fixture *fixture = fixture_open(bed, "host0", OPEN);

	assert_has(fixture_refusal(fixture, "partition add job adapters"), "nothing has changed");
	fixture_close(fixture);
}

static void a_partition_with_no_mlid_is_refused(UNUSED void **state)
{
	struct testbed *bed = fixture_testbed(TREE);

	bed->lab->nodes[testbed_node(bed, "spine1")].hardware.mft_capacity = 32;

	struct control_fixture *fixture = fixture_open(bed, "host0", OPEN);

	testbed_settle(bed);
	for (unsigned i = 1; i <= 27; i++)
		fixture_ask(fixture, "partition add p%u", i);
	assert_has(refused_whole(fixture, "partition add more"),
		   "no multicast LID is left for IPoIB in partition more");
	fixture_ask(fixture, "partition add quiet --no-ipoib");
	fixture_ask(fixture, "partition remove p3");
	fixture_ask(fixture, "partition add more");
	assert_string_equal(fixture->manager->sm->alarm.text, "");
	fixture_close(fixture);
}

static void unnamed_sls_are_shown(UNUSED void **state)
{
	struct control_fixture *fixture =
		fixture_on(TREE, OPEN "[class nccl]\nsl = 3\nshare = 70%\n"
				      "[class storage]\nsl = 1\nshare = 30%\n");

	assert_has(fixture_ask(fixture, "qos host1"),
		   "1|0,2,4,5,6,7,8,9,10,11,12,13,14,15|0|storage\n");
	assert_has(fixture->answer.data, "shares the lane of class storage");
	assert_has(fixture_ask(fixture, "events"), "QoS: no class has SL 0");
	fixture_ask(fixture, "partition add job");
	assert_lacks(strstr(fixture_ask(fixture, "events"), "QoS: no class") + 1, "QoS: no class");
	assert_has(fixture_ask(fixture, "--json qos"), "\"lane\": 0, \"travel_with\": \"storage\"");

	fixture_write_config(fixture, "[class storage]\nsl = 1\nshare = 30%\n");
	fixture_ask(fixture, "reload");
	assert_has(fixture_ask(fixture, "qos host1"),
		   "1|2,3,4,5,6,7,8,9,10,11,12,13,14,15|0|default\n");
	fixture_close(fixture);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_trunk_is_no_member),
		cmocka_unit_test(members_that_match_nothing_are_shown),
		cmocka_unit_test(a_key_too_many_is_refused),
		cmocka_unit_test(a_host_that_overflows_holds_up_no_other),
		cmocka_unit_test(a_host_that_comes_while_a_change_is_stored_is_reported),
		cmocka_unit_test(a_new_master_looks_before_it_accepts),
		cmocka_unit_test(a_partition_with_no_mlid_is_refused),
		cmocka_unit_test(unnamed_sls_are_shown),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
