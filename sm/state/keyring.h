/*
 * The keys in force, and all that is derived from a secret.
 *
 * A configuration whose partitions keep ports apart *protects*, unless it says not to. Its keyring
 * then has only secrets: those of m_key_file, or else the one that a master made. Once a master has
 * used one, the keyring is *guarded*. Until then a newcomer must be able to follow another kind of
 * master, or there would be two.
 */
#pragma once

#include "config/config.h"
#include "sm/state/state.h"

/* M_Key protection levels. */
enum {
	LEVEL_HIDES_KEY = 1,
	LEVEL_REFUSES_READS = 2,
};

struct keyring keyring_for(const struct config *config, const struct state *state);
bool keyrings_are_alike(const struct keyring *a, const struct keyring *b);

/* The M_Key of the port with this GUID. */
uint64_t keyring_m_key(const struct m_key_source *source, uint64_t guid);

/* Whether this is the M_Key that some source of the keyring gives that port. */
bool keyring_opens(const struct keyring *keyring, uint64_t guid, uint64_t m_key);

/*
 * Puts our SM_Key in an SMInfo, and a proof of our secret if we have ever had one. The proof holds
 * only for the GUID in that SMInfo, so it is of no use to a host that overhears it.
 */
void keyring_sign(const struct config *config, const struct state *state, uint8_t *sm_info);

/* Whether the manager that sent this SMInfo is one of ours. */
bool keyring_trusts(const struct config *config, const uint8_t *sm_info);

/* Takes out what keyring_sign() put in. */
void keyring_unsign(uint8_t *sm_info);
