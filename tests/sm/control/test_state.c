/* Stored files that are unreadable, damaged or cannot be saved, and reloads that are refused. */
#include <errno.h>

#include "sm/state/documents.h"
#include "sm/state/frame.h"
#include "tests/support/control_fixture.h"

#define OPEN "[partition default]\nfull = all\n"

/* leaf0 to leaf3, each with hosts on ports 1 and 2, and spine0 and spine1 on 3 and 4. */
#define TREE "fat2,radix=4"
#define CLOSED "[partition default]\nlimited = all\n"
#define STORAGE CLOSED "[partition storage]\npkey = 0x10\n"
#define HOST2 "0x0200c90300000009"
#define HOST3 "0x0200c9030000000d"

static const char *const file_names[] = { "lids", "keys", "partitions", "isolation", "drains" };

static struct testbed *bed_of(const struct control_fixture *fixture)
{
	return fixture->manager->bed;
}

static struct buffer *file_of(const struct control_fixture *fixture, const char *name)
{
	return lab_host_file(fixture->manager->host, name);
}

static void put_file(struct control_fixture *fixture, const char *name, const char *text)
{
	struct env *env = &fixture->manager->host->env;
	struct buffer file = { 0 };

	buffer_puts(&file, text);
	assert_int_equal(env->ops->save(env, name, &file), 0);
	buffer_free(&file);
}

/* The name and content of each file but those that merely take notes, as a string to free(). */
static char *disk_image(const struct control_fixture *fixture)
{
	struct buffer image = { 0 };

	buffer_puts(&image, "");
	vec_foreach(file, &fixture->manager->host->disk)
		if (strcmp(file->name, "events") != 0 && strcmp(file->name, "roster") != 0)
			buffer_printf(&image, "%s:\n%s", file->name, buffer_text(&file->content));
	return image.data;
}

static void assert_disk_is(const struct control_fixture *fixture, char *image)
{
	char *now = disk_image(fixture);

	assert_string_equal(now, image);
	free(now);
	free(image);
}

static struct label keys_at(const struct control_fixture *fixture, const char *name)
{
	const struct lab *lab = bed_of(fixture)->lab;
	uint32_t port = testbed_port(bed_of(fixture), name);

	return text_label("%x %x %x %x", lab_pkey(lab, port, 0), lab_pkey(lab, port, 1),
			  lab_pkey(lab, port, 2), lab_pkey(lab, port, 3));
}

#define assert_keys(fixture, port, expected) \
	assert_string_equal(keys_at(fixture, port).text, expected)

static struct config *config_with_key(const char *text, uint64_t key)
{
	struct error error;
	struct config *config = config_parse(text, "ibsmd.conf", &error);

	put_be64(vec_add(&config->m_keys)->secret, key);
	return config;
}

static uint64_t m_key_at(const struct control_fixture *fixture, const char *port)
{
	return bed_of(fixture)->lab->ports[testbed_port(bed_of(fixture), port)].set.m_key;
}

/* A manager that has written each of those files. host2 and host3 are tenants. */
static struct control_fixture *busy_desk(void)
{
	struct control_fixture *fixture = fixture_on(TREE, STORAGE);

	assert_true(sm_reload(fixture->manager->sm, config_with_key(STORAGE, 1)));
	testbed_settle(bed_of(fixture));
	fixture_ask(fixture, "reload");
	fixture_ask(fixture, "partition add job --pkey 0x42 " HOST2 " " HOST3);
	fixture_ask(fixture, "member add storage " HOST2);
	fixture_ask(fixture, "drain leaf1 3");
	assert_keys(fixture, "host2", "7fff 8042 8010 0");
	for (size_t i = 0; i < ARRAY_SIZE(file_names); i++)
		assert_non_null(file_of(fixture, file_names[i]));
	return fixture;
}

static void assert_alarm(struct control_fixture *fixture, const char *text)
{
	assert_has(fixture_ask(fixture, "status"), text);
	assert_has(fixture_ask(fixture, "events --last 500"), text);
	assert_has(fixture_ask(fixture, "metrics"), "ibsm_alarm 1\n");
	fixture_refusal(fixture, "health --check");
	assert_has(buffer_text(&fixture->manager->host->log),
		   text_label("warning: alarm: %s", text).text);
}

static void assert_no_alarm(struct control_fixture *fixture)
{
	assert_string_equal(fixture->manager->sm->alarm.text, "");
	assert_has(fixture_ask(fixture, "metrics"), "ibsm_alarm 0\n");
}

static const char *refusal_of_start(struct control_fixture *fixture)
{
	static struct error error;

	manager_kill(fixture->manager);
	assert_false(
		manager_try_start(fixture->manager, config_load(&fixture->source, &error), &error));
	return error.text;
}

static const struct env_ops *lab_ops;
static const char *unreadable_name;
static int unreadable_errno;

static int load_but_one(struct env *env, const char *name, struct buffer *content)
{
	return strcmp(name, unreadable_name) ? lab_ops->load(env, name, content) : unreadable_errno;
}

static void an_unreadable_file_refuses_the_start(UNUSED void **state)
{
	static const int causes[] = { EACCES, EISDIR, EIO, EFBIG };
	struct control_fixture *fixture = busy_desk();
	struct env *env = &fixture->manager->host->env;
	struct env_ops ops = *env->ops;
	char *image = disk_image(fixture);

	lab_ops = env->ops;
	ops.load = load_but_one;
	env->ops = &ops;
	for (size_t file = 0; file < ARRAY_SIZE(file_names); file++) {
		for (size_t cause = 0; cause < ARRAY_SIZE(causes); cause++) {
			unreadable_name = file_names[file];
			unreadable_errno = causes[cause];
			assert_has(refusal_of_start(fixture),
				   text_label("state file %s cannot be read: %s", unreadable_name,
					      strerror(unreadable_errno))
					   .text);
		}
	}
	env->ops = lab_ops;
	assert_disk_is(fixture, image);
	fixture_restart(fixture);
	assert_keys(fixture, "host2", "7fff 8042 8010 0");
	fixture_close(fixture);
}

static void a_later_version_refuses_the_start(UNUSED void **state)
{
	struct control_fixture *fixture = busy_desk();

	for (size_t i = 0; i < ARRAY_SIZE(file_names); i++) {
		char *version = strchr(file_of(fixture, file_names[i])->data, '\n') - 1;
		char ours = *version;

		*version = '9';

		char *image = disk_image(fixture);

		assert_has(refusal_of_start(fixture), "format version 9");
		assert_has(refusal_of_start(fixture), file_names[i]);
		assert_disk_is(fixture, image);
		*version = ours;
	}
	fixture_close(fixture);
}

enum harm {
	CUT_SHORT,
	ALTERED,
	EMPTIED,
	BAD_LINE, /* under a good checksum */
	OTHER_FILE,
	HARM_COUNT
};

static void do_harm(struct control_fixture *fixture, const char *name, enum harm harm)
{
	struct buffer *file = file_of(fixture, name), body = { 0 };
	struct error error;
	unsigned version = state_document_named(name)->version;

	assert_int_equal(frame_unwrap(name, &version, file, &(size_t){ 0 }, &body, &error),
			 FRAME_WHOLE);
	if (harm == CUT_SHORT) {
		buffer_truncate(file, file->length - 4);
	} else if (harm == ALTERED) {
		strstr(file->data, "\nchecksum")[-1] ^= 1;
	} else {
		buffer_truncate(file, 0);
		if (harm == BAD_LINE)
			buffer_puts(&body, "who knows\n");
		if (harm != EMPTIED)
			frame_wrap(harm == BAD_LINE ? name : "other", version, &body, file);
	}
	buffer_free(&body);
}

/* Without the stamps, which differ each time a lease is written down. A string to free(). */
static char *leases_of(const struct control_fixture *fixture)
{
	struct buffer leases = { 0 };

	for (const char *at = file_of(fixture, "lids")->data; (at = strstr(at, " 0x")); at++)
		buffer_add(&leases, at, strcspn(at, "\n"));
	return leases.data;
}

static void assert_leases_are(const struct control_fixture *fixture, char *expected)
{
	char *leases = leases_of(fixture);

	assert_string_equal(leases, expected);
	free(leases);
	free(expected);
}

static void files_that_the_manager_can_fill_again_are_replaced(UNUSED void **state)
{
	static const char *const names[] = { "lids", "keys", "isolation" };

	for (unsigned i = 0; i < ARRAY_SIZE(names) * HARM_COUNT; i++) {
		const char *name = names[i / HARM_COUNT];
		struct control_fixture *fixture = busy_desk();
		char *leases = leases_of(fixture);

		do_harm(fixture, name, i % HARM_COUNT);

		char *damaged = xstrdup(buffer_text(file_of(fixture, name)));

		fixture_restart(fixture);
		assert_has(fixture_ask(fixture, "events"),
			   text_label("state file %s is damaged", name).text);
		assert_string_equal(
			buffer_text(file_of(fixture, text_label("%s.damaged", name).text)),
			damaged);
		assert_leases_are(fixture, leases);
		fixture_restart(fixture);
		assert_lacks(fixture_ask(fixture, "events"), "damaged");
		assert_no_alarm(fixture);
		free(damaged);
		fixture_close(fixture);
	}
}

static void an_altered_lease_is_not_honoured(UNUSED void **state)
{
	struct control_fixture *fixture = fixture_open(fixture_testbed(TREE), "host0", "");

	manager_kill(fixture->manager);
	put_file(fixture, "lids", "ibsm lids 1\n" HOST3 " 300 0\nchecksum 0000000000000000\n");
	fixture_restart(fixture);
	assert_int_not_equal(lab_lid(bed_of(fixture)->lab, testbed_port(bed_of(fixture), "host3")),
			     300);
	fixture_close(fixture);
}

static void assert_tenants_are_whole(struct control_fixture *fixture)
{
	assert_keys(fixture, "host2", "7fff 8042 8010 0");
	assert_keys(fixture, "leaf1:1", "7fff 8042 8010 0");
	assert_keys(fixture, "host3", "7fff 8042 0 0");
	assert_keys(fixture, "host4", "7fff 0 0 0");
	assert_true(bed_of(fixture)
			    ->lab->ports[testbed_port(bed_of(fixture), "leaf1:1")]
			    .set.enforcement);
	fixture_ask(fixture, "path host2 host3 --pkey 0x42");
	assert_has(fixture_ask(fixture, "multicast"), "ff12:401b:8042:");
}

static void ports_keep_their_keys_while_partitions_is_damaged(UNUSED void **state)
{
	for (enum harm harm = 0; harm < HARM_COUNT; harm++) {
		struct control_fixture *fixture = busy_desk();

		do_harm(fixture, "partitions", harm);

		char *image = disk_image(fixture);

		for (int restarts = 0; restarts < 2; restarts++) {
			fixture_restart(fixture);
			fixture_ask(fixture, "reload");
			fixture_ask(fixture, "sweep");
			assert_alarm(fixture, "state file partitions is damaged");
			assert_tenants_are_whole(fixture);
		}
		assert_has(fixture_refusal(fixture, "partition add other"), "discard partitions");
		fixture_write_config(fixture,
				     STORAGE "[partition other]\npkey = 0x42\nfull = all\n");
		assert_has(fixture_refusal(fixture, "reload"), "discard partitions");
		assert_has(fixture_refusal(fixture, "reload --dry-run"), "discard partitions");
		assert_disk_is(fixture, image);
		fixture_close(fixture);
	}
}

static void switches_keep_enforcing_though_the_file_has_no_partition(UNUSED void **state)
{
	struct control_fixture *fixture = fixture_on(TREE, OPEN);
	struct testbed *bed = bed_of(fixture);

	fixture_ask(fixture, "partition add job --pkey 0x42 " HOST2);
	fixture_write_config(fixture, "");
	do_harm(fixture, "partitions", CUT_SHORT);
	fixture_restart(fixture);
	assert_keys(fixture, "leaf1:1", "ffff 8042 0 0");
	assert_true(bed->lab->ports[testbed_port(bed, "leaf2:1")].set.enforcement);
	fixture_close(fixture);
}

static void reboot(struct control_fixture *fixture, const char *node)
{
	lab_reboot(bed_of(fixture)->lab, testbed_node(bed_of(fixture), node), SECOND);
	lab_run(bed_of(fixture)->lab, 2 * SECOND);
}

static void a_tenant_key_stays_at_index_0(UNUSED void **state)
{
	struct control_fixture *fixture = fixture_on(TREE, CLOSED);
	struct testbed *bed = bed_of(fixture);

	lab_power(bed->lab, testbed_node(bed, "host2"), false);
	testbed_settle(bed);
	fixture_ask(fixture, "partition add job --pkey 0x42 --index0 " HOST2);
	lab_power(bed->lab, testbed_node(bed, "host2"), true);
	lab_run(bed->lab, 5 * SECOND);
	assert_keys(fixture, "host2", "8042 7fff 0 0");
	do_harm(fixture, "partitions", CUT_SHORT);
	fixture_restart(fixture);
	reboot(fixture, "host2");
	testbed_settle(bed);
	assert_keys(fixture, "host2", "8042 7fff 0 0");
	fixture_close(fixture);
}

static void a_port_that_reboots_meanwhile_gains_nothing(UNUSED void **state)
{
	struct control_fixture *fixture = busy_desk();
	struct testbed *bed = bed_of(fixture);

	/* One reboots unseen, and one gives itself a tenant's key. */
	manager_kill(fixture->manager);
	do_harm(fixture, "partitions", CUT_SHORT);
	reboot(fixture, "host5");
	assert_keys(fixture, "host5", "ffff 0 0 0");
	bed->lab->ports[testbed_port(bed, "host6")].set.pkeys[1] = 0x8042;
	fixture_restart(fixture);
	assert_keys(fixture, "host5", "7fff 0 0 0");
	assert_keys(fixture, "leaf2:2", "7fff 0 0 0");
	assert_keys(fixture, "leaf3:1", "7fff 0 0 0");

	reboot(fixture, "host4");
	reboot(fixture, "host2");
	testbed_settle(bed);
	assert_tenants_are_whole(fixture);
	bed->allow = LAB_ALLOW_HELD_LINKS; /* its drained cable is not brought up again */
	reboot(fixture, "leaf1");
	testbed_settle(bed);
	assert_tenants_are_whole(fixture);
	fixture_close(fixture);
}

static void one_command_gives_the_damaged_partitions_up(UNUSED void **state)
{
	struct control_fixture *fixture = busy_desk();

	assert_has(fixture_refusal(fixture, "discard partitions"), "not damaged");
	assert_has(fixture_refusal(fixture, "discard lids"), "can be discarded");
	do_harm(fixture, "partitions", CUT_SHORT);
	fixture_restart(fixture);

	char *damaged = xstrdup(file_of(fixture, "partitions")->data);

	fixture->manager->host->disk_error = ENOSPC;
	assert_has(fixture_refusal(fixture, "discard partitions"), "nothing has changed");
	fixture->manager->host->disk_error = 0;
	lab_run(bed_of(fixture)->lab, MINUTE);
	assert_string_equal(file_of(fixture, "partitions")->data, damaged);
	assert_tenants_are_whole(fixture);

	fixture_ask(fixture, "discard partitions");
	assert_keys(fixture, "host2", "7fff 0 0 0");
	assert_keys(fixture, "leaf1:1", "7fff 0 0 0");
	assert_lacks(fixture_ask(fixture, "partitions"), "0x0042");
	assert_string_equal(file_of(fixture, "partitions.damaged")->data, damaged);
	assert_no_alarm(fixture);
	fixture_restart(fixture);
	assert_no_alarm(fixture);
	fixture_ask(fixture, "partition add job --pkey 0x42 " HOST2);
	free(damaged);
	fixture_close(fixture);
}

static void restored_files_are_taken_up(UNUSED void **state)
{
	struct control_fixture *fixture = busy_desk();
	char *partitions = xstrdup(file_of(fixture, "partitions")->data);
	char *drains = xstrdup(file_of(fixture, "drains")->data);

	do_harm(fixture, "partitions", EMPTIED);
	do_harm(fixture, "drains", EMPTIED);
	fixture_restart(fixture);
	put_file(fixture, "drains", drains);
	lab_run(bed_of(fixture)->lab, 10 * SECOND);
	assert_has(fixture_ask(fixture, "drains"), "leaf1 port 3|spine0 port 2|drained|");
	assert_alarm(fixture, "state file partitions is damaged");

	put_file(fixture, "partitions", partitions);
	fixture_ask(fixture, "reload");
	assert_no_alarm(fixture);
	assert_tenants_are_whole(fixture);
	assert_lacks(fixture_ask(fixture, "partitions"), "held-");
	fixture_ask(fixture, "member remove job " HOST3);
	assert_keys(fixture, "host3", "7fff 0 0 0");
	free(partitions);
	free(drains);
	fixture_close(fixture);
}

static void a_restored_file_is_checked_against_the_configuration(UNUSED void **state)
{
	struct control_fixture *fixture = busy_desk();
	char *partitions = xstrdup(file_of(fixture, "partitions")->data);

	do_harm(fixture, "partitions", EMPTIED);
	fixture_write_config(fixture, CLOSED "[partition job]\npkey = 0x43\n");
	fixture_restart(fixture);
	put_file(fixture, "partitions", partitions);
	lab_run(bed_of(fixture)->lab, 10 * SECOND);
	assert_has(fixture_ask(fixture, "events"), "[partition job] clashes");
	assert_tenants_are_whole(fixture);

	/* Without 'storage' the file must be saved again, and 'job' must not wait for that. */
	do_harm(fixture, "partitions", EMPTIED);
	fixture_write_config(fixture, CLOSED);
	fixture_restart(fixture);
	put_file(fixture, "partitions", partitions);
	fixture->manager->host->job_time = MINUTE;
	lab_run(bed_of(fixture)->lab, 4 * SECOND);
	assert_keys(fixture, "host2", "7fff 8042 0 0");
	free(partitions);
	fixture_close(fixture);
}

static void damaged_drains_drain_nothing(UNUSED void **state)
{
	for (enum harm harm = 0; harm < HARM_COUNT; harm++) {
		struct control_fixture *fixture = busy_desk();

		do_harm(fixture, "drains", harm);
		fixture_restart(fixture);
		fixture_restart(fixture);
		assert_has(fixture_ask(fixture, "drains"), "Nothing is drained");
		assert_alarm(fixture, "state file drains is damaged");
		assert_has(fixture_refusal(fixture, "drain leaf2 3"), "discard drains");
		fixture_ask(fixture, "discard drains");
		assert_no_alarm(fixture);
		assert_non_null(file_of(fixture, "drains.damaged"));
		fixture_ask(fixture, "drain leaf2 3");
		fixture_close(fixture);
	}
}

static void every_failed_save_is_retried_under_an_alarm(UNUSED void **state)
{
	struct testbed *bed = fixture_testbed(TREE);
	struct lab_host *host = manager_at(bed, testbed_port(bed, "host0"))->host;

	host->disk_error = EROFS;

	struct control_fixture *fixture = fixture_open(bed, "host0", CLOSED);

	assert_true(sm_reload(fixture->manager->sm, config_with_key(CLOSED, 1)));
	testbed_settle(bed);
	assert_has(fixture_refusal(fixture, "drain leaf1 3"), "nothing has changed");
	assert_has(fixture_refusal(fixture, "partition add job"), "nothing has changed");
	for (size_t i = 0; i < ARRAY_SIZE(file_names); i++)
		assert_alarm(
			fixture,
			text_label("cannot save state file %s: Read-only", file_names[i]).text);
	host->disk_error = 0;
	lab_run(bed->lab, 10 * SECOND);
	assert_no_alarm(fixture);
	for (size_t i = 0; i < ARRAY_SIZE(file_names); i++)
		assert_non_null(file_of(fixture, file_names[i]));
	assert_lacks(file_of(fixture, "partitions")->data, "job");
	fixture_write_config(fixture, "");
	assert_has(refusal_of_start(fixture), "partitions were in force");
	fixture_close(fixture);
}

static void a_clean_stop_saves_what_is_unsaved(UNUSED void **state)
{
	struct control_fixture *fixture = fixture_on(TREE, "");

	fixture->manager->host->disk_error = ENOSPC;
	fixture_write_config(fixture, CLOSED);
	fixture_ask(fixture, "reload");
	fixture->manager->host->disk_error = 0;
	manager_stop(fixture->manager);
	fixture_write_config(fixture, "");
	assert_has(refusal_of_start(fixture), "partitions were in force");
	fixture_close(fixture);
}

static void alarms_do_not_hide_each_other(UNUSED void **state)
{
	struct control_fixture *fixture = busy_desk();
	struct testbed *bed = bed_of(fixture);

	do_harm(fixture, "partitions", ALTERED);
	do_harm(fixture, "drains", ALTERED);
	fixture_restart(fixture);
	fixture_open(bed, "host7", STORAGE "[security]\nsm_key = 0x77\n");
	lab_run(bed->lab, MINUTE);
	assert_alarm(fixture, "state file partitions is damaged");
	assert_alarm(fixture, "state file drains is damaged");
	assert_alarm(fixture, "the manager at host7");
	assert_has(fixture_ask(fixture, "metrics"), "ibsm_alarms 3\n");
	fixture_ask(fixture, "discard drains");
	assert_has(fixture_ask(fixture, "metrics"), "ibsm_alarms 2\n");
	assert_lacks(fixture_ask(fixture, "events"), "alarm cleared");
	fixture_close(fixture);
}

/* A save on the loop would be on the disk at once, however long jobs take. */
static void a_secret_is_stored_by_a_job_before_it_is_used(UNUSED void **state)
{
	struct control_fixture *fixture = fixture_open(fixture_testbed(TREE), "host0", "");
	struct lab *lab = bed_of(fixture)->lab;

	/* With the leases stored, only the secret can hold the first round back. */
	testbed_settle(bed_of(fixture));
	manager_kill(fixture->manager);
	fixture->manager->host->job_time = 2 * SECOND;

	char *image = disk_image(fixture);

	manager_start(fixture->manager, config_with_key("", 1));
	lab_run(lab, SECOND);
	assert_disk_is(fixture, image);
	assert_int_equal(m_key_at(fixture, "leaf1"), 0);
	testbed_settle(bed_of(fixture));

	uint64_t first = m_key_at(fixture, "leaf1");

	assert_int_not_equal(first, 0);
	image = disk_image(fixture);
	assert_true(sm_reload(fixture->manager->sm, config_with_key(CLOSED, 2)));
	sm_sweep(fixture->manager->sm);
	lab_run(lab, SECOND);
	assert_disk_is(fixture, image);
	assert_int_equal(m_key_at(fixture, "leaf1"), first);
	assert_keys(fixture, "host3", "ffff 0 0 0");
	testbed_settle(bed_of(fixture));
	assert_int_not_equal(m_key_at(fixture, "leaf1"), first);
	assert_keys(fixture, "host3", "7fff 0 0 0");
	fixture_close(fixture);
}

static void a_disk_that_hangs_stops_no_reload(UNUSED void **state)
{
	struct control_fixture *fixture = fixture_on(TREE, "");

	fixture->manager->host->job_time = 10 * MINUTE;
	fixture_write_config(fixture, CLOSED);
	fixture_ask(fixture, "reload");
	assert_keys(fixture, "host3", "7fff 0 0 0");
	assert_null(file_of(fixture, "isolation"));
	assert_alarm(fixture, "cannot save state file isolation: the disk does not answer");
	fixture->manager->host->job_time = MSEC;
	lab_run(bed_of(fixture)->lab, 10 * MINUTE);
	assert_no_alarm(fixture);
	fixture_close(fixture);
}

/* Each file lacks 'storage', so that using any part of it would drop that partition's member. */
static void a_refused_reload_changes_nothing(UNUSED void **state)
{
	static const char *const refused[] = {
		CLOSED "[manager]\nnode_name_map = ibsm-no-such-map\n",
		"[partition default]\nfull = all\n[manager]\nnode_name_map = /\n",
		CLOSED "[security]\nm_key_file = ibsm-no-such-keys\n",
		CLOSED "[subnet]\nlmc = 9\n",
		CLOSED "[partition other]\npkey = 0x42\n",
		CLOSED "[partition job]\npkey = 0x43\n",
		"[manager]\npriority = 3\n",
	};
	struct control_fixture *fixture = busy_desk();
	const struct config *config = fixture->manager->sm->config;
	char *image = disk_image(fixture);
	struct error error;

	for (size_t i = 0; i < ARRAY_SIZE(refused); i++) {
		fixture_write_config(fixture, refused[i]);
		fixture_refusal(fixture, "reload --dry-run");
		assert_has(fixture_refusal(fixture, "reload"), "the old configuration stays");
		assert_false(sm_reload_file(fixture->manager->sm, &fixture->source, &error));
	}
	fixture_write_config(fixture, CLOSED);
	fixture_ask(fixture, "reload --dry-run");
	lab_run(bed_of(fixture)->lab, MINUTE);
	assert_ptr_equal(fixture->manager->sm->config, config);
	assert_lacks(buffer_text(&fixture->manager->host->log), "has left the file");
	assert_disk_is(fixture, image);
	fixture_write_config(fixture, STORAGE);
	fixture_restart(fixture);
	assert_tenants_are_whole(fixture);
	fixture_close(fixture);
}

static void changes_take_turns_without_a_console(UNUSED void **state)
{
	struct testbed *bed = testbed_create(TREE, 1);
	struct sm *sm = testbed_start(bed, "host0", OPEN)->sm;
	uint64_t leaf1 = bed->lab->fabric.nodes.at[testbed_node(bed, "leaf1")].guid;
	struct partition_edit edit = { .action = PARTITION_ADD, .name = "job" };
	struct error error;

	testbed_settle(bed);
	assert_true(sm_edit_partitions(sm, &edit, &error));
	assert_false(sm_drain(sm, leaf1, 3, &error));
	assert_true(sm_reload(sm, config_parse("[manager]\npriority = 1\n", "first", &error)));
	assert_true(sm_reload(sm, config_parse("[manager]\npriority = 2\n", "last", &error)));
	testbed_settle(bed);
	assert_int_equal(sm->config->priority, 2);
	assert_non_null(partitions_by_name(sm->config->partitions, "job"));

	assert_false(sm_drain(sm, leaf1, 1, &error));
	assert_has(error.text, "would cut off");
	assert_true(sm_drain(sm, leaf1, 3, &error));
	testbed_settle(bed);
	manager_kill(testbed_master(bed));
	sm = testbed_start(bed, "host0", "")->sm;
	testbed_settle(bed);
	assert_non_null(partitions_by_name(sm->config->partitions, "job"));
	assert_false(sm_link_in_use(sm, fabric_port(&sm->subnet.fabric,
						    map_get(&sm->subnet.fabric.node_by_guid, leaf1),
						    3)));
	assert_true(sm_undrain(sm, leaf1, 3, &error));
	testbed_settle(bed);
	assert_int_equal(drains_count(sm_drains(sm)), 0);
	testbed_destroy(bed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_unreadable_file_refuses_the_start),
		cmocka_unit_test(a_later_version_refuses_the_start),
		cmocka_unit_test(files_that_the_manager_can_fill_again_are_replaced),
		cmocka_unit_test(an_altered_lease_is_not_honoured),
		cmocka_unit_test(ports_keep_their_keys_while_partitions_is_damaged),
		cmocka_unit_test(switches_keep_enforcing_though_the_file_has_no_partition),
		cmocka_unit_test(a_tenant_key_stays_at_index_0),
		cmocka_unit_test(a_port_that_reboots_meanwhile_gains_nothing),
		cmocka_unit_test(one_command_gives_the_damaged_partitions_up),
		cmocka_unit_test(restored_files_are_taken_up),
		cmocka_unit_test(a_restored_file_is_checked_against_the_configuration),
		cmocka_unit_test(damaged_drains_drain_nothing),
		cmocka_unit_test(every_failed_save_is_retried_under_an_alarm),
		cmocka_unit_test(a_clean_stop_saves_what_is_unsaved),
		cmocka_unit_test(alarms_do_not_hide_each_other),
		cmocka_unit_test(a_secret_is_stored_by_a_job_before_it_is_used),
		cmocka_unit_test(a_disk_that_hangs_stops_no_reload),
		cmocka_unit_test(a_refused_reload_changes_nothing),
		cmocka_unit_test(changes_take_turns_without_a_console),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
