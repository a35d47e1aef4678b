/*
 * Damping of trunks that flap. One that goes down three times in close succession is held out of
 * the routes until it has been stable for a time, which doubles while it keeps failing. A host's
 * link is never held: it moves no routes, and bounces in any ordinary boot.
 *
 * A trunk may also be held for its errors. Holds are stored, and pass to the next master.
 */
#pragma once

#include "sm/subnet/core.h"

struct flaps *flaps_create(const struct core *core);
void flaps_destroy(struct flaps *flaps);

/* A trunk has gone down. It is still in the fabric. */
void flaps_note_loss(struct flaps *flaps, uint32_t port);

/* When the link at this port may carry traffic again; 0 if it is not held. */
usec_t flaps_held_until(const struct flaps *flaps, uint32_t port);
bool flaps_is_held_for_errors(const struct flaps *flaps, uint32_t port);

/* Holds a trunk that is up, for this long from now. */
void flaps_hold_for_errors(struct flaps *flaps, uint32_t port, usec_t time);
void flaps_release(struct flaps *flaps, uint32_t port);

/* Takes up the stored holds of the ports that have been found. */
void flaps_adopt_stored(struct flaps *flaps);
