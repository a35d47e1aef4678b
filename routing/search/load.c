#include "routing/search/load.h"

#include "util/parallel.h"

void load_init(struct load *load, const struct graph *graph, const struct tables *tables)
{
	*load = (struct load){
		.graph = graph,
		.tables = tables,
		.routes = xcalloc(graph->channel_count, sizeof(uint32_t)),
		.waiting = xcalloc(graph->vertex_count, sizeof(*load->waiting)),
		.waiting_lids = xcalloc(graph->vertex_count, sizeof(uint64_t)),
		.queue = indices_create(2 * (size_t)graph->vertex_count),
	};
}

void load_free(struct load *load)
{
	free(load->routes);
	free(load->waiting);
	free(load->waiting_lids);
	free(load->queue);
}

/* Routes on their way, for some of the LIDs of one block. */
struct wave {
	struct load *load;
	const uint8_t *entries;
	size_t stride;
	bool is_dropped;
	uint32_t *next; /* the vertices that it has yet to leave */
	size_t next_count;
};

/*
 * Moves routes one hop on from a switch: its own servers' if 'own', or else those that wait there.
 * It is always inlined, so that the test of 'own' leaves the loop.
 */
static inline __attribute__((always_inline)) void forward(struct wave *wave, uint32_t v,
							  uint64_t lids, bool own)
{
	const struct load load = *wave->load;
	const struct vertex *vertex = &load.graph->vertices[v];
	const struct graph_channel *channels = load.graph->channels + vertex->first;
	const uint8_t *entries = wave->entries + vertex->row * wave->stride;
	uint32_t *routes = load.routes + vertex->first, amount = vertex->servers;

	for (; lids; lids &= lids - 1) {
		size_t bit = __builtin_ctzll(lids), slot = vertex->slot[entries[bit]], to;

		if (!own) {
			amount = load.waiting[v][bit];
			load.waiting[v][bit] = 0;
		}
		if (slot == NO_SLOT || wave->is_dropped)
			continue;
		to = channels[slot].to;
		routes[slot] += amount;
		if (!load.waiting_lids[to]) {
			wave->next[wave->next_count++] = to;
			__builtin_prefetch(wave->entries +
					   load.graph->vertices[to].row * wave->stride);
		}
		load.waiting_lids[to] |= UINT64_C(1) << bit;
		load.waiting[to][bit] += amount;
	}
}

/*
 * Moves all routes one hop at a time, merging those that meet, so that it visits only switches
 * that carry something. Routes that loop are dropped once they are longer than any path.
 */
static void push_routes(struct load *load, uint32_t block, uint64_t lids)
{
	const struct graph *graph = load->graph;
	const uint32_t *sources = graph->sources.at;
	uint32_t *now = load->queue + graph->vertex_count;
	struct wave wave = {
		.load = load,
		.entries = tables_block(load->tables, 0, block),
		.stride = tables_lid_count(load->tables),
		.next = load->queue,
	};

	if (!lids)
		return;
	for (uint32_t i = 0, count = graph->sources.count; i < count; i++) {
		if (i + PREFETCH_ROWS < count)
			__builtin_prefetch(wave.entries +
					   graph->vertices[sources[i + PREFETCH_ROWS]].row *
						   wave.stride);
		forward(&wave, sources[i], lids, true);
	}
	for (uint32_t hop = 1; wave.next_count; hop++) {
		uint32_t count = wave.next_count;

		memcpy(now, wave.next, count * sizeof(*now));
		wave.next_count = 0;
		if (hop >= graph->vertex_count)
			wave.is_dropped = true;
		for (const uint32_t *v = now; v < now + count; v++) {
			lids = load->waiting_lids[*v];
			load->waiting_lids[*v] = 0;
			forward(&wave, *v, lids, false);
		}
	}
}

struct load_job {
	uint32_t offset;
	struct load parts[MAX_WORKERS];
};

static void count_block(void *context, uint32_t block, unsigned worker)
{
	struct load_job *job = context;
	struct load *load = &job->parts[worker];
	const struct destination *d = &load->graph->destinations[block * LIDS_PER_BLOCK];
	uint64_t lids = 0;

	for (unsigned i = 0; i < LIDS_PER_BLOCK; i++)
		if (d[i].server && d[i].offset == job->offset)
			lids |= UINT64_C(1) << i;
	push_routes(load, block, lids);
}

void load_count(struct load *load, uint32_t offset)
{
	const struct graph *graph = load->graph;
	unsigned workers = parallel_workers(graph->threads, graph_entry_count(graph));
	struct load_job job = { .offset = offset };

	memset(load->routes, 0, graph->channel_count * sizeof(*load->routes));
	for (unsigned worker = 0; worker < workers; worker++)
		load_init(&job.parts[worker], graph, load->tables);
	parallel_for(workers, load->tables->block_count, count_block, &job);
	for (unsigned worker = 0; worker < workers; worker++) {
		for (uint32_t c = 0; c < graph->channel_count; c++)
			load->routes[c] += job.parts[worker].routes[c];
		load_free(&job.parts[worker]);
	}
}
