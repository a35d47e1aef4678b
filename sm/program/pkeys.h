/*
 * The port attribute P_KeyTable: that of end ports, and of the switch ports that enforce their
 * host's. A table is read before it is written, since a key must never move to another index.
 */
#pragma once

#include "sm/program/program.h"

/* False unless some host is in more partitions than it, or its switch port, has room for. */
bool pkeys_describe_overflow(const void *state, struct error *alarm);
