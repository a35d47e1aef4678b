/* Partitions and traffic classes that the fabric cannot give as they are written. */
#include "tests/control/desk.h"

/* leaf0 to leaf3, each with hosts on ports 1 and 2, and spine0 and spine1 on 3 and 4. */
#define TREE "fat2,radix=4"

static uint64_t node_guid(const struct desk *desk, const char *name)
{
	struct testbed *bed = desk->manager->bed;

	return bed->lab->fabric.nodes.at[testbed_node(bed, name)].guid;
}

static void a_trunk_is_no_member(UNUSED void **state)
{
	struct desk *desk = desk_on(TREE, "");
	uint64_t leaf = node_guid(desk, "leaf1");

	assert_has(desk_refusal(desk, "partition add job 0x%" PRIx64 "/1-3", leaf),
		   "/3 is a trunk to spine0 port 2");
	assert_lacks(desk_ask(desk, "partitions"), "job");
	desk_ask(desk, "partition add job 0x%" PRIx64 "/1-2", leaf);
	assert_has(desk_refusal(desk, "member add job 0x%" PRIx64 "/4", leaf), "is a trunk");
	desk_close(desk);
}

static void members_that_match_nothing_are_shown(UNUSED void **state)
{
	struct desk *desk = desk_on(TREE, "");
	struct testbed *bed = desk->manager->bed;
	uint64_t leaf = node_guid(desk, "leaf1");

	desk_write_config(
		desk,
		text_label("[partition job]\npkey = 0x9\nfull = routers, 0x%" PRIx64 "/1-3\n", leaf)
			.text);
	desk_ask(desk, "reload");
	lab_unplug(bed->lab, testbed_port(bed, "leaf1:2"));
	testbed_settle(bed);
	desk_ask(desk, "member add job 0xdead/7 0xbeef");

	const char *answer = desk_ask(desk, "partitions job");

	assert_has(answer, "/1|full|file|yes|-");
	assert_has(answer, "/2|full|file|no|has no link");
	assert_has(answer, "/3|full|file|no|is a trunk to spine0 port 2");
	assert_has(answer, "routers|full|file|no|");
	assert_has(answer, "dead/7|full|run-time|no|is on no switch of this subnet");
	assert_has(answer, "beef|full|run-time|no|is no port of this subnet");
	assert_has(desk_ask(desk, "--json partitions job"),
		   "\"matches\": false, \"why_not\": \"is on no switch of this subnet\"");
	assert_has(desk_ask(desk, "--json partitions"), "\"unmatched_members\": 5");
	desk_close(desk);
}

static void unnamed_sls_are_shown(UNUSED void **state)
{
	struct desk *desk = desk_on(TREE, "[class nccl]\nsl = 3\nshare = 70%\n"
					  "[class storage]\nsl = 1\nshare = 30%\n");

	assert_has(desk_ask(desk, "qos host1"), "1|0,2,4,5,6,7,8,9,10,11,12,13,14,15|0|storage\n");
	assert_has(desk->answer.data, "shares the lane of class storage");
	assert_has(desk_ask(desk, "--json qos"), "\"lane\": 0, \"travel_with\": \"storage\"");

	desk_write_config(desk, "[class storage]\nsl = 1\nshare = 30%\n");
	desk_ask(desk, "reload");
	assert_has(desk_ask(desk, "qos host1"), "1|2,3,4,5,6,7,8,9,10,11,12,13,14,15|0|default\n");
	desk_close(desk);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_trunk_is_no_member),
		cmocka_unit_test(members_that_match_nothing_are_shown),
		cmocka_unit_test(unnamed_sls_are_shown),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
