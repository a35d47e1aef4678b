/*
 * What the tables give jobs that all run at once. A phase lasts as long as its slowest flow takes.
 * A link is split evenly among the flows of that phase, and the mean flows of other jobs.
 */
#pragma once

#include "fabric/jobs.h"
#include "routing/model/tables.h"

struct job_forecast {
	double share;	  /* of line rate; NAN if it has no flow */
	double slowest;	  /* the share of its slowest flow */
	index_vec links;  /* the switch ports that its flows leave by, ascending */
	index_vec limits; /* those that hold flows to that share, if it is below 1 */
};

/* Returns one for each job. A port that is away has no flows. */
struct job_forecast *collectives_forecast(const struct fabric *fabric, const struct tables *tables,
					  const job_vec *jobs);
void collectives_free(struct job_forecast *forecasts, uint32_t count);

bool forecast_uses_port(const struct job_forecast *forecast, uint32_t port);
