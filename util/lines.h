/* What differs between two texts, whose lines may be in any order. */
#pragma once

#include "util/buffer.h"

/* Appends each line of 'text' that 'other' lacks, in the order of 'text'. */
void lines_subtract(const char *text, const char *other, struct buffer *rest);
