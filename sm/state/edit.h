/* Changes to partitions at run time. What the file says can be added to, but not taken away. */
#pragma once

#include "config/config.h"
#include "qos/partitions.h"

enum partition_action {
	PARTITION_ADD,
	PARTITION_REMOVE,
	PARTITION_ADD_MEMBERS,
	PARTITION_REMOVE_MEMBERS,
};

/* Text is as the user gave it, in the notation of the file. NULL stands for a default. */
struct partition_edit {
	enum partition_action action;
	const char *name; /* or, but for PARTITION_ADD, a P_Key */

	/* For PARTITION_ADD. Without a P_Key it takes the lowest that is free. */
	const char *pkey, *ipoib_mtu, *ipoib_rate;
	bool no_ipoib, index0;

	/* For all but PARTITION_REMOVE: words that selector_parse() takes. */
	const char *const *members;
	size_t member_count;
	enum membership membership; /* of those added; MEMBER_NONE stands for MEMBER_FULL */
};

/*
 * Returns a copy of 'running' with the edit made; the file is not read again, and nothing is
 * stored. Adding what is there already succeeds, as does removing a member that is not.
 */
struct config *config_edit_partitions(const struct config *running,
				      const struct partition_edit *edit, struct error *error);

/* By name or P_Key; NULL if there is none. */
struct partition *config_find_partition(const struct partition_policy *policy, const char *name,
					struct error *error);

/* Appends the members that an edit names, sorted. */
bool config_parse_members(const struct partition_edit *edit, selector_vec *selectors,
			  struct error *error);
