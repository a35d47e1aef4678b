/* The whole state of the SA, for its own modules only. */
#pragma once

#include "sm/multicast/mft_io.h"
#include "sm/multicast/trees.h"
#include "sm/sa/aliases.h"
#include "sm/sa/backlog.h"
#include "sm/sa/bottleneck.h"
#include "sm/sa/groups.h"
#include "sm/sa/registry.h"
#include "sm/sa/reports.h"
#include "sm/sa/services.h"

enum {
	MAX_ATTRIBUTES = 20
};

struct sa {
	struct sm *sm;
	struct sm_observer observer;
	struct sa_stats stats;
	struct backlog backlog;
	VEC(struct query *) spare_queries;

	/* These name ports by GUID, and last as long as we are master. */
	struct registry registry;
	struct groups groups;
	struct services services;
	struct reports reports;
	struct aliases aliases;
	bool must_find_absentees; /* the subnet is being read afresh, and ports may have left */

	/* These name them by index. */
	struct trees trees;
	struct mfts mfts;
	struct mft_io mft_io;
	struct bottlenecks bottlenecks;
	VEC(uint16_t) first_keys; /* see access_note_port() */

	struct log_limit refusals[MAX_ATTRIBUTES]; /* one for each, so that none hides another */
	struct log_limit floods, wrong_keys, unsupported;
};
