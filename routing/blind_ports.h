/*
 * A blind port is one that may be forwarding to a switch which is not in the fabric as planned: one
 * that no longer answers, say. The turns beyond it are unknown, so the order of writes cannot tell
 * whether a route that passes through there closes a credit loop with a new one.
 *
 * No credit loop can pass through a switch that nothing is sent to. So the routes and trees that
 * are to leave a blind port are cut before any other write, unless old and new routes keep to one
 * Up* / Down* order. Routes to LIDs that are out of sight stay, since they may be in use; but those
 * over a trunk that is not yet Active cannot be, and are cut with the rest.
 */
#pragma once

#include "routing/model/graph.h"
#include "routing/plan.h"

/* Adds that to the schedule of a plan that is otherwise finished. */
void blind_ports_cut_first(struct plan *plan, const struct plan_request *request,
			   const struct graph *graph);
