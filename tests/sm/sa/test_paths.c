/* PathRecord and MultiPathRecord. */
#include "tests/support/sa_fixture.h"

enum {
	RATE_40 = 0x87,
	RATE_100 = 0x90,
	RATE_200 = 0x91,
	RATE_400 = 0x95,
};

static struct test_request between(uint64_t mask, unsigned from, unsigned to)
{
	return path_request(mask, guid_of(host(from)), guid_of(host(to)));
}

static const uint8_t *must_find(unsigned asker, struct test_request request)
{
	struct answer answer = ask(host(asker), request);

	assert_int_equal(answer.status, 0);
	assert_int_equal(answer.method, UMAD_METHOD_GET_RESP);
	return answer.record;
}

static void assert_normal(const uint8_t *path, unsigned from, unsigned to)
{
	assert_int_equal(get_be16(path + PR_SLID), lid_of(host(from)));
	assert_int_equal(get_be16(path + PR_DLID), lid_of(host(to)));
	assert_memory_equal(path + PR_SGID, port_gid(guid_of(host(from))).raw, 16);
	assert_memory_equal(path + PR_DGID, port_gid(guid_of(host(to))).raw, 16);
	assert_int_equal(get_be32(path + PR_RAW), 0);
	assert_int_equal(path[PR_COUNT], 0x80);
	assert_int_equal(get_be16(path + PR_PKEY), 0xffff);
	assert_int_equal(path[PR_SL] & 0xf, 0);
	assert_int_equal(path[PR_MTU], 0x85);
	assert_int_equal(path[PR_RATE], RATE_200);
	assert_int_equal(path[PR_LIFETIME], from == to ? 0x80 : 0x92);
}

static void what_linux_asks(UNUSED void **state)
{
	static const uint64_t masks[] = { PATH_OF_IPOIB, PATH_OF_CM_IPV4, PATH_OF_CM_IPV6,
					  PATH_OF_SRP, PATH_BY_GIDS };

	fixture_start(SMALL, "");
	for (size_t i = 0; i < ARRAY_SIZE(masks); i++) {
		struct test_request request = between(masks[i], 1, 6);

		request.record[PR_TCLASS] = 0x68;
		put_be16(request.record + PR_QOS_CLASS, 0x68 << 4);
		assert_normal(must_find(1, request), 1, 6);
		assert_normal(must_find(1, between(masks[i], 1, 1)), 1, 1);
	}

	struct test_request probe = path_request_by_lids(lid_of(host(1)), lid_of(host(6)));

	probe.mask = PATH_OF_PKEY_PROBE;
	assert_normal(must_find(1, probe), 1, 6);
	put_be16(probe.record + PR_PKEY, 0x8123);
	assert_int_equal(ask(host(1), probe).status, NO_RECORDS);

	struct test_request gid_to_lid = between(PATH_OF_GID_TO_LID, 6, 6);

	gid_to_lid.record[PR_RAW] = 0x80;
	gid_to_lid.record[PR_HOP_LIMIT] = 1;
	assert_normal(must_find(1, gid_to_lid), 6, 6);
}

static void a_link_local_dgid_gets_the_subnets_prefix(UNUSED void **state)
{
	fixture_start(SMALL, "[subnet]\nprefix = fec0:0:0:7::\n");

	struct test_request request = between(PATH_OF_CM_IPV6, 1, 6);

	put_be64(request.record + PR_DGID, UINT64_C(0xfe80) << 48);

	const uint8_t *path = must_find(1, request);

	assert_int_equal(get_be64(path + PR_DGID), UINT64_C(0xfec0000000000007));
	assert_int_equal(get_be64(path + PR_DGID + 8), guid_of(host(6)));
}

static void unknown_ends(UNUSED void **state)
{
	fixture_start(SMALL, "[manager]\nlog_level = info\n");

	struct test_request request = path_request(PATH_OF_CM_IPV4, guid_of(host(1)), 0x1234);

	assert_int_equal(ask(host(1), request).status, NO_RECORDS);
	assert_logged("no port has DGID fe80::1234");
	request.method = UMAD_SA_METHOD_GET_TABLE;

	struct answer empty = ask(host(1), request);

	assert_int_equal(empty.status, 0);
	assert_int_equal(empty.length, 56);
	assert_true(empty.mad[26] & UMAD_RMPP_FLAG_ACTIVE);

	request = between(PATH_BY_GIDS, 1, 2);
	request.record[PR_DGID + 1] = 0xc0;
	assert_int_equal(ask(host(1), request).status, BAD_GID);

	request = between(PATH_BY_GIDS | PATH_BY_LIDS, 1, 2);
	put_be16(request.record + PR_SLID, lid_of(host(1)));
	put_be16(request.record + PR_DLID, lid_of(host(3)));
	assert_int_equal(ask(host(1), request).status, NO_RECORDS);
	assert_int_equal(ask(host(1), path_request_by_lids(lid_of(host(1)), 0xffff)).status,
			 NO_RECORDS);

	lab_unplug(fixture.lab, host(2));
	fixture_settle();
	assert_int_equal(ask(host(1), between(PATH_BY_GIDS, 1, 2)).status, NO_RECORDS);
	lab_plug(fixture.lab, host(2));
	fixture_settle();
	assert_normal(must_find(1, between(PATH_BY_GIDS, 1, 2)), 1, 2);
}

static void selectors(UNUSED void **state)
{
	static const struct {
		uint8_t offset, asked, given; /* given is 0 for no path */
	} cases[] = {
		{ PR_MTU, 0x04, 0x85 },	  { PR_MTU, 0x05, 0 },	       { PR_MTU, 0x45, 0x84 },
		{ PR_MTU, 0x41, 0 },	  { PR_MTU, 0x83, 0x83 },      { PR_MTU, 0x86, 0 },
		{ PR_MTU, 0xc1, 0x85 },	  { PR_RATE, 0x10, RATE_200 }, { PR_RATE, 0x11, 0 },
		{ PR_RATE, 0x4f, 0x84 }, /* 30 carries less than 25 */
		{ PR_RATE, 0x42, 0 },	  { PR_RATE, 0x55, RATE_200 }, { PR_RATE, 0x87, RATE_40 },
		{ PR_RATE, RATE_400, 0 }, { PR_RATE, 0x3f, 0 },	       { PR_LIFETIME, 0x00, 0x92 },
		{ PR_LIFETIME, 0x12, 0 }, { PR_LIFETIME, 0x50, 0x8f }, { PR_LIFETIME, 0x90, 0x90 },
		{ PR_LIFETIME, 0x40, 0 },
	};

	fixture_start(SMALL, "");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		uint64_t bits = UINT64_C(3) << (16 + 2 * (cases[i].offset - PR_MTU));
		struct test_request request = between(PATH_BY_GIDS | bits, 1, 6);

		request.record[cases[i].offset] = cases[i].asked;

		struct answer answer = ask(host(1), request);

		assert_int_equal(answer.status, cases[i].given ? 0 : NO_RECORDS);
		assert_int_equal(answer.record[cases[i].offset], cases[i].given);
	}
}

/* Narrows a rate and an MTU by the links on the way, as the lab's switches would forward. */
static void walk(uint32_t from, uint32_t to, uint32_t *payload, uint8_t *mtu)
{
	const struct fabric *fabric = &fixture.lab->fabric;

	for (uint32_t out = from;;) {
		uint32_t in = fabric->ports.at[out].peer, node = fabric->ports.at[in].node;

		*payload = MIN(*payload, link_rate_payload(fixture.lab->ports[out].rate));
		*mtu = MIN(*mtu, fixture.lab->ports[out].set.mtu);
		if (in == to)
			return;
		out = fabric_port(fabric, node, lab_route(fixture.lab, node, lid_of(to)));
	}
}

/* Returns how many are slower than HDR. */
static unsigned check_all_pairs(unsigned hosts)
{
	unsigned slow = 0;

	for (unsigned pair = 0; pair < hosts * hosts; pair++) {
		unsigned from = pair / hosts, to = pair % hosts;
		uint32_t payload = UINT32_MAX;
		uint8_t mtu = MTU_4096;

		if (from == to)
			continue;
		walk(host(from), host(to), &payload, &mtu);
		walk(host(to), host(from), &payload, &mtu);

		const uint8_t *path = must_find(from, between(PATH_BY_GIDS, from, to));

		assert_int_equal(path[PR_MTU], 0x80 | mtu);
		assert_int_equal(rate_code_nominal(path[PR_RATE] & 0x3f), payload);
		slow += payload < 200000;
	}
	return slow;
}

static void limits_come_from_the_route(UNUSED void **state)
{
	struct rng rng = { 1 };
	unsigned slow = 0;

	fixture_build("fat3,radix=4");
	fixture.lab->nodes[node_named("host5")].hardware.mtu = MTU_1024;
	fixture.lab->nodes[node_named("core1")].hardware.mtu = MTU_2048;
	fixture_boot("[subnet]\nflap_hold = 0\n");
	assert_int_equal(check_all_pairs(16), 0);
	for (unsigned round = 0; round < 12; round++) {
		uint32_t port = rng_below(&rng, fixture.lab->fabric.ports.count);

		if (fixture.lab->fabric.ports.at[port].peer == NONE)
			continue;
		lab_retrain(fixture.lab, port, (struct link_rate){ round % 2 ? 4 : 1, SPEED_EDR });
		fixture_settle();
		slow = check_all_pairs(16);
	}
	assert_in_range(slow, 30, 16 * 15 - 1);
}

static void ndr_and_the_rate_cap(UNUSED void **state)
{
	fixture_start(SMALL ",rate=4xNDR", "");

	const uint8_t *path = must_find(1, between(PATH_OF_CM_IPV4, 1, 6));

	assert_int_equal(path[PR_MTU], 0x85);
	assert_int_equal(path[PR_RATE], RATE_400);
	fixture_reload("[sa]\nmax_rate = 100G\n");
	assert_int_equal(must_find(1, between(PATH_OF_CM_IPV4, 1, 6))[PR_RATE], RATE_100);
}

static void every_lid_of_a_port(UNUSED void **state)
{
	fixture_start(SMALL, "[subnet]\nlmc = 2\n");

	uint16_t slid = lid_of(host(1)), dlid = lid_of(host(6)), seen = 0;
	struct test_request request = between(PATH_BY_GIDS, 1, 6);

	assert_normal(must_find(1, request), 1, 6);
	request.method = UMAD_SA_METHOD_GET_TABLE;

	struct answer all = ask(host(1), request);

	assert_int_equal(all.count, 16);
	for (unsigned i = 0; i < all.count; i++) {
		unsigned from = get_be16(record_at(all, i) + PR_SLID) - slid;
		unsigned to = get_be16(record_at(all, i) + PR_DLID) - dlid;

		assert_true(from < 4 && to < 4 && (i >= 4 || (from == i && to == i)));
		seen |= 1 << (4 * from + to);
	}
	assert_int_equal(seen, 0xffff);

	request.mask |= 1 << 12;
	request.record[PR_COUNT] = 3;
	assert_int_equal(ask(host(1), request).count, 3);

	const uint8_t *path = must_find(1, path_request_by_lids(slid + 1, dlid + 3));

	assert_int_equal(get_be16(path + PR_SLID), slid + 1);
	assert_int_equal(get_be16(path + PR_DLID), dlid + 3);
}

static void wildcards(UNUSED void **state)
{
	fixture_start(SMALL, "");

	struct test_request request = between(1 << 3, 1, 0);

	assert_int_equal(ask(host(1), request).status, TOO_MANY);
	request.method = UMAD_SA_METHOD_GET_TABLE;
	assert_int_equal(ask(host(1), request).count, 14);
	request.mask = 1 << 2;
	assert_int_equal(ask(host(1), request).count, 14);
	request.mask = 0;

	struct answer all = ask(host(1), request);

	assert_int_equal(all.count, 14 * 14);
	assert_int_equal(all.length, 56 + 14 * 14 * 64);
}

static uint16_t status_in(uint16_t pkey, unsigned asker, unsigned from, unsigned to)
{
	struct test_request request = between(pkey ? PATH_OF_CM_IPV4 : PATH_BY_GIDS, from, to);

	put_be16(request.record + PR_PKEY, pkey);
	return ask(host(asker), request).status;
}

static void partitions(UNUSED void **state)
{
	fixture_build(SMALL);
	fixture_boot("[manager]\nlog_level = info\n%s", fixture_tenants());
	assert_int_equal(status_in(0x10, 2, 2, 1), 0);
	assert_int_equal(status_in(0x8010, 2, 2, 1), 0);
	assert_int_equal(status_in(0x8010, 1, 1, 3), 0);
	assert_int_equal(status_in(0x10, 2, 2, 3), NO_RECORDS);
	assert_int_equal(status_in(0x10, 1, 2, 3), NO_RECORDS);
	assert_logged(
		"of P_Key 0x0010, host2 port 1 is a limited member and host3 port 1 is a lim");
	assert_int_equal(status_in(0x8010, 4, 4, 1), NO_RECORDS);
	assert_int_equal(status_in(0xffff, 2, 2, 1), NO_RECORDS);
	assert_int_equal(get_be16(must_find(2, between(PATH_BY_GIDS, 2, 1)) + PR_PKEY), 0x10);

	/* The manager's own host reaches everyone, but is in no tenant's partition. */
	assert_int_equal(status_in(0, 4, 1, 2), NO_RECORDS);
	assert_int_equal(status_in(0, 0, 1, 2), NO_RECORDS);

	struct test_request trusted = between(PATH_BY_GIDS, 1, 2);

	trusted.key = SA_KEY;
	assert_int_equal(ask(host(4), trusted).status, 0);
}

static void qos_classes(UNUSED void **state)
{
	fixture_start(SMALL, "[class storage]\nsl = 3\nmtu = 2048\nrate = 40G\nlifetime = 17ms\n"
			     "[class bulk]\nsl = 2\n"
			     "[rule nvme]\nclass = storage\nprotocol = nvme-of\n"
			     "[rule tos]\nclass = bulk\nqos_class = 32\n");

	struct test_request request = between(PATH_OF_CM_IPV4, 1, 6);

	assert_normal(must_find(1, request), 1, 6);
	put_be16(request.record + PR_QOS_CLASS, 32 << 4);
	assert_int_equal(must_find(1, request)[PR_SL] & 0xf, 2);
	request = between(PATH_OF_CM_IPV6, 1, 6);
	request.record[PR_TCLASS] = 32;
	assert_int_equal(must_find(1, request)[PR_SL] & 0xf, 2);

	request = between(PATH_OF_CM_IPV4, 1, 6);
	put_be16(request.record + 6, 4420);

	const uint8_t *path = must_find(1, request);
	struct traffic traffic = { .service_id = get_be64(request.record), .has_service_id = true };
	const struct map *ports = &fixture.sm->subnet.fabric.port_by_guid;
	struct sa_path found;
	struct error error;

	assert_memory_equal(path + PR_SL, ((uint8_t[]){ 3, 0x84, RATE_40, 0x8c }), 4);
	traffic.source = map_get(ports, guid_of(host(1)));
	traffic.destination = map_get(ports, guid_of(host(6)));
	assert_true(sa_find_path(fixture.sa, &traffic, &found, &error));
	assert_memory_equal(path + PR_SL,
			    ((uint8_t[]){ found.sl, 0x80 | found.mtu, 0x80 | found.rate,
					  0x80 | found.lifetime }),
			    4);
	assert_string_equal(found.terms.class_name, "storage");
	assert_int_equal(found.route.count, 4);

	request.mask |= 1 << 15;
	request.record[PR_SL] = 1;
	assert_int_equal(ask(host(1), request).status, NO_RECORDS);
}

static void dropped_levels(UNUSED void **state)
{
	fixture_start(SMALL,
		      "[subnet]\nsm_sl = 1\n[qos]\nsl2vl = 15,0,1,15,0,0,0,0,0,0,0,0,0,0,0,0\n");

	struct test_request request = between(PATH_BY_GIDS, 1, 6);

	assert_int_equal(must_find(1, request)[PR_SL], 1);
	request.mask |= 1 << 15;
	request.record[PR_SL] = 2;
	assert_int_equal(must_find(1, request)[PR_SL], 2);
	request.record[PR_SL] = 3;
	assert_int_equal(ask(host(1), request).status, NO_RECORDS);
}

static void to_a_group(UNUSED void **state)
{
	fixture_start(SMALL, "");

	struct test_request request = between(PATH_BY_GIDS, 1, 1);

	memcpy(request.record + PR_DGID, broadcast_gid(0xffff).raw, 16);

	const uint8_t *path = must_find(1, request);

	assert_memory_equal(path + PR_DGID, broadcast_gid(0xffff).raw, 16);
	assert_int_equal(get_be16(path + PR_DLID), 0xc000);
	assert_int_equal(path[PR_MTU], 0x84);
	request.record[PR_DGID + 15] = 0;
	assert_int_equal(ask(host(1), request).status, NO_RECORDS);
}

static void among_lists(UNUSED void **state)
{
	struct test_request request = { UMAD_SA_METHOD_GET_MULTI, UMAD_SA_ATTR_MULTI_PATH_REC,
					.mask = 3 << 19, .record = { [15] = 2, [16] = 3 } };

	fixture_start(SMALL, "");
	for (unsigned i = 0; i < 5; i++)
		memcpy(request.record + 24 + 16 * i, port_gid(guid_of(host(1 + i))).raw, 16);

	struct answer answer = ask(host(1), request);

	assert_int_equal(answer.method, UMAD_SA_METHOD_GET_MULTI_RESP);
	assert_int_equal(answer.count, 6);
	for (unsigned i = 0; i < answer.count; i++)
		assert_normal(record_at(answer, i), 1 + i % 2, 3 + i / 2);
	request.mask |= 1 << 6;
	request.record[5] = 4;
	assert_int_equal(ask(host(1), request).count, 4);
	request.record[16] = 200;
	assert_int_equal(ask(host(1), request).status, INVALID);
	request.record[16] = 4;
	assert_int_equal(ask(host(1), request).status, BAD_GID);
}

/* The plan takes two seconds, and the kernel asks again after 100 ms. */
static void every_host_asks_during_a_reroute(UNUSED void **state)
{
	enum {
		HOSTS = 32
	};

	fixture_start("fat2,radix=8", "");
	fixture.host->job_time = 2 * SECOND;
	lab_unplug(fixture.lab, lab_find_port(fixture.lab, "spine3:8"));
	lab_run(fixture.lab, 50 * MSEC);
	assert_false(sm_is_converged(fixture.sm));

	usec_t deadline = fixture.lab->now + 100 * MSEC;

	/* The last leaf's hosts may have no way to the SA until the repair. */
	for (unsigned from = 0; from < HOSTS - 4; from++)
		for (unsigned to = 0; to < HOSTS; to++)
			post(client_of(host(from)), between(PATH_OF_CM_IPV4, from, to));
	for (unsigned from = 0; from < HOSTS - 4; from++)
		for (unsigned to = 0; to < HOSTS; to++)
			assert_int_equal(collect(client_of(host(from)), SECOND).status, 0);
	assert_true(fixture.lab->now < deadline);
	assert_false(sm_is_converged(fixture.sm));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(what_linux_asks),
		FIXTURE_TEST(a_link_local_dgid_gets_the_subnets_prefix),
		FIXTURE_TEST(unknown_ends),
		FIXTURE_TEST(selectors),
		FIXTURE_TEST(limits_come_from_the_route),
		FIXTURE_TEST(ndr_and_the_rate_cap),
		FIXTURE_TEST(every_lid_of_a_port),
		FIXTURE_TEST(wildcards),
		FIXTURE_TEST(partitions),
		FIXTURE_TEST(qos_classes),
		FIXTURE_TEST(dropped_levels),
		FIXTURE_TEST(to_a_group),
		FIXTURE_TEST(among_lists),
		FIXTURE_TEST(every_host_asks_during_a_reroute),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
