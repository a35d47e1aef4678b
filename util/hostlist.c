#include "util/hostlist.h"

#define DIGITS "0123456789"

enum {
	MAX_DIGITS = 9
};

static bool add_name(label_vec *names, struct label name, struct error *error)
{
	if (strlen(name.text) > MAX_HOST_NAME)
		return error_set(error, "a name is longer than %d characters", MAX_HOST_NAME);
	if (names->count >= MAX_LISTED_HOSTS)
		return error_set(error, "there are more than %d hosts", MAX_LISTED_HOSTS);
	vec_push(names, name);
	return true;
}

struct number_range {
	unsigned long first, last;
	int width;
};

static bool take_number(const char **at, unsigned long *number)
{
	size_t digits = strspn(*at, DIGITS);

	*number = strtoul(*at, NULL, 10);
	*at += digits;
	return digits && digits <= MAX_DIGITS;
}

static bool take_range(const char **at, struct number_range *range)
{
	range->width = (int)strspn(*at, DIGITS);
	if (!take_number(at, &range->first))
		return false;
	range->last = range->first;
	if (**at != '-')
		return true;
	++*at;
	return take_number(at, &range->last) && range->last >= range->first;
}

/* Appends the stem with each number of a bracket, and moves past that. */
static bool add_numbered(const char **at, const char *stem, label_vec *names, struct error *error)
{
	do {
		struct number_range range;

		++*at; /* past the bracket, or a comma */
		if (!take_range(at, &range) || (**at != ',' && **at != ']'))
			return error_set(error, "a bracket must hold rising ranges, as in [1-4,7]");
		for (unsigned long number = range.first; number <= range.last; number++)
			if (!add_name(names, text_label("%s%0*lu", stem, range.width, number),
				      error))
				return false;
	} while (**at == ',');
	++*at;
	return true;
}

/* Lengthens each stem by the next bracket, or the next text that has none. */
static bool lengthen(const char **at, label_vec *stems, struct error *error)
{
	const char *start = *at;
	int plain = (int)strcspn(start, "[], ");
	label_vec longer = { 0 };
	bool good = *start != ']' || error_set(error, "a ] has no [");

	for (uint32_t i = 0; good && i < stems->count; i++) {
		const char *stem = stems->at[i].text;

		*at = start + plain;
		if (plain)
			good = add_name(&longer, text_label("%s%.*s", stem, plain, start), error);
		else
			good = add_numbered(at, stem, &longer, error);
	}
	vec_free(stems);
	*stems = longer;
	return good;
}

bool hostlist_expand(const char *list, label_vec *names, struct error *error)
{
	bool good = true;

	for (const char *at = list; good && *(at += strspn(at, ", "));) {
		label_vec stems = { 0 };

		vec_add(&stems);
		while (good && *at && *at != ',' && *at != ' ')
			good = lengthen(&at, &stems, error);
		for (uint32_t i = 0; good && i < stems.count; i++)
			good = add_name(names, stems.at[i], error);
		vec_free(&stems);
	}
	if (good)
		return true;
	error_classify(error, ERROR_INVALID);
	return error_prefix(error, "in the host list \"%.64s\", ", list);
}

/* The length of a name without the number at its end. */
static int stem_length(const char *name)
{
	size_t end = strlen(name), length = end;

	while (length && end - length < MAX_DIGITS && strchr(DIGITS, name[length - 1]))
		length--;
	return (int)length;
}

static int compare_names(const void *first, const void *second)
{
	const char *a = ((const struct label *)first)->text,
		   *b = ((const struct label *)second)->text;
	int stem = stem_length(a), order = strncmp(a, b, MIN(stem, stem_length(b)));

	if (!order)
		order = COMPARE(stem, stem_length(b));
	if (!order)
		order = COMPARE(strlen(a), strlen(b));
	return order ? order : strcmp(a, b);
}

static bool share_a_stem(const char *a, const char *b)
{
	int stem = stem_length(a);

	return a[stem] && b[stem_length(b)] && stem == stem_length(b) && !strncmp(a, b, stem);
}

/* Writes the numbers of names that share a stem. */
static void write_ranges(const struct label *names, uint32_t count, struct buffer *out)
{
	int stem = stem_length(names[0].text);

	for (uint32_t first = 0, end = 0; first < count; first = end) {
		const char *digits = names[first].text + stem;
		unsigned long number = strtoul(digits, NULL, 10);

		do
			end++;
		while (end < count &&
		       !strcmp(names[end].text + stem,
			       text_label("%0*lu", (int)strlen(digits), ++number).text));
		buffer_printf(out, "%s%s", first ? "," : "", digits);
		if (end > first + 1)
			buffer_printf(out, "-%s", names[end - 1].text + stem);
	}
}

void hostlist_write(label_vec *names, struct buffer *out)
{
	vec_sort(names, compare_names);
	for (uint32_t first = 0, end = 0; first < names->count; first = end) {
		const char *name = names->at[first].text;

		do
			end++;
		while (end < names->count && share_a_stem(name, names->at[end].text));
		buffer_puts(out, first ? "," : "");
		if (end == first + 1) {
			buffer_puts(out, name);
			continue;
		}
		buffer_printf(out, "%.*s[", stem_length(name), name);
		write_ranges(names->at + first, end - first, out);
		buffer_puts(out, "]");
	}
}
