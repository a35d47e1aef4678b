/*
 * What no manager could have prevented. A few faults hide from it where an SMP will arrive, or
 * what a switch forwards. Each marks the nodes or cables that it touches, and a violation is
 * excused only if it is of a kind that the fault explains, at a place that is marked.
 */
#pragma once

#include "tests/sm/random/regain.h"

enum cause {
	CAUSE_NONE,
	CAUSE_TWINS,	      /* two nodes had one GUID */
	CAUSE_DEAF_SWITCH,    /* a switch went on forwarding, but could not be managed */
	CAUSE_STUCK_TREES,    /* excuses only a credit loop through that switch */
	CAUSE_KEPT_ROUTE,     /* likewise, through a route kept for a LID that is out of sight */
	CAUSE_UNHEARD_SWAP,   /* two cables changed places while no trap could arrive */
	CAUSE_UNSHARED_LEASE, /* a port lost its LID, and its lease had not reached the master */
	CAUSE_COUNT
};

/* What may be excused: a kind of violation, or this. */
enum {
	LID_CHANGED = LAB_VIOLATION_KINDS,
	OFFENCE_COUNT
};

/* Counts of runs. */
struct excuse_tally {
	uint64_t by_kind[CAUSE_COUNT][OFFENCE_COUNT];
	uint64_t with_violation, with_credit_loop, with_lid_change, with_regained_key;
};

/* It becomes the lab's watcher, and passes what it sees on to 'regain'. */
struct excuses *excuses_create(struct testbed *bed, struct regain *regain, bool verbose);

/* Adds the run to the tally. */
void excuses_destroy(struct excuses *excuses, struct excuse_tally *tally);
void excuses_print(const struct excuse_tally *tally);

void excuses_mark_node(struct excuses *excuses, uint32_t node, enum cause cause);
void excuses_mark_cable(struct excuses *excuses, uint32_t port, enum cause cause);

/* From now on no mark excuses a violation. */
void excuses_end(struct excuses *excuses);

/* Notes each port's LID, and later checks that it has it still. */
void excuses_note_lids(struct excuses *excuses);
bool excuses_check_lids(struct excuses *excuses, struct error *error);
