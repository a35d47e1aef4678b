/* The routes to one LID, which are part of the load. */
#pragma once

#include "routing/search/load.h"

struct share {
	struct load *load;
	uint32_t lid;
	uint32_t *routes;   /* by channel */
	uint32_t *arriving; /* by vertex: those that come to it from other switches */
	uint32_t *waiting;  /* by vertex, while they are followed */
	index_vec channels; /* any whose count is not 0, and maybe others */
	uint32_t *queue;
};

void share_init(struct share *share, struct load *load);
void share_free(struct share *share);

/* Follows the routes to a LID, in place of the last one's. There are none unless it is a server's.
 */
void share_find(struct share *share, uint32_t lid);

/* Any of the LID's entries may have changed. Brings the share and the load up to date. */
void share_refresh(struct share *share);

/* The same for one entry: call it with -1 before the change, and 1 after. No route may loop. */
void share_move(struct share *share, uint32_t vertex, int sign);
