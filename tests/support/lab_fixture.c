#include "tests/support/lab_fixture.h"

int fixture_create(void **state)
{
	struct lab_fixture *fixture = *state = xcalloc(1, sizeof(*fixture));
	struct error error;

	fixture->lab =
		lab_load("torus,x=4,y=1,z=1,hosts=1,rate=4xNDR", &LAB_DEFAULT_OPTIONS, &error);
	fixture->client = lab_client_open(fixture->lab, fixture_port(fixture, "host0"), 1);
	return 0;
}

int fixture_destroy(void **state)
{
	struct lab_fixture *fixture = *state;
	bool clean = !lab_violations(fixture->lab);

	if (!clean)
		print_error("violation %s\n", fixture->lab->violations.at[0]);
	lab_client_close(fixture->client);
	lab_destroy(fixture->lab);
	free(fixture);
	return clean ? 0 : -1;
}

uint32_t fixture_port(const struct lab_fixture *fixture, const char *name)
{
	uint32_t port = lab_find_port(fixture->lab, name);

	assert_int_not_equal(port, NONE);
	return port;
}

uint32_t fixture_node(const struct lab_fixture *fixture, const char *name)
{
	return fixture->lab->fabric.ports.at[fixture_port(fixture, name)].node;
}

static unsigned clockwise_port(unsigned n)
{
	return n ? 3 : 2;
}

void fixture_build(struct lab_fixture *fixture, uint8_t *mad, const char *node, unsigned method,
		   unsigned attribute, uint32_t modifier)
{
	unsigned n = node[strlen(node) - 1] - '0', hops = 0;
	uint8_t path[LAB_SMP_DATA_SIZE] = { 0 };

	if (strcmp(node, "host0") != 0)
		path[++hops] = 1;
	for (unsigned i = 0; i < n; i++)
		path[++hops] = clockwise_port(i);
	if (n && node[0] == 'h')
		path[++hops] = 1;
	memset(mad, 0, LAB_MAD_SIZE);
	mad_set_field(mad, 0, IB_MAD_BASEVER_F, 1);
	mad_set_field(mad, 0, IB_MAD_CLASSVER_F, 1);
	mad_set_field(mad, 0, IB_MAD_MGMTCLASS_F, IB_SMI_DIRECT_CLASS);
	mad_set_field(mad, 0, IB_MAD_METHOD_F, method);
	mad_set_field(mad, 0, IB_MAD_ATTRID_F, attribute);
	mad_set_field(mad, 0, IB_MAD_ATTRMOD_F, modifier);
	mad_set_field(mad, 0, IB_DRSMP_HOPCNT_F, hops);
	mad_set_field(mad, 0, IB_DRSMP_DRSLID_F, 0xffff);
	mad_set_field(mad, 0, IB_DRSMP_DRDLID_F, 0xffff);
	mad_set_field64(mad, 0, IB_MAD_TRID_F, ++fixture->tid);
	mad_set_field64(mad, 0, IB_MAD_MKEY_F, fixture->m_key);
	mad_set_array(mad, 0, IB_DRSMP_PATH_F, path);
	memcpy(mad + IB_SMP_DATA_OFFS, fixture->data, sizeof(fixture->data));
}

static int call(struct lab_fixture *fixture, const char *node, unsigned method, unsigned attribute,
		uint32_t modifier)
{
	uint8_t mad[LAB_MAD_SIZE];

	fixture_build(fixture, mad, node, method, attribute, modifier);

	const struct mad_packet *reply = lab_client_call(fixture->client, NULL, mad, sizeof(mad));

	if (!reply)
		return NO_ANSWER;
	memcpy(fixture->data, reply->mad + IB_SMP_DATA_OFFS, sizeof(fixture->data));
	return mad_get_field((void *)reply->mad, 0, IB_DRSMP_STATUS_F);
}

int fixture_get(struct lab_fixture *fixture, const char *node, unsigned attribute,
		uint32_t modifier)
{
	return call(fixture, node, IB_MAD_METHOD_GET, attribute, modifier);
}

int fixture_set(struct lab_fixture *fixture, const char *node, unsigned attribute,
		uint32_t modifier)
{
	return call(fixture, node, IB_MAD_METHOD_SET, attribute, modifier);
}

void fixture_read_port(struct lab_fixture *fixture, const char *node, unsigned number)
{
	assert_int_equal(fixture_get(fixture, node, IB_ATTR_PORT_INFO, number), 0);
	mad_set_field(fixture->data, 0, IB_PORT_STATE_F, 0);
	mad_set_field(fixture->data, 0, IB_PORT_PHYS_STATE_F, 0);
}

int fixture_change_port(struct lab_fixture *fixture, const char *node, unsigned number,
			enum MAD_FIELDS field, uint32_t value)
{
	fixture_read_port(fixture, node, number);
	mad_set_field(fixture->data, 0, field, value);
	return fixture_set(fixture, node, IB_ATTR_PORT_INFO, number);
}

static uint8_t port_toward(unsigned n, int direction)
{
	return !direction      ? LAB_NO_ROUTE
	       : direction > 0 ? clockwise_port(n)
			       : 5 - clockwise_port(n);
}

void fixture_route(struct lab_fixture *fixture, unsigned n, unsigned lid, int direction)
{
	struct label name = text_label("sw%u", n);

	assert_int_equal(fixture_get(fixture, name.text, IB_ATTR_LINEARFORWTBL, 0), 0);
	fixture->data[lid] = port_toward(n, direction);
	assert_int_equal(fixture_set(fixture, name.text, IB_ATTR_LINEARFORWTBL, 0), 0);
}

static void give_lid(struct lab_fixture *fixture, const char *node, unsigned lid)
{
	fixture_read_port(fixture, node, 0);
	mad_set_field(fixture->data, 0, IB_PORT_LID_F, lid);
	mad_set_field(fixture->data, 0, IB_PORT_SMLID_F, 1);
	assert_int_equal(fixture_set(fixture, node, IB_ATTR_PORT_INFO, 0), 0);
}

void fixture_address(struct lab_fixture *fixture)
{
	for (unsigned n = 0; n < RING_SIZE; n++) {
		struct label name = text_label("sw%u", n);

		give_lid(fixture, text_label("host%u", n).text, 1 + n);
		give_lid(fixture, name.text, SWITCH_LIDS + n);
		memset(fixture->data, LAB_NO_ROUTE, sizeof(fixture->data));
		for (unsigned to = 0; to < RING_SIZE; to++) {
			fixture->data[1 + to] = to == n ? 1 : port_toward(n, COMPARE(to, n));
			fixture->data[SWITCH_LIDS + to] = to == n ? 0 : fixture->data[1 + to];
		}
		assert_int_equal(fixture_set(fixture, name.text, IB_ATTR_LINEARFORWTBL, 0), 0);
		memset(fixture->data, 0, sizeof(fixture->data));
		mad_set_field(fixture->data, 0, IB_SW_LINEAR_FDB_TOP_F, 63);
		mad_set_field(fixture->data, 0, IB_SW_STATE_CHANGE_F, 1);
		assert_int_equal(fixture_set(fixture, name.text, IB_ATTR_SWITCH_INFO, 0), 0);
	}
}

void fixture_activate(struct lab_fixture *fixture)
{
	for (unsigned state = LAB_ARMED; state <= LAB_ACTIVE; state++) {
		vec_foreach(port, &fixture->lab->fabric.ports) {
			const char *name = fixture->lab->fabric.nodes.at[port->node].description;

			if (port->number || port->guid)
				assert_int_equal(fixture_change_port(fixture, name, port->number,
								     IB_PORT_STATE_F, state),
						 0);
		}
	}
}

void fixture_bring_up(struct lab_fixture *fixture)
{
	fixture_address(fixture);
	fixture_activate(fixture);
	fixture_judge(fixture, NULL);
}

void fixture_claim(struct lab_fixture *fixture, const char *text)
{
	if (!lab_violations(fixture->lab))
		fail_msg("no violation, where \"%s\" was expected", text);
	else if (!strstr(fixture->lab->violations.at[0], text))
		fail_msg("\"%s\" is not in: %s", text, fixture->lab->violations.at[0]);
	lab_forget_violations(fixture->lab);
}

void fixture_judge(struct lab_fixture *fixture, const char *text)
{
	struct error error = { .text = "no complaint" };
	bool good = lab_judge(fixture->lab, fixture_port(fixture, "host0"), 0, &error);

	if (text ? !strstr(error.text, text) : !good)
		fail_msg("the judge says: %s", error.text);
}
