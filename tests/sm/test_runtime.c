/* Partitions that are added at run time, and the guard against a file that has lost its own. */
#include <errno.h>

#include "qos/partitions.h"
#include "tests/support/scratch.h"
#include "tests/support/testbed.h"

#define FILE_A "[partition a]\npkey = 0xa\nfull = 0x11\n"
#define OPEN "[partition default]\nfull = all\n"

static struct testbed *bed;
static struct testbed_manager *manager;
static struct error error;
static const struct config_source source = { .path = "ibsmd.conf", .optional = true };

static int begin(void **state)
{
	bed = testbed_create("fat2,radix=4", 1);
	manager = manager_at(bed, testbed_port(bed, "host0"));
	return scratch_enter(state);
}

static int finish(void **state)
{
	testbed_destroy(bed);
	return scratch_leave(state);
}

/* NULL removes the file. */
static void write_config(const char *text)
{
	if (text)
		write_file(source.path, text);
	else
		unlink(source.path);
}

static bool settled_if(bool accepted)
{
	if (accepted)
		testbed_settle(bed);
	return accepted;
}

static bool reload(const char *text)
{
	write_config(text);
	return settled_if(sm_reload_file(manager->sm, &source, &error));
}

static bool restart(const char *text)
{
	manager_kill(manager);
	write_config(text);
	return settled_if(manager_try_start(manager, config_load(&source, &error), &error));
}

static const struct partition_policy *policy(void)
{
	return manager->sm->config->partitions;
}

static const char *logged(void)
{
	return buffer_text(&manager->host->log);
}

static bool apply(struct partition_edit edit, const char *member)
{
	edit.members = &member;
	edit.member_count = !!member;
	return settled_if(sm_edit_partitions(manager->sm, &edit, &error));
}

#define EDIT(member, ...) apply((struct partition_edit){ .action = __VA_ARGS__ }, member)

static void assert_keys(uint64_t guid, const char *expected)
{
	struct fabric fabric = { 0 };
	uint32_t port = fabric_port(&fabric, fabric_add_node(&fabric, NODE_ADAPTER, 1, 1), 1);
	uint16_t table[3] = { 0 };

	fabric_set_port_guid(&fabric, port, guid);
	partitions_fill_table(policy(), &fabric, port, false, table, ARRAY_SIZE(table), NULL);
	assert_string_equal(text_label("%x %x %x", table[0], table[1], table[2]).text, expected);
	fabric_free(&fabric);
}

static void losing_the_partitions_is_refused(UNUSED void **state)
{
	assert_true(restart(NULL) && reload(NULL) && reload(FILE_A));
	assert_false(reload(NULL));
	assert_mentions(error.text, "No such file");
	assert_false(reload("[manager]\n"));
	assert_mentions(error.text, "write [partition default] with full = all");
	assert_keys(0x21, "7fff 0 0");
	assert_false(restart(""));
	assert_false(restart(NULL));
	assert_mentions(error.text, "the file is missing");

	assert_true(restart(OPEN) && reload("") && restart(NULL));
	assert_keys(0x21, "ffff 0 0");
}

static void a_damaged_marker_counts_at_every_start(UNUSED void **state)
{
	assert_true(restart(FILE_A));
	manager_kill(manager);
	buffer_truncate(lab_host_file(manager->host, "isolation"), 0);
	buffer_puts(lab_host_file(manager->host, "isolation"), "ibsm isolation 1\nno\n");
	assert_false(restart(""));
	assert_false(restart(""));
	assert_true(restart(OPEN) && restart(""));
}

static void a_marker_that_0_1_0_set_aside_still_counts(UNUSED void **state)
{
	struct env *env = &manager->host->env;

	env->ops->save(env, "isolation.damaged", &(struct buffer){ 0 });
	assert_false(restart(""));
	assert_true(restart(OPEN) && restart(""));
}

static void a_preview_stores_nothing_and_a_full_disk_stops_nothing(UNUSED void **state)
{
	assert_true(restart(""));
	write_config(FILE_A);
	config_free(sm_draft_reload(manager->sm, &source, &error));
	testbed_settle(bed);
	assert_true(restart(""));
	manager->host->disk_error = ENOSPC;
	assert_true(reload(FILE_A));
	assert_mentions(logged(), "No space left");
	assert_false(reload(""));
}

static void edits_last_through_reloads_and_restarts(UNUSED void **state)
{
	assert_true(restart(FILE_A));
	assert_true(EDIT("0x21", PARTITION_ADD, "job", .ipoib_mtu = "4096", .index0 = true));
	assert_true(EDIT("0x21", PARTITION_ADD, "job", .ipoib_mtu = "4096", .index0 = true));
	assert_true(EDIT("0x21", PARTITION_ADD_MEMBERS, "0x800a", .membership = MEMBER_LIMITED));
	assert_true(EDIT("0x100/1-4", PARTITION_ADD_MEMBERS, "JOB"));
	assert_true(reload(FILE_A) && restart(FILE_A));
	assert_keys(0x21, "8001 7fff a");

	const struct partition *job = partitions_by_name(policy(), "job");

	assert_true(job->run_time && job->ipoib && job->ipoib_mtu == MTU_4096 &&
		    job->members.count == 5);
	assert_true(EDIT("0x21", PARTITION_REMOVE_MEMBERS, "a") &&
		    EDIT("0x21", PARTITION_REMOVE_MEMBERS, "a"));
	assert_true(EDIT(NULL, PARTITION_REMOVE, "job") && restart(FILE_A));
	assert_keys(0x21, "7fff 0 0");
	assert_null(strstr(logged(), "error"));
}

static void edits_only_add_to_the_file(UNUSED void **state)
{
	assert_true(restart(FILE_A));
	assert_true(EDIT("0x11", PARTITION_ADD_MEMBERS, "a", .membership = MEMBER_LIMITED));
	assert_keys(0x11, "7fff 800a 0");
	assert_true(EDIT("0x11", PARTITION_REMOVE_MEMBERS, "a"));
	assert_false(EDIT("0x11", PARTITION_REMOVE_MEMBERS, "a"));
	assert_mentions(error.text, "by the configuration file");
	assert_false(EDIT(NULL, PARTITION_REMOVE, "a"));
	assert_false(EDIT(NULL, PARTITION_REMOVE, "default"));
	assert_false(EDIT(NULL, PARTITION_ADD, "a"));
	assert_false(EDIT(NULL, PARTITION_ADD, "b", .pkey = "0xa"));
	assert_false(EDIT(NULL, PARTITION_ADD, "b\nfull all"));
	assert_false(EDIT("\"node\"/1", PARTITION_ADD, "b"));
	assert_false(EDIT("0x21", PARTITION_ADD_MEMBERS, "b"));
	assert_int_equal(policy()->partitions.count, 2);
}

static void a_key_never_passes_its_members_to_another_partition(UNUSED void **state)
{
	assert_true(restart(FILE_A));
	assert_true(EDIT("0x21", PARTITION_ADD, "job", .pkey = "0x7"));
	assert_true(EDIT("0x21", PARTITION_ADD_MEMBERS, "a"));
	assert_false(reload(FILE_A "[partition other]\npkey = 0x7\n"));
	assert_mentions(error.text, "[partition other] clashes with job");
	assert_true(reload("[partition b]\npkey = 0xa\n[partition job]\npkey = 0x7\n"));
	assert_mentions(logged(), "partition a, P_Key 0x000a, has left the file");
	assert_keys(0x21, "7fff 8007 0");
	assert_true(restart(FILE_A));
	assert_keys(0x21, "7fff 0 0");
}

static void a_damaged_store_admits_no_one(UNUSED void **state)
{
	assert_true(restart(FILE_A) && EDIT("0x21", PARTITION_ADD_MEMBERS, "a"));
	*strstr(lab_host_file(manager->host, "partitions")->data, "21 ") = '3';
	assert_true(restart(FILE_A));
	assert_mentions(logged(), "state file partitions is damaged");
	assert_keys(0x31, "7fff 0 0");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, begin, finish)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(losing_the_partitions_is_refused),
		TEST(a_damaged_marker_counts_at_every_start),
		TEST(a_marker_that_0_1_0_set_aside_still_counts),
		TEST(a_preview_stores_nothing_and_a_full_disk_stops_nothing),
		TEST(edits_last_through_reloads_and_restarts),
		TEST(edits_only_add_to_the_file),
		TEST(a_key_never_passes_its_members_to_another_partition),
		TEST(a_damaged_store_admits_no_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
