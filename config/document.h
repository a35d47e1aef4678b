/*
 * An INI file as sections and entries, each with its line. Comments begin with # or ;. A list goes
 * on over lines that are indented or that follow a comma.
 */
#pragma once

#include "util/vec.h"

struct entry {
	char *key; /* in lower case, with underscores for dashes */
	char *value;
	unsigned line;	/* 0 if it comes from the command line */
	bool continues; /* more of the value of the entry before */
};

/* "[partition storage]" has the kind "partition" and the name "storage". */
struct section {
	char *kind; /* in lower case */
	char *name; /* "" if it has none */
	unsigned line;
	VEC(struct entry) entries;
};

struct document {
	VEC(struct section) sections;
};

/* 'name' is for the error. Free the document whatever the outcome. */
bool document_parse(struct document *document, const char *text, const char *name,
		    struct error *error);

/* Replaces whatever the document says for this key. */
void document_override(struct document *document, const char *kind, const char *key,
		       const char *value);

void document_free(struct document *document);

/* Cuts the next item off a list, in place. Quotes keep an item whole. NULL when none is left. */
char *list_next_item(char **cursor);

/* Takes off the quotes round a whole value, in place. */
char *strip_quotes(char *text);
