/* What is wrong with a link, judged from its counters and from what its two ports report. */
#pragma once

#include "fabric/place.h"
#include "sm/health/counters.h"

enum severity {
	SEVERITY_INFO,
	SEVERITY_WARNING,
	SEVERITY_CRITICAL,
	SEVERITY_COUNT
};

/* Of two findings that are equally severe, the earlier kind matters more. */
enum problem {
	PROBLEM_SWITCH_LOST,
	PROBLEM_SYMBOL_ERRORS,
	PROBLEM_RECOVERIES,
	PROBLEM_RECEIVE_ERRORS,
	PROBLEM_INTEGRITY_ERRORS,
	PROBLEM_OVERRUNS,
	PROBLEM_HELD_OUT,
	PROBLEM_LINK_DOWNS,
	PROBLEM_DOWN,
	PROBLEM_REPLACED,
	PROBLEM_NOT_ACTIVE,
	PROBLEM_WIDTH,
	PROBLEM_SPEED,
	PROBLEM_MTU,
	PROBLEM_DISCARDS,
	PROBLEM_MISCABLED,
	PROBLEM_MISSING,
	PROBLEM_SLOWER,
	PROBLEM_UNEXPECTED,
	PROBLEM_HOST_DOWN,
	PROBLEM_CONGESTION,
	PROBLEM_OLD_ERRORS,
	PROBLEM_NO_COUNTERS,
	PROBLEM_COUNT
};

/* A port, described so that it need not be in the fabric. */
struct finding {
	enum problem problem;
	enum severity severity;
	uint64_t amount;       /* greater is worse, within one problem; 0 if there is no measure */
	struct place port;     /* where it was seen */
	struct place peer;     /* the other end of the cable */
	struct place expected; /* for PROBLEM_MISCABLED: where the cable should lead */
	struct label detail;
	usec_t last_error; /* a date, or 0 */
	bool has_stopped;  /* since the link was last plugged in */
};

enum {
	MAX_FINDINGS = 2000
};

/* All are counted, and the worst MAX_FINDINGS kept. Zeroed, it is empty. */
struct findings {
	VEC(struct finding) list;
	uint32_t counts[PROBLEM_COUNT][SEVERITY_COUNT];
};

const char *severity_name(enum severity severity);
const char *problem_name(enum problem problem);

/* How bad it is that an error counter has risen so far in an hour; SEVERITY_COUNT if not at all. */
enum severity severity_of_rise(enum counter counter, uint64_t rise);

struct finding *findings_add_at(struct findings *findings, struct place port, struct place peer,
				enum problem problem, enum severity severity);

/* Appends a finding about the link that a port has, or last had. */
struct finding *findings_add(struct findings *findings, const struct fabric *fabric, uint32_t port,
			     enum problem problem, enum severity severity);

/* Appends what is wrong at one port. A fault of the link as a whole shows at one end only. */
void findings_check_port(const struct sm *sm, const struct counters *counters, uint32_t port,
			 struct findings *findings);

/* Puts the worst first, and cuts the list to its limit. */
void findings_sort(struct findings *findings);

uint32_t findings_count(const struct findings *findings, enum severity severity);
