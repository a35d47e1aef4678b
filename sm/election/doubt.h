/*
 * Word from discovery that SMPs may have gone astray, so that the subnet must be read again. Twin
 * switches can raise doubts without end, and the subnet must be managed between them. So doubts
 * that come close together are acted on less and less often.
 */
#pragma once

#include "util/env.h"

/* Zero is a fine start. */
struct doubt {
	const char *reason; /* NULL if there is no doubt */
	usec_t acted_at;
	unsigned recent; /* doubts that were acted on close together */
};

/* 'reason' must last. */
void doubt_raise(struct doubt *doubt, const char *reason, usec_t now);
bool doubt_is_due(const struct doubt *doubt, usec_t now);

/* The subnet will be read again because of it. Returns the reason. */
const char *doubt_act(struct doubt *doubt, usec_t now);

/* The subnet will be read again, for whatever reason. */
void doubt_dismiss(struct doubt *doubt);
