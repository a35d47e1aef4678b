#include "routing/check/verify.h"

#include "routing/model/column.h"

#include "util/buffer.h"

static void describe_route(const struct column *column, const struct tables *tables, uint32_t lid,
			   uint32_t from, struct error *evidence)
{
	const struct graph *graph = column->graph;
	uint32_t at = from;

	for (uint32_t hop = 0; hop < graph->vertex_count && column->out[at] != NONE; hop++)
		at = graph->channels[column->out[at]].to;

	struct label last = fabric_node_name(graph->fabric, graph->vertices[at].node);
	unsigned entry = graph_row(graph, tables, at)[lid];

	if (column->hops[from] == HOPS_LOOP)
		error_set(evidence, "goes round a loop through %s port %u", last.text, entry);
	else if (entry == NO_ROUTE)
		error_set(evidence, "has no route at %s", last.text);
	else
		error_set(evidence, "is lost at %s port %u", last.text, entry);
	error_prefix(evidence, "LID %u from %s ", lid,
		     fabric_node_name(graph->fabric, graph->vertices[from].node).text);
}

/* Counts the switches whose route to a LID is broken, and describes the first that it finds. */
static void follow_routes(struct column *column, const struct tables *tables, uint32_t lid,
			  struct verdict *verdict)
{
	const struct graph *graph = column->graph;

	column_read(column, tables, lid);
	column_follow(column);
	for (uint32_t v = 0; v < graph->vertex_count; v++) {
		bool loops = column->hops[v] == HOPS_LOOP;
		bool unreachable = graph->destinations[lid].attached && !column_arrives(column, v);

		if (loops)
			verdict->forwarding_loops++;
		if (unreachable)
			verdict->unreachable++;
		if ((loops || unreachable) && !verdict->evidence.text[0])
			describe_route(column, tables, lid, v, &verdict->evidence);
	}
}

static void describe_cycle(const struct graph *graph, const index_vec *cycle,
			   struct error *evidence)
{
	struct buffer text = { 0 };

	for (uint32_t i = 0; i <= cycle->count && text.length < sizeof(evidence->text); i++) {
		uint32_t port = graph_port(graph, cycle->at[i < cycle->count ? i : 0]);

		buffer_printf(&text, "%s%s", i ? " -> " : "",
			      fabric_port_name(graph->fabric, port).text);
	}
	error_set(evidence, "credit loop of %u links: %s", cycle->count, buffer_text(&text));
	buffer_free(&text);
}

/* A LID past the end of the tables is not in the graph, so the survey would not miss it. */
static void check_capacity(const struct graph *graph, struct verdict *verdict)
{
	const struct fabric *fabric = graph->fabric;

	for (uint32_t port = 0; graph->vertex_count && port < fabric->ports.count; port++) {
		const struct port *p = &fabric->ports.at[port];
		uint32_t end = p->lid + (1U << p->lmc);

		if (!p->lid || end <= graph->lid_count || !fabric_is_attached(fabric, port))
			continue;
		verdict->unreachable +=
			(uint64_t)graph->vertex_count * (end - MAX(p->lid, graph->lid_count));
		error_set(&verdict->evidence, "LID %u of %s lies beyond the tables", end - 1,
			  fabric_port_name(fabric, port).text);
	}
}

bool verify_graph(const struct graph *graph, const struct tables *tables, struct verdict *verdict,
		  struct turns *turns)
{
	index_vec cycle = { 0 };
	struct table_survey survey;
	struct column column;

	*verdict = (struct verdict){ 0 };
	check_capacity(graph, verdict);
	survey_take(&survey, graph, tables, SURVEY_EVERYTHING);
	verdict->credit_loop = !turns_sort(&survey.turns, NULL, &cycle);
	/*
	 * A forwarding loop shows as a cycle of turns. With no cycle, only dead ends need a look.
	 */
	column_init(&column, graph);
	for (uint32_t lid = 0; lid < graph->lid_count; lid++)
		if (verdict->credit_loop || survey.broken[lid])
			follow_routes(&column, tables, lid, verdict);
	if (verdict->credit_loop && !verdict->evidence.text[0])
		describe_cycle(graph, &cycle, &verdict->evidence);
	if (turns)
		turns_copy(turns, &survey.turns);
	column_free(&column);
	survey_free(&survey);
	vec_free(&cycle);
	return !verdict->unreachable && !verdict->forwarding_loops && !verdict->credit_loop;
}

static void mark_differences(const struct graph *graph, const struct tables *old,
			     const struct tables *new, bool *marked)
{
	for (uint32_t v = 0; v < graph->vertex_count; v++) {
		const uint8_t *a = graph_row(graph, old, v), *b = graph_row(graph, new, v);

		if (!memcmp(a, b, graph->lid_count))
			continue;
		for (uint32_t first = 0; first < graph->lid_count; first += LIDS_PER_BLOCK) {
			if (!memcmp(a + first, b + first, LIDS_PER_BLOCK))
				continue;
			for (uint32_t lid = first; lid < first + LIDS_PER_BLOCK; lid++)
				if (a[lid] != b[lid])
					marked[lid] = true;
		}
	}
}

bool verify_changes(const struct tables *old, const struct table_survey *old_survey,
		    const struct tables *tables, struct turns *turns)
{
	const struct graph *graph = old_survey->turns.graph;
	bool *marked = xmemdup(old_survey->broken, graph->lid_count * sizeof(bool)), sound;
	struct verdict verdict = { 0 };
	struct table_survey survey;

	/* Read again the LIDs that were broken, that the old survey left out, or that changed. */
	for (uint32_t lid = 0; lid < graph->lid_count; lid++)
		if (graph->destinations[lid].home == NONE)
			marked[lid] = true;
	mark_differences(graph, old, tables, marked);
	survey_some(&survey, graph, tables, marked);
	turns_merge(&survey.turns, &old_survey->turns);
	check_capacity(graph, &verdict);
	sound = !verdict.unreachable && !survey.dead_ends && turns_sort(&survey.turns, NULL, NULL);
	if (sound)
		turns_copy(turns, &survey.turns);
	survey_free(&survey);
	free(marked);
	return sound;
}

bool verify_tables(const struct fabric *fabric, const struct tables *tables, unsigned threads,
		   struct verdict *verdict)
{
	struct graph graph;
	bool sound;

	/* The tables may be older than the fabric. */
	for (uint32_t row = tables->switch_count; row < fabric->switches.count; row++) {
		uint32_t node = fabric->switches.at[row];

		if (!fabric->nodes.at[node].present)
			continue;
		*verdict = (struct verdict){ .unreachable = 1 };
		return error_set(&verdict->evidence, "%s has no forwarding table yet",
				 fabric_node_name(fabric, node).text);
	}
	graph_build(&graph, fabric, tables_lid_count(tables), threads);
	sound = verify_graph(&graph, tables, verdict, NULL);
	graph_free(&graph);
	return sound;
}
