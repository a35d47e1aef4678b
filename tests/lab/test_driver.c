/* Ports with a driver: what their data must pass on its way, and what their hosts are told. */
#include "tests/support/lab_fixture.h"

#include "lab/device/driver.h"
#include "util/bytes.h"

#define QP1_QKEY UINT32_C(0x80010000)

enum {
	MLID = 0xc000,
	DEFAULT_PKEY = 0xffff,
	TENANT_PKEY = 0x8101,
	DATA_QPN = 0x48,
};

struct driver_fixture {
	struct lab_driver driver;
	unsigned received, changes;
	struct lab_datagram last;
	uint8_t last_grh[LAB_GRH_SIZE];
};

static struct driver_fixture hosts[RING_SIZE];
static const uint8_t zeros[4096];

static void receive(struct lab_driver *driver, const struct lab_datagram *datagram)
{
	struct driver_fixture *host = container_of(driver, struct driver_fixture, driver);

	host->received++;
	host->last = *datagram;
	if (datagram->grh)
		memcpy(host->last_grh, datagram->grh, LAB_GRH_SIZE);
}

static void changed(struct lab_driver *driver)
{
	container_of(driver, struct driver_fixture, driver)->changes++;
}

/* Host 0 is left to the test's own client. */
static struct lab_fixture *bring_up(void **state)
{
	struct lab_fixture *fixture = *state;

	fixture_bring_up(fixture);
	for (unsigned n = 1; n < RING_SIZE; n++) {
		uint32_t port = fixture_port(fixture, text_label("host%u", n).text);

		hosts[n] = (struct driver_fixture){ .driver = { receive, changed } };
		fixture->lab->ports[port].driver = &hosts[n].driver;
	}
	return fixture;
}

static struct lab_datagram data_for_host3(void)
{
	return (struct lab_datagram){ .source_qpn = DATA_QPN,
				      .qpn = DATA_QPN,
				      .slid = 2,
				      .dlid = 4,
				      .pkey = DEFAULT_PKEY,
				      .payload = zeros,
				      .length = 256 };
}

/* Sends from host 1. Its way to host 3 passes switch 2. */
static bool arrives(struct lab_fixture *fixture, struct lab_datagram datagram)
{
	hosts[3].received = 0;
	lab_driver_send(fixture->lab, fixture_port(fixture, "host1"), &datagram);
	lab_run(fixture->lab, MSEC);
	return hosts[3].received == 1;
}

static void data_follows_the_routes(void **state)
{
	struct lab_fixture *fixture = bring_up(state);

	assert_true(arrives(fixture, data_for_host3()));
	assert_int_equal(hosts[2].received, 0);
	fixture_route(fixture, 2, 4, 0);
	assert_false(arrives(fixture, data_for_host3()));
}

static void every_link_needs_room_for_the_payload(void **state)
{
	struct lab_fixture *fixture = bring_up(state);
	struct lab_datagram datagram = data_for_host3();

	for (uint32_t port = 0; port < fixture->lab->fabric.ports.count; port++)
		fixture->lab->ports[port].set.mtu = MTU_4096;
	datagram.length = 4096;
	assert_true(arrives(fixture, datagram));
	fixture->lab->ports[fixture_port(fixture, "sw2:3")].set.mtu = MTU_2048;
	datagram.length = 2049;
	assert_false(arrives(fixture, datagram));
	datagram.length = 2048;
	assert_true(arrives(fixture, datagram));
}

static void an_sl_on_vl15_is_dropped(void **state)
{
	struct lab_fixture *fixture = bring_up(state);
	struct lab_datagram datagram = data_for_host3();

	memset(fixture->data, 0, sizeof(fixture->data));
	fixture->data[0] = 0x0f;
	assert_int_equal(fixture_set(fixture, "sw2", IB_ATTR_SLVL_TABLE, 2 << 8 | 3), 0);
	assert_true(arrives(fixture, datagram));
	datagram.sl = 1;
	assert_false(arrives(fixture, datagram));
}

static void give_pkey(struct lab_fixture *fixture, const char *node, uint16_t pkey)
{
	assert_int_equal(fixture_get(fixture, node, IB_ATTR_PKEY_TBL, 0), 0);
	put_be16(fixture->data + 2, pkey);
	assert_int_equal(fixture_set(fixture, node, IB_ATTR_PKEY_TBL, 0), 0);
}

static void both_ends_and_a_filter_need_the_pkey(void **state)
{
	struct lab_fixture *fixture = bring_up(state);
	struct lab_datagram datagram = data_for_host3();

	datagram.pkey = TENANT_PKEY;
	give_pkey(fixture, "host3", TENANT_PKEY);
	assert_false(arrives(fixture, datagram));
	give_pkey(fixture, "host1", TENANT_PKEY);
	assert_true(arrives(fixture, datagram));
	give_pkey(fixture, "host3", 0);
	assert_false(arrives(fixture, datagram));
	give_pkey(fixture, "host3", TENANT_PKEY);
	assert_int_equal(fixture_change_port(fixture, "sw1", 1, IB_PORT_PART_EN_INB_F, 1), 0);
	assert_false(arrives(fixture, datagram));
}

static void a_mad_needs_its_qkey_and_keeps_its_headers(void **state)
{
	struct lab_fixture *fixture = bring_up(state);
	struct lab_datagram datagram = data_for_host3();
	uint8_t mad[LAB_MAD_SIZE] = { 1, IB_SA_CLASS, 2, IB_MAD_METHOD_GET };
	uint8_t grh[LAB_GRH_SIZE] = { [24] = 0xfe, [39] = 2 };

	give_pkey(fixture, "host1", TENANT_PKEY & 0x7fff);
	give_pkey(fixture, "host3", TENANT_PKEY);
	datagram.qpn = 1;
	datagram.pkey = TENANT_PKEY & 0x7fff;
	datagram.grh = grh;
	datagram.payload = mad;
	assert_false(arrives(fixture, datagram));
	datagram.qkey = QP1_QKEY;
	assert_true(arrives(fixture, datagram));
	assert_int_equal(hosts[3].last.pkey, datagram.pkey);
	assert_int_equal(hosts[3].last.source_qpn, DATA_QPN);
	assert_memory_equal(hosts[3].last_grh + 24, grh + 24, 16);
}

static void set_tree(struct lab_fixture *fixture, const char *node, uint16_t ports)
{
	assert_int_equal(fixture_get(fixture, node, IB_ATTR_SWITCH_INFO, 0), 0);
	mad_set_field(fixture->data, 0, IB_SW_MCAST_FDB_TOP_F, MLID);
	assert_int_equal(fixture_set(fixture, node, IB_ATTR_SWITCH_INFO, 0), 0);
	memset(fixture->data, 0, sizeof(fixture->data));
	put_be16(fixture->data, ports);
	assert_int_equal(fixture_set(fixture, node, IB_ATTR_MULTICASTFORWTBL, 0), 0);
}

static void multicast_follows_the_tree(void **state)
{
	struct lab_fixture *fixture = bring_up(state);
	struct lab_datagram datagram = data_for_host3();
	uint16_t every_port = 1 << 1 | 1 << 2 | 1 << 3;

	datagram.dlid = MLID;
	datagram.qpn = 0xffffff;
	set_tree(fixture, "sw1", every_port);
	set_tree(fixture, "sw2", every_port);
	set_tree(fixture, "sw3", every_port & ~(1 << 3));
	assert_true(arrives(fixture, datagram));
	assert_int_equal(hosts[1].received, 0);
	assert_int_equal(hosts[2].received, 1);

	lab_cut_multicast(fixture->lab, fixture_port(fixture, "sw3:1"));
	assert_false(arrives(fixture, datagram));
	assert_int_equal(hosts[2].received, 2);

	set_tree(fixture, "sw3", every_port);
	set_tree(fixture, "sw0", every_port);
	fixture_claim(fixture, "credit loop");
	arrives(fixture, datagram);
	fixture_claim(fixture, "reached a switch twice");
}

static void the_driver_hears_of_changes(void **state)
{
	struct lab_fixture *fixture = bring_up(state);

	assert_int_equal(fixture_get(fixture, "host1", IB_ATTR_PORT_INFO, 0), 0);
	assert_int_equal(hosts[1].changes, 0);
	give_pkey(fixture, "host1", TENANT_PKEY);
	assert_int_not_equal(hosts[1].changes, 0);
	lab_unplug(fixture->lab, fixture_port(fixture, "sw2:1"));
	assert_int_not_equal(hosts[2].changes, 0);
	assert_int_equal(hosts[3].changes, 0);
}

static void a_call_needs_the_m_key(void **state)
{
	struct lab_fixture *fixture = bring_up(state);
	uint32_t port = fixture_port(fixture, "host1");
	uint8_t mad[LAB_MAD_SIZE];

	fixture_read_port(fixture, "host1", 1);
	fixture->lab->ports[port].set.m_key = 5;
	fixture_build(fixture, mad, "host0", IB_MAD_METHOD_SET, IB_ATTR_PORT_INFO, 1);
	assert_false(lab_driver_call(fixture->lab, port, mad));
	mad_set_field64(mad, 0, IB_MAD_MKEY_F, 5);
	assert_true(lab_driver_call(fixture->lab, port, mad));
	assert_int_equal(mad_get_field(mad, 0, IB_MAD_RESPONSE_F), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(data_follows_the_routes),
		FIXTURE_TEST(every_link_needs_room_for_the_payload),
		FIXTURE_TEST(an_sl_on_vl15_is_dropped),
		FIXTURE_TEST(both_ends_and_a_filter_need_the_pkey),
		FIXTURE_TEST(a_mad_needs_its_qkey_and_keeps_its_headers),
		FIXTURE_TEST(multicast_follows_the_tree),
		FIXTURE_TEST(the_driver_hears_of_changes),
		FIXTURE_TEST(a_call_needs_the_m_key),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
