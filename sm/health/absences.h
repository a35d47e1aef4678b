/* What is on the roster, and not in the fabric. */
#pragma once

#include "sm/health/findings.h"

void absences_find(const struct sm *sm, struct findings *findings);

struct absence_counts {
	uint32_t switches, host_ports;
};

struct absence_counts absences_count(const struct sm *sm);

/* Lists the indices in the roster of the switches that are lost, and have not been replaced. */
void absences_list_switches(const struct sm *sm, index_vec *switches);
