/* What a fabric must be capable of once it has settled, whatever it has been through. */
#pragma once

#include "tests/sm/random/members.h"

/* Each master knows every link as it is, though it learned of them one event at a time. */
bool postcondition_is_known(struct testbed *bed, struct error *error);

/* A further sweep writes to no table. */
bool postcondition_sweeps_quietly(struct testbed *bed, struct error *error);

/*
 * Hosts join the broadcast group, and a few trunks then fail or return, one at a time. No write may
 * interrupt a working route unannounced, and every member must get each packet once.
 */
bool postcondition_repairs_gently(struct testbed *bed, struct members *members, struct rng *rng,
				  struct error *error);
