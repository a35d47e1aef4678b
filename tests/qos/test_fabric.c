/* Partitions and VL tables as the manager leaves them on the lab's ports. */
#include <infiniband/umad_sm.h>

#include "tests/support/config_fixture.h"
#include "tests/support/testbed.h"

enum {
	TABLE_SIZE = 32,
	ENFORCE_BOTH_WAYS = 0x0c
};

struct scene {
	struct testbed *bed;
	struct testbed_manager *manager;
	uint32_t member, outsider;
	struct label partition; /* the text of one that holds 'member' */
};

static int set_scene(void **state)
{
	struct scene *scene = xcalloc(1, sizeof(*scene));

	scene->bed = testbed_create("fat2,radix=4", 1);
	scene->member = testbed_port(scene->bed, "host2");
	scene->outsider = testbed_port(scene->bed, "host5");

	const struct fabric *fabric = &scene->bed->lab->fabric;
	uint32_t peer = fabric->ports.at[scene->member].peer;

	scene->partition =
		text_label("[partition a]\npkey = 0xa\nfull = 0x%" PRIx64 "/%u\n",
			   fabric_node_of(fabric, peer)->guid, fabric->ports.at[peer].number);
	*state = scene;
	return 0;
}

static int clear_scene(void **state)
{
	struct scene *scene = *state;

	testbed_destroy(scene->bed);
	free(scene);
	return 0;
}

static uint32_t index_of(const struct lab *lab, uint32_t port, uint16_t pkey)
{
	for (unsigned i = 0; i < TABLE_SIZE; i++)
		if (lab_pkey(lab, port, i) == pkey)
			return i;
	return NONE;
}

/* Whether the host holds the key and no full default one, and its switch port enforces that. */
static bool is_confined(const struct lab *lab, uint32_t host, uint16_t pkey, bool member)
{
	uint32_t ends[] = { host, lab->fabric.ports.at[host].peer };

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++)
		if ((index_of(lab, ends[i], pkey) != NONE) != member ||
		    index_of(lab, ends[i], 0xffff) != NONE ||
		    index_of(lab, ends[i], 0x7fff) == NONE)
			return false;
	return (lab->ports[ends[1]].set.enforcement & ENFORCE_BOTH_WAYS) == ENFORCE_BOTH_WAYS;
}

static void run_until_active(struct scene *scene, uint32_t host)
{
	struct lab *lab = scene->bed->lab;
	usec_t deadline = lab->now + 2 * MINUTE; /* a host that has moved waits out its lease */

	while (lab->ports[host].state != LAB_ACTIVE &&
	       lab->ports[lab->fabric.ports.at[host].peer].state != LAB_ACTIVE)
		assert_true(lab_step(lab, deadline));
}

/* Returns how many Sets it took. */
static uint64_t reload(struct scene *scene, const char *first, const char *second)
{
	char *text = xasprintf("%s%s", first, second);
	struct lab *lab = scene->bed->lab;

	lab->stats = (struct lab_stats){ 0 };
	if (scene->manager)
		sm_reload(scene->manager->sm, parsed(text));
	else
		scene->manager = testbed_start(scene->bed, "host0", text);
	free(text);
	lab_run(lab, SECOND);
	testbed_settle(scene->bed);
	return lab->stats.sets;
}

static void keys_are_in_place_before_a_link_is_active(void **state)
{
	struct scene *scene = *state;
	struct lab *lab = scene->bed->lab;
	uint32_t leaf = lab->fabric.ports.at[lab->fabric.ports.at[scene->member].peer].node;

	assert_false(is_confined(lab, scene->member, 0x800a, true));
	testbed_start(scene->bed, "host0", scene->partition.text);
	run_until_active(scene, scene->member);
	assert_true(is_confined(lab, scene->member, 0x800a, true));
	run_until_active(scene, scene->outsider);
	assert_true(is_confined(lab, scene->outsider, 0x800a, false));
	testbed_settle(scene->bed);

	for (unsigned i = 0; i < 2; i++) {
		lab_reboot(lab, i ? leaf : lab->fabric.ports.at[scene->member].node, SECOND);
		assert_false(is_confined(lab, scene->member, 0x800a, true));
		run_until_active(scene, scene->member);
		assert_true(is_confined(lab, scene->member, 0x800a, true));
		testbed_settle(scene->bed);
	}
}

static void membership_follows_the_cable(void **state)
{
	struct scene *scene = *state;
	struct lab *lab = scene->bed->lab;
	uint32_t inside = lab->fabric.ports.at[scene->member].peer;
	uint32_t outside = lab->fabric.ports.at[scene->outsider].peer;

	reload(scene, scene->partition.text, "");
	lab_connect(lab, scene->member, outside);
	lab_connect(lab, scene->outsider, inside);
	run_until_active(scene, scene->member);
	assert_true(is_confined(lab, scene->member, 0x800a, false));
	run_until_active(scene, scene->outsider);
	assert_true(is_confined(lab, scene->outsider, 0x800a, true));
	testbed_settle(scene->bed);
}

static void keys_keep_their_index_through_reloads_and_restarts(void **state)
{
	const char *early = "[partition early]\npkey = 0x1\nfull = all\n";
	struct scene *scene = *state;
	struct lab *lab = scene->bed->lab;

	reload(scene, early, scene->partition.text);
	assert_int_equal(index_of(lab, scene->member, 0x800a), 2);
	reload(scene, scene->partition.text, "");
	assert_int_equal(index_of(lab, scene->member, 0x8001), NONE);
	assert_int_equal(index_of(lab, scene->member, 0x800a), 2);

	manager_kill(scene->manager);
	lab_host_wipe_disk(scene->manager->host);
	testbed_start(scene->bed, "host0", scene->partition.text);
	lab_run(lab, MINUTE); /* for the leases, since the secret is lost too */
	testbed_settle(scene->bed);
	assert_int_equal(index_of(lab, scene->member, 0x800a), 2);
	assert_true(is_confined(lab, scene->member, 0x800a, true));
}

#define CLASSES "[class a]\nsl = 1\nshare = "

static void a_reload_writes_only_what_changed(void **state)
{
	struct scene *scene = *state;
	struct lab *lab = scene->bed->lab;
	struct label wider = text_label("%slimited = 0x%" PRIx64 "\n", scene->partition.text,
					lab_port_guid(lab, scene->outsider));
	unsigned ports = lab->fabric.switches.count;

	for (uint32_t port = 0; port < lab->fabric.ports.count; port++)
		ports += lab->fabric.ports.at[port].peer != NONE;

	reload(scene, scene->partition.text, CLASSES "25%");
	assert_int_equal(reload(scene, scene->partition.text, CLASSES "25%"), 0);

	/* One block on the host, and one on its switch port. */
	assert_int_equal(reload(scene, wider.text, CLASSES "25%"), 2);
	assert_true(is_confined(lab, scene->outsider, 0x000a, true));

	/* The low-priority table of each port, and nothing else. */
	assert_int_equal(reload(scene, wider.text, CLASSES "50%"), ports);
	assert_int_equal(lab->stats.port_writes + lab->stats.lft_writes, 0);
}

static void each_port_gets_tables_that_fit_it(void **state)
{
	struct scene *scene = *state;
	struct lab *lab = scene->bed->lab;
	uint8_t data[LAB_SMP_DATA_SIZE];

	lab->nodes[lab->fabric.ports.at[scene->member].node].hardware.vls = vls_code(2);
	reload(scene, "[class a]\nsl = 1\nshare = 50%\n", "[class b]\nsl = 2\npriority = strict\n");
	assert_int_equal(lab_read(lab, scene->outsider, UMAD_SM_ATTR_SLVL_TABLE, 0, data), 0);
	assert_memory_equal(data, "\x01\x20\0\0\0\0\0\0", 8);
	assert_int_equal(lab_read(lab, scene->member, UMAD_SM_ATTR_SLVL_TABLE, 0, data), 0);
	assert_memory_equal(data, "\x00\x10\0\0\0\0\0\0", 8);
	assert_int_equal(lab->ports[scene->member].set.vl_high_limit, 64);
	assert_mentions(buffer_text(&scene->manager->host->log),
			"classes default and a must share a lane");
}

static void opening_the_fabric_lifts_enforcement(void **state)
{
	struct scene *scene = *state;
	struct lab *lab = scene->bed->lab;
	uint32_t peer = lab->fabric.ports.at[scene->member].peer;

	reload(scene, scene->partition.text, "");
	reload(scene, "[partition default]\nfull = all\n", "");
	reload(scene, "", "");
	assert_int_equal(index_of(lab, scene->member, 0xffff), 0);
	assert_int_equal(index_of(lab, scene->member, 0x800a), NONE);
	assert_int_equal(lab->ports[peer].set.enforcement & ENFORCE_BOTH_WAYS, 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_scene, clear_scene)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(keys_are_in_place_before_a_link_is_active),
		TEST(membership_follows_the_cable),
		TEST(keys_keep_their_index_through_reloads_and_restarts),
		TEST(a_reload_writes_only_what_changed),
		TEST(each_port_gets_tables_that_fit_it),
		TEST(opening_the_fabric_lifts_enforcement),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
