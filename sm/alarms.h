/*
 * Alarms: why the subnet, or the manager, is not as it should be. Each cause has an alarm of its
 * own, which is logged as it comes and goes, and sm->alarm shows them all.
 */
#pragma once

#include "util/vec.h"

struct manager;

/* The text of each alarm of one family, by its place there; "" while it is not raised. */
typedef VEC(struct error) alarm_vec;

struct alarms {
	alarm_vec fabric;
	alarm_vec state;
};

/* Those about the fabric are reviewed at each convergence, and only a master has them. */
void alarms_review_fabric(struct manager *m);
void alarms_drop_fabric(struct manager *m);

/* Those about stored files are reviewed whenever one changes, on a standby too. */
void alarms_review_state(struct manager *m);

void alarms_free(struct manager *m);
