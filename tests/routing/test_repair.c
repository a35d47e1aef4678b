/* What a plan leaves alone, what it moves, and what becomes of the balance. */
#include "tests/routing/fixture.h"

static const char *const trees[] = { "fat2,radix=8", "fat2,radix=12,leaves=4,spines=2",
				     "fat3,radix=6" };
static const char *const tree_and_mesh[] = { "fat3,radix=6,shuffle=1", "torus,x=4,y=3,z=3" };

static void on_a_tree_a_failed_cable_moves_only_its_own_routes(UNUSED void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(trees); i++) {
		struct routing_fixture fixture;

		fixture_start(&fixture, trees[i], ENGINE_AUTO, 0);
		for (uint32_t port = 0; port < fixture.net.fabric.ports.count; port++) {
			if (!fabric_is_trunk(&fixture.net.fabric, port) ||
			    fixture.net.fabric.ports.at[port].peer < port)
				continue;
			fabric_unlink(&fixture.net.fabric, port);
			fixture_replay(&fixture, PLAN_REPAIR);
			assert_true(fixture.writes && !fixture.healthy_moved);
			fixture_relink(&fixture, port);
			fixture_replay(&fixture, PLAN_REPAIR);
		}
		fixture_free(&fixture);
	}
}

static void a_returning_cable_gets_its_share_back(UNUSED void **state)
{
	for (unsigned round = 0; round < 6 * ARRAY_SIZE(trees); round++) {
		struct routing_fixture fixture;
		struct fabric *fabric = &fixture.net.fabric;

		fixture_start(&fixture, trees[round % ARRAY_SIZE(trees)], ENGINE_AUTO, 0);
		fixture.rng.state += round;

		uint32_t trunk = fixture_random_trunk(&fixture);
		double cold = fixture_bandwidth(&fixture);
		bool drained = round % 2;

		if (drained)
			fabric_set_excluded(fabric, trunk, true);
		else
			fabric_unlink(fabric, trunk);
		fixture_replay(&fixture, PLAN_REPAIR);
		assert_true(fixture_bandwidth(&fixture) < cold);
		fixture_relink(&fixture, trunk);
		fabric_set_excluded(fabric, trunk, false);
		fixture_replay(&fixture, PLAN_REPAIR);
		assert_true(fixture_bandwidth(&fixture) > 0.995 * cold);
		fixture_free(&fixture);
	}
}

static void any_cable_of_a_tree_drains_and_returns_in_a_safe_order(UNUSED void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(trees); i++) {
		struct routing_fixture fixture;

		fixture_start(&fixture, trees[i], ENGINE_AUTO, 0);
		for (uint32_t step = 0; step < 2 * fixture.net.fabric.ports.count; step++) {
			uint32_t port = step / 2;

			if (!fabric_is_trunk(&fixture.net.fabric, port) ||
			    fixture.net.fabric.ports.at[port].peer < port)
				continue;
			fabric_set_excluded(&fixture.net.fabric, port, step % 2 == 0);
			fixture_replay(&fixture, PLAN_REPAIR);
			assert_true(fixture.writes);
		}
		fixture_free(&fixture);
	}
}

static void a_top_switch_drains_and_returns_in_a_safe_order(UNUSED void **state)
{
	struct routing_fixture fixture;
	struct fabric *fabric = &fixture.net.fabric;

	fixture_start(&fixture, "fat3,radix=6", ENGINE_AUTO, 0);
	for (unsigned step = 0; step < 2 * 9; step++) {
		const struct node *core = fabric_node_of(
			fabric, fixture_port(&fixture, text_label("core%u", step / 2).text, 0));

		node_foreach_port(port, core)
			fabric_set_excluded(fabric, port,
					    step % 2 == 0 && port != core->first_port + 4);
		fixture_replay(&fixture, PLAN_REPAIR);
		assert_true(fixture.writes);
		assert_int_equal(fixture.net.plan->levels[core->switch_index], 2);
	}
	fixture_free(&fixture);
}

static void a_host_that_reboots_costs_no_write(UNUSED void **state)
{
	for (unsigned round = 0; round < 2 * ARRAY_SIZE(tree_and_mesh); round++) {
		struct routing_fixture fixture;

		fixture_start(&fixture, tree_and_mesh[round / 2], ENGINE_AUTO, 1);

		uint32_t port = fixture_port(&fixture, "host7", 1);
		struct port *host = &fixture.net.fabric.ports.at[port], known = *host;

		offline_remove_node(&fixture.net, host->node);
		if (round % 2) { /* and the manager restarts meanwhile */
			fixture_forget(&fixture);
			host->lid = 0;
		}
		fixture_replay(&fixture, PLAN_REPAIR);
		assert_int_equal(fixture.writes, 0);
		host->lid = known.lid;
		fixture.net.fabric.nodes.at[host->node].present = true;
		fixture_relink(&fixture, port);
		fixture_replay(&fixture, PLAN_REPAIR);
		assert_int_equal(fixture.writes, 0);
		fixture_free(&fixture);
	}
}

static void a_new_manager_adopts_repaired_tables(UNUSED void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(tree_and_mesh); i++) {
		struct routing_fixture fixture;

		fixture_start(&fixture, tree_and_mesh[i], ENGINE_AUTO, 0);
		for (unsigned cuts = 0; cuts < 25; cuts++) {
			fixture_cut(&fixture, fixture_random_trunk(&fixture));
			fixture_settle(&fixture, PLAN_REPAIR);
			fixture_forget(&fixture);
			fixture_replay(&fixture, PLAN_REPAIR);
			assert_int_equal(fixture.writes, 0);
		}
		fixture_free(&fixture);
	}
}

static void a_large_dense_mesh_is_repaired_and_adopted(UNUSED void **state)
{
	struct routing_fixture fixture;

	fixture_start(&fixture, "hyperx,x=11,y=11,hosts=70", ENGINE_AUTO, 0);
	assert_int_equal(fixture.net.plan->engine, ENGINE_ACYCLIC);
	fixture_cut(&fixture, fixture_random_trunk(&fixture));
	fixture_settle(&fixture, PLAN_REPAIR);
	assert_in_range(fixture.writes, 1, 1000);
	assert_false(fixture_has_credit_loop(&fixture, true));
	fixture_forget(&fixture);
	fixture_settle(&fixture, PLAN_REPAIR);
	assert_int_equal(fixture.writes, 0);
	fixture_free(&fixture);
}

static void another_engines_safe_tables_are_adopted(UNUSED void **state)
{
	struct routing_fixture fixture;

	fixture_start(&fixture, "fat3,radix=6", ENGINE_ACYCLIC, 0);
	fixture_forget(&fixture);
	fixture.net.options.engine = ENGINE_AUTO;
	fixture_replay(&fixture, PLAN_REPAIR);
	assert_int_equal(fixture.writes, 0);
	fixture_free(&fixture);
}

/* As other managers route spine to spine: through any leaf. */
static void scatter_spine_routes(struct routing_fixture *fixture)
{
	for (unsigned from = 0; from < 4; from++) {
		const struct fabric *fabric = &fixture->net.fabric;
		uint32_t own = fixture_port(fixture, text_label("spine%u", from).text, 0);

		for (unsigned to = 0; to < 4; to++) {
			uint32_t other = fixture_port(fixture, text_label("spine%u", to).text, 0);

			if (to != from)
				tables_row(&fixture->net.installed,
					   fabric_node_of(fabric, own)
						   ->switch_index)[fabric->ports.at[other].lid] =
					1 + to;
		}
	}
}

static void unsafe_tables_are_mended(UNUSED void **state)
{
	struct routing_fixture fixture;

	fixture_start(&fixture, "fat2,radix=8", ENGINE_AUTO, 0);
	scatter_spine_routes(&fixture);
	assert_true(fixture_has_credit_loop(&fixture, false));
	fixture_forget(&fixture);
	fixture.tolerated = WARNING_FOUND_LOOP; /* the loop is there until it is written over */
	fixture_replay(&fixture, PLAN_REPAIR);
	assert_in_range(fixture.healthy_moved, 1, 12);
	fixture_free(&fixture);

	fixture_create(&fixture, "torus,x=5,y=5,z=1", ENGINE_MINHOP, 0);
	fixture.net.options.allow_credit_loops = true;
	fixture.tolerated = WARNING_CREDIT_LOOP;
	fixture_settle(&fixture, PLAN_REPAIR);
	assert_true(fixture_has_credit_loop(&fixture, false));
	fixture_forget(&fixture);
	fixture.net.options = (struct routing_options){ 0 };
	fixture.tolerated = WARNING_FOUND_LOOP; /* the loop is there until it is written over */
	fixture_replay(&fixture, PLAN_REPAIR);
	fixture_free(&fixture);
}

static void balance_outlasts_200_failures(UNUSED void **state)
{
	static const char *const shapes[] = { "fat2,radix=12", "fat3,radix=8" };

	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		index_vec down = { 0 };
		struct routing_fixture fixture;

		fixture_start(&fixture, shapes[i], ENGINE_AUTO, 0);

		double cold = fixture_bandwidth(&fixture);

		for (unsigned failures = 0; failures < 200 || down.count;) {
			uint32_t trunk = fixture_random_trunk(&fixture),
				 back = rng_below(&fixture.rng, 6);

			if (back < down.count) {
				fixture_relink(&fixture, down.at[back]);
				vec_remove(&down, back);
			} else if (failures < 200 && fixture_cut(&fixture, trunk)) {
				vec_push(&down, trunk);
				failures++;
			}
			fixture_settle(&fixture, PLAN_REPAIR);
		}
		fixture_replay(&fixture, PLAN_REBALANCE);
		assert_true(fixture_bandwidth(&fixture) > 0.985 * cold);
		fixture_replay(&fixture, PLAN_REBALANCE);
		assert_int_equal(fixture.writes, 0);
		vec_free(&down);
		fixture_free(&fixture);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(on_a_tree_a_failed_cable_moves_only_its_own_routes),
		cmocka_unit_test(a_returning_cable_gets_its_share_back),
		cmocka_unit_test(any_cable_of_a_tree_drains_and_returns_in_a_safe_order),
		cmocka_unit_test(a_top_switch_drains_and_returns_in_a_safe_order),
		cmocka_unit_test(a_host_that_reboots_costs_no_write),
		cmocka_unit_test(a_new_manager_adopts_repaired_tables),
		cmocka_unit_test(a_large_dense_mesh_is_repaired_and_adopted),
		cmocka_unit_test(another_engines_safe_tables_are_adopted),
		cmocka_unit_test(unsafe_tables_are_mended),
		cmocka_unit_test(balance_outlasts_200_failures),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
