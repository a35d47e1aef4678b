#include "routing/memory.h"

#include "routing/skeleton.h"
#include "util/hash.h"

enum {
	MAX_TREES = 8
};

struct plan_memory *memory_create(const struct fabric *fabric)
{
	struct plan_memory *memory = xcalloc(1, sizeof(*memory));

	*memory = (struct plan_memory){
		.port_count = fabric->ports.count,
		.trunks = xcalloc(fabric->ports.count, sizeof(*memory->trunks)),
		.tree_count = 1,
		.switch_count = fabric->switches.count,
		.trees = indices_create((size_t)MAX_TREES * fabric->switches.count),
	};
	return memory;
}

void memory_free(struct plan_memory *memory)
{
	free(memory->trunks);
	free(memory->trees);
	free(memory);
}

static void keep_tree(struct plan_memory *memory, uint32_t index, const uint32_t *parent,
		      struct turns *taken)
{
	const struct graph *graph = taken->graph;
	uint32_t *ports = memory->trees + (size_t)index * memory->switch_count;

	for (uint32_t v = 0; v < graph->vertex_count; v++)
		if (parent[v] != NONE)
			ports[graph->vertices[v].row] = graph_port(graph, parent[v]);
	skeleton_turns(parent, taken);
}

/* An order of switches allows many trees, so that groups can spread over the top switches. */
static void keep_ordered_trees(struct plan_memory *memory, const struct draft *draft,
			       struct turns *taken)
{
	uint32_t *parent = indices_create(draft->graph->vertex_count);
	index_vec tops = { 0 };

	for (uint32_t v = 0; v < draft->graph->vertex_count; v++)
		if (draft->levels->of[v] == draft->levels->top)
			vec_push(&tops, v);
	assert(tops.count);
	memory->tree_count = MAX_TREES;
	for (uint32_t i = 0; i < MAX_TREES; i++) {
		updown_tree(&draft->updown, tops.at[i * tops.count / MAX_TREES], parent);
		keep_tree(memory, i, parent, taken);
	}
	vec_free(&tops);
	free(parent);
}

static uint32_t rate_of(const struct graph *graph, uint32_t c)
{
	return MAX(link_rate_payload(graph->fabric->ports.at[graph_port(graph, c)].rate), 1);
}

static uint64_t hash_tables(const struct tables *tables)
{
	uint64_t hash = 0;

	for (uint32_t row = 0; row < tables->switch_count; row++) {
		for (uint32_t block = 0; block < tables->block_count; block++) {
			uint64_t words[LIDS_PER_BLOCK / sizeof(uint64_t)];

			memcpy(words, tables_block(tables, row, block), sizeof(words));
			for (size_t i = 0; i < ARRAY_SIZE(words); i++)
				hash = hash_mix(hash + words[i]);
		}
	}
	return hash;
}

static enum debt find_debt(const struct plan_memory *memory, bool cut_short,
			   const struct graph *graph, uint32_t c)
{
	uint32_t port = graph_port(graph, c), rate = rate_of(graph, c);

	if (!graph->channels[c].usable)
		return DEBT_NONE;
	if (memory) {
		if (port >= memory->port_count || rate > memory->trunks[port].rate)
			return DEBT_MORE_ROUTES;
		if (rate < memory->trunks[port].rate)
			return DEBT_FEWER_ROUTES;
		if (cut_short && memory->trunks[port].debt)
			return memory->trunks[port].debt;
	}
	return graph->channels[c].active ? DEBT_NONE : DEBT_MORE_ROUTES;
}

uint8_t *memory_find_debts(const struct plan_request *request, const struct graph *graph)
{
	const struct plan_memory *memory = request->previous ? request->previous->memory : NULL;
	bool cut_short = memory && memory->indebted &&
			 memory->tables_hash != hash_tables(request->installed);
	uint8_t *debts = xcalloc(graph->channel_count, 1);

	for (uint32_t c = 0; c < graph->channel_count; c++)
		debts[c] = find_debt(memory, cut_short, graph, c);
	return debts;
}

static void keep_trunks(struct plan_memory *memory, const struct draft *draft)
{
	const struct graph *graph = draft->graph;
	bool cold = !graph_has_active_channel(graph);

	for (uint32_t c = 0; c < graph->channel_count; c++) {
		struct trunk_memory *trunk = &memory->trunks[graph_port(graph, c)];

		if (!graph->channels[c].usable)
			continue;
		trunk->rate = rate_of(graph, c);
		trunk->debt = cold ? DEBT_NONE : draft->debts[c];
		memory->indebted |= trunk->debt != DEBT_NONE;
	}
	if (memory->indebted)
		memory->tables_hash = hash_tables(draft->tables);
}

void memory_fill(struct plan_memory *memory, const struct draft *draft, struct turns *taken)
{
	const struct graph *graph = draft->graph;

	memory->root = graph->fabric->nodes.at[graph->vertices[draft->root].node].guid;
	memory->ordered = draft->guard.mode == GUARD_FIXED;
	if (memory->ordered)
		keep_ordered_trees(memory, draft, taken);
	else
		keep_tree(memory, 0, draft->skeleton, taken);
	keep_trunks(memory, draft);
}
