/* The verifier finds each kind of planted fault, and names it. */
#include "tests/routing/fixture.h"

#include "routing/check/verify.h"

static uint32_t lid_of(const struct routing_fixture *fixture, const char *node, unsigned port)
{
	return fixture->net.fabric.ports.at[fixture_port(fixture, node, port)].lid;
}

static uint8_t *entry_of(struct routing_fixture *fixture, const char *node, uint32_t lid)
{
	const struct node *sw =
		fabric_node_of(&fixture->net.fabric, fixture_port(fixture, node, 0));

	return &tables_row(&fixture->net.installed, sw->switch_index)[lid];
}

static void point(struct routing_fixture *fixture, const char *from, const char *to, uint32_t lid)
{
	*entry_of(fixture, from, lid) =
		fixture->net.fabric.ports.at[fixture_trunk(fixture, from, to)].number;
}

static struct verdict expect_fault(const struct routing_fixture *fixture, const char *evidence)
{
	struct verdict verdict;

	assert_false(verify_tables(&fixture->net.fabric, &fixture->net.installed, 1, &verdict));
	if (!strstr(verdict.evidence.text, evidence))
		fail_msg("\"%s\" does not say \"%s\"", verdict.evidence.text, evidence);
	return verdict;
}

static void dead_ends_are_found(UNUSED void **state)
{
	static const struct {
		const char *node;
		uint8_t entry;
		const char *evidence;
	} faults[] = {
		{ "leaf3", NO_ROUTE, "from leaf3 has no route at leaf3" },
		{ "leaf3", 0, "is lost at leaf3 port 0" },
		{ "leaf3", 1, "is lost at leaf3 port 1" },
		{ "leaf3", 200, "is lost at leaf3 port 200" },
		{ "leaf0", 2, "is lost at leaf0 port 2" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
		struct routing_fixture fixture;
		struct verdict verdict;

		fixture_start(&fixture, "fat2,radix=4", ENGINE_AUTO, 0);
		assert_true(
			verify_tables(&fixture.net.fabric, &fixture.net.installed, 1, &verdict));
		*entry_of(&fixture, faults[i].node, lid_of(&fixture, "host0", 1)) = faults[i].entry;
		verdict = expect_fault(&fixture, faults[i].evidence);
		assert_int_equal(verdict.unreachable, strcmp(faults[i].node, "leaf0") ? 1 : 6);
		assert_false(verdict.forwarding_loops || verdict.credit_loop);
		fixture_free(&fixture);
	}
}

static void forwarding_loops_are_found_even_for_a_lid_with_no_owner(UNUSED void **state)
{
	for (int owned = 0; owned <= 1; owned++) {
		struct routing_fixture fixture;
		struct verdict verdict;

		fixture_start(&fixture, "fat2,radix=4", ENGINE_AUTO, 0);

		uint32_t lid = owned ? lid_of(&fixture, "host0", 1) : LIDS_PER_BLOCK - 1;

		point(&fixture, "leaf3", "spine1", lid);
		point(&fixture, "spine1", "leaf3", lid);
		verdict = expect_fault(&fixture, "goes round a loop");
		assert_true(verdict.forwarding_loops >= 2);
		assert_int_equal(verdict.unreachable, owned ? verdict.forwarding_loops : 0);
		fixture_free(&fixture);
	}
}

static void a_credit_loop_of_switch_traffic_is_named(UNUSED void **state)
{
	struct routing_fixture fixture;
	struct verdict verdict;

	fixture_start(&fixture, "fat2,radix=4", ENGINE_AUTO, 0);
	point(&fixture, "spine0", "leaf2", lid_of(&fixture, "spine1", 0));
	point(&fixture, "leaf2", "spine1", lid_of(&fixture, "spine1", 0));
	point(&fixture, "spine1", "leaf3", lid_of(&fixture, "spine0", 0));
	point(&fixture, "leaf3", "spine0", lid_of(&fixture, "spine0", 0));
	verdict = expect_fault(&fixture, "credit loop of 4 links");
	assert_true(verdict.credit_loop && !verdict.unreachable && !verdict.forwarding_loops);
	assert_non_null(strstr(verdict.evidence.text, "spine0 port 3 -> leaf2 port 4"));
	assert_true(fixture_has_credit_loop(&fixture, false));
	fixture_free(&fixture);
}

static void tables_older_than_the_fabric_fail(UNUSED void **state)
{
	struct routing_fixture fixture;

	fixture_start(&fixture, "fat2,radix=4", ENGINE_AUTO, 0);
	fixture.net.fabric.ports.at[fixture_port(&fixture, "host3", 1)].lid = 5000;
	expect_fault(&fixture, "LID 5000 of host3 port 1 lies beyond the tables");
	fabric_add_node(&fixture.net.fabric, NODE_SWITCH, 0x77, 8);
	expect_fault(&fixture, "has no forwarding table yet");
	fixture_free(&fixture);
}

/* Both ways of verifying agree with the judge about random changes to sound tables. */
static void verifiers_agree_with_the_judge(UNUSED void **state)
{
	unsigned outcomes[2] = { 0 };
	struct routing_fixture fixture;
	struct graph graph;
	struct installed_routes installed;
	struct tables sound;

	fixture_start(&fixture, "torus,x=4,y=3,z=1", ENGINE_AUTO, 0);
	tables_copy(&sound, &fixture.net.installed);
	graph_build(&graph, &fixture.net.fabric, tables_lid_count(&sound), 1);
	installed_survey(&installed, &graph, &sound);
	for (unsigned round = 0; round < 2000; round++) {
		uint32_t at =
			rng_below(&fixture.rng, sound.switch_count * tables_lid_count(&sound));
		struct differences differences;
		struct turns turns = { 0 };
		struct verdict verdict;
		bool passes;

		fixture.net.installed.entries[at] = rng_below(&fixture.rng, 8);
		passes = verify_tables(&fixture.net.fabric, &fixture.net.installed, 1, &verdict);
		assert_int_equal(verdict.credit_loop, fixture_has_credit_loop(&fixture, false));
		differences_find(&differences, &graph, &sound, &fixture.net.installed);
		assert_true(!verify_changes(&installed, &differences, &turns) || passes);
		differences_free(&differences);
		turns_free(&turns);
		fixture.net.installed.entries[at] = sound.entries[at];
		outcomes[verdict.credit_loop]++;
	}
	assert_true(outcomes[false] > 100 && outcomes[true] > 100);
	installed_free(&installed);
	graph_free(&graph);
	tables_free(&sound);
	fixture_free(&fixture);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(dead_ends_are_found),
		cmocka_unit_test(forwarding_loops_are_found_even_for_a_lid_with_no_owner),
		cmocka_unit_test(a_credit_loop_of_switch_traffic_is_named),
		cmocka_unit_test(tables_older_than_the_fabric_fail),
		cmocka_unit_test(verifiers_agree_with_the_judge),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
