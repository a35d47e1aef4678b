/*
 * The manager's private state, shared by the modules in this folder and by nobody else.
 *
 * Reading never stops: traps, polls and replies update the subnet whenever they come.
 *
 *	discover	reads ports and probes what is cabled to them
 *	identify	decides which node has answered a probe
 *	switches	SwitchInfo: change bits, reboots, LinearFDBTop
 *	links, reach	links that come and go, and a directed route to each node
 *	trouble		ports to try again later, and why they are out of service
 *	refusals	what a port or a switch will not take, though it stays
 *	traps, audit	what prompts a read
 *
 * Writing goes in rounds, each from a snapshot of what has been read.
 *
 *	converge	the round, with snapshot and summary
 *	lids		which port has which LID
 *	lft		forwarding tables
 *	ports		each port's way to Active, with port_info, pkeys and lane_setup
 *
 * What an operator asks for is stored in sm/state/ before it is applied.
 *
 *	changes		one change at a time, from reload, partition_edits, draining or damage
 *	held_keys	what ports keep while the stored partitions are damaged
 *
 * mastership, with peers and sm_info, decides whether we may write at all; mkey, with which key.
 */
#pragma once

#include "sm/alarms.h"
#include "sm/audit.h"
#include "sm/changes.h"
#include "sm/damage.h"
#include "sm/discovery/links.h"
#include "sm/discovery/port_faults.h"
#include "sm/discovery/port_reader.h"
#include "sm/discovery/switches.h"
#include "sm/discovery/traps.h"
#include "sm/draining.h"
#include "sm/election/election.h"
#include "sm/election/peers.h"
#include "sm/program/held_keys.h"
#include "sm/program/lft.h"
#include "sm/program/lids.h"
#include "sm/program/pkeys.h"
#include "sm/program/ports.h"
#include "sm/program/vl_tables.h"
#include "sm/reload.h"
#include "sm/round.h"
#include "sm/sm.h"
#include "sm/subnet/directed.h"
#include "sm/subnet/mkeys.h"
#include "sm/subnet/refusals.h"
#include "sm/summary.h"

struct port_work {
	/* Changes when the link does, which voids the replies that are still on their way. */
	uint16_t epoch;
	struct port_reading reading;
	struct port_trouble trouble;
	struct port_refusals refusals;
	struct port_flaps flaps;
	struct port_key key;
	struct port_pkeys pkeys;
	struct port_lanes lanes;
	struct port_writing writing;
	uint32_t hinted_in_second;
	bool lid_settled;
	bool lid_doubted; /* it showed a LID that is leased to another, and was read again */
};

struct node_work {
	uint32_t entry;	    /* of a switch: the neighbour's port by which our SMPs enter it */
	usec_t answered_at; /* when it last gave a PortInfo or a SwitchInfo */
	struct retry description_retry;
	struct switch_reading reading;
	struct switch_tables tables;
};

struct manager {
	struct sm sm;
	VEC(struct port_work) ports; /* by port index */
	VEC(struct node_work) nodes; /* by node index */

	struct state *state;
	struct changes changes;
	struct draining draining;
	struct damage damage;
	struct held_keys held_keys;
	struct alarms alarms;
	struct timer greeting; /* to log what the files held, once observers are there to hear it */

	struct discovery discovery;
	struct switches switches;
	struct troubles troubles;
	struct traps traps;
	struct audit audit;
	struct round round;
	struct summary summary;
	struct lids lids;
	struct lft lft;
	struct pkeys pkeys;
	struct lane_cache lanes;
	struct port_writer port_writer;
	struct mastership mastership;
	struct peers peers;
	struct keyring keyring;
	uint32_t detours;
	uint32_t most_present; /* nodes, at any convergence */
};

/* Calls one callback of each observer that has it. */
#define NOTIFY(m, event, ...)                                               \
	do {                                                                \
		struct sm_observer *observer_;                              \
		TAILQ_FOREACH(observer_, &(m)->sm.observers, link)          \
			if (observer_->event)                               \
				observer_->event(observer_, ##__VA_ARGS__); \
	} while (0)

/* Cancels all reading and writing, and withdraws the view. What was read stays, to be shown. */
void manager_halt(struct manager *m);

/* Puts a complete configuration in force, and takes it over. */
void manager_reconfigure(struct manager *m, struct config *config);

/* After a halt: forgets the subnet, and starts to discover it afresh. */
void manager_start_over(struct manager *m);

/* Starts over if the nodes that have left far outnumber those that were ever here at once. */
void manager_shed_history(struct manager *m);

static inline struct manager *manager_of(const struct sm *sm)
{
	return container_of(sm, struct manager, sm);
}

static inline usec_t manager_now(const struct manager *m)
{
	return env_now(m->sm.env);
}

/* The time, for a field in which 0 means never. */
static inline usec_t manager_stamp(const struct manager *m)
{
	return MAX(manager_now(m), 1);
}

/* What retry_weigh() needs to know of a request that has come back. */
static inline struct attempt manager_attempt(struct manager *m, struct mad_client *client,
					     const struct mad_request *request,
					     enum mad_outcome outcome, uint32_t current_tag)
{
	return (struct attempt){ m->sm.engine, client, request, outcome, current_tag };
}

static inline struct fabric *live_fabric(struct manager *m)
{
	return &m->sm.subnet.fabric;
}

static inline struct port *port_at(struct manager *m, uint32_t port)
{
	return &m->sm.subnet.fabric.ports.at[port];
}

static inline struct node *node_at(struct manager *m, uint32_t node)
{
	return &m->sm.subnet.fabric.nodes.at[node];
}

static inline struct port_state *port_state(struct manager *m, uint32_t port)
{
	return &m->sm.subnet.ports.at[port];
}

static inline struct port_work *port_work(struct manager *m, uint32_t port)
{
	return &m->ports.at[port];
}

static inline struct node_work *node_work(struct manager *m, uint32_t node)
{
	return &m->nodes.at[node];
}

static inline uint32_t port_field(struct manager *m, uint32_t port, enum MAD_FIELDS field)
{
	return subnet_port_field(&m->sm.subnet, port, field);
}

static inline enum link_state port_link_state(struct manager *m, uint32_t port)
{
	return subnet_link_state(&m->sm.subnet, port);
}

static inline struct label port_name(struct manager *m, uint32_t port)
{
	return fabric_port_name(live_fabric(m), port);
}

static inline struct label node_name(struct manager *m, uint32_t node)
{
	return fabric_node_name(live_fabric(m), node);
}
