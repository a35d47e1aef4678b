/*
 * Times planning on one fabric, and prints "name value" lines, by the wall clock.
 *
 *	bench FILE|SHAPE [cables]	with 'cables', no switch is lost or drained
 */
#include <stdio.h>
#include <sys/resource.h>

#include "fabric/topology.h"
#include "routing/check/verify.h"
#include "routing/history.h"
#include "routing/offline.h"
#include "util/clock.h"
#include "util/hash.h"

enum {
	RUNS = 3
};

static double slowest;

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

/* A plan takes over what the last one kept, so each is made once. */
static void time_plan(struct offline *net, const char *name)
{
	double start = now();
	struct error error;
	struct plan *plan = offline_plan(net, PLAN_REPAIR, &error);
	double time = now() - start;

	require(plan, &error);
	printf("%s_seconds %.5f\n%s_writes %" PRIu64 "\n", name, time, name,
	       plan_count_writes(plan));
	slowest = MAX(slowest, time);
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

static void power_on(struct offline *net, uint32_t index)
{
	struct node *node = &net->fabric.nodes.at[index];

	if (node->present)
		return;
	node->present = true;
	if (node->type != NODE_SWITCH)
		return;
	memset(tables_row(&net->installed, node->switch_index), NO_ROUTE,
	       tables_lid_count(&net->installed));
	for (uint32_t block = 0; block < net->installed.block_count; block++)
		tables_set_stale(&net->installed, node->switch_index, block, true);
	net->is_disturbed = true;
}

static void restore_all(struct offline *net)
{
	struct fabric *fabric = &net->fabric;

	for (uint32_t port = 0; port < fabric->ports.count; port++) {
		if (fabric->ports.at[port].last_peer == NONE)
			continue;
		power_on(net, fabric->ports.at[port].node);
		fabric_link(fabric, port, fabric->ports.at[port].last_peer);
		fabric_set_excluded(fabric, port, false);
	}
}

/* So many switches, drawn by seed, lose power and then return. */
static void time_outage(struct offline *net, uint32_t count, const char *name)
{
	struct rng rng = { count };
	index_vec running = net->fabric.switches;

	vec_unshare(&running);
	for (; count && running.count > 1; count--) {
		uint32_t index = rng_below(&rng, running.count);

		offline_remove_node(net, running.at[index]);
		vec_remove(&running, index);
	}
	vec_free(&running);
	offline_keep_largest_piece(net);
	time_plan(net, text_label("%s_off", name).text);
	restore_all(net);
	time_plan(net, text_label("%s_on", name).text);
}

/* The first switch above the root of the up/down order, whose loss changes that order. */
static void time_root_spine(struct offline *net)
{
	struct fabric *fabric = &net->fabric;
	uint32_t port = fabric->nodes.at[map_get(&fabric->node_by_guid, net->plan->history->root)]
				.first_port;

	while (!fabric_is_trunk(fabric, port))
		port++;

	uint32_t spine = fabric->ports.at[fabric->ports.at[port].peer].node;

	time_failure(net, port, "root_cable");
	node_foreach_port(each, &fabric->nodes.at[spine])
		fabric_set_excluded(fabric, each, fabric_is_trunk(fabric, each));
	fabric_reconnect(fabric);
	time_plan(net, "root_spine_drained");
	restore_all(net);
	time_plan(net, "root_spine_undrained");
	offline_remove_node(net, spine);
	offline_keep_largest_piece(net);
	time_plan(net, "root_spine_off");
	restore_all(net);
	time_plan(net, "root_spine_on");
}

int main(int argc, char **argv)
{
	struct offline net = { 0 };
	struct rusage usage;
	struct error error;
	bool only_cables = argc == 3 && !strcmp(argv[2], "cables");

	if (argc != 2 && !only_cables) {
		fputs("usage: bench FILE|SHAPE [cables]\n", stderr);
		return 2;
	}
	require(topology_load(argv[1], &net.fabric, &error) && offline_assign_lids(&net, 0, &error),
		&error);
	time_plan(&net, "plan");
	time_verifier(&net);
	slowest = 0;
	time_failure(&net, find_link(&net, 0, true), "cable");
	time_failure(&net, find_link(&net, 1, true), "upper_cable");
	time_failure(&net, find_link(&net, 0, false), "host");
	if (!only_cables) {
		time_root_spine(&net);
		time_outage(&net, 1, "switch");
		time_outage(&net, 70, "seventy");
		time_outage(&net, net.fabric.switches.count / 2, "half");
	}
	printf("slowest_repair_seconds %.4f\n", slowest);
	getrusage(RUSAGE_SELF, &usage);
	printf("peak_mib %ld\n", usage.ru_maxrss / 1024);
	offline_free(&net);
	return 0;
}
