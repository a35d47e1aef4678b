/*
 * What two managers may not both do to the run-time partitions, unknown to each other:
 *
 *	both made a partition with one P_Key, or one name	the later one is set aside
 *	one removed a partition, and one gave it members	those members are set aside
 *	each put one member into a different partition		it is set aside in both
 */
#pragma once

#include "sm/state/document.h"

void clashes_set_aside(struct novelty *novelties, uint32_t count);
