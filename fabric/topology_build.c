/* Makes a fabric of what a topology file said, and checks that none of the file is missing. */
#include "fabric/topology_reader.h"
#include "util/hash.h"

#define INVENTED_GUIDS UINT64_C(0x0200000000000000) /* locally administered */

enum {
	SMALLEST_REAL_GUID = 0x100, /* some tools write a port's number where its GUID belongs */
};

static bool build_node(struct topology_reader *reader, struct record *record, struct fabric *fabric)
{
	struct node *from = &record->node;

	reader->line = record->line;
	if (!from->guid)
		from->guid = INVENTED_GUIDS + ((uint64_t)(fabric->nodes.count + 1) << 8);

	uint32_t twin = map_get(&fabric->node_by_guid, from->guid);

	if (twin != NONE)
		return error_set(reader->error, "the node at line %u has the same GUID, 0x%" PRIx64,
				 reader->records.at[twin].line, from->guid);

	uint32_t index = fabric_add_node(fabric, from->type, from->guid, from->port_count);
	struct node *node = &fabric->nodes.at[index];

	node->system_guid = from->system_guid ? from->system_guid : from->guid;
	node->vendor_id = from->vendor_id;
	node->device_id = from->device_id;
	node->enhanced_port0 = from->enhanced_port0;
	memcpy(node->description, from->description, sizeof(node->description));
	if (node->type == NODE_SWITCH) {
		uint64_t guid = record->port0.guid;

		fabric_set_port_guid(fabric, node->first_port, guid ? guid : node->guid);
		fabric->ports.at[node->first_port].lid = record->port0.lid;
		fabric->ports.at[node->first_port].lmc = record->port0.lmc;
	}
	return true;
}

static bool find_port(struct topology_reader *reader, const struct fabric *fabric, uint32_t node,
		      unsigned number, uint32_t *port)
{
	*port = fabric_port(fabric, node, number);
	if (number >= 1 && number <= fabric->nodes.at[node].port_count)
		return true;
	return error_set(reader->error, "%s has only ports 1 to %u",
			 fabric_node_name(fabric, node).text, fabric->nodes.at[node].port_count);
}

static bool is_free_for(struct topology_reader *reader, const struct fabric *fabric, uint32_t port,
			uint32_t wanted)
{
	uint32_t peer = fabric->ports.at[port].peer;

	return peer == NONE || peer == wanted ||
	       error_set(reader->error, "%s is already linked to %s",
			 fabric_port_name(fabric, port).text, fabric_port_name(fabric, peer).text);
}

static bool build_end_port(struct topology_reader *reader, const struct port *from,
			   struct fabric *fabric, uint32_t port)
{
	uint32_t twin = map_get(&fabric->port_by_guid, from->guid);

	if (twin != NONE && twin != port)
		return error_set(reader->error, "%s has the same GUID, 0x%" PRIx64,
				 fabric_port_name(fabric, twin).text, from->guid);
	if (from->guid >= SMALLEST_REAL_GUID)
		fabric_set_port_guid(fabric, port, from->guid);
	fabric->ports.at[port].lid = from->lid;
	fabric->ports.at[port].lmc = from->lmc;
	return true;
}

static bool build_link(struct topology_reader *reader, const struct cable_end *end,
		       struct fabric *fabric)
{
	uint32_t peer = map_get(&reader->record_by_key, end->peer_key), near, far;
	char name[DESCRIPTION_LENGTH + 1];

	reader->line = end->line;
	if (peer == NONE) {
		text_sanitize(name, end->peer_name, DESCRIPTION_LENGTH);
		return error_set(reader->error, "there is no node \"%s\"; is the file whole?",
				 name);
	}
	if (!find_port(reader, fabric, end->port.node, end->port.number, &near) ||
	    !find_port(reader, fabric, peer, end->peer_number, &far) ||
	    !is_free_for(reader, fabric, near, far) || !is_free_for(reader, fabric, far, near))
		return false;
	if (near == far)
		return error_set(reader->error, "a port cannot be linked to itself");
	fabric_link(fabric, near, far);
	return fabric_on_switch(fabric, near) || build_end_port(reader, &end->port, fabric, near);
}

/* Follows the vendors' habit, the node GUID plus the port number, where that GUID is free. */
static void invent_port_guids(struct fabric *fabric)
{
	for (uint32_t port = 0; port < fabric->ports.count; port++) {
		if (fabric->ports.at[port].guid || !fabric_is_end_port(fabric, port))
			continue;

		uint64_t guid = fabric_node_of(fabric, port)->guid + fabric->ports.at[port].number;

		while (!guid || map_get(&fabric->port_by_guid, guid) != NONE)
			guid = INVENTED_GUIDS | hash_mix(guid + port) >> 8;
		fabric_set_port_guid(fabric, port, guid);
	}
}

static uint32_t port_of(const struct fabric *fabric, const struct cable_end *end)
{
	return fabric_port(fabric, end->port.node, end->port.number);
}

/* 0 is no limit. */
static uint8_t lower_limit(uint8_t a, uint8_t b)
{
	return a && b ? MIN(a, b) : MAX(a, b);
}

/* A link runs at the best that both ends allow, unless the file says what it did run at. */
static void set_rates(const struct topology_reader *reader, struct fabric *fabric)
{
	struct port *ports = fabric->ports.at;

	vec_foreach(end, &reader->ends) {
		struct port *near = &ports[port_of(fabric, end)];

		near->rate.width = lower_limit(near->rate.width, end->limit.width);
		near->rate.speed = lower_limit(near->rate.speed, end->limit.speed);
		ports[near->peer].rate = near->rate;
	}
	vec_foreach(end, &reader->ends) {
		struct port *near = &ports[port_of(fabric, end)];

		if (end->port.rate.width)
			near->rate = end->port.rate;
		if (!near->rate.width)
			near->rate.width = DEFAULT_LINK_RATE.width;
		if (!near->rate.speed)
			near->rate.speed = DEFAULT_LINK_RATE.speed;
		ports[near->peer].rate = near->rate;
	}
}

/*
 * ibnetdiscover gives each cable from both ends, so a dump with only one has lost lines. People do
 * filter a listing down to its switches, which loses nothing.
 */
static bool check_both_ends(struct topology_reader *reader, const struct fabric *fabric)
{
	bool *has_line = xcalloc(fabric->ports.count + 1, sizeof(*has_line));
	bool only_switches = reader->is_listing, good = true;

	vec_foreach(end, &reader->ends) {
		if (reader->is_listing && !end->is_dumped)
			continue;
		has_line[port_of(fabric, end)] = true;
		only_switches &= fabric_on_switch(fabric, port_of(fabric, end));
	}
	vec_foreach(end, &reader->ends) {
		uint32_t far = fabric->ports.at[port_of(fabric, end)].peer;

		if (!end->is_dumped || has_line[far] ||
		    (only_switches && !fabric_on_switch(fabric, far)))
			continue;
		reader->line = end->line;
		good = error_set(reader->error,
				 "the other end of this link, %s, has no line; is the file whole?",
				 fabric_port_name(fabric, far).text);
		break;
	}
	free(has_line);
	return good;
}

/* A dump that stops within its last line still has both ends of every cable. */
static bool check_last_line(struct topology_reader *reader)
{
	uint32_t dumped = 0;

	while (dumped < reader->ends.count && reader->ends.at[dumped].is_dumped)
		dumped++;
	if (reader->is_listing || !dumped || dumped != reader->ends.count - 1)
		return true;
	reader->line = reader->ends.at[dumped].line;
	return error_set(reader->error, "the line is cut short");
}

bool topology_build(struct topology_reader *reader, struct fabric *fabric)
{
	vec_foreach(record, &reader->records)
		if (!build_node(reader, record, fabric))
			return false;
	vec_foreach(end, &reader->ends)
		if (!build_link(reader, end, fabric))
			return false;
	set_rates(reader, fabric);
	invent_port_guids(fabric);
	return check_both_ends(reader, fabric) && check_last_line(reader);
}
