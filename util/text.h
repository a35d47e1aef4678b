/* Reading what people write, and making safe to print what devices say. */
#pragma once

#include "util/base.h"

/* A short string returned by value: printf("%s", text_duration(time).text). */
struct label {
	char text[128];
};

PRINTF_LIKE(1, 2) struct label text_label(const char *format, ...);

/* Cuts the next line, ended by LF, CRLF or CR, off *cursor. NULL when none is left. */
char *text_next_line(char **cursor);

/* Cuts off the next run of characters that are not separators. NULL when none is left. */
char *text_next_word(char **cursor, const char *separators);

/* Drops white space from both ends, in place. */
char *text_trim(char *text);
size_t text_trimmed_length(const char *text); /* without the spaces at its end */

/* Makes plain the no-break spaces that come with text from a web page. Says if there were any. */
bool text_blank_hard_spaces(char *text);

/* The length of the UTF-8 byte order mark that the text begins with, or 0. */
size_t text_mark_length(const char *text);

/* Each parser takes the whole string or fails. Letter case never matters. */
bool text_parse_number(const char *text, uint64_t *value); /* decimal, or hexadecimal after 0x */
bool text_parse_guid(const char *text, uint64_t *guid);	   /* 0x..., 16 digits, or with colons */
bool text_parse_bool(const char *text, bool *value);	  /* yes, true, on, 1 and their opposites */
bool text_parse_duration(const char *text, usec_t *time); /* 250ms, 1.5 s, 10min, 0 */

/* Cuts off the next word, which must be a number. */
bool text_take_number(char **cursor, const char *separators, uint64_t *value);

/* "4 ms", "1.5 s", "10 min". */
struct label text_duration(usec_t time);

/* "s", unless the count is 1. */
const char *text_plural(uint64_t count);

/* The candidate that 'word' is most likely a misspelling of, or NULL if none is close. */
const char *text_suggest(const char *word, const char *const *candidates, size_t count);

/*
 * Copies untrusted bytes, up to a NUL or 'length', as valid UTF-8 on one line: '?' stands for each
 * control character and each byte that is not UTF-8. 'to' holds length + 1 bytes.
 */
void text_sanitize(char *to, const void *from, size_t length);
