/*
 * The switches' multicast forwarding tables: what they should hold, and what we know they do.
 *
 * A Set that is not answered may or may not have been applied, so for each entry we keep the ports
 * that are surely in it and those that may be. MLIDs are given as offsets from FIRST_MULTICAST_LID.
 */
#pragma once

#include "mad/retry.h"
#include "sm/sa/groups.h"

enum {
	MLIDS_PER_BLOCK = 32,
	PORTS_PER_POSITION = 16,
};

/* What one SMP carries: for each of 32 MLIDs, a bit for each of 16 ports. */
struct tile {
	uint16_t wanted[MLIDS_PER_BLOCK];
	uint16_t sure[MLIDS_PER_BLOCK];
	uint16_t maybe[MLIDS_PER_BLOCK];
};

/* A block that has no tiles should be empty, and is known to be if it is below 'blocks_known'. */
struct mft {
	uint32_t node;
	uint32_t positions;
	VEC(struct tile *) blocks; /* each an array by position, or NULL */
	uint32_t blocks_known;	   /* or being read */
	bool dirty;		   /* it may differ from what is wanted */

	/* For mft_io.c. */
	uint32_t next_read, next_write; /* counted in tiles */
	uint32_t reads, writes;		/* in flight */
	uint32_t epoch;			/* tells replies from before a reset */
	struct mft_queue *queue;
	TAILQ_ENTRY(mft) link;
	struct retry read_retry, write_retry;
	bool silent;
	bool refuses; /* its writes were given up, and it has not held what it should since */
};

struct mfts {
	VEC(struct mft *) by_switch; /* NULL until there is something to remember */
	uint32_t refusing;	     /* how many switches refuse their tables */
	uint32_t capacity;	     /* of the smallest table */
	uint32_t blocks_in_use; /* all below this are kept exact on every switch; it never falls */
};

static inline unsigned mft_positions(const struct node *node)
{
	return node->port_count / PORTS_PER_POSITION + 1;
}

void mft_clear(struct sa *sa);

/* Finds the capacity anew. */
void mft_survey(struct sa *sa);

NEVER_NULL struct mft *mft_of(struct sa *sa, uint32_t node);

/* A block's tiles: NULL if it has none; or made if need be. */
struct tile *mft_find_block(const struct mft *mft, uint32_t block);
NEVER_NULL struct tile *mft_block(struct mft *mft, uint32_t block);

/* Nothing is known any more of this block and those after it. */
void mft_forget(struct mft *mft, uint32_t first_block);

/* Hosts may send to this MLID, so no switch may be left with what it held at power-on. */
void mft_use(struct sa *sa, uint32_t offset);

/* Gives tiles to each block in use whose contents are unknown, so that it gets written. */
void mft_add_unknown_blocks(struct sa *sa);

void mft_want(struct sa *sa, uint32_t port, uint32_t offset, bool wanted);

void mft_set_refusing(struct sa *sa, struct mft *mft, bool refuses);

/* The ports at this position that lead to a switch that refuses its table. None is grafted. */
uint16_t mft_dead_ends(const struct sa *sa, const struct mft *mft, uint32_t position);

/* Whether any neighbour of the switch may be sending it this MLID. */
bool mft_may_receive(const struct sa *sa, const struct mft *mft, uint32_t offset);

bool mft_tile_is_exact(const struct tile *tile);

/* Whether every switch that is present holds what it should. Those that do cease to be dirty. */
bool mft_settle(struct sa *sa);

bool mft_is_written(const struct sa *sa, uint32_t switch_index, uint32_t offset);

/* One block as the switch surely holds it, in the form of the attribute. */
void mft_get_block(const struct sa *sa, uint32_t switch_index, unsigned block, unsigned position,
		   uint8_t *data);

/* How many MLIDs a switch forwards, given its capacity and its MulticastFDBTop. */
uint32_t mft_forwarded(const struct sa *sa, uint32_t node);

/* Whether every switch forwards this many, or all that it can. */
bool mft_all_forward(const struct sa *sa, uint32_t count);
