/*
 * The sources of M_Keys that ports may hold: those configured, then those used before, newest
 * first. In the file "keys" a line is "fixed" or "secret", and the bytes as four hexadecimal words.
 */
#pragma once

#include "config/config.h"
#include "sm/state/state.h"

enum {
	MAX_SECRETS = 16
};

extern const struct state_document secrets_document;

const struct secrets *secrets_of(const struct state *state);

uint32_t secrets_count(const struct secrets *secrets);
const struct m_key_source *secrets_at(const struct secrets *secrets, uint32_t index);

/* Puts those of a configuration first. */
void secrets_record(struct state *state, const struct config *config);
