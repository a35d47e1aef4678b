#include "sm/state/isolation.h"

#include "qos/partitions.h"
#include "util/text.h"

static void *create(void)
{
	return xcalloc(1, sizeof(struct isolation));
}

static void assume_worst(void *value)
{
	*(struct isolation *)value = (struct isolation){ true, true };
}

static bool parse_line(void *value, char *line)
{
	struct isolation *isolation = value;

	if (strcmp(line, "protected") != 0)
		return text_parse_bool(line, &isolation->keeps_apart);
	isolation->is_protected = true;
	return true;
}

static void format(const void *value, struct buffer *body)
{
	const struct isolation *isolation = value;

	if (isolation->keeps_apart)
		buffer_puts(body, "yes\n");
	if (isolation->is_protected)
		buffer_puts(body, "protected\n");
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

struct isolation isolation_of(const struct state *state)
{
	return *(const struct isolation *)state_value(state, &isolation_document);
}

bool isolation_is_lacking(const struct state *state, const struct config *config)
{
	return !config->partitions->configured && isolation_of(state).keeps_apart;
}

void isolation_record(struct state *state, struct isolation isolation)
{
	state_record(state, &isolation_document, xmemdup(&isolation, sizeof(isolation)));
}
