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
 * A shared document also changes by state_merge(), which takes the news at once, as a record does.
 *
 * A file that cannot be read, or is from a later release, stops state_open(). Nothing in a damaged
 * file is acted on, and it is copied to NAME.damaged before it is replaced.
 */
#pragma once

#include "sm/state/contents.h"

/* Both come from the loop. */
struct state_hooks {
	/* A document has a new value in force. */
	void (*changed)(void *context, const struct state_document *document);
	/* A save has ended, well or badly, or is taking too long. */
	void (*saved)(void *context, const struct state_document *document);
	void *context;
};

/* Reads every file and writes none. NULL if one is unreadable or of a later version. */
struct state *state_open(struct env *env, const struct state_document *const *documents,
			 struct error *error);

/* Must come before any change. Damaged files that need no decision are now replaced. */
void state_start(struct state *state, const struct state_hooks *hooks);

/* For a clean stop, once the loop has ended: makes a last, blocking try at what is unsaved. */
void state_flush(struct state *state);
void state_close(struct state *state);

/* The value in force. It lasts until the document's next 'changed'. */
void *state_value(const struct state *state, const struct state_document *document);

/* The value of one section, to be destroyed. */
void *state_read_section(const struct state *state, const struct state_document *document,
			 uint32_t section);

/* 'failure' is NULL if the value is now in force. */
typedef void state_done_fn(void *context, const char *failure);

/*
 * Takes over the value of one section, or of the whole document for 0, and calls back later. A
 * document has one proposal at a time. If it is undecided, this is the decision. 'asked' is as for
 * ledger_edit().
 */
void state_propose(struct state *state, const struct state_document *document, uint32_t section,
		   void *value, const char *asked, state_done_fn *done);

/* Takes the value over, which may be the one in force, changed in place. Not while undecided. */
void state_record(struct state *state, const struct state_document *document, void *value);

/* NULL for a local document. It lasts until the document's next 'changed'. */
const struct ledger *state_ledger(const struct state *state, const struct state_document *document);

/*
 * Takes in another manager's ledger, as for ledger_merge(). Any news decides an undecided document.
 * Not during a proposal. False, with nothing changed, if the outcome cannot be understood.
 */
bool state_merge(struct state *state, const struct ledger *theirs, bool is_whole);

/* Whether the files of all shared documents hold what is in force. */
bool state_is_stored(const struct state *state);

/* When to stop waiting for what was recorded to be stored; 0 if there is nothing to wait for. */
usec_t state_usable_at(const struct state *state, const struct state_document *document);

/* Why its saves fail; NULL if the last one worked. */
const char *state_save_failure(const struct state *state, const struct state_document *document);

/* What was wrong with its file at the start, and what follows; NULL if nothing, or if decided. */
const char *state_damage(const struct state *state, const struct state_document *document);

/* Whether its file is damaged, and waits for an operator. */
bool state_is_undecided(const struct state *state, const struct state_document *document);

/* Reads a document's file again. Unless it is now whole, the value is NULL. */
struct contents state_read_again(struct state *state, const struct state_document *document);

/* Takes over what state_read_again() gave, and puts it in force. */
void state_restore(struct state *state, const struct state_document *document,
		   struct contents contents);
