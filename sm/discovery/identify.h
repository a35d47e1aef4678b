/*
 * Which node has answered a probe: a new one, a known one on a new or moved cable, or one that has
 * another's GUID. A moved cable and a duplicate look alike until the old place is probed again.
 */
#pragma once

#include "sm/discovery/discovery.h"

/* Room for a full subnet of the largest switches and for its churn, but not for endless lies. */
enum {
	MAX_KNOWN_PORTS = 1 << 21
};

struct identifier *identifier_create(struct discovery *discovery, struct subnet *subnet);
void identifier_destroy(struct identifier *identifier);

bool identify_is_valid(const uint8_t *node_info, bool is_ours);

/* Each takes a valid NodeInfo. */
void identify_own_port(struct identifier *identifier, const uint8_t *node_info);
void identify_far_end(struct identifier *identifier, uint32_t near, const uint8_t *node_info);
