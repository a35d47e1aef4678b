/*
 * Gets the lines that ibnetdiscover wrote back out of a capture of the terminal that showed them.
 * Control codes, a pager's marks and the lines of other programs go, and wrapped lines are joined.
 */
#pragma once

#include "util/vec.h"

struct capture_line {
	char *text;	 /* trimmed, and not empty */
	unsigned number; /* of the line of the file on which it begins */
	bool is_stray;	 /* it is no line of a dump, but no terminal would have put it there */
};

typedef VEC(struct capture_line) capture_line_vec;

/* Rewrites 'text', into which the lines point. Comments are left out. */
void capture_read(char *text, capture_line_vec *lines);
