/*
 * What operators call nodes: the name in the node-name map, or else the node's description, or
 * else its GUID. The map is the file that infiniband-diags reads, with lines such as:
 *
 *	0x0002c90200412740 "leaf07"
 */
#pragma once

#include "fabric/place.h"

/* A zeroed map is empty. */
struct names {
	struct map by_guid;
	VEC(char *) texts;
	VEC(char *) warnings; /* about odd lines, for whoever loaded the map to show */
};

/*
 * Each fills an empty map, or leaves it empty and fails. As for ibnetdiscover, only a line that
 * does not begin with a GUID is an error. 'text' is modified.
 */
bool names_load(struct names *names, const char *path, struct error *error);
bool names_parse(struct names *names, char *text, const char *path, struct error *error);
void names_free(struct names *names);

/* The name from the map, or else the description, which may be "". */
const char *names_lookup(const struct names *names, uint64_t guid, const char *description);

struct label names_node(const struct names *names, const struct node *node);
struct label names_place_node(const struct names *names, const struct place *place);
struct label names_place(const struct names *names, const struct place *place); /* with its port */

/* The present nodes: switches first, and then by name, with leaf9 before leaf10. */
void names_sort_nodes(const struct names *names, const struct fabric *fabric, index_vec *order);
