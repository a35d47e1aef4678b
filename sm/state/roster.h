/*
 * The nodes and cables that belong to the fabric: all that a master has seen, until an operator
 * retires them. A line of the file is a node: its GUID, type, level and flags, the node that it has
 * taken the place of, "OWN GUID/FAR NODE/FAR PORT" for each port from 0, and its description.
 */
#pragma once

#include "fabric/place.h"
#include "sm/state/state.h"

enum {
	MAX_ROSTER_NODES = 131072
};

struct roster_port {
	uint64_t guid;	   /* of an end port */
	uint64_t far_guid; /* of the node that it was last cabled to; 0 if none */
	uint8_t far_number;
};

struct roster_node {
	uint64_t guid;	     /* 0 once it is retired */
	uint64_t stands_for; /* a node whose cable it had when it first came; or 0 */
	uint8_t type, level;
	bool is_inside_switch, has_namesake;
	char description[DESCRIPTION_LENGTH + 1];
	VEC(struct roster_port) ports;
};

struct roster {
	VEC(struct roster_node) nodes;
	struct map by_guid;
};

extern const struct state_document roster_document;

struct roster *roster_of(const struct state *state);
struct roster *roster_copy(const struct roster *roster);

struct roster_node *roster_find(const struct roster *roster, uint64_t guid);

/* The node at the far end of a cable; NULL if that end has had another cable since. */
struct roster_node *roster_far_end(const struct roster *roster, const struct roster_node *node,
				   unsigned number);

/* Its index in the fabric; NONE unless it is there now. */
uint32_t roster_present_as(const struct roster_node *node, const struct fabric *fabric);

/* Whether the port had a cable, and has none now. */
bool roster_port_is_down(const struct roster_node *node, unsigned number,
			 const struct fabric *fabric);

struct place roster_place(const struct roster_node *node, unsigned number);

/* Where the cable in a port last led; nowhere, if the roster has none. */
struct place roster_far_place(const struct roster *roster, uint64_t node_guid, unsigned number);

/* Fills an empty fabric with the nodes, in which to look names up. It has no links. */
void roster_list_nodes(const struct roster *roster, struct fabric *fabric);

/* Takes in what is present. 'levels' is by switch index. True if that is news. */
bool roster_learn(struct roster *roster, const struct fabric *fabric, const uint8_t *levels);

void roster_retire_node(struct roster *roster, struct roster_node *node);
void roster_retire_cable(struct roster *roster, struct roster_node *node, unsigned number);
