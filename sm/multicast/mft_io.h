/*
 * The SMPs that read and write multicast forwarding tables.
 *
 * Tables are changed in two passes over all switches, the first taking ports out and the second
 * putting them in. Between any two SMPs the entries for an MLID are thus part of the old tree or
 * part of the new, and never form a loop.
 */
#pragma once

#include "sm/multicast/mft.h"

enum mft_pass {
	MFT_PRUNE,
	MFT_GRAFT
};

struct mft_io {
	/* Switches take turns, each with no more in flight than it can answer at once. */
	TAILQ_HEAD(mft_queue, mft) to_read, to_write;
	struct mad_client reads, writes, probes, audits;
	enum mft_pass pass;
	uint64_t blocked[BIT_WORDS(MLID_COUNT + 1)]; /* MLIDs to which no trunk may be added yet */
	struct log_limit failures;
};

void mft_io_init(struct sa *sa);
void mft_io_clear(struct sa *sa);

/* Forgets what a switch holds. That of one that was running is read, and given to the trees. */
void mft_io_reset(struct sa *sa, uint32_t node, bool was_running);

/* Goes on with those reads. True if none is left; otherwise it calls trees_wake() when so. */
bool mft_io_read(struct sa *sa);

/* The trees are woken when the pass ends. Switches that have stopped answering are left out. */
void mft_io_start_pass(struct sa *sa, enum mft_pass pass);
void mft_io_cancel_pass(struct sa *sa);
bool mft_io_is_writing(const struct sa *sa);

/* Reads a switch's blocks that are in use, in the background, and mends any that differs. */
void mft_io_audit(struct sa *sa, uint32_t node);

/* Asks the silent switches whether they are back. One that is has the trees start a round. */
void mft_io_probe(struct sa *sa);
