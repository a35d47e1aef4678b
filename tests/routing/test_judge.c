/* Faults planted in plans and tables, to show that the judge of the other tests can fail. */
#include "tests/routing/world.h"

/* Puts an entry into a plan's tables, and the write of its block into the first stage. */
static void plant(struct world *world, struct plan *plan, const char *from, const char *to,
		  uint8_t entry)
{
	const struct fabric *fabric = &world->net.fabric;
	uint32_t row = fabric_node_of(fabric, world_port(world, from, 0))->switch_index;
	uint16_t lid = fabric->ports.at[world_port(world, to, 0)].lid;

	tables_row(&plan->tables, row)[lid] = entry;
	*vec_add(&plan->stages.at[0].writes) =
		(struct table_write){ row, lid / LIDS_PER_BLOCK, 1, NONE };
}

static uint8_t port_toward(const struct world *world, const char *from, const char *to)
{
	return world->net.fabric.ports.at[world_trunk(world, from, to)].number;
}

/* Spines reach each other through leaves other than the hub, and all routes still arrive. */
static void plant_credit_loop(struct world *world, struct plan *plan)
{
	plant(world, plan, "spine0", "spine1", port_toward(world, "spine0", "leaf2"));
	plant(world, plan, "spine1", "spine0", port_toward(world, "spine1", "leaf3"));
}

static void plant_forwarding_loop(struct world *world, struct plan *plan)
{
	plant(world, plan, "leaf0", "spine1", port_toward(world, "leaf0", "spine0"));
}

static void plant_lost_route(struct world *world, struct plan *plan)
{
	plant(world, plan, "leaf2", "leaf3", NO_ROUTE);
}

static void add_warning(struct plan *plan, enum plan_warning kind)
{
	plan->warnings |= kind;
	error_set(&plan->warning, "planted");
}

static void plant_warning(UNUSED struct world *world, struct plan *plan)
{
	add_warning(plan, WARNING_UNSAFE_ORDER);
}

static void plant_loop_behind_other_warnings(struct world *world, struct plan *plan)
{
	plant_credit_loop(world, plan);
	add_warning(plan, WARNING_FELL_BACK);
	add_warning(plan, WARNING_WRONG_ROOTS);
}

static void plant_loop_behind_unsafe_order(struct world *world, struct plan *plan)
{
	plant_credit_loop(world, plan);
	add_warning(plan, WARNING_UNSAFE_ORDER);
}

static void plant_nothing(UNUSED struct world *world, UNUSED struct plan *plan)
{
}

/* Returns the judge's first objection. It stops after the planted writes, before the result. */
static struct error judge(void (*tamper)(struct world *world, struct plan *plan),
			  unsigned tolerated, uint32_t write_limit)
{
	struct world world;
	struct error objection;

	world_start(&world, "fat2,radix=8", ENGINE_AUTO, 0);
	world.tamper = tamper;
	world.tolerated = tolerated;
	world.write_limit = write_limit;
	world_replay(&world, PLAN_REPAIR);
	objection = world.objection;
	world_free(&world);
	return objection;
}

static void a_sound_plan_passes(UNUSED void **state)
{
	assert_string_equal(judge(plant_nothing, 0, 0).text, "");
}

static void broken_routes_are_caught(UNUSED void **state)
{
	assert_non_null(strstr(judge(plant_forwarding_loop, 0, 1).text, "loops from switch"));
	assert_non_null(strstr(judge(plant_lost_route, 0, 1).text, "is interrupted"));
}

static void a_warning_must_be_expected(UNUSED void **state)
{
	assert_string_equal(judge(plant_warning, WARNING_FELL_BACK, 0).text,
			    "an unexpected warning: planted");
}

static void only_a_warning_of_the_order_excuses_a_loop_in_the_writes(UNUSED void **state)
{
	unsigned others = WARNING_FELL_BACK | WARNING_WRONG_ROOTS;

	assert_non_null(strstr(judge(plant_credit_loop, 0, 0).text, "a credit loop after"));
	assert_non_null(strstr(judge(plant_loop_behind_other_warnings, others, 0).text,
			       "a credit loop after"));
	assert_string_equal(judge(plant_loop_behind_unsafe_order, WARNING_UNSAFE_ORDER, 0).text,
			    "a credit loop in the result");
}

static void the_measure_gives_what_can_be_worked_out(UNUSED void **state)
{
	struct world world;

	world_start(&world, "torus,x=1,y=1,z=1,hosts=8", ENGINE_AUTO, 0);
	assert_float_equal(world_bandwidth(&world), 1, 1e-6);
	world_free(&world);

	/* Two of the six rings of four hosts cross the trunk twice each way, at half rate. */
	world_start(&world, "torus,x=2,y=1,z=1,hosts=2", ENGINE_AUTO, 0);
	assert_int_equal(world_routes_through(&world, world_trunk(&world, "sw0", "sw1")), 4);
	assert_float_equal(world_bandwidth(&world), 5.0 / 6, 0.01);
	world_free(&world);
}

static void the_measure_sees_traffic_crowd_onto_one_spine(UNUSED void **state)
{
	struct world world;
	const struct fabric *fabric = &world.net.fabric;

	world_start(&world, "fat2,radix=8", ENGINE_AUTO, 0);

	double balanced = world_bandwidth(&world);

	for (unsigned leaf = 0; leaf < 8; leaf++) {
		struct label name = text_label("leaf%u", leaf);
		const struct node *node = fabric_node_of(fabric, world_port(&world, name.text, 0));
		uint8_t *row = tables_row(&world.net.installed, node->switch_index);
		uint8_t first_uplink = port_toward(&world, name.text, "spine0");

		for (uint32_t lid = 0; lid < tables_lid_count(&world.net.installed); lid++)
			row[lid] = MIN(row[lid], first_uplink);
	}
	assert_true(world_bandwidth(&world) < 0.6 * balanced);
	world_free(&world);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sound_plan_passes),
		cmocka_unit_test(broken_routes_are_caught),
		cmocka_unit_test(a_warning_must_be_expected),
		cmocka_unit_test(only_a_warning_of_the_order_excuses_a_loop_in_the_writes),
		cmocka_unit_test(the_measure_gives_what_can_be_worked_out),
		cmocka_unit_test(the_measure_sees_traffic_crowd_onto_one_spine),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
