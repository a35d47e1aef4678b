/* What passes between two managers, as a third host sees it, and what becomes of its meddling. */
#include "lab/device/client.h"
#include "tests/support/testbed.h"
#include "tests/support/text_checks.h"

#define OPEN "[partition default]\nfull = all\n"

struct captured {
	uint32_t from, to;
	uint8_t mad[MAD_SIZE];
};

static struct testbed *bed;
static struct testbed_manager *master, *standby;
static VEC(struct captured) captures;

static void capture(UNUSED struct lab_watcher *watcher, uint32_t from, uint32_t to,
		    const uint8_t *mad)
{
	if (mad[offsetof(struct umad_hdr, mgmt_class)] != REPLICATION_CLASS)
		return;

	struct captured *copy = vec_add(&captures);

	*copy = (struct captured){ .from = from, .to = to };
	memcpy(copy->mad, mad, MAD_SIZE);
}

static bool excuse_nothing(UNUSED struct lab_watcher *watcher,
			   UNUSED const struct lab_violation *violation)
{
	return false;
}

static struct lab_watcher watcher = { .sent = capture, .excuses = excuse_nothing };

/* Each letter stands for a secret. */
static struct config *with_secrets(const char *text, const char *letters)
{
	struct error error;
	struct config *config = config_parse(text, "ibsmd.conf", &error);

	for (; *letters; letters++) {
		vec_add(&config->m_keys)->secret[0] = *letters;
		config->keyring.sources[config->keyring.count++].secret[0] = *letters;
	}
	return config;
}

static struct testbed_manager *start(const char *host, const char *text, const char *secrets)
{
	struct testbed_manager *manager = manager_at(bed, testbed_port(bed, host));

	manager_start(manager, with_secrets(text, secrets));
	lab_run(bed->lab, 3 * SECOND);
	return manager;
}

static int set_up(UNUSED void **state)
{
	bed = testbed_create("fat2,radix=8", 1);
	bed->lab->watcher = &watcher;
	master = start("host0", OPEN, "a");
	return 0;
}

static int tear_down(UNUSED void **state)
{
	testbed_destroy(bed);
	vec_free(&captures);
	return 0;
}

static bool is_in_step(void)
{
	return master->sm->peers.count && sm_step_of(master->sm, master->sm->peers.at).in_step;
}

static void edit(enum partition_action action)
{
	struct partition_edit edit = { .action = action, .name = "confidential" };
	struct error error;

	assert_true(sm_edit_partitions(master->sm, &edit, &error));
	lab_run(bed->lab, SECOND);
}

static bool standby_has_the_partition(void)
{
	return partitions_by_name(standby->sm->config->partitions, "confidential");
}

static void nothing_travels_in_the_clear(UNUSED void **state)
{
	standby = start("host9", OPEN, "a");
	edit(PARTITION_ADD);
	assert_true(standby_has_the_partition());
	assert_true(captures.count > 0);
	vec_foreach(each, &captures)
		assert_null(memmem(each->mad, MAD_SIZE, "confid", strlen("confid")));
}

/* Sends the standby what the master once sent it. With 'flip', one bit of each is changed. */
static void replay(uint32_t count, bool flip)
{
	struct lab_client *client = lab_client_open(bed->lab, testbed_port(bed, "host5"), 1);
	struct mad_address to = { .qpn = 1, .lid = lab_lid(bed->lab, standby->host->port) };

	assert_true(count > 0);
	for (uint32_t i = 0; i < count; i++) {
		struct captured copy = captures.at[i];

		if (flip)
			copy.mad[MAD_HEADER_SIZE + i % 80] ^= 0x40;
		if (copy.from == master->host->port)
			assert_int_equal(lab_client_send(client, &to, copy.mad, MAD_SIZE), 0);
	}
	lab_run(bed->lab, 100 * MSEC);
	lab_client_close(client);
}

static void replays_and_forgeries_do_not_disturb_a_link(UNUSED void **state)
{
	standby = start("host9", OPEN, "a");
	edit(PARTITION_ADD);
	buffer_free(&master->host->log);
	replay(captures.count, false);
	replay(captures.count, true);
	edit(PARTITION_REMOVE);
	assert_false(standby_has_the_partition());
	assert_lacks(buffer_text(&master->host->log), "step");
}

static void a_replay_does_not_keep_a_dead_link_alive(UNUSED void **state)
{
	standby = start("host9", OPEN, "a");

	uint32_t count = captures.count;

	lab_host_pause(master->host, MINUTE);
	for (unsigned i = 0; i < 20; i++)
		replay(count, false);
	assert_false(sm_step_of(standby->sm, standby->sm->peers.at).in_step);
}

static void a_whole_link_cannot_be_played_to_a_blank_standby(UNUSED void **state)
{
	standby = start("host9", OPEN, "a");
	edit(PARTITION_ADD);
	lab_host_pause(master->host, MINUTE);
	manager_kill(standby);
	lab_host_wipe_disk(standby->host);
	standby = start("host9", OPEN, "a");
	replay(captures.count, false);
	assert_false(standby_has_the_partition());
}

static void one_without_the_secret_learns_nothing(UNUSED void **state)
{
	edit(PARTITION_ADD);
	standby = start("host9", OPEN, "");
	lab_run(bed->lab, 15 * SECOND);
	assert_false(is_in_step());
	assert_false(standby_has_the_partition());
	assert_has(master->sm->alarm.text, "host9");
}

static void the_secret_can_be_changed_in_three_steps(UNUSED void **state)
{
	static const char *const steps[] = { "ab", "ba", "b" };

	standby = start("host9", OPEN, "a");
	for (size_t i = 0; i < 2 * ARRAY_SIZE(steps); i++) {
		sm_reload(i % 2 ? master->sm : standby->sm, with_secrets(OPEN, steps[i / 2]));
		lab_run(bed->lab, 5 * SECOND);
		assert_true(is_in_step());
	}
}

static void lost_packets_are_sent_again(UNUSED void **state)
{
	bed->lab->noise.gmp_loss = 0.2;
	standby = start("host9", OPEN, "a");
	edit(PARTITION_ADD);
	lab_run(bed->lab, MINUTE);
	assert_true(standby_has_the_partition());
	assert_true(sm_step_of(master->sm, master->sm->peers.at).is_ready);
	assert_lacks(buffer_text(&master->host->log), "out of step");
}

#define WIRE_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WIRE_TEST(nothing_travels_in_the_clear),
		WIRE_TEST(replays_and_forgeries_do_not_disturb_a_link),
		WIRE_TEST(a_replay_does_not_keep_a_dead_link_alive),
		WIRE_TEST(a_whole_link_cannot_be_played_to_a_blank_standby),
		WIRE_TEST(one_without_the_secret_learns_nothing),
		WIRE_TEST(the_secret_can_be_changed_in_three_steps),
		WIRE_TEST(lost_packets_are_sent_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
