/*
 * Drains and run-time partitions that operators ask for. What has been acknowledged must be on the
 * disk of that manager and of each that was in step. It must be in force under any master that is,
 * or can reach, one of those, unless it is shown as disputed.
 */
#pragma once

#include "tests/support/testbed.h"

enum {
	TENANT_COUNT = 2,
	FIRST_TENANT_PKEY = 0x20,
};

struct orders *orders_create(struct testbed *bed);
void orders_destroy(struct orders *orders);

/* Each waits for the outcome, but no longer than 'patience'. */
void orders_drain(struct orders *orders, struct testbed_manager *manager, uint32_t trunk,
		  bool drained, usec_t patience);
void orders_admit(struct orders *orders, struct testbed_manager *manager, unsigned tenant,
		  uint32_t host, bool member, usec_t patience);

void orders_note_lost_disk(struct orders *orders, const struct testbed_manager *manager);

/* Whether the last order for this host and tenant was an acknowledged removal. */
bool orders_have_expelled(const struct orders *orders, unsigned tenant, uint32_t host);
unsigned orders_count_admissions(const struct orders *orders, unsigned tenant, uint32_t host);

/* Whether the manager's partitions have the host in the tenant. */
bool orders_manager_admits(const struct testbed_manager *manager, unsigned tenant, uint32_t host);
bool orders_port_has_key(const struct lab *lab, unsigned tenant, uint32_t port);

bool orders_are_obeyed(struct orders *orders, struct error *error);
