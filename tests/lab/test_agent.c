/* The agents refuse what hardware refuses, and fail as hardware fails. */
#include "lab/device/kernel.h"
#include "tests/support/lab_fixture.h"

static uint32_t field(struct lab_fixture *fixture, enum MAD_FIELDS name)
{
	return mad_get_field(fixture->data, 0, name);
}

static void refuses_invalid_port_info(void **state)
{
	static const struct {
		enum MAD_FIELDS field;
		uint32_t value;
		const char *violation;
	} cases[] = {
		{ IB_PORT_STATE_F, LAB_INIT, "PortState 2" },
		{ IB_PORT_STATE_F, LAB_ACTIVE, "Active, from Init" },
		{ IB_PORT_PHYS_STATE_F, 5, "PortPhysicalState 5" },
		{ IB_PORT_LID_F, 0, "LID 0" },
		{ IB_PORT_LID_F, 0xc000, "LID 49152" },
		{ IB_PORT_LMC_F, 2, "LID 2 with LMC 2" },
		{ IB_PORT_SMLID_F, 0, "MasterSMLID 0" },
		{ IB_PORT_NEIGHBOR_MTU_F, 0, "NeighborMTU 0" },
		{ IB_PORT_OPER_VLS_F, 5, "OperationalVLs 5" },
		{ IB_PORT_LINK_WIDTH_ENABLED_F, 8, "LinkWidthEnabled" },
	};
	struct lab_fixture *fixture = *state;

	fixture_address(fixture);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(
			fixture_change_port(fixture, "host1", 1, cases[i].field, cases[i].value),
			BAD_VALUE);
		fixture_claim(fixture, cases[i].violation);
	}
	assert_int_equal(fixture_change_port(fixture, "sw1", 0, IB_PORT_CLIENT_REREG_F, 1),
			 BAD_VALUE);
	fixture_claim(fixture, "ClientReregister");
	assert_int_equal(fixture_change_port(fixture, "host1", 1, IB_PORT_CLIENT_REREG_F, 1), 0);
	assert_int_equal(fixture->lab->ports[fixture_port(fixture, "host1")].reregistrations, 1);
	fixture->lab->fabric.nodes.at[fixture_node(fixture, "sw1")].enhanced_port0 = false;
	assert_int_equal(fixture_change_port(fixture, "sw1", 0, IB_PORT_STATE_F, LAB_ARMED),
			 BAD_VALUE);
	fixture_claim(fixture, "base port 0");
}

static void moves_ports_through_their_states(void **state)
{
	struct lab_fixture *fixture = *state;

	fixture_address(fixture);
	assert_int_equal(fixture_change_port(fixture, "host1", 1, IB_PORT_STATE_F, LAB_ARMED), 0);
	assert_int_equal(fixture_change_port(fixture, "host1", 1, IB_PORT_STATE_F, LAB_ARMED),
			 BAD_VALUE);
	assert_int_equal(lab_violations(fixture->lab), 0);
	assert_int_equal(fixture_change_port(fixture, "host1", 1, IB_PORT_STATE_F, LAB_ACTIVE),
			 BAD_VALUE);
	fixture_claim(fixture, "the other end is not Armed");
	fixture_change_port(fixture, "sw1", 1, IB_PORT_NEIGHBOR_MTU_F, MTU_4096);
	fixture_change_port(fixture, "sw1", 1, IB_PORT_STATE_F, LAB_ARMED);
	assert_int_equal(fixture_change_port(fixture, "host1", 1, IB_PORT_STATE_F, LAB_ACTIVE), 0);
	fixture_claim(fixture, "unlike the other end's");
	fixture_change_port(fixture, "host1", 1, IB_PORT_NEIGHBOR_MTU_F, MTU_4096);
	fixture_claim(fixture, "changed on an Active link");

	fixture_change_port(fixture, "host1", 1, IB_PORT_STATE_F, LAB_DOWN);
	fixture_get(fixture, "sw1", IB_ATTR_PORT_INFO, 1);
	assert_int_equal(field(fixture, IB_PORT_STATE_F), LAB_INIT);
	fixture_change_port(fixture, "sw1", 1, IB_PORT_PHYS_STATE_F, 3);
	assert_int_equal(fixture_get(fixture, "host1", IB_ATTR_NODE_INFO, 0), NO_ANSWER);
}

static void some_switches_hide_extended_speeds(void **state)
{
	struct lab_fixture *fixture = *state;

	fixture_get(fixture, "sw0", IB_ATTR_PORT_INFO, 1);
	assert_int_equal(field(fixture, IB_PORT_LINK_SPEED_EXT_ACTIVE_F), 8);
	fixture_get(fixture, "sw1", IB_ATTR_PORT_INFO, 1);
	assert_int_equal(field(fixture, IB_PORT_LINK_SPEED_EXT_ACTIVE_F), 0);
	assert_int_equal(field(fixture, IB_PORT_LINK_SPEED_ACTIVE_F), 4);
	lab_retrain(fixture->lab, fixture_port(fixture, "sw1:1"),
		    (struct link_rate){ 2, SPEED_HDR });
	fixture_get(fixture, "sw1", IB_ATTR_PORT_INFO, 1U << 31 | 1);
	assert_int_equal(field(fixture, IB_PORT_LINK_SPEED_EXT_ACTIVE_F), 4);
	assert_int_equal(field(fixture, IB_PORT_LINK_WIDTH_ACTIVE_F), 16);
}

static void refuses_what_lies_past_a_table(void **state)
{
	static const struct {
		const char *node;
		unsigned attribute, modifier;
		uint8_t filling;
	} cases[] = {
		{ "sw1", IB_ATTR_LINEARFORWTBL, 768, 1 },
		{ "sw1", IB_ATTR_LINEARFORWTBL, 0, 4 },
		{ "sw1", IB_ATTR_SWITCH_INFO, 0, 0xc0 },
		{ "sw1", IB_ATTR_MULTICASTFORWTBL, 32, 0 },
		{ "sw1", IB_ATTR_MULTICASTFORWTBL, 1 << 28, 0 },
		{ "sw1", IB_ATTR_MULTICASTFORWTBL, 0, 0x10 },
		{ "sw1", IB_ATTR_PKEY_TBL, 1 << 16 | 1, 0 },
		{ "sw1", IB_ATTR_PKEY_TBL, 0, 1 },
		{ "sw1", IB_ATTR_SLVL_TABLE, 3 << 16, 0 },
		{ "host1", IB_ATTR_SLVL_TABLE, 0, 0x88 },
		{ "host1", IB_ATTR_VL_ARBITRATION, 2 << 16, 0 },
		{ "host1", IB_ATTR_VL_ARBITRATION, 1 << 16, 1 },
		{ "host1", IB_ATTR_GUID_INFO, 4, 0 },
	};
	struct lab_fixture *fixture = *state;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		memset(fixture->data, cases[i].filling, sizeof(fixture->data));
		assert_int_equal(
			fixture_set(fixture, cases[i].node, cases[i].attribute, cases[i].modifier),
			BAD_VALUE);
		fixture_claim(fixture, "illegal Set");
	}
	assert_int_equal(fixture_get(fixture, "host1", IB_ATTR_SWITCH_INFO, 0), 0x0c);
}

static void keeps_port_tables(void **state)
{
	struct lab_fixture *fixture = *state;

	memset(fixture->data, 0x21, sizeof(fixture->data));
	assert_int_equal(fixture_set(fixture, "sw0", IB_ATTR_SLVL_TABLE, 3 << 16), 0);
	fixture_get(fixture, "sw0", IB_ATTR_SLVL_TABLE, 2 << 8 | 3);
	assert_int_equal(fixture->data[7], 0x21);
	memset(fixture->data, 0x21, sizeof(fixture->data));
	assert_int_equal(fixture_set(fixture, "host1", IB_ATTR_GUID_INFO, 0), 0);
	assert_int_equal(mad_get_field64(fixture->data, 0, IB_GI_GUID0_F),
			 lab_port_guid(fixture->lab, fixture_port(fixture, "host1")));
	assert_int_equal(fixture->data[8], 0x21);

	fixture_bring_up(fixture);
	memset(fixture->data, 0, sizeof(fixture->data));
	fixture->data[2] = fixture->data[3] = 0xff;
	fixture_set(fixture, "host1", IB_ATTR_PKEY_TBL, 0);
	fixture_claim(fixture, "moved from index 0 to 1");
}

static void protect(struct lab_fixture *fixture, unsigned level)
{
	fixture->m_key = 0x5ec2e7;
	fixture_read_port(fixture, "host1", 1);
	mad_set_field64(fixture->data, 0, IB_PORT_MKEY_F, fixture->m_key);
	mad_set_field(fixture->data, 0, IB_PORT_MKEY_PROT_BITS_F, level);
	mad_set_field(fixture->data, 0, IB_PORT_MKEY_LEASE_F, 20);
	assert_int_equal(fixture_set(fixture, "host1", IB_ATTR_PORT_INFO, 1), 0);
	fixture->m_key = 0;
}

static void guards_with_the_m_key(void **state)
{
	struct lab_fixture *fixture = *state;

	fixture_address(fixture);
	for (unsigned level = 0; level < 2; level++) {
		protect(fixture, level);
		fixture_read_port(fixture, "host1", 1);
		assert_int_equal(mad_get_field64(fixture->data, 0, IB_PORT_MKEY_F),
				 level ? 0 : 0x5ec2e7);
		assert_int_equal(fixture_set(fixture, "host1", IB_ATTR_PORT_INFO, 1), NO_ANSWER);
	}
	protect(fixture, 2);
	lab_run(fixture->lab, MINUTE);
	assert_int_equal(fixture_get(fixture, "host1", IB_ATTR_PORT_INFO, 1), NO_ANSWER);
	lab_run(fixture->lab, 20 * SECOND);
	fixture_read_port(fixture, "host1", 1);
	assert_int_equal(mad_get_field64(fixture->data, 0, IB_PORT_MKEY_F), 0x5ec2e7);
	assert_int_equal(field(fixture, IB_PORT_MKEY_VIOL_F), 3);
}

struct seen_traps {
	unsigned count;
	uint8_t last[LAB_MAD_SIZE];
};

static void note_trap(void *context, UNUSED unsigned agent, const struct mad_packet *packet)
{
	struct seen_traps *traps = context;

	traps->count++;
	memcpy(traps->last, packet->mad, LAB_MAD_SIZE);
}

static void expect_trap(struct lab_fixture *fixture, struct seen_traps *traps, unsigned number,
			unsigned lid)
{
	traps->count = 0;
	lab_run(fixture->lab, 3 * SECOND + MSEC);
	assert_in_range(traps->count, 3, 4);
	assert_int_equal(mad_get_field(traps->last, IB_SMP_DATA_OFFS, IB_NOTICE_TRAP_NUMBER_F),
			 number);
	assert_int_equal(mad_get_field(traps->last, IB_SMP_DATA_OFFS, IB_NOTICE_ISSUER_LID_F), lid);
	mad_set_field(traps->last, 0, IB_MAD_METHOD_F, IB_MAD_METHOD_TRAP_REPRESS);
	mad_set_field64(traps->last, 0, IB_MAD_MKEY_F, 0x5ec2e7);
	lab_client_send(fixture->client, &(struct mad_address){ .lid = lid }, traps->last,
			LAB_MAD_SIZE);
	traps->count = 0;
	lab_run(fixture->lab, 3 * SECOND);
	assert_int_equal(traps->count, 0);
}

static void repeats_traps_until_repressed(void **state)
{
	struct lab_registration agent = { { 1 << IB_MAD_METHOD_TRAP }, IB_SMI_CLASS, 1, 0, false };
	struct lab_fixture *fixture = *state;
	struct seen_traps traps;
	struct lab_file *file =
		lab_file_open(fixture->lab, fixture_port(fixture, "host0"), note_trap, &traps);
	unsigned id;

	assert_int_equal(lab_file_register(file, &agent, &id), 0);
	fixture_address(fixture);
	lab_unplug(fixture->lab, fixture_port(fixture, "host2"));
	expect_trap(fixture, &traps, 128, SWITCH_LIDS + 2);
	fixture_get(fixture, "sw2", IB_ATTR_SWITCH_INFO, 0);
	assert_true(field(fixture, IB_SW_STATE_CHANGE_F));
	assert_true(lab_issm_take(fixture->lab, fixture_port(fixture, "host3")));
	assert_false(lab_issm_take(fixture->lab, fixture_port(fixture, "host3")));
	expect_trap(fixture, &traps, 144, 4);
	assert_true(mad_get_field(traps.last, IB_SMP_DATA_OFFS, IB_NOTICE_DATA_144_CAPMASK_F) & 2);
	protect(fixture, 2);
	fixture_get(fixture, "host1", IB_ATTR_NODE_INFO, 0);
	expect_trap(fixture, &traps, 256, 2);
	lab_file_close(file);
}

static unsigned answers_to(struct lab_fixture *fixture, unsigned count, usec_t gap)
{
	uint8_t mad[LAB_MAD_SIZE];
	unsigned answers = 0;

	for (unsigned i = 0; i < count; i++) {
		fixture_build(fixture, mad, "sw2", IB_MAD_METHOD_GET, IB_ATTR_NODE_INFO, 0);
		lab_client_send(fixture->client, NULL, mad, sizeof(mad));
		lab_run(fixture->lab, gap);
	}
	while (lab_client_receive(fixture->client, 3 * SECOND))
		answers++;
	return answers;
}

static void loses_smps(void **state)
{
	struct lab_fixture *fixture = *state;

	assert_int_equal(answers_to(fixture, 10, 0), 4);
	assert_int_equal(answers_to(fixture, 10, 50), 10);
	fixture->lab->noise = (struct lab_noise){ .duplicate = 1, .late = 1 };
	assert_int_equal(answers_to(fixture, 10, 50), 20);
	fixture->lab->noise = (struct lab_noise){ .loss = 0.2 };
	assert_in_range(answers_to(fixture, 1000, 50), 760, 860);
	fixture->lab->noise.loss = 0;
	lab_silence(fixture->lab, fixture_node(fixture, "sw1"), true);
	assert_int_equal(answers_to(fixture, 1, 0), 0);
}

static int read_counters(struct lab_fixture *fixture, unsigned method, unsigned attribute,
			 uint8_t *data)
{
	uint8_t mad[LAB_MAD_SIZE] = { 1, IB_PERFORMANCE_CLASS, 1, method };

	mad_set_field(mad, 0, IB_MAD_ATTRID_F, attribute);
	mad_set_field(mad, IB_PC_DATA_OFFS, IB_PC_PORT_SELECT_F, 1);
	mad_set_field(mad, IB_PC_DATA_OFFS, IB_PC_COUNTER_SELECT_F, 1);

	const struct mad_packet *reply = lab_client_call(
		fixture->client, &(struct mad_address){ .qpn = 1, .lid = 2 }, mad, sizeof(mad));

	if (!reply)
		return NO_ANSWER;
	memcpy(data, reply->mad + IB_PC_DATA_OFFS, IB_PC_DATA_SZ);
	return mad_get_field((void *)reply->mad, 0, IB_MAD_STATUS_F);
}

static void counts_errors(void **state)
{
	struct lab_fixture *fixture = *state;
	uint8_t data[IB_PC_DATA_SZ];

	fixture_bring_up(fixture);
	lab_counter_rise(fixture->lab, fixture_port(fixture, "host1"), LAB_SYMBOL_ERRORS, 1000);
	lab_counter_add(fixture->lab, fixture_port(fixture, "host1"), LAB_BUFFER_OVERRUNS, 3);
	lab_run(fixture->lab, 100 * SECOND);
	assert_int_equal(read_counters(fixture, IB_MAD_METHOD_GET, IB_GSI_PORT_COUNTERS, data), 0);
	assert_int_equal(mad_get_field(data, 0, IB_PC_ERR_SYM_F), 0xffff);
	read_counters(fixture, IB_MAD_METHOD_SET, IB_GSI_PORT_COUNTERS, data);
	assert_int_equal(mad_get_field(data, 0, IB_PC_ERR_SYM_F), 0);
	assert_int_equal(mad_get_field(data, 0, IB_PC_ERR_EXCESS_OVR_F), 3);
	read_counters(fixture, IB_MAD_METHOD_GET, IB_GSI_PORT_COUNTERS_EXT, data);
	assert_int_equal(mad_get_field64(data, 0, IB_PC_EXT_ERR_SYM_F), 100000);
	assert_int_equal(mad_get_field64(data, 0, IB_PC_EXT_RCV_PKTS_F), 3);
}

static void set_pkey(struct lab_fixture *fixture, const char *node, unsigned number, uint16_t pkey)
{
	memset(fixture->data, 0, sizeof(fixture->data));
	fixture->data[0] = pkey >> 8;
	fixture->data[1] = pkey;
	assert_int_equal(fixture_set(fixture, node, IB_ATTR_PKEY_TBL, number << 16), 0);
}

static bool can_talk(struct lab_fixture *fixture)
{
	uint8_t data[IB_PC_DATA_SZ];

	return !read_counters(fixture, IB_MAD_METHOD_GET, IB_GSI_PORT_COUNTERS, data);
}

static void filters_data_packets(void **state)
{
	struct lab_fixture *fixture = *state;

	fixture_address(fixture);
	assert_false(can_talk(fixture));
	fixture_activate(fixture);
	set_pkey(fixture, "host1", 0, 0x7fff);
	assert_true(can_talk(fixture));
	set_pkey(fixture, "host0", 0, 0x7fff);
	assert_false(can_talk(fixture));

	set_pkey(fixture, "host0", 0, 0xffff);
	set_pkey(fixture, "sw0", 1, 0x7fff);
	assert_true(can_talk(fixture));
	fixture_change_port(fixture, "sw0", 1, IB_PORT_PART_EN_INB_F, 1);
	assert_false(can_talk(fixture));
	set_pkey(fixture, "sw0", 1, 0xffff);
	assert_true(can_talk(fixture));

	memset(fixture->data, 0xf0, sizeof(fixture->data));
	fixture_set(fixture, "sw1", IB_ATTR_SLVL_TABLE, 2 << 8 | 1);
	assert_false(can_talk(fixture));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(refuses_invalid_port_info),
		FIXTURE_TEST(moves_ports_through_their_states),
		FIXTURE_TEST(some_switches_hide_extended_speeds),
		FIXTURE_TEST(refuses_what_lies_past_a_table),
		FIXTURE_TEST(keeps_port_tables),
		FIXTURE_TEST(guards_with_the_m_key),
		FIXTURE_TEST(repeats_traps_until_repressed),
		FIXTURE_TEST(loses_smps),
		FIXTURE_TEST(counts_errors),
		FIXTURE_TEST(filters_data_packets),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
