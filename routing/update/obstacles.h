/*
 * Chooses the entries to blank when old turns keep new ones out. An obstacle is a turn that an old
 * entry takes, or would take into a new one, and that does not fit beside the final turns and the
 * obstacles that carry more.
 */
#pragma once

#include "routing/update/transition.h"

enum obstacle_class {
	OBSTACLES_BROKEN,	 /* every entry whose route does not work, in the way or not */
	OBSTACLES_WITHOUT_HOSTS, /* those in the way that carry nothing between hosts */
	OBSTACLES_LIGHTEST,	 /* also those of the turns that carry least */
	OBSTACLES_ALL,		 /* after which nothing is in the way */
};

/* Blanks them in this stage, and updates the present turns. Returns the routes that it pauses. */
uint64_t obstacles_blank(struct transition *transition, enum obstacle_class class, uint32_t stage);
