/* Keeps the roster and the log of errors up to date, and has them stored. */
#pragma once

#include "sm/health/counters.h"

struct health_memory *health_memory_create(struct sm *sm);

/* Stores what has not been yet. */
void health_memory_destroy(struct health_memory *memory);

/* Its context is the memory. */
errors_read_fn health_memory_note_errors;
