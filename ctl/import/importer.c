#include "ctl/import/importer.h"

#include <ctype.h>
#include <errno.h>
#include <strings.h>

#include "config/config.h"
#include "config/values.h"

enum {
	LINE_WIDTH = 96,
	LONGEST_WISH = 48 /* which leaves room in a name for a number */
};

void importer_begin(struct importer *importer, const char *path)
{
	char *shown = xstrdup(path);

	text_sanitize(shown, shown, strlen(shown));
	buffer_printf(&importer->sources, "#\t%s\n", shown);
	free(shown);
	importer->path = path;
	importer->line = 0;
	importer->rejection_noted = false;
}

void importer_note(struct importer *importer, const char *format, ...)
{
	struct buffer *notes = &importer->notes;
	size_t start = notes->length;
	va_list args;

	buffer_puts(notes, importer->path);
	if (importer->line)
		buffer_printf(notes, ":%u", importer->line);
	buffer_puts(notes, ": ");
	va_start(args, format);
	buffer_vprintf(notes, format, args);
	va_end(args);
	text_sanitize(notes->data + start, notes->data + start, notes->length - start);
	buffer_puts(notes, "\n");
}

void importer_note_rejection(struct importer *importer, const char *cause)
{
	if (!importer->rejection_noted)
		importer_note(importer,
			      "OpenSM 3.3 rejects a file with %s, and runs as if it had none; "
			      "ibsmd will follow this one as it is written",
			      cause);
	importer->rejection_noted = true;
}

void importer_check_saved_form(struct importer *importer, const char *text)
{
	size_t mark = text_mark_length(text);

	if (strchr(text, '\r'))
		importer_note_rejection(importer, "CRLF line ends");
	/* On a line that says anything, importer_next_line() notes the mark. */
	if (mark && strchr("#\n", text[mark + strspn(text + mark, " \t")]))
		importer_note_rejection(importer, "a byte order mark");
}

char *importer_next_line(struct importer *importer, char **cursor)
{
	for (char *line; (line = text_next_line(cursor));) {
		size_t mark = text_mark_length(line);

		importer->line++;
		line += mark;
		*strchrnul(line, '#') = '\0';

		bool had_hard_spaces = text_blank_hard_spaces(line);

		line = text_trim(line);
		if (had_hard_spaces || (mark && *line))
			importer_note(importer,
				      "OpenSM takes the %s here for text, so it may be ignoring "
				      "this line or this file; ibsmd will follow both",
				      had_hard_spaces ? "no-break space" : "byte order mark");
		if (*line)
			return line;
	}
	return NULL;
}

static struct label valid_name(enum section_id id, const char *wish)
{
	struct label name = text_label("%.*s", LONGEST_WISH, wish);
	struct error ignored;

	for (char *c = name.text; *c; c++)
		if (!isalnum((unsigned char)*c) && !strchr("_.", *c))
			*c = '-';
	if (!value_check_name(name.text, &ignored) ||
	    (id == SECTION_GROUP && selector_is_valid(name.text)))
		return text_label("%s-%s", config_sections[id], name.text);
	return name;
}

struct label importer_section(struct importer *importer, enum section_id id, const char *wish)
{
	struct label stem = valid_name(id, wish), name = stem;

	while (map_get(&importer->names, section_key(id, name.text)) != NONE)
		name = text_label("%.56s-%u", stem.text, 1 + ++importer->names_taken);
	map_put(&importer->names, section_key(id, name.text), 0);
	buffer_printf(&importer->sections[id], "\n[%s %s]\n", config_sections[id], name.text);
	return name;
}

struct label importer_class_of_sl(struct importer *importer, unsigned sl)
{
	struct label *name = &importer->class_by_sl[sl];

	if (!*name->text) {
		*name = importer_section(importer, SECTION_CLASS, text_label("sl%u", sl).text);
		buffer_printf(&importer->sections[SECTION_CLASS], "sl = %u\n", sl);
	}
	return *name;
}

void importer_list(struct importer *importer, enum section_id id, const char *key, const char *item)
{
	struct buffer *out = &importer->sections[id];
	const char *end = out->length ? memrchr(out->data, '\n', out->length - 1) : NULL;
	const char *last_line = end ? end + 1 : buffer_text(out);
	struct label start = text_label("%s = ", key);

	if (strncmp(last_line, start.text, strlen(start.text)) != 0 ||
	    strlen(last_line) + strlen(item) > LINE_WIDTH) {
		buffer_printf(out, "%s%s\n", start.text, item);
		return;
	}
	buffer_truncate(out, out->length - 1);
	buffer_printf(out, ", %s\n", item);
}

bool opensm_number(const char *text, uint64_t max, uint64_t *value, struct error *error)
{
	char *end;

	errno = 0;
	*value = strtoull(text, &end, 0);
	if (!isdigit((unsigned char)*text) || *end || errno)
		return error_set(error, "\"%.40s\" is not a number", text);
	return *value <= max || error_set(error, "%.40s is more than %" PRIu64, text, max);
}

char *opensm_cut(char *text, char separator)
{
	char *rest = strchr(text, separator);

	if (!rest)
		return NULL;
	*rest = '\0';
	text_trim(text);
	return text_trim(rest + 1);
}

const struct opensm_setting *importer_last_line(const struct importer *importer, const char *key)
{
	for (uint32_t i = importer->settings.count; i--;)
		if (!strcmp(importer->settings.at[i].key, key))
			return &importer->settings.at[i];
	return NULL;
}

const struct opensm_setting *importer_setting(const struct importer *importer, const char *key)
{
	const struct opensm_setting *setting = importer_last_line(importer, key);

	return setting && *setting->value ? setting : NULL;
}

bool importer_is_true(const struct importer *importer, const char *key)
{
	const struct opensm_setting *setting = importer_setting(importer, key);
	bool value;

	return setting && text_parse_bool(setting->value, &value) && value;
}

uint64_t importer_number(const struct importer *importer, const char *key, uint64_t otherwise)
{
	const struct opensm_setting *setting = importer_setting(importer, key);
	struct error ignored;
	uint64_t number;

	return setting && opensm_number(setting->value, UINT64_MAX, &number, &ignored) ? number
										       : otherwise;
}

static void write_sections(const struct importer *importer, enum section_id id,
			   struct buffer *result)
{
	const struct buffer *text = &importer->sections[id];

	if (text->length && id < SECTION_GROUP)
		buffer_printf(result, "\n[%s]\n", config_sections[id]);
	buffer_puts(result, buffer_text(text));
}

bool importer_finish(struct importer *importer, struct buffer *result, struct error *error)
{
	buffer_printf(result, "# Converted by ibsmctl import-opensm from:\n%s",
		      buffer_text(&importer->sources));

	/* The LIDs go last: there may be thousands. */
	for (enum section_id id = 0; id < SECTION_COUNT; id++)
		if (id != SECTION_LIDS)
			write_sections(importer, id, result);
	write_sections(importer, SECTION_LIDS, result);

	struct config *config = config_parse(result->data, "the result", error);
	bool accepted = config;

	config_free(config);
	return accepted;
}

void importer_free(struct importer *importer)
{
	for (enum section_id id = 0; id < SECTION_COUNT; id++)
		buffer_free(&importer->sections[id]);
	buffer_free(&importer->notes);
	buffer_free(&importer->sources);
	map_free(&importer->names);
	vec_foreach(setting, &importer->settings) {
		free(setting->key);
		free(setting->value);
	}
	vec_free(&importer->settings);
	vec_foreach(partition, &importer->partitions) {
		free(partition->opensm_name);
		vec_free(&partition->partition.members);
		map_free(&partition->member_by_guid);
	}
	vec_free(&importer->partitions);
}
