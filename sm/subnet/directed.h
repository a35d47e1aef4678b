/*
 * A directed route to every present node. The routes form a tree: each switch remembers the
 * neighbour's port by which SMPs enter it, and an adapter port is one hop beyond its switch.
 */
#pragma once

#include "mad/wire.h"
#include "util/vec.h"

struct manager;

/* The route to the agent that answers for a port. False if there is none. */
bool reach_path(struct manager *m, uint32_t port, struct dr_path *path);

/* The route to whatever is at the far end of a port's cable. */
bool reach_path_beyond(struct manager *m, uint32_t port, struct dr_path *path);

bool reach_possible(struct manager *m, uint32_t port);

/* Gives every switch a shortest route. Appends the present switches that have none. */
void reach_rebuild(struct manager *m, index_vec *cut_off);

/* SMPs to a port are being lost: sends them by other links, where there are any. */
void reach_detour(struct manager *m, uint32_t port);

/* The end port that sent a directed-route SMP, or the last that we know on its way; or NONE. */
uint32_t reach_sender(struct manager *m, const struct umad_smp *smp);

/* The port by which SMPs leave the hop before this port's node; NONE if that node is ours. */
uint32_t reach_way_in(struct manager *m, uint32_t port);
