/* More partitions than there is room for, in P_Key tables or among the multicast LIDs. */
#include "tests/support/sa_fixture.h"
#include "tests/support/text_checks.h"

static struct buffer config_text;

/* Partitions p1 to pN, with the P_Keys 1 to N. It lasts until the next call. */
static const char *partitions(unsigned count, const char *members)
{
	buffer_truncate(&config_text, 0);
	buffer_puts(&config_text, "[partition default]\nfull = all\n");
	for (unsigned i = 1; i <= count; i++)
		buffer_printf(&config_text, "[partition p%u]\npkey = 0x%x\nfull = %s\n", i, i,
			      members);
	return config_text.data;
}

static struct lab_hardware *hardware_of(const char *name)
{
	return &fixture.lab->nodes[node_named(name)].hardware;
}

static bool holds(uint32_t port, uint16_t pkey)
{
	for (unsigned index = 0; index < 128; index++)
		if (lab_pkey(fixture.lab, port, index) == (0x8000 | pkey))
			return true;
	return false;
}

static uint16_t path_status(unsigned from, unsigned to, uint16_t pkey)
{
	struct test_request request =
		path_request(PATH_OF_IPOIB, guid_of(host(from)), guid_of(host(to)));

	put_be16(request.record + PR_PKEY, 0x8000 | pkey);
	return ask(host(from), request).status;
}

static uint16_t join_status(unsigned number, uint64_t mask, struct gid mgid)
{
	return ask(host(number), join_request(mask, guid_of(host(number)), mgid, JOIN_FULL)).status;
}

static bool can_join(unsigned number, uint16_t pkey)
{
	return !join_status(number, JOIN_OF_BROADCAST, broadcast_gid(0x8000 | pkey));
}

/* How many of the keys 1 to 'count' work. Each must be granted just if both ends hold it. */
static unsigned count_working(unsigned number, unsigned count)
{
	uint32_t port = host(number), switch_port = fixture.lab->fabric.ports.at[port].peer;
	unsigned working = 0;

	for (unsigned pkey = 1; pkey <= count; pkey++) {
		bool held = holds(port, pkey);

		assert_int_equal(holds(switch_port, pkey), held);
		assert_int_equal(!path_status(number, number, pkey), held);
		assert_int_equal(can_join(number, pkey), held);
		working += held;
	}
	return working;
}

static void a_host_has_only_what_its_switch_port_holds(UNUSED void **state)
{
	fixture_start(SMALL, partitions(40, "adapters"));
	assert_int_equal(count_working(2, 40), 31);
	assert_int_equal(path_status(2, 5, 31), 0);
	assert_int_equal(path_status(2, 5, 32), NO_RECORDS);
	assert_has(fixture.sm->alarm.text,
		   "8 host ports are in too many partitions: host0 port 1 (0x");
	assert_has(fixture.sm->alarm.text,
		   "needs 41 P_Keys, but leaf0 port 1 holds 32, which leaves out "
		   "p32, p33, p34, p35, p36, p37, p38, p39, p40; take it out of 9");

	fixture_reload("%s", partitions(31, "adapters"));
	assert_string_equal(fixture.sm->alarm.text, "");
	fixture_reload("%s[security]\nenforce_partitions = no\n", partitions(40, "adapters"));
	assert_string_equal(fixture.sm->alarm.text, "");
	assert_int_equal(path_status(2, 5, 40), 0);
	assert_true(can_join(2, 40));
}

static void a_switch_port_has_only_what_its_host_holds(UNUSED void **state)
{
	fixture_build(SMALL);
	hardware_of("host2")->pkey_capacity = 4;
	lab_power(fixture.lab, node_named("host2"), false);
	fixture_boot("%s", partitions(6, "adapters"));
	assert_string_equal(fixture.sm->alarm.text, "");

	lab_power(fixture.lab, node_named("host2"), true);
	fixture_settle();
	assert_int_equal(count_working(2, 6), 3);
	assert_has(fixture.sm->alarm.text, "host2 port 1 (0x");
	assert_has(fixture.sm->alarm.text, "but it holds 4, which leaves out p4, p5, p6;");

	/* Hosts get their names late. */
	lab_describe(fixture.lab, node_named("host2"), "gpu17", 5);
	fixture_settle();
	assert_has(fixture.sm->alarm.text, "gpu17 port 1");
	lab_power(fixture.lab, node_named("host2"), false);
	fixture_settle();
	assert_string_equal(fixture.sm->alarm.text, "");
}

static void a_host_moves_to_a_smaller_switch_and_back(UNUSED void **state)
{
	fixture_build(SMALL);

	uint32_t small = testbed_port(fixture.bed, "leaf3:1"),
		 large = testbed_port(fixture.bed, "leaf1:1");

	hardware_of("leaf3")->enforcement_capacity = 4;
	fixture_boot("%s", partitions(6, text_label("0x%" PRIx64, guid_of(host(2))).text));
	assert_int_equal(count_working(2, 6), 6);

	lab_connect(fixture.lab, host(2), small);
	lab_run(fixture.lab, MINUTE); /* for the lease of its M_Key */
	fixture_settle();
	assert_int_equal(count_working(2, 6), 3);
	assert_has(fixture.sm->alarm.text, "but leaf3 port 1 holds 4");

	lab_connect(fixture.lab, host(2), large);
	lab_run(fixture.lab, MINUTE);
	fixture_settle();
	assert_int_equal(count_working(2, 6), 6);
	assert_string_equal(fixture.sm->alarm.text, "");
}

/* The partition that is new comes first in the file, and a new master knows no history. */
static void keys_that_work_are_not_displaced(UNUSED void **state)
{
	fixture_start(SMALL, partitions(31, "adapters"));

	char *more =
		xasprintf("[partition new]\npkey = 0x100\nfull = adapters\n%s", config_text.data);

	fixture_reload("%s", more);
	assert_has(fixture.sm->alarm.text, "leaves out new;");
	fixture_replace_master(7, more);
	lab_run(fixture.lab, MINUTE); /* for the leases, since it was never told the cabling */
	fixture_settle();
	assert_int_equal(count_working(2, 31), 31);
	free(more);
}

/* From when the loss is known until it is mended. The host stays in its groups meanwhile. */
static void no_path_has_a_key_that_the_switch_port_has_lost(UNUSED void **state)
{
	fixture_start(SMALL, partitions(1, "adapters"));
	assert_true(can_join(2, 1));

	const struct map *ports = &fixture.sm->subnet.fabric.port_by_guid;
	struct traffic traffic = { .source = map_get(ports, guid_of(host(5))),
				   .destination = map_get(ports, guid_of(host(2))),
				   .pkey = 0x8001,
				   .names_pkey = true };
	struct sa_path path;
	struct error why;

	fixture.lab->ports[testbed_port(fixture.bed, "leaf1:1")].set.pkeys[1] = 0;
	sm_sweep(fixture.sm);
	for (usec_t end = fixture.lab->now + SECOND;
	     sa_find_path(fixture.sa, &traffic, &path, &why);)
		assert_true(lab_step(fixture.lab, end));
	assert_has(why.text, "the switch port of host2 port 1 drops it");
	fixture_settle();
	assert_int_equal(path_status(5, 2, 1), 0);
	assert_int_equal(sa_group_at(fixture.sa, 1)->members.count, 1);
}

static void build_with_mlids(uint16_t capacity)
{
	fixture_build(SMALL);
	vec_foreach(node, &fixture.lab->fabric.switches)
		fixture.lab->nodes[*node].hardware.mft_capacity = capacity;
}

static void the_file_leaves_the_hosts_their_reserve(UNUSED void **state)
{
	build_with_mlids(32);
	fixture_boot("%s", partitions(100, "0x1234"));
	fixture_reload("%s", config_text.data);
	assert_int_equal(fixture_stats().mlids, 28);
	assert_has(fixture.sm->alarm.text,
		   "no multicast LID is left for IPoIB in partition p100 and 72 more groups");
	assert_int_equal(fixture_logged("multicast"), 1);
	for (unsigned i = 1; i <= 4; i++)
		assert_int_equal(join_status(1, JOIN_OF_IPOIB, ipv4_group_gid(0xffff, i)), 0);

	fixture_reload("%s", partitions(20, "0x1234"));
	assert_string_equal(fixture.sm->alarm.text, "");
}

static void a_partition_gets_its_group_when_there_is_room(UNUSED void **state)
{
	build_with_mlids(32);
	fixture_boot("%s", partitions(26, "adapters"));
	must_join(host(1), ipv4_group_gid(0xffff, 1), JOIN_FULL);
	fixture_reload("%s", partitions(27, "adapters"));
	assert_has(fixture.sm->alarm.text, "IPoIB in partition p27:");
	assert_false(can_join(2, 27));

	must_leave(host(1), ipv4_group_gid(0xffff, 1), JOIN_FULL);
	fixture_settle();
	assert_true(can_join(2, 27));
	assert_string_equal(fixture.sm->alarm.text, "");
}

static void a_switch_with_too_few_mlids_arrives(UNUSED void **state)
{
	build_with_mlids(64);
	hardware_of("leaf3")->mft_capacity = 32;
	lab_power(fixture.lab, node_named("leaf3"), false);
	fixture_boot("%s", partitions(40, "0x1234"));
	assert_string_equal(fixture.sm->alarm.text, "");
	lab_power(fixture.lab, node_named("leaf3"), true);
	fixture_settle();
	assert_has(fixture.sm->alarm.text, "but some switch holds only 32");
}

static bool raise_another_alarm(UNUSED struct sm_observer *observer, struct error *alarm)
{
	error_set(alarm, "another observer is alarmed");
	return true;
}

static void a_lack_of_mlids_hides_no_other_alarm(UNUSED void **state)
{
	struct sm_observer other = { .is_alarmed = raise_another_alarm };

	fixture_build(SMALL);
	hardware_of("spine0")->mft_capacity = 8;
	fixture_boot("%s", partitions(20, "all"));
	assert_int_equal(fixture.sm->alarm.count, 1);

	sm_observe(fixture.sm, &other);
	sm_review_alarms(fixture.sm);
	fixture_settle();
	assert_int_equal(fixture.sm->alarm.count, 2);
	assert_has(fixture.sm->alarm.text, "another observer is alarmed");

	sm_unobserve(fixture.sm, &other);
	sm_review_alarms(fixture.sm);
	fixture_settle();
	assert_int_equal(fixture.sm->alarm.count, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(a_host_has_only_what_its_switch_port_holds),
		FIXTURE_TEST(a_switch_port_has_only_what_its_host_holds),
		FIXTURE_TEST(a_host_moves_to_a_smaller_switch_and_back),
		FIXTURE_TEST(keys_that_work_are_not_displaced),
		FIXTURE_TEST(no_path_has_a_key_that_the_switch_port_has_lost),
		FIXTURE_TEST(the_file_leaves_the_hosts_their_reserve),
		FIXTURE_TEST(a_partition_gets_its_group_when_there_is_room),
		FIXTURE_TEST(a_switch_with_too_few_mlids_arrives),
		FIXTURE_TEST(a_lack_of_mlids_hides_no_other_alarm),
	};
	int failed = cmocka_run_group_tests(tests, NULL, NULL);

	buffer_free(&config_text);
	return failed;
}
