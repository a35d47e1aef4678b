/*
 * The managers that we keep in step, or have: when each may be called, and which have fallen out.
 * One that is gone without a goodbye stays on it, under an alarm.
 */
#pragma once

#include "sm/election/peer.h"
#include "sm/subnet/core.h"

struct manager_roster *roster_create(const struct core *core, const sm_peer_vec *peers);
void roster_destroy(struct manager_roster *roster);
void roster_clear(struct manager_roster *roster);

/* The peer with this port GUID, or NULL. */
const struct sm_peer *roster_peer(const struct manager_roster *roster, uint64_t guid);

/*
 * Whether a peer has shown that it speaks the protocol since our last link to it ended. If so, it
 * counts an attempt, and gives its number.
 */
bool roster_may_call(struct manager_roster *roster, const struct sm_peer *peer, unsigned *attempt);

/* 'trouble' is NULL if it is in step, and must last. Changes are logged. */
void roster_note_step(struct manager_roster *roster, uint64_t guid, const char *trouble);
void roster_note_link_ended(struct manager_roster *roster, uint64_t guid, const char *reason);
void roster_note_goodbye(struct manager_roster *roster, uint64_t guid);

/* Forgets those that are gone. */
void roster_retire_absent(struct manager_roster *roster);

/* Since when it has been out of step; 0 if it is in step, or unknown. */
usec_t roster_out_since(const struct manager_roster *roster, uint64_t guid);

/* False unless a standby has fallen out of step, or has long failed to get in. */
bool roster_describe_alarm(const struct manager_roster *roster, struct error *alarm);
