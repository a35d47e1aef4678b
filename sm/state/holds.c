#include "sm/state/holds.h"

static void *create(void)
{
	return xcalloc(1, sizeof(hold_vec));
}

static void destroy(void *value)
{
	vec_free((hold_vec *)value);
	free(value);
}

static bool parse_line(void *value, char *line)
{
	uint64_t guid, number, until, count;

	if (!text_take_number(&line, " ", &guid) || !text_take_number(&line, " ", &number) ||
	    !text_take_number(&line, " ", &until) || !text_take_number(&line, " ", &count))
		return false;
	*vec_add((hold_vec *)value) = (struct stored_hold){ guid, number, until, count };
	return number && number <= MAX_PORTS && until <= INT64_MAX && count <= UINT8_MAX;
}

static void format(const void *value, struct buffer *body)
{
	const hold_vec *holds = value;

	vec_foreach(hold, holds)
		buffer_printf(body, "0x%016" PRIx64 " %u %" PRIu64 " %u\n", hold->node_guid,
			      hold->number, hold->until, hold->count);
}

const struct state_document holds_document = {
	.name = "holds",
	.version = 1,
	.create = create,
	.parse_line = parse_line,
	.format = format,
	.destroy = destroy,
	.key_of = span_of_two_fields,
	.if_damaged =
		"unless another manager has it, trunks that were held out carry traffic again",
};

const hold_vec *holds_of(const struct state *state)
{
	return state_value(state, &holds_document);
}

static bool is_among(const struct stored_hold *hold, const struct stored_hold *holds,
		     uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		if (holds[i].node_guid == hold->node_guid && holds[i].number == hold->number)
			return true;
	return false;
}

void holds_record(struct state *state, const struct stored_hold *holds, uint32_t count, usec_t date)
{
	const hold_vec *old = holds_of(state);
	hold_vec *new = create();

	vec_foreach(hold, old)
		if (hold->until > date && !is_among(hold, holds, count))
			vec_push(new, *hold);
	for (uint32_t i = 0; i < count; i++)
		if (holds[i].until > date)
			vec_push(new, holds[i]);
	state_record(state, &holds_document, new);
}
