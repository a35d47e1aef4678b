/* ibsmd: the subnet manager and subnet administrator. */
#include <sodium.h>
#include <stdio.h>

#include "cli/names.h"
#include "qos/advice.h"
#include "sm/daemon/check.h"
#include "sm/daemon/daemon.h"
#include "util/log.h"

static void print_warnings(const char *path, const struct config *config)
{
	advice_vec advice = qos_advice(config->qos);

	vec_foreach(warning, &advice)
		fprintf(stderr, "%s: warning: %s\n", path, warning->text);
	vec_free(&advice);
}

/* A file is checked against stored state only on request: it may be meant for another host. */
static int check(struct loop *loop, const struct options *options)
{
	const struct config_source *source = &options->source;
	struct error error;
	struct config *config = config_load(source, &error);
	struct buffer damage = { 0 };
	struct names names = { 0 };
	bool good = config &&
		    (!config->node_name_map || names_load(&names, config->node_name_map, &error) ||
		     error_prefix(&error, "%s: node_name_map: ", source->path));

	if (good && options->state_dir_given)
		good = check_against_state(&loop->env, config, source->path, &damage, &error) ==
		       CHECK_PASSED;
	fputs(buffer_text(&damage), stderr);
	buffer_free(&damage);
	if (good) {
		print_warnings(source->path, config);
		vec_foreach(warning, &names.warnings)
			fprintf(stderr, "warning: %s\n", *warning);
		printf("%s: %s\n", source->path,
		       config->from_file ? "valid" : "absent, so the defaults apply");
	} else {
		fprintf(stderr, "%s\n", error.text);
	}
	names_free(&names);
	config_free(config);
	return good ? EXIT_SUCCESS : EXIT_USAGE;
}

int main(int argc, char **argv)
{
	struct options options;
	struct error error;

	options_parse(&options, argc, argv);
	if (sodium_init() < 0) {
		log_write(LOG_ERR, "cannot initialise libsodium");
		return EXIT_FAILURE;
	}

	struct loop *loop = loop_create(options.state_dir, &error);

	if (!loop) {
		log_write(LOG_ERR, error.text);
		return EXIT_FAILURE;
	}

	int exit_status = options.check ? check(loop, &options) : daemon_run(loop, &options);

	loop_destroy(loop);
	return exit_status;
}
