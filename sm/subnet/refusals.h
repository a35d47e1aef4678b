/*
 * What a port or a switch will not take, though it stays in the subnet. Each refusal is logged
 * once and named in the alarm. It rests for a time that doubles; then its port is read, which
 * prompts the module concerned to try again, and to note the refusal anew or clear it.
 */
#pragma once

#include "util/base.h"

struct manager;

/* From the gravest to the mildest. Those of a whole switch belong to its port 0. */
enum refusal {
	REFUSES_PKEYS,
	REFUSES_PORT_READ,
	REFUSES_PORT_SETTINGS,
	REFUSES_MFT,
	REFUSES_MULTICAST_TOP,
	REFUSES_SWITCH_INFO,
	REFUSES_LIFETIME,
	REFUSES_SL2VL,
	REFUSES_ARBITRATION,
	REFUSAL_COUNT
};

struct port_refusals {
	usec_t rest_until;
	uint16_t standing; /* a bit for each enum refusal */
	uint16_t resting;  /* those of them that are not to be tried now */
	uint8_t rests;	   /* in a row */
};

void refusal_note(struct manager *m, uint32_t port, enum refusal refusal);
void refusal_clear(struct manager *m, uint32_t port, enum refusal refusal);

/* Clears it unless it is resting. For a module that has found nothing left to try. */
void refusal_lapse(struct manager *m, uint32_t port, enum refusal refusal);

bool refusal_stands(struct manager *m, uint32_t port, enum refusal refusal);
bool refusal_rests(struct manager *m, uint32_t port, enum refusal refusal);

/* Whether the port's PortInfo cannot be read, or cannot be set. */
bool refuses_port_info(struct manager *m, uint32_t port);

/* The port's link has changed, or its switch has gone: what it was to take is void. */
void refusals_void_link(struct manager *m, uint32_t port);
void refusals_void_all(struct manager *m, uint32_t port);

/* Ends the port's rest, if the time has come. */
void refusals_review(struct manager *m, uint32_t port);

/* Describes the gravest refusal that is no milder than 'mildest'. False if there is none. */
bool refusals_describe(struct manager *m, enum refusal mildest, struct error *alarm);
