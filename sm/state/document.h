/*
 * A kind of stored file: how its value becomes lines of text, and back.
 *
 * Unless it is local, a document is shared with the other managers, line by line. So each line must
 * stand alone, and be understood in any order. The rest of what sharing takes has defaults.
 */
#pragma once

#include "util/buffer.h"

/* Part of a line. */
struct span {
	const char *text;
	size_t length;
};

/* A line that one manager added or removed while the other did not know of it. */
struct novelty {
	const char *line;
	usec_t date;
	bool removed;
	bool is_ours;
	bool set_aside; /* for 'arbitrate' to set */
};

struct state_document {
	const char *name; /* of its file */
	unsigned version;

	/* The value starts as create() makes it. A line that is refused makes the file damaged. */
	void *(*create)(void);
	bool (*parse_line)(void *value, char *line);
	void (*format)(const void *value, struct buffer *body);
	void (*destroy)(void *value);

	/* Optional: turns a new value into the one that stands in for a damaged file. */
	void (*assume_worst)(void *value);
	/* Operators make it, so damage and disputes wait until one of them has decided. */
	bool needs_decision;
	const char *if_damaged; /* what follows, for the operator */

	bool is_local;
	/* Optional: version 1 of the file held bare lines, which this reads. */
	bool (*parse_first_version)(void *value, char *line);
	/* Optional: what a line is about, so that a new one replaces it. By default, all of it. */
	struct span (*key_of)(const char *line);
	/*
	 * Optional: which part of the document a line belongs to, or NONE for a line that
	 * parse_line() would refuse. A section can be read and changed without the rest.
	 */
	uint32_t (*section_of)(const char *line);
	/* With 'needs_decision': its lines give access, so one that is in dispute is dropped. */
	bool grants;
	/* Optional: sets aside lines that cannot stand beside what the other manager has done. */
	void (*arbitrate)(struct novelty *novelties, uint32_t count);
};

/* The first so many fields of a text, in which spaces or tabs part them. */
static inline struct span span_of_fields(const char *text, unsigned count)
{
	size_t length = strcspn(text, " \t");

	for (unsigned field = 1; field < count && text[length]; field++)
		length += 1 + strcspn(text + length + 1, " \t");
	return (struct span){ text, length };
}

/* Each serves as 'key_of'. */

static inline struct span span_of_first_field(const char *line)
{
	return span_of_fields(line, 1);
}

static inline struct span span_of_two_fields(const char *line)
{
	return span_of_fields(line, 2);
}
