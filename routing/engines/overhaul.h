/*
 * Repair on a large scale. Searching for routes one LID at a time costs a hundred times as much as
 * routing a tree afresh. So where much has changed, the tree is routed afresh, and every installed
 * route that is as good is then put back.
 */
#pragma once

#include "routing/engines/draft.h"

/* For a draft that is being repaired. What has been mended so far is replaced. */
void overhaul_routes(struct draft *draft);
