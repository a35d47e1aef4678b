/* Filling the subnet from what another manager has read, a node at a time, in place of reading. */
#pragma once

#include "sm/discovery/discovery.h"
#include "util/codec.h"

void recall_write_node(const struct core *core, uint32_t node, struct buffer *out);

/* Appends a node to the subnet. After a false from either of these, the subnet must be cleared. */
bool recall_node(struct discovery *discovery, struct subnet *subnet, struct decoder *in);

/* Checks that the nodes make a subnet, in which all can be reached from the port with this GUID. */
bool recall_finish(struct discovery *discovery, struct subnet *subnet, uint64_t own_guid);

/* Has the port read again, and takes no manager to be there unless that shows one. */
void recall_doubt_manager(struct discovery *discovery, struct subnet *subnet, uint32_t port);
