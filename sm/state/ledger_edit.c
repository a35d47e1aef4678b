/* Making a ledger from another and a change. */
#include "sm/state/ledger.h"

#include "util/text.h"

/* A line of a value, or one that was asked about. */
struct keyed_line {
	char *line;
	struct span key;
	uint32_t place; /* in the text */
};

typedef VEC(struct keyed_line) line_vec;

static int by_key_then_place(const void *left, const void *right)
{
	const struct keyed_line *a = left, *b = right;
	int order = span_compare(a->key, b->key);

	return order ? order : COMPARE(a->place, b->place);
}

/* Cuts the text up. Of lines with one key, the last counts. */
static line_vec sorted_lines(const struct state_document *document, char *text)
{
	line_vec lines = { 0 };
	uint32_t kept = 0;

	for (char *line; (line = text_next_line(&text));)
		vec_push(&lines,
			 ((struct keyed_line){ line, ledger_key_of(document, line), lines.count }));
	vec_sort(&lines, by_key_then_place);
	vec_foreach(line, &lines) {
		if (kept && !span_compare(lines.at[kept - 1].key, line->key))
			kept--;
		lines.at[kept++] = *line;
	}
	lines.count = kept;
	return lines;
}

/* Three sorted lists are walked side by side. */
struct revision {
	const struct ledger *old;
	line_vec wanted, asked;
	uint32_t next_old, next_wanted, next_asked;
	usec_t horizon;
	struct ledger *new;
	struct author *author;
};

static void take_lower(const struct span **lowest, const struct span *key)
{
	if (!*lowest || span_compare(*key, **lowest) < 0)
		*lowest = key;
}

/* NULL when all three lists have ended. */
static const struct span *next_key(const struct revision *editing)
{
	const struct span *lowest = NULL;

	if (editing->next_old < editing->old->entries.count)
		take_lower(&lowest, &editing->old->entries.at[editing->next_old].key);
	if (editing->next_wanted < editing->wanted.count)
		take_lower(&lowest, &editing->wanted.at[editing->next_wanted].key);
	if (editing->next_asked < editing->asked.count)
		take_lower(&lowest, &editing->asked.at[editing->next_asked].key);
	return lowest;
}

static const struct keyed_line *take_line(const line_vec *lines, uint32_t *next, struct span key)
{
	if (*next == lines->count || span_compare(lines->at[*next].key, key))
		return NULL;
	return &lines->at[(*next)++];
}

static void keep_entries(struct ledger *new, const struct ledger *old, uint32_t first, uint32_t end,
			 usec_t horizon)
{
	for (uint32_t i = first; i < end; i++)
		if (!ledger_is_forgettable(&old->entries.at[i], horizon))
			ledger_append(new, &old->entries.at[i]);
}

static void edit_key(struct revision *editing, struct span key)
{
	const struct ledger *ledger = editing->old;
	const struct keyed_line *wanted = take_line(&editing->wanted, &editing->next_wanted, key);
	const struct keyed_line *asked = take_line(&editing->asked, &editing->next_asked, key);
	const struct ledger_entry *old = NULL;
	uint32_t first = editing->next_old;

	if (first < ledger->entries.count && !span_compare(ledger->entries.at[first].key, key)) {
		old = ledger_outcome_at(ledger, first);
		editing->next_old = ledger_end_of_key(ledger, first);
	}

	bool was_there = old && !old->removed;
	bool stays = wanted ? was_there && !strcmp(wanted->line, old->line) : !was_there;

	if (stays && !asked) {
		keep_entries(editing->new, ledger, first, editing->next_old, editing->horizon);
		return;
	}

	/* The date gives a line its place among the others, so one that stays keeps it. */
	struct ledger_entry entry = { .removed = !wanted, .date = editing->author->date };

	if (wanted) {
		entry.line = wanted->line;
		entry.date = stays ? old->date : entry.date + wanted->place;
	} else {
		entry.line = old ? old->line : asked->line;
	}
	ledger_append_stamped(editing->new, entry, editing->author);
}

struct ledger *ledger_edit(const struct ledger *ledger, const void *value, const char *asked,
			   struct author *author)
{
	const struct state_document *document = ledger->document;
	struct buffer wanted_text = { 0 }, asked_text = { 0 };
	uint64_t count_before = author->last.count;

	document->format(value, &wanted_text);
	if (asked)
		buffer_puts(&asked_text, asked);

	struct revision editing = { .old = ledger,
				    .wanted = sorted_lines(document, wanted_text.data),
				    .asked = sorted_lines(document, asked_text.data),
				    .horizon = ledger_horizon(ledger),
				    .new = ledger_create(document),
				    .author = author };

	editing.new->is_additive = !editing.horizon;
	stamps_join(&editing.new->seen, &ledger->seen);
	for (const struct span *key; (key = next_key(&editing));)
		edit_key(&editing, *key);
	vec_free(&editing.wanted);
	vec_free(&editing.asked);
	buffer_free(&wanted_text);
	buffer_free(&asked_text);
	if (author->last.count != count_before)
		return editing.new;
	ledger_free(editing.new);
	return NULL;
}

/* The first entry, from 'low' on, whose key is not before this one. */
static uint32_t find_key(const struct ledger *ledger, uint32_t low, struct span key)
{
	for (uint32_t high = ledger->entries.count; low < high;) {
		uint32_t middle = low + (high - low) / 2;

		if (span_compare(ledger->entries.at[middle].key, key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct ledger *ledger_overlay(const struct ledger *ledger, const struct ledger *news,
			      usec_t horizon)
{
	struct ledger *new = ledger_create(ledger->document);
	uint32_t next = 0;

	new->is_additive = !horizon;
	stamps_join(&new->seen, &ledger->seen);
	stamps_join(&new->seen, &news->seen);
	vec_reserve(&new->entries, ledger->entries.count + news->entries.count);
	vec_foreach(entry, &news->entries) {
		uint32_t place = find_key(ledger, next, entry->key);

		keep_entries(new, ledger, next, place, horizon);
		ledger_append(new, entry);
		next = place;
		if (next < ledger->entries.count &&
		    !span_compare(ledger->entries.at[next].key, entry->key))
			next = ledger_end_of_key(ledger, next);
	}
	keep_entries(new, ledger, next, ledger->entries.count, horizon);
	return new;
}

struct ledger *ledger_edit_section(const struct ledger *ledger, uint32_t section, const void *value,
				   const char *asked, struct author *author)
{
	struct ledger *part = ledger_select(ledger, section);
	struct ledger *news = ledger_edit(part, value, asked, author);
	struct ledger *new = news ? ledger_overlay(ledger, news, ledger_horizon(ledger)) : NULL;

	ledger_free(part);
	ledger_free(news);
	return new;
}
