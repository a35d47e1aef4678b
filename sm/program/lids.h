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

#include "sm/program/program.h"
#include "util/codec.h"

struct lids *lids_create(struct program *program, struct assigned *assigned);
void lids_destroy(struct lids *lids);

/* Takes in the configuration's LMC and pinned LIDs. Ports that these move apply again. */
void lids_configure(struct lids *lids);

/*
 * A running port that shows another's LID keeps it. But a cable that moved during discovery can
 * have led a read to the wrong node, so each such port is read once more. True if any is.
 */
bool lids_read_again(struct lids *lids);

/* Gives LIDs to the ports that have arrived. */
void lids_assign(struct lids *lids);

/* Whether an end port has been given its LIDs since its link last changed. */
bool lids_is_settled(struct lids *lids, uint32_t port);
void lids_void(struct lids *lids, uint32_t port);

/* At the next round the port moves to this LID, if that is free and it has none in [lids]. */
void lids_bequeath(struct lids *lids, uint32_t port, uint16_t lid);

/*
 * For a standby: notes the LID that each port shows. If the master will not send its leases, each
 * port is leased that LID, so that it gets it back after a takeover.
 */
void lids_learn(struct lids *lids, bool as_leases);

/* Another manager's leases have come. Where they differ from the LIDs in use, those in use win. */
void lids_renew_leases(struct lids *lids);

/* An end port's LIDs, for a successor. False if they make no sense. */
void lids_write_record(struct lids *lids, uint32_t port, struct buffer *out);
bool lids_adopt(struct lids *lids, uint32_t port, struct decoder *in);

/* Whether a configuration pins the port to another LID. */
bool lids_would_move(const struct lids *lids, const struct config *config, uint32_t port);

/* False unless there were ports for which no LID was left. */
bool lids_describe_lack(const struct lids *lids, struct error *alarm);
