#include "qos/raw.h"

enum {
	ONE_PACKET = 64 /* the weight of 4 KB */
};

/* VLs that the port lacks wrap round, which is what files written for OpenSM expect. */
static uint8_t fold(uint8_t vl, const struct port_shape *shape)
{
	return vl == DROP_VL ? vl : vl % shape->vls;
}

static void copy_folded(struct arbitration_entry *table, unsigned capacity,
			const struct raw_arbitration *raw, const struct port_shape *shape)
{
	for (unsigned i = 0; i < MIN(raw->count, capacity); i++) {
		table[i].vl = fold(raw->entries[i].vl, shape);
		table[i].weight = raw->entries[i].weight;
	}
}

static unsigned turns_of(const struct vl_tables *tables, uint8_t vl)
{
	unsigned turns = 0;

	for (unsigned i = 0; i < MAX_ARBITRATION_ENTRIES; i++) {
		turns += tables->high[i].vl == vl && tables->high[i].weight;
		turns += tables->low[i].vl == vl && tables->low[i].weight;
	}
	return turns;
}

/* Gives a VL with no turn the last entry that no other VL depends on. */
static void rescue(struct vl_tables *tables, struct arbitration_entry *table, unsigned capacity,
		   struct arbitration_entry entry)
{
	for (unsigned i = capacity; i-- && !turns_of(tables, entry.vl);)
		if (!table[i].weight || turns_of(tables, table[i].vl) > 1)
			table[i] = entry;
}

/* Returns whether the cut took weight from a VL that the port has. */
static bool rescue_cut(struct vl_tables *tables, struct arbitration_entry *table, unsigned capacity,
		       const struct raw_arbitration *raw, const struct port_shape *shape)
{
	bool lost = false;

	for (unsigned i = capacity; i < raw->count; i++) {
		struct arbitration_entry entry = raw->entries[i];

		lost |= entry.weight && entry.vl < shape->vls;
		entry.vl = fold(entry.vl, shape);
		if (entry.weight)
			rescue(tables, table, capacity, entry);
	}
	return lost;
}

/* With only a high-priority table given, the other VLs take equal turns. */
static void fill_low(struct vl_tables *tables, const struct port_shape *shape)
{
	for (unsigned vl = 0, at = 0; vl < shape->vls && at < shape->low_capacity; vl++)
		if (!turns_of(tables, vl))
			tables->low[at++] = (struct arbitration_entry){ vl, ONE_PACKET };
}

static void warn_of_starvation(const struct vl_tables *tables, struct error *warning)
{
	for (unsigned sl = 0; sl < SL_COUNT; sl++) {
		uint8_t vl = tables->sl2vl[sl];

		if (vl != DROP_VL && !turns_of(tables, vl)) {
			error_set(warning,
				  "SL %u is mapped to lane %u, which has no weight in either "
				  "arbitration table and may never send",
				  sl, vl);
			return;
		}
	}
}

void raw_tables_fit(const struct raw_tables *raw, const struct port_shape *shape,
		    struct vl_tables *tables, struct error *warning)
{
	tables->has_sl2vl = raw->sl2vl.count;
	for (unsigned sl = 0; sl < raw->sl2vl.count; sl++)
		tables->sl2vl[sl] = fold(raw->sl2vl.vls[sl], shape);

	tables->has_arbitration = raw->high.count || raw->low.count;
	if (!tables->has_arbitration)
		return;
	copy_folded(tables->high, shape->high_capacity, &raw->high, shape);
	copy_folded(tables->low, shape->low_capacity, &raw->low, shape);
	if (!raw->low.count)
		fill_low(tables, shape);
	if (shape->vls == 1)
		return;

	bool high_cut = rescue_cut(tables, tables->high, shape->high_capacity, &raw->high, shape);
	bool low_cut = rescue_cut(tables, tables->low, shape->low_capacity, &raw->low, shape);

	if (high_cut || low_cut)
		error_set(warning, "vlarb_%s has %u entries, but the port holds %u",
			  low_cut ? "low" : "high", low_cut ? raw->low.count : raw->high.count,
			  low_cut ? shape->low_capacity : shape->high_capacity);
	if (tables->has_sl2vl)
		warn_of_starvation(tables, warning);
}
