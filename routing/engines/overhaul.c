#include "routing/engines/overhaul.h"

#include "routing/engines/hierarchical.h"
#include "util/parallel.h"

/* How a switch stands. Each field has a bit for each LID of one block. */
struct standings {
	uint64_t descends; /* its installed route arrives, going only down */
	uint64_t is_sound; /* it arrives, and keeps to the order */
	uint64_t is_owed;  /* its fresh route crosses a trunk that is owed a share */
	uint64_t climbs;   /* its fresh entry leads up */
	uint64_t takes_fresh;
};

/* One thread's work on one block of LIDs. */
struct grafter {
	const struct draft *draft;
	const struct graph *graph;
	uint32_t block;
	uint64_t owned, servers;
	uint64_t *old, *fresh;	     /* by channel: the LIDs that take it */
	struct standings *standings; /* by vertex */
};

static void sort_by_channel(const struct grafter *grafter, const struct tables *tables,
			    uint64_t *lids)
{
	const struct graph *graph = grafter->graph;

	for (uint32_t v = 0; v < graph->vertex_count; v++) {
		const struct vertex *vertex = &graph->vertices[v];
		const uint8_t *entries = tables_block(tables, vertex->row, grafter->block);
		uint64_t by_slot[NO_SLOT + 1];
		size_t size = (vertex->end - vertex->first) * sizeof(*by_slot);

		if (v + PREFETCH_ROWS < graph->vertex_count)
			__builtin_prefetch(
				tables_block(tables, vertex[PREFETCH_ROWS].row, grafter->block));
		memset(by_slot, 0, size);
		by_slot[NO_SLOT] = 0;
		for (unsigned i = 0; i < LIDS_PER_BLOCK; i++)
			by_slot[vertex->slot[entries[i]]] |= UINT64_C(1) << i;
		memcpy(lids + vertex->first, by_slot, size);
	}
}

static void start_block(struct grafter *grafter, uint32_t block)
{
	const struct graph *graph = grafter->graph;
	const struct tables *installed = grafter->draft->installed->tables;

	grafter->block = block;
	grafter->owned = grafter->servers = 0;
	memset(grafter->standings, 0, graph->vertex_count * sizeof(*grafter->standings));
	for (unsigned i = 0; i < LIDS_PER_BLOCK; i++) {
		uint32_t lid = block * LIDS_PER_BLOCK + i;
		const struct destination *d = &graph->destinations[lid];

		if (d->home == NONE)
			continue;
		grafter->owned |= UINT64_C(1) << i;
		grafter->servers |= (uint64_t)d->server << i;
		if (graph_row(graph, installed, d->home)[lid] == d->port)
			grafter->standings[d->home].descends |= UINT64_C(1) << i;
	}
}

static uint64_t owed_through(const struct grafter *grafter, uint32_t c)
{
	if (grafter->draft->debts[c] == DEBT_MORE_ROUTES)
		return grafter->fresh[c];
	return grafter->fresh[c] & grafter->standings[grafter->graph->channels[c].to].is_owed;
}

static bool leads(const struct grafter *grafter, uint32_t c, bool up)
{
	const struct graph_channel *channel = &grafter->graph->channels[c];

	return channel->usable && updown_is_up(&grafter->draft->updown, channel) == up;
}

static void judge_descents(struct grafter *grafter, uint32_t v)
{
	struct standings *own = &grafter->standings[v];

	graph_foreach_channel(c, grafter->graph, v) {
		if (!leads(grafter, c, false))
			continue;
		own->descends |= grafter->old[c] &
				 grafter->standings[grafter->graph->channels[c].to].descends;
		own->is_owed |= owed_through(grafter, c);
	}
}

/* A switch with no servers moves for a new trunk only if the route of one with servers does. */
static void judge_ascents(struct grafter *grafter, uint32_t v)
{
	struct standings *own = &grafter->standings[v];

	own->is_sound = own->descends;
	graph_foreach_channel(c, grafter->graph, v) {
		if (!leads(grafter, c, true))
			continue;
		own->is_sound |= grafter->old[c] &
				 grafter->standings[grafter->graph->channels[c].to].is_sound;
		own->is_owed |= owed_through(grafter, c);
		own->climbs |= grafter->fresh[c];
	}
	own->takes_fresh = ~own->is_sound;
	if (grafter->graph->vertices[v].servers)
		own->takes_fresh |= own->is_owed & grafter->servers;
}

/* Others may come down through a switch whose route descends, so that never turns upward. */
static void spread_up(struct grafter *grafter, uint32_t v)
{
	struct standings *own = &grafter->standings[v];

	own->takes_fresh &= grafter->owned & ~(own->descends & own->climbs);
	graph_foreach_channel(c, grafter->graph, v) {
		struct standings *next = &grafter->standings[grafter->graph->channels[c].to];

		if (own->takes_fresh && leads(grafter, c, true))
			next->takes_fresh |= own->takes_fresh & grafter->fresh[c] & next->is_owed;
	}
}

/* A fresh route that has begun to go down must go on down. */
static void spread_down(struct grafter *grafter, uint32_t v)
{
	const struct standings *own = &grafter->standings[v];

	graph_foreach_channel(c, grafter->graph, v) {
		struct standings *next = &grafter->standings[grafter->graph->channels[c].to];

		if (own->takes_fresh && leads(grafter, c, false))
			next->takes_fresh |= own->takes_fresh & grafter->fresh[c] &
					     (next->is_owed | ~next->descends);
	}
}

static void put_back(const struct grafter *grafter, uint32_t v)
{
	uint32_t row = grafter->graph->vertices[v].row;
	const uint8_t *old = tables_block(grafter->draft->installed->tables, row, grafter->block);
	uint8_t *entries = tables_block(grafter->draft->tables, row, grafter->block);
	uint8_t fresh[LIDS_PER_BLOCK];

	memcpy(fresh, entries, sizeof(fresh));
	memcpy(entries, old, sizeof(fresh));
	for (uint64_t lids = grafter->standings[v].takes_fresh; lids; lids &= lids - 1)
		entries[__builtin_ctzll(lids)] = fresh[__builtin_ctzll(lids)];
}

static void graft_block(void *context, uint32_t block, unsigned worker)
{
	struct grafter *grafter = (struct grafter *)context + worker;
	const uint32_t *order = grafter->draft->updown.order;
	uint32_t count = grafter->graph->vertex_count;

	start_block(grafter, block);
	if (!grafter->owned || graph_is_cancelled(grafter->graph))
		return;
	sort_by_channel(grafter, grafter->draft->installed->tables, grafter->old);
	sort_by_channel(grafter, grafter->draft->tables, grafter->fresh);
	for (uint32_t i = count; i--;)
		judge_descents(grafter, order[i]);
	for (uint32_t i = 0; i < count; i++)
		judge_ascents(grafter, order[i]);
	for (uint32_t i = count; i--;)
		spread_up(grafter, order[i]);
	for (uint32_t i = 0; i < count; i++) {
		spread_down(grafter, order[i]);
		put_back(grafter, order[i]);
	}
}

void overhaul_routes(struct draft *draft)
{
	const struct graph *graph = draft->graph;
	unsigned workers = parallel_workers(graph->threads, graph_entry_count(graph));
	struct grafter grafters[MAX_WORKERS];

	if (draft->cdg.mode != CDG_FIXED)
		draft_keep_to_updown(draft, &draft->survey.turns);
	hierarchical_route_in_order(draft);
	for (struct grafter *grafter = grafters; grafter < grafters + workers; grafter++)
		*grafter = (struct grafter){
			.draft = draft,
			.graph = graph,
			.old = xcalloc(graph->channel_count, sizeof(uint64_t)),
			.fresh = xcalloc(graph->channel_count, sizeof(uint64_t)),
			.standings = xcalloc(graph->vertex_count, sizeof(struct standings)),
		};
	parallel_for(workers, draft->tables->block_count, graft_block, grafters);
	for (struct grafter *grafter = grafters; grafter < grafters + workers; grafter++) {
		free(grafter->old);
		free(grafter->fresh);
		free(grafter->standings);
	}
}
