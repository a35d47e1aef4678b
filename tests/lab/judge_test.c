/* Each check of the tables finds a fault that is planted for it. */
#include "tests/lab/ring.h"

#include "lab/flaws.h"

enum {
	SPARE_LID = 30
};

static void finds_a_loop_that_a_write_closes(void **state)
{
	struct ring *ring = *state;

	ring_bring_up(ring);
	ring_route(ring, 2, 4, -1);
	ring_claim(ring, "forwarding loop for LID 4, closed by a write");
	ring_judge(ring, "is on a forwarding loop for LID 4");
}

static void route_round(struct ring *ring)
{
	for (unsigned n = 0; n < RING_SIZE; n++)
		ring_route(ring, n, SPARE_LID, 1);
}

static void finds_a_brief_loop_that_a_link_closes(void **state)
{
	struct ring *ring = *state;

	ring_address(ring);
	route_round(ring);
	assert_int_equal(lab_violations(ring->lab), 0);
	ring_activate(ring);
	ring_route(ring, 0, SPARE_LID, 0);
	ring_claim(ring, "forwarding loop for LID 30, once a link went Active");
}

static void finds_a_loop_that_a_pulled_cable_ends(void **state)
{
	struct ring *ring = *state;

	ring_address(ring);
	route_round(ring);
	ring_activate(ring);
	lab_unplug(ring->lab, ring_port(ring, "sw1:2"));
	ring_claim(ring, "forwarding loop for LID 30");
}

static void finds_loops_in_blocks_never_written(void **state)
{
	struct ring *ring = *state;

	ring_bring_up(ring);
	for (unsigned n = 0; n < RING_SIZE; n++) {
		memset(ring->data, 0, sizeof(ring->data));
		mad_set_field(ring->data, 0, IB_SW_LINEAR_FDB_TOP_F, 200);
		ring_set(ring, text_label("sw%u", n).text, IB_ATTR_SWITCH_INFO, 0);
	}
	ring_claim(ring, "LinearFDBTop rose");
}

static void finds_an_interrupted_route(void **state)
{
	struct ring *ring = *state;

	ring_bring_up(ring);
	ring->lab->watch_routes = true;
	ring_route(ring, 0, 4, -1);
	assert_int_equal(lab_violations(ring->lab), 0);
	ring_route(ring, 1, 4, 0);
	ring_claim(ring, "the working route to LID 4 was interrupted");
	ring_judge(ring, "sends LID 4, of host3 port 1, to dead end 255");
}

static void finds_a_credit_loop(void **state)
{
	struct ring *ring = *state;
	struct error error;

	ring_bring_up(ring);
	ring_route(ring, 3, 1, 1);
	ring_route(ring, 2, 1, 1);
	ring_judge(ring, NULL);
	ring_route(ring, 3, 2, 1);
	ring_judge(ring, "is on a credit loop");
	assert_true(lab_judge(ring->lab, ring_port(ring, "host0"), LAB_ALLOW_CREDIT_LOOPS, &error));
}

static void set_group(struct ring *ring, const char *node, uint8_t ports)
{
	memset(ring->data, 0, sizeof(ring->data));
	ring->data[1] = ports;
	assert_int_equal(ring_set(ring, node, IB_ATTR_MULTICASTFORWTBL, 0), 0);
}

static void follows_multicast(void **state)
{
	struct ring *ring = *state;
	uint32_t sender = ring_port(ring, "host2");
	index_vec receivers = { 0 };

	ring_bring_up(ring);
	set_group(ring, "sw2", 1 << 1 | 1 << 3);
	set_group(ring, "sw3", 1 << 2 | 1 << 3);
	set_group(ring, "sw0", 1 << 2 | 1 << 3);
	set_group(ring, "sw1", 1 << 1 | 1 << 2);
	assert_true(lab_flood(ring->lab, sender, FIRST_MULTICAST_LID, &receivers));
	assert_int_equal(receivers.count, 1);
	assert_int_equal(receivers.at[0], ring_port(ring, "host1"));
	ring_judge(ring, "a credit loop that multicast closes");
	set_group(ring, "sw1", 1 << 2 | 1 << 3);
	assert_false(lab_flood(ring->lab, sender, FIRST_MULTICAST_LID, &receivers));
	vec_free(&receivers);
}

static void finds_ports_that_are_wrong(void **state)
{
	struct ring *ring = *state;

	ring_bring_up(ring);
	ring_change_port(ring, "host2", 1, IB_PORT_SMLID_F, 2);
	ring_judge(ring, "host2 port 1 has SM LID 2");
	ring_change_port(ring, "host2", 1, IB_PORT_LID_F, 1);
	ring_judge(ring, "shares LID 1");
	lab_silence(ring->lab, ring_node(ring, "host2"), true);
	ring_judge(ring, NULL);
	lab_unplug(ring->lab, ring_port(ring, "sw0:3"));
	ring_judge(ring, NULL);
	lab_plug(ring->lab, ring_port(ring, "sw0:3"));
	ring_judge(ring, "not Active");
}

static void a_rebooted_switch_forgets(void **state)
{
	struct ring *ring = *state;
	uint32_t node = ring_node(ring, "sw2");

	ring_bring_up(ring);
	assert_int_equal(lab_reach(ring->lab, ring_port(ring, "host0"), 4),
			 ring_port(ring, "host3"));
	lab_reboot(ring->lab, node, SECOND);
	lab_run(ring->lab, 2 * SECOND);
	assert_int_equal(lab_reach(ring->lab, ring_port(ring, "host0"), 4), NONE);
	assert_int_equal(lab_route(ring->lab, node, 4), LAB_NO_ROUTE);
	ring_judge(ring, "sw2 port 0 has LID 0");
}

static void a_flaw_turns_away_only_what_it_names(void **state)
{
	struct ring *ring = *state;

	lab_add_flaw(ring->lab, (struct lab_flaw){ .port = ring_port(ring, "sw1:1"),
						   .subject = LAB_PORT_INFO,
						   .methods = LAB_GETS,
						   .duration = SECOND,
						   .starts_when_met = true });
	lab_run(ring->lab, MINUTE);
	assert_int_equal(ring_get(ring, "sw1", IB_ATTR_PORT_INFO, 1), BAD_VALUE);
	assert_int_equal(ring_get(ring, "sw1", IB_ATTR_PORT_INFO, 2), 0);
	assert_int_equal(ring_get(ring, "sw1", IB_ATTR_SWITCH_INFO, 0), 0);
	lab_run(ring->lab, SECOND);
	assert_int_equal(ring_get(ring, "sw1", IB_ATTR_PORT_INFO, 1), 0);
}

static void a_flaw_excuses_only_its_own_link(void **state)
{
	struct ring *ring = *state;
	struct lab_flaw flaw = { .port = ring_port(ring, "sw1:1"),
				 .subject = LAB_PORT_INFO,
				 .duration = HOUR };

	ring_bring_up(ring);
	lab_flap(ring->lab, flaw.port, MSEC, 1);
	lab_run(ring->lab, SECOND);
	lab_add_flaw(ring->lab, flaw);
	ring_judge(ring, "not Active");
	flaw.duration = 0;
	lab_add_flaw(ring->lab, flaw);
	ring_judge(ring, NULL);
	lab_flap(ring->lab, ring_port(ring, "sw2:1"), MSEC, 1);
	lab_run(ring->lab, SECOND);
	ring_judge(ring, "not Active");
}

static void an_adapter_starts_with_the_permissive_lid(void **state)
{
	struct ring *ring = *state;
	uint8_t info[LAB_SMP_DATA_SIZE];

	lab_read(ring->lab, ring->lab->fabric.ports.at[ring_port(ring, "sw1:1")].peer,
		 IB_ATTR_PORT_INFO, 0, info);
	assert_int_equal(mad_get_field(info, 0, IB_PORT_LID_F), 65535);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RING_TEST(finds_a_loop_that_a_write_closes),
		RING_TEST(finds_a_brief_loop_that_a_link_closes),
		RING_TEST(finds_a_loop_that_a_pulled_cable_ends),
		RING_TEST(finds_loops_in_blocks_never_written),
		RING_TEST(finds_an_interrupted_route),
		RING_TEST(finds_a_credit_loop),
		RING_TEST(follows_multicast),
		RING_TEST(finds_ports_that_are_wrong),
		RING_TEST(a_rebooted_switch_forgets),
		RING_TEST(a_flaw_turns_away_only_what_it_names),
		RING_TEST(a_flaw_excuses_only_its_own_link),
		RING_TEST(an_adapter_starts_with_the_permissive_lid),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
