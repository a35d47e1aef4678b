#include "routing/blind_ports.h"

#include "routing/history.h"

struct cutter {
	const struct graph *graph;
	const struct tables *installed;
	struct plan *plan;
	bool *is_blind; /* by port */
	index_vec upstream;
};

/* Whether an entry is for a LID that has no home, and names a trunk that is not Active. */
static bool is_dormant_stray(const struct graph *graph, uint32_t vertex, uint32_t lid,
			     uint8_t entry)
{
	uint32_t c = graph_channel(graph, vertex, entry);

	return c != NONE && !graph->channels[c].active && graph->destinations[lid].home == NONE;
}

static bool must_cut(const struct cutter *cutter, uint32_t vertex, uint32_t lid, uint8_t entry)
{
	const struct graph *graph = cutter->graph;
	const struct node *node = &graph->fabric->nodes.at[graph->vertices[vertex].node];

	if (entry <= node->port_count && cutter->is_blind[node->first_port + entry])
		return entry != graph_row(graph, &cutter->plan->tables, vertex)[lid];
	return is_dormant_stray(graph, vertex, lid, entry);
}

/* Returns a bit for each entry that it has blanked. */
static uint64_t cut_block(const struct cutter *cutter, uint32_t vertex, uint32_t block,
			  uint8_t *entries)
{
	uint64_t cut = 0;

	for (unsigned i = 0; i < LIDS_PER_BLOCK; i++) {
		if (!must_cut(cutter, vertex, block * LIDS_PER_BLOCK + i, entries[i]))
			continue;
		entries[i] = NO_ROUTE;
		cut |= UINT64_C(1) << i;
	}
	return cut;
}

static void count_paused(struct cutter *cutter, uint32_t vertex, uint32_t block, uint64_t cut)
{
	for (; cut; cut &= cut - 1) {
		uint32_t lid = block * LIDS_PER_BLOCK + __builtin_ctzll(cut);

		if (cutter->graph->destinations[lid].server)
			cutter->plan->schedule.routes_paused += graph_count_senders(
				cutter->graph, cutter->installed, vertex, lid, &cutter->upstream);
	}
}

static void cut_switch(struct cutter *cutter, uint32_t vertex)
{
	struct write_schedule *schedule = &cutter->plan->schedule;
	uint32_t row = cutter->graph->vertices[vertex].row;

	for (uint32_t block = 0; block < cutter->installed->block_count; block++) {
		struct table_write write = { row, block, 1, schedule->interim.count };
		struct table_block content;

		memcpy(content.entries, tables_block(cutter->installed, row, block),
		       LIDS_PER_BLOCK);

		uint64_t cut = cut_block(cutter, vertex, block, content.entries);

		if (!cut)
			continue;
		vec_push(&schedule->cuts.writes, write);
		vec_push(&schedule->interim, content);
		count_paused(cutter, vertex, block, cut);
	}
}

/* No later write may bring back what was cut. */
static void cut_later_writes(const struct cutter *cutter)
{
	const struct graph *graph = cutter->graph;
	struct write_schedule *schedule = &cutter->plan->schedule;

	vec_foreach(stage, &schedule->stages) {
		vec_foreach(write, &stage->writes) {
			uint32_t node = graph->fabric->switches.at[write->switch_index];

			if (write->interim != NONE)
				cut_block(cutter, graph->vertex_of_node[node], write->first_block,
					  schedule->interim.at[write->interim].entries);
		}
	}
}

static void clear_dormant_strays(const struct cutter *cutter, uint32_t vertex)
{
	const struct graph *graph = cutter->graph;
	struct tables *planned = &cutter->plan->tables;

	for (uint32_t lid = 0; lid < graph->lid_count; lid++)
		if (is_dormant_stray(graph, vertex, lid, graph_row(graph, planned, vertex)[lid]))
			graph_set_entry(graph, planned, vertex, lid, NO_ROUTE);
}

/* Whether the switch has a blind port, or a trunk that is not Active. */
static bool is_concerned(const struct cutter *cutter, uint32_t vertex)
{
	const struct graph *graph = cutter->graph;

	node_foreach_port(port, &graph->fabric->nodes.at[graph->vertices[vertex].node])
		if (cutter->is_blind[port])
			return true;
	graph_foreach_channel(c, graph, vertex)
		if (!graph->channels[c].active)
			return true;
	return false;
}

static bool trees_use_blind_port(const struct cutter *cutter, const index_vec *tree_ports)
{
	vec_foreach(port, tree_ports)
		if (*port < cutter->graph->fabric->ports.count && cutter->is_blind[*port])
			return true;
	return false;
}

void blind_ports_cut_first(struct plan *plan, const struct plan_request *request,
			   const struct graph *graph)
{
	if (!request->blind_ports.count || request->options->allow_credit_loops ||
	    history_keeps_order(request, plan->history))
		return;

	struct cutter cutter = { .graph = graph,
				 .installed = request->installed,
				 .plan = plan,
				 .is_blind = xcalloc(graph->fabric->ports.count, sizeof(bool)) };

	vec_foreach(port, &request->blind_ports)
		cutter.is_blind[*port] = true;
	cut_later_writes(&cutter);
	for (uint32_t v = 0; v < graph->vertex_count; v++) {
		if (is_concerned(&cutter, v)) {
			cut_switch(&cutter, v);
			clear_dormant_strays(&cutter, v);
		}
	}

	bool cuts_trees = trees_use_blind_port(&cutter, &request->multicast_ports);

	if (cuts_trees) {
		plan->schedule.prunes_multicast_first = true;
		plan->fits_old_trees = false;
	}
	plan->schedule.stages.at[0].pause_first = cuts_trees || plan->schedule.cuts.writes.count;
	vec_free(&cutter.upstream);
	free(cutter.is_blind);
}
