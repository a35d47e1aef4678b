/* The libibumad transport and the choice of a port, against the kernel's rules. */
#include <endian.h>
#include <errno.h>
#include <poll.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>
#include <infiniband/umad_sa.h>

#include "mad/umad/hca.h"
#include "mad/umad/inbox.h"
#include "mad/wire.h"
#include "tests/support/fake_umad.h"
#include "util/file.h"

#define PORT(...) fake_add((struct fake_port){ .device = __VA_ARGS__ })

enum {
	PATIENCE_MS = 60000,
	SMP = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
	SA = UMAD_CLASS_SUBN_ADM,
};

static struct hca *hca;
static struct hca_choice choice;
static hca_candidate_vec others;
static struct error error;
static uint64_t shed;
static VEC(struct mad_packet) received;

static void close_port(void)
{
	if (hca)
		hca_close(hca);
	hca = NULL;
	vec_free(&others);
}

static enum hca_result open_port(const char *wanted)
{
	struct hca_opened opened;

	close_port();

	enum hca_result result = hca_open(wanted, &opened, &error);

	hca = opened.hca;
	choice = opened.choice;
	others = opened.others;
	assert_int_equal(hca != NULL, result == HCA_READY);
	return result;
}

static int tear_down(UNUSED void **state)
{
	close_port();
	shed = 0;
	vec_foreach(packet, &received)
		free((void *)packet->mad);
	vec_free(&received);
	fake_reset();
	return 0;
}

static void assert_error(const char *part)
{
	if (!strstr(error.text, part))
		fail_msg("'%s' lacks '%s'", error.text, part);
}

static void assert_chosen(const char *wanted, const char *name)
{
	assert_int_equal(open_port(wanted), HCA_READY);
	assert_string_equal(hca_port_name(&choice.smi).text, name);
}

static void assert_not_chosen(const char *wanted, enum hca_result result, const char *why)
{
	assert_int_equal(open_port(wanted), result);
	assert_error(why);
}

static void keep(UNUSED void *context, const struct mad_packet *packet)
{
	struct mad_packet copy = *packet;

	assert_int_equal((uintptr_t)packet->mad % 8, 0);
	copy.mad = xmemdup(packet->mad, MAX(packet->length, MAD_SIZE));
	vec_push(&received, copy);
}

static void open_first_port(void)
{
	assert_int_equal(open_port(NULL), HCA_READY);
	hca_transport(hca)->receive = keep;
}

static struct fake_port *open_plain_port(void)
{
	struct fake_port *port = PORT("mlx5_0", 1, 0xa1);

	open_first_port();
	return port;
}

static bool deliver(void)
{
	assert_int_equal(poll(&(struct pollfd){ hca_fd(hca), POLLIN, 0 }, 1, PATIENCE_MS), 1);
	return hca_deliver(hca, &shed, &error);
}

static void deliver_until(uint32_t count)
{
	while (received.count + shed < count)
		assert_true(deliver());
}

static void arrive(struct fake_port *port, uint16_t lid, uint8_t class, uint8_t method)
{
	uint8_t mad[MAD_SIZE] = { 1, class, 1, method };

	fake_arrive(port, &(ib_mad_addr_t){ .lid = htobe16(lid) }, 0, mad, sizeof(mad));
}

static int send_class(uint8_t class, usec_t timeout)
{
	_Alignas(8) uint8_t mad[MAD_SIZE] = { 1, class };
	struct transport *transport = hca_transport(hca);

	return transport->send(transport, &(struct mad_packet){ .mad = mad, .length = MAD_SIZE },
			       timeout, 0);
}

static void ethernet_is_passed_over_and_refused(UNUSED void **state)
{
	PORT("cxgb4_0", 1, 0xc1, .node_type = FAKE_RNIC);
	PORT("mlx5_0", 1, 0xa1, "Ethernet");
	assert_not_chosen(NULL, HCA_NOT_YET, "no InfiniBand port");
	PORT("mlx5_1", 1, 0xb1);
	assert_chosen(NULL, "mlx5_1 port 1");
	assert_not_chosen("mlx5_0", HCA_UNUSABLE, "mlx5_0 port 1 runs Ethernet");
	assert_not_chosen("0xa1", HCA_UNUSABLE, "mlx5_0 port 1 runs Ethernet");
	assert_not_chosen("cxgb4_0:1", HCA_UNUSABLE, "cxgb4_0 runs Ethernet (iWARP)");
}

static void a_port_is_named_in_any_way(UNUSED void **state)
{
	PORT("mlx5_2", 1, 0xa1, "Ethernet");
	PORT("mlx5_2", 2, 0xa2);
	PORT("mlx5_10", 1, 0x0002c903000000b1);
	PORT("switch0", 0, 0xd0, .node_type = IB_NODE_SWITCH, .down = true);
	assert_chosen(NULL, "mlx5_2 port 2");
	assert_chosen("mlx5_2", "mlx5_2 port 2");
	assert_chosen("mlx5_10:1", "mlx5_10 port 1");
	assert_chosen("0x0002C903000000B1", "mlx5_10 port 1");
	assert_chosen("0002:c903:0000:00b1", "mlx5_10 port 1");
	assert_chosen("switch0:0", "switch0 port 0");
	assert_not_chosen("mlx5_10:2", HCA_UNUSABLE, "mlx5_10 has no port 2");
	assert_not_chosen("mlx5_3", HCA_NOT_YET, "mlx5_3 is not on this host");
}

static void the_device_the_link_and_the_module_are_awaited(UNUSED void **state)
{
	assert_not_chosen(NULL, HCA_NOT_YET, "no InfiniBand port");

	struct fake_port *port = PORT("mlx5_0", 1, 0xa1, .down = true, .no_umad = true);

	assert_not_chosen(NULL, HCA_NOT_YET, "mlx5_0 port 1 has no link");
	port->down = false;
	assert_not_chosen(NULL, HCA_NOT_YET, "ib_umad");
	port->no_umad = false;
	assert_chosen(NULL, "mlx5_0 port 1");
}

static void a_port_with_a_link_is_preferred_but_never_substituted(UNUSED void **state)
{
	PORT("mlx5_0", 1, 0xa1, .down = true);
	PORT("mlx5_1", 1, 0xb1, .sm_disabled = true);
	PORT("mlx5_2", 1, 0xc1);
	assert_chosen(NULL, "mlx5_2 port 1");
	assert_not_chosen("mlx5_0", HCA_NOT_YET, "no link");
	assert_not_chosen("mlx5_1", HCA_UNUSABLE, "virtual function");
}

static void assert_agent(const struct fake_agent *agent, int class, int version, int rmpp_version)
{
	assert_int_equal(agent->class, class);
	assert_int_equal(agent->version, version);
	assert_int_equal(agent->rmpp_version, rmpp_version);
}

static void agents_take_the_right_methods(UNUSED void **state)
{
	const struct fake_agent *agents = open_plain_port()->agents;

	assert_agent(&agents[0], SMP, 1, 0);
	assert_agent(&agents[1], UMAD_CLASS_SUBN_LID_ROUTED, 1, 0);
	assert_agent(&agents[2], SA, 2, 1);
	assert_agent(&agents[3], UMAD_CLASS_PERF_MGMT, 1, 0);
	assert_int_equal(agents[0].methods[0], 0x26);
	assert_int_equal(agents[1].methods[0], 0x26);
	assert_int_equal(agents[2].methods[0], ~UINT64_C(0xe1));
	assert_int_equal(agents[2].methods[1], UINT64_MAX);
	assert_int_equal(agents[3].methods[0] | agents[3].methods[1], 0);
}

static void a_refusal_names_the_port_and_the_cause(UNUSED void **state)
{
	/* A device policy gives EPERM, and only a restart reads that policy again. */
	struct fake_port *port = PORT("mlx5_0", 1, 0xa1, .open_errno = EPERM);

	assert_not_chosen(NULL, HCA_UNUSABLE,
			  "mlx5_0 port 1: cannot open the umad device: Operation not permitted");
	port->open_errno = 0;
	port->register_errno = EINVAL;
	assert_not_chosen(
		NULL, HCA_UNUSABLE,
		"mlx5_0 port 1: cannot register for directed-route SMPs: Invalid argument");
	assert_false(port->open);
}

static void udev_is_awaited_and_changes_no_choice(UNUSED void **state)
{
	struct fake_port *port = PORT("mlx5_0", 1, 0xa1, .open_errno = ENOENT);

	PORT("mlx5_1", 1, 0xb1);
	assert_not_chosen(NULL, HCA_NOT_YET, "mlx5_0 port 1: cannot open the umad device: No such");
	port->open_errno = EACCES;
	assert_not_chosen("mlx5_0", HCA_NOT_YET, "Permission denied; the user needs");
	port->open_errno = 0;
	port->issm = "/proc/self/issm0";
	assert_not_chosen(NULL, HCA_NOT_YET, "cannot open /proc/self/issm0");
	assert_false(port->open);
	port->issm = NULL;
	assert_chosen(NULL, "mlx5_0 port 1");
}

static void a_held_port_gives_way_to_the_next(UNUSED void **state)
{
	struct fake_port *held = PORT("mlx5_0", 1, 0xa1, .register_errno = EINVAL);

	PORT("mlx5_1", 1, 0xb1, .down = true);
	PORT("mlx5_2", 1, 0xc1, "Ethernet");
	assert_not_chosen(NULL, HCA_UNUSABLE, "another subnet manager");
	PORT("mlx5_3", 1, 0xd1);
	PORT("mlx5_4", 1, 0xe1);
	assert_chosen(NULL, "mlx5_3 port 1");
	assert_false(held->open);
	assert_int_equal(others.count, 3);
	assert_non_null(strstr(others.at[0].why.text, "mlx5_0 port 1: cannot register"));
	assert_non_null(strstr(others.at[1].why.text, "mlx5_4 port 1 has a link too"));
	assert_string_equal(others.at[2].why.text, "mlx5_1 port 1 has no link");
}

static void a_named_port_that_is_held_is_refused(UNUSED void **state)
{
	PORT("mlx4_0", 1, 0xa1, .register_errno = EINVAL);
	PORT("mlx4_0", 2, 0xa2);
	assert_not_chosen("mlx4_0:1", HCA_UNUSABLE, "another subnet manager");
	assert_not_chosen("0xa1", HCA_UNUSABLE, "another subnet manager");
	assert_not_chosen("mlx4_0", HCA_UNUSABLE, "another subnet manager");
}

static void another_plane_is_not_another_port(UNUSED void **state)
{
	PORT("mlx5_0", 1, 0xa1, .sm_disabled = true);
	PORT("smi0", 1, 0xa1, .register_errno = EINVAL);
	PORT("smi0", 2, 0xa1);
	assert_not_chosen(NULL, HCA_UNUSABLE, "another subnet manager");
}

static void the_limit_of_libibumad_is_named(UNUSED void **state)
{
	static char class[] = "/tmp/ibsm.XXXXXX";

	assert_non_null(fake_mad_class = mkdtemp(class));

	struct label umad = text_label("%s/umad%d", class, UMAD_MAX_PORTS);
	struct label device = text_label("%s/ibdev", umad.text);
	struct label port = text_label("%s/port", umad.text);

	assert_int_equal(mkdir(umad.text, 0700), 0);
	assert_int_equal(file_replace(device.text, "mlx5_70\n", 8), 0);
	assert_int_equal(file_replace(port.text, "1\n", 2), 0);
	PORT("mlx5_0", 1, 0xa1, .down = true);
	PORT("mlx5_70", 1, 0xb1, .no_umad = true);
	assert_not_chosen(NULL, HCA_NOT_YET, "past libibumad's limit");
	PORT("mlx5_7", 1, 0xc1, .no_umad = true);
	assert_not_chosen("mlx5_7", HCA_NOT_YET, "ib_umad module");
	assert_false(unlink(device.text) || unlink(port.text) || rmdir(umad.text) || rmdir(class));
}

static void a_multi_plane_adapter_uses_both_devices(UNUSED void **state)
{
	struct fake_port *gsi = PORT("mlx5_0", 1, 0xa1, .sm_disabled = true);

	PORT("smi0", 1, 0xa1, .down = true);

	struct fake_port *smi = PORT("smi0", 2, 0xa1);

	assert_chosen("smi0:2", "smi0 port 2");
	assert_string_equal(choice.gsi.device, "mlx5_0");
	open_first_port();
	assert_int_equal(send_class(SMP, 0), 0);
	assert_int_equal(send_class(SA, 0), 0);
	assert_int_equal(smi->agents[smi->sent->agent_id].class, SMP);
	assert_int_equal(gsi->agents[gsi->sent->agent_id].class, SA);
	arrive(smi, 1, SMP, UMAD_METHOD_GET);
	arrive(gsi, 1, SA, UMAD_METHOD_GET);
	deliver_until(2);
}

static void a_reply_mirrors_the_whole_address(UNUSED void **state)
{
	struct fake_port *port = open_plain_port();
	struct transport *transport = hca_transport(hca);
	uint8_t mad[MAD_SIZE] = { 1, SA, 2, UMAD_METHOD_GET };
	ib_mad_addr_t from = {
		.qpn = htobe32(0x123456),
		.qkey = htobe32(UMAD_QKEY),
		.lid = htobe16(0x1234),
		.sl = 3,
		.path_bits = 2,
		.grh_present = 1,
		.gid_index = 4,
		.hop_limit = 5,
		.traffic_class = 6,
		.gid = { 0xfe, 0x80, [15] = 9 },
		.flow_label = htobe32(0xabcde),
		.pkey_index = 7,
	};

	fake_arrive(port, &from, 0, mad, sizeof(mad));
	deliver_until(1);
	assert_int_equal(received.at[0].address.lid, 0x1234);
	assert_int_equal(received.at[0].address.qpn, 0x123456);
	assert_int_equal(received.at[0].address.flow_label, 0xabcde);
	assert_int_equal(transport->send(transport, &received.at[0], 0, 3), 0);
	assert_memory_equal(&port->sent->addr, &from, sizeof(from));
	assert_int_equal(port->sent->timeout_ms, 0);
	assert_int_equal(port->sent->retries, 3);
}

static void sends_keep_their_timeout_and_their_errno(UNUSED void **state)
{
	struct fake_port *port = open_plain_port();

	assert_int_equal(send_class(SMP, 1), 0);
	assert_int_equal(port->sent->timeout_ms, 1); /* with 0 the kernel would drop the reply */
	assert_int_equal(send_class(UMAD_CLASS_CM, 0), EINVAL);
	port->send_errno = ENOMEM;
	assert_int_equal(send_class(SMP, 0), ENOMEM);
}

static void messages_of_any_length_pass(UNUSED void **state)
{
	static uint8_t mad[1 << 20] = { 1, SA, 2, UMAD_SA_METHOD_GET_MULTI, [999] = 42 };
	struct fake_port *port = open_plain_port();
	struct transport *transport = hca_transport(hca);
	ib_mad_addr_t from = { 0 };

	fake_arrive(port, &from, 0, mad, 1000);
	fake_arrive(port, &from, 0, mad, sizeof(mad));
	fake_arrive(port, &from, 0, mad, MAD_HEADER_SIZE - 1);
	fake_arrive(port, &from, ETIMEDOUT, mad, MAD_HEADER_SIZE);
	deliver_until(3);
	assert_int_equal(received.at[0].length, 1000);
	assert_int_equal(received.at[1].length, INBOX_MAX_LENGTH);
	assert_false(received.at[1].expired);
	assert_int_equal(received.at[2].length, MAD_HEADER_SIZE);
	assert_true(received.at[2].expired);
	assert_int_equal(transport->send(transport, &received.at[0], 0, 0), 0);
	assert_int_equal(port->sent_length, 1000);
	assert_memory_equal(umad_get_mad(port->sent), mad, 1000);
}

static bool was_received(uint16_t lid)
{
	vec_foreach(packet, &received)
		if (packet->address.lid == lid)
			return true;
	return false;
}

static void floods_are_shed_and_delay_no_smp(UNUSED void **state)
{
	enum {
		EXCESS = 100,
		FLOOD = INBOX_QUEUE_LIMIT + EXCESS,
		HOSTS = 500
	};
	struct fake_port *port = open_plain_port();

	for (int i = 0; i < FLOOD; i++) {
		arrive(port, i % HOSTS, SA, UMAD_METHOD_GET);
		arrive(port, i % HOSTS, UMAD_CLASS_SUBN_LID_ROUTED, UMAD_METHOD_TRAP);
	}
	arrive(port, PERMISSIVE_LID, SMP, UMAD_METHOD_GET_RESP);
	arrive(port, HOSTS, SMP, UMAD_METHOD_GET);
	fake_wait_until_read(port);
	assert_true(deliver());
	assert_true(was_received(PERMISSIVE_LID) && was_received(HOSTS));
	assert_in_range(received.count, 4, 1000);
	assert_int_equal(shed, 2 * EXCESS);
	deliver_until(2 * FLOOD + 2);
}

static void one_host_cannot_crowd_out_another(UNUSED void **state)
{
	struct fake_port *port = open_plain_port();

	for (int i = 0; i < INBOX_QUEUE_LIMIT; i++)
		arrive(port, 1, SA, UMAD_METHOD_GET);
	arrive(port, 2, SA, UMAD_METHOD_GET);
	fake_wait_until_read(port);
	deliver_until(INBOX_QUEUE_LIMIT + 1);
	assert_true(was_received(2));
	assert_int_equal(received.count, INBOX_HOST_LIMIT + 1);
}

static void removal_is_reported(UNUSED void **state)
{
	fake_remove(open_plain_port());
	assert_false(deliver());
	assert_error("mlx5_0 port 1: cannot receive");
}

#define TEST(name) cmocka_unit_test_teardown(name, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(ethernet_is_passed_over_and_refused),
		TEST(a_port_is_named_in_any_way),
		TEST(the_device_the_link_and_the_module_are_awaited),
		TEST(a_port_with_a_link_is_preferred_but_never_substituted),
		TEST(agents_take_the_right_methods),
		TEST(a_refusal_names_the_port_and_the_cause),
		TEST(udev_is_awaited_and_changes_no_choice),
		TEST(a_held_port_gives_way_to_the_next),
		TEST(a_named_port_that_is_held_is_refused),
		TEST(another_plane_is_not_another_port),
		TEST(the_limit_of_libibumad_is_named),
		TEST(a_multi_plane_adapter_uses_both_devices),
		TEST(a_reply_mirrors_the_whole_address),
		TEST(sends_keep_their_timeout_and_their_errno),
		TEST(messages_of_any_length_pass),
		TEST(floods_are_shed_and_delay_no_smp),
		TEST(one_host_cannot_crowd_out_another),
		TEST(removal_is_reported),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
