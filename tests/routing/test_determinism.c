/* Plans depend on GUIDs and cables, not on the order of discovery or the number of threads. */
#include "tests/routing/fixture.h"

static uint32_t twin_port(const struct fabric *from, const struct fabric *to, uint32_t port)
{
	return fabric_port(to, map_get(&to->node_by_guid, fabric_node_of(from, port)->guid),
			   from->ports.at[port].number);
}

static void copy_in_reverse(const struct fabric *from, struct fabric *to)
{
	assert(from->nodes.count);
	for (uint32_t i = from->nodes.count; i--;)
		fabric_add_node(to, from->nodes.at[i].type, from->nodes.at[i].guid,
				from->nodes.at[i].port_count);
	for (uint32_t port = 0; port < from->ports.count; port++) {
		const struct port *original = &from->ports.at[port];
		uint32_t twin = twin_port(from, to, port);

		fabric_set_port_guid(to, twin, original->guid);
		to->ports.at[twin].rate = original->rate;
		if (original->peer != NONE)
			fabric_link(to, twin, twin_port(from, to, original->peer));
	}
}

static void settle_alike(struct routing_fixture *a, struct routing_fixture *b)
{
	uint32_t rows = a->net.installed.switch_count;

	fixture_settle(a, PLAN_REPAIR);
	fixture_settle(b, PLAN_REPAIR);
	assert_int_equal(a->writes, b->writes);
	for (uint32_t row = 0; row < rows; row++)
		assert_int_equal(memcmp(tables_row(&a->net.installed, row),
					tables_row(&b->net.installed, rows - 1 - row),
					tables_lid_count(&a->net.installed)),
				 0);
}

static void expect_same_plans(const char *shape, unsigned lmc)
{
	struct routing_fixture a, b = { 0 };
	struct error error;

	fixture_create(&a, shape, ENGINE_AUTO, lmc);
	copy_in_reverse(&a.net.fabric, &b.net.fabric);
	assert_true(offline_assign_lids(&b.net, lmc, &error));
	a.net.options.threads = 1;
	b.net.options.threads = 5;
	settle_alike(&a, &b);

	uint32_t trunk = fixture_random_trunk(&a),
		 twin = twin_port(&a.net.fabric, &b.net.fabric, trunk);

	assert_true(fixture_cut(&a, trunk) && fixture_cut(&b, twin));
	settle_alike(&a, &b);
	fixture_relink(&a, trunk);
	fixture_relink(&b, twin);
	settle_alike(&a, &b);
	fixture_retrain(&a, trunk, "1xSDR", true);
	fixture_retrain(&b, twin, "1xSDR", true);
	settle_alike(&a, &b);
	fixture_free(&a);
	fixture_free(&b);
}

static void small_fabrics(UNUSED void **state)
{
	expect_same_plans("fat3,radix=6,cut=0.1,absent=0.2,shuffle=1", 1);
	expect_same_plans("irregular,switches=24,shuffle=1", 0);
}

static void a_tree_large_enough_for_threads(UNUSED void **state)
{
	expect_same_plans("fat3,radix=28,cut=0.002,shuffle=1", 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(small_fabrics),
		cmocka_unit_test(a_tree_large_enough_for_threads),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
