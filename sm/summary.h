/*
 * What the operator is told of each convergence, of each plan, and of slips in the configuration.
 */
#pragma once

#include "sm/subnet/core.h"

struct summary *summary_create(const struct core *core);
void summary_destroy(struct summary *summary);

/* The agenda has become busy, or is about to settle. */
void summary_begin(struct summary *summary);
void summary_end(struct summary *summary);

/* Our role has changed: the next convergence brings the subnet up. */
void summary_restart(struct summary *summary);

/* The file has been read again: it is checked against the fabric at the next convergence. */
void summary_note_new_file(struct summary *summary);

void summary_note_plan(struct summary *summary, const struct plan *plan,
		       const struct plan *previous);
