/*
 * What the routes between two ports can carry.
 *
 * Following a route costs a cache miss at each switch, and seldom tells anything: on most routes a
 * host's own link is the narrowest. So for each LID we note the narrowest trunk that any route to
 * it uses, and follow the routes only when that could matter.
 */
#pragma once

#include "qos/vls.h"
#include "sm/sa/sa.h"

/* The least of what some ports can carry. */
struct bottleneck {
	uint8_t mtu;		 /* enum mtu_code */
	uint8_t rate;		 /* the SA's code */
	uint16_t dropped_levels; /* a bit for each SL that an SL2VL table maps to VL15 */
};

struct bottlenecks *bottlenecks_create(void);

/* At the start, and when the VL policy may have changed. */
void bottleneck_configure(struct sa *sa);

/* The routes or the links may have changed. */
void bottleneck_forget(struct sa *sa);

enum reach {
	REACH_NONE,
	REACH_ONE_WAY,
	REACH_BOTH_WAYS
};

/* Takes in the way back too, since a connection uses one MTU, rate and SL in both directions. */
enum reach bottleneck_between(struct sa *sa, uint32_t source, uint16_t slid, uint32_t destination,
			      uint16_t dlid, struct bottleneck *least);

/* What a port's own link can carry. */
uint8_t bottleneck_port_mtu(const struct subnet *subnet, uint32_t port);
uint8_t bottleneck_port_rate(const struct subnet *subnet, uint32_t port);

/* Lowers both to what the traffic's class and max_rate allow. */
void bottleneck_cap(const struct config *config, const struct traffic_terms *terms, uint8_t *mtu,
		    uint8_t *rate);
