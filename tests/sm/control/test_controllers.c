/* What a scheduler or a cloud controller relies on: terms of partitions, ports, logs and codes. */
#include <errno.h>

#include "tests/support/control_fixture.h"

#define CLOSED "[partition default]\nlimited = all\n"
#define STORAGE "[partition storage]\npkey = 0x10\nfull = " HOST4 "\nlimited = adapters\n"
#define CLASSES \
	"[class gold]\nsl = 2\n[class bulk]\nsl = 5\n[rule r]\nclass = bulk\nqos_class = 7\n"
#define HOST2 "0x0200c90300000009"
#define HOST3 "0x0200c9030000000d"
#define HOST4 "0x0200c90300000011"
#define LEAF1 "0x0200c90300000024"

static struct control_fixture *desk;
static struct testbed *bed;

static int set_up(UNUSED void **state)
{
	desk = fixture_on("fat2,radix=4", CLOSED STORAGE CLASSES);
	bed = desk->manager->bed;
	return 0;
}

static int tear_down(UNUSED void **state)
{
	fixture_close(desk);
	return 0;
}

static uint16_t first_key(const char *host)
{
	return lab_pkey(bed->lab, testbed_port(bed, host), 0);
}

static bool is_up(const char *port)
{
	return bed->lab->ports[testbed_port(bed, port)].state == LAB_ACTIVE;
}

static void assert_code(struct control_fixture *fixture, const char *command, const char *code)
{
	struct errand errand = { 0 };

	errand_start(&errand, fixture, text_label("--json %s", command).text);
	errand_wait(&errand, fixture);
	assert_has(errand.output.data, text_label("\"code\": \"%s\"", code).text);
	buffer_free(&errand.output);
}

static void index0_is_for_each_member(UNUSED void **state)
{
	fixture_ask(desk, "partition add red --pkey 0x20 " HOST2);
	lab_power(bed->lab, testbed_node(bed, "host3"), false);
	lab_run(bed->lab, SECOND);
	fixture_ask(desk, "member add red --index0 " HOST3);
	lab_power(bed->lab, testbed_node(bed, "host3"), true);
	fixture_restart(desk);
	assert_int_equal(first_key("host2"), 0x7fff);
	assert_int_equal(first_key("host3"), 0x8020);
}

static void a_partition_has_its_own_terms(UNUSED void **state)
{
	static const char path[] = "--json path host2 host3 --pkey 0x20";

	fixture_ask(desk, "partition add red --pkey 0x20 --mtu 1024 --rate 40G --class gold " HOST2
			  " " HOST3);
	fixture_restart(desk);
	assert_has(fixture_ask(desk, path), "\"sl\": 2");
	assert_has(fixture_ask(desk, path), "\"mtu\": 1024");
	assert_has(fixture_ask(desk, path), "\"rate_gbps\": 40");
	assert_has(fixture_ask(desk, "--json multicast ff12:401b:8020::ffff:ffff"), "\"sl\": 2");

	/* A rule chooses the SL, but the caps hold. */
	assert_has(fixture_ask(desk, "%s --qos-class 7", path), "\"sl\": 5");
	assert_has(fixture_ask(desk, "%s --qos-class 7", path), "\"mtu\": 1024");

	fixture_ask(desk, "partition set red --mtu none --sl 3");
	assert_has(fixture_ask(desk, path), "\"sl\": 3");
	assert_has(fixture_ask(desk, path), "\"sl_source\": \"partition\"");
	assert_has(fixture_ask(desk, path), "\"mtu\": 4096");
	assert_has(fixture_ask(desk, path), "\"rate_gbps\": 40");
	assert_has(fixture_refusal(desk, "partition set red --class tin"), "no [class tin]");
	assert_has(fixture_refusal(desk, "partition set storage --sl 1"), "change it there");
}

static void an_exclusive_member_belongs_to_no_other_tenant(UNUSED void **state)
{
	fixture_ask(desk, "partition add red --exclusive " HOST2);
	fixture_ask(desk, "member add red --exclusive " HOST2);
	assert_has(fixture_refusal(desk, "partition add blue --exclusive " HOST2), "partition red");
	assert_has(fixture_refusal(desk, "partition add blue --exclusive " LEAF1 "/1"),
		   "partition red");
	assert_has(fixture_refusal(desk, "partition add blue --exclusive " HOST4),
		   "partition storage");
	assert_lacks(fixture_ask(desk, "partitions"), "blue");
	fixture_ask(desk, "partition add blue " HOST2);
}

static void a_freed_key_rests_for_a_day(UNUSED void **state)
{
	assert_has(fixture_ask(desk, "partition add red"), "0x0001");
	fixture_ask(desk, "partition remove red");
	fixture_restart(desk);
	assert_has(fixture_ask(desk, "partition add blue"), "0x0002");
	manager_kill(desk->manager);
	lab_run(bed->lab, 25 * HOUR);
	fixture_restart(desk);
	assert_has(fixture_ask(desk, "partition add green"), "0x0001");
}

static void a_partition_that_would_isolate_nothing_is_refused(UNUSED void **state)
{
	desk = fixture_on("fat2,radix=4", "");
	assert_has(fixture_refusal(desk, "partition add red " HOST2), "limited = all");
	assert_has(fixture_refusal(desk, "partition add red " HOST2), "full = all");
	fixture_write_config(desk, "[partition default]\nfull = all\n");
	fixture_ask(desk, "reload");
	fixture_ask(desk, "partition add red " HOST2);

	/* What is stored stays in force, even under a file that says nothing. */
	fixture_write_config(desk, "");
	fixture_restart(desk);
	assert_has(fixture_ask(desk, "partitions red"), "host2 port 1");
}

static void a_disabled_port_stays_so(UNUSED void **state)
{
	struct control_fixture *standby = fixture_open(bed, "host7", CLOSED STORAGE CLASSES);

	lab_run(bed->lab, 5 * SECOND);
	assert_has(fixture_ask(standby, "port disable host2"), "leaf1 port 1");
	assert_false(is_up("host2"));
	manager_kill(desk->manager);
	lab_run(bed->lab, 5 * SECOND);
	lab_power(bed->lab, testbed_node(bed, "leaf1"), false);
	lab_run(bed->lab, SECOND);
	lab_power(bed->lab, testbed_node(bed, "leaf1"), true);
	for (usec_t end = bed->lab->now + 10 * SECOND; lab_step(bed->lab, end);)
		assert_false(is_up("host2"));
	assert_true(is_up("host3"));
	assert_has(fixture_ask(standby, "port list"), "leaf1 port 1");
	assert_has(fixture_refusal(standby, "port reset leaf1 1"), "is disabled");
	fixture_ask(standby, "port enable leaf1 1");
	testbed_settle(bed);
	assert_true(is_up("host2"));
	assert_has(fixture_ask(standby, "port list"), "No port");
}

static void only_a_link_that_can_be_spared_is_reset(UNUSED void **state)
{
	assert_has(fixture_refusal(desk, "port reset host0"), "own link");
	assert_has(fixture_refusal(desk, "port disable leaf1 3"), "drain");
	fixture_ask(desk, "port reset host2");
	testbed_settle(bed);
	assert_has(fixture_ask(desk, "events"), "link up: leaf1 port 1");
	assert_true(is_up("host2"));

	/* Either end names a trunk, also once it is down. */
	fixture_ask(desk, "drain leaf1 3");
	fixture_ask(desk, "port disable leaf1 3");
	assert_false(is_up("leaf1:3"));
	fixture_ask(desk, "port enable spine0 2");
	fixture_ask(desk, "undrain leaf1 3");
	testbed_settle(bed);
	assert_true(is_up("leaf1:3"));
}

static void the_log_says_who_changed_what(UNUSED void **state)
{
	struct errand errand = { .caller.who = text_label("uid 7 (pid 8)") };

	fixture_ask(desk, "partition add red --pkey 0x20 " HOST2 " " HOST3);
	errand_start(&errand, desk, "member add red --membership limited " HOST2);
	errand_wait(&errand, desk);
	buffer_free(&errand.output);

	const char *log = fixture_ask(desk, "events");

	assert_has(log, "member add red, as uid 7 (pid 8) asked");
	assert_has(log, "removed: member red 0x0020 " HOST2 " full\n");
	assert_has(log, "added: member red 0x0020 " HOST2 " limited\n");

	fixture_write_config(desk, CLOSED STORAGE
			     "[security]\nsa_key = 0x5ec2e7\n[subnet]\nmtu = 2048\n");
	fixture_ask(desk, "reload");
	log = fixture_ask(desk, "events");
	assert_has(log, "removed: [class gold] sl = 2; ");
	assert_has(log, "added: [security] sa_key = (hidden); [subnet] mtu = 2048\n");
	assert_lacks(log, "5ec2e7");
	assert_lacks(log, "limited = all");
}

static void errors_have_codes(UNUSED void **state)
{
	struct control_fixture *standby = fixture_open(bed, "host7", CLOSED STORAGE CLASSES);

	lab_run(bed->lab, 5 * SECOND);
	assert_code(desk, "member add red " HOST2, "not-found");
	assert_code(desk, "partition add red nonsense", "invalid");
	assert_code(desk, "partition add red --mtu 7", "invalid");
	assert_code(desk, "partition add red --pkey 0x10", "conflict");
	assert_code(desk, "drain leaf1 1", "conflict");
	assert_code(standby, "links", "not-master");
	assert_code(standby, "partition remove red", "not-found");
	desk->manager->host->disk_error = ENOSPC;
	assert_code(desk, "partition add red", "not-stored");
}

#define DESK_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		DESK_TEST(index0_is_for_each_member),
		DESK_TEST(a_partition_has_its_own_terms),
		DESK_TEST(an_exclusive_member_belongs_to_no_other_tenant),
		DESK_TEST(a_freed_key_rests_for_a_day),
		cmocka_unit_test_teardown(a_partition_that_would_isolate_nothing_is_refused,
					  tear_down),
		DESK_TEST(a_disabled_port_stays_so),
		DESK_TEST(only_a_link_that_can_be_spared_is_reset),
		DESK_TEST(the_log_says_who_changed_what),
		DESK_TEST(errors_have_codes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
