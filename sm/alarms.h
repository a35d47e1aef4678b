/*
 * Alarms: why the subnet, or the manager, is not as it should be. Each cause has an alarm of its
 * own, which is logged as it comes and goes, and sm->alarm shows them all.
 */
#pragma once

#include "sm/parts.h"

struct alarms *alarms_create(struct sm *sm);
void alarms_destroy(struct alarms *alarms);

/* Those about the fabric are reviewed at each convergence, and only a master has them. */
void alarms_review_fabric(struct alarms *alarms);
void alarms_drop_fabric(struct alarms *alarms);

/* Those about stored files are reviewed whenever one changes, on a standby too. */
void alarms_review_state(struct alarms *alarms);

/* Standbys that lack what we have. This is cheap, and is done at every review. */
void alarms_review_standbys(struct alarms *alarms);

/* Why a run-time partition cannot stand beside those of our file; "" if all can. */
void alarms_note_clash(struct alarms *alarms, const struct error *clash);

/* An empty text ends it. */
void alarms_note_lockout(struct alarms *alarms, const struct error *alarm);
