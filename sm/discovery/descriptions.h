/* NodeDescription. No round waits for one that has failed once. */
#pragma once

#include "sm/discovery/discovery.h"

struct descriptions *descriptions_create(const struct core *core, struct subnet *subnet);
void descriptions_destroy(struct descriptions *descriptions);

/* Of the node that has this port. */
void descriptions_read(struct descriptions *descriptions, uint32_t port, enum urgency urgency);

uint32_t descriptions_background_reads(const struct descriptions *descriptions);
