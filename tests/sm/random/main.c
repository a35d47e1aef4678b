/*
 * Seeded runs of one to three managers under random faults. When the faults stop, a run must end
 * with one master in each piece of the fabric, correct tables on the switches, the same LIDs as
 * before, no violation that excuses.h cannot explain, and all that postconditions.h asks.
 *
 *	random_faults		a quick sample
 *	random_faults 17	one seed, telling what it does
 *	random_faults 1 10000	a range of seeds
 */
#include <stdio.h>

#include "sm/subnet/refusals.h"
#include "tests/sm/random/postconditions.h"
#include "tests/sm/random/run.h"

/* A link that has flapped may be held out for long. */
#define RECOVERY_PATIENCE (2 * HOUR)

/* For flaps, reboots, pauses and refusals to end, and for the last of them to be noticed. */
#define TIME_TO_CALM_DOWN (30 * SECOND)

/* Between two tries of what was refused. */
#define LONGEST_REST (65 * SECOND)

enum {
	QUICK_SEEDS = 200,
	MAX_FAULTS = 16,
	MAX_MANAGERS = 3,
	MAX_SMPS = 1000000,

	/* More excuses than these would hide a real fault. */
	SEEDS_PER_VIOLATION = 200,
	SEEDS_PER_CREDIT_LOOP = 200,
	SEEDS_PER_LID_CHANGE = 100,
	SEEDS_PER_REGAINED_KEY = 1000,
};

static const char *const topologies[] = {
	"fat2,radix=4",
	"fat2,radix=6,leaves=4,shuffle=1,rate=4xFDR10",
	"fat2,radix=8,leaves=4,spines=2,rate=4xNDR",
	"fat2,radix=12,cut=0.1,absent=0.2,rate=4xEDR",
	"fat3,radix=4",
	"fat3,radix=4,cut=0.1,shuffle=1,rate=4xQDR",
	"torus,x=3,y=3,z=1,hosts=1",
	"torus,x=5,y=1,z=1,hosts=2,rate=4xFDR",
	"dragonfly,size=2,reach=2,hosts=1",
	"irregular,switches=8,degree=4,hosts=2,rate=4xXDR",
};

struct watchdog {
	struct timer timer;
	struct testbed *bed;
	bool has_barked;
};

static void start_managers(struct run *run)
{
	const struct fabric *fabric = &run->lab->fabric;
	unsigned wanted = run->is_about_tenants ? MAX_MANAGERS : 1 + pick(run, MAX_MANAGERS);

	while (run->bed->managers.count < wanted) {
		uint32_t node = pick(run, fabric->nodes.count);
		uint32_t port = testbed_port(run->bed, fabric->nodes.at[node].description);
		struct testbed_manager *manager = manager_at(run->bed, port);

		if (manager->sm)
			continue;
		tell(run, "start %s", fabric_port_name(fabric, port).text);
		manager->host->job_time = pick_time(run) / 64;
		manager_start(manager, pick_config(run));
		lab_run(run->lab, pick_time(run) / 64);
	}
}

/* Ends a run in which the managers chase their tails. */
static void watch(struct timer *timer)
{
	struct watchdog *watchdog = container_of(timer, struct watchdog, timer);
	struct lab *lab = watchdog->bed->lab;

	if (lab->stats.smps > MAX_SMPS) {
		watchdog->has_barked = true;
		vec_foreach(each, &watchdog->bed->managers)
			lab_host_pause((*each)->host, 2 * RECOVERY_PATIENCE);
	}
	timer_set(&lab->timers, timer, lab->now + SECOND);
}

static void end_faults(struct run *run)
{
	tell(run, "the faults end");
	mend_hardware(run);
	vec_foreach(each, &run->bed->managers)
		if (!(*each)->sm)
			manager_start(*each, pick_config(run));
	lab_run(run->lab, TIME_TO_CALM_DOWN);
	excuses_end(run->excuses);
}

static bool avoids_a_port(const struct sm *sm)
{
	for (uint32_t port = 0; port < sm->subnet.fabric.ports.count; port++)
		if (refuses_port_info(sm->core.refusals, port))
			return true;
	return false;
}

/* A port that has refused for long is tried again only now and then. */
static bool recovers(struct run *run)
{
	if (!testbed_try_settle(run->bed, RECOVERY_PATIENCE, &run->error))
		return false;
	vec_foreach(each, &run->bed->managers) {
		if ((*each)->sm->state == SM_MASTER && avoids_a_port((*each)->sm)) {
			lab_run(run->lab, LONGEST_REST);
			return testbed_try_settle(run->bed, RECOVERY_PATIENCE, &run->error);
		}
	}
	return true;
}

static bool survives(struct run *run)
{
	struct error *error = &run->error;

	draw_flaws_from_the_start(run);
	start_managers(run);
	if (!testbed_try_settle(run->bed, MINUTE, error))
		return error_prefix(error, "before any fault: ");
	excuses_note_lids(run->excuses);
	for (unsigned left = 1 + pick(run, MAX_FAULTS); left; left--) {
		if (run->is_about_tenants && pick(run, 8))
			draw_tenant_event(run);
		else if (pick(run, 5) < 3)
			draw_hardware_fault(run);
		else
			draw_operation(run);
		lab_run(run->lab, pick_time(run));
	}
	end_faults(run);
	return recovers(run) && postcondition_is_known(run->bed, error) &&
	       members_are_heard(run->members, error) && orders_are_obeyed(run->orders, error) &&
	       regain_never_happened(run->regain, error) &&
	       postcondition_sweeps_quietly(run->bed, error) &&
	       postcondition_repairs_gently(run->bed, run->members, &run->rng, error) &&
	       excuses_check_lids(run->excuses, error);
}

static bool run_seed(uint64_t seed, bool verbose, struct excuse_tally *tally)
{
	struct run run = { .rng = { hash_mix(seed) }, .verbose = verbose };
	struct label topology = text_label("%s,seed=%" PRIu64,
					   topologies[pick(&run, ARRAY_SIZE(topologies))], seed);

	run.bed = testbed_create(topology.text, seed);
	run.bed->with_sa = true;
	run.lab = run.bed->lab;
	run.members = members_create(run.lab);
	run.orders = orders_create(run.bed);
	run.regain = regain_create(run.bed, run.orders);
	run.excuses = excuses_create(run.bed, run.regain, verbose);
	run.policy = pick(&run, 3) ? pick(&run, POLICY_COUNT) : NONE;
	run.is_about_tenants = !pick(&run, 3);
	run.lmc = !pick(&run, 4);
	run.has_m_key = !pick(&run, 4);
	tell(&run, "%s, LMC %u, %s M_Key", topology.text, run.lmc, run.has_m_key ? "with" : "no");

	struct watchdog watchdog = { .timer.fire = watch, .bed = run.bed };

	watch(&watchdog.timer);

	bool good = survives(&run);

	timer_cancel(&run.lab->timers, &watchdog.timer);
	if (watchdog.has_barked)
		good = error_set(&run.error, "more than %u SMPs were sent", MAX_SMPS);
	if (!good && verbose)
		testbed_explain(run.bed);
	if (!good) {
		fprintf(stderr, "seed %" PRIu64 " (%u managers): %s\n", seed,
			run.bed->managers.count, run.error.text);
		lab_forget_violations(run.lab); /* so that the other seeds run */
	}
	members_destroy(run.members);
	excuses_destroy(run.excuses, tally);
	regain_destroy(run.regain);
	orders_destroy(run.orders);
	testbed_destroy(run.bed);
	return good;
}

int main(int argc, char **argv)
{
	uint64_t first = 1, last = QUICK_SEEDS, failures = 0;
	struct excuse_tally tally = { 0 };

	if (argc > 3 || (argc > 1 && !(text_parse_number(argv[1], &first) &&
				       text_parse_number(argv[argc - 1], &last)))) {
		fprintf(stderr, "usage: %s [FIRST_SEED [LAST_SEED]]\n", argv[0]);
		return EXIT_FAILURE;
	}
	if (argc == 2)
		setenv("IBSM_TEST_LOG", "1", false);
	for (uint64_t seed = first; seed <= last; seed++) {
		printf("seed %" PRIu64 "\n", seed); /* in case it crashes */
		fflush(stdout);
		failures += !run_seed(seed, argc == 2, &tally);
	}

	uint64_t count = last - first + 1;
	bool too_many_excuses = tally.with_violation > 2 + count / SEEDS_PER_VIOLATION ||
				tally.with_credit_loop > 2 + count / SEEDS_PER_CREDIT_LOOP ||
				tally.with_lid_change > 2 + count / SEEDS_PER_LID_CHANGE ||
				tally.with_regained_key > 2 + count / SEEDS_PER_REGAINED_KEY;

	excuses_print(&tally);
	printf("%" PRIu64 " of %" PRIu64 " seeds failed%s\n", failures, count,
	       too_many_excuses ? ", and too many were excused" : "");
	return failures || too_many_excuses ? EXIT_FAILURE : EXIT_SUCCESS;
}
