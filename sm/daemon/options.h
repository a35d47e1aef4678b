/* ibsmd's command line. */
#pragma once

#include "config/config.h"

enum {
	/* One for each of -g, -p, -R and -l. */
	MAX_OVERRIDES = 4,
};

struct options {
	struct config_source source; /* its overrides are those below */
	struct config_override overrides[MAX_OVERRIDES];
	const char *state_dir;
	const char *socket;
	bool state_dir_given;
	bool once;
	bool check;
};

/* Exits after --help, --version or a mistake. Values are checked later, with the file's. */
void options_parse(struct options *options, int argc, char **argv);
