/*
 * From the stage of each entry to writes of blocks. A block is written once for each stage in which
 * any of its entries changes, and in stage 0 if it is stale.
 */
#pragma once

#include "routing/model/differences.h"
#include "routing/update/update_order.h"
#include "routing/update/writes.h"

struct block_write {
	uint16_t vertex, stage;
	uint32_t interim; /* NONE for the last write, which gives the block its final entries */
};

/* The writes of one block of LIDs, on all switches. A zeroed one is empty. */
struct block_writes {
	VEC(struct block_write) writes;
	table_block_vec interim;
};

void block_writes_free(struct block_writes *writes);

/* The entries that change in one switch's block. */
struct changing_block {
	uint64_t lids;
	struct entry_change changes[LIDS_PER_BLOCK];
};

/* Gathers the changes of one block of LIDs at a time, on one thread. */
struct block_splitter *block_splitter_create(const struct differences *differences);
void block_splitter_free(struct block_splitter *splitter);

/* It lasts until the next call. */
struct changing_block *block_splitter_at(struct block_splitter *splitter, uint32_t vertex);

/* 'index' is the LID's place in the block. A later change of an entry replaces an earlier one. */
void block_splitter_add(struct block_splitter *splitter, unsigned index,
			struct entry_change change);

/* Turns what was gathered into writes, which replace those in 'writes'. */
void block_splitter_finish(struct block_splitter *splitter, uint32_t block,
			   struct block_writes *writes);

/* Both of those. */
void block_split(struct block_splitter *splitter, uint32_t block,
		 const change_vec changes[LIDS_PER_BLOCK], struct block_writes *writes);

/* 'blocks' is by block, and 'pauses' lists the stages that begin with one. */
void stages_collect(struct write_schedule *schedule, const struct differences *differences,
		    const struct block_writes *blocks, const index_vec *pauses);

/* All in stage 0. */
void stages_write_at_once(struct write_schedule *schedule, const struct differences *differences);
