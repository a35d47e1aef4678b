/* Faults planted in plans and tables, to show that the judge of the other tests can fail. */
#include "tests/routing/fixture.h"

/* Puts an entry into a plan's tables, and the write of its block into the first stage. */
static void plant(struct routing_fixture *fixture, struct plan *plan, const char *from,
		  const char *to, uint8_t entry)
{
	const struct fabric *fabric = &fixture->net.fabric;
	uint32_t row = fabric_node_of(fabric, fixture_port(fixture, from, 0))->switch_index;
	uint16_t lid = fabric->ports.at[fixture_port(fixture, to, 0)].lid;

	tables_row(&plan->tables, row)[lid] = entry;
	*vec_add(&plan->schedule.stages.at[0].writes) =
		(struct table_write){ row, lid / LIDS_PER_BLOCK, 1, NONE };
}

static uint8_t port_toward(const struct routing_fixture *fixture, const char *from, const char *to)
{
	return fixture->net.fabric.ports.at[fixture_trunk(fixture, from, to)].number;
}

/* Spines reach each other through leaves other than the root, and all routes still arrive. */
static void plant_credit_loop(struct routing_fixture *fixture, struct plan *plan)
{
	plant(fixture, plan, "spine0", "spine1", port_toward(fixture, "spine0", "leaf2"));
	plant(fixture, plan, "spine1", "spine0", port_toward(fixture, "spine1", "leaf3"));
}

static void plant_forwarding_loop(struct routing_fixture *fixture, struct plan *plan)
{
	plant(fixture, plan, "leaf0", "spine1", port_toward(fixture, "leaf0", "spine0"));
}

static void plant_lost_route(struct routing_fixture *fixture, struct plan *plan)
{
	plant(fixture, plan, "leaf2", "leaf3", NO_ROUTE);
}

static void add_warning(struct plan *plan, enum plan_warning kind)
{
	plan->warnings |= kind;
	error_set(&plan->warning, "planted");
}

static void plant_warning(UNUSED struct routing_fixture *fixture, struct plan *plan)
{
	add_warning(plan, WARNING_WRONG_ROOTS);
}

static void plant_loop_behind_other_warnings(struct routing_fixture *fixture, struct plan *plan)
{
	plant_credit_loop(fixture, plan);
	add_warning(plan, WARNING_FELL_BACK);
	add_warning(plan, WARNING_WRONG_ROOTS);
}

static void plant_loop_and_blame_the_tables(struct routing_fixture *fixture, struct plan *plan)
{
	plant_credit_loop(fixture, plan);
	add_warning(plan, WARNING_FOUND_LOOP);
}

static void plant_nothing(UNUSED struct routing_fixture *fixture, UNUSED struct plan *plan)
{
}

/* Returns the judge's first objection. It stops after the planted writes, before the result. */
static struct error judge(void (*tamper)(struct routing_fixture *fixture, struct plan *plan),
			  unsigned tolerated, uint32_t write_limit)
{
	struct routing_fixture fixture;
	struct error objection;

	fixture_start(&fixture, "fat2,radix=8", ENGINE_AUTO, 0);
	fixture.tamper = tamper;
	fixture.tolerated = tolerated;
	fixture.pauses_nothing = true;
	fixture.write_limit = write_limit;
	fixture_replay(&fixture, PLAN_REPAIR);
	objection = fixture.objection;
	fixture_free(&fixture);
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

static void no_warning_excuses_a_loop_in_the_writes(UNUSED void **state)
{
	unsigned others = WARNING_FELL_BACK | WARNING_WRONG_ROOTS;

	assert_non_null(strstr(judge(plant_credit_loop, 0, 0).text, "a credit loop after"));
	assert_non_null(strstr(judge(plant_loop_behind_other_warnings, others, 0).text,
			       "a credit loop after"));
	assert_string_equal(judge(plant_loop_and_blame_the_tables, WARNING_FOUND_LOOP, 0).text,
			    "it blames a credit loop that is not there");
}

static void the_measure_gives_what_can_be_worked_out(UNUSED void **state)
{
	struct routing_fixture fixture;

	fixture_start(&fixture, "torus,x=1,y=1,z=1,hosts=8", ENGINE_AUTO, 0);
	assert_float_equal(fixture_bandwidth(&fixture), 1, 1e-6);
	fixture_free(&fixture);

	/* Two of the six rings of four hosts cross the trunk twice each way, at half rate. */
	fixture_start(&fixture, "torus,x=2,y=1,z=1,hosts=2", ENGINE_AUTO, 0);
	assert_int_equal(fixture_routes_through(&fixture, fixture_trunk(&fixture, "sw0", "sw1")),
			 4);
	assert_float_equal(fixture_bandwidth(&fixture), 5.0 / 6, 0.01);
	fixture_free(&fixture);
}

static void the_measure_sees_traffic_crowd_onto_one_spine(UNUSED void **state)
{
	struct routing_fixture fixture;
	const struct fabric *fabric = &fixture.net.fabric;

	fixture_start(&fixture, "fat2,radix=8", ENGINE_AUTO, 0);

	double balanced = fixture_bandwidth(&fixture);

	for (unsigned leaf = 0; leaf < 8; leaf++) {
		struct label name = text_label("leaf%u", leaf);
		const struct node *node =
			fabric_node_of(fabric, fixture_port(&fixture, name.text, 0));
		uint8_t *row = tables_row(&fixture.net.installed, node->switch_index);
		uint8_t first_uplink = port_toward(&fixture, name.text, "spine0");

		for (uint32_t lid = 0; lid < tables_lid_count(&fixture.net.installed); lid++)
			row[lid] = MIN(row[lid], first_uplink);
	}
	assert_true(fixture_bandwidth(&fixture) < 0.6 * balanced);
	fixture_free(&fixture);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sound_plan_passes),
		cmocka_unit_test(broken_routes_are_caught),
		cmocka_unit_test(a_warning_must_be_expected),
		cmocka_unit_test(no_warning_excuses_a_loop_in_the_writes),
		cmocka_unit_test(the_measure_gives_what_can_be_worked_out),
		cmocka_unit_test(the_measure_sees_traffic_crowd_onto_one_spine),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
