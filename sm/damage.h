/*
 * Stored files that were damaged at the start. One that only an operator could fill again is left
 * as it is, under an alarm, until it is restored or discarded; a restart finds it just the same.
 */
#pragma once

#include "sm/parts.h"

struct damage *damage_create(struct sm *sm);
void damage_destroy(struct damage *damage);

/* Logs what is damaged, and keeps looking at the files that wait for a decision. */
void damage_start(struct damage *damage);

/* Puts in force any such file that is now whole, unless another change is under way. */
void damage_look_for_restored(struct damage *damage);

/* Soon gives a partition to each P_Key that ports hold and that has none: see held_keys.h. */
void damage_name_held_keys(struct damage *damage);
