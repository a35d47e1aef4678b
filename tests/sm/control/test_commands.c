/* The other commands, against the lab. */
#include <arpa/inet.h>
#include <errno.h>
#include <infiniband/umad_sa.h>
#include <infiniband/umad_sa_mcm.h>

#include "fabric/topology.h"
#include "lab/device/client.h"
#include "sm/health/cabling.h"
#include "tests/support/control_fixture.h"

#define OPEN "[partition default]\nfull = all\n"

/* leaf0 to leaf3, each with hosts on ports 1 and 2, and spine0 and spine1 on 3 and 4. */
#define TREE "fat2,radix=4"
#define BROADCAST "ff12:401b:ffff::ffff:ffff"
#define CLASSES                                                                                 \
	"[class bulk]\nsl = 0\nshare = 75%\n[class storage]\nsl = 3\nshare = 25%\nmtu = 2048\n" \
	"[rule disks]\nclass = storage\nservice_id = 0x55\n"

static unsigned count_of(const char *text, const char *part)
{
	unsigned count = 0;

	for (; (text = strstr(text, part)); text++)
		count++;
	return count;
}

static void the_fabric_is_listed(UNUSED void **state)
{
	struct control_fixture *fixture = fixture_on(TREE, "");
	struct testbed *bed = fixture->manager->bed;

	assert_has(fixture_ask(fixture, "status"),
		   "switches|6\nhost ports|8, 8 active\nlinks|16, 16 active");
	assert_int_equal(count_of(fixture_ask(fixture, "nodes"), "|active|"), 14);
	assert_has(fixture_ask(fixture, "nodes %u", lab_lid(bed->lab, testbed_port(bed, "host5"))),
		   "host5|adapter|1|");
	lab_power(bed->lab, testbed_node(bed, "spine1"), false);
	testbed_settle(bed);
	assert_int_equal(count_of(fixture_ask(fixture, "links"), "|active|4xHDR|200 Gb/s|4096|"),
			 12);
	assert_int_equal(count_of(fixture->answer.data, "|down|"), 4);
	fixture_close(fixture);
}

static void join_broadcast(struct testbed *bed, const char *host)
{
	uint32_t port = testbed_port(bed, host);
	struct lab_client *client = lab_client_open(bed->lab, port, 1);
	struct umad_sa_mcmember_record record = { .scope_state = JOIN_FULL };
	struct umad_sa_packet packet = {
		.mad_hdr = { .base_version = UMAD_BASE_VERSION,
			     .mgmt_class = UMAD_CLASS_SUBN_ADM,
			     .class_version = UMAD_SA_CLASS_VERSION,
			     .method = UMAD_METHOD_SET,
			     .attr_id = htobe16(UMAD_SA_ATTR_MCMEMBER_REC) },
		.comp_mask = htobe64(UMAD_SA_MCM_COMP_MASK_MGID | UMAD_SA_MCM_COMP_MASK_PORT_GID |
				     UMAD_SA_MCM_COMP_MASK_JOIN_STATE),
	};

	inet_pton(AF_INET6, BROADCAST, record.mgid);
	inet_pton(AF_INET6, "fe80::", record.portgid);
	put_be64(record.portgid + 8, lab_port_guid(bed->lab, port));
	memcpy(packet.data, &record, sizeof(record));
	assert_non_null(lab_client_call(client, NULL, &packet, sizeof(packet)));
	lab_client_close(client);
}

static void groups_are_listed_with_their_members(UNUSED void **state)
{
	struct control_fixture *fixture = fixture_on(TREE, "");

	join_broadcast(fixture->manager->bed, "host3");
	join_broadcast(fixture->manager->bed, "host6");
	assert_has(fixture_ask(fixture, "multicast"),
		   BROADCAST "|0xc000|0xffff|2048|10 Gb/s|0|2|yes\n");
	assert_has(fixture_ask(fixture, "multicast " BROADCAST), "|host6 port 1|");
	assert_int_equal(count_of(fixture_ask(fixture, "multicast 0xc000"), "|full\n"), 2);
	assert_has(fixture_refusal(fixture, "multicast 0xc001"), "no multicast group");
	fixture_close(fixture);
}

static void a_path_is_the_one_on_the_switches(UNUSED void **state)
{
	struct control_fixture *fixture = fixture_on(TREE, CLASSES);
	struct testbed *bed = fixture->manager->bed;
	unsigned up = lab_route(bed->lab, testbed_node(bed, "leaf0"),
				lab_lid(bed->lab, testbed_port(bed, "host7")));
	const char *text = fixture_ask(fixture, "path host1 host7 --service-id 0x55");

	assert_has(text, "sl|3\nclass|storage\nrule|disks\nsl source|rule");
	assert_has(text, "mtu|2048\n");
	assert_has(text, text_label("2|leaf0 port %u|spine%u port 1|4xHDR|4096|", up, up - 3).text);
	assert_has(text, "4|leaf3 port 2|host7 port 1|");
	assert_int_equal(count_of(text, "|4096|1\n") + count_of(text, "|4096|3\n"), 4);
	assert_int_equal(count_of(fixture_ask(fixture, "path host1 host7"), "|4096|0\n"), 4);
	assert_int_equal(count_of(fixture_ask(fixture, "path spine0 host7"), "|4xHDR|"), 2);
	assert_has(fixture_refusal(fixture, "path host1 host7 --pkey x"), "takes a number");
	fixture_refusal(fixture, "path host1 host7 --pkey 0x12");

	assert_has(fixture_ask(fixture, "qos host1"), "|storage|3|");
	assert_has(fixture->answer.data, "|25.0%|25.0%|");
	bed->lab->ports[testbed_port(bed, "host1")].set.sl2vl[0] = 0xff;
	assert_has(fixture_refusal(fixture, "path host1 host7"), "lane 15");
	fixture_close(fixture);
}

static void verify_can_fail(UNUSED void **state)
{
	struct control_fixture *fixture = fixture_on(TREE, "");
	struct testbed *bed = fixture->manager->bed;
	uint8_t *entry = tables_row(fixture->manager->sm->view.tables, 0) +
			 lab_lid(bed->lab, testbed_port(bed, "host7"));
	uint8_t sound = *entry;

	assert_has(fixture_ask(fixture, "verify"), "verified|yes");
	*entry = NO_ROUTE;
	assert_has(fixture_refusal(fixture, "verify"), "has no route");
	*entry = sound;
	fixture_close(fixture);
}

static void a_sweep_mends_a_switch(UNUSED void **state)
{
	struct control_fixture *fixture = fixture_on(TREE, "");
	struct testbed *bed = fixture->manager->bed;
	uint16_t lid = lab_lid(bed->lab, testbed_port(bed, "host7"));

	lab_corrupt_route(bed->lab, testbed_node(bed, "leaf1"), lid, 1);
	assert_has(fixture_ask(fixture, "sweep"), "lft writes|1\n");
	assert_int_not_equal(lab_route(bed->lab, testbed_node(bed, "leaf1"), lid), 1);
	fixture_close(fixture);
}

static void a_dry_run_foretells_and_writes_nothing(UNUSED void **state)
{
	struct control_fixture *fixture = fixture_on("fat3,radix=4", "");
	struct lab *lab = fixture->manager->bed->lab;

	assert_has(fixture_ask(fixture, "reload --dry-run"), "attributes to write|0\n");
	fixture_write_config(fixture, CLASSES "[routing]\nengine = acyclic\n");
	lab->stats = (struct lab_stats){ 0 };
	assert_has(fixture_ask(fixture, "reload --dry-run"), "host3 port 1|VLArbitrationTable\n");
	assert_has(fixture->answer.data, "engine|acyclic\n");
	assert_int_equal(lab->stats.sets, 0);

	unsigned long foretold =
		strtoul(strstr(fixture->answer.data, "lft writes|") + 11, NULL, 10);

	fixture_ask(fixture, "reload");
	assert_int_not_equal(foretold, 0);
	assert_int_equal(lab->stats.lft_writes, foretold);

	fixture_write_config(fixture, "[subnet]\nlmc = 9\n");
	assert_has(fixture_refusal(fixture, "reload --dry-run"), ":2: ");
	fixture_write_config(fixture, "[manager]\nnode_name_map = ibsm-no-such-map\n");
	assert_has(fixture_refusal(fixture, "reload"), "old configuration stays");
	assert_has(fixture_ask(fixture, "status"), "engine|acyclic\n");
	fixture_close(fixture);
}

static bool holds(const struct control_fixture *fixture, const char *host, uint16_t pkey)
{
	struct testbed *bed = fixture->manager->bed;

	for (unsigned index = 0; index < 8; index++)
		if (lab_pkey(bed->lab, testbed_port(bed, host), index) == pkey)
			return true;
	return false;
}

static void a_member_without_the_key_is_reported(UNUSED void **state)
{
	struct testbed *bed = fixture_testbed(TREE);
	const struct node *host = &bed->lab->fabric.nodes.at[testbed_node(bed, "host2")];

	bed->lab->nodes[testbed_node(bed, "host2")].hardware.pkey_capacity = 2;

	struct control_fixture *fixture = fixture_open(
		bed, "host0",
		text_label("[partition a]\npkey = 0x1\nfull = all\nlimited = 0x%" PRIx64 "\n",
			   host->guid)
			.text);

	testbed_settle(bed);
	assert_has(fixture_ask(fixture, "events"),
		   "is the GUID of a node, not of a port, so it matches nothing");
	assert_has(fixture_refusal(fixture, "partition add b adapters"),
		   "but it holds 2, which leaves out b");
	fixture_close(fixture);
}

static void run_time_partitions_are_durable(UNUSED void **state)
{
	struct control_fixture *fixture = fixture_on(TREE, OPEN);
	struct testbed *bed = fixture->manager->bed;
	uint64_t host2 = lab_port_guid(bed->lab, testbed_port(bed, "host2"));
	uint64_t host3 = lab_port_guid(bed->lab, testbed_port(bed, "host3"));

	/* An edit that was never reloaded must not come into force on the way. */
	fixture_write_config(fixture, "[partition draft]\npkey = 0x9\nfull = all\n");
	assert_has(fixture_ask(fixture, "partition add job --pkey 0x42 0x%" PRIx64, host2),
		   "pkey|0x0042");
	fixture_ask(fixture, "member add job 0x%" PRIx64 " --membership limited", host3);
	assert_true(holds(fixture, "host2", 0x8042) && holds(fixture, "host3", 0x42));
	assert_false(holds(fixture, "host2", 0x8009));
	assert_has(fixture_ask(fixture, "partitions job"), "job|0x0042|run-time|yes|2|1|1|0\n");
	assert_has(fixture->answer.data, "host3 port 1|");

	fixture_restart(fixture);
	fixture_ask(fixture, "reload");
	assert_true(holds(fixture, "host2", 0x8042));
	fixture_ask(fixture, "member remove job 0x%" PRIx64, host2);
	assert_false(holds(fixture, "host2", 0x8042));
	fixture_refusal(fixture, "member add job host4");
	assert_has(fixture_refusal(fixture, "member add job 0x%" PRIx64,
				   bed->lab->fabric.nodes.at[testbed_node(bed, "host4")].guid),
		   "not of a port");
	assert_has(fixture_refusal(fixture, "member remove job 0x%" PRIx64 "/1", host3),
		   "GUID of a switch");
	assert_has(fixture_refusal(fixture, "partition add job --index0"), "with other options");
	fixture_refusal(fixture, "partition remove draft");
	assert_has(fixture_refusal(fixture, "partition add other 0x43"), "--pkey");
	fixture->manager->host->disk_error = ENOSPC;
	assert_has(fixture_refusal(fixture, "partition remove job"), "nothing has changed");
	assert_true(holds(fixture, "host3", 0x42));
	fixture->manager->host->disk_error = 0;
	fixture_ask(fixture, "partition remove job");
	assert_false(holds(fixture, "host3", 0x42));
	fixture_close(fixture);
}

static void a_signal_waits_for_a_change_being_stored(UNUSED void **state)
{
	struct control_fixture *fixture = fixture_on(TREE, OPEN);
	struct errand add = { 0 };
	struct error error;

	fixture->manager->host->job_time = SECOND;
	errand_start(&add, fixture, "partition add job adapters");
	lab_run(fixture->manager->bed->lab, 10 * MSEC);
	fixture_write_config(fixture, "[manager]\npriority = 7\n");
	assert_true(sm_reload_file(fixture->manager->sm, &fixture->source, &error));
	errand_wait(&add, fixture);
	lab_run(fixture->manager->bed->lab, 5 * SECOND);
	assert_has(fixture_ask(fixture, "status"), "priority|7\n");
	assert_has(fixture_ask(fixture, "partitions"), "job|");
	buffer_free(&add.output);
	fixture_close(fixture);
}

static void an_export_reads_back_the_same(UNUSED void **state)
{
	struct control_fixture *fixture = fixture_on("fat3,radix=8,cut=0.1,shuffle=1", "");
	struct findings differences = { 0 };
	struct fabric read = { 0 };
	struct error error;

	fixture_ask(fixture, "topology");
	assert_true(topology_parse(fixture->answer.data, "export", &read, &error));
	cabling_compare(&fixture->manager->bed->lab->fabric, &read, &differences);
	assert_int_equal(differences.list.count, 0);
	assert_has(fixture_refusal(fixture, "topology --format svg"),
		   "ibnetdiscover|graphviz|slurm|slurm-block");
	fabric_free(&read);
	fixture_close(fixture);
}

static void a_slow_reader_pauses_its_command(UNUSED void **state)
{
	struct control_fixture *fixture = fixture_on("fat3,radix=10", "");
	struct testbed *bed = fixture->manager->bed;
	struct errand slow = { .slow = true }, deposed = { .slow = true };

	errand_start(&slow, fixture, "--json links");
	lab_run(bed->lab, SECOND);
	assert_in_range(slow.output.length, 1, 100);
	errand_wait(&slow, fixture);
	assert_true(slow.output.length > 100000);
	assert_string_equal(slow.output.data, fixture_ask(fixture, "--json links"));

	errand_start(&deposed, fixture, "--json links");
	fixture_open(bed, "host9", "[manager]\npriority = 9\n");
	while (fixture->manager->sm->view.plan)
		assert_true(lab_step(bed->lab, 5 * MINUTE));
	errand_wait(&deposed, fixture);
	assert_has(deposed.output.data,
		   "],\n  \"error\": \"the manager has started afresh or is no");
	buffer_free(&slow.output);
	buffer_free(&deposed.output);
	fixture_close(fixture);
}

static void slow_readers_cannot_keep_others_waiting(UNUSED void **state)
{
	struct control_fixture *fixture = fixture_on(TREE, "");
	struct errand slow[2] = { { .slow = true }, { .slow = true } };

	for (size_t i = 0; i < ARRAY_SIZE(slow); i++)
		errand_start(&slow[i], fixture, "--json topology");
	assert_has(fixture_ask(fixture, "verify"), "verified|yes");
	assert_has(slow[0].failure.text, "too slowly");
	errand_wait(&slow[1], fixture);
	assert_string_equal(slow[1].failure.text, "");
	for (size_t i = 0; i < ARRAY_SIZE(slow); i++)
		buffer_free(&slow[i].output);
	fixture_close(fixture);
}

static void events_are_followed_and_bounded(UNUSED void **state)
{
	struct control_fixture *fixture = fixture_on(TREE, "");
	struct testbed *bed = fixture->manager->bed;
	struct errand follower = { 0 };

	errand_start(&follower, fixture, "events --follow --last 0");
	lab_run(bed->lab, SECOND);
	assert_string_equal(follower.output.data, "");
	lab_unplug(bed->lab, testbed_port(bed, "leaf1:3"));
	testbed_settle(bed);
	assert_has(follower.output.data, "link down: ");
	for (unsigned i = 0; i < 5000; i++)
		sm_log(fixture->manager->sm, LOG_INFO, "line\n%u", i);
	lab_run(bed->lab, SECOND);
	assert_has(follower.output.data, " events were overwritten unread)\n");
	assert_has(follower.output.data, "line?4999\n");
	assert_int_equal(count_of(fixture_ask(fixture, "events --last 9999"), "\n"), 4096);
	call_abandon(follower.call);
	buffer_free(&follower.output);
	fixture_close(fixture);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_fabric_is_listed),
		cmocka_unit_test(groups_are_listed_with_their_members),
		cmocka_unit_test(a_path_is_the_one_on_the_switches),
		cmocka_unit_test(verify_can_fail),
		cmocka_unit_test(a_sweep_mends_a_switch),
		cmocka_unit_test(a_dry_run_foretells_and_writes_nothing),
		cmocka_unit_test(a_member_without_the_key_is_reported),
		cmocka_unit_test(run_time_partitions_are_durable),
		cmocka_unit_test(a_signal_waits_for_a_change_being_stored),
		cmocka_unit_test(an_export_reads_back_the_same),
		cmocka_unit_test(a_slow_reader_pauses_its_command),
		cmocka_unit_test(slow_readers_cannot_keep_others_waiting),
		cmocka_unit_test(events_are_followed_and_bounded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
