/*
 * A clean stop. We go on serving until the standbys have everything, and until the hosts know their
 * new master.
 *
 *	phase		on					goes to
 *	SERVING		sm_retire()				FLUSHING
 *	FLUSHING	the standbys have all, or are slow	YIELDING, and we hand over
 *	YIELDING	we no longer linger			OVER, and the election retires
 */
#pragma once

#include "sm/parts.h"

struct retirement *retirement_create(struct sm *sm);
void retirement_destroy(struct retirement *retirement);

/* Only ever from a timer. */
void retirement_review(struct retirement *retirement, bool is_lingering);
