#include "cli/names.h"

#include <ctype.h>

#include "util/file.h"

#define BLANKS " \t"

enum {
	MAX_MAP_SIZE = 16 << 20,
	MAX_NAME_LENGTH = 100,
	MAX_WARNINGS = 20,
};

struct map_reader {
	struct names *names;
	const char *path;
	unsigned line, odd_lines;
};

static void warn(struct map_reader *reader, const char *text)
{
	if (++reader->odd_lines <= MAX_WARNINGS)
		vec_push(&reader->names->warnings,
			 xasprintf("%s:%u: %s", reader->path, reader->line, text));
}

/* ibnetdiscover reads a number as C does. People also write 16 bare hexadecimal digits. */
static bool parse_guid(const char *word, uint64_t *guid)
{
	char *end;

	if (*word != '0' && text_parse_number(word, guid))
		return true;
	if (text_parse_guid(word, guid))
		return true;
	*guid = strtoull(word, &end, 0);
	return end != word && !*end;
}

/* Cuts the name out of what follows the GUID. It may be empty. */
static char *take_name(struct map_reader *reader, char *rest)
{
	char *name = text_trim(rest);

	if (*name == '"' || *name == '\'') {
		char *end = strchrnul(name + 1, *name);
		const char *after = *end ? text_trim(end + 1) : "";

		if (!*end)
			warn(reader, "the name lacks its closing quote");
		else if (*after && *after != '#')
			warn(reader, "the text after the name's closing quote is ignored");
		*end = '\0';
		name++;
	} else {
		name[strcspn(name, "#\"")] = '\0';
	}
	name = text_trim(name);
	if (strlen(name) > MAX_NAME_LENGTH)
		warn(reader, text_label("the name is cut to %d bytes", MAX_NAME_LENGTH).text);
	text_sanitize(name, name, MIN(strlen(name), MAX_NAME_LENGTH));
	return name;
}

static bool parse_line(struct map_reader *reader, char *line, struct error *error)
{
	struct names *names = reader->names;
	size_t length = strcspn(line, "#\"" BLANKS);
	struct label word = text_label("%.*s", (int)length, line);
	uint64_t guid;

	if (!*line || *line == '#')
		return true;
	if (!parse_guid(word.text, &guid)) {
		text_sanitize(line, line, strcspn(line, BLANKS));
		return error_set(error, "\"%.40s\" is not a GUID; write 0xGUID \"name\"", line);
	}

	const char *name = take_name(reader, line + length);
	const char *earlier = names_lookup(names, guid, NULL);

	if (!*name) {
		warn(reader, "no name follows the GUID, so the line is ignored");
	} else if (!earlier) {
		map_put(&names->by_guid, guid, names->texts.count);
		vec_push(&names->texts, xstrdup(name));
	} else if (strcmp(earlier, name) != 0) {
		warn(reader, "an earlier line names this GUID, so this one is ignored");
	}
	return true;
}

bool names_parse(struct names *names, char *text, const char *path, struct error *error)
{
	struct map_reader reader = { .names = names, .path = path };

	for (char *line; (line = text_next_line(&text));) {
		reader.line++;
		text_blank_hard_spaces(line);
		if (!parse_line(&reader, text_trim(line), error)) {
			names_free(names);
			return error_prefix(error, "%s:%u: ", path, reader.line);
		}
	}
	if (reader.odd_lines > MAX_WARNINGS)
		vec_push(&names->warnings, xasprintf("%s: %u more warnings are not shown", path,
						     reader.odd_lines - MAX_WARNINGS));
	return true;
}

bool names_load(struct names *names, const char *path, struct error *error)
{
	struct buffer text = { 0 };
	bool loaded = file_read_text(path, MAX_MAP_SIZE, &text, error) &&
		      names_parse(names, text.data, path, error);

	buffer_free(&text);
	return loaded;
}

void names_free(struct names *names)
{
	vec_foreach(text, &names->texts)
		free(*text);
	vec_free(&names->texts);
	vec_foreach(warning, &names->warnings)
		free(*warning);
	vec_free(&names->warnings);
	map_free(&names->by_guid);
}

const char *names_lookup(const struct names *names, uint64_t guid, const char *description)
{
	uint32_t index = map_get(&names->by_guid, guid);

	return index == NONE ? description : names->texts.at[index];
}

static struct label name_of(const struct names *names, uint64_t guid, const char *description,
			    bool has_namesake)
{
	const char *name = names_lookup(names, guid, description);

	return fabric_name_of(guid, name, has_namesake && name == description);
}

struct label names_node(const struct names *names, const struct node *node)
{
	return name_of(names, node->guid, node->description, node->has_namesake);
}

struct label names_place_node(const struct names *names, const struct place *place)
{
	return name_of(names, place->node_guid, place->description, place->has_namesake);
}

struct label names_place(const struct names *names, const struct place *place)
{
	return text_label("%s port %u", names_place_node(names, place).text, place->number);
}

struct sort_key {
	const struct node *node;
	const char *name;
};

static int compare_keys(const void *first, const void *second)
{
	const struct sort_key *a = first, *b = second;
	int order = COMPARE(b->node->type == NODE_SWITCH, a->node->type == NODE_SWITCH);

	if (!order)
		order = strverscmp(a->name, b->name);
	return order ? order : COMPARE(a->node->guid, b->node->guid);
}

void names_sort_nodes(const struct names *names, const struct fabric *fabric, index_vec *order)
{
	VEC(struct sort_key) keys = { 0 };

	for (uint32_t i = 0; i < fabric->nodes.count; i++) {
		const struct node *node = &fabric->nodes.at[i];
		struct sort_key key = { node, names_lookup(names, node->guid, node->description) };

		if (node->present)
			vec_push(&keys, key);
	}
	vec_sort(&keys, compare_keys);
	vec_foreach(key, &keys)
		vec_push(order, key->node - fabric->nodes.at);
	vec_free(&keys);
}
