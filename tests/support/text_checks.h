/* cmocka, and assertions about text that show the text when they fail. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>

#include "util/base.h"

#include <cmocka.h>

#define assert_has(text, part) check_text(text, part, true, __FILE__, __LINE__)
#define assert_lacks(text, part) check_text(text, part, false, __FILE__, __LINE__)

static inline void check_text(const char *text, const char *part, bool wanted, const char *file,
			      int line)
{
	if ((strstr(text, part) != NULL) == wanted)
		return;
	print_error("\"%s\" is %s:\n%.900s\n", part, wanted ? "not in" : "in", text);
	_fail(file, line);
}
