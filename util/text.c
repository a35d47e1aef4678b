#include "util/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define HARD_SPACE "\xc2\xa0"

struct label text_label(const char *format, ...)
{
	struct label label;
	va_list args;

	va_start(args, format);
	vsnprintf(label.text, sizeof(label.text), format, args);
	va_end(args);
	return label;
}

char *text_next_line(char **cursor)
{
	char *line = *cursor;

	if (!line || !*line)
		return NULL;

	char *end = line + strcspn(line, "\r\n");

	*cursor = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
	*end = '\0';
	return line;
}

char *text_next_word(char **cursor, const char *separators)
{
	return strtok_r(*cursor, separators, cursor);
}

char *text_trim(char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	for (char *end = text + strlen(text); end > text && isspace((unsigned char)end[-1]);)
		*--end = '\0';
	return text;
}

bool text_blank_hard_spaces(char *text)
{
	bool quoted = false, found = false;

	for (char *c = text; *c; c++) {
		quoted ^= *c == '"';
		if (!quoted && c[0] == HARD_SPACE[0] && c[1] == HARD_SPACE[1]) {
			c[0] = c[1] = ' ';
			found = true;
		}
	}
	return found;
}

size_t text_mark_length(const char *text)
{
	return strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) ? 0
								       : strlen(BYTE_ORDER_MARK);
}

static bool parse_digits(const char *text, int base, uint64_t *value)
{
	if (!*text || text[strspn(text, base == 16 ? HEX_DIGITS : DIGITS)])
		return false;
	errno = 0;
	*value = strtoull(text, NULL, base);
	return !errno;
}

bool text_parse_number(const char *text, uint64_t *value)
{
	if (!strncasecmp(text, "0x", 2))
		return parse_digits(text + 2, 16, value);
	return parse_digits(text, 10, value);
}

bool text_parse_guid(const char *text, uint64_t *guid)
{
	char digits[17];
	size_t count = 0;

	if (!strncasecmp(text, "0x", 2))
		return parse_digits(text + 2, 16, guid);
	for (; *text && count < 16; text++)
		if (*text != ':')
			digits[count++] = *text;
	digits[count] = '\0';
	return !*text && count == 16 && parse_digits(digits, 16, guid);
}

bool text_parse_bool(const char *text, bool *value)
{
	static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (!strcasecmp(text, words[i])) {
			*value = i % 2;
			return true;
		}
	}
	return false;
}

bool text_parse_duration(const char *text, usec_t *time)
{
	static const struct {
		const char *name;
		usec_t length;
	} units[] = {
		{ "us", 1 },	       { "ms", MSEC },	     { "s", SECOND },
		{ "sec", SECOND },     { "second", SECOND }, { "seconds", SECOND },
		{ "m", MINUTE },       { "min", MINUTE },    { "minute", MINUTE },
		{ "minutes", MINUTE }, { "h", HOUR },	     { "hour", HOUR },
		{ "hours", HOUR },     { "d", 24 * HOUR },   { "day", 24 * HOUR },
		{ "days", 24 * HOUR },
	};
	char *unit;
	double amount = strtod(text, &unit);

	if (unit == text || unit != text + strspn(text, DIGITS "."))
		return false;
	unit += strspn(unit, " \t");
	if (amount == 0 && !*unit) {
		*time = 0;
		return true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		double length = amount * (double)units[i].length;

		if (!strcasecmp(unit, units[i].name) && length < 0x1p53) {
			*time = (usec_t)(2 * length + 1) / 2;
			return true;
		}
	}
	return false;
}

struct label text_duration(usec_t time)
{
	if (time < MSEC)
		return text_label("%" PRIu64 " us", time);
	if (time < SECOND)
		return text_label("%" PRIu64 " ms", time / MSEC);
	if (time < 2 * MINUTE)
		return text_label("%.3g s", (double)time / SECOND);
	if (time < 2 * HOUR)
		return text_label("%.3g min", (double)time / MINUTE);
	return text_label("%.5g h", (double)time / HOUR);
}

const char *text_plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static size_t edit_distance(const char *a, const char *b)
{
	size_t length = strlen(b), *row = xcalloc(length + 1, sizeof(*row));

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (; *a; a++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			size_t replace = diagonal + !!strncasecmp(a, &b[j - 1], 1);

			diagonal = row[j];
			row[j] = MIN(replace, MIN(row[j], row[j - 1]) + 1);
		}
	}

	size_t distance = row[length];

	free(row);
	return distance;
}

const char *text_suggest(const char *word, const char *const *candidates, size_t count)
{
	const char *best = NULL;
	size_t least = MAX(2, strlen(word) / 3) + 1;

	for (size_t i = 0; i < count; i++) {
		size_t distance = edit_distance(word, candidates[i]);

		if (distance < least && distance < strlen(candidates[i])) {
			best = candidates[i];
			least = distance;
		}
	}
	return best;
}

/* Controls, line separators and direction overrides can all disguise the rest of a line. */
static bool is_printable(uint32_t c)
{
	return c >= 0x20 && !(c >= 0x7f && c < 0xa0) && !(c >= 0x2028 && c <= 0x202e) &&
	       !(c >= 0x2066 && c <= 0x2069) && !(c >= 0xd800 && c < 0xe000) && c <= 0x10ffff;
}

/* The length of the printable UTF-8 character at 'at', or 0 if there is none. */
static size_t character_length(const uint8_t *at, size_t available)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };

	if (*at < 0x80)
		return is_printable(*at);
	if (*at < 0xc0 || *at >= 0xf8)
		return 0;

	size_t length = 2 + (*at >= 0xe0) + (*at >= 0xf0);
	uint32_t c = *at & 0x7f >> length;

	for (size_t i = 1; i < length; i++) {
		if (i >= available || (at[i] & 0xc0) != 0x80)
			return 0;
		c = c << 6 | (at[i] & 0x3f);
	}
	return c >= smallest[length] && is_printable(c) ? length : 0;
}

void text_sanitize(char *to, const void *from, size_t length)
{
	const uint8_t *bytes = from;
	size_t at = 0;

	while (at < length && bytes[at]) {
		size_t good = character_length(bytes + at, length - at);

		memmove(to + at, good ? (const char *)bytes + at : "?", good ? good : 1);
		at += good ? good : 1;
	}
	to[at] = '\0';
}

size_t text_trimmed_length(const char *text)
{
	size_t length = strlen(text);

	while (length && text[length - 1] == ' ')
		length--;
	return length;
}

bool text_take_number(char **cursor, const char *separators, uint64_t *value)
{
	const char *word = text_next_word(cursor, separators);

	return word && text_parse_number(word, value);
}
