/* Fabrics from outside the wire: the files that ibnetdiscover writes, and generated shapes. */
#pragma once

#include "fabric/fabric.h"
#include "util/buffer.h"

/* The rate of a link that the file or description does not give one. */
#define DEFAULT_LINK_RATE ((struct link_rate){ 4, SPEED_HDR })

enum {
	MAX_TOPOLOGY_NODES = 1 << 17
};

/*
 * Fills an empty fabric from a topology file or, if there is no such file, from a generator's
 * description such as "fat3,radix=12,cut=0.02". Every end port gets a GUID, and every link a rate.
 * LIDs are those of the file, unchecked, or 0. No link is active. A file with no links is an error.
 * On failure the fabric is empty.
 */
bool topology_load(const char *source, struct fabric *fabric, struct error *error);

/* The same for text in memory, which it modifies. 'name' stands for the file in errors. */
bool topology_parse(char *text, const char *name, struct fabric *fabric, struct error *error);

/*
 * The same for a generator's description. The shapes, with their options' defaults:
 *
 *	fat2,radix=36,leaves=radix,down=radix/2,spines=radix-down	leafN, spineN
 *	fat3,radix=36,pods=radix					leafN, spineN, coreN
 *	torus,x=4,y=4,z=4,hosts=2					swN
 *	hyperx,x=8,y=8,hosts=4						swN
 *	dragonfly,size=8,reach=4,hosts=4				swN
 *	irregular,switches=64,degree=6,hosts=4				swN
 *	pair								two adapters, back to back
 *
 * Adapters are hostN. Numbers count from 0, and node 0 is host0. A switch has its hosts on its
 * lowest ports, and then its trunks. Every shape also takes cut=SHARE (of trunks left out, though
 * never so as to split the fabric), absent=SHARE (of hosts left out, never the first two),
 * shuffle=1 (random ports and GUIDs), seed=N and rate=4xNDR.
 */
bool topology_generate(const char *description, struct fabric *fabric, struct error *error);
bool topology_is_shape(const char *description);

/* Appends one present node, and its links, in ibnetdiscover's format. */
void topology_write_node(const struct fabric *fabric, uint32_t node, struct buffer *out);
