/*
 * The linear forwarding tables as the switches have acknowledged them, and the SMPs that keep that
 * true. The matrix changes only when a round asks, so a planning job may read it meanwhile: doubt
 * about a switch is noted at once, and resolved at the start of the next round.
 *
 * A table holds garbage until it is written, and LinearFDBTop is all that keeps that from routing.
 * On a switch that carries no traffic the top rises first, since some take no block above it. On a
 * running switch the blocks go first, and are read back. If it does not keep them, the round is
 * abandoned before any top has risen, and the next one begins with lft_make_room().
 */
#pragma once

#include "sm/program/program.h"
#include "util/codec.h"

struct lft *lft_create(struct program *program);
void lft_destroy(struct lft *lft);

/* The matrix. A planner that is abandoned may take it over, and leave it empty. */
struct tables *lft_installed(struct lft *lft);

/* The LinearFDBTop that covers the matrix. */
uint16_t lft_top(const struct lft *lft);

/* Makes the matrix cover every switch and LID. */
void lft_grow(struct lft *lft);

/* Whether a switch's row of the matrix is what it holds. */
bool lft_is_trusted(struct lft *lft, uint32_t node);
void lft_distrust(struct lft *lft, uint32_t node);

/* Whether another kind of manager has set a switch's LinearFDBTop. Ours ends a block. */
bool lft_top_is_foreign(const struct core *core, uint32_t node);

/*
 * Resolves doubt: reads the tables of switches that carry traffic, and voids those of the rest.
 *
 * Another kind of manager may have left adaptive routing on, which a write of the table is said to
 * end. So after one has been master, or has set the switch's top, each block is written back as
 * read.
 */
void lft_read(struct lft *lft, bool after_foreign_master);

/*
 * Raises the top of a running switch that needs it first, and wipes what that exposes. It is done
 * to one switch at a time, while the others still drop the new LIDs, so garbage cannot make a loop.
 * After lft_read(), call it whenever the round has nothing to wait for, until it returns false.
 */
bool lft_make_room(struct lft *lft);

void lft_write(struct lft *lft, const struct plan *plan, const struct write_stage *stage);

/* The agenda is woken when this becomes true. An abandoned round's transfer ends early. */
bool lft_is_idle(const struct lft *lft);

/* Compares a switch's table with the matrix, in the background. */
void lft_audit(struct lft *lft, uint32_t node);
uint32_t lft_audits_under_way(const struct lft *lft);

/* A switch's row, for a successor, which first sizes the matrix. */
void lft_write_record(struct lft *lft, uint32_t node, struct buffer *out);
void lft_prepare_adoption(struct lft *lft, uint32_t block_count);
void lft_adopt(struct lft *lft, uint32_t node, struct decoder *in);
