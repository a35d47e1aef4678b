/* What the tests of the configuration and of the policy compilers share. */
#pragma once

#include "config/config.h"
#include "tests/support/unit.h"

static inline struct config *parsed(const char *text)
{
	struct error error;
	struct config *config = config_parse(text, "t.conf", &error);

	if (!config) {
		fail_msg("%s", error.text);
		abort();
	}
	return config;
}

static inline void assert_mentions(const char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("\"%s\" does not contain \"%s\"", text, part);
}
