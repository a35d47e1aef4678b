/* What a plan leaves alone, what it moves, and what becomes of the balance. */
#include "tests/routing/world.h"

static const char *const trees[] = { "fat2,radix=8", "fat2,radix=12,leaves=4,spines=2",
				     "fat3,radix=6" };
static const char *const tree_and_mesh[] = { "fat3,radix=6,shuffle=1", "torus,x=4,y=3,z=3" };

static void on_a_tree_a_failed_cable_moves_only_its_own_routes(UNUSED void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(trees); i++) {
		struct world world;

		world_start(&world, trees[i], ENGINE_AUTO, 0);
		for (uint32_t port = 0; port < world.net.fabric.ports.count; port++) {
			if (!fabric_is_trunk(&world.net.fabric, port) ||
			    world.net.fabric.ports.at[port].peer < port)
				continue;
			fabric_unlink(&world.net.fabric, port);
			world_replay(&world, PLAN_REPAIR);
			assert_true(world.writes && !world.healthy_moved);
			world_relink(&world, port);
			world_replay(&world, PLAN_REPAIR);
		}
		world_free(&world);
	}
}

static void a_returning_cable_gets_its_share_back(UNUSED void **state)
{
	for (unsigned round = 0; round < 6 * ARRAY_SIZE(trees); round++) {
		struct world world;
		struct fabric *fabric = &world.net.fabric;

		world_start(&world, trees[round % ARRAY_SIZE(trees)], ENGINE_AUTO, 0);
		world.rng.state += round;

		uint32_t trunk = world_random_trunk(&world);
		double cold = world_bandwidth(&world);
		bool drained = round % 2;

		if (drained)
			fabric_set_excluded(fabric, trunk, true);
		else
			fabric_unlink(fabric, trunk);
		world_replay(&world, PLAN_REPAIR);
		assert_true(world_bandwidth(&world) < cold);
		world_relink(&world, trunk);
		fabric_set_excluded(fabric, trunk, false);
		world_replay(&world, PLAN_REPAIR);
		assert_true(world_bandwidth(&world) > 0.995 * cold);
		world_free(&world);
	}
}

static void any_cable_of_a_tree_drains_and_returns_in_a_safe_order(UNUSED void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(trees); i++) {
		struct world world;

		world_start(&world, trees[i], ENGINE_AUTO, 0);
		for (uint32_t step = 0; step < 2 * world.net.fabric.ports.count; step++) {
			uint32_t port = step / 2;

			if (!fabric_is_trunk(&world.net.fabric, port) ||
			    world.net.fabric.ports.at[port].peer < port)
				continue;
			fabric_set_excluded(&world.net.fabric, port, step % 2 == 0);
			world_replay(&world, PLAN_REPAIR);
			assert_true(world.writes);
		}
		world_free(&world);
	}
}

static void a_top_switch_drains_and_returns_in_a_safe_order(UNUSED void **state)
{
	struct world world;
	struct fabric *fabric = &world.net.fabric;

	world_start(&world, "fat3,radix=6", ENGINE_AUTO, 0);
	for (unsigned step = 0; step < 2 * 9; step++) {
		const struct node *core = fabric_node_of(
			fabric, world_port(&world, text_label("core%u", step / 2).text, 0));

		node_foreach_port(port, core)
			fabric_set_excluded(fabric, port,
					    step % 2 == 0 && port != core->first_port + 4);
		world_replay(&world, PLAN_REPAIR);
		assert_true(world.writes);
		assert_int_equal(world.net.plan->levels[core->switch_index], 2);
	}
	world_free(&world);
}

static void a_host_that_reboots_costs_no_write(UNUSED void **state)
{
	for (unsigned round = 0; round < 2 * ARRAY_SIZE(tree_and_mesh); round++) {
		struct world world;

		world_start(&world, tree_and_mesh[round / 2], ENGINE_AUTO, 1);

		uint32_t port = world_port(&world, "host7", 1);
		struct port *host = &world.net.fabric.ports.at[port], known = *host;

		offline_remove_node(&world.net, host->node);
		if (round % 2) { /* and the manager restarts meanwhile */
			world_forget(&world);
			host->lid = 0;
		}
		world_replay(&world, PLAN_REPAIR);
		assert_int_equal(world.writes, 0);
		host->lid = known.lid;
		world.net.fabric.nodes.at[host->node].present = true;
		world_relink(&world, port);
		world_replay(&world, PLAN_REPAIR);
		assert_int_equal(world.writes, 0);
		world_free(&world);
	}
}

static void a_new_manager_adopts_repaired_tables(UNUSED void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(tree_and_mesh); i++) {
		struct world world;

		world_start(&world, tree_and_mesh[i], ENGINE_AUTO, 0);
		for (unsigned cuts = 0; cuts < 25; cuts++) {
			world_cut(&world, world_random_trunk(&world));
			world_settle(&world, PLAN_REPAIR);
			world_forget(&world);
			world_replay(&world, PLAN_REPAIR);
			assert_int_equal(world.writes, 0);
		}
		world_free(&world);
	}
}

static void a_large_dense_mesh_is_repaired_and_adopted(UNUSED void **state)
{
	struct world world;

	world_start(&world, "hyperx,x=11,y=11,hosts=70", ENGINE_AUTO, 0);
	assert_int_equal(world.net.plan->engine, ENGINE_ACYCLIC);
	world_cut(&world, world_random_trunk(&world));
	world_settle(&world, PLAN_REPAIR);
	assert_in_range(world.writes, 1, 1000);
	assert_false(world_has_credit_loop(&world, true));
	world_forget(&world);
	world_settle(&world, PLAN_REPAIR);
	assert_int_equal(world.writes, 0);
	world_free(&world);
}

static void another_engines_safe_tables_are_adopted(UNUSED void **state)
{
	struct world world;

	world_start(&world, "fat3,radix=6", ENGINE_ACYCLIC, 0);
	world_forget(&world);
	world.net.options.engine = ENGINE_AUTO;
	world_replay(&world, PLAN_REPAIR);
	assert_int_equal(world.writes, 0);
	world_free(&world);
}

/* As other managers route spine to spine: through any leaf. */
static void scatter_spine_routes(struct world *world)
{
	for (unsigned from = 0; from < 4; from++) {
		const struct fabric *fabric = &world->net.fabric;
		uint32_t own = world_port(world, text_label("spine%u", from).text, 0);

		for (unsigned to = 0; to < 4; to++) {
			uint32_t other = world_port(world, text_label("spine%u", to).text, 0);

			if (to != from)
				tables_row(&world->net.installed,
					   fabric_node_of(fabric, own)
						   ->switch_index)[fabric->ports.at[other].lid] =
					1 + to;
		}
	}
}

static void unsafe_tables_are_mended(UNUSED void **state)
{
	struct world world;

	world_start(&world, "fat2,radix=8", ENGINE_AUTO, 0);
	scatter_spine_routes(&world);
	assert_true(world_has_credit_loop(&world, false));
	world_forget(&world);
	world.tolerated = WARNING_UNSAFE_ORDER; /* the loop is there until it is written over */
	world_replay(&world, PLAN_REPAIR);
	assert_in_range(world.healthy_moved, 1, 12);
	world_free(&world);

	world_create(&world, "torus,x=5,y=5,z=1", ENGINE_MINHOP, 0);
	world.net.options.allow_credit_loops = true;
	world.tolerated = WARNING_CREDIT_LOOP;
	world_settle(&world, PLAN_REPAIR);
	assert_true(world_has_credit_loop(&world, false));
	world_forget(&world);
	world.net.options = (struct routing_options){ 0 };
	world.tolerated = WARNING_UNSAFE_ORDER; /* the loop is there until it is written over */
	world_replay(&world, PLAN_REPAIR);
	world_free(&world);
}

static void balance_outlasts_200_failures(UNUSED void **state)
{
	static const char *const shapes[] = { "fat2,radix=12", "fat3,radix=8" };

	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		index_vec down = { 0 };
		struct world world;

		world_start(&world, shapes[i], ENGINE_AUTO, 0);

		double cold = world_bandwidth(&world);

		for (unsigned failures = 0; failures < 200 || down.count;) {
			uint32_t trunk = world_random_trunk(&world),
				 back = rng_below(&world.rng, 6);

			if (back < down.count) {
				world_relink(&world, down.at[back]);
				vec_remove(&down, back);
			} else if (failures < 200 && world_cut(&world, trunk)) {
				vec_push(&down, trunk);
				failures++;
			}
			world_settle(&world, PLAN_REPAIR);
		}
		world_replay(&world, PLAN_REBALANCE);
		assert_true(world_bandwidth(&world) > 0.985 * cold);
		world_replay(&world, PLAN_REBALANCE);
		assert_int_equal(world.writes, 0);
		vec_free(&down);
		world_free(&world);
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
