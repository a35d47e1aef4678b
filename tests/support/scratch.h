/* A scratch folder, as the working directory of a group of tests. */
#pragma once

#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/support/config_fixture.h"
#include "util/file.h"

static inline int scratch_enter(void **state)
{
	*state = xasprintf("%s/ibsm.XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
	return !mkdtemp(*state) || chdir(*state);
}

static inline int scratch_remove(const char *path, UNUSED const struct stat *status,
				 UNUSED int type, UNUSED struct FTW *walk)
{
	return remove(path);
}

static inline int scratch_leave(void **state)
{
	int failed = nftw(*state, scratch_remove, 4, FTW_DEPTH | FTW_PHYS);

	free(*state);
	return failed;
}

static inline void write_file(const char *name, const char *text)
{
	assert_int_equal(file_replace(name, text, strlen(text)), 0);
}
