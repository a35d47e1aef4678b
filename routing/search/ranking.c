#include "routing/search/ranking.h"

#include "routing/model/column.h"
#include "util/hash.h"

enum {
	SWEEPS = 6,
	REQUIRED_FLOWS = 5, /* what a required turn weighs */
	SPOTS = 1000,	    /* in a gap between two ranks */
};

#define MARGIN 0.1 /* the gap beyond the last rank; they start from 0 to 1 */

struct ranking {
	const struct turns *required;
	double *rank;  /* by channel */
	float *demand; /* the routes that take a turn: by channel, then by slot at its far end */
	struct rng rng;
};

/* A channel that another turns into, or comes from. */
struct tie {
	double rank;
	float gain; /* for the other, by ranking above this one and not below */
};

struct ranking *ranking_create(const struct turns *required, const uint32_t *place)
{
	const struct graph *graph = required->graph;
	struct ranking *ranking = xmalloc(sizeof(*ranking));

	*ranking = (struct ranking){
		.required = required,
		.rank = xcalloc(graph->channel_count, sizeof(double)),
		.demand = xcalloc(graph->channel_count, graph->max_degree * sizeof(float)),
	};
	for (uint32_t c = 0; c < graph->channel_count; c++)
		ranking->rank[c] = (double)place[c] / graph->channel_count;
	return ranking;
}

void ranking_free(struct ranking *ranking)
{
	free(ranking->rank);
	free(ranking->demand);
	free(ranking);
}

const double *ranking_ranks(const struct ranking *ranking)
{
	return ranking->rank;
}

static float *demand_for(const struct ranking *ranking, uint32_t in, uint32_t out)
{
	const struct graph *graph = ranking->required->graph;

	return &ranking->demand[(size_t)in * graph->max_degree + out -
				graph->vertices[graph->channels[in].to].first];
}

/* Adds one LID's routes to the demand, from the farthest switches in, so that they add up. */
static void weigh_column(struct ranking *ranking, const struct column *column, uint32_t *routes)
{
	const struct graph *graph = ranking->required->graph;

	for (uint32_t v = 0; v < graph->vertex_count; v++)
		routes[v] = graph->vertices[v].servers;
	for (uint32_t i = graph->vertex_count; i--;) {
		uint32_t v = column->order[i], in = column->out[v];

		if (in == NONE)
			continue;

		uint32_t next = graph->channels[in].to;

		routes[next] += routes[v];
		if (column->out[next] != NONE)
			*demand_for(ranking, in, column->out[next]) += routes[v];
	}
}

static int compare_ties(const void *a, const void *b)
{
	const struct tie *x = a, *y = b;

	if (x->rank != y->rank)
		return COMPARE(x->rank, y->rank);
	return COMPARE(x->gain, y->gain);
}

/* Moves one channel to the place among its ties where the most traffic rises. */
static void sift(struct ranking *ranking, uint32_t c)
{
	const struct graph *graph = ranking->required->graph;
	struct tie ties[2 * MAX_PORTS];
	uint32_t count = 0, best = 0;
	float gain = 0, best_gain = 0;

	graph_foreach_channel(out, graph, graph->channels[c].to) {
		ties[count] = (struct tie){ ranking->rank[out], -*demand_for(ranking, c, out) };
		if (ties[count].gain != 0)
			count++;
	}
	graph_foreach_channel(other, graph, graph->channels[c].from) {
		uint32_t in = graph->channels[other].back;

		ties[count] = (struct tie){ ranking->rank[in], *demand_for(ranking, in, c) };
		if (ties[count].gain != 0)
			count++;
	}
	if (!count)
		return;

	/*
	 * Pass the ties from the lowest up, and note after how many the sum of gains is greatest.
	 */
	qsort(ties, count, sizeof(*ties), compare_ties);
	for (uint32_t i = 0; i < count; i++) {
		gain += ties[i].gain;
		if (gain > best_gain) {
			best_gain = gain;
			best = i + 1;
		}
	}

	double low = best ? ties[best - 1].rank : ties[0].rank - MARGIN;
	double high = best < count ? ties[best].rank : ties[count - 1].rank + MARGIN;

	/* Anywhere in the gap is as good, and chance lets the others get past it. */
	ranking->rank[c] = low + (high - low) * (rng_below(&ranking->rng, SPOTS) + 0.5) / SPOTS;
}

void ranking_fit(struct ranking *ranking, const struct tables *tables, const index_vec *lids)
{
	const struct graph *graph = ranking->required->graph;
	uint32_t *routes = indices_create(graph->vertex_count);
	struct column column;

	memset(ranking->demand, 0, sizeof(float) * graph->channel_count * graph->max_degree);
	column_init(&column, graph);
	vec_foreach(lid, lids) {
		column_read(&column, tables, *lid);
		column_follow(&column);
		weigh_column(ranking, &column, routes);
	}
	for (uint32_t in = 0; in < graph->channel_count; in++)
		turns_foreach(out, ranking->required, in)
			*demand_for(ranking, in, out) +=
				(float)REQUIRED_FLOWS * graph->server_count;
	for (unsigned sweep = 0; sweep < SWEEPS && !graph_is_cancelled(graph); sweep++)
		for (uint32_t c = 0; c < graph->channel_count; c++)
			sift(ranking, c);
	column_free(&column);
	free(routes);
}

void ranking_turns(const struct ranking *ranking, struct turns *turns)
{
	const struct graph *graph = ranking->required->graph;

	for (uint32_t in = 0; in < graph->channel_count; in++)
		graph_foreach_channel(out, graph, graph->channels[in].to)
			if (*demand_for(ranking, in, out) > 0 &&
			    ranking->rank[in] < ranking->rank[out])
				turns_add(turns, in, out);
}
