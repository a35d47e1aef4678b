/*
 * What a port or a switch will not take, though it stays in the subnet. A refusal stands until it
 * is cleared. It also rests, for a time that doubles: then the port is read, which prompts the
 * module concerned to try again, and to note the refusal anew or clear it.
 */
#pragma once

#include "sm/subnet/core.h"

/* Those of a whole switch belong to its port 0. */
enum refusal {
	REFUSES_PORT_READ,
	REFUSES_MFT,
	REFUSES_MULTICAST_TOP,
	REFUSES_SWITCH_INFO,
	REFUSES_LIFETIME,

	/* From here on they end with the link. */
	REFUSES_PORT_SETTINGS,
	REFUSES_ATTRIBUTE, /* plus its row in the table of port attributes */
	REFUSAL_LIMIT = 16
};

struct refusal_hooks {
	void (*began)(void *context, uint32_t port, enum refusal refusal);
	void (*rested)(void *context, uint32_t port);
	void *context;
};

struct refusals *refusals_create(const struct core *core, struct refusal_hooks hooks);
void refusals_destroy(struct refusals *refusals);

/* Forgets them all, and tells nobody. */
void refusals_clear(struct refusals *refusals);

void refusal_note(struct refusals *refusals, uint32_t port, enum refusal refusal);
void refusal_end(struct refusals *refusals, uint32_t port, enum refusal refusal);

/* Ends it unless it is resting. For a module that has found nothing left to try. */
void refusal_lapse(struct refusals *refusals, uint32_t port, enum refusal refusal);

bool refusal_stands(const struct refusals *refusals, uint32_t port, enum refusal refusal);
bool refusal_rests(const struct refusals *refusals, uint32_t port, enum refusal refusal);
bool refuses_anything(const struct refusals *refusals, uint32_t port);

/* Whether the port's PortInfo cannot be read, or cannot be set. */
bool refuses_port_info(const struct refusals *refusals, uint32_t port);

/* The port's link has changed, or its switch has gone: what it was to take is void. */
void refusals_void_link(struct refusals *refusals, uint32_t port);
void refusals_void_port(struct refusals *refusals, uint32_t port);
