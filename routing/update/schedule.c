#include "routing/update/schedule.h"

#include "routing/model/survey.h"
#include "routing/update/update_order.h"
#include "util/parallel.h"

/* A block in which some entries are new, and others must wait. */
struct interim_block {
	uint32_t stage, vertex, block;
	struct table_block content;
};

struct entry_change {
	uint16_t stage; /* plus one; 0 for an entry that stays */
	bool blanked;	/* it drops packets until then */
};

/* One thread's share of the work. It takes one block of LIDs at a time, on all switches. */
struct scheduler {
	struct update_order *order;
	struct entry_change (*changes)[LIDS_PER_BLOCK]; /* by vertex */
	index_vec touched;				/* vertices */
	VEC(struct interim_block) interim;
	uint64_t routes_moved;
};

/* One candidate order for all the writes. */
struct schedule_job {
	const struct graph *graph;
	const struct tables *installed, *wanted;
	struct caution caution;
	bool idle;	      /* no trunk is active, so that any order will do */
	uint16_t *last_stage; /* by block, then vertex: of its last write, plus one; 0 for none */
	index_vec changing;   /* the vertices with anything to write */
	unsigned workers;
	struct scheduler schedulers[MAX_WORKERS];
};

static bool is_stale(const struct schedule_job *job, uint32_t v, uint32_t block)
{
	return tables_is_stale(job->installed, job->graph->vertices[v].row, block);
}

/*
 * Gives each entry that changes the first stage open to it. Returns a bit for each of those that
 * led to another switch, since they may have to wait.
 */
static uint64_t compare_block(const struct schedule_job *job, struct scheduler *scheduler,
			      uint32_t v, uint32_t block)
{
	const struct vertex *vertex = &job->graph->vertices[v];
	const uint8_t *old = tables_block(job->installed, vertex->row, block);
	const uint8_t *new = tables_block(job->wanted, vertex->row, block);
	struct entry_change *changes = scheduler->changes[v];
	uint16_t first_stage = job->caution.clear_first ? 1 : 0;
	uint64_t rerouted = 0;

	/* What a stale block holds is unknown and carries nothing, so every entry is new. */
	if (is_stale(job, v, block)) {
		vec_push(&scheduler->touched, v);
		if (job->idle)
			return 0;
		for (unsigned i = 0; i < LIDS_PER_BLOCK; i++)
			changes[i].stage = first_stage + 1;
		return 0;
	}
	if (!memcmp(old, new, LIDS_PER_BLOCK))
		return 0;
	vec_push(&scheduler->touched, v);
	for (unsigned i = 0; i < LIDS_PER_BLOCK; i++) {
		if (old[i] == new[i]) {
			changes[i].stage = 0;
			continue;
		}
		changes[i].stage = first_stage + 1;
		if (old[i] != NO_ROUTE)
			scheduler->routes_moved++;
		if (vertex->slot[old[i]] != NO_SLOT)
			rerouted |= UINT64_C(1) << i;
	}
	return rerouted;
}

/* Adds a write of the block as it must stand after one stage. */
static void add_interim(const struct schedule_job *job, struct scheduler *scheduler, uint32_t v,
			uint32_t block, uint32_t stage)
{
	const struct entry_change *changes = scheduler->changes[v];
	const uint8_t *old = tables_block(job->installed, job->graph->vertices[v].row, block);
	const uint8_t *new = tables_block(job->wanted, job->graph->vertices[v].row, block);
	struct interim_block *interim = vec_add(&scheduler->interim);
	bool stale = is_stale(job, v, block);

	*interim = (struct interim_block){ .stage = stage, .vertex = v, .block = block };
	for (unsigned i = 0; i < LIDS_PER_BLOCK; i++) {
		if (changes[i].stage <= stage + 1)
			interim->content.entries[i] = new[i];
		else if (stale || changes[i].blanked)
			interim->content.entries[i] = NO_ROUTE;
		else
			interim->content.entries[i] = old[i];
	}
}

/*
 * A block is written once for each stage in which any of its entries changes. This adds all those
 * writes but the last, and returns the stage of that one, plus one.
 */
static uint32_t split_block(const struct schedule_job *job, struct scheduler *scheduler, uint32_t v,
			    uint32_t block)
{
	const struct entry_change *changes = scheduler->changes[v];
	bool in_stage_0 = is_stale(job, v, block);

	for (unsigned i = 0; i < LIDS_PER_BLOCK; i++)
		in_stage_0 |= changes[i].blanked;

	/* The latest write found so far: its stage plus one, or 0 for none. */
	uint32_t pending = in_stage_0 ? 1 : 0;

	for (;;) {
		uint32_t next = NONE;

		for (unsigned i = 0; i < LIDS_PER_BLOCK; i++)
			if (changes[i].stage > pending)
				next = MIN(next, changes[i].stage);
		if (next == NONE)
			return pending;
		if (pending)
			add_interim(job, scheduler, v, block, pending - 1);
		pending = next;
	}
}

static uint64_t changing_lids(const struct scheduler *scheduler)
{
	uint64_t lids = 0;

	vec_foreach(v, &scheduler->touched)
		for (unsigned i = 0; i < LIDS_PER_BLOCK; i++)
			lids |= (uint64_t)(scheduler->changes[*v][i].stage != 0) << i;
	return lids;
}

static void schedule_block(void *context, uint32_t block, unsigned worker)
{
	struct schedule_job *job = context;
	struct scheduler *scheduler = &job->schedulers[worker];
	uint16_t *last_stage = job->last_stage + (size_t)block * job->graph->vertex_count;
	uint64_t rerouted = 0;

	scheduler->touched.count = 0;
	for (uint32_t i = 0; i < job->changing.count; i++) {
		uint32_t ahead = job->changing.at[MIN(i + PREFETCH_ROWS, job->changing.count - 1)];

		__builtin_prefetch(
			tables_block(job->installed, job->graph->vertices[ahead].row, block));
		__builtin_prefetch(
			tables_block(job->wanted, job->graph->vertices[ahead].row, block));
		rerouted |= compare_block(job, scheduler, job->changing.at[i], block);
	}
	if (job->idle) {
		vec_foreach(v, &scheduler->touched)
			last_stage[*v] = 1;
		return;
	}
	/*
	 * Entries that were dead ends can be filled in any order, so only the other LIDs need
	 * ordering. With two phases, though, any new entry may have to wait for the second.
	 */
	if (job->caution.early)
		rerouted |= changing_lids(scheduler);
	for (; rerouted; rerouted &= rerouted - 1) {
		unsigned i = __builtin_ctzll(rerouted);
		const struct entry_order *entries =
			update_order_find(scheduler->order, block * LIDS_PER_BLOCK + i);

		vec_foreach(v, &scheduler->touched) {
			const struct entry_order *entry = &entries[*v];

			scheduler->changes[*v][i] =
				(struct entry_change){ entry->stage + 1, entry->blanked };
		}
	}
	vec_foreach(v, &scheduler->touched) {
		last_stage[*v] = split_block(job, scheduler, *v, block);
		memset(scheduler->changes[*v], 0, sizeof(scheduler->changes[*v]));
	}
}

static bool row_changes(const struct schedule_job *job, uint32_t v)
{
	for (uint32_t block = 0; block < job->installed->block_count; block++)
		if (is_stale(job, v, block))
			return true;
	return memcmp(graph_row(job->graph, job->installed, v),
		      graph_row(job->graph, job->wanted, v), job->graph->lid_count) != 0;
}

static struct schedule_job *job_run(const struct tables *installed, const struct tables *wanted,
				    const struct cdg *cdg, struct caution caution)
{
	const struct graph *graph = cdg->allowed.graph;
	struct schedule_job *job = xcalloc(1, sizeof(*job));

	job->graph = graph;
	job->installed = installed;
	job->wanted = wanted;
	job->caution = caution;
	job->idle = !graph_has_active_channel(graph);
	job->last_stage = xcalloc(graph->vertex_count, installed->block_count * sizeof(uint16_t));
	for (uint32_t v = 0; v < graph->vertex_count; v++)
		if (row_changes(job, v))
			vec_push(&job->changing, v);
	job->workers = parallel_workers(graph->threads,
					job->changing.count ? graph_entry_count(graph) : 0);
	for (struct scheduler *s = job->schedulers; s < job->schedulers + job->workers; s++) {
		s->order = update_order_create(cdg, installed, wanted, caution);
		s->changes = xcalloc(graph->vertex_count, sizeof(*s->changes));
	}
	parallel_for(job->workers, installed->block_count, schedule_block, job);
	return job;
}

static void job_free(struct schedule_job *job)
{
	for (struct scheduler *s = job->schedulers; s < job->schedulers + job->workers; s++) {
		update_order_free(s->order);
		free(s->changes);
		vec_free(&s->touched);
		vec_free(&s->interim);
	}
	vec_free(&job->changing);
	free(job->last_stage);
	free(job);
}

/* Whether the turns that packets may take from one phase to another make no cycle with 'others'. */
static bool passes_safely(const struct schedule_job *job, enum update_phase first,
			  enum update_phase last, const struct turns *others)
{
	struct turns all;
	bool safe;

	turns_copy(&all, others);
	for (unsigned worker = 0; worker < job->workers; worker++)
		for (enum update_phase phase = first; phase <= last; phase++)
			turns_merge(&all, update_order_turns(job->schedulers[worker].order, phase));
	safe = turns_contain(others, &all) || turns_sort(&all, NULL, NULL);
	turns_free(&all);
	return safe;
}

static struct schedule_job *keep_if(struct schedule_job *job, bool safe)
{
	if (safe)
		return job;
	job_free(job);
	return NULL;
}

/* Broken routes first drop their packets, so that their turns are gone. NULL if that is unsafe. */
static struct schedule_job *try_clearing_first(const struct tables *installed,
					       const struct tables *wanted, const struct cdg *cdg,
					       const struct turns *taken)
{
	struct caution caution = { .clear_first = true };
	struct schedule_job *job = job_run(installed, wanted, cdg, caution);

	return keep_if(job, passes_safely(job, PHASE_EARLY, PHASE_LATE, taken));
}

/* Adds the turns of one switch's route to a LID. The tables must have no forwarding loop. */
static void add_route_turns(struct turns *turns, const struct tables *tables, uint32_t v,
			    uint32_t lid)
{
	const struct graph *graph = turns->graph;
	uint32_t in = graph_next(graph, tables, v, lid);

	while (in != NONE) {
		uint32_t out = graph_next(graph, tables, graph->channels[in].to, lid);

		if (out != NONE)
			turns_add(turns, in, out);
		in = out;
	}
}

/*
 * An old turn that the new CDG forbids goes only when its routes have moved. So the turns that
 * those routes move to are the ones most needed in the first phase.
 */
static void find_urgent(struct turns *urgent, const struct tables *installed,
			const struct tables *wanted, const struct cdg *cdg, const struct turns *old)
{
	const struct graph *graph = old->graph;
	bool *offends = xcalloc(graph->lid_count, sizeof(bool));

	turns_init(urgent, graph);
	cdg_find_offenders(cdg, installed, old, offends);
	vec_foreach(lid, &graph->lids) {
		if (!offends[*lid])
			continue;
		for (uint32_t v = 0; v < graph->vertex_count; v++)
			if (cdg_forbids_entry(cdg, installed, v, *lid))
				add_route_turns(urgent, wanted, v, *lid);
	}
	free(offends);
}

/*
 * Admits the new turns between links that already carry routes. They go first because, where turns
 * clash, those on an unused link can more easily wait.
 */
static void admit_on_used_links(struct cdg *cdg, const struct tables *installed,
				const struct turns *taken)
{
	const struct graph *graph = taken->graph;
	bool *used = xcalloc(graph->channel_count, sizeof(bool));

	for (uint32_t c = 0; c < graph->channel_count; c++)
		used[c] = graph_channel_is_used(graph, installed, c);
	for (uint32_t in = 0; in < graph->channel_count; in++)
		turns_foreach(out, taken, in)
			if (used[in] && used[out])
				cdg_admit(cdg, in, out);
	free(used);
}

/* New turns that clash with old ones wait until those have gone. NULL if that is unsafe. */
static struct schedule_job *try_two_phases(const struct tables *installed,
					   const struct tables *wanted, const struct cdg *cdg,
					   const struct turns *taken)
{
	const struct graph *graph = taken->graph;
	struct schedule_job *job;
	struct table_survey old;
	struct turns urgent;
	struct cdg early;
	bool safe;

	survey_take(&old, graph, installed, SURVEY_EVERYTHING);
	if (!turns_sort(&old.turns, NULL, NULL)) {
		/* The credit loop is there before the first write. */
		survey_free(&old);
		return NULL;
	}

	/* The first phase has all the old turns, and as many of the new as make no cycle. */
	find_urgent(&urgent, installed, wanted, cdg, &old.turns);
	cdg_init(&early, graph, CDG_GROWING);
	cdg_reset(&early, &old.turns, &urgent);
	admit_on_used_links(&early, installed, taken);
	cdg_admit_all(&early, taken);

	job = job_run(installed, wanted, cdg, (struct caution){ .early = &early });
	safe = passes_safely(job, PHASE_EARLY, PHASE_EARLY, &early.allowed) &&
	       passes_safely(job, PHASE_LATE, PHASE_LATE, taken);
	cdg_free(&early);
	turns_free(&urgent);
	survey_free(&old);
	return keep_if(job, safe);
}

/* Whether a write takes up where another ends, so that one can stand for both. */
static bool continues(const struct table_write *last, const struct table_write *write)
{
	if (last->interim != NONE || write->interim != NONE)
		return false;
	return last->switch_index == write->switch_index &&
	       last->first_block + last->block_count == write->first_block;
}

static void add_write(struct write_schedule *schedule, uint32_t stage, struct table_write write)
{
	while (schedule->stages.count <= stage)
		vec_add(&schedule->stages);

	struct write_stage *into = &schedule->stages.at[stage];
	uint32_t count = into->writes.count;

	if (count && continues(&into->writes.at[count - 1], &write))
		into->writes.at[count - 1].block_count++;
	else
		vec_push(&into->writes, write);
}

static int compare_interims(const void *a, const void *b)
{
	const struct interim_block *x = a, *y = b;

	if (x->vertex != y->vertex)
		return COMPARE(x->vertex, y->vertex);
	if (x->block != y->block)
		return COMPARE(x->block, y->block);
	return COMPARE(x->stage, y->stage);
}

/* Lists the last write of each block, which gives it its final entries. */
static void list_final_writes(const struct schedule_job *job, struct write_schedule *schedule)
{
	const struct graph *graph = job->graph;

	vec_foreach(v, &job->changing) {
		uint32_t row = graph->vertices[*v].row;

		for (uint32_t block = 0; block < job->wanted->block_count; block++) {
			uint32_t stage = job->last_stage[(size_t)block * graph->vertex_count + *v];

			if (stage)
				add_write(schedule, stage - 1,
					  (struct table_write){ row, block, 1, NONE });
		}
	}
}

/* They are sorted, so that the schedule does not depend on which thread found which. */
static void list_interim_writes(struct schedule_job *job, struct write_schedule *schedule)
{
	struct scheduler *first = &job->schedulers[0];

	for (unsigned worker = 1; worker < job->workers; worker++)
		vec_foreach(interim, &job->schedulers[worker].interim)
			vec_push(&first->interim, *interim);
	vec_sort(&first->interim, compare_interims);
	vec_foreach(interim, &first->interim) {
		struct table_write write = {
			.switch_index = job->graph->vertices[interim->vertex].row,
			.first_block = interim->block,
			.block_count = 1,
			.interim = schedule->interim.count,
		};

		add_write(schedule, interim->stage, write);
		vec_push(&schedule->interim, interim->content);
	}
}

/* Whether a stage relies on a turn being gone, so that packets in flight must age out first. */
static bool needs_pause(const struct schedule_job *job, uint32_t stage)
{
	if (stage == LATE_STAGE || (stage == 1 && job->caution.clear_first))
		return true;
	for (unsigned worker = 0; worker < job->workers; worker++)
		if (update_order_needs_pause(job->schedulers[worker].order, stage))
			return true;
	return false;
}

/* Drops the empty stages but the first, and sets the pauses. An unsafe order has no use for any. */
static void finish_stages(const struct schedule_job *job, write_stage_vec *stages, bool safe)
{
	uint32_t kept = 1;
	bool pause = false;

	for (uint32_t i = 1; i < stages->count; i++) {
		if (safe && needs_pause(job, i))
			pause = true;
		/* An empty stage passes its pause on to the next. */
		if (!stages->at[i].writes.count)
			continue;
		stages->at[kept] = stages->at[i];
		stages->at[kept++].pause_first = pause;
		pause = false;
	}
	stages->count = kept;
}

bool schedule_writes(struct write_schedule *schedule, const struct tables *installed,
		     const struct tables *wanted, const struct cdg *cdg, const struct turns *taken)
{
	struct schedule_job *job = job_run(installed, wanted, cdg, (struct caution){ 0 });
	bool safe = passes_safely(job, PHASE_EARLY, PHASE_LATE, taken);

	if (!safe) {
		struct schedule_job *careful = try_clearing_first(installed, wanted, cdg, taken);

		if (!careful)
			careful = try_two_phases(installed, wanted, cdg, taken);
		/* If neither is safe, the plain order is kept as the simplest. */
		if (careful) {
			job_free(job);
			job = careful;
			safe = true;
		}
	}

	*schedule = (struct write_schedule){ 0 };
	vec_add(&schedule->stages);
	list_final_writes(job, schedule);
	list_interim_writes(job, schedule);
	finish_stages(job, &schedule->stages, safe);
	for (unsigned worker = 0; worker < job->workers; worker++)
		schedule->routes_moved += job->schedulers[worker].routes_moved;
	job_free(job);
	return safe;
}
