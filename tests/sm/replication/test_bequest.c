/* What hosts have registered with the SA, across a failover, and whom they can ask meanwhile. */
#include "tests/support/sa_fixture.h"

enum {
	SERVICE_LEASE = 28,
	OWN_QP = 0x48,
	ANY = 0xffff,
};

#define ALIAS UINT64_C(0x0014050000000abc)

static struct testbed_manager *start_pair(const char *standby_config)
{
	fixture_start(SMALL, "");
	testbed_start(fixture.bed, "host7",
		      text_label("%s[security]\nsa_key = %d\n", standby_config, SA_KEY).text);
	lab_run(fixture.lab, SECOND);
	return testbed_master(fixture.bed);
}

static void registrations_survive(const char *standby_config, void (*end)(struct testbed_manager *))
{
	struct testbed_manager *master = start_pair(standby_config);
	struct gid brief = ipv4_group_gid(0xffff, 1), lasting = ipv4_group_gid(0xffff, 2);
	struct test_request service = service_request(guid_of(host(1)), 7, "lustre");
	struct lab_client *subscriber = fixture_open(host(4), OWN_QP);

	/* A gap in the MLIDs shows that they are kept, and not merely given out in order again. */
	must_join(host(1), brief, JOIN_FULL);

	uint16_t mlid = must_join(host(1), lasting, JOIN_FULL);

	must_join(host(5), lasting, JOIN_FULL);
	must_leave(host(1), brief, JOIN_FULL);
	put_be32(service.record + SERVICE_LEASE, 600);
	assert_int_equal(ask(host(1), service).status, 0);
	assert_int_equal(ask(host(2), alias_request(lid_of(host(2)), 1, ALIAS)).status, 0);
	assert_int_equal(ask_from(subscriber, subscription(65, ANY, 0xffffff)).status, 0);
	if (end == manager_kill)
		lab_run(fixture.lab, 50 * MSEC);
	end(master);
	fixture_settle();

	/* No host has registered again, and what was found on the switches is no longer kept. */
	lab_run(fixture.lab, 2 * INHERITANCE_GRACE);
	assert_int_equal(flood(host(1), mlid), 1 << 5);
	assert_int_equal(must_join(host(3), lasting, JOIN_FULL), mlid);
	assert_int_equal(ask(host(3), path_request(PATH_BY_GIDS, guid_of(host(3)), ALIAS)).status,
			 0);

	struct answer services = ask(host(3), table_request(UMAD_SA_ATTR_SERVICE_REC));

	assert_int_equal(services.count, 1);
	assert_in_range(get_be32(services.record + SERVICE_LEASE), 478, 480);
	lab_unplug(fixture.lab, host(6));
	assert_int_equal(collect(subscriber, SECOND).method, UMAD_METHOD_REPORT);
}

static void they_survive_a_crash(UNUSED void **state)
{
	registrations_survive("", manager_kill);
	assert_logged("starting from what the last master told us");
}

static void the_very_last_survives_a_clean_stop(UNUSED void **state)
{
	registrations_survive("", manager_stop);
}

static void they_survive_a_standby_that_must_read_the_subnet(UNUSED void **state)
{
	registrations_survive("[subnet]\nsubnet_timeout = 2s\n", manager_kill);
	assert_int_equal(fixture_logged("starting from what the last master told us"), 0);
}

static void the_old_master_answers_until_hosts_know_the_new_one(UNUSED void **state)
{
	struct testbed_manager *master = start_pair("");
	struct test_request path = path_request(PATH_BY_GIDS, guid_of(host(5)), guid_of(host(1)));
	const struct lab_settings *port = &fixture.lab->ports[host(5)].set;
	unsigned answers_from_old = 0;
	struct error error;

	fixture.lab->options.smp_time = 5 * MSEC;
	assert_true(sm_handover(master->sm, 0, &error));
	for (; port->sm_lid == lid_of(host(0)); answers_from_old++)
		assert_int_equal(ask(host(5), path).status, 0);
	assert_true(answers_from_old > 1);
	assert_int_equal(ask(host(5), path).status, 0);
	fixture_settle();
	lab_run(fixture.lab, SECOND);
	assert_null(master->sm->view.fabric);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(they_survive_a_crash),
		FIXTURE_TEST(the_very_last_survives_a_clean_stop),
		FIXTURE_TEST(they_survive_a_standby_that_must_read_the_subnet),
		FIXTURE_TEST(the_old_master_answers_until_hosts_know_the_new_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
