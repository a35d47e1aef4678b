/* The words for a port that is out of service, or that refuses something, and what that costs. */
#pragma once

#include "sm/discovery/port_faults.h"
#include "sm/flaps.h"
#include "sm/subnet/refusals.h"

void port_alarms_log_refusal(const struct core *core, uint32_t port, enum refusal refusal);

/* Names the gravest case, and counts the others of its sort. False if there is none. */
bool port_alarms_describe(const struct core *core, struct port_faults *faults,
			  const struct flaps *flaps, struct error *alarm);
