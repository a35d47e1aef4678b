/* Joining, leaving and listing multicast groups. */
#include "tests/support/sa_fixture.h"

#define BROADCAST broadcast_gid(0xffff)
#define GROUP(number) ipv4_group_gid(0xffff, number)

static struct test_request joining(uint64_t mask, unsigned number, struct gid mgid, uint8_t state)
{
	return join_request(mask, guid_of(host(number)), mgid, state);
}

static uint16_t try_join(unsigned number, struct gid mgid, uint8_t state)
{
	return ask(host(number), joining(JOIN_OF_IPOIB, number, mgid, state)).status;
}

static void broadcast_group(UNUSED void **state)
{
	fixture_start(SMALL, "");
	for (unsigned round = 0; round < 2; round++) {
		struct answer answer =
			ask(host(1), joining(JOIN_OF_BROADCAST, 1, BROADCAST, JOIN_FULL));

		assert_int_equal(answer.status, 0);
		assert_int_equal(answer.method, UMAD_METHOD_GET_RESP);
		assert_memory_equal(answer.record, BROADCAST.raw, 16);
		assert_memory_equal(answer.record + MC_PORT_GID, port_gid(guid_of(host(1))).raw,
				    16);
		assert_memory_equal(answer.record + MC_QKEY,
				    ((uint8_t[]){ 0, 0, 0xb, 0x1b, 0xc0, 0, 0x84, 0, 0xff, 0xff,
						  0x83, 0x92, 0, 0, 0, 0, 0x21 }),
				    17);
	}
	assert_int_equal(sa_group_at(fixture.sa, 0)->members.count, 1);

	struct test_request leave = leave_request(guid_of(host(1)), BROADCAST, JOIN_FULL);
	struct answer answer = ask(host(1), leave);

	assert_int_equal(answer.status, 0);
	assert_int_equal(answer.method, UMAD_SA_METHOD_DELETE_RESP);
	assert_int_equal(ask(host(1), leave).status, INVALID);
	assert_int_equal(fixture_stats().groups, 1);
	assert_int_equal(ask(host(1), joining(JOIN_OF_BROADCAST, 1, GROUP(1), JOIN_FULL)).status,
			 TOO_FEW_COMPONENTS);
}

static void what_else_hosts_create(UNUSED void **state)
{
	const struct gid ibacm = { { 0xff, 0x15, 0x40, 0x01, 0xff, 0xff } };
	struct test_request request;

	fixture_start(SMALL, "");
	assert_int_equal(try_join(1, GROUP(1), JOIN_FULL), 0);
	assert_int_equal(try_join(1, GROUP(2), JOIN_SEND_ONLY_FULL), 0);
	assert_int_equal(try_join(1, GROUP(3), JOIN_SEND_ONLY), INVALID);
	assert_int_equal(try_join(1, GROUP(3), JOIN_NON_MEMBER), INVALID);

	request = joining(JOIN_OF_IBACM, 1, ibacm, JOIN_FULL);
	request.record[MC_STATE] = 0x51;
	assert_int_equal(ask(host(1), request).record[MC_STATE], 0x51);

	/* rdma_cm leaves the MGID, MTU and rate to the SA, and may have to ask twice. */
	request = joining(JOIN_OF_CM_UDP, 1, (struct gid){ 0 }, JOIN_FULL);
	request.tid = 777;

	struct answer answer = ask(host(1), request);
	struct gid chosen;

	assert_int_equal(answer.status, 0);
	assert_int_equal(get_be32(answer.record), 0xff12a01b);
	assert_int_equal(answer.record[MC_MTU], 0x84);
	assert_int_equal(answer.record[MC_RATE], 0x83);
	memcpy(chosen.raw, answer.record, 16);
	assert_memory_equal(ask(host(1), request).record, chosen.raw, 16);
	assert_int_equal(fixture_stats().groups, 5);
	request.tid++;
	assert_memory_not_equal(ask(host(1), request).record, chosen.raw, 16);
	request = joining(JOIN_OF_CM_UDP, 2, chosen, JOIN_FULL);
	put_be16(request.record + MC_PKEY, 0x7fff);
	assert_int_equal(ask(host(2), request).status, 0);
	assert_int_equal(fixture_stats().groups, 6);
}

static void join_states(UNUSED void **state)
{
	fixture_start(SMALL, "");

	uint16_t mlid = must_join(host(1), GROUP(1), JOIN_FULL);

	must_join(host(3), GROUP(1), JOIN_NON_MEMBER);
	must_join(host(5), GROUP(1), JOIN_SEND_ONLY);
	must_join(host(7), GROUP(1), JOIN_SEND_ONLY_FULL);
	assert_int_equal(flood(host(5), mlid), 1 << 1 | 1 << 3);
	assert_int_equal(flood(host(7), mlid), 1 << 1 | 1 << 3);
	assert_int_equal(flood(host(1), mlid), 1 << 3);

	assert_int_equal(
		ask(host(7), joining(JOIN_OF_IPOIB, 7, GROUP(1), JOIN_FULL)).record[MC_STATE],
		0x29);
	assert_int_equal(flood(host(1), mlid), 1 << 3 | 1 << 7);
	assert_int_equal(ask(host(7), leave_request(guid_of(host(7)), GROUP(1), 3)).status,
			 INVALID);
	must_leave(host(7), GROUP(1), JOIN_FULL);
	must_leave(host(1), GROUP(1), JOIN_FULL);
	assert_int_equal(flood(host(7), mlid), 1 << 3);

	/* The last full member takes the group with it, and the MLID is free again. */
	must_leave(host(7), GROUP(1), JOIN_SEND_ONLY_FULL);
	assert_int_equal(fixture_stats().groups, 1);
	assert_int_equal(flood(host(5), mlid), 0);
	assert_int_equal(must_join(host(2), GROUP(2), JOIN_FULL), mlid);
	assert_int_equal(flood(host(3), mlid), 1 << 2);
}

static void an_invalid_join_harms_no_one(UNUSED void **state)
{
	static const struct {
		uint8_t offset, value;
		const char *message;
	} cases[] = {
		{ MC_QKEY + 3, 0x1c, "Q_Key is 0xb1c, but group ff12:401b:ffff::1 has 0xb1b" },
		{ MC_MTU, 0x85, "MTU is 4096, but group ff12:401b:ffff::1 has 2048" },
		{ MC_RATE, 0x07, "Rate is above 40 Gb/s, but group ff12:401b:ffff::1 has 10 Gb/s" },
		{ MC_PKEY + 1, 0x10, "P_Key is 0xff10, but group ff12:401b:ffff::1 has 0xffff" },
		{ MC_SL, 0x20, "SL is 0x2, but group ff12:401b:ffff::1 has 0x0" },
		{ MC_STATE, 0x20, "JoinState is 0" },
		{ MC_PORT_GID + 8, 0x77, "PortGID fe80::77" },
	};

	fixture_start(SMALL, "");
	must_join(host(1), GROUP(1), JOIN_FULL);

	uint16_t mlid = must_join(host(4), GROUP(1), JOIN_FULL);

	fixture.lab->stats.mft_writes = 0;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct test_request request = joining(JOIN_OF_IPOIB, 6, GROUP(1), JOIN_FULL);
		struct label line = text_label("from host6 port 1: %s", cases[i].message);

		request.record[cases[i].offset] = cases[i].value;
		assert_int_equal(ask(host(6), request).status, INVALID);
		assert_logged(line.text);
	}
	fixture_settle();
	assert_int_equal(fixture.lab->stats.mft_writes, 0);
	assert_int_equal(flood(host(1), mlid), 1 << 4);
}

static void invalid_creations(UNUSED void **state)
{
	static const struct {
		uint8_t offset, value;
	} cases[] = {
		{ 0, 0xfa },	  { 1, 0x22 },	    { 2, 0xa0 },       { 5, 0x10 },
		{ MC_MTU, 0x05 }, { MC_MTU, 0x41 }, { MC_RATE, 0x95 }, { MC_RATE, 0x42 },
	};

	fixture_start(SMALL, "");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct test_request request = joining(JOIN_OF_IPOIB, 1, GROUP(1), JOIN_FULL);

		request.record[cases[i].offset] = cases[i].value;
		assert_int_equal(ask(host(1), request).status, INVALID);
	}
	assert_logged("Rate must be 400 Gb/s, but the port and the policy allow at most 200 Gb/s");
	assert_int_equal(fixture_stats().groups, 1);
}

static void a_slow_adapter(UNUSED void **state)
{
	fixture_build(SMALL);
	lab_retrain(fixture.lab, host(3), (struct link_rate){ 1, SPEED_SDR });
	fixture.lab->nodes[node_named("host4")].hardware.mtu = MTU_1024;
	fixture_boot("%s", "");
	assert_int_equal(try_join(3, BROADCAST, JOIN_FULL), INVALID);
	assert_logged(
		"from host3 port 1: the port's rate is 2.5 Gb/s, but that of group "
		"ff12:401b:ffff::ffff:ffff is 10 Gb/s; mend the link, or set ipoib_rate = 2.5G");
	assert_int_equal(try_join(4, BROADCAST, JOIN_FULL), INVALID);
	assert_logged("set ipoib_mtu = 1024");

	fixture_reload("[partition default]\nfull = all\nipoib_rate = 2.5G\nipoib_mtu = 1024\n");
	for (unsigned number = 3; number <= 4; number++)
		assert_int_equal(
			ask(host(number), joining(JOIN_OF_BROADCAST, number, BROADCAST, 1)).status,
			0);
}

static void senders_with_no_listener(UNUSED void **state)
{
	fixture_start(SMALL, "");

	size_t log_length = fixture.host->log.length;

	for (unsigned i = 0; i < 1000; i++)
		assert_int_equal(try_join(1 + i % 7, GROUP(9), JOIN_SEND_ONLY), INVALID);
	assert_int_equal(fixture_stats().joins_without_group, 1000);
	assert_int_equal(fixture.host->log.length, log_length);
}

static void build_with_capacity(const char *shape, uint16_t capacity)
{
	fixture_build(shape);
	vec_foreach(node, &fixture.lab->fabric.switches)
		fixture.lab->nodes[*node].hardware.mft_capacity = capacity;
}

static void solicited_node_groups_share(UNUSED void **state)
{
	build_with_capacity(SMALL, 1024);
	fixture_boot("[partition default]\nfull = all\n[partition b]\npkey = 0x10\nfull = all\n");

	uint16_t mlid = must_join(host(1), solicited_node_gid(0xffff, 0), JOIN_FULL);

	for (unsigned i = 1; i < 2000; i++)
		assert_int_equal(must_join(host(1 + i % 4), solicited_node_gid(0xffff, i), 1),
				 mlid);
	assert_int_not_equal(must_join(host(7), solicited_node_gid(0x10, 1), JOIN_FULL), mlid);
	assert_int_equal(fixture_stats().groups, 2003);
	assert_int_equal(fixture_stats().mlids, 4);

	/* A host stays on the tree until it has left the last of the groups that share it. */
	for (unsigned i = 0; i < 2000; i += 4) {
		assert_int_equal(flood(host(2), mlid), 1 << 1 | 1 << 3 | 1 << 4);
		must_leave(host(1), solicited_node_gid(0xffff, i), JOIN_FULL);
	}
	assert_int_equal(flood(host(2), mlid), 1 << 3 | 1 << 4);
}

static void caps(UNUSED void **state)
{
	build_with_capacity(SMALL, 64);
	fixture.lab->nodes[node_named("spine1")].hardware.mft_capacity = 40;
	fixture_boot("[sa]\nmax_groups_per_port = 30\n");
	for (unsigned i = 0; i < 30; i++)
		assert_int_equal(try_join(1, GROUP(i), JOIN_FULL), 0);
	assert_int_equal(try_join(1, GROUP(30), JOIN_FULL), NO_RESOURCES);
	assert_int_equal(try_join(1, BROADCAST, JOIN_FULL), NO_RESOURCES);
	assert_logged("the port is in 30 groups, and max_groups_per_port is 30");
	assert_int_equal(try_join(1, GROUP(29), JOIN_FULL), 0);

	for (unsigned i = 30; i < 39; i++)
		assert_int_equal(try_join(2, GROUP(i), JOIN_FULL), 0);
	assert_int_equal(try_join(2, GROUP(39), JOIN_FULL), NO_RESOURCES);
	assert_logged("40 of the 40 that the switches hold are taken");
	must_leave(host(1), GROUP(7), JOIN_FULL);
	assert_int_equal(try_join(2, GROUP(39), JOIN_FULL), 0);
}

static void no_host_takes_every_mlid(UNUSED void **state)
{
	unsigned count = 0;

	build_with_capacity(SMALL, 256);
	fixture_boot("%s", "");
	while (!try_join(1, GROUP(count), JOIN_FULL))
		count++;
	assert_int_equal(count, 256 - 32 - 1);
	assert_int_equal(try_join(2, GROUP(count), JOIN_FULL), 0);
	assert_int_equal(try_join(1, GROUP(count), JOIN_FULL), 0);
}

static void a_port_that_goes_leaves(UNUSED void **state)
{
	fixture_start(SMALL, "");
	must_join(host(1), BROADCAST, JOIN_FULL);
	must_join(host(5), BROADCAST, JOIN_FULL);
	must_join(host(5), GROUP(1), JOIN_FULL);
	lab_unplug(fixture.lab, host(5));
	fixture_settle();
	assert_int_equal(fixture_stats().groups, 1);
	lab_plug(fixture.lab, host(5));
	fixture_settle();
	assert_int_equal(flood(host(1), 0xc000), 0);
	must_join(host(5), BROADCAST, JOIN_FULL);
	assert_int_equal(flood(host(1), 0xc000), 1 << 5);
}

static void acting_for_another(UNUSED void **state)
{
	fixture_start(SMALL, "");

	struct test_request join = joining(JOIN_OF_BROADCAST, 2, BROADCAST, JOIN_FULL);
	struct test_request leave = leave_request(guid_of(host(2)), BROADCAST, JOIN_FULL);

	assert_int_equal(ask(host(1), join).status, DENIED);
	assert_logged("from host1 port 1: PortGID names host2 port 1, not the sender");
	join.key = SA_KEY;
	assert_int_equal(ask(host(1), join).status, 0);
	assert_int_equal(ask(host(1), leave).status, DENIED);
	assert_int_equal(flood(host(3), 0xc000), 1 << 2);
	fixture_reload("[sa]\nallow_proxy_joins = yes\n");
	assert_int_equal(ask(host(1), leave).status, 0);
}

static void listing(UNUSED void **state)
{
	struct test_request all = table_request(UMAD_SA_ATTR_MCMEMBER_REC);

	fixture_build(SMALL);
	fixture_boot("%s", fixture_tenants());
	must_join(host(1), broadcast_gid(0x10), JOIN_FULL);
	must_join(host(2), broadcast_gid(0x10), JOIN_FULL);

	struct answer answer = ask(host(3), all);

	assert_int_equal(answer.count, 1);
	assert_memory_equal(answer.record, broadcast_gid(0x10).raw, 16);
	assert_memory_equal(answer.record + MC_PORT_GID, (struct gid){ 0 }.raw, 16);
	assert_int_equal(answer.record[MC_STATE], 0x20);
	assert_int_equal(ask(host(6), all).count, 0);

	struct test_request of_port = all;

	of_port.mask = 1 << 1;
	memcpy(of_port.record + MC_PORT_GID, port_gid(guid_of(host(2))).raw, 16);
	assert_int_equal(ask(host(2), of_port).count, 1);
	assert_int_equal(ask(host(1), of_port).count, 0);
	all.key = SA_KEY;
	assert_int_equal(ask(host(6), all).count, 3);
}

static void partitions_and_reloads(UNUSED void **state)
{
	struct gid storage = broadcast_gid(0x10);

	fixture_build(SMALL);
	fixture_boot("%s", fixture_tenants());

	uint16_t mlid = must_join(host(1), storage, JOIN_FULL);

	must_join(host(2), storage, JOIN_FULL);
	must_join(host(3), storage, JOIN_FULL);
	must_join(host(3), ipv4_group_gid(0x10, 1), JOIN_FULL);
	assert_int_equal(try_join(4, storage, JOIN_FULL), INVALID);
	assert_int_equal(try_join(4, ipv4_group_gid(0x10, 2), JOIN_FULL), INVALID);
	assert_logged("has P_Key 0x8010, which host4 port 1 does not hold");

	fixture_reload("[partition storage]\npkey = 0x10\nipoib_sl = 2\nfull = 0x%" PRIx64
		       ", 0x%" PRIx64
		       "\n[partition new]\npkey = 0x30\nfull = all\nipoib_mtu = 4096\n",
		       guid_of(host(1)), guid_of(host(2)));
	assert_int_equal(flood(host(1), mlid), 1 << 2);
	assert_int_equal(fixture_stats().groups, 2);
	assert_logged("ff12:401b:8010::ffff:ffff has new terms");
	assert_int_equal(ask(host(1), joining(JOIN_OF_BROADCAST, 1, storage, 1)).record[MC_SL],
			 0x20);
	assert_int_equal(
		ask(host(4), joining(JOIN_OF_BROADCAST, 4, broadcast_gid(0x30), 1)).record[MC_MTU],
		0x85);
	assert_int_equal(ask(host(4), joining(JOIN_OF_BROADCAST, 4, broadcast_gid(0x20), 1)).status,
			 TOO_FEW_COMPONENTS);
}

static void ipoib_groups_follow_their_broadcast_group(UNUSED void **state)
{
	fixture_start(SMALL, "");
	must_join(host(1), BROADCAST, JOIN_FULL);
	must_join(host(1), GROUP(1), JOIN_FULL);

	uint64_t reregistrations = fixture.lab->stats.reregistrations;
	struct error error;
	struct config *next = config_parse("[partition default]\nipoib_mtu = 4096\n", "", &error);

	assert_int_equal(sa_count_rejoins(fixture.sa, next), 1);
	config_free(next);
	fixture_reload("[partition default]\nfull = all\nipoib_mtu = 4096\n");
	assert_int_equal(fixture.lab->stats.reregistrations, reregistrations + 1);

	struct test_request request = joining(JOIN_OF_IPOIB, 2, GROUP(1), JOIN_FULL);

	request.record[MC_MTU] = 0x85;
	assert_int_equal(ask(host(2), request).status, 0);

	/* A host that still has the old terms makes no group. The refusal names the group. */
	struct answer stale = ask(host(3), joining(JOIN_OF_IPOIB, 3, GROUP(2), JOIN_FULL));

	assert_int_equal(stale.status, INVALID);
	assert_memory_equal(stale.record, GROUP(2).raw, GID_SIZE);
}

static void rdma_cm_groups_follow_its_sl(UNUSED void **state)
{
	const struct gid udp = { { 0xff, 0x12, 0x40, 0x01, 0xff, 0xff, [15] = 1 } };

	fixture_start(SMALL, "");

	struct test_request request = joining(JOIN_OF_CM_UDP, 1, udp, JOIN_FULL);

	assert_int_equal(ask(host(1), request).status, 0);
	fixture_reload("[partition default]\nfull = all\nipoib_sl = 1\n");
	request.record[MC_SL] = 0x10;
	assert_int_equal(ask(host(1), request).status, 0);
}

static void a_configured_group_suits_ipoib(UNUSED void **state)
{
	fixture_start(SMALL, "[partition default]\nfull = all\nipoib_mtu = 4096\n[multicast "
			     "all]\nmgid = ff12:401b:ffff::1\n");

	struct test_request request = joining(JOIN_OF_IPOIB, 1, GROUP(1), JOIN_FULL);

	request.record[MC_MTU] = 0x85;
	assert_int_equal(ask(host(1), request).status, 0);
	assert_int_equal(fixture_stats().groups, 2);
}

static void qos_classes(UNUSED void **state)
{
	const struct gid other = { { 0xff, 0x12, 0x12, 0x34, [15] = 1 } };

	fixture_start(SMALL, "[class ip]\nsl = 12\n[class rest]\nsl = 2\nmtu = 1024\n"
			     "[rule ip]\nclass = ip\nprotocol = ipoib\n"
			     "[rule rest]\nclass = rest\npartition = default\n");
	assert_int_equal(ask(host(1), joining(JOIN_OF_BROADCAST, 1, BROADCAST, 1)).record[MC_SL],
			 0xc0);
	for (unsigned number = 1; number <= 2; number++) {
		struct test_request request = joining(JOIN_OF_CM_UDP, number, other, 1);

		/* Linux copies this from the broadcast group, and rejects a reply that differs. */
		request.record[MC_SL] = 0xc0;

		struct answer answer = ask(host(number), request);

		assert_int_equal(answer.status, 0);
		assert_int_equal(answer.record[MC_SL], 0xc0);
		assert_int_equal(answer.record[MC_MTU], 0x83);
	}
}

static void back_to_back_with_a_prefix(UNUSED void **state)
{
	fixture_start("pair", "[subnet]\nprefix = 0xfec0000000000007\n");
	for (unsigned number = 0; number < 2; number++) {
		struct test_request request =
			joining(JOIN_OF_BROADCAST, number, BROADCAST, JOIN_FULL);

		assert_int_equal(ask(host(number), request).status, 0);
		put_be64(request.record + MC_PORT_GID, UINT64_C(0xfec0000000000007));
		assert_int_equal(ask(host(number), request).status, 0);
	}
	assert_int_equal(sa_group_at(fixture.sa, 0)->members.count, 2);

	struct answer path = ask(host(1), path_request_by_lids(lid_of(host(1)), lid_of(host(0))));

	assert_int_equal(get_be64(path.record + PR_DGID), UINT64_C(0xfec0000000000007));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(broadcast_group),
		FIXTURE_TEST(what_else_hosts_create),
		FIXTURE_TEST(join_states),
		FIXTURE_TEST(an_invalid_join_harms_no_one),
		FIXTURE_TEST(invalid_creations),
		FIXTURE_TEST(a_slow_adapter),
		FIXTURE_TEST(senders_with_no_listener),
		FIXTURE_TEST(solicited_node_groups_share),
		FIXTURE_TEST(caps),
		FIXTURE_TEST(no_host_takes_every_mlid),
		FIXTURE_TEST(a_port_that_goes_leaves),
		FIXTURE_TEST(acting_for_another),
		FIXTURE_TEST(listing),
		FIXTURE_TEST(partitions_and_reloads),
		FIXTURE_TEST(ipoib_groups_follow_their_broadcast_group),
		FIXTURE_TEST(rdma_cm_groups_follow_its_sl),
		FIXTURE_TEST(a_configured_group_suits_ipoib),
		FIXTURE_TEST(qos_classes),
		FIXTURE_TEST(back_to_back_with_a_prefix),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
