/*
 * What the election has decided, for the parts below it to read. Permission to write is a lease:
 * if the process is stopped for long, it has run out by the time that anything else runs.
 */
#pragma once

#include "sm/subnet/core.h"

struct write_lease {
	usec_t until;		 /* 0 if we may not write */
	usec_t until_while_busy; /* work under way goes stale sooner */
};

struct role *role_create(const struct core *core);
void role_destroy(struct role *role);

enum sm_state role_state(const struct role *role);
bool role_is_master(const struct role *role);
bool role_may_write(const struct role *role);

/* For the election alone. */
void role_set(struct role *role, enum sm_state state, struct write_lease lease);
