/*
 * Changes to what is in force: reloads, drains, run-time partitions, and decisions on damaged
 * files. Each is validated, then stored, then applied, and one is under way at a time, so that each
 * is judged against the outcome of the last.
 */
#pragma once

#include "sm/sm.h"
#include "sm/state/state.h"

struct manager;

/* What is to happen once the disk has answered. Each part may be left empty. */
struct change {
	struct config *config; /* to put in force */
	struct names *names;   /* likewise */
	struct error note;     /* to log */
};

enum change_phase {
	CHANGE_NONE,
	CHANGE_PROPOSED, /* it is dropped if the save fails */
	CHANGE_RECORDED, /* it is applied even if a save fails or hangs */
};

struct changes {
	enum change_phase phase;
	struct change under_way;
	struct change next_reload; /* which came meanwhile; its configuration is the file's alone */
	struct timer deadline;	   /* for CHANGE_RECORDED */
	struct timer next_turn;
};

/* Opens the stored state, and completes the first configuration with it. */
bool changes_init(struct manager *m, struct error *error);
void changes_free(struct manager *m);

/* False if a change is under way, or if the document's file is damaged and waits for a decision. */
bool changes_may_edit(struct manager *m, const struct state_document *document,
		      struct error *error);

/* Each takes over all that it is given. The first stores a new value of one document. */
void changes_propose(struct manager *m, struct change change, const struct state_document *document,
		     void *value);

/* Stores what a new configuration implies. If that is nothing, it is applied at once. */
void changes_record(struct manager *m, struct change change);

/* Stores what the configuration in force implies, without waiting for the disk. */
void changes_record_current(struct manager *m);

void change_free(struct change *change);
