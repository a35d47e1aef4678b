#include "ctl/columns.h"

#include "cli/report.h"

enum {
	MAX_COLUMNS = 16,
	GAP = 2
};

static size_t cell_length(const char *cell)
{
	return strcspn(cell, CELL_SEPARATOR "\n");
}

/* In characters, which is right for all but the few that a terminal draws double. */
static size_t cell_width(const char *cell)
{
	size_t width = 0;

	for (size_t i = 0, length = cell_length(cell); i < length; i++)
		width += (cell[i] & 0xc0) != 0x80;
	return width;
}

/* NULL after the last of its line. */
static const char *next_cell(const char *cell)
{
	cell += cell_length(cell);
	return *cell == *CELL_SEPARATOR ? cell + 1 : NULL;
}

static const char *next_line(const char *line)
{
	line += strcspn(line, "\n");
	return line + (*line != '\0');
}

/* Returns where the table ends. The last cell of a line needs no room kept for it. */
static const char *measure(const char *line, size_t *widths)
{
	for (; next_cell(line); line = next_line(line)) {
		const char *cell = line;

		for (unsigned i = 0; i < MAX_COLUMNS && next_cell(cell);
		     i++, cell = next_cell(cell))
			widths[i] = MAX(widths[i], cell_width(cell));
	}
	return line;
}

static void add_line(const char *cell, const size_t *widths, struct buffer *out)
{
	for (unsigned i = 0; i < MAX_COLUMNS && next_cell(cell); i++, cell = next_cell(cell)) {
		buffer_add(out, cell, cell_length(cell));
		buffer_printf(out, "%*s", (int)(widths[i] - cell_width(cell) + GAP), "");
	}
	buffer_add(out, cell, next_line(cell) - cell);
}

void columns_align(const char *text, struct buffer *out)
{
	while (*text) {
		size_t widths[MAX_COLUMNS] = { 0 };
		const char *end = measure(text, widths);

		do {
			add_line(text, widths, out);
			text = next_line(text);
		} while (text < end);
	}
}
