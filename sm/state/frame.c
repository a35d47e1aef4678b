#include "sm/state/frame.h"

#include <ctype.h>

#include "util/hash.h"
#include "util/text.h"

static struct label header(const char *name, unsigned version)
{
	return text_label("ibsm %s %u\n", name, version);
}

static struct label trailer(const char *framed, size_t length)
{
	return text_label("checksum %016" PRIx64 "\n", hash_bytes(framed, length));
}

void frame_wrap(const char *name, unsigned version, const struct buffer *body, struct buffer *file)
{
	buffer_puts(file, header(name, version).text);
	buffer_add(file, buffer_text(body), body->length);
	buffer_puts(file, trailer(file->data, file->length).text);
}

/* 0 if the file does not start as one of that name does. */
static unsigned long version_of(const char *name, const char *file)
{
	struct label start = text_label("ibsm %s ", name);
	size_t length = strlen(start.text);

	if (strncmp(file, start.text, length) != 0 || !isdigit((unsigned char)file[length]))
		return 0;
	return strtoul(file + length, NULL, 10);
}

/* Returns what is wrong with the file, or NULL. */
static const char *take_body(const struct buffer *file, const char *first_line, struct buffer *body)
{
	size_t start = strlen(first_line), tail = strlen(trailer("", 0).text);

	if (!file->length)
		return "it is empty";
	if (strlen(file->data) != file->length)
		return "it is not text";
	if (file->length < start + tail)
		return "it is cut short";
	if (strncmp(file->data, first_line, start) != 0)
		return "its first line is wrong";

	size_t end = file->length - tail;

	if (strcmp(file->data + end, trailer(file->data, end).text) != 0)
		return "it is cut short or altered";
	buffer_add(body, file->data + start, end - start);
	return NULL;
}

enum frame_verdict frame_unwrap(const char *name, unsigned *version, const struct buffer *file,
				struct buffer *body, struct error *error)
{
	unsigned long found = version_of(name, buffer_text(file));

	if (found > *version) {
		error_set(error, "it has format version %lu, and this release reads version %u",
			  found, *version);
		return FRAME_LATER_VERSION;
	}
	if (found)
		*version = found;

	const char *fault = take_body(file, header(name, *version).text, body);

	if (!fault)
		return FRAME_WHOLE;
	error_set(error, "%s", fault);
	return FRAME_DAMAGED;
}
