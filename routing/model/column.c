#include "routing/model/column.h"

void column_init(struct column *column, const struct graph *graph)
{
	*column = (struct column){
		.graph = graph,
		.out = indices_create(graph->vertex_count),
		.hops = indices_create(graph->vertex_count),
		.order = indices_create(graph->vertex_count),
		.scratch = indices_create(graph->vertex_count),
	};
}

void column_free(struct column *column)
{
	free(column->out);
	free(column->hops);
	free(column->order);
	free(column->scratch);
}

void column_read(struct column *column, const struct tables *tables, uint32_t lid)
{
	const struct graph graph = *column->graph; /* a copy, to stay in registers */
	const struct destination *d = &graph.destinations[lid];
	const uint8_t *entries = tables->entries + lid;
	size_t stride = tables_lid_count(tables);
	uint32_t *out = column->out;

	for (uint32_t v = 0; v < graph.vertex_count; v++)
		out[v] = graph_channel(&graph, v, entries[graph.vertices[v].row * stride]);
	column->home = d->home;
	/* A home with the wrong entry does not deliver. */
	if (d->home != NONE && graph_row(&graph, tables, d->home)[lid] != d->port)
		column->home = NONE;
}

/* Follows one switch's route until it meets one that is known. Returns the new end of 'order'. */
static inline uint32_t *follow_from(struct column *column, uint32_t v, uint32_t *order)
{
	const struct graph_channel *channels = column->graph->channels;
	uint32_t *hops = column->hops, *path = column->scratch, length = 0;
	const uint32_t *out = column->out;

	/* Marked as a loop for now, which stands if the walk comes back to it. */
	for (; hops[v] == NONE && out[v] != NONE; v = channels[out[v]].to) {
		hops[v] = HOPS_LOOP;
		path[length++] = v;
	}
	if (hops[v] == NONE) {
		hops[v] = v == column->home ? 0 : HOPS_LOST;
		*order++ = v;
	}
	/* Back along the walk, each is a hop farther, or is lost or loops as the next does. */
	for (uint32_t rest = hops[v]; length--;) {
		if (rest < HOPS_LOOP)
			rest++;
		hops[path[length]] = rest;
		*order++ = path[length];
	}
	return order;
}

void column_follow(struct column *column)
{
	uint32_t count = column->graph->vertex_count, *order = column->order;

	memset(column->hops, 0xff, count * sizeof(*column->hops));
	for (uint32_t v = 0; v < count; v++)
		order = follow_from(column, v, order);
}

void column_follow_some(struct column *column, const index_vec *vertices)
{
	uint32_t *order = column->order;

	vec_foreach(v, vertices)
		column->hops[*v] = NONE;
	vec_foreach(v, vertices)
		order = follow_from(column, *v, order);
}

void column_add_turns(const struct column *column, struct turns *turns)
{
	const struct graph *graph = column->graph;

	for (uint32_t v = 0; v < graph->vertex_count; v++) {
		uint32_t in = column->out[v];

		if (in != NONE && column->out[graph->channels[in].to] != NONE)
			turns_add(turns, in, column->out[graph->channels[in].to]);
	}
}
