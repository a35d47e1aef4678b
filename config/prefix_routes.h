/* [route NAME]: which routers lead to another subnet, and what paths to it may carry. */
#pragma once

#include "util/text.h"

enum {
	MAX_PREFIX_ROUTES = 1024, /* a request for a remote GID may be tried against them all */
	MAX_ROUTERS_PER_ROUTE = 16,
	ANY_PREFIX = 0,
	ANY_ROUTER = 0,
};

struct prefix_route {
	struct label name;
	uint64_t prefix;			 /* or ANY_PREFIX */
	uint64_t routers[MAX_ROUTERS_PER_ROUTE]; /* port GUIDs or ANY_ROUTER, the best first */
	unsigned router_count;
	unsigned mtu, rate; /* wire codes; 0 for no cap */
	unsigned lifetime;  /* a lifetime code; NONE for that of the path to the router */
};

/* Whether a router may forward to GIDs with this prefix: it is unicast, and not link-local. */
bool prefix_is_routable(uint64_t prefix);
