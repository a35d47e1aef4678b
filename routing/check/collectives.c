#include "routing/check/collectives.h"

#include <math.h>

#define ROUNDING 1.001

/* One flow's use of one link. */
struct crossing {
	uint32_t port;
	float slowness; /* the rate of the flow's own ends, over the link's */
};

struct forecasting {
	const struct fabric *fabric;
	const struct tables *tables;
	double *mean;	 /* by port: flows */
	uint32_t *own;	 /* by port: those of the phase in hand */
	bool *is_listed; /* by port; all false between jobs */

	const struct cluster_job *job;
	uint32_t phase_count;
	uint32_t *ports;		/* by member; NONE for one that is away */
	VEC(struct crossing) crossings; /* of the phase in hand */
};

static void take_job(struct forecasting *forecasting, const struct cluster_job *job)
{
	const struct fabric *fabric = forecasting->fabric;

	forecasting->job = job;
	forecasting->phase_count = job_count_phases(job);
	free(forecasting->ports);
	forecasting->ports = xcalloc(job->members.count, sizeof(*forecasting->ports));
	for (uint32_t i = 0; i < job->members.count; i++) {
		uint32_t port = map_get(&fabric->port_by_guid, job->members.at[i].guid);
		bool is_here = port != NONE && fabric->ports.at[port].peer != NONE;

		forecasting->ports[i] = is_here ? port : NONE;
	}
}

static void follow_flow(struct forecasting *forecasting, uint32_t from, uint32_t to)
{
	const struct fabric *fabric = forecasting->fabric;
	const struct port *ports = fabric->ports.at;
	uint32_t rate = MIN(link_rate_payload(ports[from].rate), link_rate_payload(ports[to].rate));

	for (uint32_t hop = 0, at = ports[from].peer;
	     at != NONE && fabric_on_switch(fabric, at) && hop < fabric->switches.count; hop++) {
		const struct node *node = fabric_node_of(fabric, at);
		unsigned number =
			tables_lookup(forecasting->tables, node->switch_index, ports[to].lid);

		if (number > node->port_count)
			return;

		uint32_t out = node->first_port + number;
		uint32_t link_rate = link_rate_payload(ports[out].rate);

		*vec_add(&forecasting->crossings) =
			(struct crossing){ out, rate && link_rate ? (float)rate / link_rate : 1 };
		at = ports[out].peer;
	}
}

static void follow_phase(struct forecasting *forecasting, uint32_t phase)
{
	enum job_pattern pattern = forecasting->job->pattern;

	forecasting->crossings.count = 0;
	for (struct rail rail = { 0 }; job_next_rail(forecasting->job, &rail);) {
		const uint32_t *ports = forecasting->ports + rail.first;

		if (phase >= pattern_count_phases(pattern, rail.count))
			continue;
		for (uint32_t i = 0; i < rail.count; i++) {
			uint32_t sender = pattern_sender(pattern, rail.count, i, phase);

			if (sender != NONE && ports[sender] != NONE && ports[i] != NONE)
				follow_flow(forecasting, ports[sender], ports[i]);
		}
	}
}

static void count_in_mean(struct forecasting *forecasting, double sign)
{
	for (uint32_t phase = 0; phase < forecasting->phase_count; phase++) {
		follow_phase(forecasting, phase);
		vec_foreach(crossing, &forecasting->crossings)
			forecasting->mean[crossing->port] += sign / forecasting->phase_count;
	}
}

/* How many times longer than at line rate a flow takes over a link. */
static double delay_at(const struct forecasting *forecasting, const struct crossing *crossing)
{
	return (forecasting->mean[crossing->port] + forecasting->own[crossing->port]) *
	       crossing->slowness;
}

/* Returns the delay of its slowest flow. 'worst' is that of all phases so far. */
static double time_phase(struct forecasting *forecasting, struct job_forecast *forecast,
			 double *worst)
{
	double delay = 1;

	vec_foreach(crossing, &forecasting->crossings)
		forecasting->own[crossing->port]++;
	vec_foreach(crossing, &forecasting->crossings)
		delay = MAX(delay, delay_at(forecasting, crossing));
	if (delay > *worst * ROUNDING)
		forecast->limits.count = 0;
	*worst = MAX(*worst, delay);
	vec_foreach(crossing, &forecasting->crossings) {
		if (*worst > ROUNDING && delay_at(forecasting, crossing) * ROUNDING >= *worst)
			vec_push(&forecast->limits, crossing->port);
		if (!forecasting->is_listed[crossing->port])
			vec_push(&forecast->links, crossing->port);
		forecasting->is_listed[crossing->port] = true;
	}
	vec_foreach(crossing, &forecasting->crossings)
		forecasting->own[crossing->port] = 0;
	return delay;
}

static void forecast_job(struct forecasting *forecasting, struct job_forecast *forecast)
{
	double time = 0, worst = 1;

	count_in_mean(forecasting, -1);
	for (uint32_t phase = 0; phase < forecasting->phase_count; phase++) {
		follow_phase(forecasting, phase);
		time += time_phase(forecasting, forecast, &worst);
	}
	count_in_mean(forecasting, 1);
	forecast->share = forecast->links.count ? forecasting->phase_count / time : NAN;
	forecast->slowest = forecast->links.count ? 1 / worst : NAN;
	vec_foreach(port, &forecast->links)
		forecasting->is_listed[*port] = false;
	indices_sort_unique(&forecast->links, 0);
	indices_sort_unique(&forecast->limits, 0);
}

struct job_forecast *collectives_forecast(const struct fabric *fabric, const struct tables *tables,
					  const job_vec *jobs)
{
	struct job_forecast *forecasts = xcalloc(jobs->count, sizeof(*forecasts));
	struct forecasting forecasting = {
		.fabric = fabric,
		.tables = tables,
		.mean = xcalloc(fabric->ports.count, sizeof(double)),
		.own = xcalloc(fabric->ports.count, sizeof(uint32_t)),
		.is_listed = xcalloc(fabric->ports.count, sizeof(bool)),
	};

	for (uint32_t i = 0; i < jobs->count; i++) {
		take_job(&forecasting, &jobs->at[i]);
		count_in_mean(&forecasting, 1);
	}
	for (uint32_t i = 0; i < jobs->count; i++) {
		take_job(&forecasting, &jobs->at[i]);
		forecast_job(&forecasting, &forecasts[i]);
	}
	free(forecasting.mean);
	free(forecasting.own);
	free(forecasting.is_listed);
	free(forecasting.ports);
	vec_free(&forecasting.crossings);
	return forecasts;
}

void collectives_free(struct job_forecast *forecasts, uint32_t count)
{
	for (uint32_t i = 0; forecasts && i < count; i++) {
		vec_free(&forecasts[i].links);
		vec_free(&forecasts[i].limits);
	}
	free(forecasts);
}

bool forecast_uses_port(const struct job_forecast *forecast, uint32_t port)
{
	return forecast->links.count && bsearch(&port, forecast->links.at, forecast->links.count,
						sizeof(port), indices_compare);
}
