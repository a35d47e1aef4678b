/*
 * M_Keys. Each port's key is derived from a secret and its GUID, so one stolen key opens one port.
 *
 * Ports get protection level 1: anyone may read, and a read shows the key only to those who sent
 * it. So we can find which of several secrets a port has without causing a violation, and a
 * manager with no stored state can still discover the fabric. A secret is stored before it is
 * first used, so it is still tried after it has left the configuration. When no key fits, a Set
 * starts the port's lease, whose expiry reveals the key: nothing locks us out for good.
 */
#pragma once

#include "config/config.h"

struct manager;

/* Of an end port. */
struct port_key {
	uint64_t value;
	uint8_t guesses;
	bool known;
	bool locked; /* every guess was wrong */
};

struct keyring {
	VEC(struct m_key_source) sources; /* those configured, then those used before */
	struct port_key own;		  /* of our port, as last seen */
	struct mad_client knocker;
};

void mkey_init(struct manager *m);
void mkey_halt(struct manager *m);
void mkey_free(struct manager *m);

/* Takes in the keys that have been recorded, the configuration's among them. */
void mkey_configure(struct manager *m);

/* Sets the key, protection and lease that a configuration gives an end port in its PortInfo. */
void mkey_apply(struct manager *m, const struct config *config, uint32_t port, uint8_t *info);

/* The key to send to a port, or beyond it, at this attempt. */
uint64_t mkey_to_send(struct manager *m, uint32_t port, bool beyond, unsigned attempt);

/* Learns from an end port's PortInfo. False if it must be read again, with another key. */
bool mkey_observe(struct manager *m, uint32_t port, const uint8_t *info);

/* An end port has not answered a Get, as one does that another manager has protected fully. */
void mkey_note_silence(struct manager *m, uint32_t port);

/* Whether an SMP that came with this key may manage our own port. */
bool mkey_admits(struct manager *m, uint64_t key);
