#include "lab/command.h"

#include <strings.h>

#include "lab/device.h"
#include "lab/faults.h"
#include "lab/flaws.h"
#include "lab/judge.h"

enum {
	MAX_MLIDS = 0xffff - FIRST_MULTICAST_LID
};

/* A command at work. Each take_...() uses up the words that it reads. */
struct call {
	struct lab *lab;
	char *const *words;
	struct buffer *out;
	struct error *error;
};

/* A name that the user may give, and what it stands for. */
struct choice {
	const char *name;
	size_t value;
};

static bool take_word(struct call *call, const char *what, const char **word)
{
	*word = *call->words;
	if (!*word) {
		error_set(call->error, "%s is missing", what);
		return false;
	}
	call->words++;
	return true;
}

static bool is_complete(struct call *call)
{
	return !*call->words || error_set(call->error, "\"%s\" is not expected", *call->words);
}

static bool take_node(struct call *call, uint32_t *node)
{
	const char *name;

	return take_word(call, "a node", &name) &&
	       ((*node = lab_find_node(call->lab, name)) != NONE ||
		error_set(call->error, "no node, or more than one, is called \"%s\"", name));
}

static bool take_port(struct call *call, uint32_t *port)
{
	const char *name;

	return take_word(call, "a port", &name) &&
	       ((*port = lab_find_port(call->lab, name)) != NONE ||
		error_set(call->error, "there is no port \"%s\"; write NODE or NODE:NUMBER", name));
}

/* A port, or a switch and then the node at the other end. */
static bool take_cable(struct call *call, uint32_t *port)
{
	const struct fabric *fabric = &call->lab->fabric;
	uint32_t far;

	if (!take_port(call, port))
		return false;
	if (port_number(call->lab, *port))
		return port_peer(call->lab, *port) != NONE ||
		       error_set(call->error, "%s has no cable",
				 fabric_port_name(fabric, *port).text);
	if (!take_node(call, &far))
		return error_prefix(call->error, "name a port of the switch, or its neighbour: ");
	node_foreach_port(near, fabric_node_of(fabric, *port)) {
		uint32_t peer = port_peer(call->lab, near);

		if (peer != NONE && fabric->ports.at[peer].node == far) {
			*port = near;
			return true;
		}
	}
	return error_set(call->error, "no cable leads from there to %s",
			 fabric_node_name(fabric, far).text);
}

static bool take_number(struct call *call, uint64_t least, uint64_t most, uint64_t *value)
{
	const char *word;

	return take_word(call, "a number", &word) &&
	       ((text_parse_number(word, value) && *value >= least && *value <= most) ||
		error_set(call->error, "\"%s\" is not a number from %" PRIu64 " to %" PRIu64, word,
			  least, most));
}

static bool take_duration(struct call *call, usec_t *time)
{
	const char *word;

	return take_word(call, "a duration", &word) &&
	       (text_parse_duration(word, time) ||
		error_set(call->error, "\"%s\" is not a duration such as 250ms", word));
}

/* The choices end with one that has no name. */
static bool take_choice(struct call *call, const struct choice *choices, size_t *value)
{
	struct buffer names = { 0 };

	for (; choices->name; choices++) {
		buffer_printf(&names, "%s%s", names.length ? ", " : "", choices->name);
		if (*call->words && !strcasecmp(*call->words, choices->name))
			break;
	}
	if (choices->name)
		call->words++;
	else
		error_set(call->error, "expected one of %s", buffer_text(&names));
	buffer_free(&names);
	*value = choices->value;
	return choices->name;
}

static bool on_cable(struct call *call, void (*act)(struct lab *lab, uint32_t port))
{
	uint32_t port;

	if (!take_cable(call, &port) || !is_complete(call))
		return false;
	act(call->lab, port);
	return true;
}

static bool on_node(struct call *call, void (*act)(struct lab *lab, uint32_t node, bool how),
		    bool how)
{
	uint32_t node;

	if (!take_node(call, &node) || !is_complete(call))
		return false;
	act(call->lab, node, how);
	return true;
}

static bool link_down(struct call *call)
{
	return on_cable(call, lab_unplug);
}

static bool link_up(struct call *call)
{
	return on_cable(call, lab_plug);
}

static bool flap(struct call *call)
{
	uint32_t port;
	uint64_t count;
	usec_t period;

	if (!take_cable(call, &port) || !take_duration(call, &period) ||
	    !take_number(call, 1, 1000000, &count) || !is_complete(call))
		return false;
	lab_flap(call->lab, port, period, count);
	return true;
}

static bool degrade(struct call *call)
{
	struct link_rate rate;
	const char *word;
	uint32_t port;

	if (!take_cable(call, &port) || !take_word(call, "a rate", &word) || !is_complete(call))
		return false;
	if (!link_rate_parse(word, &rate))
		return error_set(call->error, "\"%s\" is not a link rate such as 1xSDR", word);
	lab_retrain(call->lab, port, rate);
	return true;
}

static bool connect_ports(struct call *call)
{
	uint32_t a, b;

	if (!take_port(call, &a) || !take_port(call, &b) || !is_complete(call))
		return false;
	if (a == b || !port_number(call->lab, a) || !port_number(call->lab, b))
		return error_set(call->error, "a cable needs two ports, and port 0 takes none");
	lab_connect(call->lab, a, b);
	return true;
}

static bool power_off(struct call *call)
{
	return on_node(call, lab_power, false);
}

static bool power_on(struct call *call)
{
	return on_node(call, lab_power, true);
}

static bool silence(struct call *call)
{
	return on_node(call, lab_silence, true);
}

static bool unsilence(struct call *call)
{
	return on_node(call, lab_silence, false);
}

static bool reboot(struct call *call)
{
	usec_t downtime = 0;
	uint32_t node;

	if (!take_node(call, &node) || (*call->words && !take_duration(call, &downtime)) ||
	    !is_complete(call))
		return false;
	lab_reboot(call->lab, node, downtime);
	return true;
}

static bool duplicate_guid(struct call *call)
{
	uint32_t node, twin;

	if (!take_node(call, &node) || !take_node(call, &twin) || !is_complete(call))
		return false;
	lab_duplicate_guid(call->lab, node, twin);
	return true;
}

static bool describe(struct call *call)
{
	const char *text;
	uint32_t node;

	if (!take_node(call, &node) || !take_word(call, "a text", &text) || !is_complete(call))
		return false;
	if (strlen(text) > DESCRIPTION_LENGTH)
		return error_set(call->error, "a description holds %u bytes", DESCRIPTION_LENGTH);
	lab_describe(call->lab, node, text, strlen(text));
	return true;
}

static bool take_if(struct call *call, const char *word)
{
	if (!*call->words || strcasecmp(*call->words, word) != 0)
		return false;
	call->words++;
	return true;
}

static bool add_flaw(struct call *call, enum lab_manner manner)
{
	static const struct choice subjects[] = {
		{ "node-description", LAB_NODE_DESCRIPTION },
		{ "node-info", LAB_NODE_INFO },
		{ "switch-info", LAB_SWITCH_INFO },
		{ "port-info", LAB_PORT_INFO },
		{ "guid-info", LAB_GUID_INFO },
		{ "pkeys", LAB_PKEY_TABLE },
		{ "sl2vl", LAB_SL2VL_TABLE },
		{ "vlarb", LAB_VLARB_TABLE },
		{ "lft", LAB_LFT },
		{ "mft", LAB_MFT },
		{ "counters", LAB_PERFORMANCE },
		{ "active", LAB_ACTIVATION },
		{ "multicast-top", LAB_MULTICAST_TOP },
		{ "lifetime", LAB_LIFETIME },
		{ "lft-above-top", LAB_LFT_ABOVE_TOP },
		{ NULL, 0 },
	};
	struct lab_flaw flaw = { .manner = manner };
	size_t subject;

	flaw.whole_node = *call->words && lab_find_node(call->lab, *call->words) != NONE;
	if (!take_port(call, &flaw.port) || !take_choice(call, subjects, &subject))
		return false;
	flaw.subject = subject;
	if (manner == LAB_FEIGNS && subject != LAB_LFT_ABOVE_TOP)
		return error_set(call->error, "only lft-above-top can be feigned");
	if (take_if(call, "get"))
		flaw.methods = LAB_GETS;
	else if (take_if(call, "set"))
		flaw.methods = LAB_SETS;
	flaw.starts_when_met = take_if(call, "first");
	if (flaw.starts_when_met || take_if(call, "for")) {
		if (!take_duration(call, &flaw.duration))
			return false;
		if (!flaw.duration)
			return error_set(call->error, "the time must be more than 0");
	}
	if (!is_complete(call))
		return false;
	lab_add_flaw(call->lab, flaw);
	return true;
}

static bool refuse(struct call *call)
{
	return add_flaw(call, LAB_REFUSES);
}

static bool ignore(struct call *call)
{
	return add_flaw(call, LAB_IGNORES);
}

static bool drop(struct call *call)
{
	return add_flaw(call, LAB_DROPS);
}

static bool feign(struct call *call)
{
	return add_flaw(call, LAB_FEIGNS);
}

static bool behave(struct call *call)
{
	uint32_t node;

	if (!take_node(call, &node) || !is_complete(call))
		return false;
	lab_remove_flaws(call->lab, node);
	return true;
}

static bool planes(struct call *call)
{
	uint32_t node;

	if (!take_node(call, &node) || !is_complete(call))
		return false;
	if (call->lab->fabric.nodes.at[node].type != NODE_ADAPTER)
		return error_set(call->error, "only an adapter has planes");
	lab_make_planes(call->lab, node);
	return true;
}

static bool noise(struct call *call)
{
	static const struct choice kinds[] = {
		{ "loss", offsetof(struct lab_noise, loss) },
		{ "late", offsetof(struct lab_noise, late) },
		{ "duplicate", offsetof(struct lab_noise, duplicate) },
		{ "malformed", offsetof(struct lab_noise, malformed) },
		{ "lies", offsetof(struct lab_noise, lies) },
		{ "trap-loss", offsetof(struct lab_noise, trap_loss) },
		{ "gmp-loss", offsetof(struct lab_noise, gmp_loss) },
		{ "reregister-loss", offsetof(struct lab_noise, reregister_loss) },
		{ NULL, 0 },
	};
	const char *word;
	size_t offset;
	char *end;

	if (!take_choice(call, kinds, &offset) || !take_word(call, "a share", &word) ||
	    !is_complete(call))
		return false;

	double percent = strtod(word, &end);

	if (end == word || strcmp(end, percent == 0 && !*end ? "" : "%") != 0 ||
	    !(percent >= 0 && percent <= 100))
		return error_set(call->error, "\"%s\" is not a share from 0%% to 100%%", word);
	*(double *)((char *)&call->lab->noise + offset) = percent / 100;
	return true;
}

static bool counter(struct call *call)
{
	static const struct choice counters[] = {
		{ "symbol-errors", LAB_SYMBOL_ERRORS },
		{ "link-recoveries", LAB_LINK_RECOVERIES },
		{ "link-downed", LAB_LINK_DOWNED },
		{ "receive-errors", LAB_RECEIVE_ERRORS },
		{ "remote-errors", LAB_REMOTE_ERRORS },
		{ "relay-errors", LAB_RELAY_ERRORS },
		{ "transmit-discards", LAB_TRANSMIT_DISCARDS },
		{ "integrity-errors", LAB_INTEGRITY_ERRORS },
		{ "buffer-overruns", LAB_BUFFER_OVERRUNS },
		{ "transmit-data", LAB_TRANSMIT_DATA },
		{ "receive-data", LAB_RECEIVE_DATA },
		{ "transmit-packets", LAB_TRANSMIT_PACKETS },
		{ "receive-packets", LAB_RECEIVE_PACKETS },
		{ "transmit-wait", LAB_TRANSMIT_WAIT },
		{ NULL, 0 },
	};
	const char *word;
	uint64_t amount;
	uint32_t port;
	size_t which;

	if (!take_cable(call, &port) || !take_choice(call, counters, &which) ||
	    !take_word(call, "an amount", &word) || !is_complete(call))
		return false;

	const char *unit = word + strcspn(word, "/");

	if (!text_parse_number(text_label("%.*s", (int)(unit - word), word).text, &amount) ||
	    (*unit && strcmp(unit, "/s") != 0))
		return error_set(call->error, "\"%s\" is neither a number nor a rate such as 50/s",
				 word);
	(*unit ? lab_counter_rise : lab_counter_add)(call->lab, port, which, amount);
	return true;
}

static bool trap(struct call *call)
{
	uint64_t number;
	uint32_t port;

	if (!take_port(call, &port) || !take_number(call, 0, UINT16_MAX, &number) ||
	    !is_complete(call))
		return false;
	lab_trap(call->lab, port, number);
	return true;
}

/* A number, or the port that has the LID. */
static bool take_lid(struct call *call, uint64_t *lid)
{
	uint32_t port = *call->words ? lab_find_port(call->lab, *call->words) : NONE;

	if (port == NONE)
		return take_number(call, 0, MAX_UNICAST_LID, lid);
	call->words++;
	*lid = MIN(lab_lid(call->lab, port), MAX_UNICAST_LID);
	return true;
}

static bool set_route(struct call *call)
{
	uint64_t lid, number;
	uint32_t node;

	if (!take_node(call, &node) || !take_lid(call, &lid) ||
	    !take_number(call, 0, LAB_NO_ROUTE, &number) || !is_complete(call))
		return false;
	if (call->lab->fabric.nodes.at[node].type != NODE_SWITCH)
		return error_set(call->error, "only a switch has routes");
	lab_corrupt_route(call->lab, node, lid, number);
	return true;
}

static bool cut_multicast(struct call *call)
{
	uint32_t port;

	if (!take_cable(call, &port) || !is_complete(call))
		return false;
	if (!fabric_on_switch(&call->lab->fabric, port))
		return error_set(call->error, "only a switch has multicast tables");
	lab_cut_multicast(call->lab, port);
	return true;
}

static bool set_lid(struct call *call)
{
	uint32_t port;
	uint64_t lid;

	if (!take_port(call, &port) || !take_lid(call, &lid) || !is_complete(call))
		return false;
	lab_corrupt_lid(call->lab, port, lid);
	return true;
}

/* clang-format off */
#define PART(name, member) { name, offsetof(struct lab_hardware, member) }

static const struct choice parts[] = {
	PART("lft-capacity", lft_capacity), PART("mft-capacity", mft_capacity),
	PART("pkey-capacity", pkey_capacity), PART("enforcement-capacity", enforcement_capacity),
	PART("vlarb-capacity", vlarb_capacity), PART("mtu", mtu), PART("lanes", lanes),
	PART("optimized-sl2vl", optimized_sl2vl), PART("hides-speeds", hides_speeds),
	PART("extended-counters", extended_counters), PART("stateless-port0", stateless_port0),
	{ NULL, 0 },
};
/* clang-format on */

/* MTUs and lane counts are given as people say them, and kept as wire codes. */
static bool encode_part(size_t offset, uint64_t *value)
{
	static const uint16_t mtus[] = { 256, 512, 1024, 2048, 4096 }, lanes[] = { 1, 2, 4, 8, 15 };
	bool is_mtu = offset == offsetof(struct lab_hardware, mtu);

	if (offset == offsetof(struct lab_hardware, mft_capacity))
		return *value <= MAX_MLIDS;
	if (offset == offsetof(struct lab_hardware, vlarb_capacity))
		return *value <= 64;
	if (!is_mtu && offset != offsetof(struct lab_hardware, lanes))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(mtus); i++) {
		if (*value == (is_mtu ? mtus : lanes)[i]) {
			*value = i + 1;
			return true;
		}
	}
	return false;
}

static bool hardware(struct call *call)
{
	uint64_t value;
	uint32_t node;
	size_t offset;

	if (!take_node(call, &node) || !take_choice(call, parts, &offset) ||
	    !take_number(call, 0, MAX_UNICAST_LID + 1, &value) || !is_complete(call))
		return false;
	if (!encode_part(offset, &value))
		return error_set(call->error, "no hardware has that value");
	lab_power(call->lab, node, false);
	*(uint16_t *)((char *)&call->lab->nodes[node].hardware + offset) = value;
	lab_power(call->lab, node, true);
	return true;
}

static bool watch_routes(struct call *call)
{
	static const struct choice settings[] = { { "on", true }, { "off", false }, { NULL, 0 } };
	size_t on;

	if (!take_choice(call, settings, &on) || !is_complete(call))
		return false;
	call->lab->watch_routes = on;
	return true;
}

static bool violations(struct call *call)
{
	uint64_t count = lab_violations(call->lab);

	if (!is_complete(call))
		return false;
	vec_foreach(text, &call->lab->violations)
		buffer_printf(call->out, "%s\n", *text);
	return !count || error_set(call->error, "%" PRIu64 " recorded", count);
}

static bool reset(struct call *call)
{
	if (!is_complete(call))
		return false;
	lab_forget_violations(call->lab);
	call->lab->stats = (struct lab_stats){ 0 };
	return true;
}

/* The port that the fabric takes for its manager's, even if that manager has since exited. */
static uint32_t find_master(const struct lab *lab)
{
	uint32_t found = NONE;

	for (uint32_t port = 0; port < lab->fabric.ports.count; port++) {
		const struct lab_settings *set = &lab->ports[port].set;

		if (set->lid && set->lid == set->sm_lid &&
		    (found == NONE || lab->ports[port].is_sm))
			found = port;
	}
	return found;
}

static bool check(struct call *call)
{
	static const struct choice excuses[] = { { "allow-held-links", LAB_ALLOW_HELD_LINKS },
						 { "allow-credit-loops", LAB_ALLOW_CREDIT_LOOPS },
						 { "allow-unkeyed-hosts", LAB_ALLOW_UNKEYED_HOSTS },
						 { NULL, 0 } };
	uint32_t master = find_master(call->lab);
	unsigned allow = 0;

	for (size_t excuse; *call->words; allow |= excuse)
		if (!take_choice(call, excuses, &excuse))
			return false;
	if (master == NONE)
		return error_set(call->error, "no manager has configured the fabric");
	if (!lab_judge(call->lab, master, allow, call->error))
		return false;
	buffer_printf(call->out, "the fabric works; its master is at %s\n",
		      fabric_port_name(&call->lab->fabric, master).text);
	return true;
}

static bool stats(struct call *call)
{
	const struct lab_stats *s = &call->lab->stats;
	const struct {
		const char *name;
		uint64_t value;
	} rows[] = {
		{ "smps", s->smps },
		{ "sets", s->sets },
		{ "lft-writes", s->lft_writes },
		{ "mft-writes", s->mft_writes },
		{ "port-writes", s->port_writes },
		{ "routes-changed", s->routes_changed },
		{ "gmps", s->gmps },
		{ "traps", s->traps },
		{ "vl15-drops", s->vl15_drops },
		{ "m-key-refusals", s->m_key_refusals },
		{ "reregistrations", s->reregistrations },
		{ "flaws-met", s->flaws_met },
		{ "now-us", call->lab->now },
		{ "last-fault-us", s->last_fault },
		{ "last-lft-write-us", s->last_lft_write },
		{ "last-activation-us", s->last_activation },
	};

	if (!is_complete(call))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		buffer_printf(call->out, "%s %" PRIu64 "\n", rows[i].name, rows[i].value);
	return true;
}

static const struct command {
	const char *name, *arguments;
	bool (*run)(struct call *call);
	const char *summary;
} commands[] = {
	{ "link-down", "CABLE", link_down, "pull a cable" },
	{ "link-up", "CABLE", link_up, "put it back" },
	{ "flap", "CABLE PERIOD COUNT", flap, "pull it and put it back, again and again" },
	{ "degrade", "CABLE RATE", degrade, "retrain a link at a rate such as 1xSDR" },
	{ "counter", "CABLE NAME AMOUNT[/s]", counter, "add to a counter, or keep it rising" },
	{ "connect", "PORT PORT", connect_ports, "lay or move a cable" },
	{ "power-off", "NODE", power_off, "switch a node off" },
	{ "power-on", "NODE", power_on, "switch it on, with its tables lost" },
	{ "reboot", "NODE [DOWNTIME]", reboot, "do both" },
	{ "silence", "NODE", silence, "stop a node's agents" },
	{ "unsilence", "NODE", unsilence, "start them again" },
	{ "duplicate-guid", "NODE NODE", duplicate_guid, "give a node another's GUIDs" },
	{ "describe", "NODE TEXT", describe, "change a node's description" },
	{ "hardware", "NODE NAME VALUE", hardware, "change what a node can do" },
	{ "refuse", "PLACE WHAT [WHEN]", refuse, "answer some requests with an error" },
	{ "ignore", "PLACE WHAT [WHEN]", ignore, "acknowledge them, and do nothing" },
	{ "drop", "PLACE WHAT [WHEN]", drop, "leave them unanswered" },
	{ "feign", "PLACE WHAT [WHEN]", feign, "echo them, and do nothing" },
	{ "behave", "NODE", behave, "serve every request again" },
	{ "planes", "NODE", planes, "give all ports of an adapter one GUID" },
	{ "noise", "KIND PERCENT", noise, "lose, delay or damage packets" },
	{ "trap", "PORT NUMBER", trap, "raise a trap" },
	{ "set-route", "NODE LID NUMBER", set_route, "change a route behind the manager's back" },
	{ "set-lid", "PORT LID", set_lid, "change a LID likewise" },
	{ "cut-multicast", "CABLE", cut_multicast, "take a port out of every tree likewise" },
	{ "watch-routes", "on|off", watch_routes, "count an interrupted route as a violation" },
	{ "violations", "", violations, "list what managers have done wrong" },
	{ "check", "[ALLOWANCE]...", check, "judge the ports and the tables" },
	{ "stats", "", stats, "count SMPs and writes" },
	{ "reset", "", reset, "forget the violations and the counts" },
};

static const struct command *find_command(const char *name)
{
	for (size_t i = 0; name && i < ARRAY_SIZE(commands); i++)
		if (!strcmp(name, commands[i].name))
			return &commands[i];
	return NULL;
}

bool lab_is_command(const char *name)
{
	return find_command(name);
}

void lab_command_help(struct buffer *out)
{
	for (const struct command *c = commands; c < commands + ARRAY_SIZE(commands); c++)
		buffer_printf(out, "  %-31s %s\n", text_label("%s %s", c->name, c->arguments).text,
			      c->summary);
}

bool lab_command(struct lab *lab, char *const *words, struct buffer *out, struct error *error)
{
	const struct command *command = find_command(words[0]);
	struct call call = { lab, words + 1, out, error };

	if (!command)
		return error_set(error, "there is no command \"%s\"", words[0] ? words[0] : "");
	return command->run(&call) || error_prefix(error, "%s: ", command->name);
}
