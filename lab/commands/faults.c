/* Commands that break cables, nodes, packets and tables. */
#include "lab/device/faults.h"
#include "lab/commands/commands.h"
#include "lab/device/device.h"

static bool on_cable(struct lab_call *call, void (*act)(struct lab *lab, uint32_t port))
{
	uint32_t port;

	if (!lab_take_cable(call, &port) || !lab_call_is_complete(call))
		return false;
	act(call->lab, port);
	return true;
}

static bool on_node(struct lab_call *call, void (*act)(struct lab *lab, uint32_t node, bool how),
		    bool how)
{
	uint32_t node;

	if (!lab_take_node(call, &node) || !lab_call_is_complete(call))
		return false;
	act(call->lab, node, how);
	return true;
}

bool lab_do_link_down(struct lab_call *call)
{
	return on_cable(call, lab_unplug);
}

bool lab_do_link_up(struct lab_call *call)
{
	return on_cable(call, lab_plug);
}

bool lab_do_flap(struct lab_call *call)
{
	uint32_t port;
	uint64_t count;
	usec_t period;

	if (!lab_take_cable(call, &port) || !lab_take_duration(call, &period) ||
	    !lab_take_number(call, 1, 1000000, &count) || !lab_call_is_complete(call))
		return false;
	lab_flap(call->lab, port, period, count);
	return true;
}

bool lab_do_degrade(struct lab_call *call)
{
	struct link_rate rate;
	const char *word;
	uint32_t port;

	if (!lab_take_cable(call, &port) || !lab_take_word(call, "a rate", &word) ||
	    !lab_call_is_complete(call))
		return false;
	if (!link_rate_parse(word, &rate))
		return error_set(call->error, "\"%s\" is not a link rate such as 1xSDR", word);
	lab_retrain(call->lab, port, rate);
	return true;
}

bool lab_do_connect(struct lab_call *call)
{
	uint32_t a, b;

	if (!lab_take_port(call, &a) || !lab_take_port(call, &b) || !lab_call_is_complete(call))
		return false;
	if (a == b || !port_number(call->lab, a) || !port_number(call->lab, b))
		return error_set(call->error, "a cable needs two ports, and port 0 takes none");
	lab_connect(call->lab, a, b);
	return true;
}

bool lab_do_power_off(struct lab_call *call)
{
	return on_node(call, lab_power, false);
}

bool lab_do_power_on(struct lab_call *call)
{
	return on_node(call, lab_power, true);
}

bool lab_do_silence(struct lab_call *call)
{
	return on_node(call, lab_silence, true);
}

bool lab_do_unsilence(struct lab_call *call)
{
	return on_node(call, lab_silence, false);
}

bool lab_do_reboot(struct lab_call *call)
{
	usec_t downtime = 0;
	uint32_t node;

	if (!lab_take_node(call, &node) || (*call->words && !lab_take_duration(call, &downtime)) ||
	    !lab_call_is_complete(call))
		return false;
	lab_reboot(call->lab, node, downtime);
	return true;
}

bool lab_do_duplicate_guid(struct lab_call *call)
{
	uint32_t node, twin;

	if (!lab_take_node(call, &node) || !lab_take_node(call, &twin) ||
	    !lab_call_is_complete(call))
		return false;
	lab_duplicate_guid(call->lab, node, twin);
	return true;
}

bool lab_do_describe(struct lab_call *call)
{
	const char *text;
	uint32_t node;

	if (!lab_take_node(call, &node) || !lab_take_word(call, "a text", &text) ||
	    !lab_call_is_complete(call))
		return false;
	if (strlen(text) > DESCRIPTION_LENGTH)
		return error_set(call->error, "a description holds %u bytes", DESCRIPTION_LENGTH);
	lab_describe(call->lab, node, text, strlen(text));
	return true;
}

bool lab_do_noise(struct lab_call *call)
{
	static const struct lab_choice kinds[] = {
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

	if (!lab_take_choice(call, kinds, &offset) || !lab_take_word(call, "a share", &word) ||
	    !lab_call_is_complete(call))
		return false;

	double percent = strtod(word, &end);

	if (end == word || strcmp(end, percent == 0 && !*end ? "" : "%") != 0 ||
	    !(percent >= 0 && percent <= 100))
		return error_set(call->error, "\"%s\" is not a share from 0%% to 100%%", word);
	*(double *)((char *)&call->lab->noise + offset) = percent / 100;
	return true;
}

bool lab_do_counter(struct lab_call *call)
{
	static const struct lab_choice counters[] = {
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

	if (!lab_take_cable(call, &port) || !lab_take_choice(call, counters, &which) ||
	    !lab_take_word(call, "an amount", &word) || !lab_call_is_complete(call))
		return false;

	const char *unit = word + strcspn(word, "/");

	if (!text_parse_number(text_label("%.*s", (int)(unit - word), word).text, &amount) ||
	    (*unit && strcmp(unit, "/s") != 0))
		return error_set(call->error, "\"%s\" is neither a number nor a rate such as 50/s",
				 word);
	if (*unit)
		lab_counter_rise(call->lab, port, which, amount);
	else
		lab_counter_add(call->lab, port, which, amount);
	return true;
}

bool lab_do_trap(struct lab_call *call)
{
	uint64_t number;
	uint32_t port;

	if (!lab_take_port(call, &port) || !lab_take_number(call, 0, UINT16_MAX, &number) ||
	    !lab_call_is_complete(call))
		return false;
	lab_trap(call->lab, port, number);
	return true;
}

bool lab_do_set_route(struct lab_call *call)
{
	uint64_t lid, number;
	uint32_t node;

	if (!lab_take_node(call, &node) || !lab_take_lid(call, &lid) ||
	    !lab_take_number(call, 0, LAB_NO_ROUTE, &number) || !lab_call_is_complete(call))
		return false;
	if (call->lab->fabric.nodes.at[node].type != NODE_SWITCH)
		return error_set(call->error, "only a switch has routes");
	lab_corrupt_route(call->lab, node, lid, number);
	return true;
}

bool lab_do_cut_multicast(struct lab_call *call)
{
	uint32_t port;

	if (!lab_take_cable(call, &port) || !lab_call_is_complete(call))
		return false;
	if (!fabric_on_switch(&call->lab->fabric, port))
		return error_set(call->error, "only a switch has multicast tables");
	lab_cut_multicast(call->lab, port);
	return true;
}

bool lab_do_set_lid(struct lab_call *call)
{
	uint32_t port;
	uint64_t lid;

	if (!lab_take_port(call, &port) || !lab_take_lid(call, &lid) || !lab_call_is_complete(call))
		return false;
	lab_corrupt_lid(call->lab, port, lid);
	return true;
}
