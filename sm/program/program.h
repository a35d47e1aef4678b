/*
 * Writing: what each port and switch should hold, what it has acknowledged, and the Sets that take
 * it from the one to the other. The round decides when.
 *
 *	lids		which port has which LID
 *	lft		the forwarding tables
 *	ports		each port's way to Active
 *	port_info	the PortInfo that a port should have
 *	isolation	which P_Keys a port should hold; held_keys, while that is in doubt
 *	vl_plans	the VL tables for each kind of port
 *	attributes	a port's other attributes, one row each: pkeys, vl_tables, guid_info,
 *			link_speed
 */
#pragma once

#include "sm/discovery/discovery.h"

/* News for the rest of the manager. Each is delivered at once. */
struct program_events {
	/* An end port's 'in_service' has changed. */
	void (*service_changed)(void *context, uint32_t port);
	void (*pkeys_changed)(void *context, uint32_t port);
	void (*aliases_written)(void *context, uint32_t port, unsigned block, bool accepted);
	/* Ports hold P_Keys that no partition has: see held_keys.h. */
	void (*unnamed_keys_found)(void *context);
	/* A switch's forwarding table is about to be read, or written anew. */
	void (*table_reset)(void *context, uint32_t node, bool was_running);
};

struct program {
	const struct core *core;
	struct discovery *discovery;
	const struct program_events *events;
	void *context; /* for the events */

	struct lids *lids;
	struct lft *lft;
	struct ports *ports;
	struct port_info *port_info;
	struct attributes *attributes;
	struct vl_plans *vl_plans;
	struct held_keys *held_keys;

	/* For an attribute to call when a port needs another look, or with NONE when all do. */
	void (*review)(struct program *program, uint32_t port);
};

/* It writes to 'assigned', which the core shows to everyone else. */
struct program *program_create(struct discovery *discovery, struct assigned *assigned,
			       const struct program_events *events, void *context);

/* Cancels all that is under way. What has been assigned stays. */
void program_destroy(struct program *program);

/* The subnet has more ports. */
void program_grow(struct assigned *assigned, uint32_t port_count);

/* Indices are void. */
void program_forget(struct assigned *assigned);
