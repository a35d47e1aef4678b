/*
 * The physical state of switch ports, as operators ask for it. A switch forgets that a port is
 * disabled when it restarts, so each reading of a listed port is checked.
 */
#pragma once

#include "sm/parts.h"

struct disabling *disabling_create(struct sm *sm);
void disabling_destroy(struct disabling *disabling);

/* Each disables what is listed and is not disabled: of one port, and of all. */
void disabling_note_port(struct disabling *disabling, uint32_t port);
void disabling_review(struct disabling *disabling);
