/* Paths to other subnets: the router that takes a source's traffic there, by the prefix routes. */
#pragma once

#include "sm/sa/path.h"

/* The router ports among the nodes that have been looked at. */
struct router_ports {
	index_vec ports;
	uint32_t node_count;
};

void routers_forget(struct sa *sa);

/* Whether the GID is in another subnet, and a route has its prefix. */
bool routers_have_route(const struct config *config, const uint8_t *gid);

enum router_outcome {
	ROUTER_FOUND,
	ROUTER_NONE_IS_UP,
	ROUTER_NONE_WILL_DO, /* no path to any of them meets the request */
};

/*
 * Makes the first router that will do the request's destination, and fills in its 'dlid' and
 * 'route'. If 'lid' is not 0, only the router with that LID will. 'why' may be NULL.
 */
enum router_outcome routers_choose(struct sa *sa, const uint8_t *gid, uint16_t lid,
				   struct path_request *request, struct error *why);
