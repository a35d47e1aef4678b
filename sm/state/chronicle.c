#include "sm/state/chronicle.h"

#include <syslog.h>

#include "util/text.h"

void logged_event_set(struct logged_event *to, const struct logged_event *from)
{
	size_t length = strnlen(from->text, MAX_EVENT_LENGTH);

	free(to->text);
	*to = *from;
	to->text = xmalloc(length + 1);
	text_sanitize(to->text, from->text, length);
}

static void *create(void)
{
	return xcalloc(1, sizeof(struct chronicle));
}

static void destroy(void *value)
{
	struct chronicle *chronicle = value;

	for (size_t place = 0; place < CHRONICLE_SIZE; place++)
		free(chronicle->places[place].text);
	free(chronicle);
}

static bool parse_line(void *value, char *line)
{
	struct chronicle *chronicle = value;
	uint64_t place, date, level, manager;

	if (!text_take_number(&line, " ", &place) || !text_take_number(&line, " ", &date) ||
	    !text_take_number(&line, " ", &level) || !text_take_number(&line, " ", &manager))
		return false;
	if (place >= CHRONICLE_SIZE || date > INT64_MAX || level < LOG_ERR || level > LOG_INFO ||
	    !line)
		return false;
	logged_event_set(&chronicle->places[place],
			 &(struct logged_event){ date, (int)level, manager, line });
	return true;
}

static void format(const void *value, struct buffer *body)
{
	const struct chronicle *chronicle = value;

	for (unsigned place = 0; place < CHRONICLE_SIZE; place++) {
		const struct logged_event *event = &chronicle->places[place];

		if (event->text)
			buffer_printf(body, "%04u %" PRIu64 " %d 0x%016" PRIx64 " %s\n", place,
				      event->date, event->level, event->manager, event->text);
	}
}

const struct state_document events_document = {
	.name = "events",
	.version = 1,
	.create = create,
	.parse_line = parse_line,
	.format = format,
	.destroy = destroy,
	.key_of = span_of_first_field,
	.if_damaged = "unless another manager has it, earlier events are only in the journal",
};

struct chronicle *chronicle_of(const struct state *state)
{
	return state_value(state, &events_document);
}

uint32_t chronicle_next_place(const struct chronicle *chronicle)
{
	const struct logged_event *places = chronicle->places;
	uint32_t oldest = 0;

	for (uint32_t place = 0; place < CHRONICLE_SIZE; place++) {
		if (!places[place].text)
			return place;
		if (places[place].date < places[oldest].date)
			oldest = place;
	}
	return oldest;
}
