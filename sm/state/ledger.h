/*
 * A shared document as its lines, with enough of their history to merge any two copies.
 *
 * Each addition or removal of a line has a stamp: a random number for the run of the manager that
 * made it, and a count. A ledger also has the highest count that it has seen from each such origin.
 * So where two copies differ, each can tell whether the other's line is news, or one that it has
 * itself replaced. If both are news, both are kept until they are settled. (This is an
 * observed-remove map of multi-value registers, after Almeida, Shoker and Baquero, "Delta state
 * replicated data types".)
 *
 * It has one form, for the disk and for the wire:
 *
 *	seen 9c1f0a44d2b07e31 18
 *	+ 9c1f0a44d2b07e31 17 1798718400000000 the line		origin, count and date
 *	-! 9c1f0a44d2b07e31 18 1798718460000000 another		removed, and disputed
 *
 * A ledger never changes. Each function that would change one returns another.
 */
#pragma once

#include "sm/state/document.h"
#include "util/vec.h"

struct stamp {
	uint64_t origin;
	uint64_t count;
};

/* The latest stamp of each origin, in the order of origins. */
typedef VEC(struct stamp) stamp_vec;

/* Adds what 'other' has seen. */
void stamps_join(stamp_vec *seen, const stamp_vec *other);
bool stamps_cover_all(const stamp_vec *seen, const stamp_vec *other);

struct ledger_entry {
	char *line;
	struct span key; /* within the line */
	struct stamp stamp;
	usec_t date;
	bool removed;
	bool disputed; /* this is the outcome of a conflict, which no operator has seen to yet */
};

struct ledger {
	const struct state_document *document;
	stamp_vec seen;
	VEC(struct ledger_entry) entries; /* by key, then by stamp */
	bool has_gaps; /* its last merge dropped a line, and has no removal to show for it */
};

/* Who makes a change, and when. Each stamp that is used advances it. */
struct author {
	struct stamp last;
	usec_t date;
};

struct ledger *ledger_create(const struct state_document *document);
struct ledger *ledger_copy(const struct ledger *ledger);
void ledger_free(struct ledger *ledger);

/* Cuts the text up. NULL if it is not a ledger; 'number' is then that of the line to blame. */
struct ledger *ledger_parse(const struct state_document *document, char *text, unsigned *number);

/* With 'known', leaves out each key of which that has seen all. */
void ledger_format(const struct ledger *ledger, const stamp_vec *known, struct buffer *text);

/* What its lines make, oldest first. NULL if the document refuses one. */
void *ledger_value(const struct ledger *ledger);

/* The same, of the lines that were removed at this date or later. */
void *ledger_removed_value(const struct ledger *ledger, usec_t since);

/*
 * One that gives this value; NULL if this one does. The keys of the lines in 'asked', which may be
 * NULL, are stamped even if they stay as they are, since another manager may have changed them.
 */
struct ledger *ledger_edit(const struct ledger *ledger, const void *value, const char *asked,
			   struct author *author);

/* The index after the last entry that has the same key as this one. */
uint32_t ledger_end_of_key(const struct ledger *ledger, uint32_t index);

/* A disputed one among this entry and the rest of its key, or NULL. */
const struct ledger_entry *ledger_find_dispute(const struct ledger *ledger, uint32_t index);

/* For merge.c. */

int span_compare(struct span a, struct span b);
bool stamps_cover(const stamp_vec *seen, struct stamp stamp);

/* Each copies the line, which must not come before the last one's key. */
void ledger_append(struct ledger *ledger, const struct ledger_entry *entry);
void ledger_append_stamped(struct ledger *ledger, struct ledger_entry entry, struct author *author);

/* Removals are remembered only so far back. Those that are due to be forgotten are before this. */
usec_t ledger_horizon(const struct ledger *ledger);
bool ledger_is_forgettable(const struct ledger_entry *entry, usec_t horizon);
