/* The turns that routes may take: a set that may grow, but never gains a cycle. */
#pragma once

#include "routing/model/turns.h"

enum cdg_mode {
	CDG_FIXED,   /* only the turns that it began with */
	CDG_GROWING, /* also any other that closes no cycle */
	CDG_ABSENT,  /* any turn at all */
};

struct cdg {
	enum cdg_mode mode;
	struct turns allowed;

	/* The rest is for CDG_GROWING. */
	struct turns refused;
	uint32_t *order; /* channels, such that every allowed turn leads forward */
	uint32_t *place; /* by channel: its place in that order */
	uint32_t *stack;
	bool *reached;
};

/* It begins with no turn. */
void cdg_init(struct cdg *cdg, const struct graph *graph, enum cdg_mode mode);
void cdg_free(struct cdg *cdg);

/* A growing CDG starts again from 'required', which has no cycle, and what fits of 'wanted'. */
void cdg_reset(struct cdg *cdg, const struct turns *required, const struct turns *wanted);

/* Whether a route may take the turn. If so, a growing CDG allows it from now on. */
bool cdg_admit(struct cdg *cdg, uint32_t in, uint32_t out);

void cdg_admit_all(struct cdg *cdg, const struct turns *turns);

/* Marks the LIDs that take a turn which is not allowed, given all that are taken. Counts them. */
uint32_t cdg_find_offenders(const struct cdg *cdg, const struct tables *tables,
			    const struct turns *taken, bool *marked);

/* Whether a turn is one of a fixed set that has no cycle, and that holds all allowed turns. */
static inline bool cdg_is_safe(const struct cdg *cdg, uint32_t in, uint32_t out)
{
	if (cdg->mode == CDG_GROWING)
		return cdg->place[in] < cdg->place[out];
	return cdg->mode == CDG_ABSENT || turns_has(&cdg->allowed, in, out);
}

/* False if cdg_admit() is known to refuse. */
static inline bool cdg_may_admit(const struct cdg *cdg, uint32_t in, uint32_t out)
{
	if (cdg->mode == CDG_GROWING)
		return !turns_has(&cdg->refused, in, out);
	return cdg->mode == CDG_ABSENT || turns_has(&cdg->allowed, in, out);
}
