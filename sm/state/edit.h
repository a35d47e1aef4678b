/* Changes to partitions at run time. What the file says can be added to, but not taken away. */
#pragma once

#include "config/config.h"
#include "qos/partitions.h"

enum partition_action {
	PARTITION_ADD,
	PARTITION_REMOVE,
	PARTITION_SET,
	PARTITION_ADD_MEMBERS,
	PARTITION_REMOVE_MEMBERS,
};

/* Text is as the user gave it, in the notation of the file. NULL stands for a default. */
struct partition_edit {
	enum partition_action action;
	const char *name; /* or, but for PARTITION_ADD, a P_Key */

	/* For PARTITION_ADD. Without a P_Key it takes the lowest that is free, and not resting. */
	const char *pkey, *ipoib_rate;
	const uint64_t *resting; /* optional: a bit for each P_Key that was freed lately */
	bool no_ipoib, index0;

	/* For that and PARTITION_SET, where NULL leaves one as it is. All but the first take
	 * "none". */
	const char *ipoib_mtu, *mtu, *rate, *class, *sl;

	/* Words that selector_parse() takes. */
	const char *const *members;
	size_t member_count;
	enum membership membership; /* of those added; MEMBER_NONE stands for MEMBER_FULL */
	const uint8_t *memberships; /* optional: one for each member, in its place */
	bool members_index0;
	bool is_exclusive;  /* those added must belong to no other tenant */
	bool replaces;	    /* those added become the only ones */
	bool ends_if_empty; /* a run-time partition goes with its last member */
	bool may_be_absent; /* then nothing is done */
};

struct edit_outcome {
	struct config *config;
	unsigned pkey;	    /* of the partition that was edited; NONE if it was absent */
	selector_vec named; /* the members of the edit, sorted */
};

/*
 * Makes the edit in a copy of 'running'; the file is not read again, and nothing is stored. Adding
 * what is there already succeeds, as does removing a member that is not.
 */
bool config_edit_partitions(const struct config *running, const struct partition_edit *edit,
			    struct edit_outcome *outcome, struct error *error);
void edit_outcome_free(struct edit_outcome *outcome);

/* By name or P_Key; NULL if there is none. */
struct partition *config_find_partition(const struct partition_policy *policy, const char *name,
					struct error *error);

/* Appends the members that an edit names, sorted. */
bool config_parse_members(const struct partition_edit *edit, selector_vec *selectors,
			  struct error *error);

/* Sets "mtu", "rate", "class" or "sl", or clears it for "none". The last two replace each other. */
bool config_set_term(struct partition_terms *terms, const char *name, const char *text,
		     struct error *error);
