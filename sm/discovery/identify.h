/*
 * Which node has answered a probe: a new one, a known one on a new or moved cable, or one that has
 * another's GUID. A moved cable and a duplicate look alike until the old place is probed again.
 */
#pragma once

#include "util/base.h"

struct manager;

bool identify_is_valid(const uint8_t *node_info, bool local);

/* Each takes a valid NodeInfo. */
void identify_local_port(struct manager *m, const uint8_t *node_info);
void identify_far_end(struct manager *m, uint32_t near, const uint8_t *node_info);
