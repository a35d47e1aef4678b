/* What a document holds: its value, and the ledger of one that is shared. */
#pragma once

#include "sm/state/ledger.h"
#include "util/env.h"

struct contents {
	void *value;	       /* for a document with sections, NULL until it is asked for */
	struct ledger *ledger; /* NULL for a local document */
};

enum reading {
	READ_WHOLE,
	READ_UNTIDY, /* whole, but of an earlier version, or with supplements */
	READ_ABSENT,
	READ_DAMAGED,
	READ_REFUSED /* it cannot be read, or is from a later release */
};

/* Takes over a value that has no history. */
struct contents contents_of_value(const struct state_document *document, void *value,
				  struct author *author);
void contents_free(const struct state_document *document, struct contents *contents);

/* Fills in 'contents' if the file is whole, and 'error' if it is damaged or refused. */
enum reading contents_read(struct env *env, const struct state_document *document,
			   struct author *author, struct contents *contents, struct error *error);

/* Appends the body of its file. */
void contents_format(const struct state_document *document, const struct contents *contents,
		     struct buffer *body);
