#include "sm/state/edit.h"

#include <stdio.h>
#include <strings.h>

#include "config/values.h"
#include "util/bytes.h"
#include "util/hash.h"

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
			return error_prefix(error, "%.60s ", edit->members[i]) ||
			       error_classify(error, ERROR_INVALID);
		if (selectors->count > MAX_MEMBERS)
			return error_as(error, ERROR_INVALID, "more than %d members", MAX_MEMBERS);
	}
	vec_sort(selectors, selector_compare);
	return true;
}

/* NULL stands for all that were added at run time. */
static void drop_members(struct partition *partition, const selector_vec *selectors)
{
	uint32_t kept = 0;

	vec_foreach(member, &partition->members)
		if (!member->run_time ||
		    (selectors && !selectors_contain(selectors, &member->selector)))
			partition->members.at[kept++] = *member;
	partition->members.count = kept;
}

static enum membership membership_of(const struct partition_edit *edit, size_t index)
{
	enum membership given = edit->memberships ? edit->memberships[index] : edit->membership;

	return given == MEMBER_NONE ? MEMBER_FULL : given;
}

/* Every word has been parsed before. Where a member is named twice, the first counts. */
static void add_members(struct partition *partition, const struct partition_edit *edit,
			const selector_vec *sorted)
{
	struct map added = { 0 };
	selector_vec named = { 0 };
	struct error ignored;

	drop_members(partition, edit->replaces ? NULL : sorted);
	for (size_t i = 0; i < edit->member_count; i++) {
		named.count = 0;
		selector_parse(edit->members[i], &named, &ignored);
		vec_foreach(selector, &named) {
			uint64_t key = selector_hash(0, selector);

			if (map_get(&added, key) == NONE)
				*vec_add(&partition->members) =
					(struct member){ *selector, membership_of(edit, i), true,
							 edit->members_index0 };
			map_put(&added, key, true);
		}
	}
	vec_free(&named);
	map_free(&added);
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
			good = error_as(
				error, ERROR_CONFLICT,
				"%s is a member of %s by the configuration file; remove it there",
				selector_name(&member->selector).text, partition->name);
	vec_free(&added);
	return good;
}

/* PKEY_DEFAULT if there is none. */
static unsigned lowest_free_pkey(const struct partition_policy *policy, const uint64_t *resting)
{
	uint64_t used[BIT_WORDS(PKEY_FULL)] = { 0 };
	unsigned pkey = 1;

	if (resting)
		memcpy(used, resting, sizeof(used));
	vec_foreach(partition, &policy->partitions)
		bit_set(used, partition->pkey);
	while (pkey < PKEY_DEFAULT && bit_test(used, pkey))
		pkey++;
	return pkey;
}

static bool set_sl(struct partition_terms *terms, const char *text, struct error *error)
{
	uint64_t sl;

	if (!text_parse_number(text, &sl) || sl >= SL_COUNT)
		return error_set(error, "is not an SL from 0 to %d", SL_COUNT - 1);
	terms->sl = sl;
	terms->has_sl = true;
	return true;
}

bool config_set_term(struct partition_terms *terms, const char *name, const char *text,
		     struct error *error)
{
	bool clears = !strcasecmp(text, "none");

	if (!strcmp(name, "mtu")) {
		terms->mtu = 0;
		return clears || value_parse_mtu(text, &terms->mtu, error);
	}
	if (!strcmp(name, "rate")) {
		terms->rate = 0;
		return clears || value_parse_rate(text, &terms->rate, error);
	}
	*terms = (struct partition_terms){ .mtu = terms->mtu, .rate = terms->rate };
	if (!strcmp(name, "sl"))
		return clears || set_sl(terms, text, error);
	if (strcmp(name, "class") != 0)
		return error_set(error, "is for no term of a partition");
	if (!clears)
		snprintf(terms->class, sizeof(terms->class), "%s", text);
	return value_check_name(text, error);
}

static bool set_given_term(struct partition *partition, const char *name, const char *text,
			   struct error *error)
{
	return !text || config_set_term(&partition->terms, name, text, error) ||
	       error_prefix(error, "%.60s ", text);
}

static bool set_terms(struct partition *partition, const struct partition_edit *edit,
		      struct error *error)
{
	if (edit->class && edit->sl)
		return error_set(error, "a class has an SL of its own, so give only one of them");
	return parse_given(value_parse_mtu, edit->ipoib_mtu, &partition->ipoib_mtu, error) &&
	       set_given_term(partition, "mtu", edit->mtu, error) &&
	       set_given_term(partition, "rate", edit->rate, error) &&
	       set_given_term(partition, "class", edit->class, error) &&
	       set_given_term(partition, "sl", edit->sl, error);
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
	if (!value_check_name(edit->name, error))
		return error_prefix(error, "%.70s ", edit->name);
	return parse_given(value_parse_pkey, edit->pkey, &partition->pkey, error) &&
	       parse_given(value_parse_rate, edit->ipoib_rate, &partition->ipoib_rate, error) &&
	       set_terms(partition, edit, error);
}

static bool terms_are_alike(const struct partition_terms *a, const struct partition_terms *b)
{
	return a->mtu == b->mtu && a->rate == b->rate && a->has_sl == b->has_sl && a->sl == b->sl &&
	       !strcasecmp(a->class, b->class);
}

static bool is_repeat(const struct partition *old, const struct partition *asked)
{
	return old->run_time && (!asked->pkey || asked->pkey == old->pkey) &&
	       asked->index0 == old->index0 && asked->ipoib == old->ipoib &&
	       asked->ipoib_mtu == old->ipoib_mtu && asked->ipoib_rate == old->ipoib_rate &&
	       terms_are_alike(&asked->terms, &old->terms);
}

static struct partition *copy_of(const struct partition *partition)
{
	struct partition *copy = xmemdup(partition, sizeof(*partition));

	vec_unshare(&copy->members);
	return copy;
}

/* Returns a partition for the caller to change and to free, or NULL. */
static struct partition *add_partition(const struct partition_policy *policy,
				       const struct partition_edit *edit, struct error *error)
{
	struct partition asked, *old = partitions_by_name(policy, edit->name);

	if (!describe_partition(edit, &asked, error)) {
		error_classify(error, ERROR_INVALID);
		return NULL;
	}
	if (old && is_repeat(old, &asked))
		return copy_of(old);
	if (old && old->run_time && (!asked.pkey || asked.pkey == old->pkey)) {
		error_as(error, ERROR_CONFLICT,
			 "partition %s exists already, with other options; remove it first",
			 old->name);
		return NULL;
	}
	if (!asked.pkey)
		asked.pkey = lowest_free_pkey(policy, edit->resting);
	if (!old && !edit->pkey && asked.pkey == PKEY_DEFAULT) {
		error_as(error, ERROR_NO_ROOM,
			 "each P_Key is in use, or was freed in the last day");
		return NULL;
	}
	if (!old)
		old = partitions_by_pkey(policy, asked.pkey);
	if (old) {
		error_as(error, ERROR_CONFLICT,
			 "partition %s exists already, with the P_Key 0x%04x", old->name,
			 old->pkey);
		return NULL;
	}
	return copy_of(&asked);
}

struct partition *config_find_partition(const struct partition_policy *policy, const char *name,
					struct error *error)
{
	unsigned pkey;
	struct partition *partition = value_parse_pkey(name, &pkey, error)
					      ? partitions_by_pkey(policy, pkey)
					      : partitions_by_name(policy, name);

	if (!partition)
		error_as(error, ERROR_NOT_FOUND, "there is no partition %.70s", name);
	return partition;
}

static bool may_remove(const struct partition *partition, struct error *error)
{
	if (partition->pkey == PKEY_DEFAULT)
		return error_as(error, ERROR_CONFLICT, "the default partition cannot be removed");
	if (!partition->run_time)
		return error_as(error, ERROR_CONFLICT,
				"partition %s is in the configuration file; remove it there",
				partition->name);
	return true;
}

static bool set_partition(struct partition *partition, const struct partition_edit *edit,
			  struct error *error)
{
	if (!partition->run_time)
		return error_as(error, ERROR_CONFLICT,
				"partition %s is in the configuration file; change it there",
				partition->name);
	return set_terms(partition, edit, error) || error_classify(error, ERROR_INVALID);
}

static bool change(struct partition *partition, const struct partition_edit *edit,
		   const selector_vec *named, struct error *error)
{
	switch (edit->action) {
	case PARTITION_REMOVE:
		return may_remove(partition, error);
	case PARTITION_SET:
		return set_partition(partition, edit, error);
	case PARTITION_REMOVE_MEMBERS:
		return remove_members(partition, named, error);
	default:
		add_members(partition, edit, named);
		return true;
	}
}

static struct partition *find_subject(const struct partition_policy *policy,
				      const struct partition_edit *edit, struct error *error)
{
	if (edit->action == PARTITION_ADD)
		return add_partition(policy, edit, error);

	const struct partition *found = config_find_partition(policy, edit->name, error);

	return found ? copy_of(found) : NULL;
}

static bool make_edit(struct partition_policy *policy, const struct partition_edit *edit,
		      struct edit_outcome *outcome, struct error *error)
{
	struct partition *partition = find_subject(policy, edit, error);

	if (!partition)
		return edit->may_be_absent;

	uint32_t grants_before = policy->grants.count;
	bool may_end = edit->ends_if_empty && partition->run_time && partition->members.count;
	bool good = change(partition, edit, &outcome->named, error);
	bool ends = edit->action == PARTITION_REMOVE || (may_end && !partition->members.count);

	outcome->pkey = partition->pkey;
	partitions_put(policy, partition->pkey, good && !ends ? partition : NULL);
	if (!good || ends)
		vec_free(&partition->members);
	free(partition);
	if (good && policy->grants.count > MAX(grants_before, MAX_MEMBERS))
		return error_as(error, ERROR_NO_ROOM, "partitions may have %d members in all",
				MAX_MEMBERS);
	return good;
}

bool config_edit_partitions(const struct config *running, const struct partition_edit *edit,
			    struct edit_outcome *outcome, struct error *error)
{
	*outcome = (struct edit_outcome){ .config = config_copy(running), .pkey = NONE };
	if (config_parse_members(edit, &outcome->named, error) &&
	    make_edit(outcome->config->partitions, edit, outcome, error))
		return true;
	text_sanitize(error->text, error->text, sizeof(error->text) - 1);
	edit_outcome_free(outcome);
	return false;
}

void edit_outcome_free(struct edit_outcome *outcome)
{
	config_free(outcome->config);
	vec_free(&outcome->named);
}
