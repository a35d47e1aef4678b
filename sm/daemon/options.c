#include "sm/daemon/options.h"

#include <getopt.h>
#include <stdio.h>

#define DEFAULT_CONFIG SYSCONFDIR "/ibsmd/ibsmd.conf"
#define DEFAULT_STATE_DIR LOCALSTATEDIR "/lib/ibsmd"

enum {
	OPTION_STATE_DIR = 256,
	OPTION_SOCKET,
	OPTION_CHECK,
	OPTION_VERSION,
};

static const struct option long_options[] = {
	{ "config", required_argument, NULL, 'F' },
	{ "once", no_argument, NULL, 'o' },
	{ "guid", required_argument, NULL, 'g' },
	{ "priority", required_argument, NULL, 'p' },
	{ "routing", required_argument, NULL, 'R' },
	{ "lmc", required_argument, NULL, 'l' },
	{ "state-dir", required_argument, NULL, OPTION_STATE_DIR },
	{ "socket", required_argument, NULL, OPTION_SOCKET },
	{ "check", no_argument, NULL, OPTION_CHECK },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, OPTION_VERSION },
	{ 0 },
};

static const char usage[] =
	"usage: ibsmd [OPTION]...\n"
	"Manages an InfiniBand subnet, in the foreground.\n"
	"\n"
	"  -F, --config FILE     read FILE, not " DEFAULT_CONFIG "\n"
	"  -g, --guid PORT       use this port: a port GUID, mlx5_0 or mlx5_0:1\n"
	"  -p, --priority N      priority in the election of the master, 0 to 15\n"
	"  -R, --routing ENGINE  " ENGINE_CHOICES "\n"
	"  -l, --lmc N           give each adapter port 2^N LIDs\n"
	"  -o, --once            bring the subnet up, then exit\n"
	"      --state-dir DIR   keep state in DIR, not " DEFAULT_STATE_DIR "\n"
	"      --socket PATH     listen for ibsmctl on PATH\n"
	"      --check           check the configuration, then exit\n"
	"  -h, --help            show this text\n"
	"      --version         show the version\n";

static _Noreturn void refuse(void)
{
	fputs("Try 'ibsmd --help'.\n", stderr);
	exit(EXIT_USAGE);
}

/* A flag that is given again replaces its earlier value. */
static void override(struct options *options, const char *section, const char *key)
{
	size_t at = 0;

	while (at < options->source.override_count && strcmp(options->overrides[at].key, key) != 0)
		at++;
	assert(at < MAX_OVERRIDES);
	options->overrides[at] = (struct config_override){ section, key, optarg };
	options->source.override_count = MAX(options->source.override_count, at + 1);
}

static void take_option(struct options *options, int option)
{
	switch (option) {
	case 'F':
		options->source.path = optarg;
		options->source.optional = false;
		break;
	case 'g':
		override(options, "manager", "port");
		break;
	case 'p':
		override(options, "manager", "priority");
		break;
	case 'R':
		override(options, "routing", "engine");
		break;
	case 'l':
		override(options, "subnet", "lmc");
		break;
	case 'o':
		options->once = true;
		break;
	case OPTION_STATE_DIR:
		options->state_dir = optarg;
		options->state_dir_given = true;
		break;
	case OPTION_SOCKET:
		options->socket = optarg;
		break;
	case OPTION_CHECK:
		options->check = true;
		break;
	case 'h':
		fputs(usage, stdout);
		exit(EXIT_SUCCESS);
	case OPTION_VERSION:
		puts("ibsmd " PACKAGE_VERSION);
		exit(EXIT_SUCCESS);
	default:
		refuse();
	}
}

void options_parse(struct options *options, int argc, char **argv)
{
	*options = (struct options){
		.source = { .path = DEFAULT_CONFIG,
			    .optional = true,
			    .overrides = options->overrides },
		.state_dir = DEFAULT_STATE_DIR,
	};
	for (int option;
	     (option = getopt_long(argc, argv, "F:g:p:R:l:oh", long_options, NULL)) >= 0;)
		take_option(options, option);
	if (optind < argc) {
		fprintf(stderr,
			"ibsmd: unexpected argument '%s'; name a configuration file with "
			"--config\n",
			argv[optind]);
		refuse();
	}
}
