#include "sm/state/isolation.h"

#include "util/text.h"

static void *create(void)
{
	return xcalloc(1, sizeof(bool));
}

static void assume_worst(void *value)
{
	*(bool *)value = true;
}

static bool parse_line(void *value, char *line)
{
	return text_parse_bool(line, value);
}

static void format(const void *value, struct buffer *body)
{
	buffer_puts(body, *(const bool *)value ? "yes\n" : "no\n");
}

const struct state_document isolation_document = {
	.name = "isolation",
	.version = 1,
	.create = create,
	.parse_line = parse_line,
	.format = format,
	.destroy = free,
	.assume_worst = assume_worst,
	.if_damaged = "it is taken to say that partitions were in force",
};

bool isolation_was_in_force(const struct state *state)
{
	return *(const bool *)state_value(state, &isolation_document);
}

void isolation_record(struct state *state, bool in_force)
{
	state_record(state, &isolation_document, xmemdup(&in_force, sizeof(in_force)));
}
