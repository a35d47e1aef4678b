/* How much the fabric holds now. */
#pragma once

#include "sm/subnet/core.h"

struct census {
	uint32_t switches;
	uint32_t host_ports, host_ports_in_service;
	uint32_t aggregation_nodes; /* among those: all that are inside switches */
	uint32_t links, links_active;
	uint32_t lids;
};

struct census census_take(const struct core *core);
