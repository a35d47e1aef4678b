#include "routing/check/balance.h"

#include "util/hash.h"

enum {
	FLOWS_WANTED = 1 << 17,
	MAX_ROUNDS = 400,
};

struct flow_end {
	uint32_t lid, home;
	float rate;
};

struct traffic_sample {
	const struct graph *graph;
	const struct tables *tables;
	VEC(struct flow_end) servers;
	uint32_t *target; /* by server: the one that it sends to in this round */
	uint32_t most_hops;
	float *rates;	 /* by channel */
	uint32_t *flows; /* by channel */
	index_vec paths; /* the channels of each flow, ended by NONE */
};

static float rate_of(const struct graph *graph, uint32_t port)
{
	return MAX(link_rate_payload(graph->fabric->ports.at[port].rate), 1);
}

/* Records each flow's path, and counts the flows on each channel. */
static void trace_flows(struct traffic_sample *sample)
{
	const struct graph *graph = sample->graph;

	sample->paths.count = 0;
	memset(sample->flows, 0, graph->channel_count * sizeof(*sample->flows));
	for (uint32_t i = 0; i < sample->servers.count; i++) {
		uint32_t v = sample->servers.at[i].home;
		uint32_t lid = sample->servers.at[sample->target[i]].lid;

		vec_reserve(&sample->paths, sample->paths.count + graph->vertex_count + 1);
		/* The tables may not be verified yet, so a route that loops is cut off. */
		for (uint32_t hop = 0; hop < graph->vertex_count; hop++) {
			uint32_t c = graph_next(graph, sample->tables, v, lid);

			if (c == NONE)
				break;
			sample->paths.at[sample->paths.count++] = c;
			sample->flows[c]++;
			sample->most_hops = MAX(sample->most_hops, hop + 1);
			v = graph->channels[c].to;
		}
		sample->paths.at[sample->paths.count++] = NONE;
	}
}

/* A flow gets the rate of its slower end, or its share of its busiest link if that is less. */
static double sum_shares(const struct traffic_sample *sample)
{
	const uint32_t *c = sample->paths.at;
	double sum = 0;

	for (uint32_t i = 0; i < sample->servers.count; i++, c++) {
		float line =
			MIN(sample->servers.at[i].rate, sample->servers.at[sample->target[i]].rate);
		float got = line;

		for (; *c != NONE; c++)
			got = MIN(got, sample->rates[*c] / sample->flows[*c]);
		sum += got / line;
	}
	return sum;
}

static struct balance run_rounds(struct traffic_sample *sample)
{
	uint32_t count = sample->servers.count;
	uint32_t rounds = MIN(DIV_ROUND_UP(FLOWS_WANTED, count), MAX_ROUNDS);
	struct balance mean = { 0 };
	struct rng rng = { 0 };

	for (uint32_t round = 0; round < rounds; round++) {
		/* A random permutation says who sends to whom. */
		for (uint32_t i = 0; i < count; i++) {
			uint32_t other = rng_below(&rng, i + 1);

			sample->target[i] = sample->target[other];
			sample->target[other] = i;
		}
		trace_flows(sample);
		mean.bandwidth += sum_shares(sample) / count / rounds;
	}
	mean.most_hops = sample->most_hops;
	return mean;
}

struct balance balance_measure(const struct graph *graph, const struct tables *tables)
{
	struct traffic_sample sample = { .graph = graph, .tables = tables };
	struct balance balance = { .bandwidth = 1 };

	vec_foreach(lid, &graph->lids) {
		const struct destination *d = &graph->destinations[*lid];

		if (d->server && d->attached && !d->offset)
			*vec_add(&sample.servers) =
				(struct flow_end){ *lid, d->home, rate_of(graph, d->owner) };
	}
	sample.target = indices_create(sample.servers.count);
	sample.flows = indices_create(graph->channel_count);
	sample.rates = xcalloc(graph->channel_count, sizeof(float));
	for (uint32_t c = 0; c < graph->channel_count; c++)
		sample.rates[c] = rate_of(graph, graph_port(graph, c));
	if (sample.servers.count > 1)
		balance = run_rounds(&sample);
	vec_free(&sample.servers);
	vec_free(&sample.paths);
	free(sample.target);
	free(sample.flows);
	free(sample.rates);
	return balance;
}
