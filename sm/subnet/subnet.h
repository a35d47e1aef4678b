/*
 * What has been observed of the subnet: the live fabric, and each attribute as it was last shown.
 * Anyone may read it. Only sm/discovery/ writes it. What we have given the ports is in assigned.h.
 */
#pragma once

#include "fabric/fabric.h"
#include "mad/wire.h"
#include "qos/vls.h"

enum port_knowledge {
	PORT_UNREAD,
	PORT_OUTDATED, /* its link has changed since it was read */
	PORT_FRESH,
};

enum switch_knowledge {
	SWITCH_UNREAD, /* since it arrived, or rebooted */
	SWITCH_INFO_READ,
	SWITCH_SURVEYED, /* each of its ports has been read too, or cannot be */
};

/* What a port has shown of FDR10 since its link came up. */
enum fdr10_bit {
	FDR10_SUPPORTED = 1 << 0,
	FDR10_ACTIVE = 1 << 1,
};

struct port_state {
	uint8_t info[SMP_DATA_SIZE]; /* PortInfo, with the M_Key field zero */
	uint16_t epoch;	   /* changes when the link does, which voids the replies on their way */
	uint8_t knowledge; /* enum port_knowledge */
	uint8_t fdr10;	   /* enum fdr10_bit */
};

struct node_state {
	uint8_t info[SMP_DATA_SIZE];	    /* NodeInfo, as seen through one of its ports */
	uint8_t description[SMP_DATA_SIZE]; /* NodeDescription, raw */
	uint8_t switch_info[SMP_DATA_SIZE];
	uint8_t knowledge;  /* enum switch_knowledge */
	usec_t answered_at; /* when it last gave a PortInfo or a SwitchInfo */
};

struct subnet {
	struct fabric fabric;	      /* its LIDs are those that the ports last showed */
	VEC(struct node_state) nodes; /* by node index */
	VEC(struct port_state) ports; /* by port index */
	uint32_t local_port;	      /* our own end port; NONE until it has answered */
};

static inline bool is_unicast_lid(uint32_t lid)
{
	return lid && lid <= MAX_UNICAST_LID;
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

/* Whether the port's PortInfo has been read at any time. */
static inline bool subnet_knows_port(const struct subnet *subnet, uint32_t port)
{
	return subnet->ports.at[port].knowledge != PORT_UNREAD;
}

/* CapabilityMask and CapabilityMask2, which a switch keeps on port 0. */
uint32_t subnet_capabilities(const struct subnet *subnet, uint32_t port);
uint32_t subnet_capabilities2(const struct subnet *subnet, uint32_t port);

/* The greatest width and speed that the port supports. */
struct link_rate subnet_best_rate(const struct subnet *subnet, uint32_t port);

/* The width and speed that the port shows. */
struct link_rate subnet_active_rate(const struct subnet *subnet, uint32_t port);

/* What the SL2VL and arbitration tables of an attached port depend on. */
struct port_shape subnet_port_shape(const struct subnet *subnet, uint32_t port);
enum port_role subnet_port_role(const struct subnet *subnet, uint32_t port);

/* LINK_DOWN if the port has not been read. */
enum link_state subnet_link_state(const struct subnet *subnet, uint32_t port);

/* Port 0 of a switch that has no state, MTU or VLs of its own. */
bool subnet_is_base_port0(const struct subnet *subnet, uint32_t port);

/* Whether a directed route can lead to the agent that answers for the port. */
bool subnet_can_reach(const struct subnet *subnet, uint32_t port);

/* The attribute modifier of the port's PortInfo. */
uint32_t subnet_port_info_modifier(const struct subnet *subnet, uint32_t port);
bool subnet_port_info_is_valid(const struct subnet *subnet, uint32_t port, const uint8_t *info);

/* LinearFDBTop, in a SwitchInfo or of a switch. 0 if it has never been set. */
uint16_t switch_info_top(const uint8_t *info);
uint16_t subnet_switch_top(const struct subnet *subnet, uint32_t node);

/* The highest LID that a switch's table can hold. */
uint16_t subnet_lid_limit(const struct subnet *subnet, uint32_t node);

/* Whether any link of a switch is in that state or a later one. */
bool subnet_has_link_in(const struct subnet *subnet, uint32_t node, enum link_state state);

/* Whether no link of a switch carries traffic, so that what its table holds can do no harm. */
bool subnet_switch_is_idle(const struct subnet *subnet, uint32_t node);

/* The rest is for sm/discovery/ alone. */

void subnet_clear(struct subnet *subnet);
uint32_t subnet_add_node(struct subnet *subnet, const uint8_t *node_info);
void subnet_store_node_info(struct subnet *subnet, uint32_t node, const uint8_t *node_info);
void subnet_store_description(struct subnet *subnet, uint32_t node, const uint8_t *raw);

/* Sets what the fabric says of a port's link from both ends' PortInfo. True if that changed. */
bool subnet_agree_link(struct subnet *subnet, uint32_t port, unsigned max_mtu, unsigned max_vls);
