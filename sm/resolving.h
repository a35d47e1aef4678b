/* What an operator decides when managers could not: which P_Keys are right, and disputes. */
#pragma once

#include "sm/parts.h"

bool resolving_describe_disputes(const struct sm *sm, struct error *alarm);
