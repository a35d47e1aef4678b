#include "routing/model/installed.h"

/* An old graph and a new one with the same vertices. */
struct recollection {
	const struct graph *old, *new;
	const struct tables *tables;
	uint32_t *successor; /* by old channel: the new one, or NONE if it is lost */
	bool *is_rewired;    /* by vertex: its channels have other slots */
};

void installed_survey(struct installed_routes *installed, const struct graph *graph,
		      const struct tables *tables)
{
	struct table_survey strays;

	*installed = (struct installed_routes){ .tables = tables };
	survey_take(&installed->owned, graph, tables, SURVEY_OWNED);
	survey_take(&strays, graph, tables, SURVEY_UNOWNED);
	turns_copy(&installed->strays, &strays.turns);
	survey_free(&strays);
}

void installed_make_exact(struct installed_routes *installed)
{
	struct installed_routes recalled = *installed;

	if (!recalled.is_recalled)
		return;
	installed_survey(installed, recalled.strays.graph, recalled.tables);
	installed->loads = recalled.loads;
	recalled.loads = NULL;
	installed_free(&recalled);
}

static bool have_same_ends(const struct graph *a, const struct graph *b)
{
	if (a->vertex_count != b->vertex_count || a->lid_count != b->lid_count)
		return false;
	for (uint32_t v = 0; v < a->vertex_count; v++)
		if (a->vertices[v].row != b->vertices[v].row)
			return false;
	for (uint32_t lid = 0; lid < a->lid_count; lid++) {
		const struct destination *x = &a->destinations[lid], *y = &b->destinations[lid];

		if (x->home != y->home || x->port != y->port)
			return false;
		if (x->offset != y->offset || x->server != y->server)
			return false;
	}
	return true;
}

/* False if a cable has moved, or some entry names a new one: its turns would be unknown. */
static bool match_channels(struct recollection *recollection, uint32_t v)
{
	const struct graph *old = recollection->old, *new = recollection->new;

	recollection->is_rewired[v] =
		memcmp(old->vertices[v].slot, new->vertices[v].slot, sizeof(new->vertices[v].slot));
	graph_foreach_channel(c, new, v) {
		uint32_t was = graph_channel(old, v, new->channels[c].port);

		if (was == NONE && graph_channel_is_used(new, recollection->tables, c))
			return false;
		if (was == NONE)
			continue;
		if (old->channels[was].to != new->channels[c].to)
			return false;
		recollection->successor[was] = c;
	}
	return true;
}

static void carry_turns(const struct recollection *recollection, const struct turns *old,
			struct turns *new)
{
	const uint32_t *successor = recollection->successor;
	uint32_t words = MIN(old->words, new->words);

	for (uint32_t in = 0; in < old->graph->channel_count; in++) {
		if (successor[in] == NONE)
			continue;
		if (!recollection->is_rewired[old->graph->channels[in].to]) {
			for (uint32_t word = 0; word < words; word++)
				turns_from(new, successor[in])[word] = turns_from(old, in)[word];
			continue;
		}
		turns_foreach(out, old, in)
			if (successor[out] != NONE)
				turns_add(new, successor[in], successor[out]);
	}
}

/* The routes that end at a lost channel no longer load those beyond it. */
static void unload_beyond(const struct recollection *recollection, uint32_t lost, uint32_t *loads)
{
	const struct graph *old = recollection->old;
	const struct tables *tables = recollection->tables;
	const uint8_t *row = graph_row(old, tables, old->channels[lost].from);
	index_vec upstream = { 0 };

	for (uint32_t lid = 0; lid < old->lid_count; lid++) {
		if (row[lid] != old->channels[lost].port || !old->destinations[lid].server ||
		    old->destinations[lid].offset)
			continue;

		uint32_t routes = graph_count_senders(recollection->new, tables,
						      old->channels[lost].from, lid, &upstream);

		for (uint32_t c = lost; c != NONE;
		     c = graph_next(old, tables, old->channels[c].to, lid))
			if (recollection->successor[c] != NONE)
				loads[recollection->successor[c]] -= routes;
	}
	vec_free(&upstream);
}

static void carry_over(const struct recollection *recollection, const struct route_memory *memory,
		       struct installed_routes *installed)
{
	const struct graph *old = recollection->old, *new = recollection->new;

	*installed = (struct installed_routes){
		.tables = recollection->tables,
		.loads = xcalloc(new->channel_count, sizeof(*installed->loads)),
		.is_recalled = true,
	};
	survey_init(&installed->owned, new);
	turns_init(&installed->strays, new);
	carry_turns(recollection, &memory->turns, &installed->owned.turns);
	for (uint32_t c = 0; c < old->channel_count; c++)
		if (recollection->successor[c] != NONE)
			installed->loads[recollection->successor[c]] = memory->loads[c];
	for (uint32_t c = 0; c < old->channel_count; c++) {
		if (recollection->successor[c] != NONE)
			continue;
		survey_add_dead_ends(&installed->owned, recollection->tables, old->channels[c].from,
				     old->channels[c].port);
		unload_beyond(recollection, c, installed->loads);
	}
}

bool installed_recall(struct installed_routes *installed, const struct graph *graph,
		      const struct tables *tables, const struct route_memory *memory)
{
	if (!memory->graph || !have_same_ends(memory->graph, graph))
		return false;

	struct recollection recollection = {
		.old = memory->graph,
		.new = graph,
		.tables = tables,
		.successor = indices_create(memory->graph->channel_count),
		.is_rewired = xcalloc(graph->vertex_count, sizeof(bool)),
	};
	bool matches = true;

	for (uint32_t v = 0; matches && v < graph->vertex_count; v++)
		matches = match_channels(&recollection, v);
	if (matches)
		carry_over(&recollection, memory, installed);
	free(recollection.successor);
	free(recollection.is_rewired);
	return matches;
}

void installed_free(struct installed_routes *installed)
{
	survey_free(&installed->owned);
	turns_free(&installed->strays);
	free(installed->loads);
}

void route_memory_free(struct route_memory *memory)
{
	if (memory->graph)
		graph_free(memory->graph);
	free(memory->graph);
	turns_free(&memory->turns);
	free(memory->loads);
	*memory = (struct route_memory){ 0 };
}
