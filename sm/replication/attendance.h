/*
 * The managers that we keep in step, or have: when each may be called, and which have fallen out.
 * One that is gone without a goodbye stays listed, under an alarm.
 */
#pragma once

#include "sm/election/peer.h"
#include "sm/subnet/core.h"

struct attendance *attendance_create(const struct core *core, const sm_peer_vec *peers);
void attendance_destroy(struct attendance *attendance);
void attendance_clear(struct attendance *attendance);

/* The peer with this port GUID, or NULL. */
const struct sm_peer *attendance_peer(const struct attendance *attendance, uint64_t guid);

/*
 * Whether a peer has shown that it speaks the protocol since our last link to it ended. If so, it
 * counts an attempt, and gives its number.
 */
bool attendance_may_call(struct attendance *attendance, const struct sm_peer *peer,
			 unsigned *attempt);

/* 'trouble' is NULL if it is in step, and must last. Changes are logged. */
void attendance_note_step(struct attendance *attendance, uint64_t guid, const char *trouble);
void attendance_note_link_ended(struct attendance *attendance, uint64_t guid, const char *reason);
void attendance_note_goodbye(struct attendance *attendance, uint64_t guid);

/* Forgets those that are gone. */
void attendance_retire_absent(struct attendance *attendance);

/* Since when it has been out of step; 0 if it is in step, or unknown. */
usec_t attendance_out_since(const struct attendance *attendance, uint64_t guid);

/* False unless a standby has fallen out of step, or has long failed to get in. */
bool attendance_describe_alarm(const struct attendance *attendance, struct error *alarm);
