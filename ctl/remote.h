/* Has a running daemon carry out a command, and prints its answer. */
#pragma once

#include "cli/syntax.h"

/* 'request' is the parsed form of the words. 'answered' says whether anything was printed. */
bool remote_run(const char *socket_path, bool json, const struct request *request,
		const char *const *words, size_t count, bool *answered, struct error *error);
