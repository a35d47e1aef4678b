/* Paths to other subnets. */
#include "tests/support/sa_fixture.h"

#define FAR UINT64_C(0xfec0000000000002)
#define FARTHER UINT64_C(0xfec0000000000003)
#define OWN "[subnet]\nprefix = fec0:0:0:1::\n"
#define GATE1 "0x0200000000002101"
#define GATE2 "0x0200000000002201"
#define GATE3 "0x0200000000002301"
#define ROUTE(name, prefix, routers) \
	"[route " name "]\nprefix = " prefix "\nrouters = " routers "\n"

enum {
	REMOTE_GUID = 0x1234
};

static void start(const char *config)
{
	char *path = xasprintf("%s/etc/routers.topo", getenv("srcdir") ? getenv("srcdir") : ".");

	fixture_start(path, config);
	free(path);
}

static uint32_t gate(unsigned number)
{
	return testbed_port(fixture.bed, text_label("gate%u", number).text);
}

static struct test_request to_prefix(unsigned from, uint64_t prefix)
{
	struct test_request request = path_request(PATH_BY_GIDS, guid_of(host(from)), REMOTE_GUID);

	put_be64(request.record + PR_DGID, prefix);
	return request;
}

static const uint8_t *must_go_by(unsigned from, struct test_request request, unsigned number)
{
	struct answer answer = ask(host(from), request);

	assert_int_equal(answer.status, 0);
	assert_int_equal(get_be16(answer.record + PR_DLID), lid_of(gate(number)));
	assert_memory_equal(answer.record + PR_DGID, request.record + PR_DGID, 16);
	assert_int_equal(get_be32(answer.record + PR_RAW), 255);
	return answer.record;
}

static void only_a_routed_prefix_has_a_path(UNUSED void **state)
{
	start(OWN ROUTE("far", "fec0:0:0:2::", GATE2));

	const uint8_t *path = must_go_by(1, to_prefix(1, FAR), 2);

	assert_int_equal(get_be16(path + PR_SLID), lid_of(host(1)));
	assert_int_equal(get_be16(path + PR_PKEY), 0xffff);
	assert_int_equal(ask(host(1), to_prefix(1, FARTHER)).status, BAD_GID);

	struct test_request from_afar = path_request(PATH_BY_GIDS, REMOTE_GUID, guid_of(host(1)));

	put_be64(from_afar.record + PR_SGID, FAR);
	assert_int_equal(ask(host(1), from_afar).status, BAD_GID);

	fixture_reload(OWN ROUTE("all", "any", "any"));
	must_go_by(1, to_prefix(1, FARTHER), 1);
	assert_int_equal(ask(host(1), to_prefix(1, 0)).status, BAD_GID);
	assert_int_equal(ask(host(1), to_prefix(1, DEFAULT_PREFIX + 1)).status, BAD_GID);
	assert_int_equal(ask(host(1), to_prefix(1, FAR - 1)).status, NO_RECORDS);

	struct answer local =
		ask(host(1), path_request(PATH_BY_GIDS, guid_of(host(1)), guid_of(gate(1))));

	assert_int_equal(local.status, 0);
	assert_int_equal(local.record[PR_HOP_LIMIT], 0);
}

static void the_first_router_that_is_up_serves(UNUSED void **state)
{
	static const unsigned order[] = { 2, 3, 1 };

	/* The first GUID is a host's, and the second is nobody's. */
	start(OWN ROUTE("far", "fec0:0:0:2::", "0x0200000000001301, 0x77, " GATE2 ", " GATE3)
		      ROUTE("rest", "any", "any"));
	for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
		must_go_by(1, to_prefix(1, FAR), order[i]);
		lab_unplug(fixture.lab, gate(order[i]));
		fixture_settle();
	}
	assert_int_equal(ask(host(1), to_prefix(1, FAR)).status, BAD_GID);
	assert_logged("no router to fec0:0:0:2::1234 is up");
	lab_plug(fixture.lab, gate(3));
	fixture_settle();
	must_go_by(1, to_prefix(1, FAR), 3);
}

static void a_router_must_share_the_partition(UNUSED void **state)
{
	start(OWN ROUTE("all", "any",
			"any") "[partition a]\npkey = 0x10\n"
			       "full = 0x0200000000001101, " GATE3 "\n"
			       "[partition b]\npkey = 0x20\nfull = 0x0200000000001101, " GATE2 "\n"
			       "limited = 0x0200000000001201\n");

	struct test_request in_a = to_prefix(1, FAR);

	in_a.mask = PATH_OF_IPOIB;
	put_be16(in_a.record + PR_PKEY, 0x8010);
	assert_int_equal(get_be16(must_go_by(1, in_a, 3) + PR_PKEY), 0x8010);
	must_go_by(1, to_prefix(1, FAR), 2);
	must_go_by(2, to_prefix(2, FAR), 2);
	assert_int_equal(ask(host(3), to_prefix(3, FAR)).status, NO_RECORDS);
	assert_int_equal(ask(host(3), to_prefix(1, FAR)).status, NO_RECORDS);
	assert_int_equal(ask(host(2), in_a).status, NO_RECORDS);
}

static void a_route_caps_its_paths(UNUSED void **state)
{
	start(OWN ROUTE("far", "fec0:0:0:2::",
			GATE1) "mtu = 1024\nrate = 10G\nlifetime = "
			       "4s\n" ROUTE("rest", "any", GATE2) "mtu = 4096\nrate = 400G\n");

	const uint8_t *path = must_go_by(3, to_prefix(3, FAR), 1);

	assert_memory_equal(path + PR_MTU, "\x83\x83\x94", 3);
	path = must_go_by(3, to_prefix(3, FARTHER), 2);
	assert_memory_equal(path + PR_MTU, "\x85\x8c\x92", 3);

	struct test_request exacting = to_prefix(3, FAR);

	exacting.mask |= 3 << 16;
	exacting.record[PR_MTU] = 0x85;
	must_go_by(3, exacting, 2);
}

static void tables_and_lists_of_paths(UNUSED void **state)
{
	start(OWN "lmc = 1\n" ROUTE("all", "any", GATE1 ", " GATE2));

	struct test_request request = to_prefix(1, FAR);

	request.method = UMAD_SA_METHOD_GET_TABLE;
	assert_int_equal(ask(host(1), request).count, 4);
	request.mask |= 1 << 4;
	put_be16(request.record + PR_DLID, lid_of(gate(2)));
	must_go_by(1, request, 2);
	put_be16(request.record + PR_DLID, lid_of(host(2)));
	assert_int_equal(ask(host(1), request).status, BAD_GID);

	/* From each of four hosts, two switches and three routers. */
	request.mask = 1 << 2 | 1 << 12;
	assert_int_equal(ask(host(1), request).count, 9);

	struct test_request list = { UMAD_SA_METHOD_GET_MULTI, UMAD_SA_ATTR_MULTI_PATH_REC,
				     .mask = 3 << 19, .record = { [15] = 1, [16] = 1 } };

	memcpy(list.record + 24, request.record + PR_SGID, 16);
	memcpy(list.record + 40, request.record + PR_DGID, 16);

	struct answer answer = ask(host(1), list);

	assert_int_equal(answer.count, 4);
	assert_int_equal(get_be16(answer.record + PR_DLID), lid_of(gate(1)));
	assert_int_equal(answer.record[PR_HOP_LIMIT], 255);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(only_a_routed_prefix_has_a_path),
		FIXTURE_TEST(the_first_router_that_is_up_serves),
		FIXTURE_TEST(a_router_must_share_the_partition),
		FIXTURE_TEST(a_route_caps_its_paths),
		FIXTURE_TEST(tables_and_lists_of_paths),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
