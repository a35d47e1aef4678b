/*
 * A command that changes what is stored is the master's to carry out. A standby passes its words
 * on, and gives its own caller the master's answer as it is.
 */
#pragma once

#include "sm/control/call.h"

/* False if the command is ours to carry out. Otherwise it has the call, and may call 'again'. */
bool relay_takes(struct call *call, step_fn *again);

/* For the console's observer. */
void relay_serve(struct console *console, uint64_t ticket, struct decoder request);
void relay_deliver(struct console *console, uint64_t ticket, struct decoder answer);

/* Abandons the commands that standbys are waiting for. */
void relay_stop(struct console *console);
