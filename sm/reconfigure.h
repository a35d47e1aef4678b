/* Puts a configuration in force. Each part is told only if something that it uses has changed. */
#pragma once

#include "sm/parts.h"

/* Takes over a complete configuration. */
void reconfigure(struct sm *sm, struct config *config);

/* The same, if only what is stored for one P_Key has changed. */
void reconfigure_partition(struct sm *sm, unsigned pkey);

/* Puts another keyring in force, if what is stored now gives one. */
void reconfigure_keys(struct sm *sm);
