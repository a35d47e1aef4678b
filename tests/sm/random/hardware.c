/* Faults of cables, power, packets and firmware. */
#include "lab/device/flaws.h"
#include "tests/sm/random/run.h"

/* Any quicker, and an SMP already on its way would reach another node, with no one at fault. */
#define TIME_TO_MOVE_A_CABLE (2 * SECOND)

/* A trap that still waits to be repressed has found no way to a manager. */
static bool may_be_unheard(const struct run *run)
{
	for (uint32_t node = 0; node < run->lab->fabric.nodes.count; node++)
		if (run->lab->nodes[node].silent || lab_node_is_unusable(run->lab, node) ||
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

/* A manager that was never in step does not know the LIDs that are off the wire. */
static void note_power_loss(struct run *run, uint32_t node)
{
	if (run->bed->managers.count > 1)
		excuses_mark_node(run->excuses, node, CAUSE_UNSHARED_LEASE);
}

static void reboot(struct run *run)
{
	uint32_t node = pick_node(run, "reboot");

	note_power_loss(run, node);
	lab_reboot(run->lab, node, pick(run, 2) ? pick_time(run) : 0);
}

static void power(struct run *run)
{
	uint32_t node = pick_node(run, "power off or on");

	note_power_loss(run, node);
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
	if (may_be_unheard(run)) {
		excuses_mark_cable(run->excuses, a, CAUSE_UNHEARD_SWAP);
		excuses_mark_cable(run->excuses, b, CAUSE_UNHEARD_SWAP);
	}
	lab_connect(run->lab, a, beyond_b);
	lab_connect(run->lab, b, beyond_a);
}

static void duplicate(struct run *run)
{
	const struct node *nodes = run->lab->fabric.nodes.at;
	uint32_t node = pick_node(run, "give"), twin = pick_node(run, "the GUIDs of");

	/* A manager could not tell that its own port had changed under it. */
	if (hosts_manager(run, node) || nodes[node].type != nodes[twin].type)
		return;
	tell(run, "they are now twins");
	excuses_mark_node(run->excuses, node, CAUSE_TWINS);
	excuses_mark_node(run->excuses, twin, CAUSE_TWINS);
	lab_duplicate_guid(run->lab, node, twin);
}

static void silence(struct run *run)
{
	uint32_t node = pick_node(run, "silence or wake");

	if (run->lab->fabric.nodes.at[node].type == NODE_SWITCH)
		excuses_mark_node(run->excuses, node, CAUSE_DEAF_SWITCH);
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

/* What real switches have been seen to do. None of it may cost a port. */
static const struct lab_flaw harmless_flaws[] = {
	{ .subject = LAB_MULTICAST_TOP },
	{ .subject = LAB_LIFETIME },
	{ .subject = LAB_ACTIVATION, .duration = 20 * MSEC, .starts_when_met = true },
	{ .subject = LAB_LFT_ABOVE_TOP },
	{ .subject = LAB_LFT_ABOVE_TOP, .manner = LAB_IGNORES },
	{ .subject = LAB_LFT_ABOVE_TOP, .manner = LAB_FEIGNS },
	{ .subject = LAB_NODE_DESCRIPTION },
	{ .subject = LAB_SL2VL_TABLE },
	{ .subject = LAB_VLARB_TABLE },
	{ .subject = LAB_GUID_INFO },
};

static void add_harmless_flaw(struct run *run)
{
	uint32_t node = pick_node(run, "give a harmless flaw to");
	unsigned which = pick(run, ARRAY_SIZE(harmless_flaws));
	struct lab_flaw flaw = harmless_flaws[which];

	tell(run, "flaw %u", which);
	flaw.port = fabric_port(&run->lab->fabric, node, 1);
	flaw.whole_node = true;
	lab_add_flaw(run->lab, flaw);
}

/* Any port of a switch, cabled or not, but for one that a manager depends on. */
static void break_port(struct run *run)
{
	const struct fabric *fabric = &run->lab->fabric;
	const struct node *node =
		&fabric->nodes.at[fabric->switches.at[pick(run, fabric->switches.count)]];
	struct lab_flaw flaw = { .subject = LAB_PORT_INFO };

	flaw.port = node->first_port + 1 + pick(run, node->port_count);
	flaw.manner = pick(run, 2) ? LAB_REFUSES : LAB_IGNORES;
	flaw.methods = pick(run, 2) ? LAB_SETS : LAB_GETS_AND_SETS;
	flaw.duration = 1 + pick_time(run);
	tell(run, "%s %s %s of PortInfo for %s", fabric_port_name(fabric, flaw.port).text,
	     flaw.manner == LAB_REFUSES ? "refuses" : "ignores",
	     flaw.methods == LAB_SETS ? "Sets" : "Gets and Sets",
	     text_duration(flaw.duration).text);
	lab_add_flaw(run->lab, flaw);
}

/* A node refuses one attribute for a time, whether or not it can do without. */
static void refuse_for_a_time(struct run *run)
{
	static const enum lab_subject subjects[] = { LAB_SWITCH_INFO, LAB_LFT,
						     LAB_MFT,	      LAB_PKEY_TABLE,
						     LAB_ACTIVATION,  LAB_SL2VL_TABLE };
	uint32_t node = pick_node(run, "refusals from");
	struct lab_flaw flaw = { .port = fabric_port(&run->lab->fabric, node, 1),
				 .whole_node = true };

	flaw.subject = subjects[pick(run, ARRAY_SIZE(subjects))];
	flaw.duration = 1 + pick_time(run);
	tell(run, "of subject %u for %s", flaw.subject, text_duration(flaw.duration).text);
	if (flaw.subject == LAB_SWITCH_INFO || flaw.subject == LAB_LFT)
		excuses_mark_node(run->excuses, node, CAUSE_DEAF_SWITCH);
	if (flaw.subject == LAB_MFT)
		excuses_mark_node(run->excuses, node, CAUSE_STUCK_TREES);
	lab_add_flaw(run->lab, flaw);
}

void draw_flaws_from_the_start(struct run *run)
{
	if (pick(run, 2))
		return;
	for (unsigned left = 1 + pick(run, 4); left; left--)
		add_harmless_flaw(run);
	if (pick(run, 2))
		run->lab->nodes[pick_node(run, "no PortState on port 0 of")]
			.hardware.stateless_port0 = true;
}

void draw_hardware_fault(struct run *run)
{
	static void (*const faults[])(struct run * run) = {
		unplug,
		unplug,
		unplug,
		flap,
		degrade,
		stray_trap,
		split,
		join,
		reboot,
		reboot,
		power,
		recable,
		duplicate,
		silence,
		make_noise,
		break_port,
		refuse_for_a_time,
	};

	faults[pick(run, ARRAY_SIZE(faults))](run);
}

void draw_split_or_join(struct run *run)
{
	if (pick(run, 2))
		split(run);
	else
		join(run);
}

/*
 * Half of the runs leave their cables out. Harmless flaws stay, and the others end by themselves.
 */
void mend_hardware(struct run *run)
{
	run->lab->noise = (struct lab_noise){ 0 };
	for (uint32_t node = 0; node < run->lab->fabric.nodes.count; node++) {
		lab_silence(run->lab, node, false);
		lab_power(run->lab, node, true);
		if (run->lab->nodes[node].guid_shift)
			lab_duplicate_guid(run->lab, node, node);
	}
	if (pick(run, 2))
		join(run);
	lab_plug(run->lab, run->bed->managers.at[0]->host->port);
}
