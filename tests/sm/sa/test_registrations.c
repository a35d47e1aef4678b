/* Services, subscriptions and alias GUIDs. */
#include "tests/support/sa_fixture.h"

enum {
	SERVICE_PKEY = 24,
	SERVICE_LEASE = 28,
	SERVICE_KEY = 32,
	SUBSCRIBE = 23,
	OWN_QP = 0x48,
	ANY = 0xffff,
};

#define ALIAS UINT64_C(0x0014050000000abc)

static struct test_request service_of(unsigned number, uint64_t id)
{
	return service_request(guid_of(host(number)), id, "lustre");
}

static struct answer services_seen_by(unsigned number, uint64_t key)
{
	struct test_request request = table_request(UMAD_SA_ATTR_SERVICE_REC);

	request.key = key;
	return ask(host(number), request);
}

static void services_and_leases(UNUSED void **state)
{
	fixture_start(SMALL, "[sa]\nmax_services_per_port = 2\n");

	struct test_request leased = service_of(1, 7), lookup = service_of(1, 8);

	put_be32(leased.record + SERVICE_LEASE, 10);
	assert_int_equal(ask(host(1), leased).status, 0);
	assert_int_equal(ask(host(1), service_of(1, 8)).status, 0);
	assert_int_equal(ask(host(1), service_of(1, 9)).status, NO_RESOURCES);
	lab_run(fixture.lab, 6 * SECOND);
	assert_int_equal(get_be32(services_seen_by(2, 0).record + SERVICE_LEASE), 4);
	assert_int_equal(ask(host(1), leased).status, 0);
	lab_run(fixture.lab, 9 * SECOND);
	assert_int_equal(services_seen_by(2, 0).count, 2);
	lab_run(fixture.lab, 3 * SECOND);
	assert_int_equal(fixture_stats().services, 1);

	/* As librdmacm resolves a service, by its name. */
	lookup.method = UMAD_METHOD_GET;
	lookup.mask = 1 << 6;
	assert_int_equal(get_be64(ask(host(2), lookup).record), 8);
	lookup.method = UMAD_SA_METHOD_DELETE;
	assert_int_equal(ask(host(2), lookup).status, NO_RECORDS);
	assert_int_equal(ask(host(1), lookup).status, 0);
	assert_int_equal(ask(host(1), lookup).status, NO_RECORDS);

	assert_int_equal(ask(host(1), service_of(1, 9)).status, 0);
	lab_unplug(fixture.lab, host(1));
	fixture_settle();
	assert_int_equal(fixture_stats().services, 0);
}

static void service_keys(UNUSED void **state)
{
	fixture_start(SMALL, "");

	struct test_request keyed = service_of(1, 7), wrong = service_of(1, 7);

	keyed.record[SERVICE_KEY] = 0x5e;
	assert_int_equal(ask(host(2), keyed).status, DENIED);
	assert_int_equal(ask(host(1), keyed).status, 0);
	assert_int_equal(services_seen_by(2, 0).record[SERVICE_KEY], 0);
	assert_int_equal(services_seen_by(2, SA_KEY).record[SERVICE_KEY], 0x5e);
	assert_int_equal(ask(host(1), wrong).status, DENIED);
	assert_int_equal(ask(host(2), keyed).status, 0);

	wrong.method = keyed.method = UMAD_SA_METHOD_DELETE;
	wrong.mask = 0x7;
	assert_int_equal(ask(host(2), wrong).status, DENIED);
	assert_int_equal(ask(host(2), keyed).status, 0);
	assert_int_equal(fixture_stats().services, 0);
}

static void services_of_tenants(UNUSED void **state)
{
	fixture_build(SMALL);
	fixture_boot("%s", fixture_tenants());

	struct test_request request = service_of(1, 7);

	put_be16(request.record + SERVICE_PKEY, 0x8020);
	assert_int_equal(ask(host(1), request).status, INVALID);
	put_be16(request.record + SERVICE_PKEY, 0x8010);
	assert_int_equal(ask(host(1), request).status, 0);
	assert_int_equal(services_seen_by(2, 0).count, 1);
	assert_int_equal(services_seen_by(4, 0).count, 0);
	assert_int_equal(services_seen_by(0, 0).count, 0);
}

/* Answers the next Report, and returns its Notice; or NULL. */
static const uint8_t *next_notice(struct lab_client *client)
{
	static uint8_t mad[256];
	const struct mad_packet *report = lab_client_receive(client, 200 * MSEC);

	if (!report)
		return NULL;
	assert_int_equal(report->mad[3], UMAD_METHOD_REPORT);
	assert_int_equal(get_be16(report->mad + 16), UMAD_ATTR_NOTICE);
	memcpy(mad, report->mad, sizeof(mad));
	mad[3] = UMAD_METHOD_REPORT_RESP;
	assert_int_equal(lab_client_send(client, &report->address, mad, sizeof(mad)), 0);
	return mad + 56;
}

static void expect_notice(struct lab_client *client, uint16_t trap, struct gid subject)
{
	const uint8_t *notice = next_notice(client);

	assert_non_null(notice);
	assert_int_equal(get_be32(notice), 0x83000004);
	assert_int_equal(get_be16(notice + 4), trap);
	assert_int_equal(get_be16(notice + 6), lid_of(host(0)));
	assert_memory_equal(notice + 16, subject.raw, 16);
	assert_memory_equal(notice + 64, port_gid(guid_of(host(0))).raw, 16);
}

static struct lab_client *listen_to_all(unsigned number, uint64_t key)
{
	struct lab_client *client = fixture_open(host(number), OWN_QP);
	struct test_request request = subscription(ANY, ANY, UINT32_MAX);

	request.key = key;
	assert_int_equal(ask_from(client, request).status, 0);
	return client;
}

static void as_srp_daemon_subscribes(UNUSED void **state)
{
	fixture_start(SMALL, "");

	struct lab_client *daemon = fixture_open(host(1), OWN_QP), *kernel = client_of(host(1));
	struct test_request arrivals = subscription(64, 3, 4);

	assert_int_equal(ask_from(daemon, arrivals).status, 0);
	assert_int_equal(ask_from(daemon, arrivals).status, 0);
	assert_int_equal(ask_from(daemon, subscription(144, 4, 1)).status, 0);
	assert_int_equal(fixture_stats().subscriptions, 2);

	lab_unplug(fixture.lab, host(5));
	assert_null(next_notice(daemon));
	lab_plug(fixture.lab, host(5));
	expect_notice(daemon, 64, port_gid(guid_of(host(5))));
	lab_describe(fixture.lab, node_named("host6"), "target", 6);

	const uint8_t *notice = next_notice(daemon);

	assert_non_null(notice);
	assert_int_equal(get_be16(notice + 4), 144);
	assert_int_equal(get_be16(notice + 6), lid_of(host(6)));
	assert_memory_equal(notice + 64, port_gid(guid_of(host(6))).raw, 16);
	assert_null(lab_client_receive(kernel, 5 * SECOND));
	assert_null(next_notice(daemon));

	struct test_request list = table_request(UMAD_SA_ATTR_INFORM_INFO_REC);

	assert_int_equal(get_be32(ask(host(2), list).record + 52) >> 8, 0);
	list.key = SA_KEY;
	assert_int_equal(get_be32(ask(host(2), list).record + 52) >> 8, OWN_QP);

	arrivals.record[SUBSCRIBE] = 0;
	put_be32(arrivals.record + 28, OWN_QP << 8);
	assert_int_equal(ask(host(2), arrivals).status, INVALID);
	assert_int_equal(ask_from(daemon, arrivals).status, 0);
	assert_int_equal(ask(host(2), list).count, 1);
	assert_int_equal(fixture_stats().reports_lost, 0);
}

static void notices_stay_in_their_partition(UNUSED void **state)
{
	fixture_build(SMALL);
	fixture_boot("%s", fixture_tenants());

	struct lab_client *insider = listen_to_all(1, 0), *outsider = listen_to_all(4, 0);
	struct gid group = ipv4_group_gid(0x10, 1);

	must_join(host(2), group, JOIN_FULL);
	lab_unplug(fixture.lab, host(2));
	expect_notice(insider, 66, group);
	expect_notice(insider, 67, group);
	expect_notice(insider, 65, port_gid(guid_of(host(2))));
	assert_null(next_notice(outsider));
}

static void forwarded_traps_hide_keys(UNUSED void **state)
{
	fixture_start(SMALL, "");

	struct lab_client *plain = listen_to_all(1, 0), *trusted = listen_to_all(2, SA_KEY);
	uint8_t trap[256] = {
		1, UMAD_CLASS_SUBN_LID_ROUTED, 1, UMAD_METHOD_TRAP, [17] = 2, [64] = 0x82, [67] = 1
	};
	struct mad_address manager = { .lid = lid_of(host(0)) };

	put_be16(trap + 64 + 4, 256);
	put_be16(trap + 64 + 6, lid_of(host(5)));
	put_be64(trap + 64 + 24, 0x5ec2e7);
	lab_client_send(client_of(host(5)), &manager, trap, sizeof(trap));
	assert_int_equal(get_be64(next_notice(plain) + 24), 0);
	assert_int_equal(get_be64(next_notice(trusted) + 24), 0x5ec2e7);

	/* Only the SA says which ports have gone. */
	put_be16(trap + 64 + 4, 65);
	trap[15]++;
	lab_client_send(client_of(host(5)), &manager, trap, sizeof(trap));
	assert_null(next_notice(plain));
}

static void a_deaf_subscriber_delays_no_other(UNUSED void **state)
{
	fixture_start(SMALL, "[sa]\nmax_subscriptions_per_port = 2\n");
	listen_to_all(1, 0);
	assert_int_equal(ask(host(1), subscription(66, ANY, 4)).status, 0);
	assert_int_equal(ask(host(1), subscription(67, ANY, 4)).status, NO_RESOURCES);

	struct lab_client *listener = listen_to_all(2, 0);

	for (unsigned i = 0; i < 10; i++)
		must_join(host(3), ipv4_group_gid(0xffff, i), JOIN_FULL);
	for (unsigned i = 0; i < 10; i++)
		expect_notice(listener, 66, ipv4_group_gid(0xffff, i));
	lab_run(fixture.lab, 20 * SECOND);
	assert_int_equal(fixture_stats().subscriptions, 1);
	assert_int_equal(fixture_stats().reports_lost, 8);
	assert_logged("QP 72 of host1 port 1 left 4 Reports unanswered");
}

static uint64_t alias_on_wire(unsigned number, unsigned index)
{
	uint8_t data[LAB_SMP_DATA_SIZE];

	assert_int_equal(
		lab_read(fixture.lab, host(number), UMAD_SM_ATTR_GUID_INFO, index / 8, data), 0);
	return get_be64(data + 8 * (index % 8));
}

static uint64_t must_get_alias(unsigned number, unsigned index, uint64_t guid)
{
	struct answer answer = ask(host(number), alias_request(lid_of(host(number)), index, guid));

	assert_int_equal(answer.status, 0);
	return get_be64(answer.record + 8 + 8 * (index % 8));
}

static void alias_guids(UNUSED void **state)
{
	fixture_start(SMALL, "");
	assert_int_equal(must_get_alias(1, 2, ALIAS), ALIAS);
	assert_int_equal(alias_on_wire(1, 2), ALIAS);

	uint64_t chosen = must_get_alias(1, 9, 0);

	assert_int_not_equal(chosen, 0);
	assert_int_equal(must_get_alias(1, 9, 0), chosen);
	assert_int_equal(alias_on_wire(1, 9), chosen);

	struct test_request path = path_request(PATH_OF_CM_IPV4, guid_of(host(6)), ALIAS);
	struct answer answer = ask(host(6), path);

	assert_int_equal(get_be16(answer.record + PR_DLID), lid_of(host(1)));
	assert_int_equal(get_be64(answer.record + PR_DGID + 8), ALIAS);
	assert_int_equal(
		ask(host(1), join_request(JOIN_OF_BROADCAST, ALIAS, broadcast_gid(0xffff), 1))
			.status,
		0);
	must_join(host(6), broadcast_gid(0xffff), JOIN_FULL);
	assert_int_equal(flood(host(6), 0xc000), 1 << 1);

	struct test_request delete = alias_request(lid_of(host(1)), 2, 0);

	delete.method = UMAD_SA_METHOD_DELETE;
	assert_int_equal(ask(host(1), delete).status, 0);
	fixture_settle();
	assert_int_equal(alias_on_wire(1, 2), 0);
	assert_int_equal(ask(host(6), path).status, NO_RECORDS);
	assert_int_equal(flood(host(6), 0xc000), 0);

	lab_reboot(fixture.lab, node_named("host1"), SECOND);
	lab_run(fixture.lab, 2 * SECOND);
	fixture_settle();
	assert_int_equal(alias_on_wire(1, 9), chosen);
	fixture_replace_master(7, "");
	fixture_settle();
	assert_int_equal(must_get_alias(1, 9, 0), chosen);
}

static void aliases_that_are_refused(UNUSED void **state)
{
	fixture_start(SMALL, "");
	assert_int_equal(must_get_alias(1, 1, ALIAS), ALIAS);
	assert_int_equal(must_get_alias(2, 1, ALIAS), 0);
	assert_int_equal(must_get_alias(2, 1, guid_of(host(3))), 0);
	assert_int_equal(ask(host(2), alias_request(lid_of(host(1)), 1, 5)).status, DENIED);
	assert_int_equal(ask(host(2), alias_request(lid_of(host(2)), 0, 5)).status, INVALID);
	assert_int_equal(ask(host(2), alias_request(lid_of(host(2)), 2047, 5)).status, INVALID);
	assert_int_equal(fixture_stats().aliases, 1);

	/* A virtual machine moves away from a host that has failed. */
	lab_unplug(fixture.lab, host(1));
	fixture_settle();
	assert_int_equal(must_get_alias(2, 1, ALIAS), ALIAS);
	lab_plug(fixture.lab, host(1));
	fixture_settle();
	assert_int_equal(alias_on_wire(1, 1), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(services_and_leases),
		FIXTURE_TEST(service_keys),
		FIXTURE_TEST(services_of_tenants),
		FIXTURE_TEST(as_srp_daemon_subscribes),
		FIXTURE_TEST(notices_stay_in_their_partition),
		FIXTURE_TEST(forwarded_traps_hide_keys),
		FIXTURE_TEST(a_deaf_subscriber_delays_no_other),
		FIXTURE_TEST(alias_guids),
		FIXTURE_TEST(aliases_that_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
