/*
 * Files as each release stored them. They must open whole in every later one, so these texts never
 * change: a new format version adds another.
 */
#include "qos/partitions.h"
#include "sm/state/documents.h"
#include "sm/state/frame.h"
#include "sm/state/isolation.h"
#include "tests/support/testbed.h"
#include "tests/support/unit.h"
#include "util/lines.h"

static const char lids_version_1[] = "ibsm lids 1\n"
				     "0x0200c90300000024 77 0\n"
				     "0x0200c9030000000d 300 1\n"
				     "checksum 1b63633183d552eb\n";

static const char keys_version_1[] =
	"ibsm keys 1\n"
	"secret 0x0001020304050607 0x08090a0b0c0d0e0f 0x1011121314151617 0x18191a1b1c1d1e1f\n"
	"checksum b059ef3abb93a3d9\n";

/* What that secret gives host3. Ports keep keys across an upgrade, so this is a format too. */
#define HOST3_KEY UINT64_C(0x7111c822f5334dc6)

/* The state folder of ibsmd 0.1.0, after it had run fat2,radix=4 with FILE_0_1_0 and three keys. */
static const struct {
	const char *name, *content;
} folder_0_1_0[] = {
	{ "lids", "ibsm lids 1\n"
		  "0x0200c90300000020 1 0\n"
		  "0x0200c90300000001 2 1\n"
		  "0x0200c90300000024 4 0\n"
		  "0x0200c90300000028 5 0\n"
		  "0x0200c9030000002c 6 0\n"
		  "0x0200c90300000030 7 0\n"
		  "0x0200c90300000034 8 0\n"
		  "0x0200c90300000005 10 1\n"
		  "0x0200c90300000009 12 1\n"
		  "0x0200c90300000011 14 1\n"
		  "0x0200c90300000015 16 1\n"
		  "0x0200c90300000019 18 1\n"
		  "0x0200c9030000001d 20 1\n"
		  "0x0200c9030000000d 300 1\n"
		  "checksum 25e986ebfba9c391\n" },
	{ "keys",
	  "ibsm keys 1\n"
	  "secret 0x0001020304050607 0x08090a0b0c0d0e0f 0x1011121314151617 0x18191a1b1c1d1e1f\n"
	  "secret 0xffeeddccbbaa9988 0x7766554433221100 0xf0e1d2c3b4a59687 0x78695a4b3c2d1e0f\n"
	  "fixed 0x0000000000001234 0x0000000000000000 0x0000000000000000 0x0000000000000000\n"
	  "checksum ab723cc3528d8fe5\n" },
	{ "partitions", "ibsm partitions 1\n"
			"additions storage 0x0010\n"
			"both 0x0200c9030000000d\n"
			"partition job 0x0042 4096 100G yes yes\n"
			"full 0x0200c9030000000d\n"
			"limited 0x0200c90300000024/1\n"
			"partition bare 0x0001 2048 10G no no\n"
			"checksum 7a50338396f0c4d3\n" },
	{ "isolation", "ibsm isolation 1\n"
		       "yes\n"
		       "checksum 8862faa8b6f07d3e\n" },
	{ "drains",
	  "ibsm drains 1\n"
	  "1798524964443259\t0x0200c90300000024\t3\tleaf1\t0x0200c90300000030\t2\tspine0\n"
	  "1798524964483041\t0x0200c90300000030\t0\tspine0\t0x0000000000000000\t0\t\n"
	  "checksum 159c194c8dc0987c\n" },
};

#define FILE_0_1_0                                                \
	"[subnet]\nlmc = 1\n[partition default]\nlimited = all\n" \
	"[partition storage]\npkey = 0x10\nfull = 0x0200c90300000005\n"

static struct testbed_manager *machine_with(struct testbed *bed, const char *name,
					    const char *content)
{
	struct testbed_manager *manager = manager_at(bed, testbed_port(bed, "host0"));
	struct env *env = &manager->host->env;
	struct buffer file = { 0 };

	buffer_puts(&file, content);
	assert_int_equal(env->ops->save(env, name, &file), 0);
	buffer_free(&file);
	return manager;
}

static void leases_of_version_1_are_honoured(UNUSED void **state)
{
	struct testbed *bed = testbed_create("fat2,radix=4", 1);
	struct testbed_manager *manager = machine_with(bed, "lids", lids_version_1);

	testbed_start(bed, "host0", "[subnet]\nlmc = 1\n");
	testbed_settle(bed);
	assert_int_equal(lab_lid(bed->lab, testbed_port(bed, "host3")), 300);
	assert_int_equal(lab_lid(bed->lab, testbed_port(bed, "leaf1")), 77);
	assert_null(lab_host_file(manager->host, "lids.damaged"));
	testbed_destroy(bed);
}

static void a_key_of_version_1_opens_its_port(UNUSED void **state)
{
	struct testbed *bed = testbed_create("fat2,radix=4", 1);
	struct testbed_manager *manager = machine_with(bed, "keys", keys_version_1);
	struct lab_settings *port = &bed->lab->ports[testbed_port(bed, "host3")].set;

	port->m_key = HOST3_KEY;
	port->protection = 1;
	testbed_start(bed, "host0", "");
	testbed_settle(bed);
	assert_int_equal(port->m_key, 0);
	assert_int_equal(bed->lab->stats.m_key_refusals, 0);
	assert_null(lab_host_file(manager->host, "keys.damaged"));
	testbed_destroy(bed);
}

/* Ports keep their keys across an upgrade. These are the ones that 0.1.0 derived. */
static void m_keys_are_derived_as_ever(UNUSED void **state)
{
	static const struct {
		const char *port;
		uint64_t key;
	} pins[] = {
		{ "host0", UINT64_C(0xa2f64e35c650db4a) },
		{ "host3", HOST3_KEY },
		{ "leaf1", UINT64_C(0xde4164d0d2c86e18) },
	};
	struct testbed *bed = testbed_create("fat2,radix=4", 1);
	struct error error;
	struct config *config = config_parse("", "ibsmd.conf", &error);
	struct m_key_source *source = vec_add(&config->m_keys);

	for (unsigned i = 0; i < SECRET_SIZE; i++)
		source->secret[i] = i;
	manager_start(manager_at(bed, testbed_port(bed, "host0")), config);
	testbed_settle(bed);
	for (size_t i = 0; i < ARRAY_SIZE(pins); i++)
		assert_int_equal(bed->lab->ports[testbed_port(bed, pins[i].port)].set.m_key,
				 pins[i].key);
	testbed_destroy(bed);
}

static struct testbed_manager *machine_with_folder_0_1_0(struct testbed *bed)
{
	struct testbed_manager *manager = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(folder_0_1_0); i++)
		manager = machine_with(bed, folder_0_1_0[i].name, folder_0_1_0[i].content);
	return manager;
}

/* What the files hold, in the lines of today, whichever version they have. */
static void format_folder(struct testbed_manager *manager, struct buffer *lines)
{
	struct error error;
	struct state *stored = state_open(&manager->host->env, state_documents, &error);

	assert_non_null(stored);
	for (const struct state_document *const *each = state_documents; *each; each++) {
		assert_null(state_damage(stored, *each));
		(*each)->format(state_value(stored, *each), lines);
	}
	state_close(stored);
}

static void each_file_of_0_1_0_opens_whole(UNUSED void **state)
{
	static const char partitions[] = "member storage 0x0010 0x0200c9030000000d both\n"
					 "partition job 0x0042 4096 100G yes yes\n"
					 "member job 0x0042 0x0200c9030000000d full\n"
					 "member job 0x0042 0x0200c90300000024/1 limited\n"
					 "partition bare 0x0001 2048 10G no no\n";
	struct testbed *bed = testbed_create("fat2,radix=4", 1);
	struct buffer lines = { 0 }, expected = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(folder_0_1_0); i++) {
		const char *body = strchr(folder_0_1_0[i].content, '\n') + 1;

		if (strcmp(folder_0_1_0[i].name, "partitions") != 0)
			buffer_add(&expected, body, strstr(body, "checksum") - body);
		else
			buffer_puts(&expected, partitions);
	}
	format_folder(machine_with_folder_0_1_0(bed), &lines);
	assert_string_equal(lines.data, expected.data);
	buffer_free(&lines);
	buffer_free(&expected);
	testbed_destroy(bed);
}

static void the_folder_of_0_1_0_comes_into_force(UNUSED void **state)
{
	struct testbed *bed = testbed_create("fat2,radix=4", 1);
	struct testbed_manager *manager = machine_with_folder_0_1_0(bed);
	uint32_t host2 = testbed_port(bed, "host2"), host3 = testbed_port(bed, "host3");
	struct buffer before = { 0 }, after = { 0 }, lost = { 0 };

	format_folder(manager, &before);

	/* The second secret gave it this. */
	bed->lab->ports[host3].set.m_key = UINT64_C(0xf242475c0b731ae8);
	bed->lab->ports[host3].set.protection = 1;
	bed->allow = LAB_ALLOW_HELD_LINKS; /* drained ones are not brought up */
	testbed_start(bed, "host0", FILE_0_1_0);
	testbed_settle(bed);

	const struct sm *sm = manager->sm;
	const struct partition *job = partitions_by_name(sm->config->partitions, "job");

	assert_string_equal(sm->alarm.text, "");
	assert_int_equal(lab_lid(bed->lab, host3), 300);
	/* Its partitions isolate, so it now has a secret of its own in force. */
	assert_int_equal(bed->lab->ports[host3].set.protection, 2);
	assert_non_null(lab_host_file(manager->host, "secret"));
	assert_int_equal(lab_pkey(bed->lab, host3, 0), 0x8042);
	assert_int_equal(lab_pkey(bed->lab, host2, 0), 0x0042);
	assert_int_equal(job->ipoib_mtu, MTU_4096);
	assert_false(partitions_by_name(sm->config->partitions, "bare")->ipoib);
	assert_int_equal(drains_count(sm_drains(sm)), 2);
	assert_int_equal(lab_route(bed->lab, testbed_node(bed, "leaf0"), 300), 4);
	assert_null(lab_host_file(manager->host, "partitions.damaged"));

	/* The shared files have been written again, in version 2, and have lost nothing. */
	assert_memory_equal(lab_host_file(manager->host, "partitions")->data, "ibsm partitions 2",
			    17);
	format_folder(manager, &after);
	lines_subtract(before.data, after.data, &lost);
	assert_string_equal(buffer_text(&lost), "");
	buffer_free(&before);
	buffer_free(&after);
	testbed_destroy(bed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(leases_of_version_1_are_honoured),
		cmocka_unit_test(a_key_of_version_1_opens_its_port),
		cmocka_unit_test(m_keys_are_derived_as_ever),
		cmocka_unit_test(each_file_of_0_1_0_opens_whole),
		cmocka_unit_test(the_folder_of_0_1_0_comes_into_force),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
