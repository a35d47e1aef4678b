/*
 * What every file needs: the fixed-width types, a few macros, and allocation that cannot fail.
 *
 * Every input is bounded before it is stored, so running out of memory is not an error to recover
 * from. The process aborts, the fabric keeps forwarding, and the service manager restarts it.
 */
#pragma once

#include <assert.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define DIV_ROUND_UP(n, d) (((n) + (d)-1) / (d))
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define UNUSED __attribute__((unused))
#define NEVER_NULL __attribute__((returns_nonnull))

/* -1, 0 or 1, for qsort(). */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Beside EXIT_FAILURE: the command line, or a file that it names, is wrong. */
#define EXIT_USAGE 2

/* A dense index that refers to nothing. */
#define NONE UINT32_MAX

/* Time and durations, in microseconds. */
typedef uint64_t usec_t;

#define MSEC UINT64_C(1000)
#define SECOND (1000 * MSEC)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define NEVER UINT64_MAX

NEVER_NULL void *xmalloc(size_t size);
NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xreallocarray(void *old, size_t count, size_t size);
NEVER_NULL void *xmemdup(const void *data, size_t size);
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL PRINTF_LIKE(1, 2) char *xasprintf(const char *format, ...);

/* The kind of a failure, for programs. */
enum error_code {
	ERROR_FAILED,
	ERROR_INVALID,
	ERROR_NOT_FOUND,
	ERROR_CONFLICT,
	ERROR_NO_ROOM,
	ERROR_NOT_MASTER,
	ERROR_BUSY,
	ERROR_NOT_STORED,
	ERROR_UNFINISHED,
	ERROR_UNREACHABLE,
};

/* "not-found". ibsmctl(8) lists them. */
const char *error_code_name(enum error_code code);

/* Why something failed, in words for the operator: what, where, and what to do. */
struct error {
	char text[512];
	enum error_code code;
};

/* Returns false, so that a function can fail with "return error_set(...)". */
PRINTF_LIKE(2, 3) bool error_set(struct error *error, const char *format, ...);

PRINTF_LIKE(3, 4) bool error_as(struct error *error, enum error_code code, const char *format, ...);

/* Gives a code to the error that is there. Returns false. */
bool error_classify(struct error *error, enum error_code code);

/* Puts context, such as "file:line: ", before the text that is there. Returns false. */
PRINTF_LIKE(2, 3) bool error_prefix(struct error *error, const char *format, ...);
