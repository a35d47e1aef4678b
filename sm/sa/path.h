/* One path, worked out when it is asked for from the routes, the P_Keys and the QoS policy. */
#pragma once

#include "sm/sa/constraint.h"
#include "sm/sa/sa.h"

struct path_request {
	struct traffic traffic; /* with addressable ports */
	uint16_t slid, dlid;
	uint32_t witness; /* a port that must be in the path's partition too, or NONE */
	const struct prefix_route *route; /* if the destination is a router on the way; or NULL */
	struct constraint mtu, rate, lifetime;
	uint8_t sl;
	bool names_sl;
	bool must_reverse;
};

/*
 * False if there is no such path. 'why' then gives the reason, unless it is NULL. It leaves
 * path->route alone.
 */
bool path_compute(struct sa *sa, const struct path_request *request, struct sa_path *path,
		  struct error *why);
