/* What decides the levels and the balance: not a mistake in the roots, nor what a host says. */
#include "tests/routing/world.h"

static struct node *node_named(struct world *world, const char *name)
{
	return fabric_node_of(&world->net.fabric, world_port(world, name, 0));
}

/* The switches of one kind, from one number up to another. */
struct span {
	const char *kind;
	unsigned first, end;
};

static void add_roots(struct world *world, struct span span)
{
	for (unsigned i = span.first; i < span.end; i++)
		vec_push(&world->net.options.roots,
			 node_named(world, text_label("%s%u", span.kind, i).text)->guid);
}

static void expect_warning(const struct world *world, const char *text)
{
	if (!strstr(world->net.plan->warning.text, text))
		fail_msg("\"%s\" lacks \"%s\"", world->net.plan->warning.text, text);
}

static void leave_as_is(UNUSED struct world *world)
{
}

/* A leaf moves from under its spines to under the cores, so that the tree has two depths. */
static void hang_leaf_on_cores(struct world *world)
{
	for (unsigned i = 0; i < 4; i++)
		fabric_link(&world->net.fabric, world_port(world, "leaf0", 5 + i),
			    world_port(world, text_label("core%u", 4 * i).text, 8));
}

static void put_hosts_on_spines(struct world *world)
{
	for (unsigned host = 0; host < 32; host++)
		fabric_link(&world->net.fabric,
			    world_port(world, text_label("host%u", 2 * host).text, 1),
			    world_port(world, text_label("spine%u", host % 4).text, 24 - host / 4));
}

static void wrong_roots_cost_no_bandwidth_and_are_named(UNUSED void **state)
{
	static const char two[] = "fat2,radix=12", three[] = "fat3,radix=6,cut=0.04";
	static const char uneven[] = "fat3,radix=8";
	static const char director[] = "fat2,radix=24,leaves=4,spines=4,down=16";
	static const struct {
		const char *shape;
		void (*recable)(struct world *world);
		struct span right, wrong[2];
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
		struct world right, wrong;

		world_create(&right, cases[i].shape, ENGINE_AUTO, 0);
		world_create(&wrong, cases[i].shape, ENGINE_AUTO, 0);
		cases[i].recable(&right);
		cases[i].recable(&wrong);
		add_roots(&right, cases[i].right);
		add_roots(&wrong, cases[i].wrong[0]);
		add_roots(&wrong, cases[i].wrong[1]);
		wrong.tolerated = WARNING_WRONG_ROOTS;
		world_settle(&right, PLAN_REPAIR);
		world_replay(&wrong, PLAN_REPAIR);
		if (world_bandwidth(&wrong) < 0.99 * world_bandwidth(&right))
			fail_msg("case %zu gives %.3f, not %.3f", i, world_bandwidth(&wrong),
				 world_bandwidth(&right));
		expect_warning(&wrong, cases[i].named);
		world_free(&right);
		world_free(&wrong);
	}
}

static void roots_that_are_no_switches_are_named(UNUSED void **state)
{
	struct world world;

	world_create(&world, "fat2,radix=8", ENGINE_AUTO, 0);
	add_roots(&world, (struct span){ "host", 1, 2 });
	vec_push(&world.net.options.roots, 0x1234);
	world.tolerated = WARNING_WRONG_ROOTS;
	world_replay(&world, PLAN_REPAIR);
	expect_warning(&world, "not switches of this fabric: host1 (0x");
	expect_warning(&world, "0x0000000000001234");
	world_free(&world);
}

static void an_omitted_spine_that_is_powered_on_gets_its_share(UNUSED void **state)
{
	for (unsigned at_once = 1; at_once <= 12; at_once += 11) {
		struct world world;

		world_start(&world, "fat2,radix=12", ENGINE_AUTO, 0);

		double whole = world_bandwidth(&world);
		struct node *spine = node_named(&world, "spine5");

		add_roots(&world, (struct span){ "spine", 0, 5 });
		offline_remove_node(&world.net, spine - world.net.fabric.nodes.at);
		world_settle(&world, PLAN_AFRESH);

		double without = world_bandwidth(&world);

		world.tolerated = WARNING_WRONG_ROOTS;
		spine->present = true;
		for (unsigned number = 1; number <= 12; number++) {
			world_relink(&world, spine->first_port + number);
			if (number % at_once)
				continue;
			world_replay(&world, PLAN_REPAIR);
			assert_true(world_bandwidth(&world) > 0.99 * without);
		}
		expect_warning(&world, "spine5");
		assert_true(world_bandwidth(&world) > (at_once == 1 ? 0.96 : 0.995) * whole);
		world_free(&world);
	}
}

static void expect_same_host_routes(const struct world *a, const struct world *b)
{
	const struct fabric *fabric = &a->net.fabric;

	vec_foreach(port, &fabric->ports)
		for (uint32_t row = 0; port->number && row < fabric->switches.count; row++)
			assert_int_equal(tables_lookup(&a->net.installed, row, port->lid),
					 tables_lookup(&b->net.installed, row, port->lid));
}

static void descriptions_steer_no_route(UNUSED void **state)
{
	struct world plain, named;

	world_start(&plain, "fat2,radix=8", ENGINE_AUTO, 0);
	world_create(&named, "fat2,radix=8", ENGINE_AUTO, 0);
	for (unsigned host = 0; host < 32; host += 3)
		strcpy(node_named(&named, text_label("host%u", host).text)->description,
		       "Mellanox Technologies Aggregation Node");
	world_settle(&named, PLAN_REPAIR);
	expect_same_host_routes(&plain, &named);
	world_free(&plain);
	world_free(&named);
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
	struct world plain, fitted;
	struct error error;

	world_start(&plain, shape, ENGINE_AUTO, 0);
	world_create(&fitted, shape, ENGINE_AUTO, 0);
	for (unsigned spine = 0; spine < 6; spine++) {
		uint32_t port = world_port(&fitted, text_label("spine%u", spine).text, 12);

		add_part(&fitted.net.fabric, fitted.net.fabric.ports.at[port].node,
			 (struct part){ NODE_ROUTER, 0xc839, true, 0x100000, 12 });
	}
	assert_true(offline_assign_lids(&fitted.net, 0, &error));
	world_replay(&fitted, PLAN_REPAIR);
	expect_same_host_routes(&plain, &fitted);
	world_free(&plain);
	world_free(&fitted);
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
