#include "util/lines.h"

#include "util/hash.h"
#include "util/map.h"

static size_t line_length(const char *line)
{
	size_t length = strcspn(line, "\n");

	return length + (line[length] == '\n');
}

void lines_subtract(const char *text, const char *other, struct buffer *rest)
{
	struct map known = { 0 };

	for (const char *line = other; *line; line += line_length(line))
		map_put(&known, hash_bytes(line, line_length(line)), true);
	for (const char *line = text; *line; line += line_length(line))
		if (map_get(&known, hash_bytes(line, line_length(line))) == NONE)
			buffer_add(rest, line, line_length(line));
	map_free(&known);
}
