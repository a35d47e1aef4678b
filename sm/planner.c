#include "sm/planner.h"

struct planner {
	struct job job;
	struct env *env;
	planner_done_fn *done;
	void *context;

	struct plan_request request;
	struct routing_options options;
	struct tables installed; /* shares its entries with the caller's */
	atomic_bool cancelled;
	struct plan *plan;
	struct error error;

	/* Once it has been abandoned. */
	struct fabric *own_fabric;
	struct plan *own_previous;
};

static void work(struct job *job)
{
	struct planner *planner = container_of(job, struct planner, job);

	planner->plan = plan_compute(&planner->request, &planner->error);
}

static void destroy(struct planner *planner)
{
	vec_free(&planner->options.roots);
	vec_free(&planner->request.multicast_ports);
	vec_free(&planner->request.blind_ports);
	jobs_free(&planner->request.jobs);
	free(planner);
}

static void finish(struct job *job)
{
	struct planner *planner = container_of(job, struct planner, job);

	planner->done(planner->context, planner->plan, &planner->error);
	destroy(planner);
}

static void discard(struct job *job)
{
	struct planner *planner = container_of(job, struct planner, job);

	plan_free(planner->plan);
	plan_free(planner->own_previous);
	tables_free(&planner->installed);
	fabric_free(planner->own_fabric);
	free(planner->own_fabric);
	destroy(planner);
}

struct planner *planner_start(struct env *env, const struct plan_request *request,
			      planner_done_fn *done, void *context)
{
	struct planner *planner = xmalloc(sizeof(*planner));

	*planner = (struct planner){
		.job = { .work = work, .done = finish, .discard = discard },
		.env = env,
		.done = done,
		.context = context,
		.request = *request,
		.options = *request->options,
		.installed = *request->installed,
	};
	vec_unshare(&planner->options.roots);
	planner->request.options = &planner->options;
	planner->request.installed = &planner->installed;
	planner->request.cancelled = &planner->cancelled;
	env_job_start(env, &planner->job);
	return planner;
}

void planner_cancel(struct planner *planner)
{
	planner->cancelled = true;
}

void planner_abandon(struct planner *planner, struct fabric *fabric, struct tables *installed,
		     struct plan *previous)
{
	planner_cancel(planner);
	planner->own_fabric = fabric;
	planner->own_previous = previous;
	*installed = (struct tables){ 0 };
	env_job_abandon(planner->env, &planner->job);
}
