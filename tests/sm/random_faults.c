/*
 * Seeded runs of one to three managers under random faults. When the faults stop, a run must end
 * with one master in each piece of the fabric, correct tables on the switches, no violation, the
 * same LIDs as before, and all that aftermath.h asks.
 *
 *	random_faults		a quick sample
 *	random_faults 17	one seed, telling what it does
 *	random_faults 1 10000	a range of seeds
 */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "tests/sm/aftermath.h"
#include "util/bytes.h"

/* A link that has flapped may be held out for long. */
#define RECOVERY_PATIENCE (2 * HOUR)

/* Any quicker, and an SMP already on its way would reach another node, with no one at fault. */
#define TIME_TO_MOVE_A_CABLE (2 * SECOND)

enum {
	QUICK_SEEDS = 200,
	MAX_FAULTS = 14,
	MAX_MANAGERS = 3,
	MAX_SMPS = 1000000,
	SEEDS_PER_EXCUSE = 200, /* more excuses than this would hide a real fault */
};

static const char *const topologies[] = {
	"fat2,radix=4",
	"fat2,radix=6,leaves=4,shuffle=1",
	"fat2,radix=8,leaves=4,spines=2,rate=4xNDR",
	"fat2,radix=12,cut=0.1,absent=0.2,rate=4xEDR",
	"fat3,radix=4",
	"fat3,radix=4,cut=0.1,shuffle=1,rate=4xQDR",
	"torus,x=3,y=3,z=1,hosts=1",
	"torus,x=5,y=1,z=1,hosts=2,rate=4xFDR",
	"dragonfly,size=2,reach=2,hosts=1",
	"irregular,switches=8,degree=4,hosts=2,rate=4xXDR",
};

struct run {
	struct testbed *bed;
	struct lab *lab;
	struct rng rng;
	bool verbose;
	unsigned lmc;
	bool has_m_key;
	bool had_partitions; /* after which a manager refuses a file with none */
	bool may_lose_lids;  /* some faults leave no way to know who had which */
	uint16_t *lids;	     /* by port, as first assigned */
	usec_t paused_until;
	bool blinded;
	struct timer watchdog;
	bool ran_away;
	struct error error;
};

static uint32_t pick(struct run *run, uint32_t bound)
{
	return rng_below(&run->rng, bound);
}

static PRINTF_LIKE(2, 3) void tell(struct run *run, const char *format, ...)
{
	va_list args;

	if (!run->verbose)
		return;
	fprintf(stderr, "%11.6f == ", (double)run->lab->now / SECOND);
	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
}

/* As likely to be microseconds as seconds, so that faults land in the middle of repairs. */
static usec_t pick_time(struct run *run)
{
	return pick(run, UINT32_C(64) << pick(run, 19));
}

static uint32_t pick_cable(struct run *run, const char *fault)
{
	const struct fabric *fabric = &run->lab->fabric;
	uint32_t port;

	do
		port = pick(run, fabric->ports.count);
	while (fabric->ports.at[port].peer == NONE);
	tell(run, "%s %s", fault, fabric_port_name(fabric, port).text);
	return port;
}

static uint32_t pick_node(struct run *run, const char *fault)
{
	const struct fabric *fabric = &run->lab->fabric;
	uint32_t node = pick(run, 2) ? fabric->switches.at[pick(run, fabric->switches.count)]
				     : pick(run, fabric->nodes.count);

	tell(run, "%s %s", fault, fabric_node_name(fabric, node).text);
	return node;
}

static struct manager *pick_manager(struct run *run, const char *fault)
{
	struct manager *manager = run->bed->managers.at[pick(run, run->bed->managers.count)];

	tell(run, "%s %s", fault, fabric_port_name(&run->lab->fabric, manager->host->port).text);
	return manager;
}

static struct config *pick_config(struct run *run)
{
	static const char *const policies[] = {
		"",
		"[qos]\nsl2vl = 0,1,2,3,0,1,2,3,0,1,2,3,0,1,2,3\nvlarb_low = 0:64,1:32,2:32,3:8\n",
		"[partition default]\nfull = all\n[partition jobs]\npkey = 0x10\nfull = adapters\n",
	};
	unsigned priority = pick(run, 3), policy = pick(run, ARRAY_SIZE(policies));
	bool has_partitions = strstr(policies[policy], "[partition");
	const char *open =
		run->had_partitions && !has_partitions ? "[partition default]\nfull = all\n" : "";
	char *text = xasprintf("[manager]\npriority = %u\n[subnet]\nlmc = %u\n%s%s", priority,
			       run->lmc, policies[policy], open);
	struct config *config = config_parse(text, "ibsmd.conf", &run->error);

	assert(config);
	run->had_partitions |= has_partitions;
	tell(run, "with priority %u and policy %u", priority, policy);
	if (run->has_m_key)
		put_be64(vec_add(&config->m_keys)->secret, UINT64_C(0x5ec2e7));
	free(text);
	return config;
}

/*
 * After some faults no manager can know where an SMP will arrive, or what a switch forwards. From
 * then until the faults end, violations are excused; but not if one was made already.
 */
static void blind(struct run *run)
{
	run->blinded |= !lab_violations(run->lab);
}

/* A trap that still waits to be repressed has found no way to a manager. */
static bool may_be_unheard(const struct run *run)
{
	for (uint32_t node = 0; node < run->lab->fabric.nodes.count; node++)
		if (run->lab->nodes[node].silent ||
		    run->lab->ports[fabric_port(&run->lab->fabric, node, 0)].traps)
			return true;
	return run->lab->noise.trap_loss > 0 || run->lab->now < run->paused_until;
}

static void unplug(struct run *run)
{
	lab_unplug(run->lab, pick_cable(run, "unplug"));
}

static void flap(struct run *run)
{
	uint32_t port = pick_cable(run, "flap");
	usec_t period = pick_time(run) / 8;

	lab_flap(run->lab, port, period, 1 + pick(run, 5));
}

static void degrade(struct run *run)
{
	lab_retrain(run->lab, pick_cable(run, "degrade"), (struct link_rate){ 1, SPEED_SDR });
}

static void stray_trap(struct run *run)
{
	uint32_t port = pick_cable(run, "trap from");

	lab_trap(run->lab, port, pick(run, 2) ? 128 : 144);
}

/* Cuts every trunk between two random sets of switches. */
static void split(struct run *run)
{
	const struct fabric *fabric = &run->lab->fabric;
	uint64_t sides = rng_next(&run->rng);

	tell(run, "split");
	for (uint32_t port = 0; port < fabric->ports.count; port++) {
		if (!fabric_is_trunk(fabric, port))
			continue;

		uint32_t near = fabric_node_of(fabric, port)->switch_index;
		uint32_t far = fabric_node_of(fabric, fabric->ports.at[port].peer)->switch_index;

		if ((sides >> near % 64 ^ sides >> far % 64) & 1)
			lab_unplug(run->lab, port);
	}
}

static void join(struct run *run)
{
	tell(run, "plug every cable in");
	for (uint32_t port = 0; port < run->lab->fabric.ports.count; port++)
		lab_plug(run->lab, port);
}

/* Managers share no files, so a LID that is off the wire is known only to the one that gave it. */
static void reboot(struct run *run)
{
	uint32_t node = pick_node(run, "reboot");

	run->may_lose_lids |= run->bed->managers.count > 1;
	lab_reboot(run->lab, node, pick(run, 2) ? pick_time(run) : 0);
}

static void power(struct run *run)
{
	uint32_t node = pick_node(run, "power off or on");

	run->may_lose_lids |= run->bed->managers.count > 1;
	lab_power(run->lab, node, run->lab->nodes[node].off);
}

/* Two cables change places at one end. */
static void recable(struct run *run)
{
	const struct port *ports = run->lab->fabric.ports.at;
	uint32_t a = pick_cable(run, "swap"), b = pick_cable(run, "with");
	uint32_t beyond_a = ports[a].peer, beyond_b = ports[b].peer;

	if (a == b || a == beyond_b)
		return;
	lab_unplug(run->lab, a);
	lab_unplug(run->lab, b);
	lab_run(run->lab, TIME_TO_MOVE_A_CABLE);
	if (may_be_unheard(run))
		blind(run);
	lab_connect(run->lab, a, beyond_b);
	lab_connect(run->lab, b, beyond_a);
}

static void duplicate(struct run *run)
{
	const struct node *nodes = run->lab->fabric.nodes.at;
	uint32_t node = pick_node(run, "give"), twin = pick_node(run, "the GUIDs of");

	/* A manager could not tell that its own port had changed under it. */
	vec_foreach(each, &run->bed->managers)
		if (run->lab->fabric.ports.at[(*each)->host->port].node == node)
			return;
	if (nodes[node].type != nodes[twin].type)
		return;
	tell(run, "they are now twins");
	if (nodes[node].type == NODE_SWITCH)
		blind(run);
	run->may_lose_lids = true;
	lab_duplicate_guid(run->lab, node, twin);
}

static void silence(struct run *run)
{
	uint32_t node = pick_node(run, "silence or wake");

	if (run->lab->fabric.nodes.at[node].type == NODE_SWITCH)
		blind(run);
	lab_silence(run->lab, node, !run->lab->nodes[node].silent);
}

static void make_noise(struct run *run)
{
	double level = pick(run, 3) * 0.1;

	tell(run, "noise %.1f", level);
	run->lab->noise = (struct lab_noise){ .loss = level,
					      .late = level / 4,
					      .duplicate = level / 2,
					      .malformed = level / 4,
					      .trap_loss = 5 * level };
}

static void crash(struct run *run)
{
	struct manager *manager = pick_manager(run, "kill or start");

	if (manager->sm)
		manager_kill(manager);
	else
		manager_start(manager, pick_config(run));
}

static void restart(struct run *run)
{
	struct manager *manager = pick_manager(run, "restart");

	if (manager->sm)
		manager_stop(manager);
	lab_run(run->lab, pick_time(run));
	manager_start(manager, pick_config(run));
}

static void reload(struct run *run)
{
	struct manager *manager = pick_manager(run, "reload");

	if (manager->sm)
		sm_reload(manager->sm, pick_config(run));
}

static void stall(struct run *run)
{
	struct manager *manager = pick_manager(run, "pause");

	if (!manager->sm)
		return;

	usec_t time = pick_time(run);

	run->paused_until = MAX(run->paused_until, run->lab->now + time);
	lab_host_pause(manager->host, time);
}

static void hand_over(struct run *run)
{
	struct manager *manager = pick_manager(run, "hand over from");

	if (manager->sm)
		sm_handover(manager->sm, 0, &run->error);
}

static void fill_disk(struct run *run)
{
	pick_manager(run, "fill the disk of")->host->disk_error = ENOSPC;
}

static void (*const faults[])(struct run *run) = {
	unplug, unplug,	 unplug, flap,	degrade,   stray_trap, split,
	join,	reboot,	 reboot, power, recable,   duplicate,  silence,
	crash,	restart, reload, stall, hand_over, fill_disk,  make_noise,
};

/* Half of the runs leave their cables out. */
static void heal(struct run *run)
{
	tell(run, "the faults end");
	run->lab->noise = (struct lab_noise){ 0 };
	for (uint32_t node = 0; node < run->lab->fabric.nodes.count; node++) {
		lab_silence(run->lab, node, false);
		lab_power(run->lab, node, true);
		if (run->lab->nodes[node].guid_shift)
			lab_duplicate_guid(run->lab, node, node);
	}
	if (pick(run, 2))
		join(run);
	vec_foreach(each, &run->bed->managers)
		if (!(*each)->sm)
			manager_start(*each, pick_config(run));
	lab_run(run->lab, 30 * SECOND); /* for flaps, reboots and pauses to end */
	lab_plug(run->lab, run->bed->managers.at[0]->host->port);
}

static void start_managers(struct run *run)
{
	const struct fabric *fabric = &run->lab->fabric;

	for (unsigned wanted = 1 + pick(run, MAX_MANAGERS); run->bed->managers.count < wanted;) {
		uint32_t node = pick(run, fabric->nodes.count);
		uint32_t port = testbed_port(run->bed, fabric->nodes.at[node].description);
		struct manager *manager = manager_at(run->bed, port);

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
	struct run *run = container_of(timer, struct run, watchdog);

	run->ran_away |= run->lab->stats.smps > MAX_SMPS;
	vec_foreach(each, &run->bed->managers)
		if (run->ran_away)
			lab_host_pause((*each)->host, 2 * RECOVERY_PATIENCE);
	timer_set(&run->lab->timers, timer, run->lab->now + SECOND);
}

static bool has_same_lids(struct run *run)
{
	for (uint32_t port = 0; !run->may_lose_lids && port < run->lab->fabric.ports.count;
	     port++) {
		uint16_t lid = run->lab->ports[port].set.lid;

		if (lid && lid != run->lids[port])
			return error_set(&run->error, "%s has LID %u, and had %u",
					 fabric_port_name(&run->lab->fabric, port).text, lid,
					 run->lids[port]);
	}
	return true;
}

static bool survives(struct run *run, uint64_t *excused)
{
	struct lab *lab = run->lab;

	start_managers(run);
	if (!testbed_try_settle(run->bed, MINUTE, &run->error))
		return error_prefix(&run->error, "before any fault: ");
	for (uint32_t port = 0; port < lab->fabric.ports.count; port++)
		run->lids[port] = lab->ports[port].set.lid;
	for (unsigned left = 1 + pick(run, MAX_FAULTS); left; left--) {
		faults[pick(run, ARRAY_SIZE(faults))](run);
		lab_run(lab, pick_time(run));
	}
	heal(run);
	if (run->blinded && lab_violations(lab)) {
		tell(run, "excused: violation %s", lab->violations.at[0]);
		lab_forget_violations(lab);
		++*excused;
	}
	return testbed_try_settle(run->bed, RECOVERY_PATIENCE, &run->error) &&
	       aftermath_is_known(run->bed, &run->error) &&
	       aftermath_sweeps_quietly(run->bed, &run->error) &&
	       aftermath_repairs_gently(run->bed, &run->rng, &run->error) && has_same_lids(run);
}

static bool run_seed(uint64_t seed, bool verbose, uint64_t *excused)
{
	struct run run = { .rng = { hash_mix(seed) }, .verbose = verbose };
	struct label topology = text_label("%s,seed=%" PRIu64,
					   topologies[pick(&run, ARRAY_SIZE(topologies))], seed);

	run.bed = testbed_create(topology.text, seed);
	run.bed->with_sa = true;
	run.lab = run.bed->lab;
	run.lmc = !pick(&run, 4);
	run.has_m_key = !pick(&run, 4);
	run.lids = xcalloc(run.lab->fabric.ports.count, sizeof(*run.lids));
	tell(&run, "%s, LMC %u, %s M_Key", topology.text, run.lmc, run.has_m_key ? "with" : "no");

	run.watchdog.fire = watch;
	watch(&run.watchdog);

	bool good = survives(&run, excused);

	timer_cancel(&run.lab->timers, &run.watchdog);
	if (run.ran_away)
		good = error_set(&run.error, "more than %u SMPs were sent", MAX_SMPS);
	if (!good && verbose)
		testbed_explain(run.bed);
	if (!good)
		fprintf(stderr, "seed %" PRIu64 " (%u managers): %s\n", seed,
			run.bed->managers.count, run.error.text);
	lab_forget_violations(run.lab);
	testbed_destroy(run.bed);
	free(run.lids);
	return good;
}

int main(int argc, char **argv)
{
	uint64_t first = 1, last = QUICK_SEEDS, failures = 0, excused = 0;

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
		failures += !run_seed(seed, argc == 2, &excused);
	}

	uint64_t count = last - first + 1;

	printf("%" PRIu64 " of %" PRIu64 " seeds failed; %" PRIu64 " had a violation excused\n",
	       failures, count, excused);
	return failures || excused > 1 + count / SEEDS_PER_EXCUSE ? EXIT_FAILURE : EXIT_SUCCESS;
}
