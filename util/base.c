#include "util/base.h"

#include <stdarg.h>
#include <stdio.h>

static void *checked(void *memory)
{
	if (!memory) {
		fputs("out of memory\n", stderr);
		abort();
	}
	return memory;
}

void *xmalloc(size_t size)
{
	return checked(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
	return checked(calloc(count ? count : 1, size ? size : 1));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
	return checked(reallocarray(old, count ? count : 1, size ? size : 1));
}

void *xmemdup(const void *data, size_t size)
{
	void *copy = xmalloc(size);

	return size ? memcpy(copy, data, size) : copy;
}

char *xstrdup(const char *text)
{
	return checked(strdup(text));
}

char *xasprintf(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		text = NULL;
	va_end(args);
	return checked(text);
}

bool error_set(struct error *error, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(error->text, sizeof(error->text), format, args);
	va_end(args);
	return error_classify(error, ERROR_FAILED);
}

bool error_as(struct error *error, enum error_code code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(error->text, sizeof(error->text), format, args);
	va_end(args);
	return error_classify(error, code);
}

bool error_classify(struct error *error, enum error_code code)
{
	error->code = code;
	return false;
}

const char *error_code_name(enum error_code code)
{
	static const char *const names[] = {
		[ERROR_FAILED] = "failed",
		[ERROR_INVALID] = "invalid",
		[ERROR_NOT_FOUND] = "not-found",
		[ERROR_CONFLICT] = "conflict",
		[ERROR_NO_ROOM] = "no-room",
		[ERROR_NOT_MASTER] = "not-master",
		[ERROR_BUSY] = "busy",
		[ERROR_NOT_STORED] = "not-stored",
		[ERROR_UNFINISHED] = "unfinished",
		[ERROR_UNREACHABLE] = "unreachable",
	};

	return code < ARRAY_SIZE(names) ? names[code] : names[ERROR_FAILED];
}

bool error_prefix(struct error *error, const char *format, ...)
{
	struct error cause = *error, context;
	va_list args;

	va_start(args, format);
	vsnprintf(context.text, sizeof(context.text), format, args);
	va_end(args);
	return error_as(error, cause.code, "%s%s", context.text, cause.text);
}
