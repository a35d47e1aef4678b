/* Traps. Each is repressed, and taken only as a hint of what to read again. */
#pragma once

#include "mad/transport.h"
#include "sm/discovery/discovery.h"

struct traps *traps_create(struct discovery *discovery);
void traps_destroy(struct traps *traps);

void traps_receive(struct traps *traps, const struct mad_packet *packet);
