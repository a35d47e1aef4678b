#include "fabric/capture.h"

#include <ctype.h>
#include <regex.h>

#include "util/buffer.h"
#include "util/text.h"

#define BLANKS " \t"
#define ESCAPE '\x1b'
#define REVERSE_VIDEO "\x1b[7m"
#define ERASE_ROW "\r\x1b[K"

enum {
	TAB_WIDTH = 8,
	MAX_PIECES = 8,	   /* of one wrapped line */
	LONGEST_TEST = 400 /* how much of a line a pattern sees, which bounds the time taken */
};

enum pattern {
	DUMP_LINE,
	WHOLE_LINE,
	DAMAGED_LINE,
	OTHER_OUTPUT,
	PAGER_MARK,
	PATTERN_COUNT
};

#define B "[ \t]"
#define NUMBER "[0-9]+"

/* clang-format off */
static const char *const pattern_texts[PATTERN_COUNT] = {
	/* How the lines of a dump, or of a file for ibsim, begin. "[1]+ Done" is the shell's. */
	[DUMP_LINE] = "^" B "*("
		"\\[" NUMBER "\\]" B "*([[(\"]|$)"
		"|(Switch|Ca|Hca|Rt)" B "+" NUMBER B "*\""
		"|(SW|CA|RT)" B "+" NUMBER B "+[0-9]"
		"|(vendid|devid|[a-z]+guids?|width|speed|extspeed)" B "*=)",

	/* How they end: a link, a switch, any other node, and a listed port with and without a link. */
	[WHOLE_LINE] = "^" B "*("
		"\\[.*\"" B "*lid" B "*" NUMBER B "+(1|2|4|8|12)x([SDQFEHNX]DR|FDR10|\\?+)( .*)?"
		"|Switch.*port 0 lid " NUMBER " lmc [0-7]"
		"|(Ca|Rt)" B "[^#]*#" B "*\".*\""
		"|(SW|CA|RT) .*' - '.*' \\)"
		"|(SW|CA|RT) [^-']*'.*'"
		")" B "*$",

	/* What is left of a line that lost its start, and ibsim's commands, which are not obeyed. */
	[DAMAGED_LINE] =
		"\"[SHR]-[0-9a-f]{16}|\"" B "*\\[[0-9]|\" lid [0-9]|0x[0-9a-f]{16}.*'"
		"|^[a-z]+" B "+" NUMBER B "+\"|^@?\\[" NUMBER "\\].*[[\"]"
		"|^(include|module|do)[ \t=]",

	[OTHER_OUTPUT] = "^("
		/* ibnetdiscover's own headings, progress and complaints */
		"(Non-)?Chassis|Hostname:|DR path|ibwarn|ibdebug|ibpanic|[^ ]+: iberror|WARNING"
		"|src/|[^ ]+\\.c:" NUMBER
		/* prompts, and what a shell says of its jobs */
		"|(\\([^ ]+\\) )?\\[?[^ \"]+@[^\"]*[$#%>]|[^ \"]*( \\[[^\"]*\\])? ?[$#%>]( |$)"
		"|\\[" NUMBER "\\]([-+]| +[0-9a-z]+( |$))"
		/* script, PuTTY and the system's messages */
		"|Script (started|done)|=~=~|Broadcast message|Message from|\\[ *[0-9]+\\.[0-9]+\\])",

	/* The next line may follow the mark directly, if whatever erased the mark was lost. */
	[PAGER_MARK] = "^" B "*(<?-+ ?\\(?More( [0-9]+%)?\\)? ?-+>?(\\([0-9]+%\\))?"
		"|([^ \"]+ )?lines [0-9]+-[0-9]+(/[0-9]+)?( [0-9]+%| \\(END\\))?|\\(END\\)|:" B "*$|~$)",
};
/* clang-format on */

struct capture {
	regex_t patterns[PATTERN_COUNT];
	capture_line_vec rows;		 /* as the terminal showed them */
	size_t most_bytes, most_columns; /* in a row that begins a line of the dump */
};

static bool matches(const struct capture *capture, enum pattern pattern, const char *text)
{
	char start[LONGEST_TEST + 1];

	*stpncpy(start, text, LONGEST_TEST) = '\0';
	return !regexec(&capture->patterns[pattern], start, 0, NULL, 0);
}

/* Returns the end of an escape sequence, and gives the character that does the same, or 0. */
static const char *skip_escape(const char *at, char *same)
{
	*same = '\0';
	if (*at == '[') {
		at += 1 + strspn(at + 1, "0123456789:;<=>? !");
		if (*at == 'C')
			*same = ' ';
		else if (*at && strchr("DGH", *at))
			*same = '\r';
	} else if (*at && strchr("]Pk_", *at)) { /* a string, such as the window's title */
		at += strcspn(at, "\a\x1b\n");
		if (*at == '\a')
			return at + 1;
		return at;
	} else {
		at += strspn(at, "()*+#%");
	}
	return *at >= ' ' && *at <= '~' ? at + 1 : at;
}

/* A pager's prompt, which may be just the file's name, is in reverse video and is then erased. */
static const char *skip_erased_prompt(const char *at)
{
	if (strncmp(at, REVERSE_VIDEO, strlen(REVERSE_VIDEO)) != 0)
		return at;

	size_t length = 0;

	while (length < LONGEST_TEST && !strchr("\r\n", at[length]))
		length++;
	return strncmp(at + length, ERASE_ROW, strlen(ERASE_ROW)) ? at : at + length;
}

/* Leaves what the control codes would have left on the screen, and the ends of lines. */
static void apply_controls(char *text)
{
	char *to = text;

	for (const char *from = text; *from;) {
		if (*from == ESCAPE)
			from = skip_erased_prompt(from);

		char c = *from++;

		if (c == ESCAPE) {
			from = skip_escape(from, &c);
		} else if (c == '\xc2' && *from == '\xa0') { /* a web page's no-break space */
			c = ' ';
			from++;
		}
		if (c == '\b' && to > text && !strchr("\r\n", to[-1]))
			to--;
		else if (c && ((unsigned char)c >= ' ' || strchr("\t\r\n", c)))
			*to++ = c;
	}
	*to = '\0';
}

static char *skip_pager_mark(const struct capture *capture, char *row)
{
	regmatch_t mark;

	if (regexec(&capture->patterns[PAGER_MARK], text_label("%s", row).text, 1, &mark, 0))
		return row;
	return row + mark.rm_eo;
}

/* A carriage return starts a row too: what it would have overwritten is then a row of no use. */
static void split_rows(struct capture *capture, char *text)
{
	char counted = strchr(text, '\n') ? '\n' : '\r';

	for (unsigned number = 1; *text;) {
		char *row = text, *end = row + strcspn(row, "\r\n");
		unsigned next_number = number + (*end == counted);

		text = *end ? end + 1 : end;
		*end = '\0';
		row = skip_pager_mark(capture, row);
		if (row[strspn(row, BLANKS)])
			*vec_add(&capture->rows) = (struct capture_line){ row, number, false };
		number = next_number;
	}
}

/* Where a message on standard error begins in the middle of a row, or NULL. */
static char *find_interruption(char *row)
{
	static const char *const starts[] = { "ibwarn: [", "ibdebug: [",
					      "src/query_smp.c:", "src/ibnetdisc.c:" };

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
		char *start = strstr(row, starts[i]);

		if (start)
			return start > row + strspn(row, BLANKS) ? start : NULL;
	}
	return NULL;
}

/* Standard output is written in blocks, so a warning can fall anywhere in one of its lines. */
static void mend_interruptions(struct capture *capture)
{
	struct capture_line *rows = capture->rows.at;
	uint32_t kept = 0;

	for (uint32_t i = 0; i < capture->rows.count; i++) {
		struct capture_line row = rows[i];
		char *cut = find_interruption(row.text);

		rows[kept++] = row;
		if (!cut)
			continue;
		*cut = '\0';

		while (i + 1 < capture->rows.count &&
		       !strncmp(rows[i + 1].text, "ibwarn", strlen("ibwarn")))
			i++;
		/* The rest is on the next line, unless only its line feed was left. */
		if (i + 1 < capture->rows.count && rows[i + 1].number == rows[i].number + 1) {
			i++;
			memmove(cut, rows[i].text, strlen(rows[i].text) + 1);
		}
	}
	capture->rows.count = kept;
}

static size_t count_columns(const char *row)
{
	size_t columns = 0;

	for (; *row; row++)
		columns += *row == '\t' ? TAB_WIDTH - columns % TAB_WIDTH : 1;
	return columns;
}

static void measure_rows(struct capture *capture)
{
	vec_foreach(row, &capture->rows) {
		if (!matches(capture, DUMP_LINE, row->text))
			continue;
		capture->most_bytes = MAX(capture->most_bytes, strlen(row->text));
		capture->most_columns = MAX(capture->most_columns, count_columns(row->text));
	}
}

/* A row that stops short of the margin was broken at a blank, which may since have been trimmed. */
static bool lost_a_blank(const struct capture *capture, const char *row, const char *next)
{
	size_t length = strlen(row);

	if (isblank((unsigned char)row[length - 1]) || isblank((unsigned char)*next))
		return false;
	return length < capture->most_bytes && count_columns(row) < capture->most_columns;
}

/*
 * Joins to a row those that follow it, if that makes a whole line of one that was not. Returns how
 * many it took.
 */
static uint32_t try_joining(const struct capture *capture, uint32_t first, bool at_blanks)
{
	const struct capture_line *rows = &capture->rows.at[first];
	uint32_t available = MIN(capture->rows.count - first, MAX_PIECES), taken = 0;
	struct buffer line = { 0 };

	buffer_puts(&line, rows[0].text);
	for (uint32_t i = 1; i < available && !taken; i++) {
		const char *piece = rows[i].text;

		if (matches(capture, DUMP_LINE, piece))
			break;
		if (at_blanks || lost_a_blank(capture, rows[i - 1].text, piece))
			buffer_puts(&line, " ");
		buffer_puts(&line, piece);
		if (matches(capture, WHOLE_LINE, line.data))
			taken = i;
	}
	/* It fits where the rows were: each blank that was added stands for the end of one. */
	if (taken)
		memcpy(rows[0].text, line.data, line.length + 1);
	buffer_free(&line);
	return taken;
}

static uint32_t join_wrapped(const struct capture *capture, uint32_t first)
{
	const struct capture_line *rows = &capture->rows.at[first];

	if (first + 1 == capture->rows.count || matches(capture, DUMP_LINE, rows[1].text))
		return 0;
	/* "4xFDR" is whole, but may be the start of "4xFDR10". */
	if (matches(capture, WHOLE_LINE, rows[0].text))
		return strncmp(rows[1].text, "10", 2) ? 0 : try_joining(capture, first, false);

	uint32_t taken = try_joining(capture, first, false);

	/* A mail program breaks a line at a blank even where the row is full. */
	return taken ? taken : try_joining(capture, first, true);
}

/*
 * Anything may come before and after the dump. Within it, a row of unknown origin is a sign of
 * damage, unless it continues the output of something that is known.
 */
static void select_lines(struct capture *capture, capture_line_vec *lines)
{
	struct capture_line unknown = { 0 }; /* the first since the last line of the dump */
	bool in_other_output = true;

	for (uint32_t i = 0; i < capture->rows.count; i++) {
		struct capture_line line = capture->rows.at[i];
		bool of_the_dump = matches(capture, DUMP_LINE, line.text);

		if (of_the_dump)
			i += join_wrapped(capture, i);
		line.text = text_trim(line.text);
		line.is_stray = !of_the_dump;
		if (of_the_dump) {
			if (unknown.text)
				vec_push(lines, unknown);
			vec_push(lines, line);
			unknown.text = NULL;
			in_other_output = false;
		} else if (!*line.text || *line.text == '#') {
			continue;
		} else if (matches(capture, OTHER_OUTPUT, line.text)) {
			in_other_output = true;
		} else if (matches(capture, DAMAGED_LINE, line.text)) {
			vec_push(lines, line);
		} else if (!in_other_output && !unknown.text) {
			unknown = line;
		}
	}
}

void capture_read(char *text, capture_line_vec *lines)
{
	struct capture capture = { 0 };

	for (enum pattern i = 0; i < PATTERN_COUNT; i++) {
		int flags = REG_EXTENDED | REG_ICASE | (i == PAGER_MARK ? 0 : REG_NOSUB);

		if (regcomp(&capture.patterns[i], pattern_texts[i], flags))
			abort();
	}
	apply_controls(text);
	split_rows(&capture, text);
	mend_interruptions(&capture);
	measure_rows(&capture);
	select_lines(&capture, lines);
	for (enum pattern i = 0; i < PATTERN_COUNT; i++)
		regfree(&capture.patterns[i]);
	vec_free(&capture.rows);
}
