/*
 * Stored files that were damaged at the start. One that only an operator could fill again is left
 * as it is, under an alarm, until it is restored or discarded; a restart finds it just the same.
 */
#pragma once

#include "util/env.h"

struct manager;

struct damage {
	struct timer watch;
	struct error clash; /* why a restored file was last turned down, which is logged once */
};

/* Logs what is damaged, and keeps looking at the files that wait for a decision. */
void damage_start(struct manager *m);
void damage_free(struct manager *m);

/* Puts in force any such file that is now whole, unless another change is under way. */
void damage_look_for_restored(struct manager *m);
