#include "routing/model/graph.h"

#include "util/hash.h"

static int compare_guids(const void *a, const void *b, void *fabric)
{
	const struct node *nodes = ((const struct fabric *)fabric)->nodes.at;

	return COMPARE(nodes[*(const uint32_t *)a].guid, nodes[*(const uint32_t *)b].guid);
}

static void add_vertices(struct graph *graph)
{
	const struct fabric *fabric = graph->fabric;
	uint32_t *nodes = indices_create(fabric->switches.count);

	vec_foreach(node, &fabric->switches)
		if (fabric->nodes.at[*node].present)
			nodes[graph->vertex_count++] = *node;
	qsort_r(nodes, graph->vertex_count, sizeof(*nodes), compare_guids, (void *)fabric);
	graph->vertices = xcalloc(graph->vertex_count, sizeof(*graph->vertices));
	for (uint32_t v = 0; v < graph->vertex_count; v++) {
		const struct node *node = &fabric->nodes.at[nodes[v]];
		struct vertex *vertex = &graph->vertices[v];

		graph->vertex_of_node[nodes[v]] = v;
		vertex->node = nodes[v];
		vertex->row = node->switch_index;
		vertex->first = vertex->end = graph->channel_count;
		memset(vertex->slot, NO_SLOT, sizeof(vertex->slot));
		node_foreach_port(port, node)
			if (fabric_is_trunk(fabric, port))
				graph->channel_count++;
		graph->max_degree = MAX(graph->max_degree, graph->channel_count - vertex->first);
	}
	free(nodes);
}

/* Adding the channels into each vertex in turn leaves every list sorted by its far ends. */
static void add_channels(struct graph *graph)
{
	const struct fabric *fabric = graph->fabric;

	graph->channels = xcalloc(graph->channel_count, sizeof(*graph->channels));
	for (uint32_t to = 0; to < graph->vertex_count; to++) {
		node_foreach_port(port, &fabric->nodes.at[graph->vertices[to].node]) {
			if (!fabric_is_trunk(fabric, port))
				continue;
			const struct port *out = &fabric->ports.at[fabric->ports.at[port].peer];
			uint32_t from = graph->vertex_of_node[out->node];
			struct vertex *vertex = &graph->vertices[from];

			vertex->slot[out->number] = vertex->end - vertex->first;
			graph->channels[vertex->end++] = (struct graph_channel){
				.from = from,
				.to = to,
				.rate = link_rate_payload(out->rate),
				.port = out->number,
				.far_port = fabric->ports.at[port].number,
				.usable = !out->excluded && from != to,
				.active = out->active,
			};
		}
	}
	for (struct graph_channel *c = graph->channels; c < graph->channels + graph->channel_count;
	     c++)
		c->back = graph_channel(graph, c->to, c->far_port);
}

/* The switch port that delivers to an end port, or last did if the host is away; or NONE. */
static uint32_t find_exit(const struct graph *graph, uint32_t owner)
{
	const struct fabric *fabric = graph->fabric;
	const struct port *port = &fabric->ports.at[owner];
	uint32_t exit = port->number ? port->last_peer : owner; /* port 0 is the switch itself */

	if (exit == NONE || graph->vertex_of_node[fabric->ports.at[exit].node] == NONE)
		return NONE;
	/* The place of a host that is away may have been taken since, by a trunk or a host. */
	if (fabric_is_trunk(fabric, exit))
		return NONE;
	if (port->number && fabric->ports.at[exit].last_peer != owner)
		return NONE;
	return exit;
}

static void add_destination(struct graph *graph, uint32_t owner)
{
	const struct fabric *fabric = graph->fabric;
	const struct port *port = &fabric->ports.at[owner];
	uint32_t exit = find_exit(graph, owner);

	if (exit == NONE)
		return;

	bool attached = fabric_is_attached(fabric, owner);
	bool server =
		port->number && !fabric_is_inside_switch(fabric, fabric_node_of(fabric, owner));

	for (uint32_t offset = 0; offset < 1U << port->lmc; offset++) {
		uint32_t lid = port->lid + offset;

		/* A port that is here keeps its LID against one that is away. */
		if (lid >= graph->lid_count || graph->destinations[lid].attached)
			continue;
		graph->destinations[lid] = (struct destination){
			.home = graph->vertex_of_node[fabric->ports.at[exit].node],
			.owner = owner,
			.port = fabric->ports.at[exit].number,
			.offset = offset,
			.attached = attached,
			.server = server,
		};
	}
}

enum sort_key {
	BY_PORT,
	BY_HOME,
	BY_OFFSET,
};

static uint32_t key_of(const struct destination *d, enum sort_key key)
{
	if (key == BY_HOME)
		return d->home;
	return key == BY_PORT ? d->port : d->offset;
}

/* A counting sort, which keeps the order of LIDs that have the same key. */
static void sort_lids(struct graph *graph, enum sort_key key)
{
	uint32_t key_count = MAX(graph->vertex_count, UINT8_MAX + 1);
	uint32_t *next = xcalloc(key_count + 1, sizeof(*next));
	index_vec unsorted = graph->lids;

	vec_unshare(&unsorted);
	vec_foreach(lid, &unsorted)
		next[key_of(&graph->destinations[*lid], key) + 1]++;
	for (uint32_t i = 0; i < key_count; i++)
		next[i + 1] += next[i];
	vec_foreach(lid, &unsorted)
		graph->lids.at[next[key_of(&graph->destinations[*lid], key)]++] = *lid;
	vec_free(&unsorted);
	free(next);
}

static void add_destinations(struct graph *graph)
{
	const struct fabric *fabric = graph->fabric;

	graph->destinations = xcalloc(graph->lid_count, sizeof(*graph->destinations));
	for (uint32_t lid = 0; lid < graph->lid_count; lid++)
		graph->destinations[lid].home = NONE;
	for (uint32_t port = 0; port < fabric->ports.count; port++)
		if (fabric->ports.at[port].lid && fabric_is_end_port(fabric, port))
			add_destination(graph, port);
	for (uint32_t lid = 0; lid < graph->lid_count; lid++) {
		const struct destination *d = &graph->destinations[lid];

		if (d->home == NONE)
			continue;
		vec_push(&graph->lids, lid);
		graph->max_offset = MAX(graph->max_offset, d->offset);
		/* A server counts once, at its base LID. */
		if (d->server && !d->offset) {
			graph->vertices[d->home].servers++;
			graph->server_count++;
		}
	}
	for (enum sort_key key = BY_PORT; key <= BY_OFFSET; key++)
		sort_lids(graph, key);
	for (uint32_t v = 0; v < graph->vertex_count; v++)
		if (graph->vertices[v].servers)
			vec_push(&graph->sources, v);
}

/* Sets each channel's slowness. Where a rate is unknown, the link is taken to be a usual one. */
static void weigh_channels(struct graph *graph)
{
	const struct port *ports = graph->fabric->ports.at;
	uint64_t sum = 0, count = 0;

	vec_foreach(lid, &graph->lids) {
		const struct destination *d = &graph->destinations[*lid];
		uint32_t rate = d->server ? link_rate_payload(ports[d->owner].rate) : 0;

		if (rate) {
			sum += rate;
			count++;
		}
	}
	for (uint32_t c = 0; c < graph->channel_count; c++) {
		uint32_t rate = graph->channels[c].rate;

		graph->channels[c].slowness = rate && count ? (double)sum / count / rate : 1;
	}
}

void graph_build(struct graph *graph, const struct fabric *fabric, uint32_t lid_count,
		 unsigned threads)
{
	*graph = (struct graph){ .fabric = fabric, .lid_count = lid_count, .threads = threads };
	graph->vertex_of_node = indices_create(fabric->nodes.count);
	add_vertices(graph);
	add_channels(graph);
	add_destinations(graph);
	weigh_channels(graph);
}

void graph_free(struct graph *graph)
{
	free(graph->vertices);
	free(graph->vertex_of_node);
	free(graph->channels);
	free(graph->destinations);
	vec_free(&graph->lids);
	vec_free(&graph->sources);
}

uint32_t graph_find(const struct graph *graph, uint64_t guid)
{
	uint32_t node = map_get(&graph->fabric->node_by_guid, guid);

	return node == NONE ? NONE : graph->vertex_of_node[node];
}

uint32_t graph_search(const struct graph *graph, const uint32_t *starts, uint32_t start_count,
		      bool excluded_too, uint32_t *hops, uint32_t *queue)
{
	uint32_t count = 0;

	memset(hops, 0xff, graph->vertex_count * sizeof(*hops));
	for (uint32_t i = 0; i < start_count; i++) {
		if (hops[starts[i]] == NONE)
			queue[count++] = starts[i];
		hops[starts[i]] = 0;
	}
	for (uint32_t head = 0; head < count; head++) {
		graph_foreach_channel(c, graph, queue[head]) {
			const struct graph_channel *channel = &graph->channels[c];

			if ((channel->usable || excluded_too) && hops[channel->to] == NONE) {
				hops[channel->to] = hops[channel->from] + 1;
				queue[count++] = channel->to;
			}
		}
	}
	return count;
}

bool graph_has_active_channel(const struct graph *graph)
{
	for (uint32_t c = 0; c < graph->channel_count; c++)
		if (graph->channels[c].active)
			return true;
	return false;
}

bool graph_channel_is_used(const struct graph *graph, const struct tables *tables, uint32_t c)
{
	return memchr(graph_row(graph, tables, graph->channels[c].from), graph->channels[c].port,
		      graph->lid_count);
}

uint32_t graph_count_senders(const struct graph *graph, const struct tables *tables, uint32_t v,
			     uint32_t lid, index_vec *upstream)
{
	uint32_t servers = 0;

	upstream->count = 0;
	vec_push(upstream, v);
	for (uint32_t i = 0; i < upstream->count; i++) {
		servers += graph->vertices[upstream->at[i]].servers;
		graph_foreach_channel(c, graph, upstream->at[i]) {
			const struct graph_channel *channel = &graph->channels[c];

			if (graph_row(graph, tables, channel->to)[lid] == channel->far_port)
				vec_push(upstream, channel->to);
		}
	}
	return servers;
}

void graph_shuffle_servers(const struct graph *graph, index_vec *lids)
{
	struct rng rng = { 0 };
	uint32_t first = 0;

	vec_foreach(lid, &graph->lids) {
		if (!graph->destinations[*lid].server)
			continue;
		/* Each LID swaps with a random one of those before it that have the same offset. */
		if (lids->count &&
		    graph->destinations[*lid].offset != graph->destinations[lids->at[first]].offset)
			first = lids->count;
		vec_push(lids, *lid);

		uint32_t other = first + rng_below(&rng, lids->count - first);

		lids->at[lids->count - 1] = lids->at[other];
		lids->at[other] = *lid;
	}
}
