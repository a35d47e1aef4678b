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
