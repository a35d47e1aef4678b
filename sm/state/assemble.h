/* The configuration in force is the file's, with what was added at run time merged over it. */
#pragma once

#include "config/config.h"
#include "sm/state/state.h"

/*
 * Completes a configuration that was just read, at the start ('running' is NULL) or for a reload.
 * It changes nothing else. It refuses a file that has lost all its partitions while some kept ports
 * apart, or whose partitions clash with those added at run time; 'config' is then good only to be
 * freed.
 */
bool assemble_config(const struct state *state, struct config *config, const struct config *running,
		     struct error *error);

/* Whether a configuration that was just read has the partitions and members of the running one. */
bool assemble_keeps_partitions(const struct config *config, const struct config *running);

/* The latest state_usable_at() of the documents that follow from a configuration. */
usec_t assemble_usable_at(const struct state *state);
