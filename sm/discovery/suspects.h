/*
 * A trunk that goes down may be the first sign that the switch at its far end is gone, and others
 * with it. Planning round that one trunk would be wasted, and each SMP that is sent to a dead
 * switch, or through one, holds up the rest for a timeout.
 *
 * So if the switch does not answer at once, its neighbours are refreshed, each only after every
 * switch on the way to it has been. Links that they find down make more suspects. The dead are thus
 * cut off without being asked. Rounds wait for this as for any read.
 */
#pragma once

#include "sm/discovery/discovery.h"

struct suspects *suspects_create(struct discovery *discovery);
void suspects_destroy(struct suspects *suspects);

/* A switch port that has lost its trunk. It is read in due course. */
void suspects_add(struct suspects *suspects, uint32_t port);

/* Has a switch scanned, after its trap 128. The link that it reports may be on the way to it. */
void suspects_note_trap(struct suspects *suspects, uint32_t port0);
