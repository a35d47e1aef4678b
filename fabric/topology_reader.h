/*
 * A topology file between reading and building. A line may name a node that comes later, so the
 * whole file is first collected as records and cable ends.
 */
#pragma once

#include "fabric/topology.h"

struct record {
	struct node node;
	struct port port0;
	unsigned line;
};

/* One port's view of its cable. */
struct cable_end {
	struct port port; /* its 'node' is a record, and its rate is the one written as 4xHDR */
	struct link_rate limit; /* from ibsim's options; either half may be 0 */
	uint64_t peer_key;
	const char *peer_name;
	unsigned peer_number;
	unsigned line;
	bool is_dumped; /* ibnetdiscover wrote it, and so wrote the other end too */
};

struct topology_reader {
	VEC(struct record) records;
	VEC(struct cable_end) ends;
	struct map record_by_key;
	struct record next;	/* what the key=value lines have said of the coming node */
	struct link_rate limit; /* what ibsim's width=, speed= and extspeed= lines have said */
	bool is_listing;
	unsigned line; /* that an error is about */
	struct error *error;
};

bool topology_build(struct topology_reader *reader, struct fabric *fabric);
