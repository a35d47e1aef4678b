#include "util/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/text.h"

static int read_all(int fd, size_t limit, struct buffer *content)
{
	struct stat status;
	char chunk[16384];

	if (fstat(fd, &status) < 0)
		return errno;
	if (S_ISREG(status.st_mode) && (uint64_t)status.st_size > limit)
		return EFBIG;
	buffer_add(content, "", 0);
	for (size_t total = 0; total <= limit;) {
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk)));

		if (got <= 0)
			return got ? errno : 0;
		buffer_add(content, chunk, got);
		total += got;
	}
	return EFBIG;
}

int file_read(const char *path, size_t limit, struct buffer *content)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return errno;

	int failure = read_all(fd, limit, content);

	close(fd);
	return failure;
}

bool file_read_as_saved(const char *path, size_t limit, struct buffer *content, struct error *error)
{
	int failure = file_read(path, limit, content);

	if (!failure && !memchr(content->data, '\0', content->length))
		return true;
	if (!failure)
		error_set(error,
			  "%s: has NUL bytes, so it is UTF-16 or not a text file; save it as UTF-8",
			  path);
	else if (failure == EFBIG)
		error_set(error, "%s: longer than the limit of %zu bytes", path, limit);
	else
		error_set(error, "%s: %s", path, strerror(failure));
	buffer_free(content);
	errno = failure ? failure : EILSEQ;
	return false;
}

bool file_read_text(const char *path, size_t limit, struct buffer *content, struct error *error)
{
	if (!file_read_as_saved(path, limit, content, error))
		return false;

	size_t mark = text_mark_length(content->data);

	memmove(content->data, content->data + mark, content->length - mark);
	buffer_truncate(content, content->length - mark);
	return true;
}

static int write_and_sync(int fd, const char *data, size_t length)
{
	while (length) {
		ssize_t written = TEMP_FAILURE_RETRY(write(fd, data, length));

		if (written < 0)
			return errno;
		data += written;
		length -= written;
	}
	return fsync(fd) < 0 ? errno : 0;
}

static int write_to(const char *path, int flags, const void *data, size_t length)
{
	int fd = open(path, flags | O_CLOEXEC, 0600);

	if (fd < 0)
		return errno;

	int failure = write_and_sync(fd, data, length);

	close(fd);
	return failure;
}

int file_replace(const char *path, const void *data, size_t length)
{
	char *draft = xasprintf("%s.new", path);
	int failure = write_to(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, data, length);

	if (!failure && rename(draft, path) < 0)
		failure = errno;
	if (failure)
		unlink(draft);
	else /* The rename is durable only once the directory is. */
		failure = write_to(dirname(draft), O_RDONLY | O_DIRECTORY, NULL, 0);
	free(draft);
	return failure;
}

int file_append(const char *path, size_t size, const void *data, size_t length)
{
	struct stat status;

	if (stat(path, &status) < 0)
		return errno;
	if ((uint64_t)status.st_size != size)
		return ESTALE;
	return write_to(path, O_WRONLY | O_APPEND | O_NOFOLLOW, data, length);
}
