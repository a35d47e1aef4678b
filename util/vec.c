#include "util/vec.h"

void *vec_grow(void *items, uint32_t *space, uint32_t wanted, size_t size)
{
	if (items && wanted <= *space)
		return items;
	*space = MAX(wanted, *space + *space / 2 + 4);
	return xreallocarray(items, *space, size);
}

uint32_t *indices_create(size_t count)
{
	return memset(xcalloc(count, sizeof(uint32_t)), 0xff, count * sizeof(uint32_t));
}

int indices_compare(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

void indices_sort_unique(index_vec *indices, uint32_t first)
{
	uint32_t kept = first;

	if (indices->count > first)
		qsort(indices->at + first, indices->count - first, sizeof(*indices->at),
		      indices_compare);
	for (uint32_t i = first; i < indices->count; i++)
		if (kept == first || indices->at[kept - 1] != indices->at[i])
			indices->at[kept++] = indices->at[i];
	indices->count = kept;
}
