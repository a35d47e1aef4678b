/*
 * On a tree, traffic to a server does best if it all comes down by one path. The detours that a job
 * has left would wear that away, so they are undone when the server is given to another job.
 */
#pragma once

#include "routing/engines/draft.h"

/* A LID of 0 is passed over. True if any route has moved. */
bool regroup_routes(struct draft *draft, const index_vec *lids);
