#include "lab/command.h"

#include "lab/commands/commands.h"

static const struct command {
	const char *name, *arguments;
	bool (*run)(struct lab_call *call);
	const char *summary;
} commands[] = {
	{ "link-down", "CABLE", lab_do_link_down, "pull a cable" },
	{ "link-up", "CABLE", lab_do_link_up, "put it back" },
	{ "flap", "CABLE PERIOD COUNT", lab_do_flap, "pull it and put it back, again and again" },
	{ "degrade", "CABLE RATE", lab_do_degrade, "retrain a link at a rate such as 1xSDR" },
	{ "counter", "CABLE NAME AMOUNT[/s]", lab_do_counter,
	  "add to a counter, or keep it rising" },
	{ "connect", "PORT PORT", lab_do_connect, "lay or move a cable" },
	{ "power-off", "NODE", lab_do_power_off, "switch a node off" },
	{ "power-on", "NODE", lab_do_power_on, "switch it on, with its tables lost" },
	{ "reboot", "NODE [DOWNTIME]", lab_do_reboot, "do both" },
	{ "silence", "NODE", lab_do_silence, "stop a node's agents" },
	{ "unsilence", "NODE", lab_do_unsilence, "start them again" },
	{ "duplicate-guid", "NODE NODE", lab_do_duplicate_guid, "give a node another's GUIDs" },
	{ "describe", "NODE TEXT", lab_do_describe, "change a node's description" },
	{ "hardware", "NODE NAME VALUE", lab_do_hardware, "change what a node can do" },
	{ "refuse", "PLACE WHAT [WHEN]", lab_do_refuse, "answer some requests with an error" },
	{ "ignore", "PLACE WHAT [WHEN]", lab_do_ignore, "acknowledge them, and do nothing" },
	{ "drop", "PLACE WHAT [WHEN]", lab_do_drop, "leave them unanswered" },
	{ "feign", "PLACE WHAT [WHEN]", lab_do_feign, "echo them, and do nothing" },
	{ "behave", "NODE", lab_do_behave, "serve every request again" },
	{ "planes", "NODE", lab_do_planes, "give all ports of an adapter one GUID" },
	{ "noise", "KIND PERCENT", lab_do_noise, "lose, delay or damage packets" },
	{ "trap", "PORT NUMBER", lab_do_trap, "raise a trap" },
	{ "set-route", "NODE LID NUMBER", lab_do_set_route,
	  "change a route behind the manager's back" },
	{ "set-lid", "PORT LID", lab_do_set_lid, "change a LID likewise" },
	{ "cut-multicast", "CABLE", lab_do_cut_multicast,
	  "take a port out of every tree likewise" },
	{ "watch-routes", "on|off|all", lab_do_watch_routes,
	  "count it as a violation when a write interrupts a route between hosts, or any" },
	{ "watch-credit-loops", "on|off", lab_do_watch_credit_loops,
	  "count it as a violation when a write closes one" },
	{ "violations", "", lab_do_violations, "list what managers have done wrong" },
	{ "check", "[ALLOWANCE]...", lab_do_check, "judge the ports and the tables" },
	{ "stats", "", lab_do_stats, "count SMPs and writes" },
	{ "reset", "", lab_do_reset, "forget the violations and the counts" },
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
	struct lab_call call = { lab, words + 1, out, error };

	if (!command)
		return error_set(error, "there is no command \"%s\"", words[0] ? words[0] : "");
	return command->run(&call) || error_prefix(error, "%s: ", command->name);
}
