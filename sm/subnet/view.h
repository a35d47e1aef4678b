/*
 * The latest verified routes, and a copy of the fabric that they are right for. They are whole and
 * agree with each other even while a fault is being repaired. Indices are those of the live
 * fabric, which may have grown since. The pointers last until the next 'published', and 'tables'
 * only until 'routed'; a job must work on its own copy. A node may have a new description since:
 * names come from the live fabric. Only the round writes this.
 */
#pragma once

#include "routing/plan.h"

struct view {
	const struct fabric *fabric; /* NULL until the first plan, and whenever we are not master */
	const struct tables *tables;
	const struct plan *plan; /* NULL too while the view is one that was inherited */
};
