/*
 * The partitions and members that were added at run time. They only ever add to what the
 * configuration file grants. The file "partitions" holds them:
 *
 *	partition tenant7 0x0007 2048 10G yes no	P_Key, IPoIB MTU and rate, ipoib, index0
 *	full 0x0002c90300a1b2c1
 *	additions storage 0x0010			to a partition of the configuration file
 *	limited 0x0002c90300a1b2c0/7
 */
#pragma once

#include "qos/partitions.h"
#include "sm/state/state.h"

extern const struct state_document additions_document;

const struct additions *additions_of(const struct state *state);

/* A copy of all that is marked 'run_time' in a policy. */
struct additions *additions_extract(const struct partition_policy *policy);
void additions_free(struct additions *additions);

/* Leaves only what the configuration file says. */
void additions_strip(struct partition_policy *policy);

/*
 * Adds them to a policy that has none, but for members whose partition has left the file. After a
 * clash of names or keys, the policy is good only to be freed.
 */
bool additions_merge(const struct additions *additions, struct partition_policy *policy,
		     struct error *error);

/* Calls back with a line for each partition whose members the merge into 'policy' left out. */
void additions_report_lost(const struct additions *additions, const struct partition_policy *policy,
			   void (*report)(void *context, const char *line), void *context);
