#include "cli/report.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <time.h>

#define ABSENT "-"

void report_start(struct report *report, bool is_json)
{
	*report = (struct report){ .is_json = is_json, .shown_below = UINT_MAX };
	report->json.out = &report->out;
	if (is_json)
		json_open_object(&report->json, NULL);
}

void report_finish(struct report *report)
{
	while (report->depth)
		report_close(report);
	while (report->json.depth)
		json_end(&report->json);
}

void report_free(struct report *report)
{
	buffer_free(&report->out);
	buffer_free(&report->headings);
	buffer_free(&report->row);
}

static void add_clean(struct buffer *out, const char *text)
{
	size_t start = out->length;

	buffer_puts(out, text);
	text_sanitize(out->data + start, out->data + start, out->length - start);
}

static void add_key(struct buffer *out, const char *key, bool capitals)
{
	for (; *key; key++) {
		char c = *key == '_' ? ' ' : capitals ? toupper((unsigned char)*key) : *key;

		buffer_add(out, &c, 1);
	}
}

/* An empty line sets each table apart from what is around it. */
static void start_paragraph(struct report *report, bool is_table)
{
	if (report->wrote_text && (is_table || report->after_table))
		buffer_puts(&report->out, "\n");
	report->wrote_text = true;
	report->after_table = is_table;
}

static void add_cell(struct report *report, const char *key, const char *text)
{
	if (report->row.length) {
		buffer_puts(&report->row, CELL_SEPARATOR);
		if (!report->rows)
			buffer_puts(&report->headings, CELL_SEPARATOR);
	}
	add_clean(&report->row, text);
	if (!report->rows)
		add_key(&report->headings, key, true);
}

static void show(struct report *report, const char *key, const char *text)
{
	if (report->depth >= report->shown_below)
		return;
	if (report->row_depth) {
		add_cell(report, key, text && *text ? text : ABSENT);
	} else if (text) {
		start_paragraph(report, false);
		add_key(&report->out, key, false);
		buffer_puts(&report->out, CELL_SEPARATOR);
		add_clean(&report->out, text);
		buffer_puts(&report->out, "\n");
	}
}

void report_text(struct report *report, const char *key, const char *text)
{
	if (report->is_json)
		json_text(&report->json, key, text);
	else
		show(report, key, text);
}

void report_remark(struct report *report, const char *key, const char *text)
{
	report_text(report, key, *text ? text : NULL);
}

void report_uint(struct report *report, const char *key, uint64_t value)
{
	if (report->is_json)
		json_uint(&report->json, key, value);
	else
		show(report, key, text_label("%" PRIu64, value).text);
}

void report_optional(struct report *report, const char *key, uint64_t value, bool present)
{
	if (present)
		report_uint(report, key, value);
	else
		report_text(report, key, NULL);
}

void report_bool(struct report *report, const char *key, bool value)
{
	if (report->is_json)
		json_bool(&report->json, key, value);
	else
		show(report, key, value ? "yes" : "no");
}

void report_guid(struct report *report, const char *key, uint64_t guid)
{
	report_text(report, key, text_label("0x%016" PRIx64, guid).text);
}

void report_hex16(struct report *report, const char *key, uint16_t value)
{
	report_text(report, key, text_label("0x%04x", value).text);
}

static struct label format_date(usec_t date, bool utc)
{
	time_t seconds = date / SECOND;
	struct tm parts = { 0 };
	char text[32];

	(utc ? gmtime_r : localtime_r)(&seconds, &parts);
	strftime(text, sizeof(text), utc ? "%FT%T" : "%F %T", &parts);
	return text_label("%s.%03u%s", text, (unsigned)(date % SECOND / MSEC), utc ? "Z" : "");
}

struct label report_local_time(usec_t date)
{
	return format_date(date, false);
}

void report_date(struct report *report, const char *key, usec_t date)
{
	report_text(report, key, format_date(date, report->is_json).text);
}

static void report_measure(struct report *report, const char *key, const char *unit, double value,
			   struct label text)
{
	if (report->is_json)
		json_double(&report->json, text_label("%s_%s", key, unit).text, value);
	else
		show(report, key, isnan(value) ? NULL : text.text);
}

void report_duration(struct report *report, const char *key, usec_t time)
{
	report_measure(report, key, "seconds", time == NEVER ? NAN : (double)time / SECOND,
		       text_duration(time));
}

void report_rate(struct report *report, const char *key, uint32_t mbps)
{
	report_measure(report, key, "gbps", mbps ? mbps / 1e3 : NAN,
		       text_label("%g Gb/s", mbps / 1e3));
}

void report_share(struct report *report, const char *key, double fraction)
{
	double percent = round(fraction * 1000) / 10;

	report_measure(report, key, "percent", percent, text_label("%.1f%%", percent));
}

static void open_level(struct report *report, const char *key, bool is_array)
{
	if (report->is_json)
		(is_array ? json_open_array : json_open_object)(&report->json, key);
	report->depth++;
}

void report_table(struct report *report, const char *key)
{
	assert(!report->row_depth);
	open_level(report, key, true);
	report->rows = 0;
}

void report_row(struct report *report)
{
	assert(!report->row_depth);
	open_level(report, NULL, false);
	report->row_depth = report->depth;
}

void report_rows_alone(struct report *report)
{
	buffer_truncate(&report->out, 0);
	report->json = (struct json){ .out = &report->out, .one_line = true };
}

void report_details(struct report *report)
{
	report->shown_below = MIN(report->shown_below, report->depth);
}

static void open_summarised(struct report *report, const char *key, bool is_array,
			    const char *summary)
{
	if (summary && !report->is_json)
		show(report, key, summary);
	open_level(report, key, is_array);
	report_details(report);
}

void report_group(struct report *report, const char *key, const char *summary)
{
	open_summarised(report, key, false, summary);
}

void report_list(struct report *report, const char *key, const char *summary)
{
	open_summarised(report, key, true, summary);
}

static void end_row(struct report *report)
{
	if (report->headings.length) {
		start_paragraph(report, true);
		buffer_printf(&report->out, "%s\n", report->headings.data);
	}
	if (report->row.length)
		buffer_printf(&report->out, "%s\n", report->row.data);
	buffer_truncate(&report->headings, 0);
	buffer_truncate(&report->row, 0);
	report->rows++;
	report->row_depth = 0;
}

void report_close(struct report *report)
{
	assert(report->depth);
	if (report->is_json)
		json_end(&report->json);
	if (report->depth == report->row_depth)
		end_row(report);
	if (report->depth == report->shown_below)
		report->shown_below = UINT_MAX;
	report->depth--;
}

void report_say(struct report *report, const char *format, ...)
{
	struct buffer line = { 0 };
	va_list args;

	if (report->is_json)
		return;
	va_start(args, format);
	buffer_vprintf(&line, format, args);
	va_end(args);
	start_paragraph(report, false);
	add_clean(&report->out, line.data);
	buffer_puts(&report->out, "\n");
	buffer_free(&line);
}

void report_lines(struct report *report, const char *text, size_t length)
{
	struct buffer copy = { 0 };

	buffer_add(report->is_json ? &copy : &report->out, text, length);
	for (char *cursor = copy.data, *line; (line = text_next_line(&cursor));)
		json_text(&report->json, NULL, line);
	buffer_free(&copy);
}
