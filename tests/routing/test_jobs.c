/* Jobs on a full cluster. Their flows are followed here by code that the planner does not share. */
#include "tests/routing/fixture.h"

#include <stdio.h>

#include "routing/check/collectives.h"

struct cluster {
	struct routing_fixture fixture;
	index_vec idle; /* host ports */
	unsigned started;
};

static struct fabric *fabric_of(struct cluster *cluster)
{
	return &cluster->fixture.net.fabric;
}

static void open_cluster(struct cluster *cluster, const char *shape)
{
	*cluster = (struct cluster){ 0 };
	fixture_start(&cluster->fixture, shape, ENGINE_AUTO, 0);
	for (uint32_t port = 0; port < fabric_of(cluster)->ports.count; port++)
		if (fabric_host_at(fabric_of(cluster), port) != NONE)
			vec_push(&cluster->idle, fabric_of(cluster)->ports.at[port].peer);
}

static void close_cluster(struct cluster *cluster)
{
	fixture_free(&cluster->fixture);
	vec_free(&cluster->idle);
}

/* On scattered runs of one to four idle neighbours. The next plan routes it. */
static void add_job(struct cluster *cluster, uint32_t size, enum job_pattern pattern)
{
	struct cluster_job job = { .pattern = pattern, .is_new = true };
	index_vec ports = { 0 };

	snprintf(job.name, sizeof(job.name), "job%u", cluster->started++);
	while (ports.count < size && cluster->idle.count) {
		index_vec *idle = &cluster->idle;
		uint32_t first = rng_below(&cluster->fixture.rng, idle->count);
		uint32_t end = first + 1 + rng_below(&cluster->fixture.rng, 4);

		for (uint32_t i = MIN(end, idle->count); i-- > first;) {
			vec_push(&ports, idle->at[i]);
			vec_remove(idle, i);
		}
		indices_sort_unique(idle, 0);
	}
	indices_sort_unique(&ports, 0);
	vec_foreach(port, &ports)
		*vec_add(&job.members) =
			(struct job_member){ .guid = fabric_of(cluster)->ports.at[*port].guid,
					     .rank = port - ports.at };
	offline_add_job(&cluster->fixture.net, &job);
	vec_free(&job.members);
	vec_free(&ports);
}

static uint32_t port_of(struct cluster *cluster, const struct job_member *member)
{
	return map_get(&fabric_of(cluster)->port_by_guid, member->guid);
}

static void end_job(struct cluster *cluster)
{
	job_vec *jobs = &cluster->fixture.net.jobs;
	uint32_t index = rng_below(&cluster->fixture.rng, jobs->count);

	vec_foreach(member, &jobs->at[index].members)
		vec_push(&cluster->idle, port_of(cluster, member));
	vec_free(&jobs->at[index].members);
	vec_remove(jobs, index);
	indices_sort_unique(&cluster->idle, 0);
}

static void fill(struct cluster *cluster, void (*plan)(struct routing_fixture *, enum plan_goal))
{
	while (cluster->idle.count > 1) {
		add_job(cluster, 8U << rng_below(&cluster->fixture.rng, 4), PATTERN_RING);
		plan(&cluster->fixture, PLAN_REPAIR);
	}
}

/* Appends the ports by which the flows of a ring leave their switches. */
static void follow_ring(struct cluster *cluster, const struct cluster_job *job, index_vec *links)
{
	const struct fabric *fabric = fabric_of(cluster);

	for (uint32_t i = 0; i < job->members.count; i++) {
		uint32_t to = port_of(cluster, &job->members.at[(i + 1) % job->members.count]);

		for (uint32_t at = fabric->ports.at[port_of(cluster, &job->members.at[i])].peer;
		     at != to;) {
			const struct node *node = fabric_node_of(fabric, at);
			uint32_t out = node->first_port +
				       tables_lookup(&cluster->fixture.net.installed,
						     node->switch_index, fabric->ports.at[to].lid);

			vec_push(links, out);
			at = fabric->ports.at[out].peer;
		}
	}
}

static void follow_all(struct cluster *cluster, index_vec *links)
{
	links->count = 0;
	vec_foreach(job, &cluster->fixture.net.jobs)
		follow_ring(cluster, job, links);
}

/* The mean over the hosts. It also checks the forecast for each job. */
static double ring_bandwidth(struct cluster *cluster)
{
	const struct offline *net = &cluster->fixture.net;
	struct job_forecast *forecasts =
		collectives_forecast(&net->fabric, &net->installed, &net->jobs);
	uint32_t *flows = xcalloc(net->fabric.ports.count, sizeof(*flows)), hosts = 0;
	index_vec links = { 0 };
	double sum = 0;

	follow_all(cluster, &links);
	vec_foreach(link, &links)
		flows[*link]++;
	vec_foreach(job, &net->jobs) {
		uint32_t most = 1;

		links.count = 0;
		follow_ring(cluster, job, &links);
		vec_foreach(link, &links)
			most = MAX(most, flows[*link]);
		assert_float_equal(forecasts[job - net->jobs.at].share, 1.0 / most, 1e-6);
		sum += (double)job->members.count / most;
		hosts += job->members.count;
	}
	collectives_free(forecasts, net->jobs.count);
	vec_free(&links);
	free(flows);
	return sum / hosts;
}

static void expect_at_least(double measured, double wanted)
{
	if (measured < wanted)
		fail_msg("%.3f is less than %.3f", measured, wanted);
}

static void rings_get_line_rate_after_a_thousand_jobs(UNUSED void **state)
{
	static const char *const shapes[] = { "fat2,radix=36", "fat3,radix=16" };

	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		struct cluster cluster;

		open_cluster(&cluster, shapes[i]);

		double random = fixture_bandwidth(&cluster.fixture);

		fill(&cluster, fixture_settle);
		expect_at_least(ring_bandwidth(&cluster), 0.95);
		double rings = 0;
		unsigned samples = 0;

		while (cluster.started < 1000) {
			end_job(&cluster);
			fill(&cluster, fixture_settle);
			if (cluster.started > 800) {
				rings += ring_bandwidth(&cluster);
				samples++;
			}
		}
		print_message("%s: rings %.3f; random traffic %.3f of %.3f\n", shapes[i],
			      rings / samples, fixture_bandwidth(&cluster.fixture), random);
		expect_at_least(rings / samples, 0.9);
		expect_at_least(fixture_bandwidth(&cluster.fixture), 0.95 * random);
		close_cluster(&cluster);
	}
}

static void untold_rings_do_not(UNUSED void **state)
{
	struct cluster cluster;

	open_cluster(&cluster, "fat3,radix=8");
	while (cluster.idle.count)
		add_job(&cluster, 32, PATTERN_RING);
	assert_true(ring_bandwidth(&cluster) < 0.6);
	close_cluster(&cluster);
}

static void only_routes_to_a_new_job_move(UNUSED void **state)
{
	static const char *const shapes[] = { "fat3,radix=6,shuffle=1", "torus,x=4,y=3,z=3",
					      "dragonfly,size=3,reach=2,hosts=2" };

	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		struct cluster cluster;
		struct offline *net = &cluster.fixture.net;
		struct tables before;

		open_cluster(&cluster, shapes[i]);
		add_job(&cluster, 16, PATTERN_RING);
		fixture_replay(&cluster.fixture, PLAN_REPAIR);
		tables_copy(&before, &net->installed);
		add_job(&cluster, 20, PATTERN_RING);
		fixture_replay(&cluster.fixture, PLAN_REPAIR);
		assert_true((cluster.fixture.writes || i) && !cluster.fixture.paused);
		vec_foreach(member, &net->jobs.at[1].members) {
			uint32_t lid = net->fabric.ports.at[port_of(&cluster, member)].lid;

			for (uint32_t row = 0; row < before.switch_count; row++)
				tables_row(&before, row)[lid] =
					tables_row(&net->installed, row)[lid];
		}
		assert_memory_equal(before.entries, net->installed.entries,
				    (size_t)before.switch_count * tables_lid_count(&before));
		tables_free(&before);
		close_cluster(&cluster);
	}
}

static void expect_same_flows(struct cluster *cluster, const index_vec *before)
{
	index_vec after = { 0 };

	follow_all(cluster, &after);
	assert_int_equal(after.count, before->count);
	assert_memory_equal(after.at, before->at, after.count * sizeof(*after.at));
	vec_free(&after);
}

static void a_repair_keeps_jobs_apart_and_nothing_else_moves_them(UNUSED void **state)
{
	struct cluster cluster;
	struct routing_fixture *fixture = &cluster.fixture;
	index_vec flows = { 0 };

	open_cluster(&cluster, "fat3,radix=8");
	for (unsigned i = 0; i < 3; i++)
		add_job(&cluster, 16, PATTERN_RING);
	fixture_replay(fixture, PLAN_REPAIR);
	for (unsigned i = 0; i < 10; i++) {
		follow_all(&cluster, &flows);
		assert(flows.at);

		uint32_t trunk = flows.at[rng_below(&fixture->rng, flows.count)];

		if (!fabric_is_trunk(fabric_of(&cluster), trunk) || !fixture_cut(fixture, trunk))
			continue;
		fixture_replay(fixture, PLAN_REPAIR);
		expect_at_least(ring_bandwidth(&cluster), 1);
		follow_all(&cluster, &flows);
		fixture_relink(fixture, trunk);
		fixture_replay(fixture, PLAN_REPAIR);
		fixture_replay(fixture, PLAN_REBALANCE);
		fixture_forget(fixture);
		fixture_replay(fixture, i % 2 ? PLAN_REPAIR : PLAN_AFRESH);
		expect_same_flows(&cluster, &flows);
	}
	vec_free(&flows);
	close_cluster(&cluster);
}

static double all_to_all_share(const struct offline *net)
{
	struct job_forecast *forecast =
		collectives_forecast(&net->fabric, &net->installed, &net->jobs);
	double share = forecast->share;

	collectives_free(forecast, 1);
	return share;
}

static void all_to_all_gains(UNUSED void **state)
{
	struct cluster cluster;

	open_cluster(&cluster, "fat3,radix=8");
	add_job(&cluster, 64, PATTERN_ALL_TO_ALL);

	double before = all_to_all_share(&cluster.fixture.net);
	double random = fixture_bandwidth(&cluster.fixture);

	fixture_replay(&cluster.fixture, PLAN_REPAIR);
	expect_at_least(fixture_bandwidth(&cluster.fixture), 0.95 * random);
	print_message("all-to-all: from %.3f to %.3f\n", before,
		      all_to_all_share(&cluster.fixture.net));
	expect_at_least(all_to_all_share(&cluster.fixture.net), 1.05 * before);
	close_cluster(&cluster);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rings_get_line_rate_after_a_thousand_jobs),
		cmocka_unit_test(untold_rings_do_not),
		cmocka_unit_test(only_routes_to_a_new_job_move),
		cmocka_unit_test(a_repair_keeps_jobs_apart_and_nothing_else_moves_them),
		cmocka_unit_test(all_to_all_gains),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
