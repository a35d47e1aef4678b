/*
 * The sources of M_Keys that ports may hold: those configured, then those used before, newest
 * first. In the file "keys" a line is "fixed" or "secret", and the bytes as four hexadecimal words.
 *
 * The file "secret" has one such line: the secret that a master made, for want of any other.
 */
#pragma once

#include "config/config.h"
#include "sm/state/state.h"

enum {
	MAX_SECRETS = 16
};

extern const struct state_document secrets_document, own_secret_document;

const struct secrets *secrets_of(const struct state *state);

uint32_t secrets_count(const struct secrets *secrets);
const struct m_key_source *secrets_at(const struct secrets *secrets, uint32_t index);

/* Puts those of the keyring first, and then the rest of m_key_file. */
void secrets_record(struct state *state, struct keyring keyring, const struct config *config);

/* NULL if there is none. */
const struct m_key_source *own_secret_of(const struct state *state);
void own_secret_make(struct state *state, struct env *env);

/* Takes up a file that an operator has copied from the master. */
void own_secret_read_again(struct state *state);
