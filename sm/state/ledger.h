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
	char *line;	 /* ledgers that are made from one another share it */
	struct span key; /* within the line */
	uint32_t section;
	struct stamp stamp;
	usec_t date;
	bool removed;
	bool disputed; /* this is the outcome of a conflict, which no operator has seen to yet */
};

struct ledger {
	const struct state_document *document;
	stamp_vec seen;
	VEC(struct ledger_entry) entries; /* by key, then by stamp */
	bool has_gaps;	  /* its last merge dropped a line, and has no removal to show for it */
	bool is_additive; /* it differs from the one that it was made from only in keys with news */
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

/* The same for the value of one section; the others stay. */
struct ledger *ledger_edit_section(const struct ledger *ledger, uint32_t section, const void *value,
				   const char *asked, struct author *author);

/* One with the entries of that section alone. */
struct ledger *ledger_select(const struct ledger *ledger, uint32_t section);

/* The section that all entries belong to, or NONE. */
uint32_t ledger_only_section(const struct ledger *ledger);

/* One in which the keys of 'news' have replaced ours. Removals before the horizon are forgotten. */
struct ledger *ledger_overlay(const struct ledger *ledger, const struct ledger *news,
			      usec_t horizon);

/* The index after the last entry that has the same key as this one. */
uint32_t ledger_end_of_key(const struct ledger *ledger, uint32_t index);

/* For merge.c and ledger_edit.c. */

struct span ledger_key_of(const struct state_document *document, const char *line);
/* Of the entries of one key, an addition counts before a removal. */
const struct ledger_entry *ledger_outcome_at(const struct ledger *ledger, uint32_t first);

int span_compare(struct span a, struct span b);
bool stamps_cover(const stamp_vec *seen, struct stamp stamp);

/* An entry of another ledger, or one with a new line. It must not come before the last one's key.
 */
void ledger_append(struct ledger *ledger, const struct ledger_entry *entry);
void ledger_append_stamped(struct ledger *ledger, struct ledger_entry entry, struct author *author);

/* Removals are remembered only so far back. Those that are due to be forgotten are before this. */
usec_t ledger_horizon(const struct ledger *ledger);
bool ledger_is_forgettable(const struct ledger_entry *entry, usec_t horizon);
