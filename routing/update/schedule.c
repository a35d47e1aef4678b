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
	bool blanked;
};

struct scheduler {
	struct update_order order;
	struct entry_change (*changes)[LIDS_PER_BLOCK]; /* by vertex */
	index_vec touched;				/* vertices */
	VEC(struct interim_block) interim;
	uint64_t routes_moved;
};

struct schedule_job {
	const struct graph *graph;
	const struct tables *installed, *wanted;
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

/* Returns the LIDs whose entry changes, and led to another switch. */
static uint64_t compare_block(const struct schedule_job *job, struct scheduler *scheduler,
			      uint32_t v, uint32_t block)
{
	const struct vertex *vertex = &job->graph->vertices[v];
	const uint8_t *old = tables_block(job->installed, vertex->row, block);
	const uint8_t *new = tables_block(job->wanted, vertex->row, block);
	bool stale = is_stale(job, v, block);
	uint64_t rerouted = 0;

	if (!stale && !memcmp(old, new, LIDS_PER_BLOCK))
		return 0;
	vec_push(&scheduler->touched, v);
	for (unsigned i = 0; !stale && i < LIDS_PER_BLOCK; i++) {
		bool changes = old[i] != new[i];

		scheduler->changes[v][i].stage =
			changes * (1 + scheduler->order.caution.clear_first);
		scheduler->routes_moved += changes && old[i] != NO_ROUTE;
		rerouted |= (uint64_t)(changes && vertex->slot[old[i]] != NO_SLOT) << i;
	}
	for (unsigned i = 0; stale && !job->idle && i < LIDS_PER_BLOCK; i++)
		scheduler->changes[v][i].stage = 1 + scheduler->order.caution.clear_first;
	return rerouted;
}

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
		else
			interim->content.entries[i] =
				stale || changes[i].blanked ? NO_ROUTE : old[i];
	}
}

/* Adds the writes of a block but the last, and returns the stage of that, plus one. */
static uint32_t split_block(const struct schedule_job *job, struct scheduler *scheduler, uint32_t v,
			    uint32_t block)
{
	const struct entry_change *changes = scheduler->changes[v];
	uint32_t pending = is_stale(job, v, block);

	for (unsigned i = 0; i < LIDS_PER_BLOCK; i++)
		pending |= changes[i].blanked;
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
	rerouted |= scheduler->order.caution.early ? changing_lids(scheduler) : 0;
	/* Entries that were dead ends can be filled in any order, so only these need timing. */
	for (; rerouted; rerouted &= rerouted - 1) {
		unsigned i = __builtin_ctzll(rerouted);

		update_order_find(&scheduler->order, block * LIDS_PER_BLOCK + i);
		vec_foreach(v, &scheduler->touched) {
			const struct entry_order *entry = &scheduler->order.entries[*v];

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

static struct schedule_job *job_run(const struct plan *plan, const struct tables *installed,
				    const struct cdg *cdg, struct caution caution)
{
	const struct graph *graph = cdg->allowed.graph;
	struct schedule_job *job = xcalloc(1, sizeof(*job));

	job->graph = graph;
	job->installed = installed;
	job->wanted = &plan->tables;
	job->idle = !graph_has_active_channel(graph);
	job->last_stage = xcalloc(graph->vertex_count, installed->block_count * sizeof(uint16_t));
	for (uint32_t v = 0; v < graph->vertex_count; v++)
		if (row_changes(job, v))
			vec_push(&job->changing, v);
	job->workers = parallel_workers(graph->threads,
					job->changing.count ? graph_entry_count(graph) : 0);
	for (struct scheduler *s = job->schedulers; s < job->schedulers + job->workers; s++) {
		update_order_init(&s->order, cdg, installed, &plan->tables, caution);
		s->changes = xcalloc(graph->vertex_count, sizeof(*s->changes));
	}
	parallel_for(job->workers, installed->block_count, schedule_block, job);
	return job;
}

static void job_free(struct schedule_job *job)
{
	for (struct scheduler *s = job->schedulers; s < job->schedulers + job->workers; s++) {
		update_order_free(&s->order);
		free(s->changes);
		vec_free(&s->touched);
		vec_free(&s->interim);
	}
	vec_free(&job->changing);
	free(job->last_stage);
	free(job);
}

/* Whether the turns of one phase, or of both, make no cycle with some others. */
static bool passes_safely(const struct schedule_job *job, unsigned first, unsigned last,
			  const struct turns *others)
{
	struct turns all;
	bool safe;

	turns_copy(&all, others);
	for (unsigned worker = 0; worker < job->workers; worker++)
		for (unsigned phase = first; phase <= last; phase++)
			turns_merge(&all, &job->schedulers[worker].order.passing[phase]);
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

static struct schedule_job *try_clearing_first(const struct plan *plan,
					       const struct tables *installed,
					       const struct cdg *cdg, const struct turns *taken)
{
	struct schedule_job *job =
		job_run(plan, installed, cdg, (struct caution){ .clear_first = true });

	return keep_if(job, passes_safely(job, 0, 1, taken));
}

static void add_route_turns(struct turns *turns, const struct tables *tables, uint32_t v,
			    uint32_t lid)
{
	const struct graph *graph = turns->graph;

	for (uint32_t in = graph_next(graph, tables, v, lid), out; in != NONE; in = out) {
		out = graph_next(graph, tables, graph->channels[in].to, lid);
		if (out != NONE)
			turns_add(turns, in, out);
	}
}

/* The turns of the routes that take over where an old route takes a turn that has to go. */
static void find_urgent(struct turns *urgent, const struct plan *plan,
			const struct tables *installed, const struct cdg *cdg,
			const struct turns *old)
{
	const struct graph *graph = old->graph;
	bool *offends = xcalloc(graph->lid_count, sizeof(bool));

	turns_init(urgent, graph);
	cdg_find_offenders(cdg, installed, old, offends);
	vec_foreach(lid, &graph->lids) {
		for (uint32_t v = 0; offends[*lid] && v < graph->vertex_count; v++) {
			uint32_t in = graph_next(graph, installed, v, *lid);
			uint32_t out = in == NONE ? NONE
						  : graph_next(graph, installed,
							       graph->channels[in].to, *lid);

			if (out != NONE && !turns_has(&cdg->allowed, in, out))
				add_route_turns(urgent, &plan->tables, v, *lid);
		}
	}
	free(offends);
}

/* Of turns that clash, those on links new to the routes are the easiest to do without. */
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

/* New turns that clash with old ones wait until the routes that take those have moved. */
static struct schedule_job *try_two_phases(const struct plan *plan, const struct tables *installed,
					   const struct cdg *cdg, const struct turns *taken)
{
	const struct graph *graph = taken->graph;
	struct table_survey old;
	struct turns urgent;
	struct schedule_job *job = NULL;
	struct cdg early;

	survey_take(&old, graph, installed, SURVEY_EVERYTHING);
	if (turns_sort(&old.turns, NULL, NULL)) {
		find_urgent(&urgent, plan, installed, cdg, &old.turns);
		cdg_init(&early, graph, CDG_GROWING);
		cdg_reset(&early, &old.turns, &urgent);
		admit_on_used_links(&early, installed, taken);
		cdg_admit_all(&early, taken);
		job = job_run(plan, installed, cdg, (struct caution){ .early = &early });
		job = keep_if(job, passes_safely(job, 0, 0, &early.allowed) &&
					   passes_safely(job, 1, 1, taken));
		cdg_free(&early);
		turns_free(&urgent);
	}
	survey_free(&old);
	return job;
}

static void add_write(struct plan *plan, uint32_t stage, struct table_write write)
{
	while (plan->stages.count <= stage)
		vec_add(&plan->stages);

	struct write_stage *into = &plan->stages.at[stage];
	struct table_write *last =
		into->writes.count ? &into->writes.at[into->writes.count - 1] : NULL;

	if (last && last->switch_index == write.switch_index && last->interim == NONE &&
	    write.interim == NONE && last->first_block + last->block_count == write.first_block)
		last->block_count++;
	else
		vec_push(&into->writes, write);
}

static int compare_interims(const void *a, const void *b)
{
	const struct interim_block *x = a, *y = b;

	if (x->vertex != y->vertex)
		return COMPARE(x->vertex, y->vertex);
	return x->block != y->block ? COMPARE(x->block, y->block) : COMPARE(x->stage, y->stage);
}

static void list_writes(struct schedule_job *job, struct plan *plan)
{
	const struct graph *graph = job->graph;
	struct scheduler *first = &job->schedulers[0];

	vec_foreach(v, &job->changing) {
		for (uint32_t block = 0; block < job->wanted->block_count; block++) {
			uint32_t stage = job->last_stage[(size_t)block * graph->vertex_count + *v];

			if (stage)
				add_write(plan, stage - 1,
					  (struct table_write){ graph->vertices[*v].row, block, 1,
								NONE });
		}
	}
	for (unsigned worker = 1; worker < job->workers; worker++)
		vec_foreach(interim, &job->schedulers[worker].interim)
			vec_push(&first->interim, *interim);
	vec_sort(&first->interim, compare_interims);
	vec_foreach(interim, &first->interim) {
		add_write(plan, interim->stage,
			  (struct table_write){ graph->vertices[interim->vertex].row,
						interim->block, 1, plan->interim.count });
		vec_push(&plan->interim, interim->content);
	}
}

/* Sets the pauses, which are no use in an order that is not safe, and drops empty stages. */
static void finish_stages(const struct schedule_job *job, struct plan *plan, bool safe)
{
	uint64_t pauses = update_order_pause_bit(job->schedulers[0].order.caution.clear_first) |
			  update_order_pause_bit(LATE_STAGE);
	uint32_t count = 1;
	bool pause = false;

	for (unsigned worker = 0; worker < job->workers; worker++)
		pauses |= job->schedulers[worker].order.pauses;
	for (uint32_t i = 1; i < plan->stages.count; i++) {
		struct write_stage stage = plan->stages.at[i];

		stage.pause_first = pause = safe && (pause || pauses & update_order_pause_bit(i));
		if (stage.writes.count) {
			plan->stages.at[count++] = stage;
			pause = false;
		}
	}
	plan->stages.count = count;
}

bool schedule_writes(struct plan *plan, const struct tables *installed, const struct cdg *cdg,
		     const struct turns *taken)
{
	struct schedule_job *job = job_run(plan, installed, cdg, (struct caution){ 0 }),
			    *careful = NULL;
	bool safe = passes_safely(job, 0, 1, taken);

	if (!safe)
		careful = try_clearing_first(plan, installed, cdg, taken);
	if (!safe && !careful)
		careful = try_two_phases(plan, installed, cdg, taken);
	if (careful) {
		job_free(job);
		job = careful;
		safe = true;
	}
	vec_add(&plan->stages);
	list_writes(job, plan);
	finish_stages(job, plan, safe);
	for (unsigned worker = 0; worker < job->workers; worker++)
		plan->routes_moved += job->schedulers[worker].routes_moved;
	job_free(job);
	return safe;
}
