#include "sm/state/isolation.h"

#include "qos/partitions.h"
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
	if (*(const bool *)value)
		buffer_puts(body, "yes\n");
}

const struct state_document isolation_document = {
	.name = "isolation",
	.version = 2,
	.create = create,
	.parse_line = parse_line,
	.format = format,
	.destroy = free,
	.assume_worst = assume_worst,
	.if_damaged = "it is taken to say that partitions were in force",
	.parse_first_version = parse_line,
};

bool isolation_is_lacking(const struct state *state, const struct config *config)
{
	return !config->partitions->configured &&
	       *(const bool *)state_value(state, &isolation_document);
}

void isolation_record(struct state *state, bool in_force)
{
	state_record(state, &isolation_document, xmemdup(&in_force, sizeof(in_force)));
}
