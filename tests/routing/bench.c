/*
 * Times planning on one fabric, and prints "name value" lines. Each time is the least of several
 * runs, by the wall clock.
 *
 *	bench FILE|SHAPE [THREADS]
 */
#include <stdio.h>
#include <sys/resource.h>

#include "fabric/topology.h"
#include "routing/check/verify.h"
#include "routing/offline.h"
#include "util/clock.h"

enum {
	RUNS = 3
};

static double now(void)
{
	return (double)clock_read(CLOCK_MONOTONIC) / SECOND;
}

static void require(bool succeeded, const struct error *error)
{
	if (succeeded)
		return;
	fprintf(stderr, "%s\n", error->text);
	exit(1);
}

static void time_plan(struct offline *net, const char *name)
{
	struct plan *plan = NULL;
	struct error error;
	double least = 0;

	for (unsigned run = 0; run < RUNS; run++) {
		plan_free(plan);

		double start = now(), time;

		plan = offline_plan(net, PLAN_REPAIR, &error);
		time = now() - start;
		require(plan, &error);
		least = run ? MIN(least, time) : time;
	}
	printf("%s_seconds %.4f\n%s_writes %" PRIu64 "\n", name, least, name,
	       plan_count_writes(plan));
	offline_install(net, plan);
}

static void time_verifier(const struct offline *net)
{
	struct verdict verdict;
	double least = 0;

	for (unsigned run = 0; run < RUNS; run++) {
		double start = now(), time;

		require(verify_tables(&net->fabric, &net->installed, net->options.threads,
				      &verdict),
			&verdict.evidence);
		time = now() - start;
		least = run ? MIN(least, time) : time;
	}
	printf("verify_seconds %.4f\n", least);
}

/* The last port of a switch at some level that leads to a host, or else to a higher switch. */
static uint32_t find_link(const struct offline *net, unsigned level, bool trunk)
{
	const struct fabric *fabric = &net->fabric;
	const uint8_t *levels = net->plan->levels;

	for (uint32_t port = fabric->ports.count; port--;) {
		uint32_t peer = fabric->ports.at[port].peer;

		if (peer == NONE || !fabric_on_switch(fabric, port) ||
		    fabric_is_trunk(fabric, port) != trunk ||
		    levels[fabric_node_of(fabric, port)->switch_index] != level)
			continue;
		if (!trunk || !level || levels[fabric_node_of(fabric, peer)->switch_index] > level)
			return port;
	}
	return NONE;
}

static void time_failure(struct offline *net, uint32_t port, const char *name)
{
	if (port == NONE)
		return;
	fabric_unlink(&net->fabric, port);
	time_plan(net, text_label("%s_down", name).text);
	fabric_link(&net->fabric, port, net->fabric.ports.at[port].last_peer);
	time_plan(net, text_label("%s_up", name).text);
}

int main(int argc, char **argv)
{
	struct offline net = { 0 };
	struct rusage usage;
	struct error error;
	uint64_t threads = 0;

	if (argc < 2 || argc > 3 || (argc == 3 && !text_parse_number(argv[2], &threads))) {
		fputs("usage: bench FILE|SHAPE [THREADS]\n", stderr);
		return 2;
	}
	net.options.threads = threads;
	require(topology_load(argv[1], &net.fabric, &error) && offline_assign_lids(&net, 0, &error),
		&error);
	time_plan(&net, "plan");
	time_verifier(&net);
	time_failure(&net, find_link(&net, 0, true), "cable");
	time_failure(&net, find_link(&net, 1, true), "upper_cable");
	time_failure(&net, find_link(&net, 0, false), "host");
	getrusage(RUSAGE_SELF, &usage);
	printf("peak_mib %ld\n", usage.ru_maxrss / 1024);
	offline_free(&net);
	return 0;
}
