#include "routing/update/schedule.h"

#include "routing/model/survey.h"
#include "routing/update/stages.h"
#include "routing/update/stepwise.h"
#include "routing/update/two_pass.h"
#include "util/parallel.h"

enum {
	STEPS_PER_ENTRY = 64, /* in the plain order, against reading one */
	FEW_ENTRIES = 1 << 14,
};

/* One thread's share of the plain order. It takes one block of LIDs at a time, on all switches. */
struct scheduler {
	struct update_order *order;
	change_vec changes[LIDS_PER_BLOCK];
	struct block_splitter *splitter;
};

struct plain_job {
	const struct differences *differences;
	struct block_writes *blocks;
	struct scheduler schedulers[MAX_WORKERS];
};

/* Returns a bit for each LID with a changing entry that led to another switch. */
static uint64_t list_changes(const struct differences *differences, uint32_t block,
			     change_vec changes[LIDS_PER_BLOCK])
{
	uint64_t rerouted = 0;

	for (unsigned i = 0; i < LIDS_PER_BLOCK; i++)
		changes[i].count = 0;
	vec_foreach(v, &differences->vertices[block]) {
		const struct vertex *vertex = &differences->graph->vertices[*v];
		const uint8_t *old = tables_block(differences->old, vertex->row, block);

		for (uint64_t lids = differences_at(differences, *v, block); lids;
		     lids &= lids - 1) {
			unsigned i = __builtin_ctzll(lids);

			vec_push(&changes[i], ((struct entry_change){ *v, .blanked = NO_STAGE }));
			if (vertex->slot[old[i]] != NO_SLOT)
				rerouted |= UINT64_C(1) << i;
		}
	}
	return rerouted;
}

static void order_block(void *context, uint32_t block, unsigned worker)
{
	struct plain_job *job = context;
	struct scheduler *scheduler = &job->schedulers[worker];

	if (!job->differences->vertices[block].count || graph_is_cancelled(job->differences->graph))
		return;

	/* Entries that were dead ends can be filled in any order, so they stay in stage 0. */
	for (uint64_t lids = list_changes(job->differences, block, scheduler->changes); lids;
	     lids &= lids - 1) {
		unsigned i = __builtin_ctzll(lids);

		update_order_find(scheduler->order, block * LIDS_PER_BLOCK + i,
				  &scheduler->changes[i]);
	}
	block_split(scheduler->splitter, block, scheduler->changes, &job->blocks[block]);
}

/* True if the turns of all mixtures of old and new entries make no cycle. */
static bool order_plainly(const struct schedule_request *request, struct block_writes *blocks,
			  index_vec *pauses)
{
	const struct differences *differences = request->differences;
	unsigned workers = parallel_workers(differences->graph->threads,
					    differences->entry_count * STEPS_PER_ENTRY);
	struct plain_job *job = xcalloc(1, sizeof(*job));
	struct turns all;

	job->differences = differences;
	job->blocks = blocks;
	for (struct scheduler *s = job->schedulers; s < job->schedulers + workers; s++) {
		s->order = update_order_create(request->cdg, differences->old, differences->new);
		s->splitter = block_splitter_create(differences);
	}
	parallel_for(workers, differences->old->block_count, order_block, job);

	turns_copy(&all, request->old_turns);
	turns_merge(&all, request->old_trees);
	for (struct scheduler *s = job->schedulers; s < job->schedulers + workers; s++) {
		update_order_conclude(s->order, &all, pauses);
		block_splitter_free(s->splitter);
		for (unsigned i = 0; i < LIDS_PER_BLOCK; i++)
			vec_free(&s->changes[i]);
	}
	free(job);

	bool safe = turns_contain(request->new_turns, &all) || turns_fit(request->new_turns, &all);

	turns_free(&all);
	return safe;
}

static void take_pauses(const struct stepwise_order *order, index_vec *pauses,
			struct write_schedule *schedule)
{
	pauses->count = 0;
	vec_foreach(stage, &order->pauses)
		vec_push(pauses, *stage);
	schedule->routes_paused = order->routes_paused;
}

/* The hard LIDs move first, beside the allowed turns that the others take. */
static bool move_hard_lids(const struct schedule_request *request, const struct two_pass *passes,
			   const struct turns *trees, struct stepwise_order *order)
{
	const struct graph *graph = request->differences->graph;
	bool *is_easy = xcalloc(graph->lid_count, sizeof(bool));
	struct table_survey easy;

	for (uint32_t lid = 0; lid < graph->lid_count; lid++)
		is_easy[lid] = !passes->is_hard[lid];
	survey_some(&easy, graph, request->differences->old, is_easy);
	turns_intersect(&easy.turns, &request->cdg->allowed);

	enum stepwise_outcome outcome = stepwise_find(
		order, request->differences, &(struct some_lids){ passes->is_hard, &easy.turns },
		trees, trees, true);

	survey_free(&easy);
	free(is_easy);
	return outcome == STEPWISE_FOUND && !order->routes_paused;
}

/* False, with nothing changed, if it would pause what it may not, or a route between hosts. */
static bool order_in_two_passes(const struct schedule_request *request, struct block_writes *blocks,
				index_vec *pauses, struct write_schedule *schedule)
{
	bool must_prune = !turns_contain(&request->cdg->allowed, request->old_trees);
	struct stepwise_order hard = { .stage_count = 1 };
	struct two_pass passes;
	struct turns trees;

	turns_copy(&trees, request->old_trees);
	if (must_prune)
		turns_intersect(&trees, request->new_trees);
	two_pass_init(&passes, request->differences, request->updown, request->cdg,
		      request->old_turns);

	bool is_plain = !must_prune && !passes.blanks_any && !passes.hard_count;
	bool is_found = is_plain || (request->may_pause && !passes.hard_count);

	if (!is_found && request->may_pause)
		is_found = move_hard_lids(request, &passes, &trees, &hard);
	/* The LIDs whose traffic has to move may be what is in the way. */
	if (!is_found && request->may_pause) {
		stepwise_free(&hard, request->differences->graph);
		two_pass_harden_busy(&passes);
		is_found = move_hard_lids(request, &passes, &trees, &hard);
	}
	if (is_found) {
		take_pauses(&hard, pauses, schedule);
		if (must_prune)
			vec_push(pauses, 1);
		two_pass_split(&passes, hard.stage_count, hard.changes, blocks, pauses);
		schedule->prunes_multicast_first = must_prune;
	}
	stepwise_free(&hard, request->differences->graph);
	two_pass_free(&passes);
	turns_free(&trees);
	return is_found;
}

/* Replaces the blocks and pauses of the plain order, if it finds a better one. */
static enum schedule_outcome order_stepwise(const struct schedule_request *request,
					    struct block_writes *blocks, index_vec *pauses,
					    struct write_schedule *schedule)
{
	const struct differences *differences = request->differences;
	struct stepwise_order order;
	enum stepwise_outcome outcome = stepwise_find(&order, differences, NULL, request->old_trees,
						      request->new_trees, request->may_pause);

	if (outcome == STEPWISE_FOUND && !graph_is_cancelled(differences->graph)) {
		struct block_splitter *splitter = block_splitter_create(differences);

		for (uint32_t block = 0; block < differences->old->block_count; block++)
			block_split(splitter, block, &order.changes[block * LIDS_PER_BLOCK],
				    &blocks[block]);
		block_splitter_free(splitter);
		take_pauses(&order, pauses, schedule);
		schedule->prunes_multicast_first = order.prunes_multicast_first;
	}
	stepwise_free(&order, differences->graph);
	if (outcome == STEPWISE_FOUND)
		return SCHEDULE_SAFE;
	return outcome == STEPWISE_HAS_LOOP ? SCHEDULE_AMID_LOOP : SCHEDULE_NONE;
}

static enum schedule_outcome find_order(const struct schedule_request *request,
					struct block_writes *blocks, index_vec *pauses,
					struct write_schedule *schedule)
{
	const struct differences *differences = request->differences;
	bool is_large =
		differences->entry_count > FEW_ENTRIES &&
		differences->entry_count * STEPS_PER_ENTRY > graph_entry_count(differences->graph);
	bool has_order = request->updown && !request->may_loop;

	if (has_order && is_large && order_in_two_passes(request, blocks, pauses, schedule))
		return SCHEDULE_SAFE;
	if (order_plainly(request, blocks, pauses))
		return SCHEDULE_SAFE;
	if (request->may_loop)
		return SCHEDULE_AMID_LOOP;
	if (has_order && !is_large && order_in_two_passes(request, blocks, pauses, schedule))
		return SCHEDULE_SAFE;
	return order_stepwise(request, blocks, pauses, schedule);
}

enum schedule_outcome schedule_writes(struct write_schedule *schedule,
				      const struct schedule_request *request)
{
	const struct differences *differences = request->differences;
	uint32_t block_count = differences->old->block_count;
	index_vec pauses = { 0 };

	*schedule = (struct write_schedule){ .routes_moved = differences->moved_count };
	/* While no trunk is Active, any order will do. */
	if (!graph_has_active_channel(differences->graph)) {
		stages_write_at_once(schedule, differences);
		schedule->prunes_multicast_first =
			!request->may_loop && !turns_fit(request->new_turns, request->old_trees);
		return SCHEDULE_SAFE;
	}

	struct block_writes *blocks = xcalloc(block_count, sizeof(*blocks));
	enum schedule_outcome outcome = find_order(request, blocks, &pauses, schedule);

	if (outcome == SCHEDULE_AMID_LOOP)
		pauses.count = 0;
	if (outcome != SCHEDULE_NONE)
		stages_collect(schedule, differences, blocks, &pauses);
	for (uint32_t block = 0; block < block_count; block++)
		block_writes_free(&blocks[block]);
	free(blocks);
	vec_free(&pauses);
	return outcome;
}
