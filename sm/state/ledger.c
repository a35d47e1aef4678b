#include "sm/state/ledger.h"

#include "util/text.h"

enum {
	/* A removal that is forgotten still holds. It only no longer beats an unseen addition. */
	REMOVALS_KEPT = 4096,
};

/* A line of a value, or one that was asked about. */
struct keyed_line {
	char *line;
	struct span key;
	uint32_t place; /* in the text */
};

typedef VEC(struct keyed_line) line_vec;

static int compare_origins(const void *left, const void *right)
{
	const struct stamp *a = left, *b = right;

	return COMPARE(a->origin, b->origin);
}

static struct stamp *find_origin(const stamp_vec *seen, struct stamp stamp)
{
	if (!seen->count)
		return NULL;
	return bsearch(&stamp, seen->at, seen->count, sizeof(stamp), compare_origins);
}

bool stamps_cover(const stamp_vec *seen, struct stamp stamp)
{
	const struct stamp *latest = find_origin(seen, stamp);

	return latest && latest->count >= stamp.count;
}

bool stamps_cover_all(const stamp_vec *seen, const stamp_vec *other)
{
	vec_foreach(stamp, other)
		if (!stamps_cover(seen, *stamp))
			return false;
	return true;
}

void stamps_join(stamp_vec *seen, const stamp_vec *other)
{
	stamp_vec known = *seen;

	vec_foreach(stamp, other) {
		struct stamp *latest = find_origin(&known, *stamp);

		if (latest) {
			latest->count = MAX(latest->count, stamp->count);
		} else {
			vec_push(seen, *stamp);
			known.at = seen->at;
		}
	}
	if (seen->count > known.count)
		vec_sort(seen, compare_origins);
}

int span_compare(struct span a, struct span b)
{
	int order = memcmp(a.text, b.text, MIN(a.length, b.length));

	return order ? order : COMPARE(a.length, b.length);
}

static struct span key_of(const struct state_document *document, const char *line)
{
	return document->key_of ? document->key_of(line) : (struct span){ line, strlen(line) };
}

struct ledger *ledger_create(const struct state_document *document)
{
	struct ledger *ledger = xcalloc(1, sizeof(*ledger));

	ledger->document = document;
	return ledger;
}

void ledger_free(struct ledger *ledger)
{
	if (!ledger)
		return;
	vec_foreach(entry, &ledger->entries)
		free(entry->line);
	vec_free(&ledger->entries);
	vec_free(&ledger->seen);
	free(ledger);
}

void ledger_append(struct ledger *ledger, const struct ledger_entry *entry)
{
	struct ledger_entry copy = *entry;

	copy.line = xstrdup(entry->line);
	copy.key = key_of(ledger->document, copy.line);
	vec_push(&ledger->entries, copy);
}

struct ledger *ledger_copy(const struct ledger *ledger)
{
	struct ledger *copy = ledger_create(ledger->document);

	stamps_join(&copy->seen, &ledger->seen);
	vec_foreach(entry, &ledger->entries)
		ledger_append(copy, entry);
	return copy;
}

void ledger_append_stamped(struct ledger *ledger, struct ledger_entry entry, struct author *author)
{
	author->last.count++;
	entry.stamp = author->last;
	ledger_append(ledger, &entry);
	stamps_join(&ledger->seen, &(stamp_vec){ .at = &entry.stamp, .count = 1 });
}

uint32_t ledger_end_of_key(const struct ledger *ledger, uint32_t index)
{
	const struct ledger_entry *entries = ledger->entries.at;
	uint32_t end = index + 1;

	while (end < ledger->entries.count && !span_compare(entries[end].key, entries[index].key))
		end++;
	return end;
}

/* Of entries that are side by side, an addition counts before a removal. */
static const struct ledger_entry *outcome_at(const struct ledger *ledger, uint32_t first)
{
	for (uint32_t i = first, end = ledger_end_of_key(ledger, first); i < end; i++)
		if (!ledger->entries.at[i].removed)
			return &ledger->entries.at[i];
	return &ledger->entries.at[first];
}

const struct ledger_entry *ledger_find_dispute(const struct ledger *ledger, uint32_t index)
{
	for (uint32_t end = ledger_end_of_key(ledger, index); index < end; index++)
		if (ledger->entries.at[index].disputed)
			return &ledger->entries.at[index];
	return NULL;
}

static bool next_number(char **line, uint64_t *value)
{
	const char *word = strsep(line, " ");

	return word && text_parse_number(word, value);
}

static bool parse_stamp(char **line, struct stamp *stamp)
{
	const char *origin = strsep(line, " ");

	return origin && text_parse_guid(origin, &stamp->origin) &&
	       next_number(line, &stamp->count);
}

static bool parse_seen(struct ledger *ledger, char *line)
{
	stamp_vec *seen = &ledger->seen;
	struct stamp stamp;

	if (!parse_stamp(&line, &stamp) || line)
		return false;
	if (seen->count && seen->at[seen->count - 1].origin >= stamp.origin)
		return false;
	vec_push(seen, stamp);
	return true;
}

static bool follows(const struct ledger_entry *entry, const struct ledger_entry *before)
{
	int order = span_compare(entry->key, before->key);

	return order ? order > 0 : entry->stamp.origin > before->stamp.origin;
}

static bool parse_entry(struct ledger *ledger, const char *sign, char *line)
{
	struct ledger_entry entry = { .removed = *sign == '-' };
	uint32_t count = ledger->entries.count;

	if (*sign != '+' && *sign != '-')
		return false;
	entry.disputed = !strcmp(sign + 1, "!");
	if (sign[1] && !entry.disputed)
		return false;
	if (!parse_stamp(&line, &entry.stamp) || !next_number(&line, &entry.date) || !line)
		return false;
	entry.line = line;
	entry.key = key_of(ledger->document, line);
	if (!stamps_cover(&ledger->seen, entry.stamp))
		return false;
	if (count && !follows(&entry, &ledger->entries.at[count - 1]))
		return false;
	ledger_append(ledger, &entry);
	return true;
}

struct ledger *ledger_parse(const struct state_document *document, char *text, unsigned *number)
{
	struct ledger *ledger = ledger_create(document);

	for (char *line; (line = text_next_line(&text));) {
		const char *first = strsep(&line, " ");

		++*number;
		if (!strcmp(first, "seen") ? !parse_seen(ledger, line)
					   : !parse_entry(ledger, first, line)) {
			ledger_free(ledger);
			return NULL;
		}
	}
	return ledger;
}

static bool is_known(const struct ledger *ledger, uint32_t first, uint32_t end,
		     const stamp_vec *known)
{
	for (uint32_t i = first; i < end; i++)
		if (!stamps_cover(known, ledger->entries.at[i].stamp))
			return false;
	return true;
}

static void format_entry(const struct ledger_entry *entry, struct buffer *text)
{
	buffer_printf(text, "%c%s %016" PRIx64 " %" PRIu64 " %" PRIu64 " %s\n",
		      entry->removed ? '-' : '+', entry->disputed ? "!" : "", entry->stamp.origin,
		      entry->stamp.count, entry->date, entry->line);
}

void ledger_format(const struct ledger *ledger, const stamp_vec *known, struct buffer *text)
{
	vec_foreach(stamp, &ledger->seen)
		buffer_printf(text, "seen %016" PRIx64 " %" PRIu64 "\n", stamp->origin,
			      stamp->count);
	for (uint32_t first = 0, end; first < ledger->entries.count; first = end) {
		end = ledger_end_of_key(ledger, first);
		if (known && is_known(ledger, first, end, known))
			continue;
		for (uint32_t i = first; i < end; i++)
			format_entry(&ledger->entries.at[i], text);
	}
}

static int oldest_first(const void *left, const void *right)
{
	const struct ledger_entry *a = left, *b = right;

	if (a->date != b->date)
		return COMPARE(a->date, b->date);
	return span_compare(a->key, b->key);
}

static void *build_value(const struct ledger *ledger, bool removed, usec_t since)
{
	const struct state_document *document = ledger->document;
	VEC(struct ledger_entry) chosen = { 0 };
	void *value = document->create();
	bool good = true;

	for (uint32_t i = 0; i < ledger->entries.count; i = ledger_end_of_key(ledger, i)) {
		const struct ledger_entry *entry = outcome_at(ledger, i);

		if (entry->removed == removed && entry->date >= since)
			vec_push(&chosen, *entry);
	}
	vec_sort(&chosen, oldest_first);
	for (uint32_t i = 0; good && i < chosen.count; i++) {
		char *line = xstrdup(chosen.at[i].line);

		good = document->parse_line(value, line);
		free(line);
	}
	vec_free(&chosen);
	if (good)
		return value;
	document->destroy(value);
	return NULL;
}

void *ledger_value(const struct ledger *ledger)
{
	return build_value(ledger, false, 0);
}

void *ledger_removed_value(const struct ledger *ledger, usec_t since)
{
	return build_value(ledger, true, since);
}

static int latest_first(const void *left, const void *right)
{
	return COMPARE(*(const usec_t *)right, *(const usec_t *)left);
}

usec_t ledger_horizon(const struct ledger *ledger)
{
	VEC(usec_t) dates = { 0 };
	usec_t horizon = 0;

	vec_foreach(entry, &ledger->entries)
		if (entry->removed)
			vec_push(&dates, entry->date);
	if (dates.count > REMOVALS_KEPT) {
		vec_sort(&dates, latest_first);
		horizon = dates.at[REMOVALS_KEPT] + 1;
	}
	vec_free(&dates);
	return horizon;
}

bool ledger_is_forgettable(const struct ledger_entry *entry, usec_t horizon)
{
	return entry->removed && !entry->disputed && entry->date < horizon;
}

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
			 ((struct keyed_line){ line, key_of(document, line), lines.count }));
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

static void edit_key(struct revision *editing, struct span key)
{
	const struct ledger *ledger = editing->old;
	const struct keyed_line *wanted = take_line(&editing->wanted, &editing->next_wanted, key);
	const struct keyed_line *asked = take_line(&editing->asked, &editing->next_asked, key);
	const struct ledger_entry *old = NULL;
	uint32_t first = editing->next_old;

	if (first < ledger->entries.count && !span_compare(ledger->entries.at[first].key, key)) {
		old = outcome_at(ledger, first);
		editing->next_old = ledger_end_of_key(ledger, first);
	}

	bool was_there = old && !old->removed;
	bool stays = wanted ? was_there && !strcmp(wanted->line, old->line) : !was_there;

	if (stays && !asked) {
		for (uint32_t i = first; i < editing->next_old; i++)
			if (!ledger_is_forgettable(&ledger->entries.at[i], editing->horizon))
				ledger_append(editing->new, &ledger->entries.at[i]);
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
