/* What decides the levels and the balance: not a mistake in the roots, nor what a host says. */
#include "tests/routing/fixture.h"

static struct node *node_named(struct routing_fixture *fixture, const char *name)
{
	return fabric_node_of(&fixture->net.fabric, fixture_port(fixture, name, 0));
}

/* The switches of one kind, from one number up to another. */
struct node_range {
	const char *kind;
	unsigned first, end;
};

static void add_roots(struct routing_fixture *fixture, struct node_range span)
{
	for (unsigned i = span.first; i < span.end; i++)
		vec_push(&fixture->net.options.roots,
			 node_named(fixture, text_label("%s%u", span.kind, i).text)->guid);
}

static void expect_warning(const struct routing_fixture *fixture, const char *text)
{
	if (!strstr(fixture->net.plan->warning.text, text))
		fail_msg("\"%s\" lacks \"%s\"", fixture->net.plan->warning.text, text);
}

static void leave_as_is(UNUSED struct routing_fixture *fixture)
{
}

/* A leaf moves from under its spines to under the cores, so that the tree has two depths. */
static void hang_leaf_on_cores(struct routing_fixture *fixture)
{
	for (unsigned i = 0; i < 4; i++)
		fabric_link(&fixture->net.fabric, fixture_port(fixture, "leaf0", 5 + i),
			    fixture_port(fixture, text_label("core%u", 4 * i).text, 8));
}

static void put_hosts_on_spines(struct routing_fixture *fixture)
{
	for (unsigned host = 0; host < 32; host++)
		fabric_link(
			&fixture->net.fabric,
			fixture_port(fixture, text_label("host%u", 2 * host).text, 1),
			fixture_port(fixture, text_label("spine%u", host % 4).text, 24 - host / 4));
}

static void wrong_roots_cost_no_bandwidth_and_are_named(UNUSED void **state)
{
	static const char two[] = "fat2,radix=12", three[] = "fat3,radix=6,cut=0.04";
	static const char uneven[] = "fat3,radix=8";
	static const char director[] = "fat2,radix=24,leaves=4,spines=4,down=16";
	static const struct {
		const char *shape;
		void (*recable)(struct routing_fixture *fixture);
		struct node_range right, wrong[2];
		const char *named;
	} cases[] = {
		{ two, leave_as_is, { "spine", 0, 6 }, { { "spine", 0, 5 } }, "same: spine5 (0x" },
		{ two, leave_as_is, { "spine", 0, 6 }, { { "spine", 2, 3 } }, "same: spine0 (0x" },
		{ two, leave_as_is, { "spine", 0, 6 }, { { "leaf", 3, 4 } }, "ignored: leaf3 (0x" },
		{ three, leave_as_is, { "core", 0, 9 }, { { "core", 1, 9 } }, "same: core0 (0x" },
		{ three, leave_as_is, { "core", 0, 9 }, { { "core", 4, 5 } }, " more" },
		{ three, leave_as_is, { "core", 0, 9 }, { { "spine", 0, 18 } }, "ignored: spine0" },
		{ three,
		  leave_as_is,
		  { "core", 0, 9 },
		  { { "core", 0, 9 }, { "spine", 4, 5 } },
		  "ignored: spine4" },
		{ uneven, hang_leaf_on_cores, { "core", 0, 16 }, { { "core", 0, 15 } }, "core15" },
		{ uneven, hang_leaf_on_cores, { "core", 0, 16 }, { { "core", 1, 16 } }, "core0" },
		{ uneven,
		  hang_leaf_on_cores,
		  { "core", 0, 16 },
		  { { "core", 0, 16 }, { "leaf", 5, 6 } },
		  "leaf5" },
		{ director,
		  put_hosts_on_spines,
		  { "spine", 0, 4 },
		  { { "spine", 0, 3 } },
		  "spine3" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct routing_fixture right, wrong;

		fixture_create(&right, cases[i].shape, ENGINE_AUTO, 0);
		fixture_create(&wrong, cases[i].shape, ENGINE_AUTO, 0);
		cases[i].recable(&right);
		cases[i].recable(&wrong);
		add_roots(&right, cases[i].right);
		add_roots(&wrong, cases[i].wrong[0]);
		add_roots(&wrong, cases[i].wrong[1]);
		wrong.tolerated = WARNING_WRONG_ROOTS;
		fixture_settle(&right, PLAN_REPAIR);
		fixture_replay(&wrong, PLAN_REPAIR);
		if (fixture_bandwidth(&wrong) < 0.99 * fixture_bandwidth(&right))
			fail_msg("case %zu gives %.3f, not %.3f", i, fixture_bandwidth(&wrong),
				 fixture_bandwidth(&right));
		expect_warning(&wrong, cases[i].named);
		fixture_free(&right);
		fixture_free(&wrong);
	}
}

static void roots_that_are_no_switches_are_named(UNUSED void **state)
{
	struct routing_fixture fixture;

	fixture_create(&fixture, "fat2,radix=8", ENGINE_AUTO, 0);
	add_roots(&fixture, (struct node_range){ "host", 1, 2 });
	vec_push(&fixture.net.options.roots, 0x1234);
	fixture.tolerated = WARNING_WRONG_ROOTS;
	fixture_replay(&fixture, PLAN_REPAIR);
	expect_warning(&fixture, "not switches of this fabric: host1 (0x");
	expect_warning(&fixture, "0x0000000000001234");
	fixture_free(&fixture);
}

static void an_omitted_spine_that_is_powered_on_gets_its_share(UNUSED void **state)
{
	for (unsigned at_once = 1; at_once <= 12; at_once += 11) {
		struct routing_fixture fixture;

		fixture_start(&fixture, "fat2,radix=12", ENGINE_AUTO, 0);

		double whole = fixture_bandwidth(&fixture);
		struct node *spine = node_named(&fixture, "spine5");

		add_roots(&fixture, (struct node_range){ "spine", 0, 5 });
		offline_remove_node(&fixture.net, spine - fixture.net.fabric.nodes.at);
		fixture_settle(&fixture, PLAN_AFRESH);

		double without = fixture_bandwidth(&fixture);

		fixture.tolerated = WARNING_WRONG_ROOTS;
		spine->present = true;
		for (unsigned number = 1; number <= 12; number++) {
			fixture_relink(&fixture, spine->first_port + number);
			if (number % at_once)
				continue;
			fixture_replay(&fixture, PLAN_REPAIR);
			assert_true(fixture_bandwidth(&fixture) > 0.99 * without);
		}
		expect_warning(&fixture, "spine5");
		assert_true(fixture_bandwidth(&fixture) > (at_once == 1 ? 0.96 : 0.995) * whole);
		fixture_free(&fixture);
	}
}

static void expect_same_host_routes(const struct routing_fixture *a,
				    const struct routing_fixture *b)
{
	const struct fabric *fabric = &a->net.fabric;

	vec_foreach(port, &fabric->ports)
		for (uint32_t row = 0; port->number && row < fabric->switches.count; row++)
			assert_int_equal(tables_lookup(&a->net.installed, row, port->lid),
					 tables_lookup(&b->net.installed, row, port->lid));
}

static void descriptions_steer_no_route(UNUSED void **state)
{
	struct routing_fixture plain, named;

	fixture_start(&plain, "fat2,radix=8", ENGINE_AUTO, 0);
	fixture_create(&named, "fat2,radix=8", ENGINE_AUTO, 0);
	for (unsigned host = 0; host < 32; host += 3)
		strcpy(node_named(&named, text_label("host%u", host).text)->description,
		       "Mellanox Technologies Aggregation Node");
	fixture_settle(&named, PLAN_REPAIR);
	expect_same_host_routes(&plain, &named);
	fixture_free(&plain);
	fixture_free(&named);
}

struct part {
	enum node_type type;
	uint16_t device_id;
	bool same_system;
	uint64_t guid_step; /* from the switch's */
	unsigned port;	    /* of the switch */
};

static uint32_t add_part(struct fabric *fabric, uint32_t chip, struct part part)
{
	uint64_t guid = fabric->nodes.at[chip].guid + part.guid_step;
	uint32_t node = fabric_add_node(fabric, part.type, guid, 1);
	uint32_t port = fabric_port(fabric, node, 1), inner = fabric_port(fabric, chip, part.port);

	fabric->nodes.at[node].device_id = part.device_id;
	fabric->nodes.at[node].system_guid =
		part.same_system ? fabric->nodes.at[chip].system_guid : guid;
	fabric_set_port_guid(fabric, port, guid);
	fabric_link(fabric, port, inner);
	return inner;
}

static void parts_of_a_switch_are_told_from_hosts(UNUSED void **state)
{
	static const struct {
		struct part part;
		unsigned chip_ports;
		bool is_host;
	} cases[] = {
		{ { NODE_ADAPTER, 0xcf09, false, 0x9000, 3 }, 41, false },
		{ { NODE_ADAPTER, 0xcf0a, true, 0x9000, 41 }, 41, false },
		{ { NODE_ADAPTER, 0, false, 16, 65 }, 65, false }, /* as in a listing of ports */
		{ { NODE_ROUTER, 0xc839, false, 0x9000, 149 }, 149, false },
		{ { NODE_ROUTER, 0, true, 7, 147 }, 149, false },
		{ { NODE_ROUTER, 0, false, 0x9000, 41 }, 41, true },
		{ { NODE_ADAPTER, 0x101b, true, 8, 40 }, 41, true }, /* a blade in one chassis */
		{ { NODE_ADAPTER, 0x101b, false, 8, 41 }, 41, true },
		{ { NODE_ADAPTER, 0, false, 8, 36 }, 36, true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct fabric fabric = { 0 };
		uint32_t chip = fabric_add_node(&fabric, NODE_SWITCH, 0x100, cases[i].chip_ports);

		fabric.nodes.at[chip].system_guid = 0x100;
		assert_int_equal(fabric_host_at(&fabric, add_part(&fabric, chip, cases[i].part)) !=
					 NONE,
				 cases[i].is_host);
		fabric_free(&fabric);
	}
}

static void routers_inside_switches_steer_no_route(UNUSED void **state)
{
	static const char shape[] = "fat2,radix=12,leaves=6,spines=6";
	struct routing_fixture plain, fitted;
	struct error error;

	fixture_start(&plain, shape, ENGINE_AUTO, 0);
	fixture_create(&fitted, shape, ENGINE_AUTO, 0);
	for (unsigned spine = 0; spine < 6; spine++) {
		uint32_t port = fixture_port(&fitted, text_label("spine%u", spine).text, 12);

		add_part(&fitted.net.fabric, fitted.net.fabric.ports.at[port].node,
			 (struct part){ NODE_ROUTER, 0xc839, true, 0x100000, 12 });
	}
	assert_true(offline_assign_lids(&fitted.net, 0, &error));
	fixture_replay(&fitted, PLAN_REPAIR);
	expect_same_host_routes(&plain, &fitted);
	fixture_free(&plain);
	fixture_free(&fitted);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(wrong_roots_cost_no_bandwidth_and_are_named),
		cmocka_unit_test(roots_that_are_no_switches_are_named),
		cmocka_unit_test(an_omitted_spine_that_is_powered_on_gets_its_share),
		cmocka_unit_test(descriptions_steer_no_route),
		cmocka_unit_test(parts_of_a_switch_are_told_from_hosts),
		cmocka_unit_test(routers_inside_switches_steer_no_route),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
