#include "qos/plain.h"

enum {
	ONE_PACKET = 64, /* the weight of 4 KB */
	TOKEN_WEIGHT = 4 /* some ports come with this much for lane 0 in the high-priority table */
};

/* A lane can be used only if the arbitration table has an entry for it. */
static unsigned usable_lanes(const struct port_shape *shape)
{
	return shape->low_capacity ? MIN(shape->lanes, shape->low_capacity) : shape->lanes;
}

void plain_fill(const struct port_shape *shape, struct lane_tables *tables)
{
	unsigned lanes = usable_lanes(shape);

	if (!tables->has_sl2vl)
		for (unsigned sl = 0; sl < SL_COUNT; sl++)
			tables->sl2vl[sl] = sl % lanes;
	if (!tables->has_arbitration)
		for (unsigned lane = 0; lane < lanes; lane++)
			tables->low[lane] = (struct arbitration_entry){ lane, ONE_PACKET };
}

/* A table that is spread over more lanes than are in operation counts too. */
static bool is_spread(const uint8_t sl2vl[SL_COUNT], unsigned lanes)
{
	for (unsigned sl = 0; sl < SL_COUNT; sl++)
		if (sl2vl[sl] == DROP_LANE || sl2vl[sl] % lanes != sl % lanes)
			return false;
	return true;
}

bool plain_sl2vl(const struct port_shape *shape, const uint8_t sl2vl[SL_COUNT])
{
	return is_spread(sl2vl, shape->lanes) || is_spread(sl2vl, usable_lanes(shape));
}

static unsigned weight_of(const struct arbitration_entry *entries, unsigned count, unsigned lane)
{
	unsigned weight = 0;

	for (unsigned i = 0; i < count; i++)
		if (entries[i].lane == lane)
			weight += entries[i].weight;
	return weight;
}

bool plain_low(const struct port_shape *shape, const struct arbitration_entry *entries,
	       unsigned count)
{
	unsigned lanes = usable_lanes(shape), common = weight_of(entries, count, lanes - 1);
	unsigned first = weight_of(entries, count, 0);

	for (unsigned lane = 1; lane < lanes; lane++)
		if (weight_of(entries, count, lane) != common)
			return false;
	return first == common || (!first && common == TOKEN_WEIGHT);
}

bool plain_high(const struct port_shape *shape, const struct arbitration_entry *entries,
		unsigned count)
{
	for (unsigned lane = 1; lane < shape->lanes; lane++)
		if (weight_of(entries, count, lane))
			return false;
	return weight_of(entries, count, 0) <= TOKEN_WEIGHT;
}
