#include "sm/state/drains.h"

#include "util/hash.h"

struct drains {
	VEC(struct drain) list;
	struct map by_end; /* to an index in 'list' */
};

static uint64_t end_key(uint64_t node_guid, unsigned number)
{
	return hash_mix(node_guid) + number;
}

static void add(struct drains *drains, const struct drain *drain)
{
	for (const struct place *end = drain->ends; end < drain->ends + 2; end++)
		if (end->node_guid)
			map_put(&drains->by_end, end_key(end->node_guid, end->number),
				drains->list.count);
	vec_push(&drains->list, *drain);
}

static void *create(void)
{
	return xcalloc(1, sizeof(struct drains));
}

void drains_free(struct drains *drains)
{
	vec_free(&drains->list);
	map_free(&drains->by_end);
	free(drains);
}

static void destroy(void *value)
{
	drains_free(value);
}

static bool parse_number(char **line, uint64_t limit, uint64_t *value)
{
	const char *field = strsep(line, "\t");

	return field && text_parse_number(field, value) && *value <= limit;
}

static bool parse_end(char **line, struct place *end)
{
	uint64_t number;

	if (!parse_number(line, UINT64_MAX, &end->node_guid) ||
	    !parse_number(line, MAX_PORTS, &number) || !*line)
		return false;
	end->number = number;
	text_sanitize(end->description, strsep(line, "\t"), DESCRIPTION_LENGTH);
	return true;
}

/* A line has the date, then GUID, port number and description of each end, parted by tabs. */
static bool parse_line(void *value, char *line)
{
	struct drain drain = { 0 };

	if (drains_count(value) == MAX_DRAINS || !parse_number(&line, UINT64_MAX, &drain.date) ||
	    !parse_end(&line, &drain.ends[0]) || !parse_end(&line, &drain.ends[1]))
		return false;
	add(value, &drain);
	return true;
}

void drain_format(const struct drain *drain, struct buffer *line)
{
	buffer_printf(line, "%" PRIu64, drain->date);
	for (const struct place *end = drain->ends; end < drain->ends + 2; end++)
		buffer_printf(line, "\t0x%016" PRIx64 "\t%u\t%s", end->node_guid, end->number,
			      end->description);
	buffer_puts(line, "\n");
}

static void format(const void *value, struct buffer *body)
{
	const struct drains *drains = value;

	vec_foreach(drain, &drains->list)
		drain_format(drain, body);
}

/* The GUID and port number of the first end. */
static struct span key_of(const char *line)
{
	const char *after_date = strchrnul(line, '\t');

	return span_of_fields(*after_date ? after_date + 1 : line, 2);
}

const struct state_document drains_document = {
	.name = "drains",
	.version = 2,
	.create = create,
	.parse_line = parse_line,
	.format = format,
	.destroy = destroy,
	.needs_decision = true,
	.if_damaged = "nothing is drained",
	.parse_first_version = parse_line,
	.key_of = key_of,
};

const struct drains *drains_of(const struct state *state)
{
	return state_value(state, &drains_document);
}

struct drains *drains_edit(const struct drains *drains, const struct drain *dropped,
			   const struct drain *added)
{
	struct drains *copy = create();

	vec_foreach(drain, &drains->list)
		if (drain != dropped)
			add(copy, drain);
	if (added)
		add(copy, added);
	return copy;
}

uint32_t drains_count(const struct drains *drains)
{
	return drains->list.count;
}

const struct drain *drains_at(const struct drains *drains, uint32_t index)
{
	return &drains->list.at[index];
}

const struct drain *drains_find(const struct drains *drains, uint64_t node_guid, unsigned number)
{
	uint32_t index = map_get(&drains->by_end, end_key(node_guid, number));

	return index == NONE ? NULL : &drains->list.at[index];
}

bool drains_cover_place(const struct drains *drains, uint64_t node_guid, unsigned number)
{
	return drains_find(drains, node_guid, 0) || drains_find(drains, node_guid, number);
}

static bool covers_end(const struct drains *drains, const struct fabric *fabric, uint32_t port)
{
	return drains_cover_place(drains, fabric_node_of(fabric, port)->guid,
				  fabric->ports.at[port].number);
}

bool drains_cover(const struct drains *drains, const struct fabric *fabric, uint32_t port)
{
	uint32_t other = fabric->ports.at[port].last_peer;

	return drains->list.count && other != NONE && fabric_on_switch(fabric, port) &&
	       fabric_on_switch(fabric, other) &&
	       (covers_end(drains, fabric, port) || covers_end(drains, fabric, other));
}

struct drain drain_completed(const struct drain *stored, const struct fabric *fabric)
{
	struct drain drain = *stored;
	const struct place *end = &stored->ends[0];
	uint32_t port = fabric_find_port(fabric, end->node_guid, end->number);

	place_rename(&drain.ends[0], fabric);
	place_rename(&drain.ends[1], fabric);
	if (port == NONE || stored->ends[1].node_guid)
		return drain;
	drain.ends[0] = place_of(fabric, port);
	drain.ends[1] = place_of(fabric, fabric->ports.at[port].last_peer);
	return drain;
}

struct port_span drains_ports_of(const struct fabric *fabric, const struct place *end)
{
	uint32_t first =
		end->node_guid ? fabric_find_port(fabric, end->node_guid, end->number) : NONE;

	if (first == NONE)
		return (struct port_span){ 0 };
	return (struct port_span){
		first, first + 1 + (end->number ? 0 : fabric_node_of(fabric, first)->port_count)
	};
}

static void exclude_end(struct fabric *fabric, const struct place *end)
{
	struct port_span ports = drains_ports_of(fabric, end);

	for (uint32_t port = ports.first; port < ports.end; port++)
		if (fabric_is_trunk(fabric, port))
			fabric_set_excluded(fabric, port, true);
}

void drains_apply(const struct drains *drains, struct fabric *fabric)
{
	for (uint32_t i = 0; i < drains->list.count; i++) {
		exclude_end(fabric, &drains->list.at[i].ends[0]);
		exclude_end(fabric, &drains->list.at[i].ends[1]);
	}
}
