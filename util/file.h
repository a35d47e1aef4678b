/* Whole files: read with a limit, and replaced so that a crash leaves the old or the new. */
#pragma once

#include "util/buffer.h"

/* Appends a file's bytes. Returns 0 or an errno; EFBIG if it is longer than 'limit'. */
int file_read(const char *path, size_t limit, struct buffer *content);

/*
 * Reads a UTF-8 file that a person saved into an empty buffer, without its byte order mark. One
 * with a NUL is refused. The error names the file; errno is ENOENT if it does not exist.
 */
bool file_read_text(const char *path, size_t limit, struct buffer *content, struct error *error);

/* The same, but the mark stays. */
bool file_read_as_saved(const char *path, size_t limit, struct buffer *content,
			struct error *error);

/* Replaces a file atomically and durably, readable by its owner alone. Returns 0 or an errno. */
int file_replace(const char *path, const void *data, size_t length);

/* Appends durably to a file of exactly 'size' bytes. Returns 0 or an errno. */
int file_append(const char *path, size_t size, const void *data, size_t length);
