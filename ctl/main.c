/* ibsmctl: passes a command to a running ibsmd, or plans and converts files by itself. */
#include <getopt.h>
#include <stdio.h>

#include "cli/protocol.h"
#include "ctl/dump.h"
#include "ctl/import.h"
#include "ctl/plan.h"
#include "ctl/remote.h"
#include "util/json.h"
#include "util/text.h"

struct invocation {
	struct buffer socket;
	bool json, help, version;
	const char *lacks_value; /* the last of our options that did */
	VEC(char *) words;	 /* all but our own options */
};

/* These parse their own options. */
static const struct syntax offline_syntax[] = {
	{ .name = "plan",
	  .operands = "TOPOLOGY_FILE [OPTION...]",
	  .summary = "route a saved fabric, offline" },
	{ .name = "import-opensm",
	  .operands = "OPENSM_CONF",
	  .summary = "convert OpenSM's configuration" },
};

static const struct syntax dump_syntax = {
	.name = "dump",
	.operands = "",
	.summary = "print all that a support case needs, without keys"
};

static void print_command(const struct syntax *syntax)
{
	struct buffer usage = { 0 };

	syntax_describe(syntax, &usage);
	printf("  %s\n        %s\n", usage.data, syntax->summary);
	buffer_free(&usage);
}

/* Prints the commands whose first word is 'word'. Returns whether there are any. */
static bool print_commands_of(const char *word)
{
	size_t length = strlen(word);
	bool found = false;

	for (size_t i = 0; i < COMMAND_COUNT; i++) {
		const char *name = command_syntax[i].name;

		if (strcspn(name, " ") == length && !strncmp(name, word, length)) {
			print_command(&command_syntax[i]);
			found = true;
		}
	}
	return found;
}

/* Of the commands whose first word is 'word', or of all if there is none such. */
static void print_help(const char *word)
{
	puts("usage: ibsmctl [--socket PATH | --instance NAME] [--json] COMMAND...\n");
	if (!word || !print_commands_of(word)) {
		for (size_t i = 0; i < COMMAND_COUNT; i++)
			print_command(&command_syntax[i]);
		print_command(&dump_syntax);
		for (size_t i = 0; i < ARRAY_SIZE(offline_syntax); i++)
			print_command(&offline_syntax[i]);
	}
	puts("\nA node is named by its description, GUID or LID, and a port as NODE:PORT.\n"
	     "See ibsmctl(8).");
}

/* The value of "--name VALUE" or "--name=VALUE" at argv[*at], "" if it lacks one, or else NULL. */
static const char *take_value(char **argv, int *at, const char *name)
{
	const char *word = argv[*at];
	size_t length = strlen(name);

	if (strncmp(word, name, length) != 0 || (word[length] && word[length] != '='))
		return NULL;
	if (word[length])
		return word + length + 1;
	return argv[*at + 1] ? argv[++*at] : "";
}

static bool is_offline(const struct invocation *invocation)
{
	const char *command = invocation->words.count ? invocation->words.at[0] : "";

	return !strcmp(command, "plan") || !strcmp(command, "import-opensm");
}

/* Our options may stand anywhere before "--". */
static void parse_arguments(struct invocation *invocation, char **argv)
{
	const char *value;
	int at = 1;

	for (; argv[at] && strcmp(argv[at], "--") != 0; at++) {
		const char *word = argv[at];

		if ((value = take_value(argv, &at, "--socket"))) {
			buffer_truncate(&invocation->socket, 0);
			buffer_puts(&invocation->socket, value);
			if (!*value)
				invocation->lacks_value = "--socket";
		} else if ((value = take_value(argv, &at, "--instance"))) {
			buffer_truncate(&invocation->socket, 0);
			buffer_printf(&invocation->socket, RUNSTATEDIR "/ibsmd-%s/ibsmd.sock",
				      value);
			if (!*value)
				invocation->lacks_value = "--instance";
		} else if (!strcmp(word, "--json")) {
			invocation->json = true;
		} else if (!strcmp(word, "--version")) {
			invocation->version = true;
		} else if (!is_offline(invocation) &&
			   (!strcmp(word, "--help") || !strcmp(word, "-h") ||
			    (!invocation->words.count && !strcmp(word, "help")))) {
			invocation->help = true;
		} else {
			vec_push(&invocation->words, argv[at]);
		}
	}
	for (; argv[at]; at++)
		vec_push(&invocation->words, argv[at]);
}

/* A program that asked for JSON gets JSON, even when nothing else came. */
static void complain(const char *text, enum error_code code, bool as_json)
{
	char line[sizeof(((struct error *)NULL)->text)];
	struct buffer out = { 0 };
	struct json json = { .out = &out, .one_line = true };

	text_sanitize(line, text, sizeof(line) - 1);
	fprintf(stderr, "ibsmctl: %s\n", line);
	if (!as_json)
		return;
	json_open_object(&json, NULL);
	json_text(&json, "error", line);
	json_text(&json, "code", error_code_name(code));
	json_end(&json);
	fputs(out.data, stdout);
	buffer_free(&out);
}

static int refuse(const struct invocation *invocation, const char *reason)
{
	complain(reason, ERROR_INVALID, invocation->json);
	return EXIT_USAGE;
}

static int run_remote(const struct invocation *invocation)
{
	const char *const *words = (const char *const *)invocation->words.at;
	const char *socket =
		invocation->socket.data ? invocation->socket.data : getenv("IBSMD_SOCKET");
	struct remote remote = { socket ? socket : CONTROL_DEFAULT_SOCKET, invocation->json,
				 .out = stdout };
	uint32_t count = invocation->words.count;
	struct request request = { 0 };
	struct error error = { 0 };
	int status = EXIT_SUCCESS;

	if (count && !strcmp(words[0], dump_syntax.name)) {
		if (count > 1 || invocation->json)
			return refuse(invocation, "usage: ibsmctl dump >FILE");
		status = dump_run(&remote, &error) ? EXIT_SUCCESS : EXIT_FAILURE;
	} else if (!request_parse(&request, words, count, &error)) {
		status = EXIT_USAGE;
	} else if (!remote_run(&remote, &request, words, count, &error)) {
		status = EXIT_FAILURE;
	}
	if (status != EXIT_SUCCESS)
		complain(error.text, status == EXIT_USAGE ? ERROR_INVALID : error.code,
			 invocation->json && !remote.has_answered);
	request_free(&request);
	return status;
}

static int run_offline(struct invocation *invocation)
{
	static char help[] = "--help";

	if (invocation->help)
		vec_push(&invocation->words, help);

	int argc = invocation->words.count;

	vec_push(&invocation->words, NULL);
	optind = 0;
	if (!strcmp(invocation->words.at[0], "plan"))
		return plan_main(argc, invocation->words.at, invocation->json);
	return import_main(argc, invocation->words.at, invocation->json);
}

int main(UNUSED int argc, char **argv)
{
	struct invocation invocation = { 0 };
	int status = EXIT_SUCCESS;

	parse_arguments(&invocation, argv);
	if (invocation.version)
		puts("ibsmctl " PACKAGE_VERSION);
	else if (invocation.lacks_value)
		status = refuse(&invocation,
				text_label("%s needs a value", invocation.lacks_value).text);
	else if (is_offline(&invocation))
		status = run_offline(&invocation);
	else if (invocation.help)
		print_help(invocation.words.count ? invocation.words.at[0] : NULL);
	else
		status = run_remote(&invocation);
	buffer_free(&invocation.socket);
	vec_free(&invocation.words);
	return status;
}
