/* From the text of a policy to VL tables, P_Key tables, classes and standing groups. */
#include <stdio.h>

#include "qos/advice.h"
#include "qos/classify.h"
#include "qos/partitions.h"
#include "tests/support/config_fixture.h"
#include "util/buffer.h"
#include "util/bytes.h"
#include "util/hash.h"

/* Switch 0x100 has adapters with port GUIDs 0x11, 0x21 and 0x31 on ports 1 to 3, and a router. */
static struct fabric fabric;
static uint32_t port0, hosts[3], router;

static uint32_t attach(enum node_type type, unsigned number)
{
	uint32_t node = fabric_add_node(&fabric, type, number << 4, 1),
		 port = fabric_port(&fabric, node, 1);

	snprintf(fabric.nodes.at[node].description, DESCRIPTION_LENGTH, "node %u", number);
	fabric_set_port_guid(&fabric, port, number << 4 | 1);
	fabric_link(&fabric, port, port0 + number);
	return port;
}

static int build_fabric(UNUSED void **state)
{
	port0 = fabric_port(&fabric, fabric_add_node(&fabric, NODE_SWITCH, 0x100, 8), 0);
	fabric_set_port_guid(&fabric, port0, 0x100);
	for (unsigned i = 0; i < ARRAY_SIZE(hosts); i++)
		hosts[i] = attach(NODE_ADAPTER, i + 1);
	router = attach(NODE_ROUTER, 4);
	return 0;
}

static int free_fabric(UNUSED void **state)
{
	fabric_free(&fabric);
	return 0;
}

static void print_entries(struct buffer *out, const char *name,
			  const struct arbitration_entry *table)
{
	buffer_puts(out, name);
	for (unsigned i = 0; i < MAX_ARBITRATION_ENTRIES; i++)
		if (table[i].weight)
			buffer_printf(out, " %u:%u", table[i].vl, table[i].weight);
}

static void assert_vls(const char *text, struct port_shape shape, const char *expected,
		       const char *warned)
{
	struct config *config = parsed(text);
	struct buffer out = { 0 };
	struct vl_tables tables;
	struct error warning;

	vls_compile(config->qos, &shape, &tables, &warning);
	for (unsigned sl = 0; tables.has_sl2vl && sl < SL_COUNT; sl++)
		buffer_printf(&out, "%x", tables.sl2vl[sl]);
	if (tables.has_arbitration) {
		print_entries(&out, " high", tables.high);
		print_entries(&out, " low", tables.low);
	}
	if (tables.has_high_limit)
		buffer_printf(&out, " limit %u", tables.high_limit);
	assert_string_equal(buffer_text(&out), expected);
	assert_mentions(warning.text, warned);
	assert_int_equal(!*warning.text, !*warned);
	buffer_free(&out);
	config_free(config);
}

static struct port_shape adapter(uint8_t vls, uint8_t entries)
{
	return (struct port_shape){ ROLE_ADAPTER, vls, entries, entries, MTU_4096 };
}

static void what_is_not_configured_is_left_alone(UNUSED void **state)
{
	assert_vls("", adapter(8, 8), "", "");
	assert_vls("[class a]\nsl = 1", adapter(8, 8), "", "");
	assert_vls("[qos]\nhigh_limit = 3", adapter(8, 8), " limit 3", "");
	assert_vls("[qos]\nsl2vl = 1,1", adapter(8, 8), "1100000000000000", "");
	assert_vls("[qos router]\nsl2vl = 1,1", adapter(8, 8), "", "");
}

static void raw_tables_fit_the_port(UNUSED void **state)
{
	const char *raw =
		"[qos]\nsl2vl = 0,1,2,3,15\nvlarb_high = 1:32\nvlarb_low = 0:64,0:8,2:128,3:16\n";

	assert_vls(raw, adapter(4, 8), "0123f00000000000 high 1:32 low 0:64 0:8 2:128 3:16", "");
	assert_vls(raw, adapter(2, 8), "0101f00000000000 high 1:32 low 0:64 0:8 0:128 1:16", "");
	assert_vls(raw, adapter(4, 3), "0123f00000000000 high 1:32 low 0:64 3:16 2:128", "holds 3");
	assert_vls("[qos]\nsl2vl = 0,1\nvlarb_low = 0:4", adapter(2, 8),
		   "0100000000000000 high low 0:4", "SL 1 is mapped to lane 1");
	assert_vls("[qos]\nvlarb_high = 1:4", adapter(4, 8), " high 1:4 low 0:64 2:64 3:64", "");
	assert_vls("[qos]\nsl2vl = 1\nhigh_limit = 1\n[qos adapter]\nhigh_limit = 2", adapter(2, 8),
		   "1000000000000000 limit 2", "");
}

static void classes_fit_the_port(UNUSED void **state)
{
	const char *classes = "[class a]\nsl = 1\nshare = 50%\n[class b]\nsl = 2\nshare = 25%\n"
			      "[class c]\nsl = 3\npriority = strict\n";

	assert_vls(classes, adapter(8, 8),
		   "0123000000000000 high 3:64 low 1:128 0:64 2:64 limit 64", "");
	assert_vls(classes, adapter(2, 8), "0001000000000000 high 1:64 low 0:64 limit 64",
		   "classes default and b must share a lane");
	assert_vls(classes, adapter(1, 8), "0000000000000000 high low 0:64 limit 0",
		   "class c cannot have strict priority");
	assert_vls("[class a]\nsl = 0\npriority = strict", adapter(2, 8),
		   "1000000000000000 high 1:64 low 0:64 limit 64", "");
	assert_vls("[class a]\nsl = 1\nshare = 50%\n[qos adapter]\nsl2vl = 1", adapter(2, 8),
		   "1000000000000000", "");
}

/* Tables are written as hexadecimal keys, and their length is the port's capacity. */
static unsigned assert_keys(const char *text, uint32_t port, const char *held, const char *expected)
{
	struct config *config = parsed(text);
	struct buffer out = { 0 };
	uint16_t table[8];
	unsigned capacity = 0;

	for (char *end; *held; held = end)
		table[capacity++] = strtoul(held, &end, 16);

	unsigned left_out = partitions_fill_table(config->partitions, &fabric, port,
						  port == hosts[2], table, capacity, NULL);

	for (unsigned i = 0; i < capacity; i++)
		buffer_printf(&out, "%s%x", i ? " " : "", table[i]);
	assert_string_equal(buffer_text(&out), expected);
	buffer_free(&out);
	config_free(config);
	return left_out;
}

#define A "[partition a]\npkey = 0xa\n"
#define B "[partition b]\npkey = 0x800b\n"

static void the_most_specific_selector_decides(UNUSED void **state)
{
	const char *layers = A "full = all, 0x100/1-2\nlimited = adapters, 0x21\nboth = routers";

	assert_keys("", hosts[0], "7fff 8001 0", "ffff 0 0");
	assert_keys(layers, port0, "ffff 0 0", "7fff 800a 0");
	assert_keys(layers, hosts[0], "ffff 0 0", "7fff 800a 0");
	assert_keys(layers, hosts[1], "ffff 0 0", "7fff a 0");
	assert_keys(layers, hosts[2], "ffff 0 0", "ffff a 0");
	assert_keys(layers, router, "ffff 0 0", "7fff 800a a");
	assert_keys(A "full = g\n[group g]\nports = 0x11, manager", hosts[1], "ffff 0", "7fff 0");
	assert_keys(A "full = g\n[group g]\nports = 0x11, manager", hosts[2], "ffff 0",
		    "ffff 800a");
	assert_keys("[partition default]\nlimited = manager", hosts[2], "0", "ffff");
	assert_keys("[partition default]", hosts[0], "ffff", "7fff");
}

/* Its switch port must go on enforcing the policy, since the host may still be sending. */
static void a_silent_host_is_known_by_its_last_cable(UNUSED void **state)
{
	const char *by_cable = A "full = adapters\nlimited = 0x100/1";

	fabric_unlink(&fabric, hosts[0]);
	assert_keys(by_cable, hosts[0], "7fff 0", "7fff a");
	fabric_link(&fabric, hosts[0], port0 + 1);
}

static void keys_keep_their_index(UNUSED void **state)
{
	assert_keys(A "full = all\n" B "full = all", hosts[0], "7fff 0 800b 0", "7fff 800a 800b 0");
	assert_keys(B "limited = all", hosts[0], "7fff 800a 800b", "7fff 0 b");
	assert_keys(B "full = all", hosts[0], "7fff 800a 0", "7fff 0 800b");
	assert_keys(B "full = all", hosts[0], "7fff 800a", "7fff 800b");
	assert_keys(A "both = all", hosts[0], "7fff 0 a", "7fff 800a a");
	assert_keys(A "full = all", hosts[0], "800a 7fff 7fff 8000", "800a 7fff 0 0");
}

static void index0_is_taken_and_given_back(UNUSED void **state)
{
	const char *two = A "full = all\nindex0 = yes\n" B "both = all\nindex0 = yes";

	assert_keys(A "full = all\nindex0 = yes", hosts[0], "ffff 0 0", "800a 7fff 0");
	assert_keys(A "index0 = yes", hosts[0], "800a 7fff 0", "7fff 0 0");
	assert_keys(two, hosts[0], "ffff 0 0 0", "800a 7fff 800b b");
	assert_keys(two, hosts[0], "800b 7fff b 0", "800b 7fff b 800a");
}

static void a_full_table_keeps_the_default_key(UNUSED void **state)
{
	const char *both = A "full = all\n" B "full = all";

	assert_int_equal(assert_keys(both, hosts[0], "ffff 800b", "7fff 800b"), 1);
	assert_int_equal(assert_keys(both, hosts[0], "800a 800b", "800a 7fff"), 1);
	assert_int_equal(assert_keys(A "full = all\nindex0 = yes", hosts[0], "ffff", "7fff"), 1);
	assert_int_equal(assert_keys(both, hosts[0], "", ""), 3);
}

static void random_reloads_never_move_a_key(UNUSED void **state)
{
	uint16_t table[16] = { 0xffff }, before[16];
	struct rng rng = { 1 };

	for (unsigned round = 0; round < 300; round++) {
		struct buffer text = { 0 };
		unsigned wanted = 1, held = 0;

		for (unsigned pkey = 1; pkey <= 12; pkey++) {
			bool member = rng_chance(&rng, 0.6);

			buffer_printf(&text, "[partition p%u]\npkey = 0x%x\n%s = %s\n", pkey, pkey,
				      rng_chance(&rng, 0.5) ? "full" : "limited",
				      member ? "0x11" : "0x21");
			wanted += member;
		}

		struct config *config = parsed(text.data);

		memcpy(before, table, sizeof(table));
		partitions_fill_table(config->partitions, &fabric, hosts[0], false, table, 16,
				      NULL);
		for (unsigned i = 0; i < 16; i++) {
			held += !!table[i];
			for (unsigned j = 0; table[i] && j < 16; j++)
				assert_true(i == j || (table[i] ^ before[j]) & PKEY_BASE_MASK);
		}
		assert_int_equal(held, wanted);
		config_free(config);
		buffer_free(&text);
	}
}

static bool matches(const char *criteria, struct traffic traffic)
{
	char *text = xasprintf(A "[group g]\nports = 0x100/2\n[group none]\n[class c]\nsl = 5\n"
				 "[rule r]\nclass = c\n%s",
			       criteria);
	struct config *config = parsed(text);
	struct traffic_terms terms;

	traffic_classify(config->qos, &fabric, &traffic, &terms);
	assert_int_equal(terms.sl, terms.sets_sl ? 5 : 0);
	config_free(config);
	free(text);
	return terms.sets_sl;
}

static struct traffic path(uint64_t service_id)
{
	return (struct traffic){ hosts[0],
				 hosts[1],
				 service_id,
				 .qos_class = 8,
				 .pkey = 0x800a,
				 .has_service_id = service_id,
				 .has_qos_class = service_id,
				 .names_pkey = true };
}

static void rules_match_by_each_criterion(UNUSED void **state)
{
	static const struct {
		const char *criteria;
		uint64_t hit, miss; /* service IDs; 0 is IPoIB */
	} services[] = {
		{ "protocol = IPoIB", 0, 0x1061144 },
		{ "protocol = NVMe-oF", 0x1061144, 0x1061145 },
		{ "protocol = lustre iser", 0x1060cbc, 0 },
		{ "protocol = lustre", 0x10603db, 0x1060cbc },
		{ "protocol = srp", 0x0002c90300a1b2c0, 0x1061144 },
		{ "protocol = 80-90", 0x1110055, 0x106005b },
		{ "service_id = 0, 0x10 - 0x20", 0x20, 0 },
		{ "qos_class = 7-9", 1, 0 },
		{ "service_id = 1\npartition = a", 1, 2 },
	};
	static const char *const hits[] = { "partition = a",
					    "partition = 0x1-0x800f",
					    "source = 0x11",
					    "destination = g",
					    "endpoint = g",
					    "source = \"node 1\"/1",
					    "source = 0x1-0x11, \"x\"/1",
					    "source = adapters" };
	static const char *const misses[] = { "partition = default",
					      "source = g",
					      "endpoint = switches",
					      "destination = \"node 1\"/1",
					      "source = 0x12-0x30",
					      "source = none",
					      "source = 0x11\ndestination = 0x31" };
	struct traffic group = { NONE, NONE, .pkey = 0x800a, .names_pkey = true };

	for (size_t i = 0; i < ARRAY_SIZE(services); i++) {
		assert_true(matches(services[i].criteria, path(services[i].hit)));
		assert_false(matches(services[i].criteria, path(services[i].miss)));
	}
	for (size_t i = 0; i < ARRAY_SIZE(hits); i++)
		assert_true(matches(hits[i], path(0)));
	for (size_t i = 0; i < ARRAY_SIZE(misses); i++)
		assert_false(matches(misses[i], path(0)));
	assert_true(matches("partition = a", group));
	assert_false(matches("endpoint = all", group));
	assert_false(matches("protocol = ipoib", group));
}

static void the_first_rule_wins_then_ipoib_sl_then_the_default(UNUSED void **state)
{
	struct config *config =
		parsed(A "ipoib_sl = 4\n[class default]\nsl = 1\n[class x]\nsl = 2\n"
			 "mtu = 1K\nrate = 40 Gb/s\nlifetime = 1s\n"
			 "[rule one]\nclass = x\nservice_id = 7\n"
			 "[rule two]\nclass = default\nservice_id = 7-8\n");
	struct traffic traffic = path(7);
	struct traffic_terms terms;

	traffic_classify(config->qos, &fabric, &traffic, &terms);
	assert_string_equal(terms.rule, "one");
	assert_string_equal(terms.class_name, "x");
	assert_true(terms.sl == 2 && terms.mtu_limit == MTU_1024 && terms.rate_limit == 7);
	assert_true(terms.has_lifetime && terms.lifetime == 18);
	traffic = path(0);
	traffic_classify(config->qos, &fabric, &traffic, &terms);
	assert_int_equal(terms.sl, 4);
	traffic = path(9);
	traffic_classify(config->qos, &fabric, &traffic, &terms);
	assert_true(terms.sl == 1 && !terms.has_lifetime && !terms.mtu_limit);
	config_free(config);
}

static void assert_groups(const char *text, const char *expected)
{
	struct config *config = parsed(text);
	struct standing_group *groups;
	struct buffer out = { 0 };
	unsigned count = partitions_standing_groups(config->partitions, config->qos, NONE, &groups);

	for (const struct standing_group *g = groups; g < groups + count; g++)
		buffer_printf(&out, "%" PRIx64 ":%" PRIx64 " %x q%x mtu%u rate%u sl%u;",
			      get_be64(g->mgid), get_be64(g->mgid + 8), g->pkey, g->qkey, g->mtu,
			      g->rate, g->sl);
	assert_string_equal(buffer_text(&out), expected);
	assert_int_equal(partitions_enforced(config->partitions),
			 *text && !strstr(text, "enforce"));
	buffer_free(&out);
	free(groups);
	config_free(config);
}

static void standing_groups_follow_partition_and_class(UNUSED void **state)
{
	assert_groups("", "ff12401bffff0000:ffffffff ffff qb1b mtu4 rate3 sl0;");
	assert_groups(A "ipoib = no\n[security]\nenforce_partitions = no", "");
	assert_groups(A "ipoib_mtu = 4096\nipoib_rate = 100G\nipoib_sl = 2",
		      "ff12401b800a0000:ffffffff 800a qb1b mtu5 rate16 sl2;");
	assert_groups(A "ipoib_rate = 100G\n[class c]\nsl = 3\nmtu = 1024\nrate = 56G\n"
			"[rule r]\nclass = c\nprotocol = ipoib\n"
			"[multicast m]\nmgid = ff12::5\npartition = a\nqkey = 7",
		      "ff12401b800a0000:ffffffff 800a qb1b mtu3 rate12 sl3;"
		      "ff12000000000000:5 800a q7 mtu4 rate16 sl0;");
}

static void assert_advice(const char *text, const char *expected)
{
	struct config *config = parsed(text);
	advice_vec advice = qos_advice(config->qos);
	const char *given = advice.count ? advice.at[0].text : "";

	if (advice.count != (*expected ? 1 : 0) || !strstr(given, expected))
		fail_msg("%s\ngave %u warnings: %s", text, advice.count, given);
	vec_free(&advice);
	config_free(config);
}

#define STORAGE "[class storage]\nsl = 1\nshare = 30%\n[rule r]\nclass = storage\nprotocol = nfs\n"

static void sl0_without_a_class_is_warned_of(UNUSED void **state)
{
	assert_advice(STORAGE "[class nccl]\nsl = 3\nshare = 70%", "lane of class storage");
	assert_advice(STORAGE "[class nccl]\nsl = 3", "only if UCX_IB_SL or NCCL_IB_SL is 3");
	assert_advice(STORAGE "[class default]\nsl = 3\npriority = strict",
		      "lane of class storage");
	assert_advice(STORAGE "[class nccl]\nsl = 0\nshare = 70%", "");
	assert_advice(STORAGE "[class default]\nsl = 3\nshare = 70%", "");
	assert_advice(STORAGE, "");
}

static void shadowed_rules_are_warned_of(UNUSED void **state)
{
	static const struct {
		const char *first, *second;
		bool shadowed;
	} cases[] = {
		{ "endpoint = all", "protocol = lustre", true },
		{ "source = all", "destination = 0x11", true },
		{ "protocol = lustre", "endpoint = all", false },
		{ "partition = a", "partition = a\nprotocol = ipoib", true },
		{ "partition = a\nprotocol = ipoib", "partition = a", false },
		{ "protocol = ipoib, nfs", "protocol = nfs", true },
		{ "protocol = ipoib", "protocol = ipoib, nfs", false },
		{ "service_id = 0x1000000-0x1ffffff", "protocol = nvme-of", true },
		{ "protocol = srp", "service_id = 0x0002c90300000001", true },
		{ "qos_class = 4-7, 0-3", "qos_class = 2-6", true },
		{ "qos_class = 5-7, 0-3", "qos_class = 2-6", false },
		{ "endpoint = 0x10-0x20", "source = 0x11, 0x12-0x20", true },
		{ "source = 0x10-0x20", "endpoint = 0x11", false },
		{ "source = 0x10-0x20", "source = 0x12-0x21", false },
		{ "source = 0x11", "destination = 0x11", false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char *text = xasprintf(A "[class c]\nsl = 1\n[rule one]\nclass = c\n%s\n"
					 "[rule two]\nclass = c\n%s\n",
				       cases[i].first, cases[i].second);

		assert_advice(text, cases[i].shadowed ? "rule two decides no path: rule one" : "");
		free(text);
	}
	assert_advice("[group g]\n[class c]\nsl = 1\n[rule r]\nclass = c\nsource = g",
		      "rule r matches nothing");
}

/* Whatever each end of a cable holds, both come to the same keys, in either order of writing. */
static void both_ends_of_a_cable_choose_alike(UNUSED void **state)
{
	struct config *config = parsed(A "full = all\n" B "both = all\n[partition c]\npkey = 0xc\n"
					 "limited = all\n[partition d]\npkey = 0xd\nfull = all\n");
	static const uint16_t keys[] = { 0, 0x7fff, 0x800a, 0x800b, 0xb, 0xc, 0x800d, 0x800e };
	struct rng rng = { 1 };

	for (unsigned round = 0; round < 2000; round++) {
		uint16_t tables[2][6];
		struct key_table ends[2];

		for (unsigned end = 0; end < 2; end++) {
			ends[end] = (struct key_table){ tables[end], 1 + rng_below(&rng, 6) };
			for (unsigned i = 0; i < 6; i++)
				tables[end][i] = keys[rng_below(&rng, ARRAY_SIZE(keys))];
		}
		for (unsigned end = 0; end < 2; end++)
			partitions_fill_table(config->partitions, &fabric, hosts[0], false,
					      tables[end], ends[end].capacity, &ends[!end]);

		uint32_t held[2] = { 0 };

		for (unsigned end = 0; end < 2; end++)
			for (unsigned i = 0; i < ends[end].capacity; i++)
				for (unsigned key = 1; key < ARRAY_SIZE(keys); key++)
					held[end] |= (tables[end][i] == keys[key]) << key;
		assert_int_equal(held[0], held[1]);
		assert_int_equal(__builtin_popcount(held[0]),
				 MIN(ends[0].capacity, ends[1].capacity));
	}
	config_free(config);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_not_configured_is_left_alone),
		cmocka_unit_test(raw_tables_fit_the_port),
		cmocka_unit_test(classes_fit_the_port),
		cmocka_unit_test(the_most_specific_selector_decides),
		cmocka_unit_test(a_silent_host_is_known_by_its_last_cable),
		cmocka_unit_test(keys_keep_their_index),
		cmocka_unit_test(index0_is_taken_and_given_back),
		cmocka_unit_test(a_full_table_keeps_the_default_key),
		cmocka_unit_test(random_reloads_never_move_a_key),
		cmocka_unit_test(both_ends_of_a_cable_choose_alike),
		cmocka_unit_test(sl0_without_a_class_is_warned_of),
		cmocka_unit_test(shadowed_rules_are_warned_of),
		cmocka_unit_test(rules_match_by_each_criterion),
		cmocka_unit_test(the_first_rule_wins_then_ipoib_sl_then_the_default),
		cmocka_unit_test(standing_groups_follow_partition_and_class),
	};

	return cmocka_run_group_tests(tests, build_fabric, free_fabric);
}
