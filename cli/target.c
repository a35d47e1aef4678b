#include "cli/target.h"

#include <ctype.h>
#include <strings.h>

#include "util/buffer.h"

enum {
	CANDIDATES_NAMED = 4
};

static bool find_by_number(const struct target_scope *scope, const char *text,
			   struct target *target)
{
	const struct fabric *fabric = scope->fabric;
	uint32_t node = NONE, port = NONE;
	const char *bracket = strrchr(text, '(');
	uint64_t number;

	/* That is how one of several namesakes is shown. */
	if (bracket && text[strlen(text) - 1] == ')' && !strncmp(bracket, "(0x", 3) &&
	    text_parse_guid(text_label("%.*s", (int)strlen(bracket) - 2, bracket + 1).text,
			    &number))
		node = map_get(&fabric->node_by_guid, number);
	if (node != NONE && fabric->nodes.at[node].type != NODE_SWITCH)
		node = NONE;
	if (text_parse_guid(text, &number)) {
		node = map_get(&fabric->node_by_guid, number);
		port = map_get(&fabric->port_by_guid, number);
	}
	if (node == NONE && port == NONE && text_parse_number(text, &number) &&
	    number <= MAX_UNICAST_LID && scope->port_by_lid)
		port = scope->port_by_lid[number];
	if (port != NONE)
		node = fabric->ports.at[port].node;
	*target = (struct target){ node,
				   port == NONE || fabric_on_switch(fabric, port) ? NONE : port };
	return node != NONE;
}

/* A managed switch wraps its host name, as "MF0;name:model/U1". Of others, the first word. */
static struct label short_name(const char *name)
{
	if (strncmp(name, "MF0;", 4) != 0)
		return text_label("%.*s", (int)strcspn(name, " "), name);
	return text_label("%.*s", (int)strcspn(name + 4, ":"), name + 4);
}

/* How well a name fits, from 0 for not at all to 3 for exactly. */
static unsigned fit(const char *name, const char *text, size_t length)
{
	if (!strncmp(name, "MF0;", 4) && !strncasecmp(name + 4, text, length) &&
	    name[4 + length] == ':')
		return 1;
	if (strncasecmp(name, text, length) != 0)
		return 0;
	if (text_trimmed_length(name) == length)
		return strncmp(name, text, length) ? 2 : 3;
	return name[length] == ' ';
}

/* Whether only its own description gives a node the name. Any host can set that as it likes. */
static bool is_self_named(const struct names *names, const struct node *node, const char *text)
{
	return node->type != NODE_SWITCH &&
	       !fit(names_lookup(names, node->guid, ""), text, text_trimmed_length(text));
}

/* Of names that fit equally well, the map's wins, and then a switch's. 0 if none fits. */
static unsigned score(const struct names *names, const struct node *node, const char *text,
		      size_t length)
{
	unsigned mapped = fit(names_lookup(names, node->guid, ""), text, length);
	unsigned described = fit(node->description, text, length);
	unsigned best = 0;

	if (described)
		best = 3 * described + (node->type == NODE_SWITCH);
	if (mapped)
		best = MAX(best, 3 * mapped + 2);
	return best && node->present ? best + 16 : best;
}

static void find_by_name(const struct names *names, const struct fabric *fabric, const char *text,
			 index_vec *matches)
{
	size_t length = text_trimmed_length(text);
	uint32_t trusted = NONE; /* some node that the name fits, and not by a host's own word */
	unsigned best = 1;

	for (uint32_t node = 0; length && node < fabric->nodes.count; node++) {
		unsigned points = score(names, &fabric->nodes.at[node], text, length);

		if (points && !is_self_named(names, &fabric->nodes.at[node], text))
			trusted = node;
		if (points > best)
			matches->count = 0;
		if (points >= best)
			vec_push(matches, node);
		best = MAX(best, points);
	}
	/* A host cannot take a name over by fitting it better: that only makes it ambiguous. */
	if (trusted != NONE && is_self_named(names, &fabric->nodes.at[matches->at[0]], text))
		vec_push(matches, trusted);
}

/* Whether the text is a number, a switch's name or one in the map, whatever hosts are called. */
static bool is_trusted_name(const struct target_scope *scope, const char *text)
{
	const struct names *names = scope->names;
	size_t length = text_trimmed_length(text);
	struct target ignored;

	vec_foreach(node, &scope->fabric->nodes)
		if (length && score(names, node, text, length) && !is_self_named(names, node, text))
			return true;
	return find_by_number(scope, text, &ignored);
}

static void refuse_ambiguous(const struct names *names, const struct fabric *fabric,
			     const char *text, const index_vec *matches, struct error *error)
{
	struct buffer list = { 0 };

	for (uint32_t i = 0; i < MIN(matches->count, CANDIDATES_NAMED); i++) {
		const struct node *node = &fabric->nodes.at[matches->at[i]];

		buffer_printf(&list, "%s\"%.64s\" (0x%016" PRIx64 ")", i ? ", " : "",
			      names_lookup(names, node->guid, node->description), node->guid);
	}
	error_as(error, ERROR_INVALID, "\"%.64s\" could mean %u nodes: %s%s", text, matches->count,
		 list.data, matches->count > CANDIDATES_NAMED ? ", ..." : "");
	buffer_free(&list);
}

static void refuse_unknown(const struct target_scope *scope, const char *text, struct error *error)
{
	uint32_t count = scope->fabric->nodes.count;
	struct label *names = xcalloc(count, sizeof(*names));
	const char **candidates = xcalloc(count, sizeof(*candidates));

	for (uint32_t i = 0; i < count; i++) {
		const struct node *node = &scope->fabric->nodes.at[i];

		names[i] = short_name(names_lookup(scope->names, node->guid, node->description));
		candidates[i] = names[i].text;
	}

	const char *meant = text_suggest(text_label("%s", text).text, candidates, count);

	error_as(error, ERROR_NOT_FOUND, "no node has the name, GUID or LID \"%.100s\"; %s", text,
		 meant ? text_label("did you mean \"%.64s\"?", meant).text
		       : "see \"ibsmctl nodes\"");
	free(candidates);
	free(names);
}

/* Returns how many nodes the text could mean. */
static uint32_t find_node(const struct target_scope *scope, const char *text, struct target *target,
			  struct error *error)
{
	index_vec matches = { 0 };

	if (find_by_number(scope, text, target))
		return 1;
	find_by_name(scope->names, scope->fabric, text, &matches);

	uint32_t count = matches.count;

	if (count == 1)
		*target = (struct target){ matches.at[0], NONE };
	else if (count)
		refuse_ambiguous(scope->names, scope->fabric, text, &matches, error);
	else
		refuse_unknown(scope, text, error);
	vec_free(&matches);
	return count;
}

size_t target_split_port(const char *text, unsigned *number)
{
	static const char *const separators[] = { ":", "/", " port " };
	size_t length = strlen(text), digits = length;

	while (digits && isdigit((unsigned char)text[digits - 1]))
		digits--;
	for (size_t i = 0; digits < length && i < ARRAY_SIZE(separators); i++) {
		size_t width = strlen(separators[i]);

		if (digits > width && !strncasecmp(text + digits - width, separators[i], width)) {
			*number = MIN(strtoul(text + digits, NULL, 10), UINT32_MAX);
			return digits - width;
		}
	}
	return length;
}

bool target_find(const struct target_scope *scope, const char *text, struct target *target,
		 struct error *error)
{
	unsigned number = 0;
	size_t length = target_split_port(text, &number);
	struct label name = text_label("%.*s", (int)MIN(length, sizeof(name.text)), text);
	/* A host that calls itself "leaf07:19" must not stand in for that port. */
	bool is_port =
		text[length] && is_trusted_name(scope, name.text) && !is_trusted_name(scope, text);

	if (!is_port) {
		uint32_t count = find_node(scope, text, target, error);

		if (count || !text[length])
			return count == 1;
	}
	if (find_node(scope, name.text, target, error) != 1)
		return false;

	const struct node *node = &scope->fabric->nodes.at[target->node];

	if (!number || number > node->port_count)
		return error_as(error, ERROR_NOT_FOUND, "%s has ports 1 to %u, not %u",
				names_node(scope->names, node).text, node->port_count, number);
	target->port = node->first_port + number;
	return true;
}

bool target_find_all(const struct target_scope *scope, const char *text, index_vec *nodes,
		     uint32_t *port, struct error *error)
{
	struct target target;

	*port = NONE;
	if (target_find(scope, text, &target, error)) {
		vec_push(nodes, target.node);
		*port = target.port;
		return true;
	}
	find_by_name(scope->names, scope->fabric, text, nodes);
	return nodes->count > 1;
}

struct place target_place(const struct fabric *fabric, struct target target)
{
	return place_of(fabric, target.port == NONE ? fabric->nodes.at[target.node].first_port
						    : target.port);
}
