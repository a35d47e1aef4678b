/*
 * A master that may lack changes to the run-time partitions must not undo them. Each end port names
 * the manager that last configured it. If that is another ibsmd, whose documents we do not have, we
 * record a doubt, and from then on ports keep their keys (see held_keys.h). We also record one if a
 * peer has documents that we have yet to take in.
 *
 * When all else has converged, the keys that were found are compared with the partitions. If they
 * agree, the doubt ends. If not, it stays, under an alarm, until that manager's documents have come
 * or an operator has decided.
 *
 *	verdict		on					goes to
 *	NONE		all is quiet, and there is a doubt	WAITING, for peers' documents
 *	WAITING		they are in, or overdue; keys differ	HOLDING
 *	any		the keys agree, or the doubts have ended	NONE
 */
#pragma once

#include "sm/parts.h"

struct doubting *doubting_create(struct sm *sm);
void doubting_destroy(struct doubting *doubting);

/* The subnet will be read afresh. We have all that the master at this LID did; 0 for none. */
void doubting_restart(struct doubting *doubting, uint16_t predecessor);

/* Ports have their LIDs, and new ones are about to be written. */
void doubting_look(struct doubting *doubting);

/* Ends the doubts that a peer has answered. */
void doubting_review(struct doubting *doubting);

/* Nothing else is left to do. False if the subnet has not converged after all. */
bool doubting_conclude(struct doubting *doubting);

bool doubting_is_holding(const struct doubting *doubting);
bool doubting_describe(const struct doubting *doubting, struct error *alarm);
