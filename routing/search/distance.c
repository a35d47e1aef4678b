#include "routing/search/distance.h"

#include "util/hash.h"
#include "util/parallel.h"

enum {
	BATCH_SIZE = 16,
	FAR = DISTANCE_HOPS,
	LOTS = 1024,
};

/*
 * The homes are taken in batches, with a byte for each in one vector, so that each operation below
 * serves the whole batch. A comparison gives a mask: all ones for the homes where it holds.
 */
typedef int8_t per_home __attribute__((vector_size(BATCH_SIZE), aligned(1)));

struct placing {
	per_home down_hops; /* by going down only */
	per_home hops;
	per_home forced; /* to go down */
	per_home port;
};

struct distance_job {
	struct distances *distances;
	struct tables *tables;
	struct placing *scratch;	/* by worker, then by vertex */
	uint8_t *ports;			/* by vertex, then by home */
	uint32_t *homes;		/* by LID */
	int8_t lots[LOTS + BATCH_SIZE]; /* drawn to spread equal choices */
};

static inline per_home pick(per_home mask, per_home yes, per_home no)
{
	return (yes & mask) | (no & ~mask);
}

static inline per_home least(per_home a, per_home b)
{
	return pick(a < b, a, b);
}

static inline per_home all(int8_t value)
{
	return (per_home){ 0 } + value;
}

/* It goes from the end of the order, so that the switches down from each are done before it. */
static void count_down_hops(const struct updown *updown, uint32_t first_home, struct placing *at)
{
	const struct graph *graph = updown->graph;

	for (uint32_t i = graph->vertex_count; i--;) {
		uint32_t v = updown->order[i];
		per_home hops = all(FAR);

		graph_foreach_channel(c, graph, v) {
			const struct graph_channel *channel = &graph->channels[c];

			if (channel->usable && updown->place[channel->to] > i)
				hops = least(hops, at[channel->to].down_hops + 1);
		}
		if (v >= first_home && v - first_home < BATCH_SIZE)
			hops[v - first_home] = 0;
		at[v] = (struct placing){ .down_hops = hops };
	}
}

/*
 * Finds a switch's distance to each home, and one port that leads there. It is called in the
 * up/down order, so the switches up from this one have their distances, and have marked it if they
 * may send down through it.
 */
static void choose_ports(const struct distance_job *job, uint32_t first_home, uint32_t v,
			 struct placing *at)
{
	const struct updown *updown = job->distances->updown;
	const struct graph *graph = updown->graph;
	uint32_t place = updown->place[v], draw = hash_mix((uint64_t)first_home << 32 | v);
	per_home hops = at[v].down_hops, port = all(-1), best_lot = all(-1);

	graph_foreach_channel(c, graph, v)
		if (graph->channels[c].usable && updown->place[graph->channels[c].to] < place)
			hops = least(hops, at[graph->channels[c].to].hops + 1);
	hops = pick(at[v].forced, at[v].down_hops, hops);
	at[v].hops = hops;

	per_home may_go_up = ~at[v].forced, may_go_down = hops == at[v].down_hops;

	graph_foreach_channel(c, graph, v) {
		const struct graph_channel *channel = &graph->channels[c];
		struct placing *next = &at[channel->to];
		per_home leads, lot;

		if (!channel->usable)
			continue;
		if (updown->place[channel->to] < place) {
			leads = may_go_up & (next->hops + 1 == hops);
		} else {
			leads = may_go_down & (next->down_hops + 1 == hops);
			next->forced |= leads;
		}
		/* Among the ports that lead there, the one with the highest lot wins. */
		memcpy(&lot, job->lots + (draw + channel->port * BATCH_SIZE) % LOTS, sizeof(lot));
		leads &= lot > best_lot;
		best_lot = pick(leads, lot, best_lot);
		port = pick(leads, all(channel->port), port);
	}
	at[v].port = port;
}

/* Copies a switch's results for one batch out of the vectors. */
static void record(const struct distance_job *job, uint32_t first_home, uint32_t v,
		   const struct placing *at)
{
	uint32_t count = job->distances->updown->graph->vertex_count;
	uint32_t homes = MIN(BATCH_SIZE, count - first_home);
	uint8_t *standings = job->distances->standing + (size_t)first_home * count + v;
	per_home standing = at->hops | ((at->hops == at->down_hops) & DISTANCE_MAY_GO_DOWN) |
			    (at->forced & all((int8_t)DISTANCE_MUST_GO_DOWN));

	memcpy(job->ports + (size_t)v * count + first_home, &at->port, homes);
	for (size_t i = 0; i < homes; i++) {
		standings[i * count] = standing[i];
		if (at->hops[i] == FAR)
			job->distances->too_far[first_home + i] = true;
	}
}

static void route_batch(void *context, uint32_t batch, unsigned worker)
{
	const struct distance_job *job = context;
	const struct updown *updown = job->distances->updown;
	uint32_t count = updown->graph->vertex_count;
	struct placing *at = job->scratch + (size_t)worker * count;

	count_down_hops(updown, batch * BATCH_SIZE, at);
	for (uint32_t i = 0; i < count; i++)
		choose_ports(job, batch * BATCH_SIZE, updown->order[i], at);
	for (uint32_t v = 0; v < count; v++)
		record(job, batch * BATCH_SIZE, v, &at[v]);
}

static void fill_row(void *context, uint32_t v, UNUSED unsigned worker)
{
	const struct distance_job *job = context;
	const struct graph *graph = job->distances->updown->graph;
	const uint8_t *ports = job->ports + (size_t)v * graph->vertex_count;
	const uint32_t *homes = job->homes;
	uint8_t *row = graph_row(graph, job->tables, v);

#pragma GCC unroll 4
	for (size_t lid = 0, count = graph->lid_count; lid < count; lid++)
		if (homes[lid] != NONE)
			row[lid] = ports[homes[lid]];
}

static void fill_tables(struct distance_job *job, unsigned workers)
{
	const struct graph *graph = job->distances->updown->graph;

	job->homes = indices_create(graph->lid_count);
	vec_foreach(lid, &graph->lids)
		job->homes[*lid] = graph->destinations[*lid].home;
	parallel_for(workers, graph->vertex_count, fill_row, job);
	vec_foreach(lid, &graph->lids)
		graph_row(graph, job->tables, job->homes[*lid])[*lid] =
			graph->destinations[*lid].port;
	free(job->homes);
}

void distances_find(struct distances *distances, const struct updown *updown, struct tables *tables)
{
	const struct graph *graph = updown->graph;
	unsigned workers = parallel_workers(graph->threads, graph_entry_count(graph));
	struct distance_job job = { .distances = distances, .tables = tables };

	*distances = (struct distances){
		.updown = updown,
		.standing = xcalloc(graph->vertex_count, graph->vertex_count),
		.too_far = xcalloc(graph->vertex_count, sizeof(bool)),
	};
	for (size_t i = 0; i < sizeof(job.lots); i++)
		job.lots[i] = hash_mix(i + 1) & INT8_MAX;
	job.scratch = xcalloc((size_t)workers * graph->vertex_count, sizeof(*job.scratch));
	job.ports = xcalloc(graph->vertex_count, graph->vertex_count);
	parallel_for(workers, DIV_ROUND_UP(graph->vertex_count, BATCH_SIZE), route_batch, &job);
	fill_tables(&job, workers);
	free(job.scratch);
	free(job.ports);
}

void distances_free(struct distances *distances)
{
	free(distances->standing);
	free(distances->too_far);
}
