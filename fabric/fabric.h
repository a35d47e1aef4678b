/*
 * The subnet as data: nodes, their ports, and the links between ports.
 *
 * Nodes, ports and switches are named by dense indices. Nothing is ever removed: a node that has
 * left stays, not 'present', so an index means the same in a fabric and in every later copy of it.
 * A GUID is the identity that lasts beyond that.
 *
 * Every node has ports 0 to port_count, though only a switch uses its port 0. An "end port" is one
 * that can have a LID: port 0 of a switch, or any other port of an adapter or router. A "trunk" is
 * a link between two switch ports.
 */
#pragma once

#include "fabric/rate.h"
#include "util/map.h"
#include "util/vec.h"

enum {
	MAX_PORTS = 254,
	MAX_LMC = 7,
	MAX_UNICAST_LID = 0xbfff,
	FIRST_MULTICAST_LID = 0xc000,
	DESCRIPTION_LENGTH = 64,
};

/* As in NodeInfo. */
enum node_type {
	NODE_ADAPTER = 1,
	NODE_SWITCH = 2,
	NODE_ROUTER = 3
};

struct node {
	uint64_t guid;
	uint64_t system_guid;
	uint32_t first_port;   /* the index of its port 0 */
	uint32_t switch_index; /* its place in fabric.switches, or NONE */
	uint32_t vendor_id;
	uint16_t device_id;
	uint8_t type; /* enum node_type */
	uint8_t port_count;
	bool present; /* a node that is not has no links */
	bool enhanced_port0;
	bool has_namesake; /* it is a switch, and another has its description */
	char description[DESCRIPTION_LENGTH + 1]; /* passed through text_sanitize() */
};

struct port {
	uint64_t guid; /* of an end port; otherwise 0 */
	uint32_t node;
	uint32_t peer;	    /* the port at the other end of the link, or NONE */
	uint32_t last_peer; /* the same, but kept when the link goes down */
	uint16_t lid;	    /* of an end port, kept while it is away; 0 if it has none */
	uint8_t lmc;
	uint8_t number;
	struct link_rate rate;
	uint8_t mtu;   /* enum mtu_code, as agreed for the link; 0 if unknown */
	uint8_t vls;   /* data VLs, as agreed for the link; 0 if unknown */
	bool active;   /* the link carries traffic now; the same at both ends */
	bool excluded; /* a trunk that routes must avoid; the same at both ends */
};

/* A zeroed fabric is empty. Adding a node moves the arrays. */
struct fabric {
	VEC(struct node) nodes;
	VEC(struct port) ports;
	index_vec switches; /* node indices */
	struct map node_by_guid;
	struct map port_by_guid; /* end ports */
};

/* Adds a present node with no links. It takes the GUID over from any earlier node. */
uint32_t fabric_add_node(struct fabric *fabric, enum node_type type, uint64_t guid,
			 unsigned port_count);
void fabric_set_port_guid(struct fabric *fabric, uint32_t port, uint64_t guid);

/* Links two ports, after unlinking each from any other. */
void fabric_link(struct fabric *fabric, uint32_t a, uint32_t b);
void fabric_unlink(struct fabric *fabric, uint32_t port);

/* NONE if no node has the GUID, or it lacks the port. */
uint32_t fabric_find_port(const struct fabric *fabric, uint64_t node_guid, unsigned number);

bool fabric_has_link(const struct fabric *fabric, const struct node *node);

/* Each sets the flag at both ends of the port's link. */
void fabric_set_active(struct fabric *fabric, uint32_t port, bool active);
void fabric_set_excluded(struct fabric *fabric, uint32_t port, bool excluded);

/*
 * Takes back as few excluded trunks as will keep the switches connected, preferring Active ones.
 * Returns how many. A switch with every trunk excluded thus keeps one, and carries no transit.
 */
unsigned fabric_reconnect(struct fabric *fabric);

void fabric_copy(struct fabric *to, const struct fabric *from);
void fabric_free(struct fabric *fabric);

/* Call it when a node's description has changed. */
void fabric_note_description(struct fabric *fabric, uint32_t node);

/* For messages: the description, with the GUID if that is needed; and "leaf07 port 19". */
struct label fabric_name_of(uint64_t guid, const char *description, bool has_namesake);
struct label fabric_node_name(const struct fabric *fabric, uint32_t node);
struct label fabric_port_name(const struct fabric *fabric, uint32_t port);

/*
 * Whether a node is part of a switch: an aggregation node, or a chip's own router. It needs routes,
 * but is no host. The description plays no part in this, since any host can set its own.
 */
bool fabric_is_inside_switch(const struct fabric *fabric, const struct node *node);

static inline uint32_t fabric_port(const struct fabric *fabric, uint32_t node, unsigned number)
{
	return fabric->nodes.at[node].first_port + number;
}

static inline struct node *fabric_node_of(const struct fabric *fabric, uint32_t port)
{
	return &fabric->nodes.at[fabric->ports.at[port].node];
}

static inline bool fabric_on_switch(const struct fabric *fabric, uint32_t port)
{
	return fabric_node_of(fabric, port)->type == NODE_SWITCH;
}

static inline bool fabric_is_end_port(const struct fabric *fabric, uint32_t port)
{
	return fabric_on_switch(fabric, port) == (fabric->ports.at[port].number == 0);
}

/* The end port that holds this port's LID, M_Key and capabilities. */
static inline uint32_t fabric_end_port(const struct fabric *fabric, uint32_t port)
{
	return fabric_on_switch(fabric, port) ? fabric_node_of(fabric, port)->first_port : port;
}

static inline bool fabric_is_trunk(const struct fabric *fabric, uint32_t port)
{
	uint32_t peer = fabric->ports.at[port].peer;

	return peer != NONE && fabric_on_switch(fabric, port) && fabric_on_switch(fabric, peer);
}

/* Whether the port is part of the subnet now: linked, or port 0 of a present switch. */
static inline bool fabric_is_attached(const struct fabric *fabric, uint32_t port)
{
	const struct port *p = &fabric->ports.at[port];

	return p->number ? p->peer != NONE
			 : fabric_on_switch(fabric, port) && fabric_node_of(fabric, port)->present;
}

/* Declares 'port' as the index of each of a node's ports in turn, from port 1. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define node_foreach_port(port, node)                \
	for (uint32_t port = (node)->first_port + 1; \
	     port <= (node)->first_port + (node)->port_count; port++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* The host port at the other end of a cable, or NONE. A node inside a switch is no host. */
uint32_t fabric_host_at(const struct fabric *fabric, uint32_t port);

/* The first such port on a switch, or NONE. */
uint32_t fabric_first_host(const struct fabric *fabric, uint32_t node);
