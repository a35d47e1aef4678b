/*
 * A manager that is not master, and cannot get into a protected subnet: it lacks the secret, or the
 * cabling that says which key to send. It raises an alarm, and watches for a copy of the secret.
 *
 * If no master asks after it either, it starts the lease of every port at once, by LID. Discovery
 * alone would start them one hop at a time, and so wait for a whole lease at each.
 */
#pragma once

#include "sm/parts.h"

struct lockout *lockout_create(struct sm *sm);
void lockout_destroy(struct lockout *lockout);

/* Indices may become void. */
void lockout_halt(struct lockout *lockout);
