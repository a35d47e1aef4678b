/*
 * Watches every P_Key table that is written, so that no host regains a key that was taken from it.
 *
 * One case is beyond any manager: it has not been sent the removal, and the host was reset before
 * that manager first read it, so nothing on the fabric showed that the key had gone.
 */
#pragma once

#include "tests/sm/random/orders.h"

struct regain *regain_create(struct testbed *bed, const struct orders *orders);
void regain_destroy(struct regain *regain);

/* A MAD is on its way from one port to another. */
void regain_watch(struct regain *regain, uint32_t from, uint32_t to, const uint8_t *mad);

/* Whether that one case has come about. */
bool regain_was_excused(const struct regain *regain);
bool regain_never_happened(const struct regain *regain, struct error *error);
