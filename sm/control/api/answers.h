/* Carrying out an order of the API. It runs as a command does, in steps. */
#pragma once

#include "sm/control/api/order.h"
#include "sm/control/call.h"

/* Embed one, and give its caller to call_create(), with answer_order() as the first step. */
struct api_call {
	struct caller caller;
	struct api_order order;
};

/* An order that reads reports the body of its reply. What a change reports is of no use. */
step_fn answer_order;

/* Whether the API may change this P_Key. */
bool answers_may_change(const struct config *config, unsigned pkey, struct error *error);

/* In listings.c. */
step_fn list_version, list_settings, list_ports, list_partitions;
