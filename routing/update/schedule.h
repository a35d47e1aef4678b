/* Turns the difference between installed and planned tables into stages of block writes. */
#pragma once

#include "routing/plan.h"
#include "routing/search/cdg.h"

/*
 * Fills in the plan's stages, interim blocks and count of moved routes. 'taken' holds the turns of
 * its tables and multicast trees. The order never makes a forwarding loop, nor interrupts a route.
 * Returns false if old and new routes together might make a credit loop while it is written.
 */
bool schedule_writes(struct plan *plan, const struct tables *installed, const struct cdg *cdg,
		     const struct turns *taken);
