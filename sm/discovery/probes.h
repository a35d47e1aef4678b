/* Asks for NodeInfo from whatever is at the far end of a cable. One end of each link is enough. */
#pragma once

#include "sm/discovery/discovery.h"

struct probes *probes_create(struct discovery *discovery);
void probes_destroy(struct probes *probes);

/* Begins discovery at our own port, in an empty subnet. */
void probes_start(struct probes *probes);

/* A prompt probe takes the place of a leisurely one. Otherwise one on its way is enough. */
void probes_send(struct probes *probes, uint32_t port, enum urgency urgency);

uint32_t probes_background_reads(const struct probes *probes);

/* A switch has been sent a wrong M_Key: perhaps by our own probe, on a cable where a host was. */
void probes_note_wrong_key(struct probes *probes, uint32_t port0);
