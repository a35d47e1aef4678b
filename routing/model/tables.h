/* The linear forwarding tables of all switches, as one byte matrix: a row for each switch. */
#pragma once

#include "fabric/fabric.h"
#include "util/bytes.h"

enum {
	NO_ROUTE = 0xff,
	LIDS_PER_BLOCK = 64
};

/* A zeroed matrix is empty. Rows are in the order of fabric.switches. */
struct tables {
	uint32_t switch_count;
	uint32_t block_count;
	uint8_t *entries; /* output ports, by LID */
	/*
	 * A bit for each block that the switch may hold otherwise, and so must be written. What it
	 * holds there lies above its LinearFDBTop, or carries no traffic.
	 */
	uint64_t *stale;
	/* A bit for each block that tables_set() has changed; NULL if any may have changed. */
	uint64_t *touched;
};

/* Never shrinks. New entries are NO_ROUTE, and new blocks stale. */
void tables_grow(struct tables *tables, uint32_t switch_count, uint32_t block_count);
void tables_copy(struct tables *to, const struct tables *from);
void tables_free(struct tables *tables);

/* A copy in which no block is stale. */
void tables_copy_entries(struct tables *to, const struct tables *from, unsigned threads);

/* Starts the record of changes afresh. Whoever then writes to a row directly must end it. */
void tables_track_changes(struct tables *tables);
void tables_stop_tracking(struct tables *tables);

static inline uint32_t tables_lid_count(const struct tables *tables)
{
	return tables->block_count * LIDS_PER_BLOCK;
}

static inline uint8_t *tables_row(const struct tables *tables, uint32_t switch_index)
{
	return tables->entries + (size_t)switch_index * tables_lid_count(tables);
}

static inline uint8_t *tables_block(const struct tables *tables, uint32_t switch_index,
				    uint32_t block)
{
	return tables_row(tables, switch_index) + (size_t)block * LIDS_PER_BLOCK;
}

/* NO_ROUTE outside the matrix. */
static inline uint8_t tables_lookup(const struct tables *tables, uint32_t switch_index,
				    uint32_t lid)
{
	if (switch_index >= tables->switch_count || lid >= tables_lid_count(tables))
		return NO_ROUTE;
	return tables_row(tables, switch_index)[lid];
}

static inline void tables_set(struct tables *tables, uint32_t switch_index, uint32_t lid,
			      uint8_t entry)
{
	tables_row(tables, switch_index)[lid] = entry;
	if (tables->touched)
		bit_set(tables->touched,
			(size_t)switch_index * tables->block_count + lid / LIDS_PER_BLOCK);
}

static inline bool tables_is_stale(const struct tables *tables, uint32_t switch_index,
				   uint32_t block)
{
	return bit_test(tables->stale, (size_t)switch_index * tables->block_count + block);
}

static inline void tables_set_stale(struct tables *tables, uint32_t switch_index, uint32_t block,
				    bool stale)
{
	size_t bit = (size_t)switch_index * tables->block_count + block;

	if (stale)
		bit_set(tables->stale, bit);
	else
		bit_clear(tables->stale, bit);
}

enum {
	MAX_ROUTE_PORTS = 66
};

/* The port by which a packet leaves each node on its way, the source first, and where it ends. */
struct route {
	uint32_t count;
	uint32_t ports[MAX_ROUTE_PORTS];
	uint32_t end; /* the end port that it reached, or NONE */
};

/* Follows the tables from an end port. True if the packet arrives at the owner of the LID. */
bool tables_trace(const struct tables *tables, const struct fabric *fabric, uint32_t from,
		  uint16_t lid, struct route *route);
