/*
 * The alias GUIDs in a port's GUIDInfo. Hosts ask the SA for them, so they are not part of the
 * configuration. A block that the port refuses is not tried again: the host is told instead.
 */
#pragma once

#include <stdint.h>

struct guid_info;

void guid_info_want(struct guid_info *guid_info, uint32_t port, unsigned block,
		    const uint8_t *guids);
