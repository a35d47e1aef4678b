/*
 * The subnet and what has been written to it, as the records that a master gives its standbys. The
 * first is about the whole, and each of the others about one node.
 */
#pragma once

#include "sm/parts.h"
#include "sm/replication/records.h"

uint32_t image_count(const struct sm *sm);
void image_write(struct sm *sm, uint32_t index, struct buffer *out);

/* What the first record says. */
struct image_head {
	uint64_t master_guid;
	uint64_t config_digest;
	uint64_t partitions_digest; /* of the run-time partitions that the ports were given */
	uint32_t block_count;	    /* of the forwarding tables */
};

bool image_read_head(const struct volume *volume, struct image_head *head);

/*
 * Fills an empty subnet and program. If it fails, they must be emptied again. Nothing is sent, and
 * no port is in service yet.
 */
bool image_adopt(struct sm *sm, const struct volume *volume, uint64_t own_guid);
