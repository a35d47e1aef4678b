#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "fabric/topology.h"
#include "util/sets.h"

static const char records[] =
	"$ ibnetdiscover -g\r\n"
	"ibwarn: [42] a warning\r\n"
	"Chassis 1 (guid 0xabc)\r\n"
	"vendid=0x2c9\r\n"
	"devid=0xd2f0\r\n"
	"sysimgguid=0xabc\r\n"
	"switchguid=0xabc(abc)\t# the chassis, not the chip\r\n"
	"Switch\t41 \"S-00000000000a0000\"\t\t# \"a \"big\" # switch\" enhanced port 0 lid 13 lmc "
	"0\r\n"
	"[3][ext 7]\t\"H-00000000000b0000\"[2](b0009) \t\t# \"node 4xSDR\" lid 9 2xNDR s=1 w=2\r\n"
	"[4]\t\"R-00000000000c0000\"[1](1)\r\n"
	"[5]\t\"S-00000000000a0000\"[6]\t# \"\" lid 13 4xFDR10\r\n"
	"[6]\t\"S-00000000000a0000\"[5]\t# \"\" lid 13 4xFDR10\r\n"
	"\r\n"
	"  ca 2 \"h-00000000000B0000\" # \"node \x7f\xff\"\r\n"
	"[2](b0009) \t\"S-00000000000a0000\"[3]\t\t# lid 8 lmc 2 \"a\" lid 13 2xNDR\r\n"
	"Rt 1 \"R-00000000000c0000\"\r\n"
	"[1](1) \"S-00000000000a0000\"[4] # lid 0 lmc 0 \"a\" lid 13 4x???\r\n";

static bool parse(const char *text, struct fabric *fabric, struct error *error)
{
	char *copy = xstrdup(text);
	bool good = topology_parse(copy, "f", fabric, error);

	free(copy);
	return good;
}

static const struct port *port_of(const struct fabric *fabric, uint32_t node, unsigned number)
{
	return &fabric->ports.at[fabric_port(fabric, node, number)];
}

static void check_records(const struct fabric *fabric)
{
	const struct node *nodes = fabric->nodes.at;

	assert_int_equal(fabric->nodes.count, 3);
	assert_int_equal(nodes[0].guid, 0xa0000);
	assert_int_equal(nodes[0].system_guid, 0xabc);
	assert_int_equal(nodes[0].device_id, 0xd2f0);
	assert_true(nodes[0].enhanced_port0);
	assert_string_equal(nodes[0].description, "a \"big\" # switch");
	assert_string_equal(nodes[1].description, "node ??");
	assert_int_equal(nodes[2].type, NODE_ROUTER);
	assert_int_equal(port_of(fabric, 0, 0)->guid, 0xa0000);
	assert_int_equal(port_of(fabric, 0, 0)->lid, 13);
	assert_int_equal(port_of(fabric, 0, 3)->peer, fabric_port(fabric, 1, 2));
	assert_int_equal(port_of(fabric, 0, 6)->peer, fabric_port(fabric, 0, 5));
	assert_string_equal(link_rate_name(port_of(fabric, 0, 3)->rate).text, "2xNDR");
	assert_string_equal(link_rate_name(port_of(fabric, 0, 4)->rate).text, "4xHDR");
	assert_string_equal(link_rate_name(port_of(fabric, 0, 6)->rate).text, "4xFDR10");
	assert_int_equal(port_of(fabric, 1, 2)->guid, 0xb0009);
	assert_int_equal(port_of(fabric, 1, 2)->lid, 8);
	assert_int_equal(port_of(fabric, 1, 2)->lmc, 2);
	assert_int_equal(port_of(fabric, 2, 1)->guid, 0xc0001);
}

static void reads_and_writes_node_records(UNUSED void **state)
{
	struct fabric read = { 0 }, again = { 0 };
	struct buffer written = { 0 };
	struct error error;

	assert_true(parse(records, &read, &error));
	check_records(&read);
	for (uint32_t node = 0; node < read.nodes.count; node++)
		topology_write_node(&read, node, &written);
	assert_true(parse(written.data, &again, &error));
	check_records(&again);
	buffer_free(&written);
	fabric_free(&read);
	fabric_free(&again);
}

static void reads_a_port_listing(UNUSED void **state)
{
	struct fabric fabric = { 0 };
	struct error error;

	assert_true(parse("DR path slid 0; dlid 0; 0 -> new Switch {000000000000a000} portnum 0\n"
			  "SW  4 36 0x000000000000a000 4x ???        'it's # 1'\n"
			  "SW  4  2 0x000000000000a000 4x QDR - CA  7  2 0x000000000000b002 "
			  "( 'it's # 1' - 'node HCA-1' )\n",
			  &fabric, &error));
	assert_int_equal(fabric.nodes.at[0].port_count, 36);
	assert_string_equal(fabric.nodes.at[0].description, "it's # 1");
	assert_string_equal(fabric.nodes.at[1].description, "node HCA-1");
	assert_int_equal(port_of(&fabric, 0, 0)->lid, 4);
	assert_int_equal(port_of(&fabric, 1, 2)->lid, 7);
	assert_int_equal(port_of(&fabric, 1, 2)->guid, 0xb002);
	assert_int_equal(port_of(&fabric, 1, 2)->rate.speed, SPEED_QDR);
	fabric_free(&fabric);
}

static void honours_the_options_of_ibsim(UNUSED void **state)
{
	/* A line before the nodes, the options of each end, and the rate. */
	static const char *const cases[][4] = {
		{ "", "w=1", "w=1", "1xHDR" },
		{ "", "w=4", "", "4xHDR" },
		{ "", "", "w=12", "12xHDR" },
		{ "", "w=12 s=7", "w=3 s=2", "4xDDR" },
		{ "", "e=3 s=7", "# w=0x10", "2xEDR" },
		{ "width=1\nspeed=4\n", "", "", "1xQDR" },
		{ "extspeed=1\nwidth=1\n", "w=12", "w=12", "12xFDR" },
		{ "", "# \"w=1\" lid 2 4xEDR s=4 w=2 v=4", "", "4xEDR" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char *text =
			xasprintf("%sHca 1 \"a\"\n[1] \"b\"[1] %s\nHca 1 \"b\"\n[1] \"a\"[1] %s\n",
				  cases[i][0], cases[i][1], cases[i][2]);
		struct fabric fabric = { 0 };
		struct error error;

		assert_true(parse(text, &fabric, &error));
		for (uint32_t node = 0; node < 2; node++)
			assert_string_equal(link_rate_name(port_of(&fabric, node, 1)->rate).text,
					    cases[i][3]);
		fabric_free(&fabric);
		free(text);
	}
}

static void names_the_line_that_is_wrong(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "hello\n", "f: no nodes" },
		{ "caguid=0x5\nCa 1 \"a\"\n", "f: the file has no links" },
		{ "Hca 2 \"a\"\n[1] \"a\"[2] w=0\n", "f:2: expected a width" },
		{ "Hca 2 \"a\"\n[1] \"a\"[2] w=wide\n", "f:2: expected an option" },
		{ "Hca 2 \"a\"\n[1] \"a\"[2]\ninclude \"more\"\n", "f:3: not a line" },
		{ "Hca 2 \"a\"\nwhat?\n[1] \"a\"[2]\n", "f:2: not a line" },
		{ "Switch 255 \"a\"\n", "f:1: a node has 1 to 254 ports" },
		{ "Hca 1 \"a\"\nSwich 8 \"b\"\n", "f:2: not a line" },
		{ "Hca 1 \"a\"\n\nHca 1 \"a\"\n", "f:3: this node was described at line 1" },
		{ "Hca 1 \"a\"\n[1] \"b\"[1]\n", "f:2: there is no node \"b\"" },
		{ "Hca 1 \"a\"\n[1] \"a\"[2]\n", "f:2: a has only ports 1 to 1" },
		{ "Hca 2 \"a\"\n[1] \"a\"[1]\n", "f:2: a port cannot be linked to itself" },
		{ "Hca 2 \"a\"\n[1] \"a\"[2] # 4xZDR\n", "f:2: unknown link rate" },
		{ "Hca 2 \"a\"\n[1] \"a\n", "f:2: expected a link" },
		{ "Hca 3 \"a\"\n[1] \"a\"[2]\n[3] \"a\"[2]\n", "f:3: a port 2 is already linked" },
		{ "caguid=0x5\nCa 1 \"a\"\ncaguid=0x5\nCa 1 \"b\"\n",
		  "f:4: the node at line 2 has" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct fabric fabric = { 0 };
		struct error error;

		assert_false(parse(cases[i][0], &fabric, &error));
		assert_int_equal(fabric.nodes.count, 0);
		error.text[strlen(cases[i][1])] = '\0';
		assert_string_equal(error.text, cases[i][1]);
	}
}

static void generates_connected_shapes(UNUSED void **state)
{
	static const struct {
		const char *description;
		unsigned hosts, switches, trunks;
	} shapes[] = {
		{ "fat2,radix=8", 32, 12, 32 },
		{ "fat2,radix=8,leaves=3,down=6,spines=1", 18, 4, 6 },
		{ "fat2,radix=8,cut=0.25,absent=0.5,shuffle=1,seed=3", 16, 12, 24 },
		{ "fat2,radix=8,cut=1", 32, 12, 11 },
		{ "fat3,radix=6", 54, 45, 108 },
		{ "torus,x=4,y=3,z=2", 48, 24, 60 },
		{ "hyperx,x=3,y=4,hosts=1", 12, 12, 30 },
		{ "dragonfly,size=2,reach=2,hosts=1", 10, 10, 15 },
		{ "irregular,switches=9,degree=2", 36, 9, 9 },
		{ "pair", 2, 0, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		struct fabric fabric = { 0 };
		unsigned trunk_ends = 0, joins = 0;
		struct error error;

		assert_true(topology_load(shapes[i].description, &fabric, &error));

		uint32_t *pieces = sets_create(fabric.nodes.count);

		vec_foreach(port, &fabric.ports) {
			trunk_ends += fabric_is_trunk(&fabric, port - fabric.ports.at);
			if (port->peer != NONE)
				joins += sets_join(pieces, port->node,
						   fabric.ports.at[port->peer].node);
		}
		assert_string_equal(fabric.nodes.at[0].description, "host0");
		assert_int_equal(fabric.switches.count, shapes[i].switches);
		assert_int_equal(fabric.port_by_guid.count, shapes[i].switches + shapes[i].hosts);
		assert_int_equal(trunk_ends, 2 * shapes[i].trunks);
		assert_int_equal(joins, fabric.nodes.count - 1);
		free(pieces);
		fabric_free(&fabric);
	}
}

static void refuses_bad_shapes(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "fat2,radix=255", "from 1 to 254" },
		{ "fat2,x=1", "not an option of fat2" },
		{ "fat2,cut=2", "share" },
		{ "fat2,radix=254,spines=1", "would need" },
		{ "torus,x=254,y=254,z=254", "larger than the limit" },
		{ "no/such/file", "No such file" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct fabric fabric = { 0 };
		struct error error;

		assert_false(topology_load(cases[i][0], &fabric, &error));
		assert_non_null(strstr(error.text, cases[i][1]));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_and_writes_node_records),
		cmocka_unit_test(reads_a_port_listing),
		cmocka_unit_test(honours_the_options_of_ibsim),
		cmocka_unit_test(names_the_line_that_is_wrong),
		cmocka_unit_test(generates_connected_shapes),
		cmocka_unit_test(refuses_bad_shapes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
