/* Reloads. All that can refuse one is checked before anything is stored or applied. */
#pragma once

#include "sm/parts.h"

/* Reads the node-name map of the first configuration. */
void reload_first_names(struct sm *sm);
