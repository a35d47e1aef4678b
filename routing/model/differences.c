#include "routing/model/differences.h"

#include <endian.h>

/* A bit for each byte that is not 0, the first byte's lowest. */
static uint64_t nonzero_bytes(uint64_t word)
{
	const uint64_t low_bits = UINT64_C(0x7f7f7f7f7f7f7f7f);
	uint64_t top_bits = (((word & low_bits) + low_bits) | word) & ~low_bits;

	/* The product has the eight top bits side by side in its last byte. */
	return top_bits * UINT64_C(0x0002040810204081) >> 56;
}

static uint64_t differing_entries(const uint8_t *a, const uint8_t *b)
{
	uint64_t lids = 0;

	for (unsigned first = 0; first < LIDS_PER_BLOCK; first += sizeof(uint64_t)) {
		uint64_t x, y;

		memcpy(&x, a + first, sizeof(x));
		memcpy(&y, b + first, sizeof(y));
		lids |= nonzero_bytes(le64toh(x ^ y)) << first;
	}
	return lids;
}

uint64_t differences_at(const struct differences *differences, uint32_t vertex, uint32_t block)
{
	uint32_t row = differences->graph->vertices[vertex].row;

	if (tables_is_stale(differences->old, row, block))
		return UINT64_MAX;
	return differing_entries(tables_block(differences->old, row, block),
				 tables_block(differences->new, row, block));
}

static void note_block(struct differences *differences, uint32_t v, uint32_t block)
{
	uint32_t row = differences->graph->vertices[v].row;
	uint64_t lids = differences_at(differences, v, block);
	uint8_t blank[LIDS_PER_BLOCK];

	if (!lids)
		return;
	vec_push(&differences->vertices[block], v);
	differences->entry_count += __builtin_popcountll(lids);
	if (tables_is_stale(differences->old, row, block))
		return;
	memset(blank, NO_ROUTE, sizeof(blank));
	lids &= differing_entries(tables_block(differences->old, row, block), blank);
	differences->moved_count += __builtin_popcountll(lids);
}

/* The first block of the matrix, from this one on, that may differ; or 'end'. */
static size_t next_suspect(const struct differences *differences, size_t block, size_t end)
{
	const uint64_t *touched = differences->new->touched, *stale = differences->old->stale;

	for (; touched && block < end; block = (block | 63) + 1) {
		uint64_t suspects = (touched[block / 64] | stale[block / 64]) >> block % 64;

		if (suspects)
			return MIN(block + __builtin_ctzll(suspects), end);
	}
	return MIN(block, end);
}

void differences_find(struct differences *differences, const struct graph *graph,
		      const struct tables *old, const struct tables *new)
{
	*differences = (struct differences){
		.graph = graph,
		.old = old,
		.new = new,
		.vertices = xcalloc(old->block_count, sizeof(index_vec)),
	};
	for (uint32_t v = 0; v < graph->vertex_count; v++) {
		size_t first = (size_t)graph->vertices[v].row * old->block_count;
		size_t end = first + old->block_count;

		for (size_t at = next_suspect(differences, first, end); at < end;
		     at = next_suspect(differences, at + 1, end))
			note_block(differences, v, at - first);
	}
}

void differences_free(struct differences *differences)
{
	for (uint32_t block = 0; block < differences->old->block_count; block++)
		vec_free(&differences->vertices[block]);
	free(differences->vertices);
}
