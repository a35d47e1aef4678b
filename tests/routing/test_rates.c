/* Routes follow a trunk's rate, down and up again, with no rebalancing. */
#include "tests/routing/fixture.h"

static const char *const shapes[] = {
	"fat2,radix=12",
	"fat2,radix=12,leaves=4,spines=2",
	"fat3,radix=6",
	"torus,x=4,y=3,z=3",
	"hyperx,x=4,y=4,hosts=3",
	"dragonfly,size=4,reach=2,hosts=2",
	"irregular,switches=24,degree=5,hosts=2",
};

/* How a manager comes to learn that a trunk has another rate. */
enum news {
	STAYS_ACTIVE,
	BOUNCES,
	UNPLUGGED,	   /* and the routes are repaired while it is out */
	UNPLUGGED_BRIEFLY, /* so that the repair is cut short */
	WRITES_CUT_SHORT,  /* of the first plan for the new rate */
	FOUND_BY_NEW_MANAGER,
	NEWS_COUNT
};

/* A few plans on a mesh pause some routes. */
static unsigned mesh_plans, pausing_plans;

static uint32_t routes_over(const struct routing_fixture *fixture, uint32_t trunk)
{
	return fixture_routes_through(fixture, trunk) +
	       fixture_routes_through(fixture, fixture->net.fabric.ports.at[trunk].peer);
}

static void replay_cut_short(struct routing_fixture *fixture)
{
	fixture->write_limit = 1;
	fixture_replay(fixture, PLAN_REPAIR);
	fixture->write_limit = 0;
}

static void change_rate(struct routing_fixture *fixture, uint32_t trunk, const char *rate,
			enum news news)
{
	if (news == UNPLUGGED || news == UNPLUGGED_BRIEFLY) {
		assert_true(fixture_cut(fixture, trunk));
		if (news == UNPLUGGED)
			fixture_replay(fixture, PLAN_REPAIR);
		else
			replay_cut_short(fixture);
		fixture_relink(fixture, trunk);
	}
	fixture_retrain(fixture, trunk, rate, news != STAYS_ACTIVE && news != FOUND_BY_NEW_MANAGER);
	if (news == WRITES_CUT_SHORT)
		replay_cut_short(fixture);
	if (news == FOUND_BY_NEW_MANAGER)
		fixture_forget(fixture);
	fixture_replay(fixture, PLAN_REPAIR);
}

static void expect_routes_to_follow(const char *shape, enum news news, unsigned seed)
{
	struct routing_fixture fixture;

	fixture_start(&fixture, text_label("%s,rate=4xHDR", shape).text, ENGINE_AUTO, 0);
	fixture.rng.state += seed;

	uint32_t trunk = fixture_random_trunk(&fixture), full = routes_over(&fixture, trunk);
	double cold = fixture_bandwidth(&fixture);
	bool is_mesh = fixture.net.plan->engine == ENGINE_ACYCLIC;

	change_rate(&fixture, trunk, "1xSDR", news);
	if (routes_over(&fixture, trunk) > full / 10)
		fail_msg("%s, news %d, seed %u: %u of %u routes stay", shape, news, seed,
			 routes_over(&fixture, trunk), full);
	fixture_forget(&fixture);
	fixture_replay(&fixture, PLAN_REPAIR);
	assert_int_equal(fixture.writes, 0);

	/* A link that retrains while there is no manager waits for the next to activate it. */
	if (news == FOUND_BY_NEW_MANAGER)
		fixture_retrain(&fixture, trunk, "4xHDR", true);
	change_rate(&fixture, trunk, "4xHDR", news);
	/* On a mesh, a share that cannot be had without pausing a route is forgone. */
	if (is_mesh && routes_over(&fixture, trunk) < full / 3)
		pausing_plans++;
	if ((!is_mesh && routes_over(&fixture, trunk) < full * 9 / 10) ||
	    fixture_bandwidth(&fixture) < (is_mesh ? 0.98 : 0.99) * cold)
		fail_msg("%s, news %d, seed %u: %u of %u routes return, for %.3f of %.3f", shape,
			 news, seed, routes_over(&fixture, trunk), full,
			 fixture_bandwidth(&fixture), cold);
	assert_true(is_mesh || !fixture.excuses.pausing);
	mesh_plans += is_mesh ? fixture.excuses.replayed : 0;
	pausing_plans += fixture.excuses.pausing;
	fixture_free(&fixture);
}

static void routes_leave_a_slow_trunk_and_return_with_its_rate(UNUSED void **state)
{
	for (unsigned round = 0; round < fixture_seed_count(2); round++)
		for (size_t i = 0; i < ARRAY_SIZE(shapes); i++)
			for (enum news news = 0; news < NEWS_COUNT; news++)
				expect_routes_to_follow(shapes[i], news, round * NEWS_COUNT + news);
	assert_in_range(pausing_plans, 0, mesh_plans / 20);
}

static void a_trunk_at_half_rate_keeps_part_of_its_share(UNUSED void **state)
{
	struct routing_fixture fixture;

	fixture_start(&fixture, "hyperx,x=4,y=4,hosts=3,rate=4xHDR", ENGINE_AUTO, 0);

	uint32_t trunk = fixture_random_trunk(&fixture), full = routes_over(&fixture, trunk);

	change_rate(&fixture, trunk, "4xEDR", STAYS_ACTIVE);
	assert_in_range(routes_over(&fixture, trunk), full / 4, full * 3 / 4);
	fixture_free(&fixture);
}

static void only_the_routes_over_a_slow_trunk_move(UNUSED void **state)
{
	struct routing_fixture slowed, failed;

	fixture_start(&slowed, "fat3,radix=6", ENGINE_AUTO, 1);
	fixture_start(&failed, "fat3,radix=6", ENGINE_AUTO, 1);

	uint32_t trunk = fixture_trunk(&slowed, "leaf4", "spine4");

	change_rate(&slowed, trunk, "1xSDR", BOUNCES);
	assert_true(fixture_cut(&failed, trunk));
	fixture_replay(&failed, PLAN_REPAIR);
	assert_in_range(slowed.net.plan->schedule.routes_moved, 1,
			failed.net.plan->schedule.routes_moved);
	fixture_free(&slowed);
	fixture_free(&failed);
}

static void a_slow_trunk_that_is_the_only_way_keeps_its_routes(UNUSED void **state)
{
	struct routing_fixture fixture;

	fixture_start(&fixture, "fat2,radix=8,leaves=4,down=7,spines=1", ENGINE_AUTO, 0);
	change_rate(&fixture, fixture_trunk(&fixture, "leaf1", "spine0"), "1xSDR", STAYS_ACTIVE);
	assert_int_equal(fixture.writes, 0);
	fixture_free(&fixture);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(routes_leave_a_slow_trunk_and_return_with_its_rate),
		cmocka_unit_test(a_trunk_at_half_rate_keeps_part_of_its_share),
		cmocka_unit_test(only_the_routes_over_a_slow_trunk_move),
		cmocka_unit_test(a_slow_trunk_that_is_the_only_way_keeps_its_routes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
