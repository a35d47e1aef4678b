#include "routing/model/tables.h"

#include <sys/mman.h>
#include <unistd.h>

#include "util/parallel.h"

enum {
	HUGE_PAGE = 2 << 20
};

static size_t blocks_in(const struct tables *tables)
{
	return (size_t)tables->switch_count * tables->block_count;
}

/* A LID's entries are a row apart, so with small pages each would miss the TLB. */
static void ask_for_huge_pages(const struct tables *tables)
{
	size_t offset = (uintptr_t)tables->entries % getpagesize();

	if (blocks_in(tables) * LIDS_PER_BLOCK >= HUGE_PAGE)
		madvise(tables->entries - offset, offset + blocks_in(tables) * LIDS_PER_BLOCK,
			MADV_HUGEPAGE);
}

void tables_grow(struct tables *tables, uint32_t switch_count, uint32_t block_count)
{
	struct tables old = *tables;

	if (switch_count <= old.switch_count && block_count <= old.block_count)
		return;
	tables->switch_count = MAX(switch_count, old.switch_count);
	tables->block_count = MAX(block_count, old.block_count);
	tables->stale = xcalloc(BIT_WORDS(blocks_in(tables)), sizeof(uint64_t));
	memset(tables->stale, 0xff, BIT_WORDS(blocks_in(tables)) * sizeof(uint64_t));

	/* In place, last row first: the matrix can be too large to hold twice. */
	tables->entries = xreallocarray(old.entries, blocks_in(tables), LIDS_PER_BLOCK);
	old.entries = tables->entries;
	ask_for_huge_pages(tables);
	for (uint32_t row = tables->switch_count; row--;) {
		uint32_t kept = row < old.switch_count ? old.block_count : 0;

		if (kept)
			memmove(tables_row(tables, row), tables_row(&old, row),
				tables_lid_count(&old));
		memset(tables_block(tables, row, kept), NO_ROUTE,
		       (size_t)(tables->block_count - kept) * LIDS_PER_BLOCK);
		for (uint32_t block = 0; block < kept; block++)
			tables_set_stale(tables, row, block, tables_is_stale(&old, row, block));
	}
	free(old.stale);
}

struct row_copy {
	struct tables *to;
	const struct tables *from;
};

static void copy_rows(void *context, uint32_t part, UNUSED unsigned worker)
{
	const struct row_copy *copy = context;
	uint32_t rows = copy->from->switch_count;
	uint32_t first = rows * part / MAX_WORKERS, end = rows * (part + 1) / MAX_WORKERS;

	memcpy(tables_row(copy->to, first), tables_row(copy->from, first),
	       (size_t)(end - first) * tables_lid_count(copy->from));
}

/* The threads share the cost of touching fresh memory. */
void tables_copy_entries(struct tables *to, const struct tables *from, unsigned threads)
{
	size_t blocks = blocks_in(from);

	*to = *from;
	to->touched = NULL;
	to->entries = xmalloc(blocks * LIDS_PER_BLOCK);
	ask_for_huge_pages(to);
	to->stale = xcalloc(BIT_WORDS(blocks), sizeof(uint64_t));
	if (blocks)
		parallel_for(parallel_workers(threads, blocks), MAX_WORKERS, copy_rows,
			     &(struct row_copy){ to, from });
}

void tables_copy(struct tables *to, const struct tables *from)
{
	tables_copy_entries(to, from, 1);
	if (blocks_in(from))
		memcpy(to->stale, from->stale, BIT_WORDS(blocks_in(from)) * sizeof(uint64_t));
}

void tables_track_changes(struct tables *tables)
{
	free(tables->touched);
	tables->touched = xcalloc(BIT_WORDS(blocks_in(tables)), sizeof(uint64_t));
}

void tables_stop_tracking(struct tables *tables)
{
	free(tables->touched);
	tables->touched = NULL;
}

void tables_free(struct tables *tables)
{
	free(tables->entries);
	free(tables->stale);
	free(tables->touched);
	*tables = (struct tables){ 0 };
}

static bool owns(const struct port *port, uint16_t lid)
{
	if (!port->lid)
		return false;
	return lid >= port->lid && lid < port->lid + (1 << port->lmc);
}

/* The port by which a packet leaves the node that it has entered at 'port', or NONE. */
static uint32_t next_port(const struct tables *tables, const struct fabric *fabric, uint32_t port,
			  uint16_t lid)
{
	const struct node *node = fabric_node_of(fabric, port);
	unsigned out = tables_lookup(tables, node->switch_index, lid);

	return out <= node->port_count ? node->first_port + out : NONE;
}

bool tables_trace(const struct tables *tables, const struct fabric *fabric, uint32_t from,
		  uint16_t lid, struct route *route)
{
	const struct port *ports = fabric->ports.at;
	uint32_t out = from;

	/* A host sends by its own port. A switch looks its own packets up like any other. */
	if (fabric_on_switch(fabric, from))
		out = next_port(tables, fabric, from, lid);

	route->count = 0;
	route->end = owns(&ports[from], lid) ? from : NONE;
	while (route->end == NONE && out != NONE && route->count < MAX_ROUTE_PORTS) {
		uint32_t in = ports[out].peer;

		route->ports[route->count++] = out;
		if (ports[out].number == 0)
			route->end = out;
		else if (in == NONE)
			break;
		else if (!fabric_on_switch(fabric, in))
			route->end = in;
		else
			out = next_port(tables, fabric, in, lid);
	}
	return route->end != NONE && owns(&ports[route->end], lid);
}
