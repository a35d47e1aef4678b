/* The view's fabric and tables, copied in steps for a job to work on. */
#pragma once

#include "routing/model/tables.h"
#include "sm/control/call.h"

/* A zeroed one is empty. */
struct view_copy {
	struct fabric fabric;
	struct tables tables;
	uint32_t rows; /* copied so far */
	uint64_t view;
};

/* The view's fabric alone, with the descriptions that its nodes have now. */
void view_copy_fabric(struct fabric *to, const struct sm *sm);

/* Copies some more of a view, from the start if it has changed. True once the copy is whole. */
bool view_copy_step(struct view_copy *copy, const struct console *console);
void view_copy_free(struct view_copy *copy);
