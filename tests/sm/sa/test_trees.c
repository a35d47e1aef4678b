/* Multicast trees on the switches: through faults, loss and a change of master. */
#include "lab/device/flaws.h"
#include "sm/multicast/trees.h"
#include "tests/support/sa_fixture.h"

#define BROADCAST broadcast_gid(0xffff)
#define GROUP(number) ipv4_group_gid(0xffff, number)

/* Sets of hosts are masks, with a bit for each by its number. */
#define FIRST_IN(hosts) __builtin_ctzll(hosts)

static uint16_t join_all(uint64_t hosts, struct gid mgid)
{
	uint16_t mlid = 0;

	for (; hosts; hosts &= hosts - 1)
		mlid = must_join(host(FIRST_IN(hosts)), mgid, JOIN_FULL);
	return mlid;
}

static void assert_all_reach_all(uint64_t hosts, uint16_t mlid)
{
	for (uint64_t left = hosts; left; left &= left - 1)
		assert_int_equal(flood(host(FIRST_IN(left)), mlid), hosts & ~(left & -left));
}

static void post_join(unsigned number, struct gid mgid)
{
	post(client_of(host(number)), join_request(JOIN_OF_IPOIB, guid_of(host(number)), mgid, 1));
}

/* A trunk that carries the MLID; 'skip' says which. */
static uint32_t trunk_of_tree(uint16_t mlid, unsigned skip)
{
	const struct fabric *fabric = &fixture.lab->fabric;

	for (;;) {
		unsigned before = skip;

		for (uint32_t port = 0; port < fabric->ports.count; port++)
			if (fabric_is_trunk(fabric, port) &&
			    lab_multicast_route(fixture.lab, fabric->ports.at[port].node, mlid,
						fabric->ports.at[port].number) &&
			    !skip--)
				return port;
		assert_int_not_equal(skip, before);
	}
}

/* Runs the lab, and after each multicast write lets 'check' look at the tables. */
static void run_checking(usec_t duration, void (*check)(uint64_t hosts, uint16_t mlid),
			 uint64_t hosts, uint16_t mlid)
{
	usec_t deadline = fixture.lab->now + duration;

	for (uint64_t writes = fixture.lab->stats.mft_writes; lab_step(fixture.lab, deadline);
	     writes = fixture.lab->stats.mft_writes)
		if (fixture.lab->stats.mft_writes != writes)
			check(hosts, mlid);
}

static void assert_no_loop(uint64_t hosts, uint16_t mlid)
{
	for (; hosts; hosts &= hosts - 1)
		flood(host(FIRST_IN(hosts)), mlid);
}

static struct {
	struct transport real;
	uint32_t node;
} deaf;

static uint32_t end_of_path(const uint8_t *smp)
{
	const struct fabric *fabric = &fixture.lab->fabric;
	uint32_t node = fabric->ports.at[fixture.host->port].node;

	for (unsigned hop = 1; hop <= smp[7]; hop++)
		node = fabric->ports
			       .at[fabric->ports.at[fabric_port(fabric, node, smp[128 + hop])].peer]
			       .node;
	return node;
}

static int drop_multicast_smps(struct transport *transport, const struct mad_packet *packet,
			       usec_t timeout, unsigned retries)
{
	const uint8_t *mad = packet->mad;

	if (mad[1] == UMAD_CLASS_SUBN_DIRECTED_ROUTE &&
	    get_be16(mad + 16) == UMAD_SM_ATTR_MCAST_FT && end_of_path(mad) == deaf.node)
		return 0;
	return deaf.real.send(transport, packet, timeout, retries);
}

/* Loses every SMP for this switch's multicast table, and no other. */
static void ignore_multicast_writes(uint32_t node)
{
	if (fixture.sm->transport->send != drop_multicast_smps)
		deaf.real = *fixture.sm->transport;
	fixture.sm->transport->send = drop_multicast_smps;
	deaf.node = node;
}

static void writes_only_what_differs(UNUSED void **state)
{
	fixture_start(SMALL, "");
	assert_int_equal(fixture.lab->stats.mft_writes, 0);
	join_all(0x46, BROADCAST);
	fixture.lab->stats.sets = 0;
	join_all(0x46, BROADCAST);
	sm_sweep(fixture.sm);
	fixture_reload("%s", "");
	assert_int_equal(fixture.lab->stats.sets, 0);
	join_all(0x80, BROADCAST);
	assert_int_equal(fixture.lab->stats.sets, 1);
	must_leave(host(7), BROADCAST, JOIN_FULL);
	assert_int_equal(fixture.lab->stats.sets, 2);
}

static void the_audit_mends_a_table(UNUSED void **state)
{
	fixture_start(SMALL, "");

	uint16_t mlid = join_all(0x46, BROADCAST);
	const struct node *node = fabric_node_of(&fixture.lab->fabric, trunk_of_tree(mlid, 0));

	fixture.lab->switches[node->switch_index].mft[mlid - FIRST_MULTICAST_LID] = 0;
	assert_int_not_equal(flood(host(1), mlid), 0x44);
	lab_run(fixture.lab, 12 * MINUTE);
	assert_all_reach_all(0x46, mlid);
}

static void joins_are_batched_and_answered_last(UNUSED void **state)
{
	fixture_start("fat2,radix=16,leaves=4", "");
	join_all(1, BROADCAST);

	uint64_t convergences = fixture.sm->stats.convergences;

	fixture.lab->stats.mft_writes = 0;
	for (unsigned number = 1; number < 32; number++)
		post_join(number, BROADCAST);
	for (unsigned number = 31; number; number--) {
		assert_int_equal(collect(client_of(host(number)), SECOND).status, 0);
		assert_true(flood(host(0), 0xc000) >> number & 1);
	}
	assert_in_range(fixture.lab->stats.mft_writes, 5, 20);
	assert_int_equal(fixture.sm->stats.convergences, convergences);

	/* The first group of a block must wait for MulticastFDBTop too. */
	for (unsigned number = 0; number < 40; number++) {
		uint16_t mlid = join_all(1 << 30, GROUP(number));

		assert_int_equal(flood(host(29), mlid), 1 << 30);
	}
}

static void the_largest_switches(UNUSED void **state)
{
	uint64_t hosts = 1 | 1 << 14 | 1 << 15 | 1 << 16 | UINT64_C(1) << 63;
	index_vec receivers = { 0 };

	fixture_start("fat2,radix=254,leaves=2,down=252,spines=2", "");
	join_all(hosts, BROADCAST);
	assert_all_reach_all(hosts, 0xc000);
	must_join(host(503), BROADCAST, JOIN_FULL);
	assert_int_equal(flood(host(503), 0xc000), hosts);
	assert_true(lab_flood(fixture.lab, host(0), 0xc000, &receivers));
	assert_int_equal(receivers.count, 5);
	vec_free(&receivers);
}

/* Settling has the lab look for credit loops among unicast and multicast routes together. */
static void trees_follow_faults(UNUSED void **state)
{
	static const char *const shapes[] = { "fat3,radix=4", "torus,x=3,y=3,z=2,hosts=1",
					      "irregular,switches=16,degree=4,hosts=1" };

	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		struct rng rng = { i };
		uint64_t all = 0xffff, some = (rng_next(&rng) & all) | 0x8002;

		fixture_end(NULL);
		fixture_start(shapes[i], "[subnet]\nflap_hold = 0\n");

		uint16_t mlid = join_all(some, GROUP(1));

		join_all(all, BROADCAST);
		for (unsigned round = 0; round < 12; round++) {
			uint32_t trunk =
				trunk_of_tree(round % 2 ? mlid : 0xc000, rng_below(&rng, 64));

			fixture.lab->noise.loss = round < 6 ? 0 : 0.2;
			lab_unplug(fixture.lab, trunk);
			run_checking(20 * SECOND, assert_no_loop, all, 0xc000);
			fixture_settle();
			assert_all_reach_all(all, 0xc000);
			assert_all_reach_all(some, mlid);
			lab_plug(fixture.lab, trunk);
			run_checking(20 * SECOND, assert_no_loop, all, 0xc000);
			fixture_settle();
			assert_all_reach_all(all, 0xc000);
		}
	}
}

static void a_rebooted_switch_is_written_again(UNUSED void **state)
{
	fixture_start("fat2,radix=4,spines=1", "");
	join_all(0xff, BROADCAST);
	lab_reboot(fixture.lab, node_named("spine0"), MSEC);
	lab_run(fixture.lab, 2 * SECOND);
	fixture_settle();

	/* The hosts beyond it were out of reach, and are told to join again. */
	join_all(0xff, BROADCAST);
	assert_all_reach_all(0xff, 0xc000);
}

static void a_silent_switch_holds_up_only_its_own(UNUSED void **state)
{
	fixture_start(SMALL, "[manager]\nsweep_interval = 0\naudit_interval = 0\n");
	join_all(0x42, BROADCAST);
	lab_silence(fixture.lab, node_named("leaf3"), true);
	post_join(7, BROADCAST);
	assert_int_equal(collect(client_of(host(7)), 10 * SECOND).status, NO_ANSWER);
	assert_logged("cannot write multicast table block 0 of leaf3: it does not answer");

	usec_t start = fixture.lab->now;

	join_all(0x04, BROADCAST);
	assert_true(fixture.lab->now - start < 10 * MSEC);
	lab_silence(fixture.lab, node_named("leaf3"), false);
	fixture_settle();
	assert_all_reach_all(0xc6, 0xc000);
}

static void a_switch_that_refuses_its_table_costs_only_its_own(UNUSED void **state)
{
	static const char *const names[] = { "leaf3", "spine0" };

	fixture_start(SMALL, "");
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		lab_add_flaw(fixture.lab,
			     (struct lab_flaw){ .port = testbed_port(fixture.bed, names[i]),
						.subject = LAB_MFT,
						.manner = i ? LAB_IGNORES : LAB_REFUSES });
		lab_reboot(fixture.lab, node_named(names[i]), 0);
	}
	lab_run(fixture.lab, 5 * SECOND);
	fixture_settle();
	post_join(7, BROADCAST);
	assert_int_equal(collect(client_of(host(7)), 10 * SECOND).status, NO_ANSWER);
	assert_logged("leaf3 does not take its multicast table; its hosts cannot join groups");
	join_all(0x16, BROADCAST);
	lab_run(fixture.lab, 5 * SECOND);
	fixture_settle();
	assert_logged("spine0 does not take its multicast table; routes avoid the switch");
	assert_all_reach_all(0x16, 0xc000);

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		lab_remove_flaws(fixture.lab, node_named(names[i]));
	lab_run(fixture.lab, MINUTE);
	fixture_settle();
	assert_all_reach_all(0x96, join_all(0x96, BROADCAST));
	assert_string_equal(fixture.sm->alarm.text, "");
}

static void groups_cross_switches_that_refuse_a_multicast_top(UNUSED void **state)
{
	fixture_start(SMALL, "");
	lab_add_flaw(fixture.lab, (struct lab_flaw){ .port = testbed_port(fixture.bed, "leaf1"),
						     .subject = LAB_MULTICAST_TOP });

	/* This one is left with a top that limits, until it takes another. */
	lab_add_flaw(fixture.lab, (struct lab_flaw){ .port = testbed_port(fixture.bed, "leaf2"),
						     .subject = LAB_SWITCH_INFO,
						     .methods = LAB_SETS,
						     .duration = 20 * MSEC,
						     .starts_when_met = true });
	join_all(0x36, BROADCAST);
	lab_run(fixture.lab, 2 * SECOND);
	assert_all_reach_all(0x36, 0xc000);
	assert_string_equal(fixture.sm->alarm.text, "");
}

/* A new master that finds no tree lowers the top. The first join raises it to what it was. */
static void a_join_may_overtake_the_lowering_of_the_top(UNUSED void **state)
{
	fixture_start(SMALL, "");
	for (usec_t delay = 0; delay < 600; delay += 20) {
		fixture_replace_master(0, "");
		for (usec_t end = fixture.lab->now + MINUTE; !fixture.sm->view.fabric;)
			assert_true(lab_step(fixture.lab, end));
		lab_run(fixture.lab, delay);
		join_all(0x82, BROADCAST);
		fixture_settle();
		assert_all_reach_all(0x82, 0xc000);
		must_leave(host(1), BROADCAST, JOIN_FULL);
		must_leave(host(7), BROADCAST, JOIN_FULL);
		lab_run(fixture.lab, INHERITANCE_GRACE);
	}
}

/* The old tree's trunks cannot be taken out of a silent switch, and the new tree crosses it. */
static void no_loop_through_a_switch_that_kept_its_trunks(UNUSED void **state)
{
	static const char *const configs[] = {
		"[subnet]\nflap_hold = 0\n[routing]\nengine = acyclic\n",
		"[subnet]\nflap_hold = 0\n"
	};
	const uint64_t all = 0x3ffff;
	struct error error;
	struct rng rng = { 1 };

	fixture_start("torus,x=3,y=3,z=2,hosts=1", configs[1]);
	fixture.lab->allow_credit_loops =
		true; /* the new routes need not fit a tree that is stuck */
	join_all(all, BROADCAST);
	for (unsigned round = 0; round < 20; round++) {
		uint32_t trunk = trunk_of_tree(0xc000, rng_below(&rng, 64));

		lab_unplug(fixture.lab, trunk);
		fixture_settle();
		lab_plug(fixture.lab, trunk);
		fixture_settle();
		ignore_multicast_writes(fixture.lab->fabric.ports.at[trunk].node);

		/* A change of engine has the trees made afresh. */
		sm_reload(fixture.sm, config_parse(configs[round % 2], "test.conf", &error));
		run_checking(5 * SECOND, assert_no_loop, all, 0xc000);
		ignore_multicast_writes(NONE);
		lab_run(fixture.lab, 11 * SECOND); /* a table that was refused is retried by then */
		fixture_settle();
		assert_all_reach_all(all, 0xc000);
	}
}

static void a_new_master_cuts_nothing(UNUSED void **state)
{
	static const char *const shapes[] = { "fat3,radix=4", "torus,x=3,y=3,z=2,hosts=1" };
	const uint64_t members = 0x7a5a, others = 0x0186;

	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		fixture_end(NULL);
		fixture_start(shapes[i], "");
		join_all(members, BROADCAST);

		uint16_t old = join_all(others, GROUP(1));

		fixture.lab->stats.mft_writes = 0;
		fixture_replace_master(15, "");
		fixture_settle();
		assert_int_equal(join_all(members & ~2, BROADCAST), 0xc000);
		assert_int_equal(fixture.lab->stats.mft_writes, 0);

		/* Another group comes first, and must not be given the old one's MLID. */
		assert_int_not_equal(join_all(others, GROUP(2)), old);
		run_checking(INHERITANCE_GRACE / 2, assert_all_reach_all, members, 0xc000);
		assert_all_reach_all(members, 0xc000);
		assert_all_reach_all(others, old);

		run_checking(INHERITANCE_GRACE, assert_no_loop, members, 0xc000);
		fixture_settle();
		assert_all_reach_all(members & ~2, 0xc000);
		assert_int_equal(flood(host(1), old), 0);
		assert_int_equal(join_all(others, GROUP(3)), old);
	}
}

static void inherited_trees_are_mended_and_extended(UNUSED void **state)
{
	fixture_start(SMALL, "");
	join_all(0x16, BROADCAST);
	must_join(host(6), BROADCAST, JOIN_SEND_ONLY_FULL);

	uint32_t trunk = trunk_of_tree(0xc000, 1);

	fixture_replace_master(5, "");
	lab_unplug(fixture.lab, trunk);
	fixture_settle();
	assert_all_reach_all(0x16, 0xc000);
	assert_int_equal(flood(host(6), 0xc000), 0x16);
	join_all(0x08, BROADCAST);
	assert_all_reach_all(0x1e, 0xc000);
}

static void a_tree_with_a_blank_spine_is_not_kept(UNUSED void **state)
{
	fixture_start(SMALL, "");
	join_all(0x56, BROADCAST);

	bool by_first = lab_multicast_route(fixture.lab, node_named("leaf0"), 0xc000, 3);
	uint32_t spine = node_named(by_first ? "spine0" : "spine1");

	fixture_replace_master(0, "");
	lab_host_pause(fixture.host, SECOND);
	lab_reboot(fixture.lab, spine, MSEC);
	lab_run(fixture.lab, 2 * SECOND);
	fixture_settle();
	assert_all_reach_all(0x56, 0xc000);
}

static void a_tenant_does_not_inherit_anothers_tree(UNUSED void **state)
{
	fixture_build(SMALL);
	fixture_boot("%s", fixture_tenants());

	uint16_t storage = join_all(0x0e, broadcast_gid(0x10));
	char *reordered = xasprintf("[partition first]\npkey = 0x5\nfull = 0x%" PRIx64 "\n%s",
				    guid_of(host(6)), fixture_tenants());

	fixture_replace_master(0, reordered);
	free(reordered);
	fixture_settle();
	assert_int_not_equal(join_all(0x40, broadcast_gid(0x5)), storage);
	assert_all_reach_all(0x0e, storage);
}

static void a_deposed_master_falls_silent(UNUSED void **state)
{
	fixture_start(SMALL, "");
	join_all(0x16, BROADCAST);
	assert_int_equal(ask(host(1), service_request(guid_of(host(1)), 1, "x")).status, 0);

	struct sa *first = fixture.sa;
	struct testbed_manager *second =
		testbed_start(fixture.bed, "host7", "[manager]\npriority = 9\n");
	struct sa_stats stats;

	run_checking(20 * SECOND, assert_all_reach_all, 0x16, 0xc000);
	fixture_settle();
	assert_ptr_equal(fixture.sm, second->sm);
	sa_get_stats(first, &stats);
	assert_int_equal(stats.groups + stats.mlids + stats.services + stats.queued, 0);
	assert_int_equal(ask(host(1), table_request(UMAD_SA_ATTR_SM_INFO_REC)).count, 2);

	/* And back again. */
	manager_stop(second);
	fixture_settle();
	assert_ptr_equal(fixture.sa, first);
	assert_all_reach_all(0x16, 0xc000);
	join_all(0x36, BROADCAST);
	assert_all_reach_all(0x36, 0xc000);
}

static void a_split_fabric_is_joined_again(UNUSED void **state)
{
	fixture_start(SMALL, "[manager]\npriority = 9\n");
	testbed_start(fixture.bed, "host7", "");
	fixture_settle();

	uint32_t uplink = testbed_port(fixture.bed, "leaf3:3");

	lab_unplug(fixture.lab, testbed_port(fixture.bed, "leaf3:4"));
	lab_unplug(fixture.lab, uplink);
	lab_run(fixture.lab, 30 * SECOND);
	fixture_settle();
	join_all(0xd6, BROADCAST);
	assert_int_equal(ask(host(1), service_request(guid_of(host(1)), 1, "x")).status, 0);
	assert_all_reach_all(0x16, 0xc000);
	assert_all_reach_all(0xc0, 0xc000);

	lab_plug(fixture.lab, uplink);
	run_checking(20 * SECOND, assert_no_loop, 0xd6, 0xc000);
	fixture_settle();
	assert_all_reach_all(0xd6, 0xc000);
	assert_int_equal(ask(host(6), table_request(UMAD_SA_ATTR_SERVICE_REC)).count, 1);

	/* Only the hosts whose master has changed need to join again. */
	join_all(0x40, BROADCAST);
	lab_run(fixture.lab, INHERITANCE_GRACE);
	fixture_settle();
	assert_all_reach_all(0x56, 0xc000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(writes_only_what_differs),
		FIXTURE_TEST(the_audit_mends_a_table),
		FIXTURE_TEST(joins_are_batched_and_answered_last),
		FIXTURE_TEST(the_largest_switches),
		FIXTURE_TEST(trees_follow_faults),
		FIXTURE_TEST(a_rebooted_switch_is_written_again),
		FIXTURE_TEST(a_silent_switch_holds_up_only_its_own),
		FIXTURE_TEST(groups_cross_switches_that_refuse_a_multicast_top),
		FIXTURE_TEST(a_join_may_overtake_the_lowering_of_the_top),
		FIXTURE_TEST(a_switch_that_refuses_its_table_costs_only_its_own),
		FIXTURE_TEST(no_loop_through_a_switch_that_kept_its_trunks),
		FIXTURE_TEST(a_new_master_cuts_nothing),
		FIXTURE_TEST(inherited_trees_are_mended_and_extended),
		FIXTURE_TEST(a_tree_with_a_blank_spine_is_not_kept),
		FIXTURE_TEST(a_tenant_does_not_inherit_anothers_tree),
		FIXTURE_TEST(a_deposed_master_falls_silent),
		FIXTURE_TEST(a_split_fabric_is_joined_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
