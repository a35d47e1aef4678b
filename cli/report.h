/*
 * A command's answer, described once and written either as JSON or as text for people.
 *
 * A report is fields and tables. In text, a field is a line of its own, labelled after its key;
 * within a row it is a cell, and the keys of the first row are the headings. Cells are parted by
 * CELL_SEPARATOR and ibsmctl aligns them, so that rows can be sent as they are made.
 */
#pragma once

#include "util/json.h"
#include "util/text.h"

#define CELL_SEPARATOR "\x1f"

struct report {
	struct buffer out; /* the user takes from this, and empties it */
	bool is_json;

	struct json json;
	struct buffer headings, row;
	uint32_t rows;	      /* finished, of the open table */
	unsigned depth;	      /* of open tables, rows, groups and lists */
	unsigned row_depth;   /* the depth within the open row, or 0 */
	unsigned shown_below; /* text leaves out what is at this depth or deeper */
	bool wrote_text;
	bool after_table;
};

/* A report must not move between these two. Finishing closes whatever is open. */
void report_start(struct report *report, bool is_json);
void report_finish(struct report *report);
void report_free(struct report *report);

/* 'key' is NULL within a list. */
void report_text(struct report *report, const char *key, const char *text);   /* NULL for none */
void report_remark(struct report *report, const char *key, const char *text); /* "" for none */
void report_uint(struct report *report, const char *key, uint64_t value);
void report_optional(struct report *report, const char *key, uint64_t value, bool present);
void report_bool(struct report *report, const char *key, bool value);
void report_guid(struct report *report, const char *key, uint64_t guid);
void report_hex16(struct report *report, const char *key, uint16_t value); /* a P_Key or MLID */
void report_date(struct report *report, const char *key, usec_t date);

/* In JSON these are numbers, and the key gains "_seconds", "_gbps" or "_percent". */
void report_duration(struct report *report, const char *key, usec_t time);  /* NEVER for none */
void report_rate(struct report *report, const char *key, uint32_t mbps);    /* 0 for none */
void report_share(struct report *report, const char *key, double fraction); /* NAN for none */

/* Each is ended by report_close(). */
void report_table(struct report *report, const char *key);
void report_row(struct report *report);

/* For a report that never ends, before anything is in it: in JSON, each row is a line by itself. */
void report_rows_alone(struct report *report);

/* An object and an array in JSON. Text shows 'summary' in their place, or nothing if it is NULL. */
void report_group(struct report *report, const char *key, const char *summary);
void report_list(struct report *report, const char *key, const char *summary);
void report_close(struct report *report);

/* The rest of the open row, or else of the whole report, is for JSON alone. */
void report_details(struct report *report);

/* A line for people; JSON leaves it out. */
PRINTF_LIKE(2, 3) void report_say(struct report *report, const char *format, ...);

/* Whole lines of some file format, as they are; in JSON, one member of the open list for each. */
void report_lines(struct report *report, const char *text, size_t length);

/* "2025-03-01 14:02:06.123", in local time. */
struct label report_local_time(usec_t date);
