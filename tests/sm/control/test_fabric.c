/* What needs a fabric and no manager: names, the comparison of cabling, and exports. */
#include "cli/target.h"
#include "fabric/export.h"
#include "fabric/topology.h"
#include "sm/health/cabling.h"
#include "tests/support/text_checks.h"

/* leaf0 to leaf3, each with hosts on ports 1 and 2, and spine0 and spine1 on 3 and 4. */
#define TREE "fat2,radix=4"

static void generate(struct fabric *fabric, const char *shape)
{
	struct error error;

	*fabric = (struct fabric){ 0 };
	assert_true(topology_generate(shape, fabric, &error));
}

static struct node *node_named(const struct fabric *fabric, const char *name)
{
	uint32_t i = 0;

	while (strcmp(fabric->nodes.at[i].description, name) != 0)
		assert_true(++i < fabric->nodes.count);
	return &fabric->nodes.at[i];
}

static uint32_t port_named(const struct fabric *fabric, const char *name, unsigned number)
{
	return node_named(fabric, name)->first_port + number;
}

static void rename_node(struct fabric *fabric, const char *name, const char *description)
{
	text_sanitize(node_named(fabric, name)->description, description, DESCRIPTION_LENGTH);
}

static bool parse_map(struct names *names, const char *text, struct error *error)
{
	char *copy = xstrdup(text);
	bool parsed = names_parse(names, copy, "map", error);

	free(copy);
	return parsed;
}

static void maps_are_read_as_people_write_them(UNUSED void **state)
{
	struct names names = { 0 };
	struct error error;

	assert_true(parse_map(&names,
			      "# racks\r\n\r\n  0X1A\t\"rack 1 # top\"  # note\r\n"
			      "0000:0000:0000:001b bare name # note\n0x1a \"rack 1 # top\"",
			      &error));
	assert_string_equal(names_lookup(&names, 0x1a, ""), "rack 1 # top");
	assert_string_equal(names_lookup(&names, 0x1b, ""), "bare name");
	assert_string_equal(names_lookup(&names, 0x1c, "own"), "own");
	names_free(&names);
}

static void odd_lines_of_a_map_get_a_warning(UNUSED void **state)
{
	static const char *const cases[][3] = {
		{ "0x1", "own", "map:1: no name" },
		{ "0x1# spare", "own", "map:1: no name" },
		{ "0x1 \"\"", "own", "map:1: no name" },
		{ "0x1 \"a", "a", "map:1: the name lacks its closing quote" },
		{ "01 \"a\" rack 4", "a", "map:1: the text after" },
		{ "0x1 a\n1 b", "a", "map:2: an earlier line" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct names names = { 0 };
		struct error error;

		assert_true(parse_map(&names, text_label("%s\n18 z", cases[i][0]).text, &error));
		assert_string_equal(names_lookup(&names, 1, "own"), cases[i][1]);
		assert_string_equal(names_lookup(&names, 0x12, "own"), "z");
		assert_int_equal(names.warnings.count, 1);
		assert_has(names.warnings.at[0], cases[i][2]);
		names_free(&names);
	}
}

static void faulty_maps_are_refused(UNUSED void **state)
{
	struct names names = { 0 };
	struct error error;

	assert_false(parse_map(&names, "0x1 a\nleaf \"b\"", &error));
	assert_has(error.text, "map:2: \"leaf\" is not a GUID");
	assert_int_equal(names.texts.count, 0);
}

/* "description", "description:port", or why not. */
static struct error found(const struct target_scope *scope, const char *text)
{
	struct target target;
	struct error result;

	if (target_find(scope, text, &target, &result))
		error_set(&result, "%s:%u", scope->fabric->nodes.at[target.node].description,
			  target.port == NONE ? 0 : scope->fabric->ports.at[target.port].number);
	return result;
}

static void nodes_are_found_by_any_name(UNUSED void **state)
{
	static uint32_t port_by_lid[MAX_UNICAST_LID + 1];
	struct fabric *fabric = xcalloc(1, sizeof(*fabric));
	struct names names = { 0 };
	struct target_scope scope = { &names, fabric, port_by_lid };
	struct error error;

	generate(fabric, TREE);
	memset(port_by_lid, 0xff, sizeof(port_by_lid));
	port_by_lid[9] = port_named(fabric, "host5", 1);

	struct label guid = text_label("0x%" PRIx64, node_named(fabric, "leaf2")->guid);

	assert_true(parse_map(&names, text_label("%s core", guid.text).text, &error));
	rename_node(fabric, "host0", "gpu mlx5_0");
	rename_node(fabric, "host1", "gpu mlx5_1 ");
	rename_node(fabric, "host2", "login HCA-1");
	rename_node(fabric, "host3", "core");
	rename_node(fabric, "host4", "9");
	rename_node(fabric, "host6", "LEAF1:1");
	rename_node(fabric, "host7", "spine0");
	rename_node(fabric, "spine1", "top of rack");
	rename_node(fabric, "host5", "top");
	rename_node(fabric, "leaf0", "MF0;sw:MQM8700/1");

	const char *const cases[][2] = {
		{ guid.text, "leaf2:0" },
		{ "core", "leaf2:0" },
		{ "9", "top:1" },
		{ "LEAF1:1", "leaf1:1" },
		{ "spine0:4", "spine0:4" },
		{ "top", "could mean 2 nodes" },
		{ "LEAF1 port 3", "leaf1:3" },
		{ "leaf1/4", "leaf1:4" },
		{ "login", "login HCA-1:0" },
		{ "gpu mlx5_1", "gpu mlx5_1 :0" },
		{ "MF0;sw:MQM8700/1", "MF0;sw:MQM8700/1:0" },
		{ "MF0;sw:MQM8700/1:2", "MF0;sw:MQM8700/1:2" },
		{ "gpu", "could mean 2 nodes" },
		{ "leaf", "no node has" },
		{ "", "no node has" },
		{ "leaf1:5", "has ports 1 to 4" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_has(found(&scope, cases[i][0]).text, cases[i][1]);
	names_free(&names);
	fabric_free(fabric);
	free(fabric);
}

static struct error differences(const struct fabric *saved, const struct fabric *live)
{
	struct findings findings = { 0 };
	struct buffer text = { 0 };
	struct error result;

	cabling_compare(saved, live, &findings);
	findings_sort(&findings);
	vec_foreach(finding, &findings.list)
		buffer_printf(&text, "%s %s:%u %s>%s; ", problem_name(finding->problem),
			      finding->port.description, finding->port.number,
			      finding->peer.description, finding->expected.description);
	error_set(&result, "%s", buffer_text(&text));
	buffer_free(&text);
	vec_free(&findings.list);
	return result;
}

static void cabling_differences_are_named(UNUSED void **state)
{
	struct fabric saved, live;

	generate(&saved, TREE);
	generate(&live, TREE);
	assert_string_equal(differences(&saved, &live).text, "");

	/* A switch that was replaced under its old name is no difference. */
	struct node *spine = node_named(&live, "spine1");

	map_remove(&live.node_by_guid, spine->guid);
	map_put(&live.node_by_guid, spine->guid = 0x77, spine - live.nodes.at);
	assert_string_equal(differences(&saved, &live).text, "");

	fabric_link(&live, port_named(&live, "leaf0", 1), port_named(&live, "host1", 1));
	fabric_link(&live, port_named(&live, "leaf0", 2), port_named(&live, "host0", 1));
	fabric_unlink(&live, port_named(&live, "leaf1", 1));
	live.ports.at[port_named(&live, "leaf2", 1)].rate.width = 1;
	fabric_unlink(&saved, port_named(&saved, "leaf3", 1));
	assert_string_equal(
		differences(&saved, &live).text,
		"miscabled leaf0:1 host1>host0; miscabled leaf0:2 host0>host1; "
		"missing leaf1:1 host2>; slower leaf2:1 host4>; unexpected leaf3:1 host6>; ");
	fabric_free(&saved);
	fabric_free(&live);
}

static void only_the_worst_findings_are_kept(UNUSED void **state)
{
	struct findings findings = { 0 };
	struct fabric fabric;

	generate(&fabric, TREE);
	for (unsigned i = 0; i < 5 * MAX_FINDINGS; i++)
		findings_add(&findings, &fabric, 1, PROBLEM_DISCARDS,
			     i == 3 * MAX_FINDINGS ? SEVERITY_CRITICAL : SEVERITY_INFO);
	findings_sort(&findings);
	assert_int_equal(findings.list.count, MAX_FINDINGS);
	assert_int_equal(findings.list.at[0].severity, SEVERITY_CRITICAL);
	assert_int_equal(findings_count(&findings, SEVERITY_INFO), 5 * MAX_FINDINGS - 1);
	vec_free(&findings.list);
	fabric_free(&fabric);
}

/* Frees the fabric. Switches whose names begin with "spine" are a level above the rest. */
static char *exported(struct fabric *fabric, void (*write)(const struct drawing *, struct buffer *))
{
	struct drawing drawing = { *fabric, .levels = xcalloc(fabric->switches.count, 1) };
	struct buffer out = { 0 };

	for (uint32_t i = 0; i < fabric->switches.count; i++)
		drawing.levels[i] =
			!strncmp(fabric->nodes.at[fabric->switches.at[i]].description, "spine", 5);
	names_sort_nodes(&(struct names){ 0 }, fabric, &drawing.order);
	write(&drawing, &out);
	vec_free(&drawing.order);
	free(drawing.levels);
	fabric_free(fabric);
	return out.data;
}

static void slurm_gets_plain_unique_names(UNUSED void **state)
{
	struct fabric fabric;

	generate(&fabric, TREE);
	fabric_link(&fabric, port_named(&fabric, "spine1", 4), port_named(&fabric, "host7", 1));
	rename_node(&fabric, "host0", "gpu mlx5_0");
	rename_node(&fabric, "host1", "gpu mlx5_1");
	rename_node(&fabric, "host2", "a,b=c");
	rename_node(&fabric, "host4", "MT4123 ConnectX6 Mellanox Technologies");
	rename_node(&fabric, "leaf0", "sw;1");
	rename_node(&fabric, "leaf1", "sw 1");

	char *text = exported(&fabric, export_slurm);

	assert_has(text, "SwitchName=sw_1 Nodes=host3\nSwitchName=sw_1-");
	assert_has(text, " Nodes=gpu\n");
	assert_has(text, "SwitchName=leaf2 Nodes=host5\n");
	assert_has(text, "SwitchName=hosts-spine1 Nodes=host7\n");
	assert_has(text, ",sw_1,leaf2,hosts-spine1\n");
	assert_has(text, "SwitchName=fabric Switches=spine0,spine1\n");
	free(text);

	generate(&fabric, TREE);
	text = exported(&fabric, export_slurm);
	assert_has(text, "SwitchName=spine1 Switches=leaf0,leaf1,leaf2,leaf3\n");
	assert_lacks(text, "fabric");
	free(text);
}

static void slurm_gets_one_leaf_for_all_rails(UNUSED void **state)
{
	static const char *const descriptions[] = { "gpu08 mlx5_0", "gpu09 mlx5_0",
						    "gpu09 mlx5_1", "gpu08 mlx5_1",
						    "gpu10 mlx5_0", "localhost HCA-1",
						    "gpu10 mlx5_1", "gpu12 mlx5_1" };

	for (int blocks = 0; blocks < 2; blocks++) {
		struct fabric fabric;

		generate(&fabric, TREE);
		for (size_t i = 0; i < ARRAY_SIZE(descriptions); i++)
			rename_node(&fabric, text_label("host%zu", i).text, descriptions[i]);

		char *text = exported(&fabric, blocks ? export_slurm_blocks : export_slurm);

		assert_has(text, "Name=leaf0 Nodes=gpu[08-09]\n");
		assert_has(text, "Name=leaf2 Nodes=gpu[10,12]\n");
		assert_has(text, blocks ? "BlockSizes=2,4\n"
					: "SwitchName=spine1 Switches=leaf0,leaf2\n");
		assert_has(text, "name: 1 adapter port\n#   0x");
		assert_has(text, ", on leaf2 port 2\n");
		assert_lacks(text, "leaf1");
		free(text);
	}
}

static void graphviz_gets_names_as_text(UNUSED void **state)
{
	struct fabric fabric;
	unsigned edges = 0;

	generate(&fabric, TREE);
	rename_node(&fabric, "host0", "\"];&lt;\\");

	char *text = exported(&fabric, export_graphviz);

	assert_has(text, "[label=\"\\\"];&amp;lt;\\\\\"];\n");
	for (const char *at = text; (at = strstr(at, " -- ")); at++)
		edges++;
	assert_int_equal(edges, 16);
	free(text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(maps_are_read_as_people_write_them),
		cmocka_unit_test(odd_lines_of_a_map_get_a_warning),
		cmocka_unit_test(faulty_maps_are_refused),
		cmocka_unit_test(nodes_are_found_by_any_name),
		cmocka_unit_test(cabling_differences_are_named),
		cmocka_unit_test(only_the_worst_findings_are_kept),
		cmocka_unit_test(slurm_gets_plain_unique_names),
		cmocka_unit_test(slurm_gets_one_leaf_for_all_rails),
		cmocka_unit_test(graphviz_gets_names_as_text),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
