/*
 * Each stored file is text, in a frame that gives its name and format version and shows whether it
 * is whole:
 *
 *	ibsm lids 2
 *	...the body, whole lines...
 *	checksum 8c5d0f6a31e2b794
 *
 * A large file is not rewritten for each change. Supplements are appended to it, each more lines
 * and their own checksum. One that a crash has left unfinished was never acknowledged, and does
 * not count.
 */
#pragma once

#include "util/buffer.h"

enum {
	LARGE_FILE = 16384, /* only a frame of this size may have supplements */
};

enum frame_verdict {
	FRAME_WHOLE,
	FRAME_DAMAGED,	     /* empty, cut short, altered, or another file altogether */
	FRAME_LATER_VERSION, /* which may have another frame, so nothing more can be said */
};

/* Appends the file that holds this body. */
void frame_wrap(const char *name, unsigned version, const struct buffer *body, struct buffer *file);

void frame_wrap_supplement(const struct buffer *body, struct buffer *supplement);

/*
 * Appends the body of a whole file. For any other, the error says what is wrong with it. 'version'
 * is the latest that we read, and becomes that of the file. 'size' becomes that of the frame.
 */
enum frame_verdict frame_unwrap(const char *name, unsigned *version, const struct buffer *file,
				size_t *size, struct buffer *body, struct error *error);

enum supplement_verdict {
	SUPPLEMENT_WHOLE,
	SUPPLEMENT_NONE, /* the file has ended, or what is left is unfinished */
	SUPPLEMENT_DAMAGED,
};

/* Appends the body of the one that starts at 'offset', which then moves past it. */
enum supplement_verdict frame_unwrap_supplement(const struct buffer *file, size_t *offset,
						struct buffer *body);
