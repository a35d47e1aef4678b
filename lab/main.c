/* ibsmlab: serves a simulated fabric, runs programs on its nodes, and injects faults. */
#include <errno.h>
#include <getopt.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "lab/command.h"
#include "lab/protocol.h"
#include "lab/server.h"

#define SOFT_HCA "libibsmlab-hca.so"

enum {
	EXIT_CANNOT_RUN = 127,
	START_PAUSE = 20 * MSEC,
	START_PAUSES = 150,
};

struct lab_invocation {
	const char *command;
	char **arguments;
	const char *socket, *node;
	struct lab_options options;
	VEC(char *) kernel_nodes;
	bool trace, for_server; /* the latter: an option of "serve" was given */
};

static int complain(int status, const struct error *error)
{
	fprintf(stderr, "ibsmlab: %s\n", error->text);
	return status;
}

static int show_help(FILE *to, int status)
{
	struct buffer commands = { 0 };

	lab_command_help(&commands);
	fprintf(to,
		"usage: ibsmlab serve TOPOLOGY --socket PATH [--smp-time TIME] [--vl15-queue N]\n"
		"                     [--quirks] [--seed N] [--trace] [--kernel NODE]...\n"
		"       ibsmlab exec --socket PATH --node NAME -- PROGRAM [ARGUMENT]...\n"
		"       ibsmlab COMMAND --socket PATH [ARGUMENT]...\n\n"
		"TOPOLOGY is the output of ibnetdiscover, or a shape such as fat2,radix=12.\n"
		"A PORT is NODE or NODE:NUMBER. A CABLE is a port, or a switch and its neighbour.\n"
		"%s stands for --socket.\n\n%s",
		LAB_SOCKET_VARIABLE, buffer_text(&commands));
	buffer_free(&commands);
	return status;
}

static bool serve_lab(struct lab *lab, const struct lab_invocation *call, struct error *error)
{
	if (!call->kernel_nodes.count)
		return lab_serve(lab, NULL, call->socket, error);

	struct lab_guest *guest =
		lab_guest_open(lab, call->kernel_nodes.at, call->kernel_nodes.count, error);

	if (!guest)
		return error_prefix(error, "--kernel: ");

	bool good = lab_serve(lab, guest, call->socket, error);

	lab_guest_close(guest);
	return good;
}

static int serve(struct lab_invocation *call)
{
	struct error error;

	if (!call->options.smp_time)
		call->options.hop_time = 0;

	struct lab *lab = lab_load(call->arguments[0], &call->options, &error);

	if (!lab)
		return complain(EXIT_FAILURE, &error);
	lab->trace = call->trace;

	bool good = serve_lab(lab, call, &error);

	lab_destroy(lab);
	return good ? EXIT_SUCCESS : complain(EXIT_FAILURE, &error);
}

/* In a script, the server that was started on the line before may not be listening yet. */
static void await_server(const char *socket)
{
	for (unsigned pauses = 0; pauses < START_PAUSES; pauses++) {
		int fd = lab_dial(socket);

		if (fd >= 0)
			close(fd);
		if (fd >= 0 || (errno != ENOENT && errno != ECONNREFUSED))
			return;
		usleep(START_PAUSE);
	}
}

static char *ask(const struct lab_invocation *call, enum lab_request_kind kind, const char *text,
		 size_t length, struct lab_answer *answer, struct error *error)
{
	char *reply = lab_ask(call->socket, &(struct lab_request){ .kind = kind, .length = length },
			      text, answer);

	if (!reply)
		error_set(error, "no lab answers at %s: %s; start one with \"ibsmlab serve\"",
			  call->socket, strerror(errno));
	return reply;
}

/* Beside this program in a build folder, and otherwise where it is installed. */
static bool preload_soft_hca(struct error *error)
{
	const char *others = getenv("LD_PRELOAD");
	char self[PATH_MAX];
	char *library =
		xasprintf("%s/" SOFT_HCA, realpath("/proc/self/exe", self) ? dirname(self) : "");
	const char *path = access(library, R_OK) ? PKGLIBDIR "/" SOFT_HCA : library;
	char *list = xasprintf("%s %s", others ? others : "", path);
	bool good = !access(path, R_OK) || error_set(error, "%s: %s", path, strerror(errno));

	if (good && strpbrk(path, " :"))
		good = error_set(error, "%s cannot be preloaded: its path has a space or colon",
				 path);
	setenv("LD_PRELOAD", text_trim(list), true);
	free(list);
	free(library);
	return good;
}

static int execute(const struct lab_invocation *call)
{
	struct lab_answer answer;
	struct error error;
	char socket[PATH_MAX];
	char *reply = ask(call, LAB_FIND_NODE, call->node, strlen(call->node), &answer, &error);

	if (!reply)
		return complain(EXIT_FAILURE, &error);
	free(reply);
	if (answer.error == EBUSY) {
		error_set(&error, "the kernel has \"%s\"; run the program without exec",
			  call->node);
		return complain(EXIT_FAILURE, &error);
	}
	if (answer.error) {
		error_set(&error, "no node, or more than one, is called \"%s\"", call->node);
		return complain(EXIT_FAILURE, &error);
	}
	if (!preload_soft_hca(&error))
		return complain(EXIT_FAILURE, &error);
	/* The program may change its folder, and then needs the whole path. */
	int fd = realpath(call->socket, socket) ? lab_dial(socket) : -1;

	if (fd < 0) {
		error_set(&error, "%s cannot be reached by its full path: %s", call->socket,
			  strerror(errno));
		return complain(EXIT_FAILURE, &error);
	}
	close(fd);
	setenv(LAB_SOCKET_VARIABLE, socket, true);
	setenv(LAB_NODE_VARIABLE, text_label("%u", answer.value).text, true);
	execvp(call->arguments[0], call->arguments);
	error_set(&error, "%s: %s", call->arguments[0], strerror(errno));
	return complain(EXIT_CANNOT_RUN, &error);
}

static int send_command(const struct lab_invocation *call)
{
	struct buffer words = { 0 };
	struct lab_answer answer;
	struct error error;

	buffer_add(&words, call->command, strlen(call->command) + 1);
	for (char **word = call->arguments; *word; word++)
		buffer_add(&words, *word, strlen(*word) + 1);

	char *reply = ask(call, LAB_COMMAND, words.data, words.length, &answer, &error);

	buffer_free(&words);
	if (!reply)
		return complain(EXIT_FAILURE, &error);
	fputs(reply, stdout);
	fflush(stdout);
	error_set(&error, "%s", reply + MIN(strlen(reply) + 1, answer.length));
	free(reply);
	return answer.error ? complain(EXIT_FAILURE, &error) : EXIT_SUCCESS;
}

static bool set_server_option(struct lab_invocation *call, int option, struct error *error)
{
	struct lab_options *options = &call->options;
	uint64_t number;

	call->for_server = true;
	switch (option) {
	case 't':
		return text_parse_duration(optarg, &options->smp_time) ||
		       error_set(error, "--smp-time takes a duration such as 50us, or 0");
	case 'q':
		if (!text_parse_number(optarg, &number) || number > UINT16_MAX)
			return error_set(error, "--vl15-queue takes a number up to %u", UINT16_MAX);
		options->vl15_queue = number;
		return true;
	case 'r':
		return text_parse_number(optarg, &options->seed) ||
		       error_set(error, "--seed takes a number");
	case 'k':
		return options->quirks = true;
	case 'K':
		vec_push(&call->kernel_nodes, optarg);
		return true;
	case 'T':
		return call->trace = true;
	default:
		return error_set(error, "try \"ibsmlab --help\"");
	}
}

/* What is wrong with the command line, or NULL. */
static const char *misuse(const struct lab_invocation *call)
{
	bool serves = !strcmp(call->command, "serve"), executes = !strcmp(call->command, "exec");

	if (!serves && !executes && !lab_is_command(call->command))
		return "there is no such command; try --help";
	if (!call->socket)
		return "name the lab's socket with --socket";
	if ((call->for_server && !serves) || (call->node && !executes))
		return "that option is for another command";
	if (serves && (!call->arguments[0] || call->arguments[1]))
		return "give one topology file, or a shape such as fat2";
	if (executes && (!call->arguments[0] || !call->node))
		return "give --node NAME, then -- and a program";
	return NULL;
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "socket", required_argument, NULL, 's' },
		{ "node", required_argument, NULL, 'n' },
		{ "smp-time", required_argument, NULL, 't' },
		{ "vl15-queue", required_argument, NULL, 'q' },
		{ "seed", required_argument, NULL, 'r' },
		{ "quirks", no_argument, NULL, 'k' },
		{ "trace", no_argument, NULL, 'T' },
		{ "kernel", required_argument, NULL, 'K' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{ 0 },
	};
	static struct lab_invocation call; /* its list lasts until the program ends */
	struct error error;

	call.socket = getenv(LAB_SOCKET_VARIABLE);
	call.options = LAB_DEFAULT_OPTIONS;
	call.options.quirks = false;
	for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
		if (option == 'h')
			return show_help(stdout, EXIT_SUCCESS);
		if (option == 'V')
			return puts("ibsmlab " PACKAGE_VERSION) < 0;
		if (option == 's')
			call.socket = optarg;
		else if (option == 'n')
			call.node = optarg;
		else if (!set_server_option(&call, option, &error))
			return complain(EXIT_USAGE, &error);
	}
	if (optind >= argc)
		return show_help(stderr, EXIT_USAGE);
	call.command = argv[optind++];
	call.arguments = argv + optind;

	const char *problem = misuse(&call);

	if (problem) {
		error_set(&error, "%s: %s", call.command, problem);
		return complain(EXIT_USAGE, &error);
	}
	if (!strcmp(call.command, "serve"))
		return serve(&call);
	await_server(call.socket);
	return call.node ? execute(&call) : send_command(&call);
}
