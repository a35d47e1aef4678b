/*
 * What every part of the manager stands on, and short ways to read the subnet. The core lasts as
 * long as the process. Its handles are opaque, and what is not a handle is read-only.
 */
#pragma once

#include "config/config.h"
#include "sm/subnet/assigned.h"
#include "sm/subnet/stats.h"
#include "sm/subnet/subnet.h"
#include "sm/subnet/view.h"

struct core {
	struct env *env;
	const struct config *config; /* a reload replaces it */
	const struct subnet *subnet;
	const struct assigned *assigned;
	const struct view *view;
	uint64_t port_guid; /* ours, as the driver gives it */

	struct state *state;	   /* what outlives the process */
	struct journal *journal;   /* the log */
	struct agenda *agenda;	   /* what is left to do */
	struct role *role;	   /* whether we may write */
	struct directed *directed; /* the way to each node */
	struct mkeys *mkeys;	   /* and its key */
	struct sender *sender;
	struct refusals *refusals;
	struct replication *replication; /* for the election, and what lies above it */
	struct sm_stats *stats;		 /* each figure is counted by one file */
};

static inline usec_t core_now(const struct core *core)
{
	return env_now(core->env);
}

/* The time, for a field in which 0 means never. */
static inline usec_t core_stamp(const struct core *core)
{
	return MAX(core_now(core), 1);
}

static inline const struct fabric *live_fabric(const struct core *core)
{
	return &core->subnet->fabric;
}

static inline uint32_t port_count(const struct core *core)
{
	return core->subnet->fabric.ports.count;
}

static inline uint32_t node_count(const struct core *core)
{
	return core->subnet->fabric.nodes.count;
}

static inline uint32_t own_port(const struct core *core)
{
	return core->subnet->local_port;
}

static inline const struct port *port_at(const struct core *core, uint32_t port)
{
	return &core->subnet->fabric.ports.at[port];
}

static inline const struct node *node_at(const struct core *core, uint32_t node)
{
	return &core->subnet->fabric.nodes.at[node];
}

static inline const struct port_assignment *assignment_of(const struct core *core, uint32_t port)
{
	return &core->assigned->ports.at[port];
}

static inline uint32_t peer_of(const struct core *core, uint32_t port)
{
	return port_at(core, port)->peer;
}

static inline uint32_t port0_of(const struct core *core, uint32_t node)
{
	return node_at(core, node)->first_port;
}

static inline uint32_t end_port_of(const struct core *core, uint32_t port)
{
	return fabric_end_port(live_fabric(core), port);
}

static inline bool on_switch(const struct core *core, uint32_t port)
{
	return fabric_on_switch(live_fabric(core), port);
}

static inline bool is_port0(const struct core *core, uint32_t port)
{
	return port_at(core, port)->number == 0;
}

static inline bool is_end_port(const struct core *core, uint32_t port)
{
	return fabric_is_end_port(live_fabric(core), port);
}

static inline bool is_trunk(const struct core *core, uint32_t port)
{
	return fabric_is_trunk(live_fabric(core), port);
}

/* Whether the cable in a port leads to an adapter or a router, or did when it was last followed. */
static inline bool last_led_to_host(const struct core *core, uint32_t port)
{
	uint32_t far = port_at(core, port)->last_peer;

	return far != NONE && !on_switch(core, far);
}

static inline bool is_attached(const struct core *core, uint32_t port)
{
	return fabric_is_attached(live_fabric(core), port);
}

static inline bool is_fresh(const struct core *core, uint32_t port)
{
	return core->subnet->ports.at[port].knowledge == PORT_FRESH;
}

static inline bool can_reach(const struct core *core, uint32_t port)
{
	return subnet_can_reach(core->subnet, port);
}

static inline uint16_t epoch_of(const struct core *core, uint32_t port)
{
	return core->subnet->ports.at[port].epoch;
}

static inline uint32_t port_field(const struct core *core, uint32_t port, enum MAD_FIELDS field)
{
	return subnet_port_field(core->subnet, port, field);
}

static inline enum link_state link_state_of(const struct core *core, uint32_t port)
{
	return subnet_link_state(core->subnet, port);
}

static inline struct label port_name(const struct core *core, uint32_t port)
{
	return fabric_port_name(live_fabric(core), port);
}

static inline struct label node_name(const struct core *core, uint32_t node)
{
	return fabric_node_name(live_fabric(core), node);
}
