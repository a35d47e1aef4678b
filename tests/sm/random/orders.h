/*
 * Drains and run-time partitions that operators ask for. What a manager has acknowledged must be
 * in force wherever it is master, through any number of restarts and reloads.
 */
#pragma once

#include "tests/support/testbed.h"

struct orders *orders_create(struct testbed *bed);
void orders_destroy(struct orders *orders);

/* Each waits for the outcome, but no longer than 'patience'. */
void orders_drain(struct orders *orders, struct testbed_manager *manager, uint32_t trunk,
		  bool drained, usec_t patience);
void orders_admit(struct orders *orders, struct testbed_manager *manager, uint32_t host,
		  bool member, usec_t patience);

bool orders_are_obeyed(struct orders *orders, struct error *error);
