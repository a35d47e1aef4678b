/*
 * A trunk whose errors are critical, and rise again, is held out of the routes until it is clean.
 * That is done only while each of its switches keeps half of its trunks to the other's level.
 */
#pragma once

#include "sm/health/counters.h"

/* For a reading that is not yet in the log of errors. */
void quarantine_consider(struct sm *sm, uint32_t port, const uint64_t *rises, usec_t interval);

/* Releases the trunks that can no longer be spared. */
void quarantine_review(struct sm *sm);
