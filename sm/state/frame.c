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

void frame_wrap_supplement(const struct buffer *body, struct buffer *supplement)
{
	buffer_add(supplement, body->data, body->length);
	buffer_puts(supplement, trailer(body->data, body->length).text);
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

static size_t trailer_length(void)
{
	return strlen(trailer("", 0).text);
}

/* Where the first trailer after 'start' begins; NULL if none is complete. */
static const char *find_trailer(const struct buffer *file, size_t start)
{
	static const char mark[] = "\nchecksum ";
	const char *found = memmem(file->data + start, file->length - start, mark, strlen(mark));

	if (!found || (size_t)(found + 1 - file->data) + trailer_length() > file->length)
		return NULL;
	return found + 1;
}

static bool is_checksum_right(const char *start, const char *end)
{
	return !memcmp(end, trailer(start, end - start).text, trailer_length());
}

/* Returns what is wrong with the file, or NULL. */
static const char *take_body(const struct buffer *file, const char *first_line, size_t *size,
			     struct buffer *body)
{
	size_t start = strlen(first_line);

	if (!file->length)
		return "it is empty";

	const char *end = find_trailer(file, 0);

	*size = end ? end - file->data + trailer_length() : file->length;
	if (memchr(file->data, '\0', *size))
		return "it is not text";
	if (file->length < start + trailer_length())
		return "it is cut short";
	if (strncmp(file->data, first_line, start) != 0)
		return "its first line is wrong";
	if (!end || !is_checksum_right(file->data, end) ||
	    (*size < LARGE_FILE && *size != file->length))
		return "it is cut short or altered";
	buffer_add(body, file->data + start, end - file->data - start);
	return NULL;
}

enum frame_verdict frame_unwrap(const char *name, unsigned *version, const struct buffer *file,
				size_t *size, struct buffer *body, struct error *error)
{
	unsigned long found = version_of(name, buffer_text(file));

	if (found > *version) {
		error_set(error, "it has format version %lu, and this release reads version %u",
			  found, *version);
		return FRAME_LATER_VERSION;
	}
	if (found)
		*version = found;

	const char *fault = take_body(file, header(name, *version).text, size, body);

	if (!fault)
		return FRAME_WHOLE;
	error_set(error, "%s", fault);
	return FRAME_DAMAGED;
}

/* After a crash, the blocks of a write that had not reached the disk are missing, or hold zeros. */
enum supplement_verdict frame_unwrap_supplement(const struct buffer *file, size_t *offset,
						struct buffer *body)
{
	static const char first_word[] = "seen ";
	const char *start = file->data + *offset, *end = find_trailer(file, *offset);

	if (strncmp(start, first_word, strnlen(start, strlen(first_word))) != 0)
		return SUPPLEMENT_DAMAGED;
	if (!end)
		return SUPPLEMENT_NONE;
	*offset = end - file->data + trailer_length();
	if (is_checksum_right(start, end)) {
		buffer_add(body, start, end - start);
		return SUPPLEMENT_WHOLE;
	}

	bool has_hole = memchr(start, '\0', file->data + *offset - start);

	return has_hole && *offset == file->length ? SUPPLEMENT_NONE : SUPPLEMENT_DAMAGED;
}
