#include "sm/state/roster.h"

enum roster_field {
	ROSTER_GUID,
	ROSTER_TYPE,
	ROSTER_LEVEL,
	ROSTER_INSIDE,
	ROSTER_NAMESAKE,
	ROSTER_STANDS_FOR,
	ROSTER_FIELDS
};

static void *create(void)
{
	return xcalloc(1, sizeof(struct roster));
}

static void destroy(void *value)
{
	struct roster *roster = value;

	vec_foreach(node, &roster->nodes)
		vec_free(&node->ports);
	vec_free(&roster->nodes);
	map_free(&roster->by_guid);
	free(roster);
}

struct roster_node *roster_find(const struct roster *roster, uint64_t guid)
{
	uint32_t index = map_get(&roster->by_guid, guid);

	return index == NONE ? NULL : &roster->nodes.at[index];
}

static struct roster_node *add_node(struct roster *roster, uint64_t guid)
{
	map_put(&roster->by_guid, guid, roster->nodes.count);

	struct roster_node *node = vec_add(&roster->nodes);

	node->guid = guid;
	return node;
}

static bool parse_port(char *word, struct roster_port *port)
{
	uint64_t number;

	if (!text_take_number(&word, "/", &port->guid) ||
	    !text_take_number(&word, "/", &port->far_guid) ||
	    !text_take_number(&word, "/", &number))
		return false;
	port->far_number = number;
	return number <= MAX_PORTS;
}

static bool parse_line(void *value, char *line)
{
	char *description = strchr(line, '"');
	uint64_t fields[ROSTER_FIELDS];

	if (!description || !description[1])
		return false;
	*description++ = '\0';
	for (size_t i = 0; i < ROSTER_FIELDS; i++)
		if (!text_take_number(&line, " ", &fields[i]))
			return false;
	if (!fields[ROSTER_GUID] || roster_find(value, fields[ROSTER_GUID]) ||
	    fields[ROSTER_TYPE] < NODE_ADAPTER || fields[ROSTER_TYPE] > NODE_ROUTER)
		return false;

	struct roster_node *node = add_node(value, fields[ROSTER_GUID]);

	node->type = fields[ROSTER_TYPE];
	node->level = MIN(fields[ROSTER_LEVEL], UINT8_MAX);
	node->is_inside_switch = fields[ROSTER_INSIDE];
	node->has_namesake = fields[ROSTER_NAMESAKE];
	node->stands_for = fields[ROSTER_STANDS_FOR];
	text_sanitize(node->description, description,
		      MIN(strlen(description) - 1, DESCRIPTION_LENGTH));
	for (char *word; (word = text_next_word(&line, " "));)
		if (node->ports.count > MAX_PORTS || !parse_port(word, vec_add(&node->ports)))
			return false;
	return node->ports.count;
}

static void format(const void *value, struct buffer *body)
{
	const struct roster *roster = value;

	vec_foreach(node, &roster->nodes) {
		if (!node->guid)
			continue;
		buffer_printf(body, "0x%016" PRIx64 " %u %u %d %d %#" PRIx64, node->guid,
			      node->type, node->level, node->is_inside_switch, node->has_namesake,
			      node->stands_for);
		vec_foreach(port, &node->ports)
			buffer_printf(body, " %#" PRIx64 "/%#" PRIx64 "/%u", port->guid,
				      port->far_guid, port->far_number);
		buffer_printf(body, " \"%s\"\n", node->description);
	}
}

const struct state_document roster_document = {
	.name = "roster",
	.version = 1,
	.create = create,
	.parse_line = parse_line,
	.format = format,
	.destroy = destroy,
	.key_of = span_of_first_field,
	.if_damaged = "unless another manager has it, what is missing now will not be missed",
};

struct roster *roster_of(const struct state *state)
{
	return state_value(state, &roster_document);
}

struct roster *roster_copy(const struct roster *roster)
{
	struct roster *copy = xmemdup(roster, sizeof(*roster));

	vec_unshare(&copy->nodes);
	vec_foreach(node, &copy->nodes)
		vec_unshare(&node->ports);
	map_copy(&copy->by_guid, &roster->by_guid);
	return copy;
}

struct roster_node *roster_far_end(const struct roster *roster, const struct roster_node *node,
				   unsigned number)
{
	const struct roster_port *port = &node->ports.at[number];
	struct roster_node *far = roster_find(roster, port->far_guid);

	if (!far || port->far_number >= far->ports.count)
		return NULL;

	const struct roster_port *back = &far->ports.at[port->far_number];

	return back->far_guid == node->guid && back->far_number == number ? far : NULL;
}

uint32_t roster_present_as(const struct roster_node *node, const struct fabric *fabric)
{
	uint32_t index = map_get(&fabric->node_by_guid, node->guid);

	return index != NONE && fabric->nodes.at[index].present ? index : NONE;
}

bool roster_port_is_down(const struct roster_node *node, unsigned number,
			 const struct fabric *fabric)
{
	if (!node->ports.at[number].far_guid)
		return false;

	uint32_t port = fabric_find_port(fabric, node->guid, number);

	return port == NONE || fabric->ports.at[port].peer == NONE;
}

struct place roster_place(const struct roster_node *node, unsigned number)
{
	struct place place = { .node_guid = node->guid,
			       .number = number,
			       .has_namesake = node->has_namesake };

	memcpy(place.description, node->description, sizeof(place.description));
	return place;
}

struct place roster_far_place(const struct roster *roster, uint64_t node_guid, unsigned number)
{
	const struct roster_node *node = roster_find(roster, node_guid);

	if (!node || number >= node->ports.count)
		return (struct place){ 0 };

	const struct roster_node *far = roster_far_end(roster, node, number);

	return far ? roster_place(far, node->ports.at[number].far_number) : (struct place){ 0 };
}

void roster_list_nodes(const struct roster *roster, struct fabric *fabric)
{
	vec_foreach(known, &roster->nodes) {
		if (!known->guid)
			continue;

		uint32_t index =
			fabric_add_node(fabric, known->type, known->guid, known->ports.count - 1);
		struct node *node = &fabric->nodes.at[index];

		memcpy(node->description, known->description, sizeof(node->description));
		node->has_namesake = known->has_namesake;
		for (unsigned number = 0; number < known->ports.count; number++)
			if (known->ports.at[number].guid)
				fabric_set_port_guid(fabric, node->first_port + number,
						     known->ports.at[number].guid);
	}
}

void roster_retire_cable(struct roster *roster, struct roster_node *node, unsigned number)
{
	struct roster_node *far = roster_far_end(roster, node, number);

	if (far)
		far->ports.at[node->ports.at[number].far_number].far_guid = 0;
	node->ports.at[number].far_guid = 0;
}

void roster_retire_node(struct roster *roster, struct roster_node *node)
{
	for (unsigned number = 0; number < node->ports.count; number++)
		roster_retire_cable(roster, node, number);
	map_remove(&roster->by_guid, node->guid);
	node->guid = 0;
}

struct learning {
	struct roster *roster;
	const struct fabric *fabric;
	uint32_t first_newcomer;
	bool is_news;
};

static void learn_node(struct learning *learning, const struct node *node, uint8_t level)
{
	struct roster_node *known = roster_find(learning->roster, node->guid);

	if (!known && learning->roster->by_guid.count < MAX_ROSTER_NODES)
		known = add_node(learning->roster, node->guid);
	if (!known)
		return;
	/* A description is read at leisure. */
	if (node->description[0] && (strcmp(known->description, node->description) != 0 ||
				     known->has_namesake < node->has_namesake)) {
		memcpy(known->description, node->description, sizeof(known->description));
		known->has_namesake = node->has_namesake;
		learning->is_news = true;
	}
	if (known->type == node->type && known->level == level &&
	    known->ports.count > node->port_count)
		return;
	known->type = node->type;
	known->level = level;
	known->is_inside_switch = fabric_is_inside_switch(learning->fabric, node);
	vec_extend(&known->ports, node->port_count + 1U);
	learning->is_news = true;
}

/* Only the first of a series is remembered, since it is the one that has memberships. */
static void note_succession(struct learning *learning, uint64_t old_guid, uint64_t new_guid)
{
	struct roster *roster = learning->roster;
	struct roster_node *old = roster_find(roster, old_guid),
			   *new = roster_find(roster, new_guid);

	if (!old || !new || new < roster->nodes.at + learning->first_newcomer || new->stands_for)
		return;
	if (old->type != new->type || roster_present_as(old, learning->fabric) != NONE)
		return;
	new->stands_for = old->guid;
	if (new->is_inside_switch) {
		new->stands_for = 0;
		roster_retire_node(roster, old);
	} else if (roster_find(roster, old->stands_for)) {
		new->stands_for = old->stands_for;
		roster_retire_node(roster, old);
	}
}

static void learn_ports(struct learning *learning, const struct node *node)
{
	const struct fabric *fabric = learning->fabric;
	struct roster_node *known = roster_find(learning->roster, node->guid);

	for (unsigned number = 0; known && number <= node->port_count; number++) {
		const struct port *port = &fabric->ports.at[node->first_port + number];
		struct roster_port *was = &known->ports.at[number], is = *was;

		if (port->guid)
			is.guid = port->guid;
		if (port->peer != NONE) {
			is.far_guid = fabric_node_of(fabric, port->peer)->guid;
			is.far_number = fabric->ports.at[port->peer].number;
		}
		if (is.guid == was->guid && is.far_guid == was->far_guid &&
		    is.far_number == was->far_number)
			continue;
		if (is.far_guid != was->far_guid)
			note_succession(learning, was->far_guid, is.far_guid);
		*was = is;
		learning->is_news = true;
	}
}

static bool is_itself(const struct fabric *fabric, const struct node *node)
{
	return node->present &&
	       map_get(&fabric->node_by_guid, node->guid) == node - fabric->nodes.at;
}

bool roster_learn(struct roster *roster, const struct fabric *fabric, const uint8_t *levels)
{
	struct learning learning = { roster, fabric, .first_newcomer = roster->nodes.count };

	vec_foreach(node, &fabric->nodes)
		if (is_itself(fabric, node))
			learn_node(&learning, node,
				   node->type == NODE_SWITCH ? levels[node->switch_index] : 0);
	vec_foreach(node, &fabric->nodes)
		if (is_itself(fabric, node))
			learn_ports(&learning, node);
	return learning.is_news;
}
