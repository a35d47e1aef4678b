/* Takes a PortInfo into the subnet, and follows up what it shows. */
#pragma once

#include "mad/engine.h"
#include "sm/discovery/discovery.h"

struct observations *observations_create(struct discovery *discovery, struct subnet *subnet);
void observations_destroy(struct observations *observations);

/* 'info' is a valid reply to the request, which may be a Get or a Set. */
void observe_port(struct observations *observations, const struct mad_request *request,
		  const uint8_t *info);

/*
 * For a port that cannot be read: the two ends of a running link agree on all that routing needs.
 */
void observe_from_peer(struct observations *observations, uint32_t port);

/* The port has shown whether it runs at FDR10. */
void observe_fdr10(struct observations *observations, uint32_t port);

/* Learns what is not yet known about the far end of a link that was just found. */
void observe_far_end(struct observations *observations, uint32_t port);

/* What the port showed no longer holds, and replies on their way are void. */
void observe_void(struct observations *observations, uint32_t port);

/* The configuration's limits on MTU and VLs have changed. */
void observe_new_limits(struct observations *observations);
