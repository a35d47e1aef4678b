/* Joins replication to the rest of the manager: what it sends, and what becomes of what comes. */
#pragma once

#include "sm/parts.h"

struct replication *sharing_create_replication(struct sm *sm);

/* A first view is being published: gives the observers what the last master's have left. */
void sharing_pass_on_records(struct sm *sm);

/* False unless there is a standby that would take over without the run-time changes. */
bool sharing_describe_alarm(const struct sm *sm, struct error *alarm);
