#include "sm/state/additions.h"

#include <stdio.h>

#include "config/values.h"

enum {
	ADDITIONS_WORDS = 3,
	PARTITION_WORDS = 7
};

typedef VEC(struct partition) partition_vec;

/* A partition that is not 'run_time' stands for one of the file, and lists the members added. */
struct additions {
	partition_vec partitions;
};

static void *create(void)
{
	return xcalloc(1, sizeof(struct additions));
}

void additions_free(struct additions *additions)
{
	vec_foreach(partition, &additions->partitions)
		vec_free(&partition->members);
	vec_free(&additions->partitions);
	free(additions);
}

static void destroy(void *value)
{
	additions_free(value);
}

static const char *yes_or_no(bool value)
{
	return value ? "yes" : "no";
}

static void format_partition(struct buffer *body, const struct partition *partition)
{
	if (partition->run_time)
		buffer_printf(body, "partition %s 0x%04x %u %s %s %s\n", partition->name,
			      partition->pkey, mtu_bytes(partition->ipoib_mtu),
			      value_rate_name(partition->ipoib_rate).text,
			      yes_or_no(partition->ipoib), yes_or_no(partition->index0));
	else
		buffer_printf(body, "additions %s 0x%04x\n", partition->name, partition->pkey);
	vec_foreach(member, &partition->members)
		buffer_printf(body, "%s %s\n", membership_name(member->membership),
			      selector_name(&member->selector).text);
}

static void format(const void *value, struct buffer *body)
{
	const struct additions *additions = value;

	vec_foreach(partition, &additions->partitions)
		format_partition(body, partition);
}

static bool parse_header(char **words, unsigned count, struct partition *partition)
{
	struct error ignored;

	partition->run_time = count == PARTITION_WORDS;
	if (strcmp(words[0], partition->run_time ? "partition" : "additions") != 0 ||
	    !value_check_name(words[1], &ignored) ||
	    !value_parse_pkey(words[2], &partition->pkey, &ignored))
		return false;
	snprintf(partition->name, sizeof(partition->name), "%s", words[1]);
	return !partition->run_time ||
	       (value_parse_mtu(words[3], &partition->ipoib_mtu, &ignored) &&
		value_parse_rate(words[4], &partition->ipoib_rate, &ignored) &&
		text_parse_bool(words[5], &partition->ipoib) &&
		text_parse_bool(words[6], &partition->index0));
}

static bool parse_member(char **words, struct partition *partition)
{
	enum membership membership = membership_parse(words[0]);
	selector_vec selectors = { 0 };
	struct error ignored;
	bool good = membership != MEMBER_NONE && selector_parse(words[1], &selectors, &ignored) &&
		    selector_may_grant(selectors.at, &ignored);

	if (good)
		*vec_add(&partition->members) = (struct member){ *selectors.at, membership, true };
	vec_free(&selectors);
	return good;
}

static bool parse_line(void *value, char *line)
{
	partition_vec *added = &((struct additions *)value)->partitions;
	char *words[PARTITION_WORDS + 1] = { NULL };
	unsigned count = 0;

	while (count < ARRAY_SIZE(words) && (words[count] = text_next_word(&line, " ")))
		count++;
	if (count == ADDITIONS_WORDS || count == PARTITION_WORDS)
		return parse_header(words, count, vec_add(added));
	return count == 2 && added->count && parse_member(words, &added->at[added->count - 1]);
}

const struct state_document additions_document = {
	.name = "partitions",
	.version = 1,
	.create = create,
	.parse_line = parse_line,
	.format = format,
	.destroy = destroy,
	.needs_decision = true,
	.if_damaged = "ports keep the P_Keys that they hold",
};

const struct additions *additions_of(const struct state *state)
{
	return state_value(state, &additions_document);
}

struct additions *additions_extract(const struct partition_policy *policy)
{
	struct additions *additions = create();

	vec_foreach(partition, &policy->partitions) {
		struct partition added = *partition;

		memset(&added.members, 0, sizeof(added.members));
		vec_foreach(member, &partition->members)
			if (member->run_time)
				vec_push(&added.members, *member);
		if (added.run_time || added.members.count)
			vec_push(&additions->partitions, added);
	}
	return additions;
}

void additions_strip(struct partition_policy *policy)
{
	uint32_t partitions_kept = 0;

	vec_foreach(partition, &policy->partitions) {
		uint32_t members_kept = 0;

		vec_foreach(member, &partition->members)
			if (!member->run_time)
				partition->members.at[members_kept++] = *member;
		partition->members.count = members_kept;
		if (partition->run_time)
			vec_free(&partition->members);
		else
			policy->partitions.at[partitions_kept++] = *partition;
	}
	policy->partitions.count = partitions_kept;
	partitions_index(policy);
}

/* A key that has passed to another name must not take its members along. NULL if there is none. */
static struct partition *counterpart(const struct partition_policy *policy,
				     const struct partition *added)
{
	struct partition *target = partitions_by_pkey(policy, added->pkey);

	if (added->pkey == PKEY_DEFAULT || target == partitions_by_name(policy, added->name))
		return target;
	return NULL;
}

static bool merge_one(struct partition_policy *policy, const struct partition *added,
		      struct error *error)
{
	struct partition *target = counterpart(policy, added);

	if (!target && !added->run_time)
		return true; /* its partition has left the file */
	if (!target) {
		const struct partition *rival = partitions_by_pkey(policy, added->pkey);

		if (!rival)
			rival = partitions_by_name(policy, added->name);
		if (rival)
			return error_set(error,
					 "[partition %s] clashes with %s, P_Key 0x%04x, which was "
					 "added at run time; give it another name and P_Key, or "
					 "the same two",
					 rival->name, added->name, added->pkey);
		target = vec_add(&policy->partitions);
		*target = *added;
		memset(&target->members, 0, sizeof(target->members));
	}
	vec_foreach(member, &added->members)
		vec_push(&target->members, *member);
	return true;
}

bool additions_merge(const struct additions *additions, struct partition_policy *policy,
		     struct error *error)
{
	vec_foreach(added, &additions->partitions)
		if (!merge_one(policy, added, error))
			return false;
	partitions_index(policy);
	return true;
}

void additions_report_lost(const struct additions *additions, const struct partition_policy *policy,
			   void (*report)(void *context, const char *line), void *context)
{
	struct error line;

	vec_foreach(added, &additions->partitions) {
		if (counterpart(policy, added))
			continue;
		error_set(&line,
			  "partition %s, P_Key 0x%04x, has left the file, and with it %u member%s "
			  "added at run time",
			  added->name, added->pkey, added->members.count,
			  text_plural(added->members.count));
		report(context, line.text);
	}
}
