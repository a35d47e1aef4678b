/*
 * M_Keys. Each port's key is derived from a secret and its GUID, so one stolen key opens one port.
 *
 * A host sees every key that is sent to it, so the far end of a cable is only ever sent its own, or
 * that of the port which was there last. At level 1 anyone may read, and a read shows the key only
 * to those who sent it. At level 2 a wrong key meets silence.
 *
 * A secret is stored before it is first used, so it is still tried after it has left the
 * configuration. When no key fits, a refused request starts the port's lease, whose expiry reveals
 * the key: nothing locks us out for good.
 */
#pragma once

#include "sm/subnet/core.h"

enum mkey_knowledge {
	MKEY_GUESSING,
	MKEY_KNOWN,
	MKEY_LOCKED, /* every guess was wrong */
};

struct mkeys *mkeys_create(const struct core *core);
void mkeys_destroy(struct mkeys *mkeys);

/* Indices are void. */
void mkeys_clear(struct mkeys *mkeys);

/* Takes in the keys that have been recorded, the configuration's among them. */
void mkeys_configure(struct mkeys *mkeys);

/* Whether there is any key to try. */
bool mkeys_in_use(const struct mkeys *mkeys);

/* Of an end port. The key is 0 unless it is known. */
enum mkey_knowledge mkeys_knowledge(struct mkeys *mkeys, uint32_t port);
uint64_t mkeys_held_by(struct mkeys *mkeys, uint32_t port);

/* Sets the key, protection and lease that a configuration gives an end port in a PortInfo. */
void mkeys_apply(struct mkeys *mkeys, const struct config *config, uint32_t port, uint8_t *info);

/* The key to send to a port, or beyond it, at this attempt. */
uint64_t mkeys_to_send(struct mkeys *mkeys, uint32_t port, bool beyond, unsigned attempt);

/* Whether an SMP that came with this key may manage our own port, which has this GUID. */
bool mkeys_admit(const struct mkeys *mkeys, uint64_t guid, uint64_t key);

/* Stores the cabling, without which the next discovery could not tell which keys to send. */
void mkeys_record_neighbours(struct mkeys *mkeys);

/* We have started the lease of every port, and so expect each to open. */
void mkeys_note_leases_started(struct mkeys *mkeys);
bool mkeys_leases_are_running(const struct mkeys *mkeys);

/* The rest is for sm/discovery/ alone. */

/* While it is unveiled, a switch's port 0 is to answer reads that have no key. */
void mkeys_unveil(struct mkeys *mkeys, uint32_t port, bool is_unveiled);

/* Learns from an end port's PortInfo. While we are guessing, it must be read again. */
enum mkey_knowledge mkeys_observe(struct mkeys *mkeys, uint32_t port, const uint8_t *info);

/* An end port has not answered a Get, as one does that another manager has protected fully. */
void mkeys_note_silence(struct mkeys *mkeys, uint32_t port);

void mkeys_forget(struct mkeys *mkeys, uint32_t port);
