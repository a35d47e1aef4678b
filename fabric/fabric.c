#include "fabric/fabric.h"

#include "util/sets.h"

enum {
	AGGREGATOR_DEVICE_ID = 0xcf09,
	SWITCH_ROUTER_DEVICE_ID = 0xc839,
	GUIDS_PER_SWITCH = 32, /* the block from which a chip numbers itself and its parts */
};

uint32_t fabric_add_node(struct fabric *fabric, enum node_type type, uint64_t guid,
			 unsigned port_count)
{
	uint32_t index = fabric->nodes.count;

	assert(port_count <= MAX_PORTS);
	*vec_add(&fabric->nodes) = (struct node){
		.guid = guid,
		.first_port = fabric->ports.count,
		.switch_index = type == NODE_SWITCH ? fabric->switches.count : NONE,
		.type = type,
		.port_count = port_count,
		.present = true,
	};
	for (unsigned number = 0; number <= port_count; number++)
		*vec_add(&fabric->ports) = (struct port){
			.node = index, .peer = NONE, .last_peer = NONE, .number = number
		};
	if (type == NODE_SWITCH)
		vec_push(&fabric->switches, index);
	map_put(&fabric->node_by_guid, guid, index);
	return index;
}

void fabric_set_port_guid(struct fabric *fabric, uint32_t port, uint64_t guid)
{
	struct port *p = &fabric->ports.at[port];

	if (map_get(&fabric->port_by_guid, p->guid) == port)
		map_remove(&fabric->port_by_guid, p->guid);
	p->guid = guid;
	if (guid)
		map_put(&fabric->port_by_guid, guid, port);
}

void fabric_link(struct fabric *fabric, uint32_t a, uint32_t b)
{
	struct port *ports = fabric->ports.at;

	if (ports[a].peer == b)
		return;
	fabric_unlink(fabric, a);
	fabric_unlink(fabric, b);
	ports[a].peer = ports[a].last_peer = b;
	ports[b].peer = ports[b].last_peer = a;
}

void fabric_unlink(struct fabric *fabric, uint32_t port)
{
	struct port *ports = fabric->ports.at;

	if (ports[port].peer == NONE)
		return;
	fabric_set_active(fabric, port, false);
	fabric_set_excluded(fabric, port, false);
	ports[ports[port].peer].peer = NONE;
	ports[port].peer = NONE;
}

uint32_t fabric_find_port(const struct fabric *fabric, uint64_t node_guid, unsigned number)
{
	uint32_t node = map_get(&fabric->node_by_guid, node_guid);

	if (node == NONE || number > fabric->nodes.at[node].port_count)
		return NONE;
	return fabric_port(fabric, node, number);
}

bool fabric_has_link(const struct fabric *fabric, const struct node *node)
{
	node_foreach_port(port, node)
		if (fabric->ports.at[port].peer != NONE)
			return true;
	return false;
}

void fabric_set_active(struct fabric *fabric, uint32_t port, bool active)
{
	struct port *p = &fabric->ports.at[port];

	if (p->peer != NONE)
		p->active = fabric->ports.at[p->peer].active = active;
}

void fabric_set_excluded(struct fabric *fabric, uint32_t port, bool excluded)
{
	struct port *p = &fabric->ports.at[port];

	if (p->peer != NONE)
		p->excluded = fabric->ports.at[p->peer].excluded = excluded;
}

static bool join_ends(const struct fabric *fabric, uint32_t *pieces, uint32_t trunk)
{
	const struct port *ports = fabric->ports.at;

	return sets_join(pieces, ports[trunk].node, ports[ports[trunk].peer].node);
}

unsigned fabric_reconnect(struct fabric *fabric)
{
	const struct port *ports = fabric->ports.at;
	uint32_t *pieces = sets_create(fabric->nodes.count);
	index_vec spare = { 0 };
	unsigned taken = 0;

	for (uint32_t port = 0; port < fabric->ports.count; port++) {
		if (ports[port].peer < port || !fabric_is_trunk(fabric, port))
			continue;
		if (ports[port].excluded)
			vec_push(&spare, port);
		else
			join_ends(fabric, pieces, port);
	}
	for (int active = 1; active >= 0; active--) {
		vec_foreach(port, &spare) {
			if (ports[*port].active == active && join_ends(fabric, pieces, *port)) {
				fabric_set_excluded(fabric, *port, false);
				taken++;
			}
		}
	}
	vec_free(&spare);
	free(pieces);
	return taken;
}

void fabric_copy(struct fabric *to, const struct fabric *from)
{
	*to = *from;
	vec_unshare(&to->nodes);
	vec_unshare(&to->ports);
	vec_unshare(&to->switches);
	map_copy(&to->node_by_guid, &from->node_by_guid);
	map_copy(&to->port_by_guid, &from->port_by_guid);
}

void fabric_free(struct fabric *fabric)
{
	vec_free(&fabric->nodes);
	vec_free(&fabric->ports);
	vec_free(&fabric->switches);
	map_free(&fabric->node_by_guid);
	map_free(&fabric->port_by_guid);
}

void fabric_note_description(struct fabric *fabric, uint32_t index)
{
	struct node *node = &fabric->nodes.at[index];

	node->has_namesake = false;
	if (node->type != NODE_SWITCH || !node->description[0])
		return;
	vec_foreach(each, &fabric->switches) {
		struct node *other = &fabric->nodes.at[*each];

		if (other->guid != node->guid && !strcmp(other->description, node->description))
			node->has_namesake = other->has_namesake = true;
	}
}

struct label fabric_name_of(uint64_t guid, const char *description, bool has_namesake)
{
	int length = (int)text_trimmed_length(description);

	if (!length)
		return text_label("0x%016" PRIx64, guid);
	if (has_namesake)
		return text_label("%.*s (0x%016" PRIx64 ")", length, description, guid);
	return text_label("%.*s", length, description);
}

struct label fabric_node_name(const struct fabric *fabric, uint32_t index)
{
	const struct node *node = &fabric->nodes.at[index];

	return fabric_name_of(node->guid, node->description, node->has_namesake);
}

struct label fabric_port_name(const struct fabric *fabric, uint32_t port)
{
	const struct port *p = &fabric->ports.at[port];

	return text_label("%s port %u", fabric_node_name(fabric, p->node).text, p->number);
}

/* Some dumps have no device IDs, so there the place of a node has to show what it is. */
static bool sits_inside(const struct node *node, const struct node *chip, unsigned chip_port)
{
	bool same_system = node->system_guid && node->system_guid == chip->system_guid;
	bool next_guid = !node->device_id && node->guid > chip->guid &&
			 node->guid - chip->guid < GUIDS_PER_SWITCH;
	/* Connectors come in even numbers, and an aggregation node has the port after them. */
	bool extra_port = chip_port == chip->port_count && chip_port % 2;

	if (node->type == NODE_ROUTER && same_system)
		return true;
	return extra_port && (same_system || next_guid);
}

bool fabric_is_inside_switch(const struct fabric *fabric, const struct node *node)
{
	if (node->type == NODE_SWITCH)
		return false;
	if (node->device_id ==
	    (node->type == NODE_ROUTER ? SWITCH_ROUTER_DEVICE_ID : AGGREGATOR_DEVICE_ID))
		return true;
	node_foreach_port(port, node) {
		uint32_t peer = fabric->ports.at[port].last_peer;

		if (peer != NONE && fabric_on_switch(fabric, peer) &&
		    sits_inside(node, fabric_node_of(fabric, peer), fabric->ports.at[peer].number))
			return true;
	}
	return false;
}

uint32_t fabric_host_at(const struct fabric *fabric, uint32_t port)
{
	uint32_t peer = fabric->ports.at[port].peer;

	if (peer == NONE || fabric_on_switch(fabric, peer) ||
	    fabric_is_inside_switch(fabric, fabric_node_of(fabric, peer)))
		return NONE;
	return peer;
}

uint32_t fabric_first_host(const struct fabric *fabric, uint32_t node)
{
	node_foreach_port(port, &fabric->nodes.at[node])
		if (fabric_host_at(fabric, port) != NONE)
			return fabric_host_at(fabric, port);
	return NONE;
}
