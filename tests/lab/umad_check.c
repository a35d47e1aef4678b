/*
 * The kernel's umad semantics, as a program sees them through libibumad. test_soft_hca.sh runs this
 * at an Active adapter whose P_Key table has 0xffff and then another key. It talks to its own port.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <errno.h>
#include <fcntl.h>
#include <infiniband/mad.h>
#include <infiniband/umad.h>
#include <limits.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "util/base.h"

enum {
	PATIENCE = 20000, /* milliseconds */
	TABLE_SIZE = 56 + 64 * 20000,
};

static struct {
	int client, server;
	int asker, answerer, smi; /* agents */
	umad_port_t port;
	void *umad;
	uint8_t *mad;
} t;

static int open_ports(UNUSED void **state)
{
	long methods[16 / sizeof(long)] = { 1 << IB_MAD_METHOD_GET_TABLE };

	t.client = umad_open_port(NULL, 0);
	t.server = umad_open_port(NULL, 0);
	t.asker = umad_register(t.client, IB_SA_CLASS, 2, 1, NULL);
	t.smi = umad_register(t.client, IB_SMI_DIRECT_CLASS, 1, 0, NULL);
	t.answerer = umad_register(t.server, IB_SA_CLASS, 2, 1, methods);
	t.umad = xcalloc(1, umad_size() + TABLE_SIZE);
	t.mad = umad_get_mad(t.umad);
	return t.asker < 0 || t.smi < 0 || t.answerer < 0 || umad_get_port(NULL, 0, &t.port);
}

static int close_ports(UNUSED void **state)
{
	free(t.umad);
	umad_release_port(&t.port);
	return umad_close_port(t.client) || umad_close_port(t.server);
}

static void build(unsigned class, unsigned method, uint32_t tid)
{
	memset(t.umad, 0, umad_size() + IB_MAD_SIZE);
	memcpy(t.mad, (uint8_t[]){ 1, class, class == IB_SA_CLASS ? 2 : 1, method }, 4);
	mad_set_field64(t.mad, 0, IB_MAD_TRID_F, UINT64_C(0xdeadbeef) << 32 | tid);
	umad_set_addr(t.umad, t.port.base_lid, 1, 0, 0);
}

static int receive(int fd, int space, int *length)
{
	*length = space;
	return umad_recv(fd, t.umad, length, PATIENCE);
}

static void a_method_has_one_agent(UNUSED void **state)
{
	long methods[16 / sizeof(long)] = { 1 << IB_MAD_METHOD_GET_TABLE };

	assert_true(umad_register(t.client, IB_SA_CLASS, 2, 1, methods) < 0);
	assert_true(umad_register(t.client, IB_SMI_CLASS, 1, 1, NULL) < 0);
	assert_int_equal(umad_unregister(t.server, t.answerer), 0);
	t.answerer = umad_register(t.server, IB_SA_CLASS, 2, 1, methods);
	assert_true(t.answerer >= 0);
}

static void a_get_that_no_agent_takes_is_refused(UNUSED void **state)
{
	int length;

	build(IB_SA_CLASS, IB_MAD_METHOD_GET, 1);
	assert_int_equal(umad_send(t.client, t.asker, t.umad, IB_MAD_SIZE, PATIENCE, 0), 0);
	assert_int_equal(receive(t.client, IB_MAD_SIZE, &length), t.asker);
	assert_int_equal(mad_get_field(t.mad, 0, IB_MAD_STATUS_F), 0x0c);
}

static void a_timeout_returns_only_the_header(UNUSED void **state)
{
	int length;

	build(IB_SA_CLASS, IB_MAD_METHOD_GET_TABLE, 2);
	assert_int_equal(umad_send(t.client, t.asker, t.umad, IB_MAD_SIZE, 10, 1), 0);
	assert_int_equal(receive(t.client, IB_MAD_SIZE, &length), t.asker);
	assert_int_equal(umad_status(t.umad), ETIMEDOUT);
	assert_int_equal(length, 24);

	/* It was sent twice, and the answer is now too late. */
	assert_int_equal(receive(t.server, IB_MAD_SIZE, &length), t.answerer);
	assert_int_equal(receive(t.server, IB_MAD_SIZE, &length), t.answerer);
	mad_set_field(t.mad, 0, IB_MAD_RESPONSE_F, 1);
	assert_int_equal(umad_send(t.server, t.answerer, t.umad, IB_MAD_SIZE, 0, 0), 0);
	assert_int_equal(umad_poll(t.client, 20), -ETIMEDOUT);
	assert_int_equal(umad_recv(t.client, t.umad, &length, 0), -EAGAIN);
}

static void assert_invalid(int fd, int agent, int length)
{
	assert_true(umad_send(fd, agent, t.umad, length, PATIENCE, 0) < 0);
	assert_int_equal(errno, EINVAL);
}

static void a_table_arrives_whole(UNUSED void **state)
{
	ib_mad_addr_t *address = umad_get_mad_addr(t.umad);
	int length, poller = epoll_create1(0);
	struct epoll_event event = { .events = EPOLLIN };

	build(IB_SA_CLASS, IB_MAD_METHOD_GET_TABLE, 3);
	umad_set_pkey(t.umad, 1);
	address->grh_present = 1;
	assert_int_equal(umad_send(t.client, t.asker, t.umad, IB_MAD_SIZE, PATIENCE, 0), 0);
	assert_invalid(t.client, t.asker, IB_MAD_SIZE);

	assert_int_equal(receive(t.server, IB_MAD_SIZE, &length), t.answerer);
	assert_int_equal((uint32_t)mad_get_field64(t.mad, 0, IB_MAD_TRID_F), 3);
	assert_int_not_equal(mad_get_field64(t.mad, 0, IB_MAD_TRID_F) >> 32, 0xdeadbeef);
	assert_int_equal(umad_get_pkey(t.umad), 1);
	assert_memory_equal(address->gid + 8, &t.port.port_guid, 8);
	mad_set_field(t.mad, 0, IB_MAD_RESPONSE_F, 1);
	assert_invalid(t.server, t.answerer, TABLE_SIZE);

	/* A response with no GRH is not the response to a request that had one. */
	address->grh_present = 0;
	assert_int_equal(umad_send(t.server, t.answerer, t.umad, IB_MAD_SIZE, 0, 0), 0);
	address->grh_present = 1;
	mad_set_field(t.mad, 0, IB_SA_RMPP_FLAGS_F, IB_RMPP_FLAG_ACTIVE);
	t.mad[TABLE_SIZE - 1] = 77;
	assert_int_equal(umad_send(t.server, t.answerer, t.umad, TABLE_SIZE, 0, 3), 0);
	t.mad[TABLE_SIZE - 1] = 0;

	assert_int_equal(epoll_ctl(poller, EPOLL_CTL_ADD, umad_get_fd(t.client), &event), 0);
	assert_int_equal(epoll_wait(poller, &event, 1, PATIENCE), 1);
	assert_int_equal(receive(t.client, IB_MAD_SIZE, &length), -ENOSPC);
	assert_int_equal(length, TABLE_SIZE);
	assert_int_equal(receive(t.client, TABLE_SIZE, &length), t.asker);
	assert_int_equal(t.mad[TABLE_SIZE - 1], 77);
	close(poller);
}

static void a_directed_route_starts_at_our_port(UNUSED void **state)
{
	build(IB_SMI_DIRECT_CLASS, IB_MAD_METHOD_GET, 4);
	mad_set_field(t.mad, 0, IB_DRSMP_DRSLID_F, 0xffff);
	mad_set_field(t.mad, 0, IB_DRSMP_HOPCNT_F, 1);
	mad_set_array(t.mad, 0, IB_DRSMP_PATH_F, (uint8_t[64]){ 0, 2 });
	assert_invalid(t.client, t.smi, IB_MAD_SIZE);
	build(IB_SA_CLASS, IB_MAD_METHOD_GET, 5);
	assert_invalid(t.client, 9, IB_MAD_SIZE);
}

static void issm_has_one_holder(UNUSED void **state)
{
	char path[PATH_MAX];
	umad_port_t port;

	assert_int_equal(umad_get_issm_path(NULL, 0, path, sizeof(path)), 0);

	int first = open(path, O_RDWR);

	assert_int_equal(open(path, O_RDWR | O_NONBLOCK), -1);
	assert_int_equal(errno, EAGAIN);
	assert_int_equal(umad_get_port(NULL, 0, &port), 0);
	assert_true(be32toh(port.capmask) & 2);
	umad_release_port(&port);
	assert_int_equal(close(first), 0);
	assert_int_equal(close(open(path, O_RDWR)), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_method_has_one_agent),
		cmocka_unit_test(a_get_that_no_agent_takes_is_refused),
		cmocka_unit_test(a_timeout_returns_only_the_header),
		cmocka_unit_test(a_table_arrives_whole),
		cmocka_unit_test(a_directed_route_starts_at_our_port),
		cmocka_unit_test(issm_has_one_holder),
	};

	return cmocka_run_group_tests(tests, open_ports, close_ports);
}
