/* Each check of the tables finds a fault that is planted for it. */
#include "tests/support/lab_fixture.h"

#include "lab/device/flaws.h"

enum {
	SPARE_LID = 30
};

static void finds_a_loop_that_a_write_closes(void **state)
{
	struct lab_fixture *fixture = *state;

	fixture_bring_up(fixture);
	fixture_route(fixture, 2, 4, -1);
	fixture_claim(fixture, "forwarding loop for LID 4, closed by a write");
	fixture_judge(fixture, "is on a forwarding loop for LID 4");
}

static void route_round(struct lab_fixture *fixture)
{
	for (unsigned n = 0; n < RING_SIZE; n++)
		fixture_route(fixture, n, SPARE_LID, 1);
}

static void finds_a_brief_loop_that_a_link_closes(void **state)
{
	struct lab_fixture *fixture = *state;

	fixture_address(fixture);
	route_round(fixture);
	assert_int_equal(lab_violations(fixture->lab), 0);
	fixture_activate(fixture);
	fixture_route(fixture, 0, SPARE_LID, 0);
	fixture_claim(fixture, "forwarding loop for LID 30, once a link went Active");
}

static void finds_a_loop_that_a_pulled_cable_ends(void **state)
{
	struct lab_fixture *fixture = *state;

	fixture_address(fixture);
	route_round(fixture);
	fixture_activate(fixture);
	lab_unplug(fixture->lab, fixture_port(fixture, "sw1:2"));
	fixture_claim(fixture, "forwarding loop for LID 30");
}

static void finds_loops_in_blocks_never_written(void **state)
{
	struct lab_fixture *fixture = *state;

	fixture_bring_up(fixture);
	for (unsigned n = 0; n < RING_SIZE; n++) {
		memset(fixture->data, 0, sizeof(fixture->data));
		mad_set_field(fixture->data, 0, IB_SW_LINEAR_FDB_TOP_F, 200);
		fixture_set(fixture, text_label("sw%u", n).text, IB_ATTR_SWITCH_INFO, 0);
	}
	fixture_claim(fixture, "LinearFDBTop rose");
}

static void finds_an_interrupted_route(void **state)
{
	struct lab_fixture *fixture = *state;

	fixture_bring_up(fixture);
	fixture->lab->watch_routes = LAB_WATCH_ALL;
	fixture_route(fixture, 0, 4, -1);
	assert_int_equal(lab_violations(fixture->lab), 0);
	fixture_route(fixture, 1, 4, 0);
	fixture_claim(fixture, "the working route to LID 4 was interrupted");
	fixture_judge(fixture, "sends LID 4, of host3 port 1, to dead end 255");
}

static void finds_a_credit_loop(void **state)
{
	struct lab_fixture *fixture = *state;
	struct error error;

	fixture_bring_up(fixture);
	fixture_route(fixture, 3, 1, 1);
	fixture_route(fixture, 2, 1, 1);
	fixture_judge(fixture, NULL);
	assert_int_equal(lab_violations(fixture->lab), 0);
	fixture_route(fixture, 3, 2, 1);
	fixture_claim(fixture, "credit loop of 4 links, closed by a write");
	fixture_judge(fixture, "is on a credit loop");
	assert_true(lab_judge(fixture->lab, fixture_port(fixture, "host0"), LAB_ALLOW_CREDIT_LOOPS,
			      &error));
}

static void set_group(struct lab_fixture *fixture, const char *node, uint8_t ports)
{
	memset(fixture->data, 0, sizeof(fixture->data));
	fixture->data[1] = ports;
	assert_int_equal(fixture_set(fixture, node, IB_ATTR_MULTICASTFORWTBL, 0), 0);
}

static void follows_multicast(void **state)
{
	struct lab_fixture *fixture = *state;
	uint32_t sender = fixture_port(fixture, "host2");
	index_vec receivers = { 0 };

	fixture_bring_up(fixture);
	set_group(fixture, "sw2", 1 << 1 | 1 << 3);
	set_group(fixture, "sw3", 1 << 2 | 1 << 3);
	set_group(fixture, "sw0", 1 << 2 | 1 << 3);
	set_group(fixture, "sw1", 1 << 1 | 1 << 2);
	fixture_claim(fixture, "credit loop of 4 links, closed by a multicast write");
	assert_true(lab_flood(fixture->lab, sender, FIRST_MULTICAST_LID, &receivers));
	assert_int_equal(receivers.count, 1);
	assert_int_equal(receivers.at[0], fixture_port(fixture, "host1"));
	fixture_judge(fixture, "a credit loop that multicast closes");
	set_group(fixture, "sw1", 1 << 2 | 1 << 3);
	assert_false(lab_flood(fixture->lab, sender, FIRST_MULTICAST_LID, &receivers));
	vec_free(&receivers);
}

static void finds_ports_that_are_wrong(void **state)
{
	struct lab_fixture *fixture = *state;

	fixture_bring_up(fixture);
	fixture_change_port(fixture, "host2", 1, IB_PORT_SMLID_F, 2);
	fixture_judge(fixture, "host2 port 1 has SM LID 2");
	fixture_change_port(fixture, "host2", 1, IB_PORT_LID_F, 1);
	fixture_judge(fixture, "shares LID 1");
	lab_silence(fixture->lab, fixture_node(fixture, "host2"), true);
	fixture_judge(fixture, NULL);
	lab_unplug(fixture->lab, fixture_port(fixture, "sw0:3"));
	fixture_judge(fixture, NULL);
	lab_plug(fixture->lab, fixture_port(fixture, "sw0:3"));
	fixture_judge(fixture, "not Active");
}

static void a_rebooted_switch_forgets(void **state)
{
	struct lab_fixture *fixture = *state;
	uint32_t node = fixture_node(fixture, "sw2");

	fixture_bring_up(fixture);
	assert_int_equal(lab_reach(fixture->lab, fixture_port(fixture, "host0"), 4),
			 fixture_port(fixture, "host3"));
	lab_reboot(fixture->lab, node, SECOND);
	lab_run(fixture->lab, 2 * SECOND);
	assert_int_equal(lab_reach(fixture->lab, fixture_port(fixture, "host0"), 4), NONE);
	assert_int_equal(lab_route(fixture->lab, node, 4), LAB_NO_ROUTE);
	fixture_judge(fixture, "sw2 port 0 has LID 0");
}

static void a_flaw_turns_away_only_what_it_names(void **state)
{
	struct lab_fixture *fixture = *state;

	lab_add_flaw(fixture->lab, (struct lab_flaw){ .port = fixture_port(fixture, "sw1:1"),
						      .subject = LAB_PORT_INFO,
						      .methods = LAB_GETS,
						      .duration = SECOND,
						      .starts_when_met = true });
	lab_run(fixture->lab, MINUTE);
	assert_int_equal(fixture_get(fixture, "sw1", IB_ATTR_PORT_INFO, 1), BAD_VALUE);
	assert_int_equal(fixture_get(fixture, "sw1", IB_ATTR_PORT_INFO, 2), 0);
	assert_int_equal(fixture_get(fixture, "sw1", IB_ATTR_SWITCH_INFO, 0), 0);
	lab_run(fixture->lab, SECOND);
	assert_int_equal(fixture_get(fixture, "sw1", IB_ATTR_PORT_INFO, 1), 0);
}

static void a_flaw_excuses_only_its_own_link(void **state)
{
	struct lab_fixture *fixture = *state;
	struct lab_flaw flaw = { .port = fixture_port(fixture, "sw1:1"),
				 .subject = LAB_PORT_INFO,
				 .duration = HOUR };

	fixture_bring_up(fixture);
	lab_flap(fixture->lab, flaw.port, MSEC, 1);
	lab_run(fixture->lab, SECOND);
	lab_add_flaw(fixture->lab, flaw);
	fixture_judge(fixture, "not Active");
	flaw.duration = 0;
	lab_add_flaw(fixture->lab, flaw);
	fixture_judge(fixture, NULL);
	lab_flap(fixture->lab, fixture_port(fixture, "sw2:1"), MSEC, 1);
	lab_run(fixture->lab, SECOND);
	fixture_judge(fixture, "not Active");
}

static void an_adapter_starts_with_the_permissive_lid(void **state)
{
	struct lab_fixture *fixture = *state;
	uint8_t info[LAB_SMP_DATA_SIZE];

	lab_read(fixture->lab, fixture->lab->fabric.ports.at[fixture_port(fixture, "sw1:1")].peer,
		 IB_ATTR_PORT_INFO, 0, info);
	assert_int_equal(mad_get_field(info, 0, IB_PORT_LID_F), 65535);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(finds_a_loop_that_a_write_closes),
		FIXTURE_TEST(finds_a_brief_loop_that_a_link_closes),
		FIXTURE_TEST(finds_a_loop_that_a_pulled_cable_ends),
		FIXTURE_TEST(finds_loops_in_blocks_never_written),
		FIXTURE_TEST(finds_an_interrupted_route),
		FIXTURE_TEST(finds_a_credit_loop),
		FIXTURE_TEST(follows_multicast),
		FIXTURE_TEST(finds_ports_that_are_wrong),
		FIXTURE_TEST(a_rebooted_switch_forgets),
		FIXTURE_TEST(a_flaw_turns_away_only_what_it_names),
		FIXTURE_TEST(a_flaw_excuses_only_its_own_link),
		FIXTURE_TEST(an_adapter_starts_with_the_permissive_lid),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
