/*
 * The lab's own tests work a ring of four switches by hand. Switch n has host n on port 1, the next
 * switch on port 2 or 3, and LID 11 + n; host n has LID 1 + n. MADs are built with libibmad, as a
 * check on the lab's own offsets.
 */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <infiniband/mad.h>

#include "lab/device/client.h"
#include "lab/device/faults.h"
#include "lab/judge.h"

enum {
	RING_SIZE = 4,
	NO_ANSWER = -1,
	BAD_VALUE = 0x1c,
	SWITCH_LIDS = 11,
};

struct lab_fixture {
	struct lab *lab;
	struct lab_client *client; /* at host 0 */
	uint64_t m_key;
	uint32_t tid;
	uint8_t data[LAB_SMP_DATA_SIZE]; /* for a Set; then the last reply */
};

#define FIXTURE_TEST(name) cmocka_unit_test_setup_teardown(name, fixture_create, fixture_destroy)

/* A test fails if it leaves a violation unclaimed. */
int fixture_create(void **state);
int fixture_destroy(void **state);

uint32_t fixture_port(const struct lab_fixture *fixture, const char *name);
uint32_t fixture_node(const struct lab_fixture *fixture, const char *name);

/* A directed-route request for a node, sent clockwise. */
void fixture_build(struct lab_fixture *fixture, uint8_t *mad, const char *node, unsigned method,
		   unsigned attribute, uint32_t modifier);

/* Each returns the status, or NO_ANSWER. */
int fixture_get(struct lab_fixture *fixture, const char *node, unsigned attribute,
		uint32_t modifier);
int fixture_set(struct lab_fixture *fixture, const char *node, unsigned attribute,
		uint32_t modifier);

/* Reads a port's PortInfo into fixture->data, made ready to be set. */
void fixture_read_port(struct lab_fixture *fixture, const char *node, unsigned number);
int fixture_change_port(struct lab_fixture *fixture, const char *node, unsigned number,
			enum MAD_FIELDS field, uint32_t value);

/* Routes a LID at switch n: +1 is clockwise, -1 the other way, and 0 nowhere. */
void fixture_route(struct lab_fixture *fixture, unsigned n, unsigned lid, int direction);

/* Gives LIDs and routes that never cross from switch 3 to switch 0; then makes all Active. */
void fixture_address(struct lab_fixture *fixture);
void fixture_activate(struct lab_fixture *fixture);
void fixture_bring_up(struct lab_fixture *fixture);

/* Demands that the first violation contains the text, and forgets them all. */
void fixture_claim(struct lab_fixture *fixture, const char *text);

/* Demands that the judge's complaint contains the text, or with NULL that there is none. */
void fixture_judge(struct lab_fixture *fixture, const char *text);
