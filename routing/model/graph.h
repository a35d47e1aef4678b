/*
 * The fabric as routing sees it: switches as vertices, each direction of a trunk as a channel, and
 * where each LID is delivered. Vertices are in order of GUID, so that nothing computed from a graph
 * depends on the order of discovery.
 *
 * A "server" is an adapter or router port, other than one inside a switch. Only traffic between
 * servers counts for balance. A LID's "home" is the switch that delivers it. A "column" is the
 * entries of all switches for one LID. A channel's "slot" is its place among those of its switch.
 */
#pragma once

#include <stdatomic.h>

#include "routing/model/tables.h"

enum {
	NO_SLOT = 0xff,
	PREFETCH_ROWS = 8, /* how far to look ahead when going down the tables */
};

struct graph_channel {
	uint32_t from, to;
	uint32_t back;	/* the other direction */
	uint32_t rate;	/* in Mb/s; 0 if unknown */
	float slowness; /* the servers' mean rate, over this link's */
	uint8_t port;	/* its number on 'from' */
	uint8_t far_port;
	bool usable; /* neither excluded, nor a cable from a switch to itself */
	bool active;
};

struct vertex {
	uint32_t node;
	uint32_t row;		     /* in the tables */
	uint32_t first, end;	     /* its channels, in the order of their far ends */
	uint32_t servers;	     /* with those that are away */
	uint8_t slot[UINT8_MAX + 1]; /* by table entry: the channel, from 'first'; or NO_SLOT */
};

struct destination {
	uint32_t home;	/* the vertex that delivers it; NONE if its owner is unknown or gone */
	uint32_t owner; /* the end port */
	uint8_t port;	/* the entry at home */
	uint8_t offset; /* from the owner's base LID */
	bool attached;
	bool server;
};

struct graph {
	const struct fabric *fabric;
	unsigned threads;
	const atomic_bool *cancelled; /* or NULL */
	uint32_t vertex_count, channel_count, lid_count;
	uint32_t max_degree, max_offset, server_count;
	struct vertex *vertices;
	uint32_t *vertex_of_node; /* by node index; NONE but for present switches */
	struct graph_channel *channels;
	struct destination *destinations; /* by LID */
	index_vec lids;			  /* those with a home: by offset, home, then port */
	index_vec sources;		  /* vertices with servers */
};

void graph_build(struct graph *graph, const struct fabric *fabric, uint32_t lid_count,
		 unsigned threads);
void graph_free(struct graph *graph);

/* The vertex of the switch with this GUID, or NONE. */
uint32_t graph_find(const struct graph *graph, uint64_t guid);

/*
 * Searches outward from some vertices, over usable channels. Fills 'hops' (NONE where it does not
 * get to) and 'queue', nearest first. Returns how many it reached.
 */
uint32_t graph_search(const struct graph *graph, const uint32_t *starts, uint32_t start_count,
		      bool excluded_too, uint32_t *hops, uint32_t *queue);

/* Whether any entry of its switch names the channel. */
bool graph_channel_is_used(const struct graph *graph, const struct tables *tables, uint32_t c);
bool graph_has_active_channel(const struct graph *graph);

/* How many servers' routes to a LID come to a switch that is on no loop. 'upstream' is scratch. */
uint32_t graph_count_senders(const struct graph *graph, const struct tables *tables,
			     uint32_t vertex, uint32_t lid, index_vec *upstream);

/* Lists the servers' LIDs by offset, and then so that no part of the fabric comes first. */
void graph_shuffle_servers(const struct graph *graph, index_vec *lids);

/* The channel that a table entry names, or NONE. */
static inline uint32_t graph_channel(const struct graph *graph, uint32_t vertex, uint8_t entry)
{
	const struct vertex *v = &graph->vertices[vertex];

	return v->slot[entry] == NO_SLOT ? NONE : v->first + v->slot[entry];
}

static inline uint8_t *graph_row(const struct graph *graph, const struct tables *tables,
				 uint32_t vertex)
{
	return tables_row(tables, graph->vertices[vertex].row);
}

static inline void graph_set_entry(const struct graph *graph, struct tables *tables,
				   uint32_t vertex, uint32_t lid, uint8_t entry)
{
	tables_set(tables, graph->vertices[vertex].row, lid, entry);
}

/* Long work ends early once this is true, and leaves its tables unfinished. */
static inline bool graph_is_cancelled(const struct graph *graph)
{
	return graph->cancelled && *graph->cancelled;
}

/* The channel by which a switch sends a LID; NONE if it delivers or drops it. */
static inline uint32_t graph_next(const struct graph *graph, const struct tables *tables,
				  uint32_t vertex, uint32_t lid)
{
	return graph_channel(graph, vertex, graph_row(graph, tables, vertex)[lid]);
}

/* The fabric's index of the port that a channel leaves by. */
static inline uint32_t graph_port(const struct graph *graph, uint32_t channel)
{
	const struct graph_channel *c = &graph->channels[channel];

	return fabric_port(graph->fabric, graph->vertices[c->from].node, c->port);
}

static inline uint64_t graph_entry_count(const struct graph *graph)
{
	return (uint64_t)graph->vertex_count * graph->lids.count;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define graph_foreach_channel(c, graph, vertex)                \
	for (uint32_t c = (graph)->vertices[vertex].first,     \
		      c##_end = (graph)->vertices[vertex].end; \
	     c < c##_end; c++)
/* NOLINTEND(bugprone-macro-parentheses) */
