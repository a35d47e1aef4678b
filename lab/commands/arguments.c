#include "lab/commands/arguments.h"

#include <strings.h>

#include "lab/device/device.h"

bool lab_take_word(struct lab_call *call, const char *what, const char **word)
{
	*word = *call->words;
	if (!*word) {
		error_set(call->error, "%s is missing", what);
		return false;
	}
	call->words++;
	return true;
}

bool lab_call_is_complete(struct lab_call *call)
{
	if (*call->words)
		return error_set(call->error, "\"%s\" is not expected", *call->words);
	return true;
}

bool lab_take_node(struct lab_call *call, uint32_t *node)
{
	const char *name;

	if (!lab_take_word(call, "a node", &name))
		return false;
	*node = lab_find_node(call->lab, name);
	if (*node == NONE)
		return error_set(call->error, "no node, or more than one, is called \"%s\"", name);
	return true;
}

bool lab_take_port(struct lab_call *call, uint32_t *port)
{
	const char *name;

	if (!lab_take_word(call, "a port", &name))
		return false;
	*port = lab_find_port(call->lab, name);
	if (*port == NONE)
		return error_set(call->error, "there is no port \"%s\"; write NODE or NODE:NUMBER",
				 name);
	return true;
}

bool lab_take_cable(struct lab_call *call, uint32_t *port)
{
	const struct fabric *fabric = &call->lab->fabric;
	uint32_t far;

	if (!lab_take_port(call, port))
		return false;
	if (port_number(call->lab, *port))
		return port_peer(call->lab, *port) != NONE ||
		       error_set(call->error, "%s has no cable",
				 fabric_port_name(fabric, *port).text);
	if (!lab_take_node(call, &far))
		return error_prefix(call->error, "name a port of the switch, or its neighbour: ");
	node_foreach_port(near, fabric_node_of(fabric, *port)) {
		uint32_t peer = port_peer(call->lab, near);

		if (peer != NONE && fabric->ports.at[peer].node == far) {
			*port = near;
			return true;
		}
	}
	return error_set(call->error, "no cable leads from there to %s",
			 fabric_node_name(fabric, far).text);
}

bool lab_take_number(struct lab_call *call, uint64_t least, uint64_t most, uint64_t *value)
{
	const char *word;

	if (!lab_take_word(call, "a number", &word))
		return false;
	if (!text_parse_number(word, value) || *value < least || *value > most)
		return error_set(call->error, "\"%s\" is not a number from %" PRIu64 " to %" PRIu64,
				 word, least, most);
	return true;
}

bool lab_take_duration(struct lab_call *call, usec_t *time)
{
	const char *word;

	if (!lab_take_word(call, "a duration", &word))
		return false;
	if (!text_parse_duration(word, time))
		return error_set(call->error, "\"%s\" is not a duration such as 250ms", word);
	return true;
}

bool lab_take_choice(struct lab_call *call, const struct lab_choice *choices, size_t *value)
{
	struct buffer names = { 0 };

	for (; choices->name; choices++) {
		buffer_printf(&names, "%s%s", names.length ? ", " : "", choices->name);
		if (*call->words && !strcasecmp(*call->words, choices->name))
			break;
	}
	if (choices->name)
		call->words++;
	else
		error_set(call->error, "expected one of %s", buffer_text(&names));
	buffer_free(&names);
	*value = choices->value;
	return choices->name;
}

bool lab_take_if(struct lab_call *call, const char *word)
{
	if (!*call->words || strcasecmp(*call->words, word) != 0)
		return false;
	call->words++;
	return true;
}

bool lab_take_lid(struct lab_call *call, uint64_t *lid)
{
	uint32_t port = *call->words ? lab_find_port(call->lab, *call->words) : NONE;

	if (port == NONE)
		return lab_take_number(call, 0, MAX_UNICAST_LID, lid);
	call->words++;
	*lid = MIN(lab_lid(call->lab, port), MAX_UNICAST_LID);
	return true;
}
