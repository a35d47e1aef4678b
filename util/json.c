#include "util/json.h"

#include <math.h>

#include "util/text.h"

enum {
	MAX_DEPTH = 32,
	LEVELS_ON_LINES = 2
};

/* Appends one line of text, which ends at 'length'. */
static void add_line(struct buffer *out, const char *text, size_t length)
{
	char *clean = xmalloc(length + 1);

	text_sanitize(clean, text, length);
	for (const char *at = clean; *at;) {
		size_t plain = strcspn(at, "\"\\<");

		buffer_add(out, at, plain);
		at += plain;
		if (*at == '<')
			buffer_puts(out, "\\u003c");
		else if (*at)
			buffer_printf(out, "\\%c", *at);
		at += *at != '\0';
	}
	free(clean);
}

static void add_quoted(struct buffer *out, const char *text)
{
	buffer_puts(out, "\"");
	while (*text) {
		size_t length = strcspn(text, "\n\t");

		add_line(out, text, length);
		text += length;
		if (*text)
			buffer_puts(out, *text++ == '\n' ? "\\n" : "\\t");
	}
	buffer_puts(out, "\"");
}

static bool members_start_lines(const struct json *json)
{
	return !json->one_line && json->depth && json->depth <= LEVELS_ON_LINES;
}

static void start_value(struct json *json, const char *key)
{
	assert(!key == (!json->depth || json->arrays >> (json->depth - 1) & 1));
	if (json->depth && json->has_members)
		buffer_puts(json->out, members_start_lines(json) ? "," : ", ");
	if (members_start_lines(json))
		buffer_printf(json->out, "\n%*s", 2 * json->depth, "");
	if (key) {
		add_quoted(json->out, key);
		buffer_puts(json->out, ": ");
	}
	json->has_members = true;
}

static void open_level(struct json *json, const char *key, bool array)
{
	assert(json->depth < MAX_DEPTH);
	start_value(json, key);
	buffer_puts(json->out, array ? "[" : "{");
	json->arrays = (json->arrays & ~(1U << json->depth)) | (uint32_t)array << json->depth;
	json->depth++;
	json->has_members = false;
}

void json_open_object(struct json *json, const char *key)
{
	open_level(json, key, false);
}

void json_open_array(struct json *json, const char *key)
{
	open_level(json, key, true);
}

void json_end(struct json *json)
{
	assert(json->depth);
	if (json->has_members && members_start_lines(json))
		buffer_printf(json->out, "\n%*s", 2 * (json->depth - 1), "");
	json->depth--;
	buffer_puts(json->out, json->arrays >> json->depth & 1 ? "]" : "}");
	json->has_members = true;
	if (!json->depth)
		buffer_puts(json->out, "\n");
}

static void add_literal(struct json *json, const char *key, const char *literal)
{
	start_value(json, key);
	buffer_puts(json->out, literal);
}

void json_text(struct json *json, const char *key, const char *text)
{
	add_literal(json, key, text ? "" : "null");
	if (text)
		add_quoted(json->out, text);
}

void json_uint(struct json *json, const char *key, uint64_t value)
{
	add_literal(json, key, text_label("%" PRIu64, value).text);
}

void json_double(struct json *json, const char *key, double value)
{
	add_literal(json, key, isfinite(value) ? text_label("%.15g", value).text : "null");
}

void json_bool(struct json *json, const char *key, bool value)
{
	add_literal(json, key, value ? "true" : "false");
}
