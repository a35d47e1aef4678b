/*
 * Reading the subnet. It never stops and has no phases: each reply updates the subnet and asks for
 * whatever it shows to be missing. So one read of our own port finds the whole fabric, and one read
 * of a changed switch finds just the change.
 *
 *	port_reader	when a port's PortInfo is read, and what if that fails
 *	observe		what a PortInfo means
 *	probes		NodeInfo, from the far end of a cable
 *	identify	which node has answered a probe
 *	links		links that come and go, and the nodes that go with them
 *	switches	SwitchInfo: change bits and reboots; switch_settings has what we want in it
 *	descriptions	NodeDescription
 *	fdr10		the vendor's attribute that tells FDR10 from QDR
 *	port_faults	ports to try again later, and why they are out of service
 *	suspects	switches that may be gone, beyond a trunk that is down
 *	traps		hints of what to read again
 *	recall		what another manager has read
 */
#pragma once

#include "sm/subnet/core.h"

enum urgency {
	PROMPTLY, /* a round waits for the answer */
	AT_LEISURE,
};

/* News for the rest of the manager. Each is delivered at once. */
struct discovery_events {
	void (*node_added)(void *context);

	/* A port's PortInfo has been read, or has come in the reply to a Set. */
	void (*port_read)(void *context, uint32_t port);
	/* A port supports FDR10, and has it off. */
	void (*fdr10_is_off)(void *context, uint32_t port);
	/* An end port has an M_Key that we do not know. 'info' is the PortInfo that it showed. */
	void (*port_locked)(void *context, uint32_t port, const uint8_t *info);
	/* A link is about to be forgotten: it was seen to go down, or it cannot be managed. */
	void (*link_ending)(void *context, uint32_t port, bool went_down);
	/* A port's link has changed, so all that was written to the port is void. */
	void (*port_voided)(void *context, uint32_t port);
	/* A host's link may have bounced in Init, which shows nowhere. It may have been reset. */
	void (*host_in_doubt)(void *context, uint32_t port);

	void (*switch_arrived)(void *context, uint32_t node);
	/* A switch has left, or may have lost its forwarding table. */
	void (*switch_voided)(void *context, uint32_t node);
	/* A switch has rebooted, so what was written to any of its ports is void too. */
	void (*switch_rebooted)(void *context, uint32_t node);

	/* A port now names this one, which may be NONE, as its manager. */
	void (*manager_named)(void *context, uint32_t port);
	/* SMPs may have reached the wrong nodes, or another manager has written here. */
	void (*misled)(void *context, const char *reason);
	void (*own_port_failed)(void *context, const char *reason);

	/* From an end port, or from NONE if its LID is unknown: 64 bytes of Notice. */
	void (*trap)(void *context, uint32_t port, const uint8_t *notice);
};

struct discovery {
	const struct core *core;
	const struct discovery_events *events;
	void *context; /* for the events */

	struct port_reader *reader;
	struct observations *observations;
	struct probes *probes;
	struct identifier *identifier;
	struct links *links;
	struct switches *switches;
	struct switch_settings *switch_settings;
	struct descriptions *descriptions;
	struct fdr10_reader *fdr10;
	struct port_faults *faults;
	struct suspects *suspects;
	struct traps *traps;
};

/* It writes to 'subnet', which the core shows to everyone else. */
struct discovery *discovery_create(const struct core *core, struct subnet *subnet,
				   const struct discovery_events *events, void *context);

/* Cancels all that is under way. What has been read stays in the subnet. */
void discovery_destroy(struct discovery *discovery);

/* Reads a port again, and its SwitchInfo too if it is port 0. */
void discovery_revisit(struct discovery *discovery, uint32_t port);

/* Whether a port or a switch waits for another look that may well change the picture. */
bool discovery_is_undecided(const struct discovery *discovery);

/* How many reads are under way that no round waits for. */
uint32_t discovery_background_reads(const struct discovery *discovery);
