/* Changes too large to make route by route, fabrics too large to plan, and plans not wanted. */
#include "tests/routing/fixture.h"

#include "fabric/topology.h"

static void power_off_some(struct routing_fixture *fixture, unsigned count)
{
	const index_vec *switches = &fixture->net.fabric.switches;

	while (count--)
		offline_remove_node(&fixture->net,
				    switches->at[rng_below(&fixture->rng, switches->count)]);
	offline_keep_largest_piece(&fixture->net);
}

static void power_on_all(struct routing_fixture *fixture)
{
	struct fabric *fabric = &fixture->net.fabric;

	vec_foreach(node, &fabric->nodes)
		node->present = true;
	for (uint32_t port = 0; port < fabric->ports.count; port++)
		if (fabric->ports.at[port].peer == NONE && fabric->ports.at[port].last_peer != NONE)
			fixture_relink(fixture, port);
}

static void many_switches_leave_a_tree_and_return(UNUSED void **state)
{
	for (unsigned seed = 0; seed < fixture_seed_count(2); seed++) {
		struct routing_fixture fixture;

		fixture_start(&fixture, "fat3,radix=12", ENGINE_AUTO, 0);
		fixture.rng.state += seed;

		double cold = fixture_bandwidth(&fixture);

		power_off_some(&fixture, 20 + 20 * (seed % 2));
		fixture_replay(&fixture, PLAN_REPAIR);
		assert_int_equal(fixture.paused, 0);
		power_on_all(&fixture);
		fixture_replay(&fixture, PLAN_REPAIR);
		assert_int_equal(fixture.paused, 0);
		assert_true(fixture_bandwidth(&fixture) > 0.9 * cold);
		fixture_free(&fixture);
	}
}

static void a_plan_that_is_cancelled_gives_nothing(UNUSED void **state)
{
	struct routing_fixture fixture;
	atomic_bool cancelled = true;
	struct error error;

	fixture_start(&fixture, "torus,x=4,y=3,z=3", ENGINE_AUTO, 0);

	struct plan_request request = { .fabric = &fixture.net.fabric,
					.installed = &fixture.net.installed,
					.previous = fixture.net.plan,
					.options = &fixture.net.options,
					.goal = PLAN_REBALANCE,
					.cancelled = &cancelled };

	assert_null(plan_compute(&request, &error));
	assert_string_equal(error.text, "planning was cancelled");
	fixture_replay(&fixture, PLAN_REPAIR);
	assert_int_equal(fixture.writes, 0);
	fixture_free(&fixture);
}

static void too_many_switches_are_refused(UNUSED void **state)
{
	struct fabric fabric = { 0 };
	struct error error;

	assert_true(topology_load("torus,x=150,y=150,z=1,hosts=1", &fabric, &error));
	assert_false(plan_is_possible(&fabric, &error));
	assert_string_equal(error.text,
			    "the fabric has 22500 switches, and at most 8192 can be routed");
	fabric_free(&fabric);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(many_switches_leave_a_tree_and_return),
		cmocka_unit_test(a_plan_that_is_cancelled_gives_nothing),
		cmocka_unit_test(too_many_switches_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
