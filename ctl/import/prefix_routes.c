/* OpenSM's prefix routes: a prefix and a router's port GUID on each line. */
#include "config/config.h"
#include "ctl/import/importer.h"

enum {
	MAX_DIGITS = 16
};

/* In hexadecimal, with or without 0x. An asterisk gives 0: to OpenSM both mean "any". */
static bool read_hex(const char *word, uint64_t *value, struct error *error)
{
	const char *digits = word + (word[0] == '0' && (word[1] == 'x' || word[1] == 'X') ? 2 : 0);

	*value = 0;
	if (!strcmp(word, "*"))
		return true;
	if (strlen(digits) <= MAX_DIGITS &&
	    text_parse_number(text_label("0x%s", digits).text, value))
		return true;
	return error_set(error, "\"%.40s\" is neither * nor up to 16 hexadecimal digits", word);
}

static struct label value_text(uint64_t value)
{
	return value ? text_label("0x%016" PRIx64, value) : text_label("any");
}

static bool convert_route(struct importer *importer, char *line, struct error *error)
{
	const char *prefix_text = text_next_word(&line, " \t");
	const char *guid_text = text_next_word(&line, " \t");
	uint64_t prefix, guid;

	if (!guid_text)
		return error_set(error, "expected a prefix and the port GUID of a router");
	if (!read_hex(prefix_text, &prefix, error) || !read_hex(guid_text, &guid, error))
		return false;
	if (text_next_word(&line, " \t"))
		importer_note(importer, "the words after the GUID are ignored, as in OpenSM");
	if (prefix && (!prefix_is_routable(prefix) ||
		       prefix == importer_number(importer, "subnet_prefix", 0))) {
		importer_note(importer,
			      "the route to %s is not carried over: that prefix is link-local, "
			      "multicast or the subnet's own, so OpenSM never uses the line",
			      value_text(prefix).text);
		return true;
	}
	importer_section(importer, SECTION_ROUTE, text_label("line%u", importer->line).text);
	buffer_printf(&importer->sections[SECTION_ROUTE], "prefix = %s\nrouters = %s\n",
		      value_text(prefix).text, value_text(guid).text);
	return true;
}

bool convert_prefix_routes(struct importer *importer, char *text, struct error *error)
{
	unsigned count = 0;

	for (char *line; (line = importer_next_line(importer, &text));) {
		if (++count > MAX_PREFIX_ROUTES)
			return error_set(error, "more than %d routes", MAX_PREFIX_ROUTES);
		if (!convert_route(importer, line, error))
			return false;
	}
	return true;
}
