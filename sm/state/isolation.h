/*
 * Whether the configuration file last kept some ports apart, so that losing that file cannot open
 * the fabric. The file "isolation" says "yes" or "no".
 */
#pragma once

#include "sm/state/state.h"

extern const struct state_document isolation_document;

bool isolation_was_in_force(const struct state *state);
void isolation_record(struct state *state, bool in_force);
