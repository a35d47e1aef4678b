/* Seeded sequences of faults, with every schedule replayed write by write. */
#include "tests/routing/fixture.h"

#include <stdio.h>

enum {
	SEEDS = 60,
	FAULTS_PER_SEED = 20,

	/* Plans in a hundred that may pause routes between hosts. New tables for a mesh often do.
	 */
	MAX_PAUSING_REPAIRS = 5,
	MAX_PAUSING_OTHERS = 30,
};

static const char *const shapes[] = {
	"fat2,radix=8",
	"fat2,radix=12,leaves=4,spines=2",
	"fat3,radix=4",
	"fat3,radix=6,pods=4",
	"torus,x=3,y=3,z=3,hosts=1",
	"torus,x=9,y=1,z=1",
	"hyperx,x=4,y=3,hosts=2",
	"dragonfly,size=3,reach=2,hosts=2",
	"irregular,switches=20,degree=4,hosts=2",
};

/* What it takes to repeat a run that fails. */
static struct label running;

/* What the judge let pass: in repairs, and in plans that move working routes. */
static struct plan_counts in_repairs, in_others;

/* Why the tables may hold a credit loop, until a plan is written to its end. */
static bool scrambled;

static uint32_t random_switch(struct routing_fixture *fixture)
{
	return fixture->net.fabric.switches
		.at[rng_below(&fixture->rng, fixture->net.fabric.switches.count)];
}

static void cut_cable(struct routing_fixture *fixture)
{
	uint32_t trunk = fixture_random_trunk(fixture);

	if (trunk != NONE)
		fixture_cut(fixture, trunk);
}

static void drain_or_undrain_cable(struct routing_fixture *fixture)
{
	uint32_t trunk = fixture_random_trunk(fixture);

	if (trunk != NONE)
		fabric_set_excluded(&fixture->net.fabric, trunk,
				    !fixture->net.fabric.ports.at[trunk].excluded);
}

static void drain_switch(struct routing_fixture *fixture)
{
	node_foreach_port(port, &fixture->net.fabric.nodes.at[random_switch(fixture)])
		if (fabric_is_trunk(&fixture->net.fabric, port))
			fabric_set_excluded(&fixture->net.fabric, port, true);
}

static void restore_some(struct routing_fixture *fixture)
{
	struct fabric *fabric = &fixture->net.fabric;

	for (uint32_t port = 0; port < fabric->ports.count; port++) {
		uint32_t last = fabric->ports.at[port].last_peer;

		if (last == NONE || !rng_chance(&fixture->rng, 0.5))
			continue;
		fabric_set_excluded(fabric, port, false);
		if (fabric->ports.at[port].peer != NONE || fabric->ports.at[last].peer != NONE)
			continue;
		fabric_node_of(fabric, port)->present = fabric_node_of(fabric, last)->present =
			true;
		fixture_relink(fixture, port);
	}
}

static void remove_switch(struct routing_fixture *fixture)
{
	offline_remove_node(&fixture->net, random_switch(fixture));
}

static void reboot_switch(struct routing_fixture *fixture)
{
	const struct node *node = &fixture->net.fabric.nodes.at[random_switch(fixture)];
	struct tables *tables = &fixture->net.installed;

	node_foreach_port(port, node)
		fabric_set_active(&fixture->net.fabric, port, false);
	memset(tables_row(tables, node->switch_index), NO_ROUTE, tables_lid_count(tables));
	for (uint32_t block = 0; block < tables->block_count; block++)
		tables_set_stale(tables, node->switch_index, block, true);
}

/* Any two cables, so that hosts move too, and old entries point at other neighbours. */
static void swap_cables(struct routing_fixture *fixture)
{
	struct fabric *fabric = &fixture->net.fabric;
	uint32_t a = fixture_random_trunk(fixture),
		 b = rng_below(&fixture->rng, fabric->ports.count);

	if (a == NONE || fabric->ports.at[b].peer == NONE || a == b ||
	    fabric->ports.at[a].peer == b)
		return;

	uint32_t far_a = fabric->ports.at[a].peer, far_b = fabric->ports.at[b].peer;

	scrambled = true;
	fabric_link(fabric, a, far_b);
	fabric_link(fabric, b, far_a);
}

static void corrupt_entries(struct routing_fixture *fixture)
{
	struct tables *tables = &fixture->net.installed;

	scrambled = true;
	for (unsigned count = 1 << rng_below(&fixture->rng, 10); count--;)
		tables->entries[rng_below(&fixture->rng,
					  tables->switch_count * tables_lid_count(tables))] =
			rng_below(&fixture->rng, 14);
}

static void retrain_cable(struct routing_fixture *fixture)
{
	static const char *const rates[] = { "1xSDR", "4xEDR", "4xHDR", "4xNDR" };
	uint32_t trunk = fixture_random_trunk(fixture);
	const char *rate = rates[rng_below(&fixture->rng, ARRAY_SIZE(rates))];

	if (trunk != NONE)
		fixture_retrain(fixture, trunk, rate, rng_chance(&fixture->rng, 0.5));
}

static void (*const faults[])(struct routing_fixture *fixture) = {
	cut_cable,     cut_cable,	cut_cable,
	restore_some,  restore_some,	drain_or_undrain_cable,
	drain_switch,  remove_switch,	reboot_switch,
	swap_cables,   corrupt_entries, fixture_forget,
	retrain_cable,
};

static void count_excuses(struct plan_counts *total, const struct plan_counts *more)
{
	total->replayed += more->replayed;
	total->pausing += more->pausing;
	total->found_looped += more->found_looped;
}

static void replay(struct routing_fixture *fixture, enum plan_goal goal)
{
	fixture->excuses = (struct plan_counts){ 0 };
	fixture_replay(fixture, goal);
	if (fixture->excuses.found_looped && !scrambled)
		fail_msg("the tables held a credit loop that nothing explains");
	count_excuses(goal == PLAN_REPAIR ? &in_repairs : &in_others, &fixture->excuses);
	if (!fixture->write_limit)
		scrambled = false;
}

static void run_step(struct routing_fixture *fixture)
{
	static const enum plan_goal goals[8] = { PLAN_REBALANCE, PLAN_AFRESH };

	do
		faults[rng_below(&fixture->rng, ARRAY_SIZE(faults))](fixture);
	while (rng_chance(&fixture->rng, 0.2));
	offline_keep_largest_piece(&fixture->net);
	fabric_reconnect(&fixture->net.fabric);
	fixture->write_limit =
		rng_chance(&fixture->rng, 0.2) ? 1 + rng_below(&fixture->rng, 20) : 0;
	replay(fixture, goals[rng_below(&fixture->rng, ARRAY_SIZE(goals))]);
}

static void run_seed(unsigned seed)
{
	static const enum routing_engine engines[8] = { ENGINE_MINHOP, ENGINE_HIERARCHICAL,
							ENGINE_ACYCLIC };
	struct rng rng = { seed };
	enum routing_engine engine = engines[rng_below(&rng, ARRAY_SIZE(engines))];
	struct label shape = text_label("%s,cut=0.%02u,absent=0.%u,shuffle=%u,seed=%u",
					shapes[seed % ARRAY_SIZE(shapes)], rng_below(&rng, 3) * 8,
					rng_below(&rng, 3), rng_below(&rng, 2), seed);
	struct routing_fixture fixture;

	fixture_create(&fixture, shape.text, engine, !rng_below(&rng, 4));
	fixture.tolerated = WARNING_FOUND_LOOP;
	if (engine == ENGINE_MINHOP)
		fixture.tolerated |= WARNING_FELL_BACK;
	for (unsigned step = 0; step <= FAULTS_PER_SEED; step++) {
		running = text_label("%s, %s, step %u", shape.text, routing_engine_name(engine),
				     step);
		if (step)
			run_step(&fixture);
		else
			replay(&fixture, PLAN_REPAIR);
		if (fixture.write_limit)
			continue;
		/* Neither this manager nor its successor has anything more to write. */
		if (rng_chance(&fixture.rng, 0.3))
			fixture_forget(&fixture);
		fixture_settle(&fixture, PLAN_REPAIR);
		assert_int_equal(fixture.writes, 0);
	}
	fixture_free(&fixture);
}

static void bound_excuses(const char *kind, const struct plan_counts *total, unsigned percent)
{
	printf("of %u %s, %u found a credit loop, and %u paused routes\n", total->replayed, kind,
	       total->found_looped, total->pausing);
	assert_in_range(total->pausing, 0, total->replayed * percent / 100);
}

static void any_faults_are_mended_safely(UNUSED void **state)
{
	for (unsigned seed = 0; seed < fixture_seed_count(SEEDS); seed++)
		run_seed(seed);
	running = text_label("the count of excuses");
	bound_excuses("repairs", &in_repairs, MAX_PAUSING_REPAIRS);
	bound_excuses("other plans", &in_others, MAX_PAUSING_OTHERS);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(any_faults_are_mended_safely) };
	int failed = cmocka_run_group_tests(tests, NULL, NULL);

	if (failed)
		fprintf(stderr, "it failed on %s\n", running.text);
	return failed;
}
