/*
 * Each cable and each switch of a fabric is lost, returns, is drained and is undrained, while hosts
 * are in multicast groups. The lab must see no violation. No route between hosts may be interrupted
 * on a tree, or when a cable returns, or without the manager saying so.
 *
 *	every_fault			some small fabrics
 *	every_fault FABRIC [SAMPLE]	so many cables and switches of this one, chosen by seed
 */
#include <stdio.h>

#include "tests/sm/random/members.h"
#include "tests/support/control_fixture.h"

static const char config[] = "[subnet]\nflap_hold = never\n"
			     "[routing]\nrebalance = no\n"
			     "[health]\ncounter_interval = never\n";

enum {
	MEMBERS = 12
};

enum event {
	CABLE_LOST,
	CABLE_BACK,
	SWITCH_LOST,
	SWITCH_BACK,
	DRAINED,
	UNDRAINED,
	EVENT_COUNT
};

static struct trial {
	struct control_fixture *fixture;
	struct lab *lab;
	struct lab_watcher watcher;
	struct members *members;
	uint32_t home; /* the manager's port */
	bool is_tree, was_interrupted;
	uint64_t paused_before;
	struct event_tally {
		unsigned count, pausing;
		uint64_t most_paused;
		usec_t longest;
	} tallies[EVENT_COUNT];
} trial;

static bool note_interruption(UNUSED struct lab_watcher *watcher,
			      const struct lab_violation *violation)
{
	trial.was_interrupted |= violation->kind == LAB_ROUTE_INTERRUPTED;
	return violation->kind == LAB_ROUTE_INTERRUPTED;
}

static void conclude(enum event event, struct label what)
{
	struct testbed *bed = trial.fixture->manager->bed;
	const struct sm_stats *stats = &trial.fixture->manager->sm->stats;
	struct event_tally *tally = &trial.tallies[event];
	struct error error = { 0 };

	lab_run(trial.lab, 100 * MSEC);

	bool good = testbed_try_settle(bed, MINUTE, &error);
	uint64_t paused = stats->routes_paused - trial.paused_before;

	members_rejoin(trial.members);
	good = good && testbed_try_settle(bed, MINUTE, &error) &&
	       members_are_heard(trial.members, &error);
	if (good && paused && (trial.is_tree || event == CABLE_BACK))
		good = error_set(&error, "%" PRIu64 " routes were paused", paused);
	if (good && trial.was_interrupted && !paused)
		good = error_set(&error, "a route was interrupted, and not counted");
	if (!good) {
		testbed_explain(bed);
		fprintf(stderr, "%s, event %d: %s\n", what.text, event, error.text);
		exit(1);
	}
	tally->count++;
	tally->pausing += paused > 0;
	tally->most_paused = MAX(tally->most_paused, paused);
	if (event != SWITCH_BACK && trial.lab->stats.last_lft_write > trial.lab->stats.last_fault)
		tally->longest = MAX(tally->longest,
				     trial.lab->stats.last_lft_write - trial.lab->stats.last_fault);
	lab_run(trial.lab, 2 * SECOND); /* for the switches' back-off */
	trial.lab->stats.last_fault = trial.lab->now;
	trial.was_interrupted = false;
	trial.paused_before = stats->routes_paused;
}

/* A drain is refused, or unfinished, if there is no other way. */
static void drain_and_undrain(struct label target)
{
	for (enum event event = DRAINED; event <= UNDRAINED; event++) {
		struct errand errand = { 0 };

		errand_start(
			&errand, trial.fixture,
			text_label("%s %s", event == DRAINED ? "drain" : "undrain", target.text)
				.text);
		errand_wait(&errand, trial.fixture);
		buffer_free(&errand.output);
		if (event == DRAINED && errand.failure.text[0] &&
		    !strstr(errand.failure.text, "is stored"))
			return;
		conclude(event, target);
	}
}

static void try_cable(uint32_t port)
{
	const struct fabric *fabric = &trial.lab->fabric;
	struct label name = fabric_port_name(fabric, port);

	lab_unplug(trial.lab, port);
	conclude(CABLE_LOST, name);
	lab_plug(trial.lab, port);
	conclude(CABLE_BACK, name);
	drain_and_undrain(text_label("0x%016" PRIx64 " %u", fabric_node_of(fabric, port)->guid,
				     fabric->ports.at[port].number));
}

static void try_switch(uint32_t node)
{
	const struct fabric *fabric = &trial.lab->fabric;
	struct label name = fabric_node_name(fabric, node);

	if (node == fabric->ports.at[fabric->ports.at[trial.home].peer].node)
		return;
	lab_power(trial.lab, node, false);
	conclude(SWITCH_LOST, name);
	lab_power(trial.lab, node, true);
	conclude(SWITCH_BACK, name);
	drain_and_undrain(text_label("0x%016" PRIx64, fabric->nodes.at[node].guid));
}

static void start(const char *source)
{
	struct testbed *bed = fixture_testbed(source);
	const struct fabric *fabric = &bed->lab->fabric;
	index_vec hosts = { 0 };

	for (uint32_t port = 0; port < fabric->ports.count; port++)
		if (fabric_on_switch(fabric, port) && fabric_host_at(fabric, port) != NONE)
			vec_push(&hosts, fabric_host_at(fabric, port));
	assert(hosts.count);
	trial = (struct trial){ .lab = bed->lab,
				.watcher.excuses = note_interruption,
				.members = members_create(bed->lab),
				.home = hosts.at[0] };
	trial.fixture = fixture_open(bed,
				     text_label("0x%016" PRIx64 ":%u",
						fabric_node_of(fabric, trial.home)->guid,
						fabric->ports.at[trial.home].number)
					     .text,
				     config);
	testbed_settle(bed);
	for (unsigned i = 0; i < MEMBERS * MEMBERS_GROUPS; i++)
		members_join(trial.members, hosts.at[hash_mix(i) % hosts.count], i / MEMBERS);
	testbed_settle(bed);
	trial.is_tree = trial.fixture->manager->sm->view.plan->engine == ENGINE_HIERARCHICAL;
	bed->lab->watcher = &trial.watcher;
	bed->lab->watch_routes = LAB_WATCH_HOSTS;
	vec_free(&hosts);
}

static void try_some(index_vec *subjects, uint64_t sample, void (*try_one)(uint32_t subject))
{
	struct rng rng = { 0 };

	for (; sample && subjects->count; sample--) {
		uint32_t index = rng_below(&rng, subjects->count);

		try_one(subjects->at[index]);
		vec_remove(subjects, index);
	}
	vec_free(subjects);
}

static void try_fabric(const char *source, uint64_t sample)
{
	static const char *const names[] = { "cable lost",  "cable back", "switch lost",
					     "switch back", "drained",	  "undrained" };
	index_vec cables = { 0 }, switches = { 0 };

	start(source);
	for (uint32_t port = 0; port < trial.lab->fabric.ports.count; port++)
		if (fabric_is_trunk(&trial.lab->fabric, port) &&
		    trial.lab->fabric.ports.at[port].peer > port)
			vec_push(&cables, port);
	vec_foreach(node, &trial.lab->fabric.switches)
		vec_push(&switches, *node);
	try_some(&cables, sample, try_cable);
	try_some(&switches, sample, try_switch);
	printf("%s\n", source);
	for (enum event event = 0; event < EVENT_COUNT; event++) {
		const struct event_tally *tally = &trial.tallies[event];

		printf("  %-12s %5u times; %4u paused up to %6" PRIu64
		       " routes; the longest took %s\n",
		       names[event], tally->count, tally->pausing, tally->most_paused,
		       text_duration(tally->longest).text);
	}
	trial.lab->watcher = NULL;
	members_destroy(trial.members);
	fixture_close(trial.fixture);
}

int main(int argc, char **argv)
{
	static const char *const usual[] = { "fat2,radix=8", "fat3,radix=4",
					     "fat3,radix=6,pods=3,cut=0.05,shuffle=1",
					     "torus,x=4,y=4,z=1,hosts=1",
					     "dragonfly,size=3,reach=2,hosts=1" };
	uint64_t sample = UINT64_MAX;

	if (argc > 3 || (argc == 3 && !text_parse_number(argv[2], &sample))) {
		fputs("usage: every_fault [FABRIC [SAMPLE]]\n", stderr);
		return 2;
	}
	if (argc > 1)
		try_fabric(argv[1], sample);
	for (size_t i = 0; argc == 1 && i < ARRAY_SIZE(usual); i++)
		try_fabric(usual[i], sample);
	return 0;
}
