/*
 * Configured roots, held against the cabling. Levels that count down from a list with a mistake in
 * it put leaves above spines, and then nearly all traffic takes one way. So the list decides only
 * what the cabling leaves open.
 */
#pragma once

#include "routing/model/levels.h"

/*
 * Amends levels that were found from the cabling alone. 'complaint' names each switch that the list
 * has wrong, or is "".
 */
void roots_apply(struct levels *levels, const struct graph *graph, const uint64_t *guids,
		 uint32_t count, struct error *complaint);
