#include "sm/state/disabled.h"

#include "util/hash.h"

struct disabled_port disabled_port_at(const struct fabric *fabric, uint32_t port)
{
	return (struct disabled_port){ fabric_node_of(fabric, port)->guid,
				       fabric->ports.at[port].number };
}

static uint64_t key_for(struct disabled_port port)
{
	return hash_mix(port.node_guid) + port.number;
}

bool disabled_has(const struct disabled *disabled, struct disabled_port port)
{
	return map_get(&disabled->listed, key_for(port)) != NONE;
}

static void add(struct disabled *disabled, struct disabled_port port)
{
	if (!disabled_has(disabled, port))
		vec_push(&disabled->ports, port);
	map_put(&disabled->listed, key_for(port), true);
}

static void *create(void)
{
	return xcalloc(1, sizeof(struct disabled));
}

static void destroy(void *value)
{
	struct disabled *disabled = value;

	vec_free(&disabled->ports);
	map_free(&disabled->listed);
	free(disabled);
}

static bool parse_line(void *value, char *line)
{
	const char *first = text_next_word(&line, " ");
	const char *second = text_next_word(&line, " ");
	uint64_t guid, number;

	if (!second || !text_parse_number(first, &guid) || !text_parse_number(second, &number) ||
	    !guid || !number || number > MAX_PORTS)
		return false;
	add(value, (struct disabled_port){ guid, number });
	return true;
}

struct label disabled_line(struct disabled_port port)
{
	return text_label("0x%016" PRIx64 " %u\n", port.node_guid, port.number);
}

static void format(const void *value, struct buffer *body)
{
	const struct disabled *disabled = value;

	vec_foreach(port, &disabled->ports)
		buffer_puts(body, disabled_line(*port).text);
}

const struct state_document disabled_document = {
	.name = "disabled",
	.version = 1,
	.create = create,
	.parse_line = parse_line,
	.format = format,
	.destroy = destroy,
	.needs_decision = true,
	.if_damaged = "disabled ports stay so only until their switch restarts",
};

const struct disabled *disabled_of(const struct state *state)
{
	return state_value(state, &disabled_document);
}

struct disabled *disabled_edit(const struct disabled *disabled, struct disabled_port port,
			       bool is_disabled)
{
	struct disabled *copy = create();

	vec_foreach(each, &disabled->ports)
		if (key_for(*each) != key_for(port))
			add(copy, *each);
	if (is_disabled)
		add(copy, port);
	return copy;
}
