/*
 * A lab fabric with a manager on host0, and hosts that ask its SA. Requests are built and replies
 * read by byte offset, so that the tests share no layout with the SA.
 */
#pragma once

#include <infiniband/umad_sa.h>

#include "lab/device/client.h"
#include "lab/device/faults.h"
#include "lab/judge.h"
#include "sm/sa/sa.h"
#include "tests/support/sa_requests.h"
#include "tests/support/testbed.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* Eight hosts, two on each of four leaves, and two spines. */
#define SMALL "fat2,radix=4"

/*
 * On SMALL: host1 is a full member of partition 0x10 and host2 and host3 are limited ones; host4
 * and host5 have partition 0x20. Only the manager is a full member of the default partition.
 */
const char *fixture_tenants(void);

#define assert_logged(text) assert_true(fixture_logged(text) > 0)

enum {
	NO_ANSWER = 0xffff,
	NO_RESOURCES = 0x100,
	INVALID = 0x200,
	NO_RECORDS = 0x300,
	TOO_MANY = 0x400,
	BAD_GID = 0x500,
	TOO_FEW_COMPONENTS = 0x600,
	DENIED = 0x700,
	SA_KEY = 1,
};

/* It lasts until the same host receives another. */
struct answer {
	uint16_t status; /* or NO_ANSWER */
	uint8_t method;
	unsigned count, stride;
	size_t length;
	const uint8_t *mad, *record;
};

/* One at a time, for the test that is running. */
extern struct sa_fixture {
	struct testbed *bed;
	struct lab *lab;
	struct sm *sm; /* these two are the master's */
	struct sa *sa;
	struct lab_host *host;
	struct lab_client **kernels; /* by port */
	VEC(struct lab_client *) clients;
	uint32_t tid;
} fixture;

/* fixture_start() does both. Between them a test can change the hardware. */
void fixture_build(const char *shape);
PRINTF_LIKE(1, 2) void fixture_boot(const char *config, ...);
void fixture_start(const char *shape, const char *config);

/* For cmocka's teardown. Fails if the lab has recorded a violation. */
int fixture_end(void **state);
#define FIXTURE_TEST(test) cmocka_unit_test_teardown(test, fixture_end)

/* Runs until the manager and the SA have nothing left to do. */
void fixture_settle(void);
PRINTF_LIKE(1, 2) void fixture_reload(const char *config, ...);

/* Kills the master, and starts one with no memory of it on this host. Does not wait for it. */
void fixture_replace_master(unsigned number, const char *config);

struct sa_stats fixture_stats(void);
unsigned fixture_logged(const char *text); /* how many times */

uint32_t host(unsigned number); /* its port */
uint32_t node_named(const char *name);
uint16_t lid_of(uint32_t port);
uint64_t guid_of(uint32_t port);
struct lab_client *client_of(uint32_t port); /* on queue pair 1 */
struct lab_client *fixture_open(uint32_t port, uint32_t qpn);

/* A request with no TID gets a fresh one. */
void post(struct lab_client *client, struct test_request request);
struct answer collect(struct lab_client *client, usec_t patience);
struct answer ask_from(struct lab_client *client, struct test_request request);
struct answer ask(uint32_t port, struct test_request request);

static inline const uint8_t *record_at(struct answer answer, unsigned index)
{
	return answer.record + (size_t)index * answer.stride;
}

/* Each asserts success. The first returns the MLID; the second waits for the tree to shrink. */
uint16_t must_join(uint32_t port, struct gid mgid, uint8_t state);
void must_leave(uint32_t port, struct gid mgid, uint8_t state);

/* A bit for each host, by number, that gets a copy. Asserts that there is no loop. */
uint64_t flood(uint32_t port, uint16_t mlid);
