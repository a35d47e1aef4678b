#include "sm/state/additions.h"

#include <stdio.h>
#include <strings.h>

#include "config/values.h"
#include "sm/state/clashes.h"
#include "sm/state/edit.h"
#include "util/bytes.h"
#include "util/hash.h"

enum {
	NAMING_WORDS = 3, /* the kind of line, and a partition's name and P_Key */
	MEMBER_WORDS = 5,
	PARTITION_WORDS = 7,
	MAX_WORDS = PARTITION_WORDS + 6, /* with three terms */
};

typedef VEC(struct partition) partition_vec;

/* A partition that is not 'run_time' stands for one of the file, and lists the members added. */
struct additions {
	partition_vec partitions;
	struct map places; /* while lines are read: indices of partitions, by name and P_Key */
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
	map_free(&additions->places);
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

static void format_terms(const struct partition_terms *terms, struct buffer *line)
{
	if (terms->mtu)
		buffer_printf(line, " mtu %u", mtu_bytes(terms->mtu));
	if (terms->rate)
		buffer_printf(line, " rate %s", value_rate_name(terms->rate).text);
	if (terms->class[0])
		buffer_printf(line, " class %s", terms->class);
	else if (terms->has_sl)
		buffer_printf(line, " sl %u", terms->sl);
}

void additions_format_partition(const struct partition *partition, struct buffer *lines)
{
	buffer_printf(lines, "partition %s 0x%04x %u %s %s %s", partition->name, partition->pkey,
		      mtu_bytes(partition->ipoib_mtu), value_rate_name(partition->ipoib_rate).text,
		      yes_or_no(partition->ipoib), yes_or_no(partition->index0));
	format_terms(&partition->terms, lines);
	buffer_puts(lines, "\n");
}

void additions_format_member(const struct partition *partition, const struct member *member,
			     struct buffer *lines)
{
	buffer_printf(lines, "member %s 0x%04x %s %s%s\n", partition->name, partition->pkey,
		      selector_name(&member->selector).text, membership_name(member->membership),
		      member->index0 ? " index0" : "");
}

void additions_format_one(const struct partition *partition, struct buffer *lines)
{
	if (partition->run_time)
		additions_format_partition(partition, lines);
	vec_foreach(member, &partition->members)
		if (member->run_time)
			additions_format_member(partition, member, lines);
}

static void format(const void *value, struct buffer *body)
{
	const struct additions *additions = value;

	vec_foreach(partition, &additions->partitions)
		additions_format_one(partition, body);
}

/* Finds or adds the partition that a line names. NULL if it names none. */
static struct partition *named_in(struct additions *additions, char **words)
{
	struct error ignored;
	unsigned pkey;

	if (!value_check_name(words[1], &ignored) || !value_parse_pkey(words[2], &pkey, &ignored))
		return NULL;

	uint64_t key = hash_name(hash_mix(pkey), words[1]);
	uint32_t index = map_get(&additions->places, key);

	if (index != NONE)
		return &additions->partitions.at[index];
	map_put(&additions->places, key, additions->partitions.count);

	struct partition *partition = vec_add(&additions->partitions);

	partition->pkey = pkey;
	snprintf(partition->name, sizeof(partition->name), "%s", words[1]);
	return partition;
}

static bool parse_options(char **words, unsigned count, struct partition *partition)
{
	struct error ignored;

	partition->run_time = true;
	partition->terms = (struct partition_terms){ 0 };
	for (unsigned i = PARTITION_WORDS - NAMING_WORDS; i < count; i += 2)
		if (i + 1 == count ||
		    !config_set_term(&partition->terms, words[i], words[i + 1], &ignored))
			return false;
	return value_parse_mtu(words[0], &partition->ipoib_mtu, &ignored) &&
	       value_parse_rate(words[1], &partition->ipoib_rate, &ignored) &&
	       text_parse_bool(words[2], &partition->ipoib) &&
	       text_parse_bool(words[3], &partition->index0);
}

static bool parse_member(const char *selector, const char *kind, bool index0,
			 struct partition *partition)
{
	enum membership membership = membership_parse(kind);
	selector_vec selectors = { 0 };
	struct error ignored;
	bool good = membership != MEMBER_NONE && selector_parse(selector, &selectors, &ignored) &&
		    selector_may_grant(selectors.at, &ignored);

	if (good)
		*vec_add(&partition->members) =
			(struct member){ *selectors.at, membership, true, index0 };
	vec_free(&selectors);
	return good;
}

/* Returns how many there are. One more than any line has stands for too many. */
static unsigned split_words(char *line, char *words[MAX_WORDS + 1])
{
	unsigned count = 0;

	while (count <= MAX_WORDS && (words[count] = text_next_word(&line, " ")))
		count++;
	return count;
}

static bool parse_words(struct additions *additions, char **words, unsigned count)
{
	struct partition *partition = count >= NAMING_WORDS ? named_in(additions, words) : NULL;

	if (!partition)
		return false;

	bool index0 = count == MEMBER_WORDS + 1 && !strcmp(words[MEMBER_WORDS], "index0");

	if ((count == MEMBER_WORDS || index0) && !strcmp(words[0], "member"))
		return parse_member(words[3], words[4], index0, partition);
	if (count >= PARTITION_WORDS && count <= MAX_WORDS && !strcmp(words[0], "partition"))
		return parse_options(words + NAMING_WORDS, count - NAMING_WORDS, partition);
	return false;
}

static bool parse_line(void *value, char *line)
{
	char *words[MAX_WORDS + 1];

	return parse_words(value, words, split_words(line, words));
}

/* Members such as "full GUID" followed their partition, or "additions NAME PKEY". */
static bool parse_first_version(void *value, char *line)
{
	partition_vec *added = &((struct additions *)value)->partitions;
	char *words[MAX_WORDS + 1];
	unsigned count = split_words(line, words);

	if (count == 2 && added->count)
		return parse_member(words[1], words[0], false, &added->at[added->count - 1]);
	if (count == NAMING_WORDS && !strcmp(words[0], "additions"))
		return named_in(value, words);
	return count == PARTITION_WORDS && parse_words(value, words, count);
}

static struct span key_of(const char *line)
{
	return span_of_fields(line, *line == 'm' ? NAMING_WORDS + 1 : NAMING_WORDS);
}

static uint32_t section_of(const char *line)
{
	struct additions *additions = create();
	char *copy = xstrdup(line);
	uint32_t pkey = parse_line(additions, copy) ? additions->partitions.at[0].pkey : NONE;

	free(copy);
	additions_free(additions);
	return pkey;
}

const struct state_document additions_document = {
	.name = "partitions",
	.version = 2,
	.create = create,
	.parse_line = parse_line,
	.format = format,
	.destroy = destroy,
	.needs_decision = true,
	.if_damaged = "ports keep the P_Keys that they hold",
	.parse_first_version = parse_first_version,
	.key_of = key_of,
	.section_of = section_of,
	.grants = true,
	.arbitrate = clashes_set_aside,
};

const struct additions *additions_of(const struct state *state)
{
	return state_value(state, &additions_document);
}

/* A copy with only the members of the file, or only those added at run time. */
static struct partition with_members(const struct partition *partition, bool run_time)
{
	struct partition copy = *partition;

	memset(&copy.members, 0, sizeof(copy.members));
	vec_foreach(member, &partition->members)
		if (member->run_time == run_time)
			vec_push(&copy.members, *member);
	return copy;
}

struct additions *additions_extract(const struct partition_policy *policy, unsigned pkey)
{
	struct additions *additions = create();

	vec_foreach(partition, &policy->partitions) {
		if (pkey != NONE && partition->pkey != pkey)
			continue;

		struct partition added = with_members(partition, true);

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
		return true; /* its partition is not in the file */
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
		target = partitions_append(policy, added);
		memset(&target->members, 0, sizeof(target->members));
	}
	vec_foreach(member, &added->members)
		vec_push(&target->members, *member);
	return true;
}

bool additions_merge(const struct additions *additions, struct partition_policy *policy,
		     struct error *error)
{
	bool good = true;

	vec_foreach(added, &additions->partitions)
		good &= merge_one(policy, added, error);
	policy->has_clash = !good;
	partitions_index(policy);
	return good;
}

bool additions_merge_section(const struct additions *section, unsigned pkey,
			     struct partition_policy *policy)
{
	const struct partition *old = partitions_by_pkey(policy, pkey);
	const struct partition *added = section->partitions.at;
	bool is_in_file = old && !old->run_time;

	if (policy->has_clash || section->partitions.count > 1)
		return false;
	if (!added && !is_in_file) {
		partitions_put(policy, pkey, NULL);
		return true;
	}
	if (added && !counterpart(policy, added) &&
	    (old || partitions_by_name(policy, added->name)))
		return false;
	if (!is_in_file && !added->run_time)
		return false;

	struct partition new = with_members(is_in_file ? old : added, false);

	for (uint32_t i = 0; added && i < added->members.count; i++)
		vec_push(&new.members, added->members.at[i]);
	partitions_put(policy, pkey, &new);
	return true;
}

void additions_keep_unused(struct additions *additions, const struct additions *stored,
			   const struct partition_policy *before,
			   const struct partition_policy *after)
{
	vec_foreach(added, &stored->partitions) {
		if (counterpart(before, added) || counterpart(after, added))
			continue;

		struct partition *copy = vec_add(&additions->partitions);

		*copy = *added;
		vec_unshare(&copy->members);
	}
}

const struct partition *additions_find(const struct additions *additions, const char *name)
{
	struct error ignored;
	unsigned pkey;
	bool is_pkey = value_parse_pkey(name, &pkey, &ignored);

	vec_foreach(partition, &additions->partitions)
		if (is_pkey ? partition->pkey == pkey : !strcasecmp(partition->name, name))
			return partition->run_time ? partition : NULL;
	return NULL;
}

void additions_mark_freed(const struct state *state, usec_t since, uint64_t *pkeys)
{
	vec_foreach(entry, &state_ledger(state, &additions_document)->entries)
		if (entry->removed && entry->date >= since)
			bit_set(pkeys, entry->section);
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
