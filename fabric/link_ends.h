/* A link has two ends, and a list of links should name it once. */
#pragma once

#include "fabric/fabric.h"

/* Whether 'port', and not 'peer', stands for the link between them. A switch wins over a host. */
static inline bool link_end_leads(const struct fabric *fabric, uint32_t port, uint32_t peer)
{
	if (fabric_on_switch(fabric, port) != fabric_on_switch(fabric, peer))
		return fabric_on_switch(fabric, port);
	return port < peer;
}

static inline bool link_is_led_by(const struct fabric *fabric, uint32_t port)
{
	uint32_t peer = fabric->ports.at[port].peer;

	return peer != NONE && link_end_leads(fabric, port, peer);
}

/* The port at the other end of the cable, even while it is down; NONE if that has moved on. */
static inline uint32_t link_other_end(const struct fabric *fabric, uint32_t port)
{
	uint32_t other = fabric->ports.at[port].last_peer;

	return other != NONE && fabric->ports.at[other].last_peer == port ? other : NONE;
}
