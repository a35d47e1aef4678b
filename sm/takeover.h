/*
 * A warm takeover: a standby starts from what the master told it, instead of reading the subnet.
 *
 * The switches are asked for their change bits, and the other managers for their roles, before it
 * may win. It then serves the SA and tells the hosts at once. If the master has stopped, and did
 * nothing after it sealed its records, repairs go ahead too, and a sweep reads everything back
 * meanwhile. If not, no round begins until every link has been read, and it reads every table.
 *
 *	phase		on					goes to
 *	NONE		the records are adopted			ELECTING
 *	ELECTING	we are master				TELLING
 *	TELLING		hosts have been told, or most have	CHECKING; if in doubt, SCANNING
 *	SCANNING	every switch port has been read		CHECKING
 *	CHECKING	the first round has ended		NONE, and the sweep begins
 */
#pragma once

#include "sm/parts.h"

struct takeover *takeover_create(struct sm *sm);
void takeover_destroy(struct takeover *takeover);

/* Whether our records of the last master are fit to start from. */
bool takeover_is_possible(const struct sm *sm);

/* In place of the first read. If it fails, the subnet must be emptied again. */
bool takeover_begin(struct takeover *takeover);

/*
 * We have become master. False unless it has begun. It asks for the first round only when the hosts
 * have been told, which matters more, unless a fault asks sooner.
 */
bool takeover_lead(struct takeover *takeover);
void takeover_review(struct takeover *takeover);

bool takeover_is_over(const struct takeover *takeover);
