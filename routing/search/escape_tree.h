/*
 * The escape tree: a spanning tree, all of whose turns are allowed. It is the route of last resort,
 * as the escape paths are in Nue, and multicast follows it. It is given as each vertex's channel
 * toward the root.
 *
 * The routes to the root's own LID are such a tree, so a manager that starts with nothing but the
 * tables on the switches finds the escape tree again.
 */
#pragma once

#include "routing/search/cdg.h"

/* The LID of a switch itself, or 0. */
uint32_t escape_tree_lid(const struct graph *graph, uint32_t root);

/*
 * A vertex whose routes, as far as they still work, make a tree that adds no cycle to 'taken'; or
 * NONE. It tries 'likely' first.
 */
uint32_t escape_tree_find_root(const struct tables *tables, const struct turns *taken,
			       uint32_t likely);

/*
 * Grows an escape tree from what is left of the routes to 'root', or from nothing if 'tables' is
 * NULL. Resets a growing CDG to its turns and to as many of 'taken' as fit with them.
 */
void escape_tree_build(struct cdg *cdg, const struct tables *tables, const struct turns *taken,
		       uint32_t root, uint32_t *parent);

/* Adds the turns of a spanning tree, in both directions. */
void escape_tree_turns(const uint32_t *parent, struct turns *turns);
