/*
 * An acyclic channel dependency graph, or CDG: the turns that routes may take. It may grow, but
 * never gains a cycle, so routes that keep to it cannot deadlock (Dally and Seitz, 1987).
 *
 * A growing CDG keeps its channels in topological order. A new turn that leads forward in that
 * order is safe at once. For any other it searches the stretch between the two channels, and
 * reorders it. That is the one-way search of Marchetti-Spaccamela, Nanni and Rohnert (1996), which
 * Pearce and Kelly's method refines.
 */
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
	struct turns refused; /* found to close a cycle, so not worth another search */
	uint32_t *order;      /* channels, such that every allowed turn leads forward */
	uint32_t *place;      /* by channel: its place in that order */
	uint32_t *stack;      /* room for a search */
	bool *reached;	      /* by channel, during a search; all false between calls */
};

/* It begins with no turn. */
void cdg_init(struct cdg *cdg, const struct graph *graph, enum cdg_mode mode);
void cdg_free(struct cdg *cdg);

/* A growing CDG starts again from 'required', which has no cycle, and what fits of 'wanted'. */
void cdg_reset(struct cdg *cdg, const struct turns *required, const struct turns *wanted);

/* Whether a route may take the turn. If so, a growing CDG allows it from now on. */
bool cdg_admit(struct cdg *cdg, uint32_t in, uint32_t out);

void cdg_admit_all(struct cdg *cdg, const struct turns *turns);

/* Whether a turn that is taken but not allowed begins at this switch. */
bool cdg_is_offended_at(const struct cdg *cdg, const struct turns *taken, uint32_t vertex);

/*
 * Marks the LIDs that take a turn which is not allowed, and returns how many. 'taken' holds all the
 * turns of the tables, and lets it pass over most switches.
 */
uint32_t cdg_find_offenders(const struct cdg *cdg, const struct tables *tables,
			    const struct turns *taken, bool *marked);

/*
 * Whether a turn is sure to close no cycle, even together with all others of which this is true. It
 * changes nothing, so threads may share the CDG.
 */
static inline bool cdg_is_safe(const struct cdg *cdg, uint32_t in, uint32_t out)
{
	if (cdg->mode == CDG_GROWING)
		return cdg->place[in] < cdg->place[out];
	return cdg->mode == CDG_ABSENT || turns_has(&cdg->allowed, in, out);
}

/* Whether a switch's entry for a LID and the next switch's make a turn that is not allowed. */
static inline bool cdg_forbids_entry(const struct cdg *cdg, const struct tables *tables, uint32_t v,
				     uint32_t lid)
{
	const struct graph *graph = cdg->allowed.graph;
	uint32_t in = graph_next(graph, tables, v, lid), out;

	if (in == NONE)
		return false;
	out = graph_next(graph, tables, graph->channels[in].to, lid);
	return out != NONE && !turns_has(&cdg->allowed, in, out);
}

/* False if cdg_admit() is known to refuse. */
static inline bool cdg_may_admit(const struct cdg *cdg, uint32_t in, uint32_t out)
{
	if (cdg->mode == CDG_GROWING)
		return !turns_has(&cdg->refused, in, out);
	return cdg->mode == CDG_ABSENT || turns_has(&cdg->allowed, in, out);
}
