#include "qos/selector.h"

#include <strings.h>

#include "util/hash.h"

static const char *const keywords[] = {
	[SELECT_ALL] = "all",		[SELECT_ADAPTERS] = "adapters",
	[SELECT_SWITCHES] = "switches", [SELECT_ROUTERS] = "routers",
	[SELECT_MANAGER] = "manager",
};

/* Cuts "a-b" in two and returns b. Text with no dash is its own end. */
static char *cut_range(char *text)
{
	char *dash = strchr(text, '-');

	if (!dash)
		return text;
	*dash = '\0';
	return dash + 1;
}

static bool add_ports(struct selector selector, char *numbers, selector_vec *selectors,
		      struct error *error)
{
	const char *end = cut_range(numbers);
	unsigned lowest = selector.kind == SELECT_CABLE;
	uint64_t first, last;

	if (!text_parse_number(numbers, &first) || !text_parse_number(end, &last) ||
	    first < lowest || first > last || last > MAX_PORTS)
		return error_set(error,
				 "needs a port from %u to %d after the slash, such as /7 or /1-16",
				 lowest, MAX_PORTS);
	for (uint64_t port = first; port <= last; port++) {
		selector.port = port;
		vec_push(selectors, selector);
	}
	return true;
}

static bool parse_in_place(char *word, selector_vec *selectors, struct error *error)
{
	struct selector selector = { 0 };
	char *slash = strrchr(word, '/');

	if (*word == '"' && slash && slash > word + 1 && slash[-1] == '"') {
		selector.kind = SELECT_DESCRIPTION;
		selector.id = hash_bytes(word + 1, slash - word - 2);
		return add_ports(selector, slash + 1, selectors, error);
	}
	if (slash)
		*slash = '\0';

	const char *end = slash ? word : cut_range(word);
	uint64_t last;

	if (!text_parse_guid(word, &selector.id) || !text_parse_guid(end, &last) || !last)
		return error_set(error,
				 "is not a port GUID, SWITCH_GUID/PORT, a group, all, adapters, "
				 "switches, routers or manager");
	if (last < selector.id)
		return error_set(error, "ends before it begins");
	selector.kind = slash		      ? SELECT_CABLE
			: last == selector.id ? SELECT_GUID
					      : SELECT_GUID_RANGE;
	if (slash)
		return add_ports(selector, slash + 1, selectors, error);
	if (selector.kind == SELECT_GUID_RANGE)
		selector.last = last;
	vec_push(selectors, selector);
	return true;
}

bool selector_parse(const char *word, selector_vec *selectors, struct error *error)
{
	for (size_t kind = 0; kind < ARRAY_SIZE(keywords); kind++) {
		if (keywords[kind] && !strcasecmp(word, keywords[kind])) {
			vec_add(selectors)->kind = kind;
			return true;
		}
	}

	char *copy = xstrdup(word);
	bool good = parse_in_place(copy, selectors, error);

	free(copy);
	return good;
}

bool selector_is_valid(const char *word)
{
	selector_vec ports = { 0 };
	struct error ignored;
	bool parses = selector_parse(word, &ports, &ignored);

	vec_free(&ports);
	return parses;
}

bool selector_may_grant(const struct selector *selector, struct error *error)
{
	if (selector->kind == SELECT_DESCRIPTION)
		return error_set(error, "names a port by its description, which the host itself "
					"sets; use its GUID or SWITCH_GUID/PORT");
	if (selector->kind == SELECT_GUID_RANGE)
		return error_set(error,
				 "has a range of GUIDs; list the members of a partition singly");
	return true;
}

bool selector_may_match(const struct selector *selector, const struct fabric *fabric,
			struct error *error)
{
	if (selector->kind != SELECT_GUID && selector->kind != SELECT_CABLE)
		return true;

	uint32_t node = map_get(&fabric->node_by_guid, selector->id);
	bool is_port = map_get(&fabric->port_by_guid, selector->id) != NONE;

	if (selector->kind == SELECT_GUID)
		return node == NONE || is_port ||
		       error_set(error, "is the GUID of a node, not of a port");
	if (node == NONE ? is_port : fabric->nodes.at[node].type != NODE_SWITCH)
		return error_set(error, "does not begin with the GUID of a switch");
	if (node == NONE)
		return true;
	if (selector->port > fabric->nodes.at[node].port_count)
		return error_set(error, "is past the %u ports of its switch",
				 fabric->nodes.at[node].port_count);

	uint32_t port = fabric_port(fabric, node, selector->port);

	if (fabric_is_trunk(fabric, port))
		return error_set(error, "is a trunk to %s, not a host's port",
				 fabric_port_name(fabric, fabric->ports.at[port].peer).text);
	return true;
}

static bool has_node_of_type(const struct fabric *fabric, enum node_type type)
{
	vec_foreach(node, &fabric->nodes)
		if (node->present && node->type == type)
			return true;
	return false;
}

bool selector_matches_now(const struct selector *selector, const struct fabric *fabric,
			  struct error *error)
{
	uint32_t node = map_get(&fabric->node_by_guid, selector->id);
	uint32_t port = map_get(&fabric->port_by_guid, selector->id);

	if (!selector_may_match(selector, fabric, error))
		return false;
	switch (selector->kind) {
	case SELECT_ADAPTERS:
	case SELECT_SWITCHES:
	case SELECT_ROUTERS:
		return has_node_of_type(fabric, selector->kind) ||
		       error_set(error, "names a kind of node that the subnet does not have");
	case SELECT_GUID:
		if (port == NONE)
			return error_set(error, "is no port of this subnet");
		return fabric_is_attached(fabric, port) || error_set(error, "is down");
	case SELECT_CABLE:
		if (node == NONE)
			return error_set(error, "is on no switch of this subnet");
		return fabric_is_attached(fabric, fabric_port(fabric, node, selector->port)) ||
		       error_set(error, "has no link");
	default:
		return true;
	}
}

struct label selector_name(const struct selector *selector)
{
	assert(selector->kind <= SELECT_MANAGER);
	if (selector->kind == SELECT_CABLE)
		return text_label("0x%016" PRIx64 "/%u", selector->id, selector->port);
	if (selector->kind == SELECT_GUID)
		return text_label("0x%016" PRIx64, selector->id);
	return text_label("%s", keywords[selector->kind]);
}

int selector_compare(const void *a, const void *b)
{
	const struct selector *x = a, *y = b;

	if (x->kind != y->kind)
		return COMPARE(x->kind, y->kind);
	return x->id != y->id ? COMPARE(x->id, y->id) : COMPARE(x->port, y->port);
}

uint64_t selector_hash(uint64_t seed, const struct selector *selector)
{
	return hash_mix(hash_mix(hash_mix(seed) + selector->id) +
			(selector->kind << 8 | selector->port));
}

unsigned selectors_of_port(const struct fabric *fabric, uint32_t port, bool is_manager,
			   struct selector selectors[MAX_SELECTORS_OF_PORT])
{
	const struct port *p = &fabric->ports.at[port];
	unsigned count = 0;

	selectors[count++] = (struct selector){ .kind = SELECT_ALL };
	selectors[count++] = (struct selector){ .kind = fabric_node_of(fabric, port)->type };
	if (p->last_peer != NONE && fabric_on_switch(fabric, p->last_peer))
		selectors[count++] =
			(struct selector){ .kind = SELECT_CABLE,
					   .id = fabric_node_of(fabric, p->last_peer)->guid,
					   .port = fabric->ports.at[p->last_peer].number };
	selectors[count++] = (struct selector){ .kind = SELECT_GUID, .id = p->guid };
	if (is_manager)
		selectors[count++] = (struct selector){ .kind = SELECT_MANAGER };
	return count;
}

bool selectors_contain(const selector_vec *sorted, const struct selector *selector)
{
	return sorted->count &&
	       bsearch(selector, sorted->at, sorted->count, sizeof(*selector), selector_compare);
}

static bool matches_description(const selector_vec *sorted, const struct fabric *fabric,
				uint32_t port)
{
	const char *description = fabric_node_of(fabric, port)->description;
	struct selector selector = { .kind = SELECT_DESCRIPTION,
				     .id = hash_bytes(description, strlen(description)),
				     .port = fabric->ports.at[port].number };

	return selectors_contain(sorted, &selector);
}

bool selectors_match(const selector_vec *sorted, const struct fabric *fabric, uint32_t port)
{
	struct selector own[MAX_SELECTORS_OF_PORT];
	uint64_t guid = fabric->ports.at[port].guid;
	uint32_t left = sorted->count;

	for (unsigned i = selectors_of_port(fabric, port, false, own); i--;)
		if (selectors_contain(sorted, &own[i]))
			return true;

	/* Ranges sort last, and descriptions just before them. */
	for (; left && sorted->at[left - 1].kind == SELECT_GUID_RANGE; left--)
		if (guid >= sorted->at[left - 1].id && guid <= sorted->at[left - 1].last)
			return true;
	return left && sorted->at[left - 1].kind == SELECT_DESCRIPTION &&
	       matches_description(sorted, fabric, port);
}
