/* From what an operator types to a node or a port. */
#pragma once

#include "cli/names.h"

/* Where to look. */
struct target_scope {
	const struct names *names;
	const struct fabric *fabric;
	const uint32_t *port_by_lid; /* up to MAX_UNICAST_LID: the end port that has it; optional */
};

/* A node, and one of its ports if that was named too. */
struct target {
	uint32_t node;
	uint32_t port; /* or NONE */
};

/*
 * Finds what an operator means by a GUID, a LID, a name, or the first word of a name, with
 * ":PORT", "/PORT" or " port PORT" after it or not. Nodes that have left are tried last.
 */
bool target_find(const struct target_scope *scope, const char *text, struct target *target,
		 struct error *error);

/* The port that was named, or else the node's port 0. */
struct place target_place(const struct fabric *fabric, struct target target);

/* The length of the text before its port, and that port's number; all of it if it has none. */
size_t target_split_port(const char *text, unsigned *number);

/* The same for looking, where a name may stand for several nodes, as a host's does. */
bool target_find_all(const struct target_scope *scope, const char *text, index_vec *nodes,
		     uint32_t *port, struct error *error);
