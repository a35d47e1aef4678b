/*
 * inih finds the key of each setting. Its limit on the length of a line, and what it does with
 * comments, indented lines and errors, are fixed when it is compiled and differ between systems.
 * So it sees one line at a time, and only the start of that; the rest is done here.
 */
#include "config/document.h"

#include <ctype.h>
#include <ini.h>

#include "util/text.h"

#define BLANKS " \t"
#define SEPARATORS ",;" BLANKS
#define JOINERS "-:/"

enum {
	LONGEST_KEY = 120 /* with the blanks after it; inih's lines hold 200 bytes */
};

struct reader {
	struct document *document;
	unsigned line;
	bool list_is_open;    /* the line before ended in a comma or a backslash */
	bool key_is_disabled; /* the latest key is in a comment, so nothing may continue it */
	struct error *error;
};

static char *normalised(const char *word)
{
	char *copy = xstrdup(word);

	for (char *c = copy; *c; c++)
		*c = *c == '-' ? '_' : tolower((unsigned char)*c);
	return copy;
}

char *strip_quotes(char *text)
{
	size_t length = strlen(text);

	if (length < 2 || !strchr("\"'", *text) || strchr(text + 1, *text) != text + length - 1)
		return text;
	text[length - 1] = '\0';
	return text + 1;
}

/* Whether a line is a setting that has been commented out, such as "#limited = 0x11,". */
static bool is_disabled_key(const char *line)
{
	const char *mark = line + strspn(line, BLANKS), *key = mark + strspn(mark, "#;" BLANKS);
	const char *end = key + strcspn(key, "=" BLANKS);

	return key > mark && end > key && end[strspn(end, BLANKS)] == '=';
}

static void cut_comment(char *line)
{
	bool quoted = false;

	for (char *c = line; *c; c++) {
		quoted ^= *c == '"';
		if (!quoted && strchr("#;", *c) && (c == line || strchr(BLANKS "]", c[-1]))) {
			*c = '\0';
			return;
		}
	}
}

static struct section *add_section(struct document *document, const char *kind, const char *name)
{
	struct section *section = vec_add(&document->sections);

	section->kind = normalised(kind);
	section->name = xstrdup(name);
	return section;
}

static struct section *last_section(const struct document *document)
{
	return document->sections.count ? &document->sections.at[document->sections.count - 1]
					: NULL;
}

static struct entry *add_entry(struct section *section, const char *key, const char *value)
{
	struct entry entry = { normalised(key), xstrdup(value), 0, false };

	vec_push(&section->entries, entry);
	return &section->entries.at[section->entries.count - 1];
}

static bool take_header(struct reader *reader, char *line)
{
	char *end = strchr(line, ']');

	if (!end || end[1])
		return error_set(reader->error, "a section header is [name], alone on its line");
	*end = '\0';

	char *kind = text_trim(line + 1), *name = kind + strcspn(kind, BLANKS);

	if (*name)
		*name++ = '\0';
	add_section(reader->document, kind, strip_quotes(text_trim(name)))->line = reader->line;
	return true;
}

static bool take_continuation(struct reader *reader, const char *text)
{
	struct section *section = last_section(reader->document);

	if (!section || !section->entries.count)
		return error_set(reader->error, "expected key = value");

	/* It would join the list before, and might make a limited member a full one. */
	if (reader->key_is_disabled)
		return error_set(reader->error,
				 "this line continues a setting that is commented out");

	struct entry *entry =
		add_entry(section, section->entries.at[section->entries.count - 1].key, text);

	entry->line = reader->line;
	entry->continues = true;
	return true;
}

static int take_key(void *context, UNUSED const char *section, const char *key, const char *value)
{
	struct label *found = context;

	if (value)
		*found = text_label("%s", key);
	return true;
}

static bool take_setting(struct reader *reader, char *line)
{
	struct section *section = last_section(reader->document);
	struct label key = { "" };

	/* The empty line keeps inih from looking for a byte order mark. */
	ini_parse_string(text_label("\n%.*s", LONGEST_KEY, line).text, take_key, &key);
	if (!*key.text)
		return error_set(reader->error, "expected key = value, or [section]");
	if (!section) {
		section = add_section(reader->document, "", "");
		section->line = reader->line;
	}

	char *value = text_trim(line + strcspn(line, "=:") + 1);

	add_entry(section, key.text, strip_quotes(value))->line = reader->line;
	reader->key_is_disabled = false;
	return true;
}

static bool take_line(struct reader *reader, char *line)
{
	text_blank_hard_spaces(line);

	bool continues = reader->list_is_open || (*line && strchr(BLANKS, *line));

	/* Within a list that a comma holds open, an indented comment is only a remark. */
	if (!reader->list_is_open || !strchr(BLANKS, *line))
		reader->key_is_disabled |= is_disabled_key(line);
	cut_comment(line);
	line = text_trim(line);
	if (!*line)
		return true;

	char *last = line + strlen(line) - 1;

	reader->list_is_open = *last == ',' || *last == '\\';
	if (*last == '\\')
		*last = '\0';
	if (*line == '[')
		return take_header(reader, line);
	if (continues && line[strcspn(line, "=\"")] != '=')
		return take_continuation(reader, line);
	return take_setting(reader, line);
}

bool document_parse(struct document *document, const char *text, const char *name,
		    struct error *error)
{
	struct reader reader = { document, .error = error };
	char *copy = xstrdup(text), *cursor = copy;
	bool good = true;

	for (char *line; good && (line = text_next_line(&cursor));) {
		reader.line++;
		good = take_line(&reader, line);
	}
	free(copy);
	return good || error_prefix(error, "%s:%u: ", name, reader.line);
}

static void free_entry(struct entry *entry)
{
	free(entry->key);
	free(entry->value);
}

void document_override(struct document *document, const char *kind, const char *key,
		       const char *value)
{
	vec_foreach(section, &document->sections) {
		uint32_t kept = 0;

		vec_foreach(entry, &section->entries) {
			if (!strcmp(section->kind, kind) && !strcmp(entry->key, key))
				free_entry(entry);
			else
				section->entries.at[kept++] = *entry;
		}
		section->entries.count = kept;
	}
	add_entry(add_section(document, kind, ""), key, value);
}

void document_free(struct document *document)
{
	vec_foreach(section, &document->sections) {
		vec_foreach(entry, &section->entries)
			free_entry(entry);
		vec_free(&section->entries);
		free(section->kind);
		free(section->name);
	}
	vec_free(&document->sections);
}

char *list_next_item(char **cursor)
{
	char *item = *cursor + strspn(*cursor, SEPARATORS), *in = item, *out = item;
	bool quoted = false;

	while (*in) {
		char *next = in + strspn(in, BLANKS);

		/* "1 - 16" and "0: 64" are one item each. */
		if (!quoted && next > in && *next &&
		    (strchr(JOINERS, *next) || strchr(JOINERS, out[-1])))
			in = next;
		if (!quoted && strchr(SEPARATORS, *in))
			break;
		quoted ^= *in == '"';
		*out++ = *in++;
	}
	*cursor = in + (*in != '\0');
	*out = '\0';
	return *item ? item : NULL;
}
