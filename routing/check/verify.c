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

/* Whether a switch delivers a LID that has a home, or sends it on. */
static bool leads_on(const struct graph *graph, const struct tables *tables, uint32_t v,
		     uint32_t lid)
{
	const struct destination *d = &graph->destinations[lid];

	if (v == d->home)
		return graph_row(graph, tables, v)[lid] == d->port;
	return d->home == NONE || graph_next(graph, tables, v, lid) != NONE;
}

/* Adds the turns that an entry has a part in. */
static void add_turns_at(const struct tables *tables, uint32_t v, uint32_t lid, struct turns *turns)
{
	const struct graph *graph = turns->graph;
	uint32_t out = graph_next(graph, tables, v, lid);

	if (out == NONE)
		return;

	uint32_t next = graph_next(graph, tables, graph->channels[out].to, lid);

	if (next != NONE)
		turns_add(turns, out, next);
	graph_foreach_channel(c, graph, v) {
		const struct graph_channel *channel = &graph->channels[c];

		if (!turns_has(turns, channel->back, out) &&
		    graph_row(graph, tables, channel->to)[lid] == channel->far_port)
			turns_add(turns, channel->back, out);
	}
}

static bool check_changes(const struct differences *differences, struct turns *turns)
{
	for (uint32_t block = 0; block < differences->new->block_count; block++) {
		vec_foreach(v, &differences->vertices[block]) {
			for (uint64_t lids = differences_at(differences, *v, block); lids;
			     lids &= lids - 1) {
				uint32_t lid = block * LIDS_PER_BLOCK + __builtin_ctzll(lids);

				if (!leads_on(differences->graph, differences->new, *v, lid))
					return false;
				add_turns_at(differences->new, *v, lid, turns);
			}
		}
	}
	return true;
}

static bool check_dead_ends(const struct table_survey *old, const struct tables *tables)
{
	const struct graph *graph = old->turns.graph;

	for (uint32_t lid = 0; lid < graph->lid_count; lid++) {
		if (!old->broken[lid])
			continue;
		if (!leads_on(graph, tables, graph->destinations[lid].home, lid))
			return false;
		vec_foreach(v, &old->dead_ended)
			if (!leads_on(graph, tables, *v, lid))
				return false;
	}
	return true;
}

bool verify_changes(const struct installed_routes *installed, const struct differences *differences,
		    struct turns *turns)
{
	const struct graph *graph = differences->graph;
	struct verdict verdict = { 0 };

	check_capacity(graph, &verdict);
	turns_copy(turns, &installed->owned.turns);
	turns_merge(turns, &installed->strays);
	if (!verdict.unreachable && check_dead_ends(&installed->owned, differences->new) &&
	    check_changes(differences, turns) && turns_sort(turns, NULL, NULL))
		return true;
	turns_free(turns);
	return false;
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
