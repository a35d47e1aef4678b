/* The other commands, against the lab. */
#include <arpa/inet.h>
#include <errno.h>
#include <infiniband/umad_sa.h>
#include <infiniband/umad_sa_mcm.h>

#include "fabric/topology.h"
#include "lab/client.h"
#include "sm/health/cabling.h"
#include "tests/control/desk.h"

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
	struct desk *desk = desk_on(TREE, "");
	struct testbed *bed = desk->manager->bed;

	assert_has(desk_ask(desk, "status"),
		   "switches|6\nhost ports|8, 8 active\nlinks|16, 16 active");
	assert_int_equal(count_of(desk_ask(desk, "nodes"), "|active|"), 14);
	assert_has(desk_ask(desk, "nodes %u", lab_lid(bed->lab, testbed_port(bed, "host5"))),
		   "host5|adapter|1|");
	lab_power(bed->lab, testbed_node(bed, "spine1"), false);
	testbed_settle(bed);
	assert_int_equal(count_of(desk_ask(desk, "links"), "|active|4xHDR|200 Gb/s|4096|"), 12);
	assert_int_equal(count_of(desk->answer.data, "|down|"), 4);
	desk_close(desk);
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
	struct desk *desk = desk_on(TREE, "");

	join_broadcast(desk->manager->bed, "host3");
	join_broadcast(desk->manager->bed, "host6");
	assert_has(desk_ask(desk, "multicast"), BROADCAST "|0xc000|0xffff|2048|10 Gb/s|0|2|yes\n");
	assert_has(desk_ask(desk, "multicast " BROADCAST), "|host6 port 1|");
	assert_int_equal(count_of(desk_ask(desk, "multicast 0xc000"), "|full\n"), 2);
	assert_has(desk_refusal(desk, "multicast 0xc001"), "no multicast group");
	desk_close(desk);
}

static void a_path_is_the_one_on_the_switches(UNUSED void **state)
{
	struct desk *desk = desk_on(TREE, CLASSES);
	struct testbed *bed = desk->manager->bed;
	unsigned up = lab_route(bed->lab, testbed_node(bed, "leaf0"),
				lab_lid(bed->lab, testbed_port(bed, "host7")));
	const char *text = desk_ask(desk, "path host1 host7 --service-id 0x55");

	assert_has(text, "sl|3\nclass|storage\nrule|disks\nsl source|rule");
	assert_has(text, "mtu|2048\n");
	assert_has(text, text_label("2|leaf0 port %u|spine%u port 1|4xHDR|4096|", up, up - 3).text);
	assert_has(text, "4|leaf3 port 2|host7 port 1|");
	assert_int_equal(count_of(text, "|4096|1\n") + count_of(text, "|4096|3\n"), 4);
	assert_int_equal(count_of(desk_ask(desk, "path host1 host7"), "|4096|0\n"), 4);
	assert_int_equal(count_of(desk_ask(desk, "path spine0 host7"), "|4xHDR|"), 2);
	assert_has(desk_refusal(desk, "path host1 host7 --pkey x"), "takes a number");
	desk_refusal(desk, "path host1 host7 --pkey 0x12");

	assert_has(desk_ask(desk, "qos host1"), "|storage|3|");
	assert_has(desk->answer.data, "|25.0%|25.0%|");
	bed->lab->ports[testbed_port(bed, "host1")].set.sl2vl[0] = 0xff;
	assert_has(desk_refusal(desk, "path host1 host7"), "lane 15");
	desk_close(desk);
}

static void verify_can_fail(UNUSED void **state)
{
	struct desk *desk = desk_on(TREE, "");
	struct testbed *bed = desk->manager->bed;
	uint8_t *entry = tables_row(desk->manager->sm->view.tables, 0) +
			 lab_lid(bed->lab, testbed_port(bed, "host7"));
	uint8_t sound = *entry;

	assert_has(desk_ask(desk, "verify"), "verified|yes");
	*entry = NO_ROUTE;
	assert_has(desk_refusal(desk, "verify"), "has no route");
	*entry = sound;
	desk_close(desk);
}

static void a_sweep_mends_a_switch(UNUSED void **state)
{
	struct desk *desk = desk_on(TREE, "");
	struct testbed *bed = desk->manager->bed;
	uint16_t lid = lab_lid(bed->lab, testbed_port(bed, "host7"));

	lab_corrupt_route(bed->lab, testbed_node(bed, "leaf1"), lid, 1);
	assert_has(desk_ask(desk, "sweep"), "lft writes|1\n");
	assert_int_not_equal(lab_route(bed->lab, testbed_node(bed, "leaf1"), lid), 1);
	desk_close(desk);
}

static void a_dry_run_foretells_and_writes_nothing(UNUSED void **state)
{
	struct desk *desk = desk_on("fat3,radix=4", "");
	struct lab *lab = desk->manager->bed->lab;

	assert_has(desk_ask(desk, "reload --dry-run"), "attributes to write|0\n");
	desk_write_config(desk, CLASSES "[routing]\nengine = acyclic\n");
	lab->stats = (struct lab_stats){ 0 };
	assert_has(desk_ask(desk, "reload --dry-run"), "host3 port 1|VLArbitrationTable\n");
	assert_has(desk->answer.data, "engine|acyclic\n");
	assert_int_equal(lab->stats.sets, 0);

	unsigned long foretold = strtoul(strstr(desk->answer.data, "lft writes|") + 11, NULL, 10);

	desk_ask(desk, "reload");
	assert_int_not_equal(foretold, 0);
	assert_int_equal(lab->stats.lft_writes, foretold);

	desk_write_config(desk, "[subnet]\nlmc = 9\n");
	assert_has(desk_refusal(desk, "reload --dry-run"), ":2: ");
	desk_write_config(desk, "[manager]\nnode_name_map = ibsm-no-such-map\n");
	assert_has(desk_refusal(desk, "reload"), "old configuration stays");
	assert_has(desk_ask(desk, "status"), "engine|acyclic\n");
	desk_close(desk);
}

static bool holds(const struct desk *desk, const char *host, uint16_t pkey)
{
	struct testbed *bed = desk->manager->bed;

	for (unsigned index = 0; index < 8; index++)
		if (lab_pkey(bed->lab, testbed_port(bed, host), index) == pkey)
			return true;
	return false;
}

static void a_member_without_the_key_is_reported(UNUSED void **state)
{
	struct testbed *bed = desk_testbed(TREE);
	const struct node *host = &bed->lab->fabric.nodes.at[testbed_node(bed, "host2")];

	bed->lab->nodes[testbed_node(bed, "host2")].hardware.pkey_capacity = 2;

	struct desk *desk = desk_open(
		bed, "host0",
		text_label("[partition a]\npkey = 0x1\nfull = all\nlimited = 0x%" PRIx64 "\n",
			   host->guid)
			.text);

	testbed_settle(bed);
	assert_has(desk_ask(desk, "events"),
		   "is the GUID of a node, not of a port, so it matches nothing");
	assert_has(desk_refusal(desk, "partition add b adapters"),
		   "but it holds 2, which leaves out b");
	desk_close(desk);
}

static void run_time_partitions_are_durable(UNUSED void **state)
{
	struct desk *desk = desk_on(TREE, "");
	struct testbed *bed = desk->manager->bed;
	uint64_t host2 = lab_port_guid(bed->lab, testbed_port(bed, "host2"));
	uint64_t host3 = lab_port_guid(bed->lab, testbed_port(bed, "host3"));

	/* An edit that was never reloaded must not come into force on the way. */
	desk_write_config(desk, "[partition draft]\npkey = 0x9\nfull = all\n");
	assert_has(desk_ask(desk, "partition add job --pkey 0x42 0x%" PRIx64, host2),
		   "pkey|0x0042");
	desk_ask(desk, "member add job 0x%" PRIx64 " --membership limited", host3);
	assert_true(holds(desk, "host2", 0x8042) && holds(desk, "host3", 0x42));
	assert_false(holds(desk, "host2", 0x8009));
	assert_has(desk_ask(desk, "partitions job"), "job|0x0042|run-time|yes|2|1|1|0\n");
	assert_has(desk->answer.data, "host3 port 1|");

	desk_restart(desk);
	desk_ask(desk, "reload");
	assert_true(holds(desk, "host2", 0x8042));
	desk_ask(desk, "member remove job 0x%" PRIx64, host2);
	assert_false(holds(desk, "host2", 0x8042));
	desk_refusal(desk, "member add job host4");
	assert_has(desk_refusal(desk, "member add job 0x%" PRIx64,
				bed->lab->fabric.nodes.at[testbed_node(bed, "host4")].guid),
		   "not of a port");
	assert_has(desk_refusal(desk, "member remove job 0x%" PRIx64 "/1", host3),
		   "GUID of a switch");
	assert_has(desk_refusal(desk, "partition add job --index0"), "with other options");
	desk_refusal(desk, "partition remove draft");
	assert_has(desk_refusal(desk, "partition add other 0x43"), "--pkey");
	desk->manager->host->disk_error = ENOSPC;
	assert_has(desk_refusal(desk, "partition remove job"), "nothing has changed");
	assert_true(holds(desk, "host3", 0x42));
	desk->manager->host->disk_error = 0;
	desk_ask(desk, "partition remove job");
	assert_false(holds(desk, "host3", 0x42));
	desk_close(desk);
}

static void a_signal_waits_for_a_change_being_stored(UNUSED void **state)
{
	struct desk *desk = desk_on(TREE, "");
	struct errand add = { 0 };
	struct error error;

	desk->manager->host->job_time = SECOND;
	errand_start(&add, desk, "partition add job adapters");
	lab_run(desk->manager->bed->lab, 10 * MSEC);
	desk_write_config(desk, "[manager]\npriority = 7\n");
	assert_true(sm_reload_file(desk->manager->sm, &desk->source, &error));
	errand_wait(&add, desk);
	lab_run(desk->manager->bed->lab, 5 * SECOND);
	assert_has(desk_ask(desk, "status"), "priority|7\n");
	assert_has(desk_ask(desk, "partitions"), "job|");
	buffer_free(&add.output);
	desk_close(desk);
}

static void an_export_reads_back_the_same(UNUSED void **state)
{
	struct desk *desk = desk_on("fat3,radix=8,cut=0.1,shuffle=1", "");
	struct findings differences = { 0 };
	struct fabric read = { 0 };
	struct error error;

	desk_ask(desk, "topology");
	assert_true(topology_parse(desk->answer.data, "export", &read, &error));
	cabling_compare(&desk->manager->bed->lab->fabric, &read, &differences);
	assert_int_equal(differences.list.count, 0);
	assert_has(desk_refusal(desk, "topology --format svg"), "ibnetdiscover|graphviz|slurm");
	fabric_free(&read);
	desk_close(desk);
}

static void a_slow_reader_pauses_its_command(UNUSED void **state)
{
	struct desk *desk = desk_on("fat3,radix=10", "");
	struct testbed *bed = desk->manager->bed;
	struct errand slow = { .slow = true }, deposed = { .slow = true };

	errand_start(&slow, desk, "--json links");
	lab_run(bed->lab, SECOND);
	assert_in_range(slow.output.length, 1, 100);
	errand_wait(&slow, desk);
	assert_true(slow.output.length > 100000);
	assert_string_equal(slow.output.data, desk_ask(desk, "--json links"));

	errand_start(&deposed, desk, "--json links");
	desk_open(bed, "host9", "[manager]\npriority = 9\n");
	while (desk->manager->sm->state == SM_MASTER)
		assert_true(lab_step(bed->lab, 5 * MINUTE));
	errand_wait(&deposed, desk);
	assert_has(deposed.output.data,
		   "],\n  \"error\": \"the manager has started afresh or is no");
	buffer_free(&slow.output);
	buffer_free(&deposed.output);
	desk_close(desk);
}

static void slow_readers_cannot_keep_others_waiting(UNUSED void **state)
{
	struct desk *desk = desk_on(TREE, "");
	struct errand slow[2] = { { .slow = true }, { .slow = true } };

	for (size_t i = 0; i < ARRAY_SIZE(slow); i++)
		errand_start(&slow[i], desk, "--json topology");
	assert_has(desk_ask(desk, "verify"), "verified|yes");
	assert_has(slow[0].failure.text, "too slowly");
	errand_wait(&slow[1], desk);
	assert_string_equal(slow[1].failure.text, "");
	for (size_t i = 0; i < ARRAY_SIZE(slow); i++)
		buffer_free(&slow[i].output);
	desk_close(desk);
}

static void events_are_followed_and_bounded(UNUSED void **state)
{
	struct desk *desk = desk_on(TREE, "");
	struct testbed *bed = desk->manager->bed;
	struct errand follower = { 0 };

	errand_start(&follower, desk, "events --follow --last 0");
	lab_run(bed->lab, SECOND);
	assert_string_equal(follower.output.data, "");
	lab_unplug(bed->lab, testbed_port(bed, "leaf1:3"));
	testbed_settle(bed);
	assert_has(follower.output.data, "link down: ");
	for (unsigned i = 0; i < 5000; i++)
		sm_log(desk->manager->sm, LOG_INFO, "line\n%u", i);
	lab_run(bed->lab, SECOND);
	assert_has(follower.output.data, " events were overwritten unread)\n");
	assert_has(follower.output.data, "line?4999\n");
	assert_int_equal(count_of(desk_ask(desk, "events --last 9999"), "\n"), 4096);
	call_abandon(follower.call);
	buffer_free(&follower.output);
	desk_close(desk);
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
