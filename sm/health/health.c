#include "sm/health/health.h"

#include "fabric/topology.h"
#include "sm/health/memory.h"

/* A topology file can take a good part of a second to read, so a job does it. */
struct loading {
	struct job job;
	char *path; /* NULL while no job runs */
	struct fabric fabric;
	struct error error;
};

struct health {
	struct sm *sm;
	struct sm_observer observer;
	struct health_memory *memory;
	struct counters *counters;
	struct fabric expected;
	struct error expected_error;
	struct loading loading;
	bool load_again;
};

static void load_expected(struct health *health);

static void load_work(struct job *job)
{
	struct loading *loading = container_of(job, struct loading, job);

	topology_load(loading->path, &loading->fabric, &loading->error);
}

static void load_done(struct job *job)
{
	struct health *health = container_of(job, struct health, loading.job);

	fabric_free(&health->expected);
	health->expected = health->loading.fabric;
	health->expected_error = (struct error){ 0 };
	if (!health->expected.nodes.count) {
		health->expected_error = health->loading.error;
		sm_log(health->sm, LOG_WARNING, "cabling is not compared: %s",
		       health->expected_error.text);
	}
	free(health->loading.path);
	health->loading = (struct loading){ 0 };
	if (health->load_again)
		load_expected(health);
}

static void load_expected(struct health *health)
{
	const char *path = health->sm->config->expected_topology;

	health->load_again = health->loading.path;
	if (health->load_again)
		return;
	if (!path) {
		fabric_free(&health->expected);
		health->expected_error = (struct error){ 0 };
		return;
	}
	health->loading.path = xstrdup(path);
	health->loading.job = (struct job){ .work = load_work, .done = load_done };
	env_job_start(health->sm->env, &health->loading.job);
}

static void on_reloaded(struct sm_observer *observer)
{
	load_expected(container_of(observer, struct health, observer));
}

struct health *health_create(struct sm *sm)
{
	struct health *health = xcalloc(1, sizeof(*health));

	health->sm = sm;
	health->memory = health_memory_create(sm);
	health->counters = counters_create(sm, health_memory_note_errors, health->memory);
	health->observer.reloaded = on_reloaded;
	sm_observe(sm, &health->observer);
	load_expected(health);
	return health;
}

void health_destroy(struct health *health)
{
	if (!health)
		return;
	if (health->loading.path)
		env_job_cancel(health->sm->env, &health->loading.job);
	free(health->loading.path);
	fabric_free(&health->loading.fabric);
	fabric_free(&health->expected);
	sm_unobserve(health->sm, &health->observer);
	counters_destroy(health->counters);
	health_memory_destroy(health->memory);
	free(health);
}

struct counters *health_counters(const struct health *health)
{
	return health->counters;
}

const struct fabric *health_expected(const struct health *health)
{
	return health->expected.nodes.count ? &health->expected : NULL;
}

const char *health_expected_error(const struct health *health)
{
	return health->expected_error.text;
}
