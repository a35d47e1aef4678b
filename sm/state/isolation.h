/*
 * Whether the master's configuration file last kept some ports apart, so that no manager opens the
 * fabric for want of that file. If so, the file "isolation" has the line "yes". It has the line
 * "protected" once a master has put a secret in force.
 */
#pragma once

#include "config/config.h"
#include "sm/state/state.h"

extern const struct state_document isolation_document;

struct isolation {
	bool keeps_apart;
	bool is_protected;
};

struct isolation isolation_of(const struct state *state);

/* Whether ports were kept apart, and this configuration has no partitions to do it with. */
bool isolation_is_lacking(const struct state *state, const struct config *config);

void isolation_record(struct state *state, struct isolation isolation);
