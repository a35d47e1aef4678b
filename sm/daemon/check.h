/* Whether a manager would take a configuration, found out without one. Nothing is written. */
#pragma once

#include "config/config.h"

enum check_result {
	CHECK_PASSED,
	CHECK_BAD_CONFIG,
	CHECK_BAD_STATE /* a stored file cannot be read */
};

/* 'config' is as the file at 'path' gives it. Unless NULL, 'damage' gets a line for each file. */
enum check_result check_against_state(struct env *env, const struct config *config,
				      const char *path, struct buffer *damage, struct error *error);
