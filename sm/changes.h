/*
 * Changes to what is in force: reloads, drains, run-time partitions, and decisions on damaged
 * files. Each is validated, then stored, then applied, and one is under way at a time, so that each
 * is judged against the outcome of the last.
 *
 *	phase		on					goes to
 *	NONE		changes_propose()			PROPOSED
 *	NONE		changes_record()			RECORDED
 *	PROPOSED	the save fails				NONE
 *	PROPOSED	the save works				SHARING
 *	SHARING		the managers in step have stored it	NONE; it is applied
 *	RECORDED	the saves end, or take too long		NONE; it is applied
 */
#pragma once

#include "sm/parts.h"
#include "sm/state/state.h"

/* What is to happen once the disk has answered. Each part may be left empty. */
struct change {
	struct config *config; /* to put in force */
	struct names *names;   /* likewise */
	bool recomposes;       /* the run-time partitions have changed */
	unsigned pkey;	       /* only this one has, and the value is that of its section */
	bool ends_doubts;
	struct error note;	     /* to log */
	struct buffer before, after; /* lines, of which those that differ are logged */
	struct label author;
};

void change_free(struct change *change);

/* A stored document has a new value in force. */
typedef void document_changed_fn(struct sm *sm, const struct state_document *document);

/* Starts the stored state, and records what the first configuration implies. */
struct changes *changes_create(struct sm *sm, document_changed_fn *document_changed);
void changes_destroy(struct changes *changes);

/* False if a change is under way, or if the document's file is damaged and waits for a decision. */
bool changes_may_store(const struct changes *changes, const struct state_document *document,
		       struct error *error);

/* Each takes over all that it is given. The first stores a new value, as state_propose() does. */
void changes_propose(struct changes *changes, struct change change,
		     const struct state_document *document, void *value, const char *asked);

/* Stores what a new configuration implies. If that is nothing, it is applied at once. */
void changes_record(struct changes *changes, struct change change);

/* Hands it to 'begin' when the change under way has ended. It replaces any that was waiting. */
void changes_queue(struct changes *changes, struct change change,
		   void (*begin)(struct sm *sm, struct change change));

/* Stores what the configuration in force implies in our role, without waiting for the disk. */
void changes_record_current(struct changes *changes);

/* Whether a document must be left alone, because a new value of it is being saved. */
bool changes_is_proposing(const struct changes *changes);

/* Ends a change that the other managers now have. */
void changes_review(struct changes *changes);
