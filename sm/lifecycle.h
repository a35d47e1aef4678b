/*
 * What follows when our role changes, and when the subnet has converged.
 *
 * A master that hands over to a standby stops writing at once. But hosts go on asking it until they
 * have been told of the new one, so it lingers: it keeps its view, and the SA answers what changes
 * nothing.
 */
#pragma once

#include "sm/election/election.h"
#include "sm/parts.h"

struct lifecycle *lifecycle_create(struct sm *sm);

/* Also forgets the subnet. */
void lifecycle_destroy(struct lifecycle *lifecycle);

void lifecycle_change_role(struct lifecycle *lifecycle, struct role_change change);

/* Lets the election and the round act on what the agenda holds. Only ever from a timer. */
void lifecycle_review(struct lifecycle *lifecycle);

/* Whether nothing is left to read, plan or write. */
bool lifecycle_is_quiet(const struct lifecycle *lifecycle);

bool lifecycle_is_lingering(const struct lifecycle *lifecycle);
