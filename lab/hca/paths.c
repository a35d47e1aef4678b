/* Opening files and folders. */
#include "lab/hca/hca.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <unistd.h>

#define DEVICES "/dev/infiniband/"
#define CLASSES "/sys/class/infiniband"

/* An open folder. Its DIR is a real one, of another folder, so that any call on it is harmless. */
struct folder_listing {
	DIR *dir;
	char *names, *cursor;
	struct dirent entry;
	LIST_ENTRY(folder_listing) link;
};

static LIST_HEAD(, folder_listing) listings;
static pthread_mutex_t listings_lock = PTHREAD_MUTEX_INITIALIZER;

const char *hca_socket(void)
{
	const char *path = getenv(LAB_SOCKET_VARIABLE);

	return path ? path : "";
}

uint32_t hca_node(void)
{
	const char *node = getenv(LAB_NODE_VARIABLE);

	return node ? strtoul(node, NULL, 10) : NONE;
}

/* The content, to free(); or NULL with errno set. With no server there is no device. */
static char *fetch(const char *path, bool folder)
{
	struct lab_request request = { LAB_READ_PATH, hca_node(), 0, strlen(path) };
	struct lab_answer answer;
	char *content = lab_ask(hca_socket(), &request, path, &answer);

	if (content && !answer.error && answer.value == folder)
		return content;
	free(content);
	errno = !content || answer.error ? ENOENT : folder ? ENOTDIR : EISDIR;
	return NULL;
}

static int open_attribute(const char *path, int flags)
{
	char *content = fetch(path, false);

	if (!content)
		return -1;

	int fd = memfd_create("sysfs", flags & O_CLOEXEC ? MFD_CLOEXEC : 0);

	if (fd >= 0 && pwrite(fd, content, strlen(content), 0) < 0) {
		close(fd);
		fd = fail_with(EIO);
	}
	free(content);
	return fd;
}

static int open_with(__typeof__(&open) next, const char *path, int flags, mode_t mode)
{
	if (starts_with(path, DEVICES))
		return hca_open_device(path + strlen(DEVICES), flags);
	return starts_with(path, CLASSES) ? open_attribute(path, flags) : next(path, flags, mode);
}

static mode_t mode_of(int flags, va_list args)
{
	return flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(args, mode_t) : 0;
}

EXPORTED int open(const char *path, int flags, ...)
{
	va_list args;

	va_start(args, flags);

	int fd = open_with(NEXT(open), path, flags, mode_of(flags, args));

	va_end(args);
	return fd;
}

EXPORTED int open64(const char *path, int flags, ...)
{
	va_list args;

	va_start(args, flags);

	int fd = open_with(NEXT(open64), path, flags, mode_of(flags, args));

	va_end(args);
	return fd;
}

/* What a fortified program calls instead. */
int __open_2(const char *path, int flags);
int __open64_2(const char *path, int flags);

EXPORTED int __open_2(const char *path, int flags)
{
	return open(path, flags);
}

EXPORTED int __open64_2(const char *path, int flags)
{
	return open64(path, flags);
}

EXPORTED DIR *opendir(const char *path)
{
	if (!starts_with(path, CLASSES))
		return NEXT(opendir)(path);

	char *names = fetch(path, true);
	struct folder_listing *listing = names ? calloc(1, sizeof(*listing)) : NULL;
	DIR *dir = listing ? NEXT(opendir)("/") : NULL;

	if (!dir) {
		free(listing);
		free(names);
		return NULL;
	}
	listing->dir = dir;
	listing->names = listing->cursor = names;
	pthread_mutex_lock(&listings_lock);
	LIST_INSERT_HEAD(&listings, listing, link);
	pthread_mutex_unlock(&listings_lock);
	return dir;
}

static struct folder_listing *find_listing(const DIR *dir, bool remove)
{
	struct folder_listing *listing;

	pthread_mutex_lock(&listings_lock);
	LIST_FOREACH(listing, &listings, link)
		if (listing->dir == dir)
			break;
	if (listing && remove)
		LIST_REMOVE(listing, link);
	pthread_mutex_unlock(&listings_lock);
	return listing;
}

EXPORTED struct dirent *readdir(DIR *dir)
{
	struct folder_listing *listing = find_listing(dir, false);

	if (!listing)
		return NEXT(readdir)(dir);

	const char *name = strsep(&listing->cursor, "\n");

	if (!name || !*name)
		return NULL;
	listing->entry.d_ino++;
	snprintf(listing->entry.d_name, sizeof(listing->entry.d_name), "%s", name);
	return &listing->entry;
}

EXPORTED int closedir(DIR *dir)
{
	struct folder_listing *listing = find_listing(dir, true);

	if (listing)
		free(listing->names);
	free(listing);
	return NEXT(closedir)(dir);
}

static bool append(struct dirent ***list, int *count, const struct dirent *entry)
{
	struct dirent **longer = reallocarray(*list, *count + 1, sizeof(*longer));

	if (!longer)
		return false;
	*list = longer;
	longer[*count] = malloc(sizeof(*entry));
	return longer[*count] && memcpy(longer[(*count)++], entry, sizeof(*entry));
}

EXPORTED int scandir(const char *path, struct dirent ***list, int (*keep)(const struct dirent *),
		     int (*compare)(const struct dirent **, const struct dirent **))
{
	if (!starts_with(path, CLASSES))
		return NEXT(scandir)(path, list, keep, compare);

	DIR *dir = opendir(path);
	int count = 0;

	if (!dir)
		return -1;
	*list = NULL;
	for (const struct dirent *entry; (entry = readdir(dir));)
		if ((!keep || keep(entry)) && !append(list, &count, entry))
			abort();
	closedir(dir);
	if (count && compare)
		qsort(*list, count, sizeof(**list), (int (*)(const void *, const void *))compare);
	return count;
}
