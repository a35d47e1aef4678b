/* How multicast LIDs lie in a switch's table. An "offset" is an MLID less FIRST_MULTICAST_LID. */
#pragma once

#include "fabric/fabric.h"
#include "mad/wire.h"

enum {
	MLID_COUNT = PERMISSIVE_LID - FIRST_MULTICAST_LID,
	MLIDS_PER_BLOCK = 32,
	PORTS_PER_POSITION = 16,
};

static inline unsigned mft_positions(const struct node *node)
{
	return node->port_count / PORTS_PER_POSITION + 1;
}
