#include "routing/update/transition.h"

#include "routing/model/survey.h"

static struct entry_change waiting_change(uint32_t vertex)
{
	return (struct entry_change){ .vertex = vertex, .blanked = NO_STAGE, .written = NO_STAGE };
}

static void list_changes(struct transition *transition, const bool *only, bool *is_changing)
{
	const struct differences *differences = transition->differences;

	for (uint32_t block = 0; block < differences->old->block_count; block++) {
		vec_foreach(v, &differences->vertices[block]) {
			for (uint64_t lids = differences_at(differences, *v, block); lids;
			     lids &= lids - 1) {
				uint32_t lid = block * LIDS_PER_BLOCK + __builtin_ctzll(lids);

				if (only && !only[lid])
					continue;
				vec_push(&transition->changes[lid], waiting_change(*v));
				is_changing[lid] = true;
			}
		}
	}
}

/* Their turns appear only when the trunk becomes Active, and may have to wait like new ones. */
static void mark_dormant_lids(const struct transition *transition, bool *is_changing)
{
	const struct graph *graph = transition->graph;
	const struct tables *installed = transition->differences->old;

	for (uint32_t c = 0; c < graph->channel_count; c++) {
		const struct graph_channel *channel = &graph->channels[c];
		const uint8_t *row = graph_row(graph, installed, channel->from);

		if (channel->active || !graph_channel_is_used(graph, installed, c))
			continue;
		for (uint32_t lid = 0; lid < graph->lid_count; lid++)
			is_changing[lid] |= row[lid] == channel->port;
	}
}

static void survey_turns(struct turns *turns, const struct tables *tables, const bool *lids,
			 const struct graph *graph)
{
	struct table_survey survey;

	survey_some(&survey, graph, tables, lids);
	turns_copy(turns, &survey.turns);
	survey_free(&survey);
}

void transition_init(struct transition *transition, const struct differences *differences,
		     const struct some_lids *some, change_vec *changes)
{
	const struct graph *graph = differences->graph;
	bool *marked = xcalloc(graph->lid_count, sizeof(bool));
	struct table_survey old;

	*transition = (struct transition){ .graph = graph,
					   .differences = differences,
					   .changes = changes,
					   .change_of = indices_create(graph->vertex_count) };
	column_init(&transition->now, graph);
	column_init(&transition->new, graph);
	list_changes(transition, some ? some->marked : NULL, marked);
	if (some)
		memcpy(marked, some->marked, graph->lid_count * sizeof(bool));
	else
		mark_dormant_lids(transition, marked);
	survey_some(&old, graph, differences->old, marked);
	transition->has_broken_routes = old.dead_ends;
	turns_copy(&transition->present, &old.turns);
	survey_turns(&transition->final, differences->new, marked, graph);
	for (uint32_t lid = 0; lid < graph->lid_count; lid++) {
		if (marked[lid])
			vec_push(&transition->lids, lid);
		marked[lid] = !marked[lid];
	}
	if (some)
		turns_copy(&transition->fixed, some->others);
	else
		survey_turns(&transition->fixed, differences->new, marked, graph);
	turns_merge(&transition->present, &transition->fixed);
	turns_merge(&transition->final, &transition->fixed);
	survey_free(&old);
	free(marked);
}

void transition_free(struct transition *transition)
{
	vec_free(&transition->lids);
	turns_free(&transition->fixed);
	turns_free(&transition->present);
	turns_free(&transition->final);
	column_free(&transition->now);
	column_free(&transition->new);
	free(transition->change_of);
}

/* The entry of a switch whose change is waiting. A stale block is blank from stage 0 on. */
static uint8_t entry_before(const struct transition *transition, const struct entry_change *change)
{
	const struct tables *installed = transition->differences->old;
	uint32_t row = transition->graph->vertices[change->vertex].row, lid = transition->lid;

	if (change->blanked != NO_STAGE || tables_is_stale(installed, row, lid / LIDS_PER_BLOCK))
		return NO_ROUTE;
	return tables_row(installed, row)[lid];
}

void transition_refresh(struct transition *transition)
{
	const struct graph *graph = transition->graph;
	struct column *now = &transition->now;

	memcpy(now->out, transition->new.out, graph->vertex_count * sizeof(*now->out));
	now->home = transition->new.home;
	vec_foreach(change, &transition->changes[transition->lid]) {
		if (change->written != NO_STAGE)
			continue;
		now->out[change->vertex] =
			graph_channel(graph, change->vertex, entry_before(transition, change));
		if (change->vertex == now->home)
			now->home = NONE;
	}
}

void transition_load(struct transition *transition, uint32_t lid)
{
	const change_vec *changes = &transition->changes[lid];

	vec_foreach(change, &transition->changes[transition->lid])
		transition->change_of[change->vertex] = NONE;
	transition->lid = lid;
	for (uint32_t i = 0; i < changes->count; i++)
		transition->change_of[changes->at[i].vertex] = i;
	column_read(&transition->new, transition->differences->new, lid);
	column_follow(&transition->new);
	transition_refresh(transition);
}

void transition_blank(struct transition *transition, uint32_t vertex, uint32_t stage)
{
	change_vec *changes = &transition->changes[transition->lid];

	if (transition->change_of[vertex] == NONE) {
		transition->change_of[vertex] = changes->count;
		vec_push(changes, waiting_change(vertex));
	}
	changes->at[transition->change_of[vertex]].blanked = stage;
	transition->now.out[vertex] = NONE;
}
