/* "events": what has been logged, by date and by node. */
#include <time.h>

#include "fabric/hosts.h"
#include "sm/control/commands/commands.h"
#include "util/hostlist.h"

enum {
	DEFAULT_EVENTS = 50
};

struct history {
	usec_t since;
	label_vec names;       /* of which a line must have one, if there are any */
	VEC(uint64_t) numbers; /* of the events that had come when the call began, by date */
	uint64_t next;	       /* the first that came later */
};

static void release_history(void *state)
{
	struct history *history = state;

	vec_free(&history->names);
	vec_free(&history->numbers);
}

static bool has_word(const char *text, const char *word)
{
	for (const char *at = text; (at = strstr(at, word)); at++)
		if ((at == text || !host_character_is_plain(at[-1])) &&
		    !host_character_is_plain(at[strlen(word)]))
			return true;
	return false;
}

static bool is_wanted(const struct history *history, const struct logged_event *event)
{
	bool is_named = !history->names.count;

	vec_foreach(name, &history->names)
		is_named |= has_word(event->text, name->text);
	return is_named && event->date >= history->since;
}

static void report_event(struct call *call, uint64_t number)
{
	const struct logged_event *event = events_at(&call->console->events, number);
	struct report *report = &call->report;

	if (!report->is_json) {
		struct label other = text_label("  [manager 0x%016" PRIx64 "]", event->manager);

		report_say(report, "%s  %-7s  %s%s", report_local_time(event->date).text,
			   log_level_name(event->level), event->text,
			   event->manager == call->sm->transport->port_guid ? "" : other.text);
		return;
	}
	report_row(report);
	report_uint(report, "number", number);
	report_date(report, "time", event->date);
	report_text(report, "level", log_level_name(event->level));
	report_text(report, "message", event->text);
	report_guid(report, "manager", event->manager);
	report_close(report);
}

static void report_later_events(struct call *call)
{
	const struct events *events = &call->console->events;
	struct history *history = call->state;

	if (history->next < events_oldest(events)) {
		report_say(&call->report, "(%" PRIu64 " events were overwritten unread)",
			   events_oldest(events) - history->next);
		history->next = events_oldest(events);
	}
	for (unsigned rows = 0; rows < ROWS_PER_STEP && history->next < events->count;
	     rows++, history->next++)
		if (is_wanted(history, events_at(events, history->next)))
			report_event(call, history->next);
	if (history->next < events->count)
		call_next(call, report_later_events);
	else
		call_sleep(call, report_later_events);
}

static void report_past_events(struct call *call)
{
	const struct history *history = call->state;

	for (uint32_t end = MIN(call->cursor + ROWS_PER_STEP, history->numbers.count);
	     call->cursor < end; call->cursor++)
		if (history->numbers.at[call->cursor] >= events_oldest(&call->console->events))
			report_event(call, history->numbers.at[call->cursor]);
	if (call->cursor < history->numbers.count)
		call_next(call, report_past_events);
	else if (request_option(&call->request, "--follow"))
		report_later_events(call);
}

static int compare_by_date(const void *first, const void *second, void *events)
{
	uint64_t a = *(const uint64_t *)first, b = *(const uint64_t *)second;
	int order = COMPARE(events_at(events, a)->date, events_at(events, b)->date);

	return order ? order : COMPARE(a, b);
}

static void choose_events(struct call *call, uint64_t most)
{
	struct events *events = &call->console->events;
	struct history *history = call->state;

	for (history->next = events_oldest(events); history->next < events->count; history->next++)
		if (is_wanted(history, events_at(events, history->next)))
			vec_push(&history->numbers, history->next);
	if (history->numbers.count)
		qsort_r(history->numbers.at, history->numbers.count, sizeof(uint64_t),
			compare_by_date, events);
	call->cursor = history->numbers.count - MIN(most, history->numbers.count);
}

static bool parse_since(struct call *call, const char *text, usec_t *since)
{
	static const char *const formats[] = { "%F %T", "%FT%T", "%F %R", "%FT%R", "%F" };
	struct env *env = call->sm->env;
	usec_t age;

	if (text_parse_duration(text, &age)) {
		*since = MAX(env_date(env), age) - age;
		return true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		struct tm parts = { .tm_isdst = -1 };
		const char *rest = strptime(text, formats[i], &parts);

		if (rest && !*rest) {
			time_t seconds = mktime(&parts);

			*since = MAX(seconds, 0) * SECOND;
			return true;
		}
	}
	return call_refuse(
		call, ERROR_INVALID,
		"--since takes a time such as 2h, or a date such as \"2025-03-01 14:00\"");
}

static bool add_names(struct call *call, const struct fabric *fabric, const char *text,
		      struct error *error)
{
	struct target_scope scope = { call->sm->names, fabric,
				      fabric == call->fabric ? call->sm->assigned.port_by_lid
							     : NULL };
	struct history *history = call->state;
	index_vec nodes = { 0 };
	uint32_t port;
	bool is_found = target_find_all(&scope, text, &nodes, &port, error);

	for (uint32_t i = 0; is_found && i < nodes.count; i++) {
		const struct node *node = &fabric->nodes.at[nodes.at[i]];
		struct label names[] = { fabric_node_name(fabric, nodes.at[i]),
					 names_node(scope.names, node) };

		for (size_t j = 0; j < ARRAY_SIZE(names); j++)
			vec_push(&history->names,
				 port == NONE ? names[j]
					      : text_label("%s port %u", names[j].text,
							   fabric->ports.at[port].number));
		if (port == NONE)
			vec_push(&history->names, text_label("0x%016" PRIx64, node->guid));
	}
	vec_free(&nodes);
	return is_found;
}

/* Falls back on the roster: a standby has no fabric, and a master's lacks what left earlier. */
static bool choose_names(struct call *call, const char *text)
{
	struct fabric remembered = { 0 };
	struct error error;

	if (add_names(call, call->fabric, text, &error))
		return true;
	roster_list_nodes(roster_of(call->sm->core.state), &remembered);

	bool is_found = add_names(call, &remembered, text, &error);

	fabric_free(&remembered);
	return is_found || call_pass_on(call, &error);
}

void command_events(struct call *call)
{
	const struct request *request = &call->request;
	struct history *history = call_state(call, sizeof(*history), release_history);
	const char *since = request_option(request, "--since");

	if ((since && !parse_since(call, since, &history->since)) ||
	    (request->operands.count && !choose_names(call, request->operands.at[0])))
		return;
	choose_events(call,
		      request_number(request, "--last", since ? CHRONICLE_SIZE : DEFAULT_EVENTS));
	if (request_option(request, "--follow"))
		report_rows_alone(&call->report);
	else
		report_table(&call->report, "events");
	report_past_events(call);
}
