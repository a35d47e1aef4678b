#include "sm/state/doubts.h"

#include "fabric/fabric.h"

static void *create(void)
{
	return xcalloc(1, sizeof(index_vec));
}

static void destroy(void *value)
{
	index_vec *lids = value;

	vec_free(lids);
	free(lids);
}

static bool parse_line(void *value, char *line)
{
	index_vec *lids = value;
	uint64_t lid;

	if (!text_parse_number(line, &lid) || lid > MAX_UNICAST_LID)
		return false;
	vec_push(lids, lid);
	return true;
}

static void format(const void *value, struct buffer *body)
{
	const index_vec *lids = value;

	vec_foreach(lid, lids)
		buffer_printf(body, "%u\n", *lid);
}

static void assume_worst(void *value)
{
	index_vec *lids = value;

	vec_push(lids, DOUBT_OF_NOBODY);
}

const struct state_document doubts_document = {
	.name = "doubts",
	.version = 1,
	.create = create,
	.parse_line = parse_line,
	.format = format,
	.destroy = destroy,
	.assume_worst = assume_worst,
	.if_damaged = "the P_Keys of running ports are compared with the partitions before any is "
		      "changed",
};

const index_vec *doubts_of(const struct state *state)
{
	return state_value(state, &doubts_document);
}

bool doubts_include(const struct state *state, uint16_t lid)
{
	vec_foreach(each, doubts_of(state))
		if (*each == lid)
			return true;
	return false;
}

static index_vec *all_but(const struct state *state, uint16_t lid)
{
	index_vec *others = create();

	vec_foreach(each, doubts_of(state))
		if (*each != lid)
			vec_push(others, *each);
	return others;
}

void doubts_add(struct state *state, uint16_t lid)
{
	index_vec *lids = all_but(state, lid);

	vec_push(lids, lid);
	state_record(state, &doubts_document, lids);
}

void doubts_remove(struct state *state, uint16_t lid)
{
	state_record(state, &doubts_document, all_but(state, lid));
}

void doubts_clear(struct state *state)
{
	state_record(state, &doubts_document, create());
}
