/*
 * Each stored file is text, in a frame that gives its name and format version and shows whether it
 * is whole:
 *
 *	ibsm lids 2
 *	...the body, whole lines...
 *	checksum 8c5d0f6a31e2b794
 */
#pragma once

#include "util/buffer.h"

enum frame_verdict {
	FRAME_WHOLE,
	FRAME_DAMAGED,	     /* empty, cut short, altered, or another file altogether */
	FRAME_LATER_VERSION, /* which may have another frame, so nothing more can be said */
};

/* Appends the file that holds this body. */
void frame_wrap(const char *name, unsigned version, const struct buffer *body, struct buffer *file);

/*
 * Appends the body of a whole file. For any other, the error says what is wrong with it. 'version'
 * is the latest that we read, and becomes that of the file.
 */
enum frame_verdict frame_unwrap(const char *name, unsigned *version, const struct buffer *file,
				struct buffer *body, struct error *error);
