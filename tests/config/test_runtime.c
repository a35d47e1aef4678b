/* Partitions that are added at run time, and the guard against a file that has lost its own. */
#include <errno.h>

#include "sm/config/runtime.h"
#include "tests/config/scratch.h"

#define FILE_A "[partition a]\npkey = 0xa\nfull = 0x11\n"
#define OPEN "[partition default]\nfull = all\n"

static struct buffer logged;
static int disk_error;
static struct config *running;
static struct error error;

static int load(UNUSED struct env *env, const char *name, struct buffer *content)
{
	return file_read(name, 1 << 20, content);
}

static int save(UNUSED struct env *env, const char *name, const struct buffer *content)
{
	return disk_error ? disk_error : file_replace(name, content->data, content->length);
}

static int move(UNUSED struct env *env, const char *from, const char *to)
{
	return rename(from, to) ? errno : 0;
}

static void log_line(UNUSED struct env *env, UNUSED int level, const char *line)
{
	buffer_puts(&logged, line);
}

static const struct env_ops ops = { .load = load, .save = save, .rename = move, .log = log_line };
static struct env env = { .ops = &ops };
static const struct config_source source = { .path = "ibsmd.conf", .optional = true };

static bool adopt(struct config *config)
{
	if (config) {
		config_free(running);
		running = config;
	}
	return config;
}

/* NULL removes the file. */
static bool reload(const char *text)
{
	if (text)
		write_file(source.path, text);
	else
		unlink(source.path);
	return adopt(config_assemble(&env, &source, running, CONFIG_FOR_USE, &error));
}

static bool restart(const char *text)
{
	config_free(running);
	running = NULL;
	return reload(text);
}

static int finish(void **state)
{
	config_free(running);
	running = NULL;
	disk_error = 0;
	buffer_free(&logged);
	return scratch_leave(state);
}

static bool apply(struct partition_edit edit, const char *member)
{
	edit.members = &member;
	edit.member_count = !!member;
	if (!adopt(config_edit_partitions(running, &edit, &error)))
		return false;
	assert_true(config_store_partitions(&env, running, &error));
	return true;
}

#define EDIT(member, ...) apply((struct partition_edit){ .action = __VA_ARGS__ }, member)

static void assert_keys(uint64_t guid, const char *expected)
{
	struct fabric fabric = { 0 };
	uint32_t port = fabric_port(&fabric, fabric_add_node(&fabric, NODE_ADAPTER, 1, 1), 1);
	uint16_t table[3] = { 0 };

	fabric_set_port_guid(&fabric, port, guid);
	partitions_fill_table(running->partitions, &fabric, port, false, table, ARRAY_SIZE(table),
			      NULL);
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
	assert_mentions(error.text, "ibsmd.conf: the file is missing");

	assert_true(restart(OPEN) && reload("") && restart(NULL));
	assert_keys(0x21, "ffff 0 0");
}

static void a_damaged_marker_counts_at_every_start(UNUSED void **state)
{
	assert_true(restart(FILE_A));
	write_file("isolation", "ibsm isolation 1\nno\n");
	assert_false(restart(""));
	assert_false(restart(""));
	assert_true(restart(OPEN) && restart(""));
}

static void a_preview_stores_nothing_and_a_full_disk_stops_nothing(UNUSED void **state)
{
	write_file(source.path, FILE_A);
	config_free(config_assemble(&env, &source, NULL, CONFIG_FOR_PREVIEW, &error));
	assert_true(restart(""));
	disk_error = ENOSPC;
	assert_true(reload(FILE_A));
	assert_mentions(buffer_text(&logged), "No space left");
	assert_false(reload(""));
	assert_false(config_store_partitions(&env, running, &error));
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

	const struct partition *job = partitions_by_name(running->partitions, "job");

	assert_true(job->run_time && job->ipoib && job->ipoib_mtu == MTU_4096 &&
		    job->members.count == 5);
	assert_true(EDIT("0x21", PARTITION_REMOVE_MEMBERS, "a") &&
		    EDIT("0x21", PARTITION_REMOVE_MEMBERS, "a"));
	assert_true(EDIT(NULL, PARTITION_REMOVE, "job") && restart(FILE_A));
	assert_keys(0x21, "7fff 0 0");
	assert_null(logged.data);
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
	assert_int_equal(running->partitions->partitions.count, 2);
}

static void a_key_never_passes_its_members_to_another_partition(UNUSED void **state)
{
	assert_true(restart(FILE_A));
	assert_true(EDIT("0x21", PARTITION_ADD, "job", .pkey = "0x7"));
	assert_true(EDIT("0x21", PARTITION_ADD_MEMBERS, "a"));
	assert_false(reload(FILE_A "[partition other]\npkey = 0x7\n"));
	assert_mentions(error.text, "[partition other] clashes with job");
	assert_true(reload("[partition b]\npkey = 0xa\n[partition job]\npkey = 0x7\n"));
	assert_mentions(buffer_text(&logged), "partition a, P_Key 0x000a, has left the file");
	assert_keys(0x21, "7fff 8007 0");
	assert_true(restart(FILE_A));
	assert_keys(0x21, "7fff 0 0");
}

static void a_damaged_store_admits_no_one(UNUSED void **state)
{
	struct buffer stored = { 0 };

	assert_true(restart(FILE_A) && EDIT("0x21", PARTITION_ADD_MEMBERS, "a"));
	assert_int_equal(load(&env, "partitions", &stored), 0);
	*strstr(stored.data, "21\n") = '3';
	write_file("partitions", stored.data);
	assert_true(restart(FILE_A));
	assert_mentions(buffer_text(&logged), "kept as partitions.damaged");
	assert_keys(0x31, "7fff 0 0");
	buffer_free(&stored);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, scratch_enter, finish)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(losing_the_partitions_is_refused),
		TEST(a_damaged_marker_counts_at_every_start),
		TEST(a_preview_stores_nothing_and_a_full_disk_stops_nothing),
		TEST(edits_last_through_reloads_and_restarts),
		TEST(edits_only_add_to_the_file),
		TEST(a_key_never_passes_its_members_to_another_partition),
		TEST(a_damaged_store_admits_no_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
