#include "sm/state/ledger.h"

#include "util/text.h"

enum {
	/* A removal that is forgotten still holds. It only no longer beats an unseen addition. */
	REMOVALS_KEPT = 4096,
	REMOVALS_FORGOTTEN_AT_ONCE = 512,
};

struct shared_line {
	uint32_t owners;
	char text[];
};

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

struct span ledger_key_of(const struct state_document *document, const char *line)
{
	return document->key_of ? document->key_of(line) : (struct span){ line, strlen(line) };
}

struct ledger *ledger_create(const struct state_document *document)
{
	struct ledger *ledger = xcalloc(1, sizeof(*ledger));

	ledger->document = document;
	return ledger;
}

static struct shared_line *line_of(const struct ledger_entry *entry)
{
	return (struct shared_line *)(entry->line - offsetof(struct shared_line, text));
}

void ledger_free(struct ledger *ledger)
{
	if (!ledger)
		return;
	vec_foreach(entry, &ledger->entries)
		if (!--line_of(entry)->owners)
			free(line_of(entry));
	vec_free(&ledger->entries);
	vec_free(&ledger->seen);
	free(ledger);
}

void ledger_append(struct ledger *ledger, const struct ledger_entry *entry)
{
	line_of(entry)->owners++;
	vec_push(&ledger->entries, *entry);
}

/* Copies the line, and returns its section. */
static uint32_t append_new(struct ledger *ledger, struct ledger_entry entry)
{
	const struct state_document *document = ledger->document;
	size_t size = strlen(entry.line) + 1;
	struct shared_line *line = xmalloc(sizeof(*line) + size);

	line->owners = 1;
	entry.line = memcpy(line->text, entry.line, size);
	entry.key = ledger_key_of(document, entry.line);
	entry.section = document->section_of ? document->section_of(entry.line) : 0;
	vec_push(&ledger->entries, entry);
	return entry.section;
}

struct ledger *ledger_copy(const struct ledger *ledger)
{
	struct ledger *copy = ledger_create(ledger->document);

	stamps_join(&copy->seen, &ledger->seen);
	vec_foreach(entry, &ledger->entries)
		ledger_append(copy, entry);
	copy->is_additive = true;
	return copy;
}

struct ledger *ledger_select(const struct ledger *ledger, uint32_t section)
{
	struct ledger *part = ledger_create(ledger->document);

	stamps_join(&part->seen, &ledger->seen);
	vec_foreach(entry, &ledger->entries)
		if (entry->section == section)
			ledger_append(part, entry);
	return part;
}

uint32_t ledger_only_section(const struct ledger *ledger)
{
	vec_foreach(entry, &ledger->entries)
		if (entry->section != ledger->entries.at[0].section)
			return NONE;
	return ledger->entries.count ? ledger->entries.at[0].section : NONE;
}

void ledger_append_stamped(struct ledger *ledger, struct ledger_entry entry, struct author *author)
{
	author->last.count++;
	entry.stamp = author->last;
	append_new(ledger, entry);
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

const struct ledger_entry *ledger_outcome_at(const struct ledger *ledger, uint32_t first)
{
	for (uint32_t i = first, end = ledger_end_of_key(ledger, first); i < end; i++)
		if (!ledger->entries.at[i].removed)
			return &ledger->entries.at[i];
	return &ledger->entries.at[first];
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
	entry.key = ledger_key_of(ledger->document, line);
	if (!stamps_cover(&ledger->seen, entry.stamp))
		return false;
	if (count && !follows(&entry, &ledger->entries.at[count - 1]))
		return false;
	return append_new(ledger, entry) != NONE;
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

static uint32_t start_of_key(const struct ledger *ledger, uint32_t index)
{
	const struct ledger_entry *entries = ledger->entries.at;

	while (index && !span_compare(entries[index - 1].key, entries[index].key))
		index--;
	return index;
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
	for (uint32_t next = 0; next < ledger->entries.count;) {
		if (known && stamps_cover(known, ledger->entries.at[next].stamp)) {
			next++;
			continue;
		}

		uint32_t first = start_of_key(ledger, next);

		next = ledger_end_of_key(ledger, next);
		for (uint32_t i = first; i < next; i++)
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
		const struct ledger_entry *entry = ledger_outcome_at(ledger, i);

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
	if (dates.count > REMOVALS_KEPT + REMOVALS_FORGOTTEN_AT_ONCE) {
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
