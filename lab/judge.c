#include "lab/judge.h"

#include <stdarg.h>
#include <stdio.h>

#include "lab/device/device.h"
#include "lab/device/flaws.h"

typedef uint64_t turn_set[BIT_WORDS(UINT8_MAX + 1)];

struct lab_trial {
	struct lab *lab;
	const struct fabric *fabric;
	uint32_t sm_port;
	unsigned allow;
	struct error *error;

	bool *judged;	     /* by node: within the manager's reach, and sane */
	index_vec switches;  /* the judged ones, as nodes */
	index_vec end_ports; /* likewise */
	uint32_t *owners;    /* by LID */
	uint32_t *proven;    /* by node: the last LID that was seen to arrive from it */
	turn_set *turns;     /* by port: the ports that traffic sent by it leaves its peer by */
};

static bool is_up(const struct lab *lab, uint32_t port)
{
	return port_peer(lab, port) != NONE && lab->ports[port].state != LAB_DOWN;
}

static uint32_t node_beyond(const struct lab *lab, uint32_t port)
{
	return lab->fabric.ports.at[port_peer(lab, port)].node;
}

/* Which of two twins a manager keeps is its own affair, so neither is judged. */
static bool *find_outcasts(const struct lab *lab)
{
	bool *outcasts = xcalloc(lab->fabric.nodes.count, sizeof(*outcasts));

	for (uint32_t node = 0; node < lab->fabric.nodes.count; node++) {
		uint64_t guid = lab->fabric.nodes.at[node].guid + lab->nodes[node].guid_shift;

		outcasts[node] |= lab->nodes[node].silent || lab_node_is_unusable(lab, node);
		if (lab->nodes[node].guid_shift)
			outcasts[node] = outcasts[map_get(&lab->fabric.node_by_guid, guid)] = true;
	}
	return outcasts;
}

/* Whether a manager is expected to have this port's link in service. */
static bool is_demanded(const struct lab_trial *trial, uint32_t port)
{
	if (!is_up(trial->lab, port) || lab_port_is_unusable(trial->lab, port))
		return false;
	return !(trial->allow & LAB_ALLOW_UNKEYED_HOSTS) ||
	       !lab_port_is_unkeyed(trial->lab, port) || port == trial->sm_port ||
	       port_peer(trial->lab, port) == trial->sm_port;
}

static void admit(struct lab_trial *trial, uint32_t port)
{
	uint32_t node = trial->fabric->ports.at[port].node;
	bool is_switch = fabric_on_switch(trial->fabric, port);

	if (is_switch && trial->judged[node])
		return;
	trial->judged[node] = true;
	if (!is_switch || !lab_port_is_unusable(trial->lab, fabric_end_port(trial->fabric, port)))
		vec_push(&trial->end_ports, fabric_end_port(trial->fabric, port));
	if (is_switch)
		vec_push(&trial->switches, node);
}

static void explore(struct lab_trial *trial)
{
	struct lab *lab = trial->lab;
	bool *outcasts = find_outcasts(lab);

	admit(trial, trial->sm_port);
	if (is_up(lab, trial->sm_port) && !outcasts[node_beyond(lab, trial->sm_port)])
		admit(trial, port_peer(lab, trial->sm_port));
	for (uint32_t i = 0; i < trial->switches.count; i++)
		node_foreach_port(port, &trial->fabric->nodes.at[trial->switches.at[i]])
			if (is_demanded(trial, port) && !outcasts[node_beyond(lab, port)] &&
			    port_peer(lab, port) != trial->sm_port)
				admit(trial, port_peer(lab, port));
	free(outcasts);
}

static PRINTF_LIKE(3, 4) bool fail(struct lab_trial *trial, uint32_t port, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(trial->error->text, sizeof(trial->error->text), format, args);
	va_end(args);
	return error_prefix(trial->error, "%s ", fabric_port_name(trial->fabric, port).text);
}

bool lab_is_idle_trunk(const struct lab *lab, uint32_t port)
{
	if (!fabric_is_trunk(&lab->fabric, port) || lab->ports[port].state == LAB_DOWN)
		return false;
	return lab->ports[port].state != LAB_ACTIVE ||
	       lab->ports[port_peer(lab, port)].state != LAB_ACTIVE;
}

static bool judge_link(struct lab_trial *trial, uint32_t port)
{
	const struct lab *lab = trial->lab;
	uint32_t peer = port_peer(lab, port);

	if (!is_demanded(trial, port) || !trial->judged[node_beyond(lab, port)])
		return true;
	if (trial->allow & LAB_ALLOW_HELD_LINKS && fabric_is_trunk(trial->fabric, port) &&
	    lab->ports[port].state == LAB_INIT)
		return true;
	if (trial->allow & LAB_ALLOW_IDLE_TRUNKS && lab_is_idle_trunk(lab, port))
		return true;
	if (lab->ports[port].state != LAB_ACTIVE || lab->ports[peer].state != LAB_ACTIVE)
		return fail(trial, port, "has a link that is not Active");
	if (lab_port_mtu(lab, port) != lab_port_mtu(lab, peer) ||
	    lab_port_vls(lab, port) != lab_port_vls(lab, peer))
		return fail(trial, port, "has an MTU or lanes unlike the other end's");
	return true;
}

static bool judge_end_port(struct lab_trial *trial, uint32_t port)
{
	const struct lab *lab = trial->lab;
	const struct lab_settings *set = &lab->ports[port].set,
				  *sm = &lab->ports[trial->sm_port].set;
	bool has_default = false;

	if (!set->lid || set->lid > MAX_UNICAST_LID || set->lid % (1 << set->lmc))
		return fail(trial, port, "has LID %u with LMC %u", set->lid, set->lmc);
	for (unsigned lid = set->lid; lid < set->lid + (1U << set->lmc); lid++) {
		if (trial->owners[lid] != NONE)
			return fail(trial, port, "shares LID %u with %s", lid,
				    fabric_port_name(trial->fabric, trial->owners[lid]).text);
		trial->owners[lid] = port;
	}
	if (set->sm_lid != sm->lid)
		return fail(trial, port, "has SM LID %u, not %u", set->sm_lid, sm->lid);
	if (set->prefix != sm->prefix)
		return fail(trial, port, "has another subnet prefix than the manager's port");
	if (!port_number(lab, port) && lab->ports[port].state != LAB_ACTIVE)
		return fail(trial, port, "is not Active");
	for (unsigned i = 0; !has_default && i < lab_port_pkey_capacity(lab, port); i++)
		has_default = (lab_pkey(lab, port, i) & ~FULL_MEMBER) == DEFAULT_PARTITION;
	return has_default || fail(trial, port, "lacks the default P_Key");
}

static bool judge_ports(struct lab_trial *trial)
{
	vec_foreach(port, &trial->end_ports)
		if (!judge_end_port(trial, *port) || !judge_link(trial, *port))
			return false;
	vec_foreach(node, &trial->switches)
		node_foreach_port(port, &trial->fabric->nodes.at[*node])
			if (!judge_link(trial, port))
				return false;
	return true;
}

/* The last step of a route, from a switch by a port that leads to no other. */
static bool judge_arrival(struct lab_trial *trial, uint32_t port0, unsigned number, uint16_t lid)
{
	const struct lab *lab = trial->lab;
	uint32_t out = port_sibling(lab, port0, number), owner = trial->owners[lid];

	if (out == owner || (out != NONE && port_peer(lab, out) == owner))
		return true;
	return fail(trial, port0, "sends LID %u, of %s, to dead end %u", lid,
		    fabric_port_name(trial->fabric, owner).text, number);
}

/* Follows a LID until it arrives, or meets a switch that it is known to arrive from. */
static bool judge_route(struct lab_trial *trial, uint32_t node, uint16_t lid)
{
	const struct fabric *fabric = trial->fabric;
	uint32_t from = NONE;

	for (uint32_t left = fabric->switches.count + 1; left; left--) {
		const struct node *n = &fabric->nodes.at[node];
		unsigned number = lab_route(trial->lab, node, lid);

		if (from != NONE)
			bit_set(trial->turns[from], number);
		if (trial->proven[node] == lid)
			return true;

		uint32_t next = trial->lab->switches[n->switch_index].next[number];

		if (next == NONE)
			return judge_arrival(trial, n->first_port, number, lid);
		from = n->first_port + number;
		if (trial->lab->ports[port_peer(trial->lab, from)].state != LAB_ACTIVE)
			return fail(trial, from, "sends LID %u to a port that is not Active", lid);
		node = fabric->switches.at[next];
	}
	return fail(trial, from, "is on a forwarding loop for LID %u", lid);
}

static bool judge_routes(struct lab_trial *trial)
{
	for (unsigned lid = 1; lid <= MAX_UNICAST_LID; lid++) {
		if (trial->owners[lid] == NONE)
			continue;
		vec_foreach(node, &trial->switches) {
			if (!judge_route(trial, *node, lid))
				return false;
			trial->proven[*node] = lid;
		}
	}
	return true;
}

static void add_multicast_turns(struct lab_trial *trial, uint32_t from, uint16_t mlid)
{
	const struct lab *lab = trial->lab;

	node_foreach_port(out, &trial->fabric->nodes.at[node_beyond(lab, from)])
		if (out != port_peer(lab, from) && lab_copies_to(lab, out, mlid))
			bit_set(trial->turns[from], port_number(lab, out));
}

static void add_multicast(struct lab_trial *trial, uint32_t node)
{
	const struct lab *lab = trial->lab;
	const struct node *n = &trial->fabric->nodes.at[node];
	const struct lab_switch *sw = &lab->switches[n->switch_index];
	unsigned last = MAX_UNICAST_LID + lab->nodes[node].hardware.mft_capacity;

	if (lab->nodes[node].hardware.multicast_top && sw->multicast_top)
		last = sw->multicast_top;
	for (unsigned mlid = FIRST_MULTICAST_LID; sw->mft && mlid <= last; mlid++)
		node_foreach_port(port, n)
			if (sw->next[port - n->first_port] != NONE &&
			    lab_copies_to(lab, port, mlid))
				add_multicast_turns(trial, port, mlid);
}

/* The next channel, by a port with at least this number, that 'from' waits on; or NONE. */
static uint32_t next_turn(const struct lab_trial *trial, uint32_t from, uint16_t *number)
{
	if (!fabric_is_trunk(trial->fabric, from))
		return NONE;

	const struct node *node = &trial->fabric->nodes.at[node_beyond(trial->lab, from)];

	for (; *number <= node->port_count; ++*number)
		if (bit_test(trial->turns[from], *number))
			return node->first_port + (*number)++;
	return NONE;
}

/* A depth-first search of the channel dependencies. Returns a port on a cycle, or NONE. */
static uint32_t find_credit_loop(const struct lab_trial *trial)
{
	uint32_t count = trial->fabric->ports.count, found = NONE;
	uint16_t *progress = xcalloc(count, sizeof(*progress));
	bool *on_path = xcalloc(count, sizeof(*on_path));
	index_vec path = { 0 };

	for (uint32_t root = 0; root < count && found == NONE; root++) {
		vec_push(&path, root);
		while (path.count && found == NONE) {
			uint32_t at = path.at[path.count - 1];
			uint32_t next = next_turn(trial, at, &progress[at]);

			on_path[at] = next != NONE;
			if (next == NONE)
				path.count--;
			else if (on_path[next])
				found = next;
			else
				vec_push(&path, next);
		}
	}
	vec_free(&path);
	free(on_path);
	free(progress);
	return found;
}

static bool judge_credit_loops(struct lab_trial *trial)
{
	if (trial->allow & LAB_ALLOW_CREDIT_LOOPS)
		return true;

	uint32_t port = find_credit_loop(trial);

	if (port != NONE)
		return fail(trial, port, "is on a credit loop");
	vec_foreach(node, &trial->switches)
		add_multicast(trial, *node);
	port = find_credit_loop(trial);
	return port == NONE || fail(trial, port, "is on a credit loop that multicast closes");
}

bool lab_judge(struct lab *lab, uint32_t sm_port, unsigned allow, struct error *error)
{
	const struct fabric *fabric = &lab->fabric;
	struct lab_trial trial = {
		.lab = lab,
		.fabric = fabric,
		.sm_port = sm_port,
		.allow = allow,
		.error = error,
		.judged = xcalloc(fabric->nodes.count, sizeof(*trial.judged)),
		.owners = xcalloc(MAX_UNICAST_LID + 1, sizeof(*trial.owners)),
		.proven = xcalloc(fabric->nodes.count, sizeof(*trial.proven)),
		.turns = xcalloc(fabric->ports.count, sizeof(*trial.turns)),
	};

	memset(trial.owners, 0xff, (MAX_UNICAST_LID + 1) * sizeof(*trial.owners));
	explore(&trial);

	bool good = judge_ports(&trial) && judge_routes(&trial) && judge_credit_loops(&trial);

	vec_free(&trial.switches);
	vec_free(&trial.end_ports);
	free(trial.judged);
	free(trial.owners);
	free(trial.proven);
	free(trial.turns);
	return good;
}
