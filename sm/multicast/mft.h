/*
 * The switches' multicast forwarding tables: what they should hold, and what we know they do.
 *
 * A Set that is not answered may or may not have been applied, so for each entry we keep the ports
 * that are surely in it and those that may be. MLIDs are given as offsets from FIRST_MULTICAST_LID.
 */
#pragma once

#include "mad/retry.h"
#include "sm/multicast/mlids.h"
#include "sm/subnet/core.h"

#include <sys/queue.h>

/* What one SMP carries: for each of 32 MLIDs, a bit for each of 16 ports. */
struct mft_position {
	uint16_t wanted[MLIDS_PER_BLOCK];
	uint16_t sure[MLIDS_PER_BLOCK];
	uint16_t maybe[MLIDS_PER_BLOCK];
};

/* A block that has no masks should be empty, and is known to be if it is below 'blocks_known'. */
struct mft {
	uint32_t node;
	uint32_t position_count;
	VEC(struct mft_position *) blocks; /* each an array by position, or NULL */
	uint32_t blocks_known;		   /* or being read */
	bool dirty;			   /* it may differ from what is wanted */

	/* For mft_io.c. */
	uint32_t next_read, next_write; /* counted in positions, block after block */
	uint32_t reads, writes;		/* in flight */
	uint32_t epoch;			/* tells replies from before a reset */
	struct mft_queue *queue;
	TAILQ_ENTRY(mft) link;
	struct retry read_retry, write_retry;
	bool silent;
	bool refuses; /* its writes were given up, and it has not held what it should since */
};

struct mfts {
	const struct core *core;
	VEC(struct mft *) by_switch; /* NULL until there is something to remember */
	uint32_t refusing;	     /* how many switches refuse their tables */
	uint32_t capacity;	     /* of the smallest table */
	uint32_t blocks_in_use; /* all below this are kept exact on every switch; it never falls */
};

void mft_free_all(struct mfts *mfts);

/* Finds the capacity anew. */
void mft_survey(struct mfts *mfts);

NEVER_NULL struct mft *mft_of(struct mfts *mfts, uint32_t node);

/* A block's masks, by position: NULL if it has none; or made if need be. */
struct mft_position *mft_find_block(const struct mft *mft, uint32_t block);
NEVER_NULL struct mft_position *mft_block(struct mft *mft, uint32_t block);

/* Nothing is known any more of this block and those after it. */
void mft_forget(struct mft *mft, uint32_t first_block);

/* Hosts may send to this MLID, so no switch may be left with what it held at power-on. */
void mft_use(struct mfts *mfts, uint32_t offset);

/* Gives masks to each block in use whose contents are unknown, so that it gets written. */
void mft_add_unknown_blocks(struct mfts *mfts);

void mft_want(struct mfts *mfts, uint32_t port, uint32_t offset, bool wanted);

void mft_set_refusing(struct mfts *mfts, struct mft *mft, bool refuses);

/* The ports at this position that lead to a switch that refuses its table. None is grafted. */
uint16_t mft_dead_ends(const struct mfts *mfts, const struct mft *mft, uint32_t position);

/* Whether any neighbour of the switch may be sending it this MLID. */
bool mft_may_receive(const struct mfts *mfts, const struct mft *mft, uint32_t offset);

bool mft_position_is_exact(const struct mft_position *masks);
bool mft_position_is_unknown(const struct mft_position *masks);

/* Appends the ports that forward each MLID or may be about to, but for hosts' ports; and NONE. */
void mft_list_trunks(const struct mfts *mfts, index_vec *ports);

/* Whether every switch that is present holds what it should. Those that do cease to be dirty. */
bool mft_settle(struct mfts *mfts);

/* Ends the refusal of each switch that has settled, or left. True if there was one. */
bool mft_end_refusals(struct mfts *mfts);

/* Whether a switch port is surely in the entry. */
bool mft_holds(const struct mfts *mfts, uint32_t port, uint32_t offset);

bool mft_is_written(const struct mfts *mfts, uint32_t switch_index, uint32_t offset);

/* One block as the switch surely holds it, in the form of the attribute. */
void mft_get_block(const struct mfts *mfts, uint32_t switch_index, unsigned block,
		   unsigned position, uint8_t *data);

/* How many MLIDs a switch forwards, given its capacity and its MulticastFDBTop. */
uint32_t mft_forwarded(const struct mfts *mfts, uint32_t node);

/* Whether every switch forwards this many, or all that it can. */
bool mft_all_forward(const struct mfts *mfts, uint32_t count);
