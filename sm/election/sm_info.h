/* Our side of SMInfo. Firmware passes these SMPs up to us, so the M_Key check is ours too. */
#pragma once

#include "mad/transport.h"

struct manager;

/* The attribute modifier of a Set. */
enum sm_command {
	SM_COMMAND_HANDOVER = 1,
	SM_COMMAND_ACKNOWLEDGE,
	SM_COMMAND_DISABLE,
	SM_COMMAND_STANDBY,
	SM_COMMAND_DISCOVER,
};

/* Fills 64 bytes. */
void sm_info_encode(struct manager *m, uint8_t *info);

/* Answers a Get or a Set of either SMP class. */
void sm_info_receive(struct manager *m, const struct mad_packet *packet);
