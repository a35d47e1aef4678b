/*
 * Hosts by where they are cabled. The leaves that hosts have in common make one group, as the rails
 * of one unit of a GPU cluster do. Each host is in one group.
 */
#pragma once

#include "fabric/export.h"
#include "util/hostlist.h"

struct host_groups {
	uint32_t *leaders;  /* by switch index: the switch that stands for its group */
	label_vec *hosts;   /* by the switch index of a leader */
	index_vec nameless; /* the ports of adapters whose descriptions name no host */
	uint32_t switch_count;
};

void host_groups_find(struct host_groups *groups, const struct drawing *drawing);
void host_groups_free(struct host_groups *groups);
