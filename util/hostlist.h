/* Lists of host names as Slurm writes them: "gpu[001-064,070],login1". */
#pragma once

#include "util/buffer.h"
#include "util/text.h"
#include "util/vec.h"

enum {
	MAX_LISTED_HOSTS = 65536,
	MAX_HOST_NAME = 64,
};

typedef VEC(struct label) label_vec;

/* Appends each name, in the order given. A name may have several brackets. */
bool hostlist_expand(const char *list, label_vec *names, struct error *error);

/* Sorts the names, and appends them with each run of numbers as a range. */
void hostlist_write(label_vec *names, struct buffer *out);
