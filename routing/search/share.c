#include "routing/search/share.h"

void share_init(struct share *share, struct load *load)
{
	const struct graph *graph = load->graph;

	*share = (struct share){
		.load = load,
		.routes = xcalloc(graph->channel_count, sizeof(uint32_t)),
		.arriving = xcalloc(graph->vertex_count, sizeof(uint32_t)),
		.waiting = xcalloc(graph->vertex_count, sizeof(uint32_t)),
		.queue = indices_create(2 * (size_t)graph->vertex_count),
	};
}

void share_free(struct share *share)
{
	free(share->routes);
	free(share->arriving);
	free(share->waiting);
	free(share->queue);
	vec_free(&share->channels);
}

/* Moves routes one hop on from some switches, and lists those where they then wait. */
static uint32_t forward(struct share *share, const uint32_t *from, uint32_t count, bool are_own,
			uint32_t *next)
{
	const struct graph graph = *share->load->graph; /* a copy, to stay in registers */
	const uint8_t *entries = share->load->tables->entries + share->lid;
	size_t stride = tables_lid_count(share->load->tables);
	uint32_t next_count = 0;

	vec_reserve(&share->channels, share->channels.count + count);
	for (uint32_t i = 0; i < count; i++) {
		const struct vertex *vertex = &graph.vertices[from[i]];
		uint32_t routes = are_own ? vertex->servers : share->waiting[from[i]];
		uint32_t c = graph_channel(&graph, from[i], entries[vertex->row * stride]);

		if (i + PREFETCH_ROWS < count)
			__builtin_prefetch(entries +
					   graph.vertices[from[i + PREFETCH_ROWS]].row * stride);
		if (!are_own)
			share->waiting[from[i]] = 0;
		if (c == NONE)
			continue;

		uint32_t to = graph.channels[c].to;

		if (!share->routes[c])
			share->channels.at[share->channels.count++] = c;
		share->routes[c] += routes;
		share->arriving[to] += routes;
		if (!share->waiting[to])
			next[next_count++] = to;
		share->waiting[to] += routes;
	}
	return next_count;
}

/* Routes that loop are dropped once they are longer than any path, as load_count() drops them. */
void share_find(struct share *share, uint32_t lid)
{
	const struct graph *graph = share->load->graph;
	uint32_t *now = share->queue, *next = share->queue + graph->vertex_count;

	vec_foreach(c, &share->channels)
		share->routes[*c] = 0;
	share->channels.count = 0;
	memset(share->arriving, 0, graph->vertex_count * sizeof(*share->arriving));
	share->lid = lid;
	if (!graph->destinations[lid].server)
		return;

	uint32_t count = forward(share, graph->sources.at, graph->sources.count, true, next);

	for (uint32_t hop = 1; count && hop < graph->vertex_count; hop++) {
		memcpy(now, next, count * sizeof(*now));
		count = forward(share, now, count, false, next);
	}
	while (count)
		share->waiting[next[--count]] = 0;
}

void share_refresh(struct share *share)
{
	vec_foreach(c, &share->channels) {
		share->load->routes[*c] -= share->routes[*c];
		share->routes[*c] = 0;
	}
	share_find(share, share->lid);
	vec_foreach(c, &share->channels)
		share->load->routes[*c] += share->routes[*c];
}

void share_move(struct share *share, uint32_t v, int sign)
{
	const struct graph *graph = share->load->graph;
	uint32_t routes = sign * (share->arriving[v] + graph->vertices[v].servers);

	if (!graph->destinations[share->lid].server)
		return;
	for (uint32_t c;
	     routes && (c = graph_next(graph, share->load->tables, v, share->lid)) != NONE;) {
		v = graph->channels[c].to;
		if (!share->routes[c])
			vec_push(&share->channels, c);
		share->routes[c] += routes;
		share->load->routes[c] += routes;
		share->arriving[v] += routes;
	}
}
