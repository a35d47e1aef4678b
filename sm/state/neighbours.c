#include "sm/state/neighbours.h"

#include "util/text.h"

/* A line of the file. */
struct neighbourhood {
	uint64_t guid;
	VEC(uint64_t) far_ends; /* of ports 1 and up; an adapter's port has one */
};

struct cabling_memory {
	VEC(struct neighbourhood) lines;
	struct map by_guid;
	struct map by_far_end; /* the last line to name each GUID */
};

static void *create(void)
{
	return xcalloc(1, sizeof(struct cabling_memory));
}

static void destroy(void *value)
{
	struct cabling_memory *neighbours = value;

	vec_foreach(line, &neighbours->lines)
		vec_free(&line->far_ends);
	vec_free(&neighbours->lines);
	map_free(&neighbours->by_guid);
	map_free(&neighbours->by_far_end);
	free(neighbours);
}

static uint64_t *far_end_in(struct cabling_memory *neighbours, uint32_t line, unsigned place)
{
	vec_extend(&neighbours->lines.at[line].far_ends, place + 1);
	return &neighbours->lines.at[line].far_ends.at[place];
}

static uint32_t line_of(struct cabling_memory *neighbours, uint64_t guid)
{
	uint32_t line = map_get(&neighbours->by_guid, guid);

	if (line != NONE)
		return line;
	map_put(&neighbours->by_guid, guid, neighbours->lines.count);
	vec_add(&neighbours->lines)->guid = guid;
	return neighbours->lines.count - 1;
}

static bool parse_line(void *value, char *text)
{
	const char *word = text_next_word(&text, " ");
	struct cabling_memory *neighbours = value;
	uint64_t guid;

	if (!word || !text_parse_number(word, &guid) || !guid)
		return false;

	uint32_t line = line_of(neighbours, guid);

	for (unsigned place = 0; (word = text_next_word(&text, " ")); place++) {
		if (place == MAX_PORTS || !text_parse_number(word, &guid))
			return false;
		*far_end_in(neighbours, line, place) = guid;
		if (guid)
			map_put(&neighbours->by_far_end, guid, line);
	}
	return true;
}

static void format(const void *value, struct buffer *body)
{
	const struct cabling_memory *neighbours = value;

	vec_foreach(line, &neighbours->lines) {
		buffer_printf(body, "0x%016" PRIx64, line->guid);
		vec_foreach(guid, &line->far_ends)
			buffer_printf(body, " %#" PRIx64, *guid);
		buffer_puts(body, "\n");
	}
}

const struct state_document neighbours_document = {
	.name = "neighbours",
	.version = 1,
	.create = create,
	.parse_line = parse_line,
	.format = format,
	.destroy = destroy,
	.if_damaged = "unless another manager has it, protected ports open when their lease ends",
	.key_of = span_of_first_field,
};

static uint64_t guid_at(const struct fabric *fabric, uint32_t port)
{
	return fabric->ports.at[fabric_end_port(fabric, port)].guid;
}

static unsigned place_in_line(const struct fabric *fabric, uint32_t port)
{
	return fabric_on_switch(fabric, port) ? fabric->ports.at[port].number - 1 : 0;
}

struct neighbour neighbours_find(const struct state *state, const struct fabric *fabric,
				 uint32_t port)
{
	const struct cabling_memory *neighbours = state_value(state, &neighbours_document);
	uint32_t own = map_get(&neighbours->by_guid, guid_at(fabric, port));
	uint32_t naming = map_get(&neighbours->by_far_end, guid_at(fabric, port));
	unsigned place = place_in_line(fabric, port);

	if (!fabric_on_switch(fabric, port) && naming != NONE)
		return (struct neighbour){ .guid = neighbours->lines.at[naming].guid };
	if (own == NONE || place >= neighbours->lines.at[own].far_ends.count)
		return (struct neighbour){ 0 };

	uint64_t guid = neighbours->lines.at[own].far_ends.at[place];

	return (struct neighbour){ guid, guid && map_get(&neighbours->by_guid, guid) == NONE };
}

bool neighbours_are_kept(const struct state *state)
{
	const struct cabling_memory *neighbours = state_value(state, &neighbours_document);

	return neighbours->lines.count;
}

/* So that the file names one switch for it. */
static void forget_old_place(struct cabling_memory *neighbours, uint64_t host)
{
	uint32_t line = map_get(&neighbours->by_far_end, host);

	if (line != NONE)
		vec_foreach(guid, &neighbours->lines.at[line].far_ends)
			if (*guid == host)
				*guid = 0;
}

void neighbours_record(struct state *state, const struct fabric *fabric)
{
	struct cabling_memory *neighbours = state_value(state, &neighbours_document);
	bool has_changed = false;

	for (uint32_t port = 0; port < fabric->ports.count; port++) {
		uint32_t peer = fabric->ports.at[port].peer;

		if (peer == NONE ||
		    (!fabric_on_switch(fabric, port) && fabric_on_switch(fabric, peer)))
			continue;

		uint32_t line = line_of(neighbours, guid_at(fabric, port));
		uint64_t *far_end = far_end_in(neighbours, line, place_in_line(fabric, port));

		if (*far_end == guid_at(fabric, peer))
			continue;
		if (!fabric_on_switch(fabric, peer))
			forget_old_place(neighbours, guid_at(fabric, peer));
		*far_end = guid_at(fabric, peer);
		map_put(&neighbours->by_far_end, *far_end, line);
		has_changed = true;
	}
	if (has_changed)
		state_record(state, &neighbours_document, neighbours);
}
