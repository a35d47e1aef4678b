/* Figures for the operator. Nothing in the manager acts on them. */
#pragma once

#include "util/base.h"

struct sm_stats {
	uint64_t convergences;
	uint64_t traps;
	uint64_t lft_writes, mft_writes;
	uint64_t routes_moved;
	uint64_t routes_paused; /* between hosts */
	uint64_t plan_failures;
	uint32_t drains_in_use; /* when routes were last written */
	uint64_t switch_names;	/* that were new when they were read */
	usec_t started_at;	/* by env_now() */
	usec_t converged_at;
	usec_t last_convergence_time; /* how long it took */
	usec_t last_plan_time;
};
