/* Our side of SMInfo. Firmware passes these SMPs up to us, so the M_Key check is ours too. */
#pragma once

#include "mad/transport.h"
#include "sm/election/election.h"

struct sm_info *sm_info_create(const struct core *core, struct election *election);
void sm_info_destroy(struct sm_info *sm_info);

/* Answers a Get or a Set of either SMP class. */
void sm_info_receive(struct sm_info *sm_info, const struct mad_packet *packet);

/* When anyone last asked for it; 0 for never. */
usec_t sm_info_asked_at(const struct sm_info *sm_info);
