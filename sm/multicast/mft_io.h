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
	MFT_WIPE, /* prunes only where nothing is known */
	MFT_PRUNE,
	MFT_GRAFT
};

struct mft_io_hooks {
	void (*found)(void *context, uint32_t offset, uint32_t port); /* in a table that was read */
	void (*finished)(void *context);			      /* the reads, or a pass */
	void (*needs_round)(void *context); /* a table has drifted, or a silent switch is back */
	void *context;
};

struct mft_io *mft_io_create(struct mfts *mfts, struct mft_io_hooks hooks);
void mft_io_destroy(struct mft_io *io);

/* Forgets what a switch holds. That of one that was running is read. */
void mft_io_reset(struct mft_io *io, uint32_t node, bool was_running);

/* Goes on with those reads. True if none is left; otherwise the hook says when. */
bool mft_io_read(struct mft_io *io);

/* The hook says when it ends. Switches that have stopped answering are left out. */
void mft_io_start_pass(struct mft_io *io, enum mft_pass pass);
void mft_io_cancel_pass(struct mft_io *io);
bool mft_io_is_writing(const struct mft_io *io);

/* Reads a switch's blocks that are in use, in the background, and mends any that differs. */
void mft_io_audit(struct mft_io *io, uint32_t node);

/* Asks the silent switches whether they are back. */
void mft_io_probe(struct mft_io *io);
