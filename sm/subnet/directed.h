/*
 * A directed route to every present node. The routes form a tree: each switch remembers the
 * neighbour's port by which SMPs come to it, and an adapter's port is one hop beyond its switch.
 */
#pragma once

#include "sm/subnet/core.h"

struct directed *directed_create(const struct core *core);
void directed_destroy(struct directed *directed);

/* Indices are void. */
void directed_clear(struct directed *directed);

/* The route to the agent that answers for a port. False if there is none. */
bool directed_path(const struct directed *directed, uint32_t port, struct dr_path *path);

/* The route to whatever is at the far end of a port's cable. */
bool directed_path_beyond(const struct directed *directed, uint32_t port, struct dr_path *path);

/* The port by which SMPs leave the hop before this port's node; NONE if that node is ours. */
uint32_t directed_last_hop(const struct directed *directed, uint32_t port);

/* The end port that sent a directed-route SMP, or the last that we know on its way; or NONE. */
uint32_t directed_sender(const struct directed *directed, const struct umad_smp *smp);

/* The rest is for sm/discovery/ alone. */

/* 'out' is NONE for a switch that has left. */
void directed_set_last_hop(struct directed *directed, uint32_t node, uint32_t out);

/* Gives every switch a shortest route. Appends the present switches that have none. */
void directed_rebuild(struct directed *directed, index_vec *cut_off);

/* SMPs to a port are being lost: sends them by other links, where there are any. */
void directed_detour(struct directed *directed, uint32_t port);
