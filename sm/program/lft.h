/*
 * The linear forwarding tables as the switches have acknowledged them, and the SMPs that keep that
 * true. The matrix changes only when a round asks, so a planning job may read it meanwhile: doubt
 * about a switch is noted at once, and resolved at the start of the next round.
 *
 * A block holds garbage until it is written, and LinearFDBTop is all that keeps that from routing.
 * On a switch that carries no traffic the top rises first, since some take no block above it. On a
 * running switch the blocks go first, and are read back. If it does not keep them, the round is
 * abandoned before any top has risen, and the next one begins with lft_make_room().
 */
#pragma once

#include "mad/retry.h"
#include "routing/plan.h"

struct manager;

enum top_order {
	BLOCKS_FIRST,
	TOP_FIRST /* it has failed to keep a block above its top */
};

enum transfer {
	TRANSFER_READ,
	TRANSFER_WRITE,
	TRANSFER_WIPE
};

struct switch_tables {
	bool trusted;  /* its row of the matrix is what it holds */
	uint8_t order; /* enum top_order */
	struct retry retry;
};

struct lft {
	struct tables installed;
	struct mad_client client;
	struct mad_client auditor;

	/* The transfer under way: each run of blocks has one SMP in flight. */
	enum transfer transfer;
	const struct table_write *runs;
	uint32_t run_count;
	uint32_t next_run;
	const struct plan *plan; /* of a write */
	VEC(struct table_write) reads;

	/* For lft_make_room(). */
	uint32_t next_switch;
	uint32_t exposed;  /* the switch whose top has risen over garbage, or NONE */
	uint16_t safe_top; /* what that was before */
	struct table_write wipe;
};

void lft_init(struct manager *m);
void lft_halt(struct manager *m);

void lft_distrust(struct manager *m, uint32_t node);

/* Makes the matrix cover every switch and LID. */
void lft_grow(struct manager *m);

/* Resolves doubt: reads the tables of switches that carry traffic, and voids those of the rest. */
void lft_read(struct manager *m);

/*
 * Raises the top of a running switch that needs it first, and wipes what that exposes. It is done
 * to one switch at a time, while the others still drop the new LIDs, so garbage cannot make a loop.
 * After lft_read(), call it whenever the round has nothing to wait for, until it returns false.
 */
bool lft_make_room(struct manager *m);

/* The LinearFDBTop that covers the matrix. */
uint16_t lft_top(const struct manager *m);

void lft_write(struct manager *m, const struct plan *plan, const struct write_stage *stage);

/* The round is poked when this becomes true. An abandoned round's transfer ends early. */
bool lft_is_idle(const struct manager *m);

/* Compares a switch's table with the matrix, in the background. */
void lft_audit(struct manager *m, uint32_t node);
