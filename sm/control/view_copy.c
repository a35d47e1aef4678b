#include "sm/control/view_copy.h"

enum {
	TABLE_BYTES_PER_STEP = 4 << 20
};

void view_copy_fabric(struct fabric *to, const struct sm *sm)
{
	fabric_copy(to, sm->view.fabric);
	for (uint32_t index = 0; index < to->nodes.count; index++) {
		const struct node *node = &sm->subnet.fabric.nodes.at[index];

		memcpy(to->nodes.at[index].description, node->description,
		       sizeof(node->description));
		to->nodes.at[index].has_namesake = node->has_namesake;
	}
}

static void start_copy(struct view_copy *copy, const struct console *console)
{
	const struct tables *from = console->sm->view.tables;
	size_t blocks = (size_t)from->switch_count * from->block_count;

	view_copy_free(copy);
	copy->view = console->views;
	view_copy_fabric(&copy->fabric, console->sm);
	copy->tables = *from;
	copy->tables.entries = xmalloc(blocks * LIDS_PER_BLOCK);
	copy->tables.stale = xcalloc(BIT_WORDS(blocks), sizeof(*copy->tables.stale));
}

bool view_copy_step(struct view_copy *copy, const struct console *console)
{
	const struct tables *from = console->sm->view.tables;
	size_t width = tables_lid_count(from);

	if (!copy->tables.entries || copy->view != console->views)
		start_copy(copy, console);

	uint32_t rows = MIN(from->switch_count - copy->rows, TABLE_BYTES_PER_STEP / MAX(width, 1));

	if (rows)
		memcpy(tables_row(&copy->tables, copy->rows), tables_row(from, copy->rows),
		       rows * width);
	copy->rows += rows;
	return copy->rows == from->switch_count;
}

void view_copy_free(struct view_copy *copy)
{
	fabric_free(&copy->fabric);
	tables_free(&copy->tables);
	*copy = (struct view_copy){ 0 };
}
