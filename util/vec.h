/* Growable arrays of any type. A zeroed one is empty. Growth moves the items. */
#pragma once

#include "util/base.h"

#define VEC(type)               \
	struct {                \
		type *at;       \
		uint32_t count; \
		uint32_t space; \
	}

typedef VEC(uint32_t) index_vec;

NEVER_NULL void *vec_grow(void *items, uint32_t *space, uint32_t wanted, size_t size);

#define vec_reserve(v, wanted) ((v)->at = vec_grow((v)->at, &(v)->space, wanted, sizeof(*(v)->at)))

/* Appends a zeroed item, and returns its address. */
#define vec_add(v)                       \
	(vec_reserve(v, (v)->count + 1), \
	 (__typeof__((v)->at))memset(&(v)->at[(v)->count++], 0, sizeof(*(v)->at)))

/* Appends zeroed items until there are at least so many. */
#define vec_extend(v, wanted)                 \
	do {                                  \
		while ((v)->count < (wanted)) \
			vec_add(v);           \
	} while (0)

#define vec_push(v, item)                       \
	do {                                    \
		vec_reserve(v, (v)->count + 1); \
		(v)->at[(v)->count] = (item);   \
		(v)->count++;                   \
	} while (0)

/* Removes an item by moving the last one into its place. */
#define vec_remove(v, index) ((v)->at[index] = (v)->at[(v)->count - 1], (v)->count--)

#define vec_sort(v, compare) \
	((v)->count ? qsort((v)->at, (v)->count, sizeof(*(v)->at), compare) : (void)0)

/* Gives an array that was copied by assignment its own items. */
#define vec_unshare(v) \
	((v)->at = xmemdup((v)->at, (v)->count * sizeof(*(v)->at)), (v)->space = (v)->count)

#define vec_free(v) (free((v)->at), (v)->at = NULL, (v)->count = (v)->space = 0)

/* Declares 'item' as a pointer to each item in turn. The body must not grow the array. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define vec_foreach(item, v) \
	for (__typeof__(*(v)->at) *item = (v)->at; item && item < (v)->at + (v)->count; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* An array of NONE, to be freed. */
uint32_t *indices_create(size_t count);

/* For qsort() and bsearch(), on uint32_t. */
int indices_compare(const void *a, const void *b);

/* Sorts those from 'first' on, and drops repeats among them. */
void indices_sort_unique(index_vec *indices, uint32_t first);
