/*
 * A JSON writer. Whatever bytes a string holds, the output is valid JSON and valid UTF-8, and is
 * safe inside an HTML script element.
 *
 *	struct json json = { .out = &buffer };
 *
 *	json_open_object(&json, NULL);
 *	json_text(&json, "engine", "minhop");
 *	json_end(&json);
 *
 * 'key' is NULL for the outermost value and in an array. The buffer may be emptied between calls.
 */
#pragma once

#include "util/buffer.h"

struct json {
	struct buffer *out;
	bool one_line; /* otherwise the members of the outer two levels each start a line */

	unsigned depth;
	uint32_t arrays; /* a bit for each open level that is an array */
	bool has_members;
};

/* Each is closed by json_end(). A newline follows the outermost. */
void json_open_object(struct json *json, const char *key);
void json_open_array(struct json *json, const char *key);
void json_end(struct json *json);

void json_text(struct json *json, const char *key, const char *text); /* NULL is null */
void json_uint(struct json *json, const char *key, uint64_t value);
void json_double(struct json *json, const char *key, double value); /* null unless finite */
void json_bool(struct json *json, const char *key, bool value);
