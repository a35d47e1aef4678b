/* Puts a configuration in force. Each part is told only if something that it uses has changed. */
#pragma once

#include "sm/parts.h"

/* Takes over a complete configuration. */
void reconfigure(struct sm *sm, struct config *config);
