/*
 * All that outlives the process: named, versioned documents, each in a file of its own. Files are
 * written by jobs, never on the loop, and a save that fails is tried again until it works.
 *
 * A document changes in one of two ways:
 *
 *	state_propose()	For what an operator asks. The new value is stored first, and comes into
 *			force only if that works.
 *	state_record()	For what the fabric cannot do without, such as LIDs. The value is taken at
 *			once, and whoever acts on it first waits until state_usable_at(). So it is
 *			stored before it is used, unless the disk fails or hangs.
 *
 * A file that cannot be read, or is from a later release, stops state_open(). Nothing in a damaged
 * file is acted on, and it is copied to NAME.damaged before it is replaced.
 *
 * To add a document, define a state_document in a new file, and list it in state.c.
 */
#pragma once

#include "util/env.h"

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
	/* Only an operator knows what it held, so a damaged file stays until one has decided. */
	bool needs_decision;
	const char *if_damaged; /* what follows, for the operator */
};

/* Both come from the loop. */
struct state_hooks {
	/* A document has a new value in force. */
	void (*changed)(void *context, const struct state_document *document);
	/* A save has ended, well or badly, or is taking too long. */
	void (*saved)(void *context, const struct state_document *document);
	void *context;
};

/* Every document, and then NULL. */
extern const struct state_document *const state_documents[];

/* Reads every file and writes none. NULL if one is unreadable or of a later version. */
struct state *state_open(struct env *env, struct error *error);

/* Must come before any change. Damaged files that need no decision are now replaced. */
void state_start(struct state *state, const struct state_hooks *hooks);

/* For a clean stop, once the loop has ended: makes a last, blocking try at what is unsaved. */
void state_flush(struct state *state);
void state_close(struct state *state);

/* The value in force. It lasts until the document's next 'changed'. */
void *state_value(const struct state *state, const struct state_document *document);

/* 'failure' is NULL if the value is now in force. */
typedef void state_done_fn(void *context, const char *failure);

/*
 * Takes the value over, and calls back later. A document has one proposal at a time. If it is
 * undecided, this is the decision.
 */
void state_propose(struct state *state, const struct state_document *document, void *value,
		   state_done_fn *done);

/* Takes the value over, which may be the one in force, changed in place. Not while undecided. */
void state_record(struct state *state, const struct state_document *document, void *value);

/* When to stop waiting for what was recorded to be stored; 0 if there is nothing to wait for. */
usec_t state_usable_at(const struct state *state, const struct state_document *document);

/* Why its saves fail; NULL if the last one worked. */
const char *state_save_failure(const struct state *state, const struct state_document *document);

/* What was wrong with its file at the start, and what follows; NULL if nothing, or if decided. */
const char *state_damage(const struct state *state, const struct state_document *document);

/* Whether its file is damaged, and waits for an operator. */
bool state_is_undecided(const struct state *state, const struct state_document *document);

/* Reads an undecided document's file again. Returns its value if it is now whole, or else NULL. */
void *state_read_again(const struct state *state, const struct state_document *document);

/* Takes over what state_read_again() gave, and puts it in force. */
void state_restore(struct state *state, const struct state_document *document, void *value);
