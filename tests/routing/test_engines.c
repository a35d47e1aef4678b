/* What each engine makes of a fabric from cold. */
#include "tests/routing/fixture.h"

#include "routing/multicast.h"
#include "util/sets.h"

static uint32_t host_port(const struct routing_fixture *fixture, unsigned number)
{
	return fixture_port(fixture, text_label("host%u", number).text, 1);
}

static uint32_t level_of(const struct routing_fixture *fixture, const char *node)
{
	return fixture->net.plan
		->levels[fabric_node_of(&fixture->net.fabric, fixture_port(fixture, node, 0))
				 ->switch_index];
}

static void every_engine_is_safe_on_every_shape(UNUSED void **state)
{
	static const struct {
		const char *shape;
		enum routing_engine automatic;
	} cases[] = {
		{ "pair", ENGINE_HIERARCHICAL },
		{ "torus,x=1,y=1,z=1", ENGINE_HIERARCHICAL },
		{ "fat2,radix=8,cut=0.2,shuffle=1", ENGINE_HIERARCHICAL },
		{ "fat2,radix=254,leaves=2,spines=2,down=4", ENGINE_HIERARCHICAL },
		{ "fat3,radix=6,cut=0.1,absent=0.3", ENGINE_HIERARCHICAL },
		{ "torus,x=4,y=3,z=3,hosts=1", ENGINE_ACYCLIC },
		{ "torus,x=70,y=1,z=1,hosts=1", ENGINE_ACYCLIC },
		{ "hyperx,x=4,y=4,hosts=2", ENGINE_ACYCLIC },
		{ "dragonfly,size=4,reach=2,hosts=1", ENGINE_ACYCLIC },
		{ "irregular,switches=30,hosts=1", ENGINE_ACYCLIC },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		for (enum routing_engine engine = ENGINE_AUTO; engine <= ENGINE_ACYCLIC; engine++) {
			struct routing_fixture fixture;

			fixture_create(&fixture, cases[i].shape, engine, 0);
			fixture.tolerated = engine == ENGINE_MINHOP ? WARNING_FELL_BACK : 0;
			fixture_replay(&fixture, PLAN_REPAIR);
			if (engine == ENGINE_AUTO)
				assert_int_equal(fixture.net.plan->engine, cases[i].automatic);
			fixture_free(&fixture);
		}
	}
}

static void minhop_gives_way_unless_credit_loops_are_allowed(UNUSED void **state)
{
	for (int allowed = 0; allowed <= 1; allowed++) {
		struct routing_fixture fixture;

		fixture_create(&fixture, "torus,x=6,y=1,z=1", ENGINE_MINHOP, 0);
		fixture.net.options.allow_credit_loops = allowed;
		fixture.tolerated = allowed ? WARNING_CREDIT_LOOP : WARNING_FELL_BACK;
		fixture_replay(&fixture, PLAN_REPAIR);
		assert_int_equal(fixture.net.plan->engine,
				 allowed ? ENGINE_MINHOP : ENGINE_ACYCLIC);
		assert_int_equal(fixture_has_credit_loop(&fixture, false), allowed);
		assert_non_null(strstr(fixture.net.plan->warning.text, "credit loop of"));
		fixture_replay(&fixture, PLAN_REPAIR);
		assert_int_equal(fixture.writes, 0);
		fixture_free(&fixture);
	}
}

static void expect_free_shifts(const char *shape, uint32_t count, unsigned lmc)
{
	uint32_t *hosts = xcalloc(count, sizeof(*hosts)), *users;
	struct routing_fixture fixture;

	fixture_start(&fixture, shape, ENGINE_AUTO, lmc);
	users = xcalloc(fixture.net.fabric.ports.count, sizeof(*users));
	for (uint32_t i = 0; i < count; i++)
		hosts[i] = host_port(&fixture, i);
	for (uint32_t shift = 1; shift < count; shift++) {
		for (uint32_t i = 0; i < count; i++) {
			uint16_t lid = fixture.net.fabric.ports.at[hosts[(i + shift) % count]].lid;
			struct route route;

			assert_true(tables_trace(&fixture.net.installed, &fixture.net.fabric,
						 hosts[i], lid, &route));
			for (uint32_t hop = 0; hop < route.count; hop++) {
				assert_int_not_equal(users[route.ports[hop]], shift);
				users[route.ports[hop]] = shift;
			}
		}
	}
	free(users);
	free(hosts);
	fixture_free(&fixture);
}

static void shifts_never_contend_on_a_full_tree(UNUSED void **state)
{
	expect_free_shifts("fat2,radix=12", 72, 0);
	expect_free_shifts("fat2,radix=12,leaves=6,spines=3", 36, 0);
	expect_free_shifts("fat3,radix=8", 128, 0);
	expect_free_shifts("fat3,radix=8,pods=4", 64, 0);
	expect_free_shifts("fat3,radix=6", 54, 2);
}

/* The share of host pairs whose first two LIDs take different paths. */
static double path_diversity(const char *shape, uint32_t count)
{
	unsigned different = 0;
	struct routing_fixture fixture;

	fixture_start(&fixture, shape, ENGINE_AUTO, 1);
	for (uint32_t i = 0; i < count; i++) {
		uint16_t lid = fixture.net.fabric.ports
				       .at[host_port(&fixture, (i + count / 2 + 2) % count)]
				       .lid;
		struct route routes[2] = { 0 };

		for (unsigned offset = 0; offset < 2; offset++)
			assert_true(tables_trace(&fixture.net.installed, &fixture.net.fabric,
						 host_port(&fixture, i), lid + offset,
						 &routes[offset]));
		different += memcmp(&routes[0], &routes[1], sizeof(routes[0])) != 0;
	}
	fixture_free(&fixture);
	return (double)different / count;
}

static void a_ports_lids_take_different_paths(UNUSED void **state)
{
	assert_true(path_diversity("fat2,radix=8", 32) == 1);
	assert_true(path_diversity("fat2,radix=8,down=1", 8) == 1);
	assert_true(path_diversity("fat3,radix=6", 54) == 1);
	assert_true(path_diversity("torus,x=4,y=4,z=1", 32) > 0.8);
}

/* Cables a host to a switch, in place of what either had. */
static void move_host(struct routing_fixture *fixture, unsigned host, const char *to, unsigned port)
{
	fabric_link(&fixture->net.fabric, host_port(fixture, host),
		    fixture_port(fixture, to, port));
}

static void levels_are_found_despite_stray_hosts(UNUSED void **state)
{
	struct routing_fixture fixture;

	fixture_create(&fixture, "fat3,radix=8,pods=6", ENGINE_AUTO, 0);
	move_host(&fixture, 0, "core1", 8);
	move_host(&fixture, 1, "spine5", 8);
	for (unsigned host = 2; host < 4; host++)
		fabric_unlink(&fixture.net.fabric, host_port(&fixture, host));
	offline_keep_largest_piece(&fixture.net);
	fixture_replay(&fixture, PLAN_REPAIR);
	assert_int_equal(fixture.net.plan->engine, ENGINE_HIERARCHICAL);
	assert_int_equal(level_of(&fixture, "leaf0"), 0);
	assert_int_equal(level_of(&fixture, "spine5"), 1);
	assert_int_equal(level_of(&fixture, "core1"), 2);
	fixture_free(&fixture);
}

/* Hosts on the spines reach each other through leaves, which an up/down order forbids. */
static double bandwidth_with_hosts_on_spines(enum routing_engine engine)
{
	struct routing_fixture fixture;

	fixture_create(&fixture, "fat2,radix=24,leaves=6,spines=4,down=16", engine, 0);
	for (unsigned host = 0; host < 48; host++)
		move_host(&fixture, host, text_label("spine%u", host % 4).text, 24 - host / 4);
	fixture_replay(&fixture, PLAN_REPAIR);

	double bandwidth = fixture_bandwidth(&fixture);
	enum routing_engine chosen = fixture.net.plan->engine;

	assert_true(fixture_cut(&fixture, fixture_trunk(&fixture, "leaf4", "spine1")));
	fixture_replay(&fixture, PLAN_REPAIR);
	assert_int_equal(fixture.net.plan->engine, chosen);
	fixture_forget(&fixture);
	fixture_replay(&fixture, PLAN_REPAIR);
	assert_int_equal(fixture.writes, 0);
	fixture_free(&fixture);
	return bandwidth;
}

static void an_uneven_tree_gets_the_better_engine(UNUSED void **state)
{
	assert_true(bandwidth_with_hosts_on_spines(ENGINE_AUTO) >
		    1.05 * bandwidth_with_hosts_on_spines(ENGINE_HIERARCHICAL));
}

static void configured_roots_decide_the_levels(UNUSED void **state)
{
	struct routing_fixture fixture;

	fixture_create(&fixture, "torus,x=3,y=3,z=1", ENGINE_AUTO, 0);
	vec_push(&fixture.net.options.roots, 0x1234); /* not in the fabric */
	fixture.tolerated = WARNING_WRONG_ROOTS;
	vec_push(&fixture.net.options.roots,
		 fabric_node_of(&fixture.net.fabric, fixture_port(&fixture, "sw4", 0))->guid);
	fixture_replay(&fixture, PLAN_REPAIR);
	assert_int_equal(fixture.net.plan->engine, ENGINE_HIERARCHICAL);
	assert_int_equal(level_of(&fixture, "sw4"), 2);
	assert_int_equal(level_of(&fixture, "sw0"), 0);
	fixture_free(&fixture);
}

static void odd_nodes_and_cables_get_routes(UNUSED void **state)
{
	struct routing_fixture fixture;
	struct fabric *fabric = &fixture.net.fabric;

	fixture_create(&fixture, "fat2,radix=8,leaves=4", ENGINE_AUTO, 0);
	fabric_link(fabric, fixture_port(&fixture, "spine0", 7),
		    fixture_port(&fixture, "spine0", 8));
	fabric_node_of(fabric, host_port(&fixture, 1))->type = NODE_ROUTER;
	fabric->ports.at[host_port(&fixture, 2)].lid = 0;
	fabric->ports.at[host_port(&fixture, 3)].lid = 1000;
	fabric->ports.at[fixture_port(&fixture, "leaf0", 0)].lid = 0;
	tables_grow(&fixture.net.installed, fabric->switches.count, 1000 / LIDS_PER_BLOCK + 1);
	fixture_replay(&fixture, PLAN_REPAIR);
	fixture_forget(&fixture);
	fixture_replay(&fixture, PLAN_REPAIR);
	assert_int_equal(fixture.writes, 0);
	fixture_free(&fixture);
}

static void a_split_fabric_is_refused(UNUSED void **state)
{
	struct routing_fixture fixture;
	struct error error;

	fixture_create(&fixture, "torus,x=2,y=1,z=1", ENGINE_AUTO, 0);
	fabric_unlink(&fixture.net.fabric, fixture_trunk(&fixture, "sw0", "sw1"));
	assert_null(offline_plan(&fixture.net, PLAN_REPAIR, &error));
	assert_string_equal(error.text, "no usable trunks connect sw1 to sw0");
	fixture_free(&fixture);
}

static void slow_links_carry_less(UNUSED void **state)
{
	struct routing_fixture fixture;
	struct fabric *fabric = &fixture.net.fabric;
	unsigned uses[2] = { 0 };

	fixture_create(&fixture, "fat2,radix=18,leaves=6,down=16,spines=2", ENGINE_AUTO, 0);
	node_foreach_port(port, fabric_node_of(fabric, fixture_port(&fixture, "spine1", 0)))
		if (fabric->ports.at[port].peer != NONE)
			fabric->ports.at[port].rate.width =
				fabric->ports.at[fabric->ports.at[port].peer].rate.width = 1;
	fixture_settle(&fixture, PLAN_REPAIR);
	for (unsigned host = 16; host < 96; host++) {
		struct route route;

		tables_trace(&fixture.net.installed, fabric, host_port(&fixture, 0),
			     fabric->ports.at[host_port(&fixture, host)].lid, &route);
		uses[route.ports[1] == fixture_trunk(&fixture, "leaf0", "spine1")]++;
	}
	assert_in_range(uses[true], 5, 25); /* a fifth of the capacity, for 80 routes */
	fixture_free(&fixture);
}

static void meshes_keep_most_of_their_unconstrained_bandwidth(UNUSED void **state)
{
	static const char *const shapes[] = { "torus,x=4,y=4,z=4", "hyperx,x=6,y=5",
					      "irregular,switches=32" };

	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		struct routing_fixture safe, unsafe;

		fixture_start(&safe, shapes[i], ENGINE_ACYCLIC, 0);
		fixture_create(&unsafe, shapes[i], ENGINE_MINHOP, 0);
		unsafe.net.options.allow_credit_loops = true;
		unsafe.tolerated = WARNING_CREDIT_LOOP;
		fixture_settle(&unsafe, PLAN_REPAIR);
		assert_true(fixture_bandwidth(&safe) > 0.95 * fixture_bandwidth(&unsafe));
		fixture_free(&safe);
		fixture_free(&unsafe);
	}
}

/* The ports make one tree, with no bare twig, that joins the members. Returns its trunks. */
static unsigned expect_tree(const struct fabric *fabric, const struct multicast_member *members,
			    uint32_t count, const index_vec *ports)
{
	uint32_t *pieces = sets_create(fabric->nodes.count), trunks = 0, receivers = 0;
	uint32_t *uses = xcalloc(fabric->nodes.count, sizeof(*uses)), first = NONE;

	vec_foreach(port, ports) {
		const struct port *p = &fabric->ports.at[*port];

		assert_true(port == ports->at || port[-1] < *port);
		if (!fabric_is_trunk(fabric, *port))
			receivers++;
		else if (uses[p->node]++, p->peer > *port)
			trunks += sets_join(pieces, p->node, fabric->ports.at[p->peer].node);
	}
	assert_int_equal(ports->count, receivers + 2 * trunks);
	for (const struct multicast_member *m = members; m < members + count; m++) {
		const struct port *port = &fabric->ports.at[m->port];
		uint32_t node = port->number ? fabric->ports.at[port->peer].node : port->node;

		first = first == NONE ? node : first;
		assert_int_equal(sets_find(pieces, node), sets_find(pieces, first));
		uses[node] += 2;
		receivers -= m->receives;
	}
	assert_int_equal(receivers, 0);
	for (uint32_t node = 0; node < fabric->nodes.count; node++)
		assert_int_not_equal(uses[node], 1);
	free(pieces);
	free(uses);
	return trunks;
}

static void multicast_trees_join_their_members_and_only_grow(UNUSED void **state)
{
	static const char *const shapes[] = { "fat3,radix=6,cut=0.1", "torus,x=4,y=3,z=3",
					      "fat2,radix=254,leaves=2,spines=2,down=4" };

	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		VEC(struct multicast_member) members = { 0 };
		index_vec before = { 0 };
		struct routing_fixture fixture;

		fixture_start(&fixture, shapes[i], ENGINE_AUTO, 0);
		for (uint32_t port = fixture.net.fabric.ports.count; port--;) {
			index_vec ports = { 0 };
			uint32_t kept = 0;

			if (!fixture.net.fabric.ports.at[port].lid || rng_chance(&fixture.rng, 0.5))
				continue;
			*vec_add(&members) =
				(struct multicast_member){ port, rng_chance(&fixture.rng, 0.8) };
			multicast_tree(fixture.net.plan, &fixture.net.fabric,
				       FIRST_MULTICAST_LID + i, members.at, members.count, &ports);
			expect_tree(&fixture.net.fabric, members.at, members.count, &ports);
			vec_foreach(now, &ports)
				kept += kept < before.count && before.at[kept] == *now;
			assert_int_equal(kept, before.count);
			vec_free(&before);
			before = ports;
		}
		vec_free(&before);
		vec_free(&members);
		fixture_free(&fixture);
	}
}

static void multicast_groups_spread_over_the_spines(UNUSED void **state)
{
	uint64_t uplinks = 0;
	struct routing_fixture fixture;

	fixture_start(&fixture, "fat2,radix=8", ENGINE_AUTO, 0);
	for (unsigned group = 0; group < 8; group++) {
		struct multicast_member members[] = { { host_port(&fixture, 9), true },
						      { host_port(&fixture, 30), true } };
		index_vec ports = { 0 };

		multicast_tree(fixture.net.plan, &fixture.net.fabric, FIRST_MULTICAST_LID + group,
			       members, 2, &ports);
		assert_int_equal(expect_tree(&fixture.net.fabric, members, 2, &ports), 2);
		vec_foreach(port, &ports)
			if (fixture.net.fabric.ports.at[*port].node ==
			    fixture.net.fabric.ports.at[fixture_port(&fixture, "leaf2", 0)].node)
				uplinks |= UINT64_C(1) << fixture.net.fabric.ports.at[*port].number;
		vec_free(&ports);
	}
	assert_int_equal(uplinks >> 5, 0xf);
	fixture_free(&fixture);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_engine_is_safe_on_every_shape),
		cmocka_unit_test(minhop_gives_way_unless_credit_loops_are_allowed),
		cmocka_unit_test(shifts_never_contend_on_a_full_tree),
		cmocka_unit_test(a_ports_lids_take_different_paths),
		cmocka_unit_test(levels_are_found_despite_stray_hosts),
		cmocka_unit_test(an_uneven_tree_gets_the_better_engine),
		cmocka_unit_test(configured_roots_decide_the_levels),
		cmocka_unit_test(odd_nodes_and_cables_get_routes),
		cmocka_unit_test(a_split_fabric_is_refused),
		cmocka_unit_test(slow_links_carry_less),
		cmocka_unit_test(meshes_keep_most_of_their_unconstrained_bandwidth),
		cmocka_unit_test(multicast_trees_join_their_members_and_only_grow),
		cmocka_unit_test(multicast_groups_spread_over_the_spines),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
