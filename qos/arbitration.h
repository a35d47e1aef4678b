/*
 * Shares of a link to an arbitration table, and back.
 *
 * A weight counts 64-byte credits, but an arbiter finishes any packet that it has begun. Weights
 * therefore hold only in whole packets: at 4 KB, every weight from 1 to 64 sends the same one. We
 * deal out packets of the port's MTU, which divides evenly for smaller packets too.
 */
#pragma once

#include "qos/vls.h"

struct vl_demand {
	uint8_t vl;
	double share; /* in any unit, and above 0 */
};

/*
 * Fills up to 'capacity' entries, which must be at least 'count'. Every VL gets a turn. Returns
 * the most by which a VL misses its share, in percentage points.
 */
double arbitration_fill(struct arbitration_entry *table, unsigned capacity, uint8_t mtu,
			const struct vl_demand *demands, unsigned count);

/* The percentage of one table's packets that each VL sends. False if the table is empty. */
bool arbitration_shares(const struct arbitration_entry *table, uint8_t mtu,
			double shares[SL_COUNT]);

/* The fraction of the link that the high-priority table takes when both tables are busy. */
double arbitration_high_fraction(uint8_t high_limit, uint8_t mtu);
