/*
 * Which port gets which LIDs. A LID that changes kills the jobs that use it, so a port that is in
 * the subnet keeps what it has, and one that arrives gets the best of these that is free:
 *
 *	its LID in [lids];
 *	the LID it shows, if that is leased to it, or if the port is carrying traffic;
 *	its lease;
 *	the LID it shows, if that is leased to no other;
 *	the lowest that is leased to nobody; failing that, one leased to a port that is away.
 */
#pragma once

#include "config/config.h"
#include "sm/state/leases.h"

struct manager;

struct lids {
	struct map pinned; /* port GUID to LID */
	uint16_t highest;  /* ever assigned */
	uint32_t lacking;  /* ports for which none was left */
	uint16_t limit;	   /* that they ran into */
};

void lids_free(struct manager *m);

/* Takes in the configuration's LMC and pinned LIDs. Ports that these move apply again. */
void lids_configure(struct manager *m);

/* Gives LIDs to the ports that have arrived. */
void lids_assign(struct manager *m);

/* For a standby: leases each port what it shows, so that it gets it back after a takeover. */
void lids_learn(struct manager *m);

unsigned lids_lmc(struct manager *m, const struct config *config, uint32_t port);
bool lids_would_move(struct manager *m, const struct config *config, uint32_t port);

/*
 * A running port that shows another's LID keeps it. But a cable that moved during discovery can
 * have led a read to the wrong node, so each such port is read once more. True if any is.
 */
bool lids_read_again(struct manager *m);
