#include "sm/state/merge.h"

enum side {
	NEWS_FROM_US = 1 << 0,
	NEWS_FROM_THEM = 1 << 1,
};

/* What is left of one key. */
struct merged_key {
	uint32_t first, end; /* in merging.entries */
	unsigned sides;	     /* enum side */
	bool is_contested;   /* it needs a new stamp */
	bool is_removed;
};

struct merging {
	const struct ledger *ours, *theirs;
	bool is_whole;
	bool has_gaps;
	VEC(struct ledger_entry) entries; /* their lines are borrowed */
	VEC(struct merged_key) keys;
};

/* The entries of one key in a ledger. */
struct entry_range {
	const struct ledger_entry *first, *end;
};

static struct entry_range take_range(const struct ledger *ledger, uint32_t *next)
{
	uint32_t first = *next;

	*next = ledger_end_of_key(ledger, first);
	return (struct entry_range){ ledger->entries.at + first, ledger->entries.at + *next };
}

/* Returns which ledger's next key comes first, as a comparison does. */
static int order_of_next(const struct merging *merging, uint32_t our_next, uint32_t their_next)
{
	if (our_next == merging->ours->entries.count)
		return 1;
	if (their_next == merging->theirs->entries.count)
		return -1;
	return span_compare(merging->ours->entries.at[our_next].key,
			    merging->theirs->entries.at[their_next].key);
}

static void keep(struct merging *merging, struct merged_key *key, const struct ledger_entry *entry,
		 unsigned side)
{
	vec_push(&merging->entries, *entry);
	key->sides |= side;
}

static const struct ledger_entry *first_of(struct entry_range range)
{
	return range.first == range.end ? NULL : range.first;
}

/* An entry that the other ledger has seen, and no longer has, was replaced there. */
static void merge_entries(struct merging *merging, struct merged_key *key, struct entry_range ours,
			  struct entry_range theirs)
{
	bool is_left_out = !merging->is_whole && !theirs.first;

	while (true) {
		const struct ledger_entry *our = first_of(ours), *their = first_of(theirs);

		if (their && (!our || their->stamp.origin < our->stamp.origin)) {
			if (!stamps_cover(&merging->ours->seen, their->stamp))
				keep(merging, key, their, NEWS_FROM_THEM);
			theirs.first++;
			continue;
		}
		if (!our)
			return;

		bool is_in_both = their && !memcmp(&our->stamp, &their->stamp, sizeof(our->stamp));
		bool is_news = !stamps_cover(&merging->theirs->seen, our->stamp);

		if (is_news || is_in_both || is_left_out)
			keep(merging, key, our, is_news ? NEWS_FROM_US : 0);
		else if (!theirs.end && !our->removed)
			merging->has_gaps = true;
		ours.first++;
	}
}

static bool agree(const struct ledger_entry *a, const struct ledger_entry *b, bool grants)
{
	if (a->removed || b->removed)
		return a->removed == b->removed;
	return !grants || !strcmp(a->line, b->line);
}

static void weigh(const struct merging *merging, struct merged_key *key)
{
	const struct ledger_entry *entries = merging->entries.at;
	bool grants = merging->ours->document->grants;

	for (uint32_t i = key->first + 1; i < key->end; i++)
		if (!agree(&entries[key->first], &entries[i], grants))
			key->is_contested = true;
	key->is_removed = key->is_contested ? grants : entries[key->first].removed;
}

static void merge_keys(struct merging *merging)
{
	uint32_t our_next = 0, their_next = 0;

	while (our_next < merging->ours->entries.count ||
	       their_next < merging->theirs->entries.count) {
		int order = order_of_next(merging, our_next, their_next);
		struct entry_range ours = { 0 }, theirs = { 0 };
		struct merged_key key = { .first = merging->entries.count };

		if (order <= 0)
			ours = take_range(merging->ours, &our_next);
		if (order >= 0)
			theirs = take_range(merging->theirs, &their_next);
		merge_entries(merging, &key, ours, theirs);
		key.end = merging->entries.count;
		if (key.end == key.first)
			continue;
		weigh(merging, &key);
		vec_push(&merging->keys, key);
	}
}

/* A line that both have added is news to neither. One that both have lost is news to both. */
static bool is_news_from(const struct merged_key *key, enum side side)
{
	return key->is_removed ? key->sides & side : key->sides == side;
}

static void arbitrate(struct merging *merging)
{
	VEC(struct novelty) novelties = { 0 };
	index_vec keys = { 0 };
	unsigned sides = 0;

	for (uint32_t i = 0; i < merging->keys.count; i++) {
		const struct merged_key *key = &merging->keys.at[i];
		const struct ledger_entry *entry = &merging->entries.at[key->first];

		for (enum side side = NEWS_FROM_US; side <= NEWS_FROM_THEM; side++) {
			if (!is_news_from(key, side))
				continue;
			*vec_add(&novelties) = (struct novelty){ .line = entry->line,
								 .date = entry->date,
								 .removed = key->is_removed,
								 .is_ours = side == NEWS_FROM_US };
			vec_push(&keys, i);
			sides |= side;
		}
	}
	if (sides == (NEWS_FROM_US | NEWS_FROM_THEM))
		merging->ours->document->arbitrate(novelties.at, novelties.count);
	for (uint32_t i = 0; i < novelties.count; i++) {
		struct merged_key *key = &merging->keys.at[keys.at[i]];

		if (novelties.at[i].set_aside)
			key->is_contested = key->is_removed = true;
	}
	vec_free(&novelties);
	vec_free(&keys);
}

static void settle(const struct merging *merging, const struct merged_key *key,
		   struct ledger *merged, struct author *author)
{
	const struct ledger_entry *entry = &merging->entries.at[key->first];

	/* One of them adds the line, and that is the one to keep, or to show. */
	while (entry->removed)
		entry++;

	struct ledger_entry outcome = *entry;

	outcome.removed = key->is_removed;
	outcome.disputed = true;
	if (outcome.removed)
		outcome.date = author->date;
	ledger_append_stamped(merged, outcome, author);
}

bool ledger_is_sequel(const struct ledger *ours, const struct ledger *theirs, bool is_whole)
{
	return !is_whole && stamps_cover_all(&theirs->seen, &ours->seen);
}

struct ledger *ledger_merge(const struct ledger *ours, const struct ledger *theirs, bool is_whole,
			    struct author *author)
{
	struct merging merging = { .ours = ours, .theirs = theirs, .is_whole = is_whole };
	usec_t horizon = ledger_horizon(ours);

	if (stamps_cover_all(&ours->seen, &theirs->seen))
		return NULL;

	struct ledger *merged = ledger_create(ours->document);

	stamps_join(&merged->seen, &ours->seen);
	stamps_join(&merged->seen, &theirs->seen);
	merge_keys(&merging);
	merged->has_gaps = merging.has_gaps;
	merged->is_additive = ledger_is_sequel(ours, theirs, is_whole) && !horizon;
	if (ours->document->arbitrate)
		arbitrate(&merging);
	vec_foreach(key, &merging.keys) {
		if (key->is_contested && ours->document->needs_decision) {
			settle(&merging, key, merged, author);
			continue;
		}
		/* A removal that is news is kept, however old, so that it can be passed on. */
		for (uint32_t i = key->first; i < key->end; i++)
			if (key->sides || !ledger_is_forgettable(&merging.entries.at[i], horizon))
				ledger_append(merged, &merging.entries.at[i]);
	}
	vec_free(&merging.entries);
	vec_free(&merging.keys);
	return merged;
}
