#include "sm/state/edit.h"

#include <stdio.h>
#include <strings.h>

#include "config/values.h"
#include "util/bytes.h"

typedef bool value_parser_fn(const char *text, unsigned *value, struct error *error);

static bool parse_given(value_parser_fn *parse, const char *text, unsigned *value,
			struct error *error)
{
	return !text || parse(text, value, error) || error_prefix(error, "%.60s ", text);
}

bool config_parse_members(const struct partition_edit *edit, selector_vec *selectors,
			  struct error *error)
{
	for (size_t i = 0; i < edit->member_count; i++) {
		if (!selector_parse(edit->members[i], selectors, error) ||
		    !selector_may_grant(&selectors->at[selectors->count - 1], error))
			return error_prefix(error, "%.60s ", edit->members[i]);
		if (selectors->count > MAX_MEMBERS)
			return error_set(error, "more than %d members", MAX_MEMBERS);
	}
	vec_sort(selectors, selector_compare);
	return true;
}

static void drop_members(struct partition *partition, const selector_vec *selectors)
{
	uint32_t kept = 0;

	vec_foreach(member, &partition->members)
		if (!member->run_time || !selectors_contain(selectors, &member->selector))
			partition->members.at[kept++] = *member;
	partition->members.count = kept;
}

static void add_members(struct partition *partition, const selector_vec *selectors,
			enum membership membership)
{
	drop_members(partition, selectors);
	vec_foreach(selector, selectors)
		if (selector == selectors->at || selector_compare(selector - 1, selector))
			*vec_add(&partition->members) = (struct member){
				*selector, membership == MEMBER_NONE ? MEMBER_FULL : membership,
				true
			};
}

/* A port that the file admits would stay in, and whoever asked must not believe otherwise. */
static bool remove_members(struct partition *partition, const selector_vec *selectors,
			   struct error *error)
{
	selector_vec added = { 0 };
	bool good = true;

	vec_foreach(member, &partition->members)
		if (member->run_time)
			vec_push(&added, member->selector);
	vec_sort(&added, selector_compare);
	drop_members(partition, selectors);
	vec_foreach(member, &partition->members)
		if (selectors_contain(selectors, &member->selector) &&
		    !selectors_contain(&added, &member->selector))
			good = error_set(
				error,
				"%s is a member of %s by the configuration file; remove it there",
				selector_name(&member->selector).text, partition->name);
	vec_free(&added);
	return good;
}

static unsigned lowest_free_pkey(const struct partition_policy *policy)
{
	uint64_t used[BIT_WORDS(PKEY_FULL)] = { 0 };
	unsigned pkey = 1;

	vec_foreach(partition, &policy->partitions)
		bit_set(used, partition->pkey);
	while (pkey < PKEY_DEFAULT && bit_test(used, pkey))
		pkey++;
	return pkey;
}

static bool describe_partition(const struct partition_edit *edit, struct partition *partition,
			       struct error *error)
{
	*partition = (struct partition){ .index0 = edit->index0,
					 .ipoib = !edit->no_ipoib,
					 .run_time = true,
					 .ipoib_mtu = IPOIB_DEFAULT_MTU,
					 .ipoib_rate = IPOIB_DEFAULT_RATE };
	snprintf(partition->name, sizeof(partition->name), "%s", edit->name);
	return (value_check_name(edit->name, error) || error_prefix(error, "%.70s ", edit->name)) &&
	       parse_given(value_parse_pkey, edit->pkey, &partition->pkey, error) &&
	       parse_given(value_parse_mtu, edit->ipoib_mtu, &partition->ipoib_mtu, error) &&
	       parse_given(value_parse_rate, edit->ipoib_rate, &partition->ipoib_rate, error);
}

static bool is_repeat(const struct partition *old, const struct partition *asked)
{
	return old->run_time && (!asked->pkey || asked->pkey == old->pkey) &&
	       asked->index0 == old->index0 && asked->ipoib == old->ipoib &&
	       asked->ipoib_mtu == old->ipoib_mtu && asked->ipoib_rate == old->ipoib_rate;
}

static struct partition *add_partition(struct partition_policy *policy,
				       const struct partition_edit *edit, struct error *error)
{
	struct partition asked, *old = partitions_by_name(policy, edit->name);

	if (!describe_partition(edit, &asked, error))
		return NULL;
	if (old && is_repeat(old, &asked))
		return old;
	if (old && old->run_time && (!asked.pkey || asked.pkey == old->pkey)) {
		error_set(error, "partition %s exists already, with other options; remove it first",
			  old->name);
		return NULL;
	}
	if (!asked.pkey)
		asked.pkey = lowest_free_pkey(policy);
	if (!old)
		old = partitions_by_pkey(policy, asked.pkey);
	if (old) {
		error_set(error, "partition %s exists already, with the P_Key 0x%04x", old->name,
			  old->pkey);
		return NULL;
	}
	vec_push(&policy->partitions, asked);
	return &policy->partitions.at[policy->partitions.count - 1];
}

struct partition *config_find_partition(const struct partition_policy *policy, const char *name,
					struct error *error)
{
	unsigned pkey;
	struct partition *partition = value_parse_pkey(name, &pkey, error)
					      ? partitions_by_pkey(policy, pkey)
					      : partitions_by_name(policy, name);

	if (!partition)
		error_set(error, "there is no partition %.70s", name);
	return partition;
}

static bool remove_partition(struct partition_policy *policy, struct partition *partition,
			     struct error *error)
{
	if (partition->pkey == PKEY_DEFAULT)
		return error_set(error, "the default partition cannot be removed");
	if (!partition->run_time)
		return error_set(error,
				 "partition %s is in the configuration file; remove it there",
				 partition->name);
	vec_free(&partition->members);
	policy->partitions.count--;
	memmove(partition, partition + 1,
		(policy->partitions.at + policy->partitions.count - partition) *
			sizeof(*partition));
	return true;
}

static bool make_edit(struct partition_policy *policy, const struct partition_edit *edit,
		      const selector_vec *selectors, struct error *error)
{
	struct partition *partition = edit->action == PARTITION_ADD
					      ? add_partition(policy, edit, error)
					      : config_find_partition(policy, edit->name, error);

	if (!partition)
		return false;
	if (edit->action == PARTITION_REMOVE)
		return remove_partition(policy, partition, error);
	if (edit->action == PARTITION_REMOVE_MEMBERS)
		return remove_members(partition, selectors, error);
	add_members(partition, selectors, edit->membership);
	return policy->grants.count + selectors->count <= MAX_MEMBERS ||
	       error_set(error, "partitions may have %d members in all", MAX_MEMBERS);
}

struct config *config_edit_partitions(const struct config *running,
				      const struct partition_edit *edit, struct error *error)
{
	struct config *config = config_copy(running);
	selector_vec selectors = { 0 };
	bool good = config_parse_members(edit, &selectors, error) &&
		    make_edit(config->partitions, edit, &selectors, error);

	vec_free(&selectors);
	if (!good) {
		text_sanitize(error->text, error->text, sizeof(error->text) - 1);
		config_free(config);
		return NULL;
	}
	partitions_index(config->partitions);
	return config;
}
