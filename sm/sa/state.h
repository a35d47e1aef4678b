/* What the SA's own modules share. Each keeps the rest of its state to itself. */
#pragma once

#include "sm/sa/registry.h"
#include "sm/sa/routers.h"

enum {
	MAX_ATTRIBUTES = 20
};

struct sa {
	struct sm *sm;
	struct sm_observer observer;
	struct sa_stats stats;
	struct backlog *backlog;
	VEC(struct query *) spare_queries; /* for query.c */

	/* These name ports by GUID, and last as long as we are master. */
	struct registry registry;
	struct groups *groups;
	struct services *services;
	struct reports *reports;
	bool must_find_absentees; /* the subnet is being read afresh, and ports may have left */

	/* These name them by index. */
	struct joins *joins;
	struct bottlenecks *bottlenecks;
	struct router_ports routers;
	VEC(uint16_t) first_keys; /* see access_note_port() */

	struct log_limit refusals[MAX_ATTRIBUTES]; /* one for each, so that none hides another */
	struct log_limit floods, wrong_keys, unsupported, refused_aliases;
};
