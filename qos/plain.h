/*
 * The VL tables that no policy means: the SLs are spread over the VLs, which take equal turns.
 * Ports have such tables from power-on, so they are written only to undo a policy.
 */
#pragma once

#include "qos/vls.h"

/* Fills in the tables that the policy does not configure. */
void plain_fill(const struct port_shape *shape, struct vl_tables *tables);

/*
 * Whether a table that a port holds favours no traffic. Makers differ in how they write that, so
 * these accept more than plain_fill() gives. The last two take a table's first 'count' entries.
 */
bool plain_sl2vl(const struct port_shape *shape, const uint8_t sl2vl[SL_COUNT]);
bool plain_low(const struct port_shape *shape, const struct arbitration_entry *entries,
	       unsigned count);
bool plain_high(const struct port_shape *shape, const struct arbitration_entry *entries,
		unsigned count);
