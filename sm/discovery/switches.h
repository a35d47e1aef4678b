/*
 * Refreshing a switch: reading SwitchInfo, and writing it back if a port has changed state or if we
 * want it otherwise. The change bit is cleared before the ports are scanned, so that no change
 * falls between the two. A switch that keeps changing is scanned less and less often.
 *
 *	state		on			goes to
 *	IDLE		refresh			READING; or AWAITING_PORT0, which has the M_Key
 *	AWAITING_PORT0	port 0 is read		READING
 *	READING		reply			WRITING if there is anything to write; else IDLE
 *	WRITING		reply			IDLE
 *	either		refusal			the same state, for a pause
 *	either		loss, or end of pause	READING, until the switch is given up
 *	any		it leaves or reboots	IDLE
 *
 * A refresh that is asked for during READING or WRITING follows when that one has ended.
 */
#pragma once

#include "sm/discovery/discovery.h"

struct switches *switches_create(struct discovery *discovery, struct subnet *subnet);
void switches_destroy(struct switches *switches);

void switches_arrive(struct switches *switches, uint32_t node);
void switches_depart(struct switches *switches, uint32_t node);

void switches_refresh(struct switches *switches, uint32_t node);

/* Whether a refresh or a scan is under way, or has been put off. */
bool switches_is_refreshing(struct switches *switches, uint32_t node);

/* A refresh that scans the ports whatever the change bit says. False if it is put off. */
bool switches_scan(struct switches *switches, uint32_t node);

/* Whether some scan has been put off, and is worth waiting for. */
bool switches_will_scan(const struct switches *switches);

/* A look in the background, and a refresh if it shows anything. */
void switches_poll(struct switches *switches, uint32_t node);
uint32_t switches_polls(const struct switches *switches);

/* A port of a switch has been read, or cannot be. */
void switches_note_port(struct switches *switches, uint32_t port);

void switches_note_lost_link(struct switches *switches, uint32_t node);
void switches_note_reboot(struct switches *switches, uint32_t node);

/* Has the round wait until SwitchInfo is as we want it, with this LinearFDBTop. */
void switches_configure(struct switches *switches, uint32_t node, uint16_t top);

/* Sets MulticastFDBTop, on the switches that have it. */
void switches_set_multicast_top(struct switches *switches, uint16_t mlid);
