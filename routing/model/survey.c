#include "routing/model/survey.h"

#include <endian.h>

#include "util/parallel.h"

enum {
	ENTRY_VALUES = UINT8_MAX + 1,
	PREFETCH_LIDS = 256,
};

/* Consecutive LIDs that all have a home, or all lack one. */
struct lid_run {
	uint32_t first, end;
	bool owned;
};

/*
 * One thread's notes on the switch in hand. It notes pairs of entries as bytes, which is quick, and
 * makes turns of them once the row is done.
 */
struct surveyor {
	uint8_t seen[ENTRY_VALUES][ENTRY_VALUES]; /* by entry here, and entry at the next switch */
	const uint8_t *next_row[ENTRY_VALUES];	  /* by entry here; NULL where packets stop */
};

struct survey_job {
	struct table_survey *survey;
	const struct graph *graph;
	const struct tables *tables;
	enum survey_scope scope;
	const bool *marked;  /* or NULL for all in the scope */
	uint32_t *dead_ends; /* by vertex */
	VEC(struct lid_run) runs;
	struct surveyor *surveyors;
};

static bool is_in_scope(const struct survey_job *job, uint32_t lid, bool owned)
{
	if (job->marked && !job->marked[lid])
		return false;
	if (job->scope == SURVEY_EVERYTHING)
		return true;
	return owned == (job->scope == SURVEY_OWNED);
}

static void find_runs(struct survey_job *job)
{
	struct lid_run *last = NULL;

	for (uint32_t lid = 0; lid < job->graph->lid_count; lid++) {
		bool owned = job->graph->destinations[lid].home != NONE;

		if (!is_in_scope(job, lid, owned))
			continue;
		if (last && last->end == lid && last->owned == owned) {
			last->end++;
		} else {
			last = vec_add(&job->runs);
			*last = (struct lid_run){ lid, lid + 1, owned };
		}
	}
}

/* The entries are all NO_ROUTE if the first is, and each equals the next. */
static bool is_blank(const uint8_t *row, const struct lid_run *run)
{
	return row[run->first] == NO_ROUTE &&
	       !memcmp(row + run->first, row + run->first + 1, run->end - run->first - 1);
}

/* This loop reads every entry of the tables. */
static void scan_run(struct survey_job *job, struct surveyor *surveyor, uint32_t vertex,
		     struct lid_run run)
{
	const uint8_t *row = graph_row(job->graph, job->tables, vertex);
	const struct destination *destinations = job->graph->destinations;
	bool *broken = job->survey->broken;
	uint32_t lid_count = job->graph->lid_count, dead_ends = 0;

	if (!run.owned && is_blank(row, &run))
		return;
#pragma GCC unroll 4
	for (size_t lid = run.first; lid < run.end; lid++) {
		size_t entry = row[lid];
		const uint8_t *next = surveyor->next_row[entry];

		if (lid + PREFETCH_LIDS < lid_count && surveyor->next_row[row[lid + PREFETCH_LIDS]])
			__builtin_prefetch(surveyor->next_row[row[lid + PREFETCH_LIDS]] + lid +
					   PREFETCH_LIDS);
		if (__builtin_expect(next != NULL, 1)) {
			surveyor->seen[entry][next[lid]] = true;
		} else if (run.owned && destinations[lid].home != vertex) {
			/* Threads share these flags. Reading first spares their caches. */
			if (!__atomic_load_n(&broken[lid], __ATOMIC_RELAXED))
				__atomic_store_n(&broken[lid], true, __ATOMIC_RELAXED);
			dead_ends++;
		}
	}
	if (dead_ends)
		job->dead_ends[vertex] += dead_ends;
}

/* Makes turns of what was seen after one channel, eight entries at a time, and clears that. */
static void collect_turns(struct survey_job *job, struct surveyor *surveyor, uint32_t in)
{
	const struct graph *graph = job->graph;
	const struct graph_channel *channel = &graph->channels[in];
	const struct vertex *next = &graph->vertices[channel->to];
	uint8_t *seen = surveyor->seen[channel->port];
	uint64_t *bits = turns_from(&job->survey->turns, in);

	for (unsigned first = 0; first < ENTRY_VALUES; first += sizeof(uint64_t)) {
		uint64_t flags;

		memcpy(&flags, seen + first, sizeof(flags));
		if (!flags)
			continue;
		memset(seen + first, 0, sizeof(flags));
		for (flags = le64toh(flags); flags; flags &= flags - 1) {
			unsigned slot = next->slot[first + __builtin_ctzll(flags) / 8];

			if (slot != NO_SLOT)
				bit_set(bits, slot);
		}
	}
}

static void scan_row(void *context, uint32_t vertex, unsigned worker)
{
	struct survey_job *job = context;
	struct surveyor *surveyor = &job->surveyors[worker];
	const struct graph *graph = job->graph;

	memset(surveyor->next_row, 0, sizeof(surveyor->next_row));
	graph_foreach_channel(c, graph, vertex) {
		const struct graph_channel *channel = &graph->channels[c];

		surveyor->next_row[channel->port] = graph_row(graph, job->tables, channel->to);
	}
	vec_foreach(run, &job->runs)
		scan_run(job, surveyor, vertex, *run);
	graph_foreach_channel(c, graph, vertex)
		collect_turns(job, surveyor, c);
}

/* The scan passed over each LID's home, whose entry must name the owner's port. */
static void check_deliveries(const struct survey_job *job)
{
	vec_foreach(run, &job->runs) {
		for (uint32_t lid = run->first; run->owned && lid < run->end; lid++) {
			const struct destination *d = &job->graph->destinations[lid];

			if (graph_row(job->graph, job->tables, d->home)[lid] != d->port) {
				job->survey->broken[lid] = true;
				job->survey->dead_ends++;
			}
		}
	}
}

void survey_init(struct table_survey *survey, const struct graph *graph)
{
	*survey = (struct table_survey){ .broken = xcalloc(graph->lid_count, sizeof(bool)) };
	turns_init(&survey->turns, graph);
}

void survey_copy(struct table_survey *to, const struct table_survey *from)
{
	*to = *from;
	to->broken = xmemdup(from->broken, from->turns.graph->lid_count * sizeof(bool));
	turns_copy(&to->turns, &from->turns);
	vec_unshare(&to->dead_ended);
}

void survey_add_dead_ends(struct table_survey *survey, const struct tables *tables, uint32_t vertex,
			  uint8_t port)
{
	const struct graph *graph = survey->turns.graph;
	const uint8_t *row = graph_row(graph, tables, vertex), *end = row + graph->lid_count;
	uint64_t before = survey->dead_ends;

	for (const uint8_t *entry = row; (entry = memchr(entry, port, end - entry)); entry++) {
		if (graph->destinations[entry - row].home == NONE)
			continue;
		survey->broken[entry - row] = true;
		survey->dead_ends++;
	}
	if (survey->dead_ends == before)
		return;
	vec_push(&survey->dead_ended, vertex);
	indices_sort_unique(&survey->dead_ended, 0);
}

static void run_job(struct survey_job job)
{
	const struct graph *graph = job.graph;
	unsigned workers = parallel_workers(graph->threads, graph_entry_count(graph));

	survey_init(job.survey, graph);
	find_runs(&job);
	job.surveyors = xcalloc(workers, sizeof(*job.surveyors));
	job.dead_ends = xcalloc(graph->vertex_count, sizeof(*job.dead_ends));
	parallel_for(workers, graph->vertex_count, scan_row, &job);
	for (uint32_t v = 0; v < graph->vertex_count; v++) {
		job.survey->dead_ends += job.dead_ends[v];
		if (job.dead_ends[v])
			vec_push(&job.survey->dead_ended, v);
	}
	check_deliveries(&job);
	free(job.surveyors);
	free(job.dead_ends);
	vec_free(&job.runs);
}

void survey_take(struct table_survey *survey, const struct graph *graph,
		 const struct tables *tables, enum survey_scope scope)
{
	run_job((struct survey_job){
		.survey = survey, .graph = graph, .tables = tables, .scope = scope });
}

void survey_some(struct table_survey *survey, const struct graph *graph,
		 const struct tables *tables, const bool *marked)
{
	run_job((struct survey_job){ .survey = survey,
				     .graph = graph,
				     .tables = tables,
				     .scope = SURVEY_EVERYTHING,
				     .marked = marked });
}

void survey_free(struct table_survey *survey)
{
	turns_free(&survey->turns);
	free(survey->broken);
	vec_free(&survey->dead_ended);
	*survey = (struct table_survey){ 0 };
}
