#include "routing/update/two_pass.h"

#include "util/parallel.h"

enum heading {
	NOWHERE, /* it delivers or drops the packet */
	DOWNWARD,
	UPWARD,
};

/* When one switch writes. */
struct timetable {
	uint16_t down_stage, up_stage;
	bool is_idle;	/* it has no Active trunk, and no hard LID to keep out of the way of */
	bool must_wait; /* for packets that came down to it, since some entry turns upward */
	uint8_t headings[UINT8_MAX + 1]; /* by entry */
};

struct pass_job {
	const struct two_pass *order;
	const struct graph *graph;
	const change_vec *hard;
	struct block_writes *blocks;
	struct timetable *timetables; /* by vertex */
	struct block_splitter *splitters[MAX_WORKERS];
};

static bool arrives(const struct graph *graph, const struct tables *tables, uint32_t v,
		    uint32_t lid)
{
	for (uint32_t hops = 0; hops < graph->vertex_count; hops++) {
		uint32_t c = graph_next(graph, tables, v, lid);

		if (c == NONE)
			return v == graph->destinations[lid].home;
		if (!graph->channels[c].active)
			return false;
		v = graph->channels[c].to;
	}
	return false;
}

static void harden(struct two_pass *order, uint32_t lid)
{
	order->hard_count += !order->is_hard[lid];
	order->is_hard[lid] = true;
	order->blanked[lid].count = 0;
}

static void judge_offenders(struct two_pass *order, const struct cdg *cdg, uint32_t v)
{
	const struct graph *graph = order->differences->graph;
	const struct tables *old = order->differences->old;
	index_vec upstream = { 0 };

	for (uint32_t lid = 0; lid < graph->lid_count; lid++) {
		if (order->is_hard[lid] || !cdg_forbids_entry(cdg, old, v, lid))
			continue;
		if (graph->destinations[lid].server && arrives(graph, old, v, lid) &&
		    graph_count_senders(graph, old, v, lid, &upstream)) {
			harden(order, lid);
		} else {
			vec_push(&order->blanked[lid], v);
			order->blanks_any = true;
		}
	}
	vec_free(&upstream);
}

void two_pass_init(struct two_pass *order, const struct differences *differences,
		   const struct updown *updown, const struct cdg *cdg,
		   const struct turns *old_turns)
{
	const struct graph *graph = differences->graph;

	*order = (struct two_pass){
		.differences = differences,
		.updown = updown,
		.is_hard = xcalloc(graph->lid_count, sizeof(bool)),
		.blanked = xcalloc(graph->lid_count, sizeof(index_vec)),
	};
	for (uint32_t v = 0; v < graph->vertex_count; v++)
		if (cdg_is_offended_at(cdg, old_turns, v))
			judge_offenders(order, cdg, v);
}

void two_pass_harden_busy(struct two_pass *order)
{
	const struct differences *differences = order->differences;
	const struct graph *graph = differences->graph;

	for (uint32_t block = 0; block < differences->old->block_count; block++) {
		uint64_t lids = 0;

		vec_foreach(v, &differences->vertices[block])
			if (graph->vertices[*v].servers)
				lids |= differences_at(differences, *v, block);
		for (; lids; lids &= lids - 1) {
			uint32_t lid = block * LIDS_PER_BLOCK + __builtin_ctzll(lids);

			if (graph->destinations[lid].server)
				harden(order, lid);
		}
	}
}

void two_pass_free(struct two_pass *order)
{
	for (uint32_t lid = 0; lid < order->differences->graph->lid_count; lid++)
		vec_free(&order->blanked[lid]);
	free(order->blanked);
	free(order->is_hard);
}

/* Each switch writes one stage after the last of those that its entries may lead to. */
static void make_timetables(struct pass_job *job, uint32_t first_stage)
{
	const struct updown *updown = job->order->updown;
	const struct graph *graph = job->graph;
	uint32_t first_up_stage = 0;

	for (uint32_t i = graph->vertex_count; i--;) {
		struct timetable *own = &job->timetables[updown->order[i]];

		*own = (struct timetable){ .down_stage = first_stage,
					   .is_idle = !job->order->hard_count };
		graph_foreach_channel(c, graph, updown->order[i]) {
			const struct graph_channel *channel = &graph->channels[c];
			bool is_up = updown_is_up(updown, channel);

			own->headings[channel->port] = is_up ? UPWARD : DOWNWARD;
			own->is_idle &= !channel->active;
			if (!is_up && channel->to != channel->from)
				own->down_stage = MAX(own->down_stage,
						      job->timetables[channel->to].down_stage + 1);
		}
		first_up_stage = MAX(first_up_stage, own->down_stage + 1U);
	}
	for (uint32_t i = 0; i < graph->vertex_count; i++) {
		struct timetable *own = &job->timetables[updown->order[i]];

		own->up_stage = first_up_stage;
		graph_foreach_channel(c, graph, updown->order[i])
			if (updown_is_up(updown, &graph->channels[c]))
				own->up_stage =
					MAX(own->up_stage,
					    job->timetables[graph->channels[c].to].up_stage + 1);
	}
}

/* An entry that is to drop its packets goes with the second pass, after all that lead down to it.
 */
static uint16_t stage_of(const struct pass_job *job, uint32_t v, uint32_t lid, uint8_t entry)
{
	const struct timetable *own = &job->timetables[v];

	if (own->headings[entry] == DOWNWARD || v == job->graph->destinations[lid].home)
		return own->down_stage;
	return own->up_stage;
}

/* Whether an idle switch must hold an entry back, as it leads down to one that still leads up. */
static bool is_premature(const struct pass_job *job, uint32_t v, uint32_t lid, uint8_t entry)
{
	if (job->timetables[v].headings[entry] != DOWNWARD)
		return false;

	uint32_t next = job->graph->channels[graph_channel(job->graph, v, entry)].to;
	const struct timetable *beyond = &job->timetables[next];

	return !beyond->is_idle &&
	       beyond->headings[graph_row(job->graph, job->order->differences->old, next)[lid]] ==
		       UPWARD;
}

static void add_differences(struct pass_job *job, struct changing_block *changing, uint16_t v,
			    uint32_t block, uint64_t lids)
{
	const struct differences *differences = job->order->differences;
	const struct graph *graph = job->graph;
	const uint8_t *old = tables_block(differences->old, graph->vertices[v].row, block);
	const uint8_t *new = tables_block(differences->new, graph->vertices[v].row, block);
	struct timetable *own = &job->timetables[v];

	changing->lids |= lids;
	for (; lids; lids &= lids - 1) {
		unsigned i = __builtin_ctzll(lids);
		uint32_t lid = block * LIDS_PER_BLOCK + i, was = graph_channel(graph, v, old[i]);
		struct entry_change change = { v, NO_STAGE, stage_of(job, v, lid, new[i]) };

		if (own->is_idle && !is_premature(job, v, lid, new[i]))
			change.written = 0;
		else if (was != NONE && !graph->channels[was].active)
			change.blanked = 0;
		else if (own->headings[old[i]] == DOWNWARD && own->headings[new[i]] == UPWARD)
			__atomic_store_n(&own->must_wait, true, __ATOMIC_RELAXED);
		changing->changes[i] = change;
	}
}

static void split_block(void *context, uint32_t block, unsigned worker)
{
	struct pass_job *job = context;
	const struct two_pass *order = job->order;
	const struct differences *differences = order->differences;
	struct block_splitter *splitter = job->splitters[worker];
	uint32_t first = block * LIDS_PER_BLOCK;
	uint64_t hard = 0;

	for (unsigned i = 0; i < LIDS_PER_BLOCK; i++)
		hard |= (uint64_t)order->is_hard[first + i] << i;
	vec_foreach(v, &differences->vertices[block])
		add_differences(job, block_splitter_at(splitter, *v), *v, block,
				differences_at(differences, *v, block) & ~hard);
	for (unsigned i = 0; i < LIDS_PER_BLOCK; i++) {
		vec_foreach(v, &order->blanked[first + i]) {
			uint8_t entry = graph_row(job->graph, differences->new, *v)[first + i];

			block_splitter_add(splitter, i,
					   (struct entry_change){
						   *v, 0, stage_of(job, *v, first + i, entry) });
		}
		if (order->is_hard[first + i])
			vec_foreach(change, &job->hard[first + i])
				block_splitter_add(splitter, i, *change);
	}
	block_splitter_finish(splitter, block, &job->blocks[block]);
}

void two_pass_split(const struct two_pass *order, uint32_t first_stage, const change_vec *hard,
		    struct block_writes *blocks, index_vec *pauses)
{
	const struct graph *graph = order->differences->graph;
	unsigned workers = parallel_workers(graph->threads, order->differences->entry_count);
	struct pass_job job = { .order = order,
				.graph = graph,
				.hard = hard,
				.blocks = blocks,
				.timetables =
					xcalloc(graph->vertex_count, sizeof(struct timetable)) };

	make_timetables(&job, first_stage);
	for (unsigned worker = 0; worker < workers; worker++)
		job.splitters[worker] = block_splitter_create(order->differences);
	parallel_for(workers, order->differences->old->block_count, split_block, &job);
	for (unsigned worker = 0; worker < workers; worker++)
		block_splitter_free(job.splitters[worker]);
	if (order->blanks_any || order->hard_count)
		vec_push(pauses, first_stage);
	for (uint32_t v = 0; v < graph->vertex_count; v++)
		if (job.timetables[v].must_wait)
			vec_push(pauses, job.timetables[v].up_stage);
	free(job.timetables);
}
