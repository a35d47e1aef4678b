/* The writes that take the switches from one set of tables to another. */
#pragma once

#include "routing/model/tables.h"

/* Consecutive blocks to write to one switch. */
struct table_write {
	uint32_t switch_index;
	uint16_t first_block;
	uint16_t block_count;
	uint32_t interim; /* NONE to write the final tables; else the first of the interim blocks */
};

/* Writes that are safe in any order, once all those of earlier stages are acknowledged. */
struct write_stage {
	VEC(struct table_write) writes;
	bool pause_first; /* packets that follow the entries just replaced must age out first */
};

struct table_block {
	uint8_t entries[LIDS_PER_BLOCK];
};

typedef VEC(struct write_stage) write_stage_vec;
typedef VEC(struct table_block) table_block_vec;

struct write_schedule {
	struct write_stage cuts; /* before all stages; see routing/blind_ports.h */

	/*
	 * Stage 0 exists always, and writes every stale block of every present switch. LinearFDBTop
	 * rises after it, or before it on an idle switch. Then the trunks that are neither active
	 * nor excluded become Active, one by one in any order, and then the other stages follow.
	 * Host ports become Active last.
	 */
	write_stage_vec stages;
	table_block_vec interim; /* blocks as they must stand part of the way through */

	/* Before stage 0, multicast must leave the trunks that its new trees do not use. */
	bool prunes_multicast_first;
	uint64_t routes_moved;	/* entries that led somewhere, and now lead elsewhere */
	uint64_t routes_paused; /* from a host to a LID of another: they drop packets for some
				   stages */
};
