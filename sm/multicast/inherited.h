/*
 * A multicast tree as another master left it: the switch ports that were found to forward an MLID,
 * in any order. Nothing says that they still form a tree, or ever did.
 */
#pragma once

#include "sm/multicast/trees.h"

/*
 * If what was found is one tree on working links, and reaches these members, lists its ports in
 * ascending order, so that it can stay as it is. It sorts 'found'.
 */
bool inherited_keep(const struct fabric *fabric, index_vec *found, const member_vec *members,
		    index_vec *ports);

/* Adds members that stand for the unknown ones, so that a new tree serves them all. */
void inherited_add_members(const struct fabric *fabric, const index_vec *found,
			   member_vec *members);

bool inherited_within_partition(const struct core *core, const index_vec *found, uint16_t pkey);
