/* The records that describe the subnet, what each caller may see of them, and bad requests. */
#include "sm/sa/layout.h"
#include "tests/support/sa_fixture.h"

enum {
	HOSTS = 8,
	SWITCHES = 6,
	SWITCH_PORTS = 4,
};

static uint32_t switch_port(const char *name, unsigned number)
{
	return fabric_port(&fixture.lab->fabric, node_named(name), number);
}

static uint32_t port_with_lid(uint16_t lid)
{
	for (uint32_t port = 0; port < fixture.lab->fabric.ports.count; port++)
		if (fabric_is_end_port(&fixture.lab->fabric, port) && lid_of(port) == lid)
			return port;
	fail();
	return NONE;
}

static void assert_on_wire(const uint8_t *record, unsigned offset, unsigned size,
			   uint16_t attribute, uint32_t modifier)
{
	uint8_t data[LAB_SMP_DATA_SIZE];

	assert_int_equal(
		lab_read(fixture.lab, port_with_lid(get_be16(record)), attribute, modifier, data),
		0);
	assert_memory_equal(record + offset, data, size);
}

static struct answer list(uint16_t attribute, unsigned stride)
{
	struct test_request request = table_request(attribute);

	request.key = SA_KEY;

	struct answer answer = ask(host(3), request);

	assert_int_equal(answer.status, 0);
	assert_int_equal(answer.method, UMAD_SA_METHOD_GET_TABLE_RESP);
	assert_int_equal(answer.stride, stride);
	assert_int_equal(answer.length, 56 + answer.count * stride);
	assert_int_equal(get_be64(answer.mad + 36), 0);
	return answer;
}

static void layouts_add_up(UNUSED void **state)
{
	static const struct {
		const struct layout *layout;
		unsigned bits;
	} cases[] = {
		{ &node_layout, 108 * 8 },    { &port_info_layout, 68 * 8 },
		{ &link_layout, 6 * 8 },      { &switch_info_layout, 24 * 8 },
		{ &lft_layout, 72 * 8 },      { &mft_layout, 72 * 8 },
		{ &sl2vl_layout, 16 * 8 },    { &arbitration_layout, 72 * 8 },
		{ &pkey_layout, 72 * 8 },     { &guid_info_layout, 72 * 8 },
		{ &sm_info_layout, 25 * 8 },  { &member_layout, 49 * 8 + 1 },
		{ &service_layout, 176 * 8 }, { &inform_record_layout, 60 * 8 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct layout *layout = cases[i].layout;
		unsigned bits = 0;

		/* A change to a component's last bit fails that component, and no other. */
		for (unsigned index = 0; index < layout->count; index++) {
			uint8_t wanted[UMAD_LEN_SA_DATA] = { 0 }, record[UMAD_LEN_SA_DATA] = { 0 };

			bits += layout->components[index].bits;
			record[(bits - 1) / 8] = 0x80 >> (bits - 1) % 8;
			if (layout != &member_layout &&
			    layout->components[index].comparison == COMPARE_SAME)
				assert_int_equal(
					layout_mismatch(layout, UINT64_MAX, 0, wanted, record),
					index);
		}
		assert_int_equal(bits, cases[i].bits);
		assert_int_equal(layout->size, DIV_ROUND_UP(bits, 64) * 8);
	}
}

static void class_port_info(UNUSED void **state)
{
	fixture_start(SMALL, "");

	struct answer answer =
		ask(host(1), (struct test_request){ .method = UMAD_METHOD_GET,
						    .attribute = UMAD_ATTR_CLASS_PORT_INFO });

	assert_int_equal(answer.status, 0);
	assert_int_equal(get_be32(answer.record), 0x01022600);
	assert_int_equal(get_be32(answer.record + 4), 0xb4ea << 5 | 18);
}

static void nodes(UNUSED void **state)
{
	fixture_start(SMALL, "[subnet]\nlmc = 1\n");

	struct answer answer = list(UMAD_SA_ATTR_NODE_REC, 112);

	assert_int_equal(answer.count, HOSTS + SWITCHES);
	for (unsigned i = 0; i < answer.count; i++) {
		assert_on_wire(record_at(answer, i), 4, 40, UMAD_SM_ATTR_NODE_INFO, 0);
		assert_on_wire(record_at(answer, i), 44, 64, UMAD_SM_ATTR_NODE_DESC, 0);
	}

	struct test_request request =
		lid_request(UMAD_METHOD_GET, UMAD_SA_ATTR_NODE_REC, lid_of(host(5)) + 1);

	assert_int_equal(get_be64(ask(host(1), request).record + 24), guid_of(host(5)));
	request.mask = 0;
	assert_int_equal(ask(host(1), request).status, TOO_MANY);
	request.mask = 1 << 14;
	memcpy(request.record + 44, "host6", 6);
	assert_int_equal(get_be16(ask(host(1), request).record), lid_of(host(6)));
	request.mask |= 1 << 4;
	request.record[6] = NODE_SWITCH;
	assert_int_equal(ask(host(1), request).status, NO_RECORDS);
	request.method = UMAD_SA_METHOD_GET_TABLE;
	request.mask = 1 << 4;
	assert_int_equal(ask(host(1), request).count, SWITCHES);
}

static void ports_and_links(UNUSED void **state)
{
	fixture_start(SMALL, "");
	assert_int_equal(list(UMAD_SA_ATTR_PORT_INFO_REC, 72).count,
			 HOSTS + SWITCHES * (SWITCH_PORTS + 1));

	struct answer answer = ask(
		host(1), lid_request(UMAD_METHOD_GET, UMAD_SA_ATTR_PORT_INFO_REC, lid_of(host(5))));

	assert_int_equal(answer.record[2], 1);
	assert_on_wire(answer.record, 4, 44, UMAD_SM_ATTR_PORT_INFO, 1);

	/* As srp_daemon looks for ports with one capability. */
	struct test_request request = table_request(UMAD_SA_ATTR_PORT_INFO_REC);

	request.mask = 0x80;
	put_be32(request.record + 24, CAP_IS_SM);
	assert_int_equal(ask(host(1), request).count, 0);
	request.modifier = 1U << 31;
	answer = ask(host(1), request);
	assert_int_equal(answer.count, 1);
	assert_int_equal(get_be16(answer.record), lid_of(host(0)));

	answer = list(UMAD_SA_ATTR_LINK_REC, 8);
	assert_int_equal(answer.count, HOSTS + SWITCHES * SWITCH_PORTS);
	for (unsigned i = 0; i < answer.count; i++) {
		const struct fabric *fabric = &fixture.lab->fabric;
		const uint8_t *link = record_at(answer, i);
		uint32_t node = fabric->ports.at[port_with_lid(get_be16(link))].node;
		uint32_t peer = fabric->ports.at[fabric_port(fabric, node, link[2])].peer;

		assert_int_equal(link[3], fabric->ports.at[peer].number);
		assert_int_equal(get_be16(link + 4), lid_of(peer));
	}
	request = table_request(UMAD_SA_ATTR_LINK_REC);
	request.mask = 1 << 3;
	put_be16(request.record + 4, lid_of(switch_port("spine0", 0)));
	assert_int_equal(ask(host(1), request).count, SWITCH_PORTS);
}

static void switches_and_managers(UNUSED void **state)
{
	fixture_start(SMALL, "[manager]\npriority = 9\n[security]\nsm_key = 0x77\n");
	must_join(host(1), broadcast_gid(0xffff), JOIN_FULL);
	must_join(host(6), broadcast_gid(0xffff), JOIN_FULL);

	struct answer answer = list(UMAD_SA_ATTR_SWITCH_INFO_REC, 24);

	assert_int_equal(answer.count, SWITCHES);
	for (unsigned i = 0; i < answer.count; i++)
		assert_on_wire(record_at(answer, i), 4, 11, UMAD_SM_ATTR_SWITCH_INFO, 0);
	answer = list(UMAD_SA_ATTR_LINEAR_FT_REC, 72);
	assert_int_equal(answer.count, SWITCHES);
	for (unsigned i = 0; i < answer.count; i++)
		assert_on_wire(record_at(answer, i), 8, 64, UMAD_SM_ATTR_LINEAR_FT, 0);
	answer = list(UMAD_SA_ATTR_MCAST_FT_REC, 72);
	assert_int_equal(answer.count, SWITCHES);
	for (unsigned i = 0; i < answer.count; i++)
		assert_on_wire(record_at(answer, i), 8, 64, UMAD_SM_ATTR_MCAST_FT, 0);

	answer = list(UMAD_SA_ATTR_SM_INFO_REC, 32);
	assert_int_equal(answer.count, 1);
	assert_int_equal(get_be64(answer.record + 4), guid_of(host(0)));
	assert_int_equal(get_be64(answer.record + 12), 0);
	assert_int_equal(answer.record[24], 0x93);
}

static bool is_switch(const uint8_t *record)
{
	return fabric_on_switch(&fixture.lab->fabric, port_with_lid(get_be16(record)));
}

static void tables_from_the_wire(UNUSED void **state)
{
	fixture_build(SMALL);
	fixture_boot("[qos]\nsl2vl = 0,1,2,3,3,2,1,0,0,1,2,3,3,2,1,0\nvlarb_low = 0:9,1:7\n%s",
		     fixture_tenants());

	struct answer answer = list(UMAD_SA_ATTR_SLVL_REC, 16);

	assert_true(answer.count >= HOSTS + SWITCHES * SWITCH_PORTS * (SWITCH_PORTS + 1));
	for (unsigned i = 0; i < answer.count; i++) {
		const uint8_t *record = record_at(answer, i);

		assert_on_wire(record, 8, 8, UMAD_SM_ATTR_SLVL_TABLE,
			       is_switch(record) ? get_be16(record + 2) : 0);
	}
	answer = list(UMAD_SA_ATTR_VL_ARB_REC, 72);
	assert_true(answer.count >= 2 * (HOSTS + SWITCHES * SWITCH_PORTS));
	for (unsigned i = 0; i < answer.count; i++) {
		const uint8_t *record = record_at(answer, i);

		assert_on_wire(record, 8, 64, UMAD_SM_ATTR_VL_ARB_TABLE,
			       record[3] << 16 | record[2]);
	}
	answer = list(UMAD_SA_ATTR_PKEY_TABLE_REC, 72);
	assert_true(answer.count >= HOSTS + SWITCHES * (SWITCH_PORTS + 1));
	for (unsigned i = 0; i < answer.count; i++) {
		const uint8_t *record = record_at(answer, i);

		assert_on_wire(record, 8, 64, UMAD_SM_ATTR_PKEY_TABLE,
			       (is_switch(record) ? record[4] << 16 : 0) | get_be16(record + 2));
	}
	answer = list(UMAD_SA_ATTR_GUID_INFO_REC, 72);
	assert_true(answer.count >= HOSTS);
	for (unsigned i = 0; i < answer.count; i++)
		assert_on_wire(record_at(answer, i), 8, 64, UMAD_SM_ATTR_GUID_INFO,
			       record_at(answer, i)[2]);
}

static void one_table_costs_one_read(UNUSED void **state)
{
	fixture_start(SMALL, "[manager]\nsweep_interval = 0\naudit_interval = 0\n");

	struct test_request request = lid_request(UMAD_METHOD_GET, UMAD_SA_ATTR_SLVL_REC,
						  lid_of(switch_port("leaf2", 0)));

	request.mask = 7;
	request.record[2] = 1;
	request.record[3] = 3;
	fixture.lab->stats.smps = 0;
	assert_memory_equal(ask(host(1), request).record, request.record, 4);
	assert_int_equal(fixture.lab->stats.smps, 1);

	/* An adapter's port number may be left zero, and a block that it lacks is empty. */
	request = lid_request(UMAD_METHOD_GET, UMAD_SA_ATTR_VL_ARB_REC, lid_of(host(5)));
	request.mask = 7;
	for (request.record[3] = 1; request.record[3] <= 4; request.record[3]++)
		assert_int_equal(ask(host(1), request).record[2], 1);

	request = table_request(UMAD_SA_ATTR_GUID_INFO_REC);
	request.mask = 1 << 4;
	put_be64(request.record + 8, guid_of(host(5)));
	assert_int_equal(ask(host(1), request).count, 1);

	unsigned all = list(UMAD_SA_ATTR_SLVL_REC, 16).count;

	lab_silence(fixture.lab, node_named("host5"), true);
	assert_int_equal(list(UMAD_SA_ATTR_SLVL_REC, 16).count, all - 1);
	assert_logged("host5 port 1 does not answer, and is left out");
}

static void strangers_are_hidden(UNUSED void **state)
{
	static const uint16_t attributes[] = { UMAD_SA_ATTR_NODE_REC, UMAD_SA_ATTR_PORT_INFO_REC,
					       UMAD_SA_ATTR_SLVL_REC };

	fixture_build(SMALL);
	fixture_boot("%s", fixture_tenants());
	for (size_t i = 0; i < ARRAY_SIZE(attributes); i++) {
		struct answer answer = ask(host(2), table_request(attributes[i]));

		assert_int_equal(answer.count, 3);
		for (unsigned j = 0; j < answer.count; j++)
			assert_in_set(port_with_lid(get_be16(record_at(answer, j))),
				      ((LargestIntegralType[]){ host(0), host(1), host(2) }), 3);
		assert_int_equal(
			ask(host(2), lid_request(UMAD_METHOD_GET, attributes[i], lid_of(host(4))))
				.status,
			NO_RECORDS);
	}
	assert_int_equal(ask(host(2), table_request(UMAD_SA_ATTR_LINK_REC)).count, 0);
	assert_int_equal(ask(host(2), table_request(UMAD_SA_ATTR_LINEAR_FT_REC)).count, 0);
	assert_int_equal(ask(host(2), table_request(UMAD_SA_ATTR_PATH_REC)).count, 3 * 3);
	assert_int_equal(ask(host(2), table_request(UMAD_SA_ATTR_PKEY_TABLE_REC)).status, DENIED);
	assert_int_equal(list(UMAD_SA_ATTR_NODE_REC, 112).count, HOSTS + SWITCHES);
}

static void the_sa_key(UNUSED void **state)
{
	struct test_request request = table_request(UMAD_SA_ATTR_PKEY_TABLE_REC);

	fixture_start(SMALL, "[security]\nsa_key = 0x5ec2e7\n");
	request.key = 1;
	assert_int_equal(ask(host(1), request).status, NO_ANSWER);
	assert_logged("from host1 port 1: its SM_Key is neither 0 nor our sa_key");
	request.key = 0x5ec2e7;
	assert_int_equal(ask(host(1), request).status, 0);
	assert_int_equal(fixture_logged("5ec2e7"), 0);
}

static void unsupported_requests(UNUSED void **state)
{
	static const struct {
		uint8_t method;
		uint16_t attribute;
		uint8_t status;
	} cases[] = {
		{ UMAD_METHOD_GET, 0x7777, 0x0c },
		{ UMAD_METHOD_GET, UMAD_ATTR_INFORM_INFO, 0x0c },
		{ UMAD_METHOD_SET, UMAD_SA_ATTR_NODE_REC, 0x0c },
		{ UMAD_SA_METHOD_DELETE, UMAD_SA_ATTR_PATH_REC, 0x0c },
		{ UMAD_SA_METHOD_GET_TABLE, UMAD_SA_ATTR_RANDOM_FT_REC, 0x0c },
		{ UMAD_SA_METHOD_GET_MULTI, UMAD_SA_ATTR_PATH_REC, 0x0c },
		{ UMAD_SA_METHOD_GET_TRACE_TABLE, UMAD_SA_ATTR_TRACE_REC, 0x08 },
	};

	fixture_start(SMALL, "");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct answer answer =
			ask(host(1), (struct test_request){ .method = cases[i].method,
							    .attribute = cases[i].attribute });

		assert_int_equal(answer.status, cases[i].status);
		assert_int_equal(answer.method,
				 cases[i].method == 2 ? 0x81 : cases[i].method | 0x80);
		assert_int_equal(answer.length, 256);
	}
}

static void replies_go_back_the_way_they_came(UNUSED void **state)
{
	fixture_start(SMALL, "");

	struct lab_client *client = fixture_open(host(1), 0x48);
	struct mad_address address = lab_client_sa_address(client);
	struct test_request request = { UMAD_METHOD_GET, UMAD_ATTR_CLASS_PORT_INFO, .tid = 5 };
	uint8_t mad[MAD_SIZE];

	address.sl = 2;
	address.has_grh = true;
	memcpy(address.gid, port_gid(guid_of(host(0))).raw, GID_SIZE);
	request_encode(&request, mad);

	const struct mad_packet *reply = lab_client_call(client, &address, mad, sizeof(mad));

	assert_non_null(reply);
	assert_int_equal(get_be16(reply->mad + 4), 0);
	assert_int_equal(reply->address.sl, 2);
	assert_true(reply->address.has_grh);
}

static void a_request_must_bear_its_own_gid(UNUSED void **state)
{
	fixture_start(SMALL, "");

	struct test_request request = { UMAD_METHOD_GET, UMAD_ATTR_CLASS_PORT_INFO, .tid = 5 };
	_Alignas(uint64_t) uint8_t mad[MAD_SIZE];
	struct mad_packet packet = {
		.address = { .lid = lab_lid(fixture.lab, host(1)), .qpn = 1, .has_grh = true },
		.mad = mad,
		.length = sizeof(mad),
	};

	request_encode(&request, mad);
	for (unsigned claimed = 1; claimed <= 2; claimed++) {
		memcpy(packet.address.gid, port_gid(guid_of(host(claimed))).raw, GID_SIZE);
		fixture.sm->transport->receive(fixture.sm->transport->context, &packet);
		assert_int_equal(fixture_stats().dropped, claimed - 1);
	}
	assert_logged("its source GID is not that port's");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(layouts_add_up),
		FIXTURE_TEST(class_port_info),
		FIXTURE_TEST(nodes),
		FIXTURE_TEST(ports_and_links),
		FIXTURE_TEST(switches_and_managers),
		FIXTURE_TEST(tables_from_the_wire),
		FIXTURE_TEST(one_table_costs_one_read),
		FIXTURE_TEST(strangers_are_hidden),
		FIXTURE_TEST(the_sa_key),
		FIXTURE_TEST(unsupported_requests),
		FIXTURE_TEST(replies_go_back_the_way_they_came),
		FIXTURE_TEST(a_request_must_bear_its_own_gid),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
