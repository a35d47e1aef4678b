/*
 * The partitions and members that were added at run time. They only ever add to what the
 * configuration file grants. The file "partitions" holds them:
 *
 *	partition tenant7 0x0007 2048 10G yes no	P_Key, IPoIB MTU and rate, ipoib, index0
 *	partition tenant8 0x0008 2048 10G yes no mtu 2048 rate 100G class gold	or "sl 3"
 *	member tenant7 0x0007 0x0002c90300a1b2c1 full index0
 *	member storage 0x0010 0x0002c90300a1b2c0/7 limited	of a partition of the file
 *
 * The lines of each P_Key are a section.
 */
#pragma once

#include "qos/partitions.h"
#include "sm/state/state.h"

extern const struct state_document additions_document;

const struct additions *additions_of(const struct state *state);

/* A copy of all that is marked 'run_time' in a policy, for one P_Key or NONE for all. */
struct additions *additions_extract(const struct partition_policy *policy, unsigned pkey);
void additions_free(struct additions *additions);

/* Leaves only what the configuration file says. */
void additions_strip(struct partition_policy *policy);

/*
 * Adds them to a policy that has none, but for members whose partition is not in the file. False if
 * some partition is left out too, because its name or key clashes with the file.
 */
bool additions_merge(const struct additions *additions, struct partition_policy *policy,
		     struct error *error);

/*
 * Brings one P_Key of a merged policy up to date with its section. False, with nothing changed, if
 * names or keys may clash, which only a merge of everything can settle.
 */
bool additions_merge_section(const struct additions *section, unsigned pkey,
			     struct partition_policy *policy);

/* Copies over what was stored, and is in neither policy. Another manager's file may have a use. */
void additions_keep_unused(struct additions *additions, const struct additions *stored,
			   const struct partition_policy *before,
			   const struct partition_policy *after);

/* The run-time partition with this name or P_Key, or NULL. */
const struct partition *additions_find(const struct additions *additions, const char *name);

/* Sets the bit of each P_Key that has lost its partition, or a member, since that date. */
void additions_mark_freed(const struct state *state, usec_t since, uint64_t *pkeys);

/* Appends the lines of all in this partition that is marked 'run_time'. */
void additions_format_one(const struct partition *partition, struct buffer *lines);

/* Each appends a line of the file. */
void additions_format_partition(const struct partition *partition, struct buffer *lines);
void additions_format_member(const struct partition *partition, const struct member *member,
			     struct buffer *lines);

/* Calls back with a line for each partition whose members the merge into 'policy' left out. */
void additions_report_lost(const struct additions *additions, const struct partition_policy *policy,
			   void (*report)(void *context, const char *line), void *context);
