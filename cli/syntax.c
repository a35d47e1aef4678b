#include "cli/syntax.h"

#include <strings.h>

#include "util/text.h"

enum {
	MANY = 65536
};

#define CHOICES(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define OPTIONS(...) ((const struct command_option *const[]){ __VA_ARGS__, NULL })

static const struct command_option all = { .name = "--all" };
static const struct command_option busiest = { .name = "--busiest" };
static const struct command_option check = { .name = "--check" };
static const struct command_option class = { .name = "--class", .value = "NAME" };
static const struct command_option dry_run = { .name = "--dry-run" };
static const struct command_option exclusive = { .name = "--exclusive" };
static const struct command_option follow = { .name = "--follow" };
static const struct command_option format = {
	.name = "--format", .choices = CHOICES("ibnetdiscover", "graphviz", "slurm", "slurm-block")
};
static const struct command_option index0 = { .name = "--index0" };
static const struct command_option ipoib_mtu = { .name = "--ipoib-mtu", .value = "BYTES" };
static const struct command_option ipoib_rate = { .name = "--ipoib-rate", .value = "RATE" };
static const struct command_option jobs = { .name = "--jobs" };
static const struct command_option last = { .name = "--last", .value = "N", .limit = UINT32_MAX };
static const struct command_option membership = { .name = "--membership",
						  .choices = CHOICES("full", "limited", "both") };
static const struct command_option mtu = { .name = "--mtu", .value = "BYTES" };
static const struct command_option no_ipoib = { .name = "--no-ipoib" };
static const struct command_option pattern = { .name = "--pattern",
					       .choices = CHOICES("ring", "all-to-all") };
static const struct command_option pkey = { .name = "--pkey",
					    .value = "PKEY",
					    .limit = UINT16_MAX };
static const struct command_option ports = { .name = "--ports" };
static const struct command_option qos_class = { .name = "--qos-class",
						 .value = "N",
						 .limit = 0xfff };
static const struct command_option rate = { .name = "--rate", .value = "RATE" };
static const struct command_option refresh = { .name = "--refresh" };
static const struct command_option service_id = { .name = "--service-id",
						  .value = "ID",
						  .limit = UINT64_MAX };
static const struct command_option since = { .name = "--since", .value = "WHEN" };
static const struct command_option sl = { .name = "--sl", .value = "N" };
static const struct command_option topology = { .name = "--topology", .value = "FILE" };

const struct syntax command_syntax[COMMAND_COUNT] = {
	[COMMAND_STATUS] = { "status", "", 0, 0, "the manager, the fabric and the routes" },
	[COMMAND_SETTINGS] = { "settings", "", 0, 0, "the configuration in force, without keys" },
	[COMMAND_NODES] = { "nodes", "[NODE]", 0, 1, "switches and host ports" },
	[COMMAND_LINKS] = { "links", "[NODE]", 0, 1, "cables, with rate and state",
			    OPTIONS(&jobs, &busiest) },
	[COMMAND_PATH] = { "path", "FROM TO", 2, 2, "the route to a node or a GID, and its SL",
			   OPTIONS(&pkey, &service_id, &qos_class) },
	[COMMAND_HEALTH] = { "health", "", 0, 0, "links that need attention, worst first",
			     OPTIONS(&refresh, &topology, &check) },
	[COMMAND_EVENTS] = { "events", "[NODE]", 0, 1, "what has happened lately",
			     OPTIONS(&follow, &last, &since) },
	[COMMAND_PARTITIONS] = { "partitions", "[NAME]", 0, 1,
				 "partitions, or the members of one" },
	[COMMAND_MULTICAST] = { "multicast", "[GROUP]", 0, 1,
				"multicast groups, or the members of one" },
	[COMMAND_QOS] = { "qos", "[NODE]", 0, 1,
			  "lane tables, and the share that each class gets" },
	[COMMAND_DRAINS] = { "drains", "", 0, 0, "drained cables and switches" },
	[COMMAND_JOBS] = { "jobs", "[NAME]", 0, 1,
			   "jobs, and the share of line rate that they get" },
	[COMMAND_DISPUTES] = { "disputes", "", 0, 0,
			       "changes that clashed while managers were apart" },
	[COMMAND_VERIFY] = { "verify", "", 0, 0, "check the routes for holes and loops" },
	[COMMAND_TOPOLOGY] = { "topology", "", 0, 0, "export the cabling", OPTIONS(&format) },
	[COMMAND_METRICS] = { "metrics", "", 0, 0, "metrics, in Prometheus's format",
			      OPTIONS(&ports) },
	[COMMAND_RELOAD] = { "reload", "", 0, 0, "read the configuration again",
			     OPTIONS(&dry_run) },
	[COMMAND_SWEEP] = { "sweep", "", 0, 0, "read the whole fabric, and mend what differs" },
	[COMMAND_HANDOVER] = { "handover", "[NODE]", 0, 1, "make a standby the master" },
	[COMMAND_DRAIN] = { "drain", "SWITCH [PORT]", 1, 3,
			    "move traffic off a cable or a switch" },
	[COMMAND_UNDRAIN] = { "undrain", "SWITCH [PORT]", 1, 3, "let traffic return to it" },
	[COMMAND_PARTITION_ADD] = { "partition add", "NAME [MEMBER...]", 1, MANY,
				    "make a run-time partition",
				    OPTIONS(&membership, &pkey, &ipoib_mtu, &ipoib_rate, &no_ipoib,
					    &index0, &exclusive, &mtu, &rate, &class, &sl) },
	[COMMAND_PARTITION_REMOVE] = { "partition remove", "NAME", 1, 1,
				       "remove a run-time partition" },
	[COMMAND_PARTITION_SET] = { "partition set", "NAME", 1, 1, "change its MTU, rate or class",
				    OPTIONS(&ipoib_mtu, &mtu, &rate, &class, &sl) },
	[COMMAND_MEMBER_ADD] = { "member add", "PARTITION MEMBER...", 2, MANY,
				 "add ports to a partition",
				 OPTIONS(&membership, &index0, &exclusive) },
	[COMMAND_MEMBER_REMOVE] = { "member remove", "PARTITION MEMBER...", 2, MANY,
				    "take back ports that were added at run time" },
	[COMMAND_JOB_ADD] = { "job add", "NAME HOST...", 2, MANY,
			      "route a job's flows apart from others", OPTIONS(&pattern) },
	[COMMAND_JOB_REMOVE] = { "job remove", "NAME", 1, 1, "forget a job that has ended" },
	[COMMAND_PORT_LIST] = { "port list", "", 0, 0, "ports that are kept disabled" },
	[COMMAND_PORT_RESET] = { "port reset", "NODE [PORT]", 1, 3, "make a link train again" },
	[COMMAND_PORT_DISABLE] = { "port disable", "NODE [PORT]", 1, 3,
				   "take a link down, and keep it so" },
	[COMMAND_PORT_ENABLE] = { "port enable", "NODE [PORT]", 1, 3, "let it come up again" },
	[COMMAND_CLEAR] = { "clear", "NODE [PORT]", 1, 3,
			    "end the findings and holds of a mended cable" },
	[COMMAND_FORGET] = { "forget", "[NODE [PORT]]", 0, 3,
			     "retire a node or cable that is missing", OPTIONS(&all) },
	[COMMAND_REPLACE] = { "replace", "OLD NEW", 2, 2,
			      "pass memberships, drains and LIDs on to a new node" },
	[COMMAND_DISCARD] = { "discard", "partitions|drains|disabled", 1, 1,
			      "give up what a damaged state file held" },
	[COMMAND_RESOLVE] = { "resolve", "found|stored|disputes", 1, 1,
			      "decide what the managers could not" },
};

static void describe_option(const struct command_option *option, struct buffer *out)
{
	buffer_printf(out, " [%s", option->name);
	if (option->value)
		buffer_printf(out, " %s", option->value);
	for (size_t i = 0; option->choices && option->choices[i]; i++)
		buffer_printf(out, "%c%s", i ? '|' : ' ', option->choices[i]);
	buffer_puts(out, "]");
}

void syntax_describe(const struct syntax *syntax, struct buffer *out)
{
	buffer_puts(out, syntax->name);
	if (*syntax->operands)
		buffer_printf(out, " %s", syntax->operands);
	for (size_t i = 0; syntax->options && syntax->options[i]; i++)
		describe_option(syntax->options[i], out);
}

/* How many of the words make up this name: 0 if they are not it. */
static size_t match_name(const char *name, const char *const *words, size_t count)
{
	size_t first = strcspn(name, " ");

	if (strlen(words[0]) != first || strncmp(name, words[0], first) != 0)
		return 0;
	if (!name[first])
		return 1;
	return count > 1 && !strcmp(name + first + 1, words[1]) ? 2 : 0;
}

static bool refuse_command(const char *word, struct error *error)
{
	const char *names[COMMAND_COUNT];

	if (!strcmp(word, "partition"))
		return error_set(error, "after \"partition\", use add, remove or set");
	if (!strcmp(word, "member") || !strcmp(word, "job"))
		return error_set(error, "use \"%s add\" or \"%s remove\"", word, word);
	if (!strcmp(word, "port"))
		return error_set(error, "after \"port\", use list, reset, disable or enable");
	for (unsigned i = 0; i < COMMAND_COUNT; i++)
		names[i] = command_syntax[i].name;

	const char *meant = text_suggest(text_label("%s", word).text, names, COMMAND_COUNT);

	if (meant)
		return error_set(error, "unknown command \"%.64s\"; did you mean %s?", word, meant);
	return error_set(error, "unknown command \"%.64s\"; see ibsmctl --help", word);
}

static const struct command_option *find_option(const struct syntax *syntax, const char *name)
{
	for (size_t i = 0; syntax->options && syntax->options[i]; i++)
		if (!strcmp(syntax->options[i]->name, name))
			return syntax->options[i];
	return NULL;
}

static bool is_choice(const struct command_option *option, const char *value)
{
	for (const char *const *choice = option->choices; *choice; choice++)
		if (!strcasecmp(*choice, value))
			return true;
	return false;
}

static bool check_value(const struct command_option *option, const char *value, struct error *error)
{
	uint64_t number;

	if (option->choices && !is_choice(option, value))
		return error_set(error, "%s cannot be \"%.64s\"", option->name, value);
	if (option->limit && (!text_parse_number(value, &number) || number > option->limit))
		return error_set(error, "%s takes a number up to %" PRIu64 ", not \"%.64s\"",
				 option->name, option->limit, value);
	return true;
}

/* Takes the option at words[*at], and its value. */
static bool take_option(struct request *request, const char *const *words, size_t count, size_t *at,
			struct error *error)
{
	const char *word = words[*at], *equals = strchr(word, '='), *value = "";
	struct label name = text_label("%.*s", (int)MIN(strcspn(word, "="), 64), word);
	const struct command_option *option =
		find_option(&command_syntax[request->command], name.text);

	if (!option)
		return error_set(error, "unknown option %s", name.text);

	bool takes_value = option->value || option->choices;

	if (equals && !takes_value)
		return error_set(error, "%s takes no value", name.text);
	if (request_option(request, name.text))
		return error_set(error, "%s is given twice", name.text);
	if (equals) {
		value = equals + 1;
	} else if (takes_value) {
		if (++*at == count)
			return error_set(error, "%s needs a value", name.text);
		value = words[*at];
	}
	vec_push(&request->options, ((struct given_option){ option, value }));
	return check_value(option, value, error);
}

static bool take_arguments(struct request *request, const char *const *words, size_t count,
			   struct error *error)
{
	const struct syntax *syntax = &command_syntax[request->command];
	bool options_ended = false;

	for (size_t at = 0; at < count; at++) {
		if (options_ended || strncmp(words[at], "--", 2) != 0)
			vec_push(&request->operands, words[at]);
		else if (!words[at][2])
			options_ended = true;
		else if (!take_option(request, words, count, &at, error))
			return false;
		if (request->operands.count > syntax->max_operands)
			return error_set(error, "too many arguments (quote a name with spaces)");
	}
	return request->operands.count >= syntax->min_operands ||
	       error_set(error, "an argument is missing");
}

static bool refuse_usage(const struct syntax *syntax, const char *fault, struct error *error)
{
	struct buffer usage = { 0 };

	syntax_describe(syntax, &usage);
	error_set(error, "%s; usage: ibsmctl %s", fault, usage.data);
	buffer_free(&usage);
	return false;
}

bool request_parse(struct request *request, const char *const *words, size_t count,
		   struct error *error)
{
	if (!count)
		return error_set(error, "no command; see ibsmctl --help");
	for (request->command = 0; request->command < COMMAND_COUNT; request->command++) {
		const struct syntax *syntax = &command_syntax[request->command];
		size_t used = match_name(syntax->name, words, count);
		struct error fault;

		if (used)
			return take_arguments(request, words + used, count - used, &fault) ||
			       refuse_usage(syntax, fault.text, error);
	}
	return refuse_command(words[0], error);
}

bool request_parse_joined(struct request *request, const struct buffer *words, struct error *error)
{
	VEC(const char *) list = { 0 };

	for (size_t at = 0; at < words->length; at += strlen(words->data + at) + 1)
		vec_push(&list, words->data + at);

	bool parsed = request_parse(request, list.at, list.count, error);

	vec_free(&list);
	return parsed;
}

void request_free(struct request *request)
{
	vec_free(&request->operands);
	vec_free(&request->options);
}

const char *request_option(const struct request *request, const char *name)
{
	for (uint32_t i = 0; i < request->options.count; i++) {
		const struct given_option *given = &request->options.at[i];

		if (!strcmp(given->option->name, name))
			return given->value;
	}
	return NULL;
}

uint64_t request_number(const struct request *request, const char *name, uint64_t otherwise)
{
	const char *text = request_option(request, name);
	uint64_t number;

	return text && text_parse_number(text, &number) ? number : otherwise;
}
