/* The manager's log. Writing to it changes nothing else. */
#pragma once

#include <stdarg.h>

#include "util/env.h"
#include "util/log.h"

/* Hears each line of level info or graver. */
typedef void journal_listener_fn(void *context, int level, const char *line);

struct journal *journal_create(struct env *env, journal_listener_fn *listener, void *context);
void journal_destroy(struct journal *journal);

PRINTF_LIKE(3, 4) void journal_log(struct journal *journal, int level, const char *format, ...);

/* For messages that a peer can cause at will. It adds how many were left out before. */
PRINTF_LIKE(4, 5)
void journal_limited(struct journal *journal, struct log_limit *limit, int level,
		     const char *format, ...);

/* Either of those two: 'limit' may be NULL. */
PRINTF_LIKE(4, 0)
void journal_vlog(struct journal *journal, struct log_limit *limit, int level, const char *format,
		  va_list args);

/* Logs a change in the fabric. A flood of them is cut short, and counted. */
PRINTF_LIKE(3, 4) void journal_event(struct journal *journal, int level, const char *format, ...);

/* How many there have been. */
uint64_t journal_event_count(const struct journal *journal);

/* Says how many events were left out, if any were. */
void journal_flush(struct journal *journal);
