/*
 * What a standby has of its master: the records as last sealed, and enough news of the master to
 * tell how far they can be trusted.
 */
#pragma once

#include "sm/replication/exchange.h"
#include "sm/replication/mark.h"
#include "sm/replication/messages.h"
#include "sm/replication/records.h"

struct replica *replica_create(const struct core *core);
void replica_destroy(struct replica *replica);

/* We are master. The first is for when we have taken the records in, the second for convergence. */
void replica_drop_records(struct replica *replica);
void replica_forget_master(struct replica *replica);

/* Takes the rest of a message of a feed. False if it makes no sense. */
bool replica_take(struct replica *replica, uint32_t link_id, enum message_kind kind,
		  struct decoder *in);

/* Some manager is master. Its mark has no run if it does not speak the protocol. */
void replica_note_master(struct replica *replica, const struct mark *mark);

/* We have taken in the documents of the master at this LID. */
void replica_note_documents(struct replica *replica, const struct standing *standing, uint16_t lid);

/* The LID of the last master if it was heard of just now, and we have its documents; or else 0. */
uint16_t replica_predecessor(const struct replica *replica);

/* NULL unless the last master has sealed it. */
const struct volume *replica_volume(const struct replica *replica, enum volume_id volume);

/* Whether, for all that we know, the master has done nothing since it sealed the fabric. */
bool replica_is_current(const struct replica *replica);

/* Whether some master that does not speak the protocol has been met. */
bool replica_met_foreign_master(const struct replica *replica);

/* When a master last gave a sign of life. */
usec_t replica_heard_at(const struct replica *replica);
