#include "qos/plain.h"

enum {
	ONE_PACKET = 64, /* the weight of 4 KB */
	TOKEN_WEIGHT = 4 /* some ports come with this much for VL0 in the high-priority table */
};

/* A VL can be used only if the arbitration table has an entry for it. */
static unsigned usable_vls(const struct port_shape *shape)
{
	return shape->low_capacity ? MIN(shape->vls, shape->low_capacity) : shape->vls;
}

void plain_fill(const struct port_shape *shape, struct vl_tables *tables)
{
	unsigned vls = usable_vls(shape);

	if (!tables->has_sl2vl)
		for (unsigned sl = 0; sl < SL_COUNT; sl++)
			tables->sl2vl[sl] = sl % vls;
	if (!tables->has_arbitration)
		for (unsigned vl = 0; vl < vls; vl++)
			tables->low[vl] = (struct arbitration_entry){ vl, ONE_PACKET };
}

/* A table that is spread over more VLs than are in operation counts too. */
static bool is_spread(const uint8_t sl2vl[SL_COUNT], unsigned vls)
{
	for (unsigned sl = 0; sl < SL_COUNT; sl++)
		if (sl2vl[sl] == DROP_VL || sl2vl[sl] % vls != sl % vls)
			return false;
	return true;
}

bool plain_sl2vl(const struct port_shape *shape, const uint8_t sl2vl[SL_COUNT])
{
	return is_spread(sl2vl, shape->vls) || is_spread(sl2vl, usable_vls(shape));
}

static unsigned weight_of(const struct arbitration_entry *entries, unsigned count, unsigned vl)
{
	unsigned weight = 0;

	for (unsigned i = 0; i < count; i++)
		if (entries[i].vl == vl)
			weight += entries[i].weight;
	return weight;
}

bool plain_low(const struct port_shape *shape, const struct arbitration_entry *entries,
	       unsigned count)
{
	unsigned vls = usable_vls(shape), common = weight_of(entries, count, vls - 1);
	unsigned first = weight_of(entries, count, 0);

	for (unsigned vl = 1; vl < vls; vl++)
		if (weight_of(entries, count, vl) != common)
			return false;
	return first == common || (!first && common == TOKEN_WEIGHT);
}

bool plain_high(const struct port_shape *shape, const struct arbitration_entry *entries,
		unsigned count)
{
	for (unsigned vl = 1; vl < shape->vls; vl++)
		if (weight_of(entries, count, vl))
			return false;
	return weight_of(entries, count, 0) <= TOKEN_WEIGHT;
}
