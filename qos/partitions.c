#include "qos/partitions.h"
#include "util/hash.h"

#include <strings.h>

struct grant {
	struct member member; /* first, so that selector_compare() orders grants */
	uint32_t partition;
};

/* A key that a port should hold. */
struct wanted_key {
	uint32_t partition;
	uint16_t pkey;
	uint8_t claim; /* to a place in a table that is too small */
	bool has_twin; /* the port should hold it as a full and as a limited member */
	bool index0;
	bool placed;
};

typedef VEC(struct grant) grant_vec;
typedef VEC(struct wanted_key) key_vec;

const char *membership_name(enum membership membership)
{
	static const char *const names[] = { "none", "limited", "full", "both" };

	return names[membership];
}

enum membership membership_parse(const char *name)
{
	enum membership membership = MEMBER_BOTH;

	while (membership != MEMBER_NONE && strcasecmp(name, membership_name(membership)) != 0)
		membership--;
	return membership;
}

struct partition_policy *partitions_create(void)
{
	struct partition_policy *policy = xcalloc(1, sizeof(*policy));
	struct partition *open = vec_add(&policy->partitions);

	*open = (struct partition){ .name = "default",
				    .pkey = PKEY_DEFAULT,
				    .ipoib = true,
				    .ipoib_mtu = IPOIB_DEFAULT_MTU,
				    .ipoib_rate = IPOIB_DEFAULT_RATE };
	*vec_add(&open->members) =
		(struct member){ .selector.kind = SELECT_ALL, .membership = MEMBER_FULL };
	policy->may_enforce = true;
	partitions_index(policy);
	return policy;
}

struct partition_policy *partitions_copy(const struct partition_policy *policy)
{
	struct partition_policy *copy = xmemdup(policy, sizeof(*policy));

	vec_unshare(&copy->partitions);
	vec_unshare(&copy->groups);
	vec_unshare(&copy->grants);
	vec_foreach(partition, &copy->partitions)
		vec_unshare(&partition->members);
	map_copy(&copy->by_pkey, &policy->by_pkey);
	map_copy(&copy->by_name, &policy->by_name);
	return copy;
}

void partitions_free(struct partition_policy *policy)
{
	vec_foreach(partition, &policy->partitions)
		vec_free(&partition->members);
	vec_free(&policy->partitions);
	vec_free(&policy->groups);
	vec_free(&policy->grants);
	map_free(&policy->by_pkey);
	map_free(&policy->by_name);
	free(policy);
}

static void note_place(struct partition_policy *policy, uint32_t index)
{
	const struct partition *partition = &policy->partitions.at[index];

	map_put(&policy->by_pkey, partition->pkey, index);
	map_put(&policy->by_name, hash_name(0, partition->name), index);
}

void partitions_index(struct partition_policy *policy)
{
	policy->grants.count = 0;
	map_free(&policy->by_pkey);
	map_free(&policy->by_name);
	for (uint32_t i = 0; i < policy->partitions.count; i++) {
		note_place(policy, i);
		vec_foreach(member, &policy->partitions.at[i].members)
			*vec_add(&policy->grants) = (struct grant){ *member, i };
	}
	vec_sort(&policy->grants, selector_compare);
}

struct partition *partitions_append(struct partition_policy *policy,
				    const struct partition *partition)
{
	vec_push(&policy->partitions, *partition);
	note_place(policy, policy->partitions.count - 1);
	return &policy->partitions.at[policy->partitions.count - 1];
}

/* Leaves its place empty. */
static void take_out(struct partition_policy *policy, uint32_t index)
{
	struct partition *partition = &policy->partitions.at[index];
	uint32_t kept = 0;

	vec_foreach(grant, &policy->grants)
		if (grant->partition != index)
			policy->grants.at[kept++] = *grant;
	policy->grants.count = kept;
	map_remove(&policy->by_pkey, partition->pkey);
	map_remove(&policy->by_name, hash_name(0, partition->name));
	vec_free(&partition->members);
}

static void close_gap(struct partition_policy *policy, uint32_t index)
{
	policy->partitions.count--;
	for (uint32_t i = index; i < policy->partitions.count; i++) {
		policy->partitions.at[i] = policy->partitions.at[i + 1];
		note_place(policy, i);
	}
	vec_foreach(grant, &policy->grants)
		if (grant->partition > index)
			grant->partition--;
}

/* Two sorted lists are merged from their ends. */
static void insert_grants(struct partition_policy *policy, uint32_t index)
{
	uint32_t old = policy->grants.count;
	grant_vec new = { 0 };

	vec_foreach(member, &policy->partitions.at[index].members)
		*vec_add(&new) = (struct grant){ *member, index };
	vec_sort(&new, selector_compare);
	vec_extend(&policy->grants, old + new.count);
	while (new.count) {
		struct grant *grants = policy->grants.at, *place = &grants[old + new.count - 1];

		if (old && selector_compare(&grants[old - 1], &new.at[new.count - 1]) > 0)
			*place = grants[--old];
		else
			*place = new.at[--new.count];
	}
	vec_free(&new);
}

void partitions_put(struct partition_policy *policy, unsigned pkey,
		    const struct partition *partition)
{
	uint32_t index = map_get(&policy->by_pkey, pkey);

	if (index != NONE)
		take_out(policy, index);
	if (!partition) {
		if (index != NONE)
			close_gap(policy, index);
		return;
	}
	if (index == NONE)
		index = policy->partitions.count;
	vec_extend(&policy->partitions, index + 1);
	policy->partitions.at[index] = *partition;
	note_place(policy, index);
	insert_grants(policy, index);
}

uint64_t partitions_digest(const struct partition_policy *policy)
{
	uint64_t digest = 0;

	vec_foreach(partition, &policy->partitions) {
		uint64_t seed = hash_mix(partition->pkey << 1 | partition->index0);

		digest += seed;
		vec_foreach(member, &partition->members)
			digest += selector_hash(seed + (member->membership << 1 | member->index0),
						&member->selector);
	}
	return digest;
}

struct partition *partitions_by_name(const struct partition_policy *policy, const char *name)
{
	uint32_t index = map_get(&policy->by_name, hash_name(0, name));

	if (index == NONE || strcasecmp(policy->partitions.at[index].name, name) != 0)
		return NULL;
	return &policy->partitions.at[index];
}

struct partition *partitions_by_pkey(const struct partition_policy *policy, unsigned pkey)
{
	uint32_t index = map_get(&policy->by_pkey, pkey & PKEY_BASE_MASK);

	return index == NONE ? NULL : &policy->partitions.at[index];
}

bool partitions_enforced(const struct partition_policy *policy)
{
	return policy->may_enforce && (policy->configured || policy->partitions.count > 1);
}

bool partitions_isolate(const struct partition_policy *policy)
{
	bool all_full = false;

	vec_foreach(member, &policy->partitions.at[0].members) {
		if (member->run_time)
			continue;
		if (member->membership == MEMBER_LIMITED)
			return true;
		all_full |= member->selector.kind == SELECT_ALL;
	}
	vec_foreach(partition, &policy->partitions)
		if (partition->pkey != PKEY_DEFAULT && !partition->run_time)
			return true;
	return !all_full;
}

static void add_grants(const struct partition_policy *policy, const struct selector *selector,
		       grant_vec *found)
{
	const struct grant *grants = policy->grants.at;
	uint32_t low = 0, high = policy->grants.count;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (selector_compare(&grants[middle], selector) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < policy->grants.count && !selector_compare(&grants[low], selector); low++)
		vec_push(found, grants[low]);
}

static int by_partition_then_specificity(const void *a, const void *b)
{
	const struct grant *x = a, *y = b;

	if (x->partition != y->partition)
		return COMPARE(x->partition, y->partition);
	return selector_compare(a, b);
}

static void want(key_vec *keys, const struct partition_policy *policy, uint32_t index,
		 enum membership membership, bool index0)
{
	const struct partition *partition = &policy->partitions.at[index];
	struct wanted_key key = { .partition = index,
				  .has_twin = membership == MEMBER_BOTH,
				  .index0 = partition->index0 || index0 };

	if (membership >= MEMBER_FULL) {
		key.pkey = partition->pkey | PKEY_FULL;
		vec_push(keys, key);
		key.index0 = false;
	}
	if (membership == MEMBER_LIMITED || membership == MEMBER_BOTH) {
		key.pkey = partition->pkey;
		vec_push(keys, key);
	}
}

/* In the order of the partitions, so a key of the default one is first. */
static key_vec wanted_keys(const struct partition_policy *policy, const struct fabric *fabric,
			   uint32_t port, bool is_manager)
{
	struct selector selectors[MAX_SELECTORS_OF_PORT];
	grant_vec grants = { 0 };
	key_vec keys = { 0 };

	for (unsigned i = selectors_of_port(fabric, port, is_manager, selectors); i--;)
		add_grants(policy, &selectors[i], &grants);
	vec_sort(&grants, by_partition_then_specificity);

	enum membership least = is_manager ? MEMBER_FULL : MEMBER_LIMITED;

	for (uint32_t at = 0, partition = 0;; partition = grants.at[at].partition) {
		enum membership by_origin[2] = { MEMBER_NONE, MEMBER_NONE };
		bool index0 = false;

		for (; at < grants.count && grants.at[at].partition == partition; at++) {
			by_origin[grants.at[at].member.run_time] = grants.at[at].member.membership;
			index0 |= grants.at[at].member.index0;
		}
		want(&keys, policy, partition, MAX(least, MAX(by_origin[0], by_origin[1])), index0);
		least = MEMBER_NONE;
		if (at == grants.count)
			break;
	}
	vec_free(&grants);
	return keys;
}

/* How firmly a table holds a key. A claim adds this up over both ends of the cable. */
enum {
	HELD_NOT,
	HELD_AS_OTHER_MEMBERSHIP,
	HELD_EXACTLY,
	CLAIM_OF_INDEX0 = 2 * HELD_EXACTLY + 1,
	CLAIM_OF_DEFAULT, /* without it the port could not reach the SA */
};

static unsigned hold_on(const struct key_table *table, const struct wanted_key *key)
{
	unsigned hold = HELD_NOT;

	for (unsigned i = 0; table && table->keys && i < table->capacity; i++) {
		if (table->keys[i] == key->pkey)
			return HELD_EXACTLY;
		if (table->keys[i] == (key->pkey ^ PKEY_FULL) && !key->has_twin)
			hold = HELD_AS_OTHER_MEMBERSHIP;
	}
	return hold;
}

static int by_partition(const void *a, const void *b)
{
	const struct wanted_key *x = a, *y = b;

	if (x->partition != y->partition)
		return COMPARE(x->partition, y->partition);
	return COMPARE(y->pkey, x->pkey);
}

static int by_claim(const void *a, const void *b)
{
	const struct wanted_key *x = a, *y = b;

	return x->claim != y->claim ? COMPARE(y->claim, x->claim) : by_partition(a, b);
}

/*
 * Drops the keys that there is no room for, and returns how many. Writing the result to either
 * table only strengthens the claims of the keys that won, so both ends come to the same choice.
 */
static unsigned keep_what_fits(key_vec *keys, const struct key_table *own,
			       const struct key_table *facing)
{
	unsigned room = facing ? MIN(own->capacity, facing->capacity) : own->capacity;
	unsigned wanted = keys->count;

	if (wanted <= room)
		return 0;
	vec_foreach(key, keys) {
		if (key == keys->at)
			key->claim = CLAIM_OF_DEFAULT;
		else if (key->index0)
			key->claim = CLAIM_OF_INDEX0;
		else
			key->claim = hold_on(own, key) + hold_on(facing, key);
	}
	vec_sort(keys, by_claim);
	keys->count = room;
	vec_sort(keys, by_partition);
	return wanted - room;
}

/* A port's table while it is worked out. */
struct placement {
	const uint16_t *held;
	struct wanted_key **slots;
	unsigned capacity;
	key_vec keys;
};

static void put(struct placement *placement, unsigned index, struct wanted_key *key)
{
	if (placement->slots[index])
		placement->slots[index]->placed = false;
	placement->slots[index] = key;
	if (key)
		key->placed = true;
}

static void keep_in_place(struct placement *placement, uint16_t mask)
{
	for (unsigned i = 0; i < placement->capacity; i++) {
		if (!(placement->held[i] & PKEY_BASE_MASK))
			continue;
		vec_foreach(key, &placement->keys)
			if (!placement->slots[i] && !key->placed &&
			    !((key->pkey ^ placement->held[i]) & mask))
				put(placement, i, key);
	}
}

/* IPoIB and most applications use index 0, so it is never left empty. */
static void settle_index0(struct placement *placement)
{
	struct wanted_key *head = placement->slots[0] ? placement->slots[0] : placement->keys.at;

	vec_foreach(key, &placement->keys)
		if (key->index0 && !head->index0)
			head = key;
	for (unsigned i = 1; i < placement->capacity; i++)
		if (placement->slots[i] == head)
			put(placement, i, NULL);
	put(placement, 0, head);
}

/* An index that was just given up is the last choice: a queue pair may still point at it. */
static uint32_t free_index(const struct placement *placement)
{
	uint32_t vacated = NONE;

	for (unsigned i = 0; i < placement->capacity; i++) {
		if (placement->slots[i])
			continue;
		if (!(placement->held[i] & PKEY_BASE_MASK))
			return i;
		vacated = MIN(vacated, i);
	}
	return vacated;
}

unsigned partitions_fill_table(const struct partition_policy *policy, const struct fabric *fabric,
			       uint32_t port, bool is_manager, uint16_t *table, unsigned capacity,
			       const struct key_table *facing)
{
	struct placement placement = {
		.held = table,
		.slots = xcalloc(capacity, sizeof(*placement.slots)),
		.capacity = capacity,
		.keys = wanted_keys(policy, fabric, port, is_manager),
	};
	unsigned left_out =
		keep_what_fits(&placement.keys, &(struct key_table){ table, capacity }, facing);

	if (placement.keys.count) {
		keep_in_place(&placement, UINT16_MAX);
		keep_in_place(&placement, PKEY_BASE_MASK);
		settle_index0(&placement);
	}
	vec_foreach(key, &placement.keys)
		if (!key->placed)
			put(&placement, free_index(&placement), key);
	for (unsigned i = 0; i < capacity; i++)
		table[i] = placement.slots[i] ? placement.slots[i]->pkey : 0;
	free(placement.slots);
	vec_free(&placement.keys);
	return left_out;
}

const struct partition *partitions_find_holder(const struct partition_policy *policy,
					       const struct selector *selectors, unsigned count,
					       unsigned pkey)
{
	const struct partition *holder = NULL;
	grant_vec grants = { 0 };

	for (unsigned i = 0; i < count; i++)
		add_grants(policy, &selectors[i], &grants);
	vec_foreach(grant, &grants) {
		const struct partition *partition = &policy->partitions.at[grant->partition];
		bool is_tenant = partition->run_time || grant->member.membership >= MEMBER_FULL;

		if (is_tenant && grant->partition && partition->pkey != pkey)
			holder = partition;
	}
	vec_free(&grants);
	return holder;
}

void partitions_find_missing(const struct partition_policy *policy, const struct fabric *fabric,
			     uint32_t port, bool is_manager, const struct key_table *table,
			     index_vec *partitions)
{
	key_vec keys = wanted_keys(policy, fabric, port, is_manager);
	uint32_t first = partitions->count;

	vec_foreach(key, &keys)
		if (hold_on(table, key) != HELD_EXACTLY)
			vec_push(partitions, key->partition);
	indices_sort_unique(partitions, first);
	vec_free(&keys);
}
