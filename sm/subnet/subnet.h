/* What we have observed of the subnet: the live fabric, and each attribute as last read or set. */
#pragma once

#include "fabric/fabric.h"
#include "mad/wire.h"
#include "qos/lanes.h"

struct port_state {
	uint8_t info[SMP_DATA_SIZE]; /* PortInfo, with the M_Key field zero */
	bool known;		     /* 'info' has been filled at some time */
	bool in_service;	     /* an end port that has its LID and keys, and is Active */
	uint16_t pkey_count;	     /* the size of the P_Key table */
	uint16_t *pkeys;   /* as acknowledged; NULL if not read, as on most switch ports */
	usec_t held_until; /* when a flapping link may carry traffic again; 0 if it is not held */
};

struct node_state {
	uint8_t info[SMP_DATA_SIZE];	    /* NodeInfo, as seen through one of its ports */
	uint8_t description[SMP_DATA_SIZE]; /* NodeDescription, raw */
	uint8_t switch_info[SMP_DATA_SIZE];
};

struct subnet {
	struct fabric fabric;
	VEC(struct node_state) nodes; /* by node index */
	VEC(struct port_state) ports; /* by port index */
	uint32_t local_port;	      /* our own end port; NONE until it has answered */
	uint32_t port_by_lid[MAX_UNICAST_LID + 1]; /* the end port that owns each LID, or NONE */
};

static inline uint32_t subnet_port_by_lid(const struct subnet *subnet, uint32_t lid)
{
	return lid <= MAX_UNICAST_LID ? subnet->port_by_lid[lid] : NONE;
}

static inline uint32_t subnet_port_field(const struct subnet *subnet, uint32_t port,
					 enum MAD_FIELDS field)
{
	return wire_get(subnet->ports.at[port].info, field);
}

static inline uint32_t subnet_switch_field(const struct subnet *subnet, uint32_t node,
					   enum MAD_FIELDS field)
{
	return wire_get(subnet->nodes.at[node].switch_info, field);
}

/* CapabilityMask and CapabilityMask2, which a switch keeps on port 0. */
uint32_t subnet_capabilities(const struct subnet *subnet, uint32_t port);
uint32_t subnet_capabilities2(const struct subnet *subnet, uint32_t port);

/* The greatest width and speed that the port supports. */
struct link_rate subnet_best_rate(const struct subnet *subnet, uint32_t port);

/* What the SL2VL and arbitration tables of an attached port depend on. */
struct port_shape subnet_port_shape(const struct subnet *subnet, uint32_t port);
enum port_role subnet_port_role(const struct subnet *subnet, uint32_t port);

/* LINK_DOWN if the port has not been read. */
enum link_state subnet_link_state(const struct subnet *subnet, uint32_t port);

/* Port 0 of a switch that has no state, MTU or lanes of its own. */
bool subnet_is_base_port0(const struct subnet *subnet, uint32_t port);

/* The rest is for the manager alone. */

void subnet_clear(struct subnet *subnet);

uint32_t subnet_add_node(struct subnet *subnet, const uint8_t *node_info);

/* The width and speed that the port's PortInfo shows. */
struct link_rate subnet_active_rate(const struct subnet *subnet, uint32_t port);

/* Sets what the fabric says of a port's link from both ends' PortInfo. True if that changed. */
bool subnet_agree_link(struct subnet *subnet, uint32_t port, unsigned max_mtu, unsigned max_lanes);
