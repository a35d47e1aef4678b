/*
 * How far ports' error counters have risen lately. Time is cut into windows of half an hour, and
 * rises count in theirs and the next. A line of the file is a node's GUID, a port, its state of
 * repair, a window, and for each counter its rise in that, in the one before, and its last date.
 */
#pragma once

#include "fabric/place.h"
#include "sm/state/state.h"

enum {
	ERROR_KINDS = 7
};

enum repair_state {
	REPAIR_NONE,
	REPAIR_REPLUGGED, /* its link has gone down and come back */
	REPAIR_HOLDS,	  /* and a reading has since found no error */
};

struct error_record {
	uint64_t node_guid;
	uint8_t number;
	enum repair_state repair;
	uint64_t window;
	struct error_tally {
		uint64_t recent, earlier;
		usec_t last_date;
	} tallies[ERROR_KINDS];
};

extern const struct state_document errors_document;

struct error_log *error_log_of(const struct state *state);

/* NULL if the port has had no errors. */
struct error_record *error_log_find(const struct error_log *log, const struct fabric *fabric,
				    uint32_t port);

/* 'rises' has one for each kind. */
void error_log_add(struct error_log *log, const struct fabric *fabric, uint32_t port,
		   const uint64_t *rises, usec_t date);

uint64_t error_record_count(const struct error_record *record, unsigned kind, usec_t date);

/* A copy without what no longer counts, and without these ports. */
struct error_log *error_log_prune(const struct error_log *log, usec_t date,
				  const struct fabric *fabric, const index_vec *ports);
