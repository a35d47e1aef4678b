/* Has a running daemon carry out a command, and prints its answer. */
#pragma once

#include <stdio.h>

#include "cli/syntax.h"

struct remote {
	const char *socket_path;
	bool json;
	FILE *out;
	bool has_answered; /* something was printed */
};

/* 'request' is the parsed form of the words. */
bool remote_run(struct remote *remote, const struct request *request, const char *const *words,
		size_t count, struct error *error);
