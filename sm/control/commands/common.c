#include <strings.h>

#include "sm/control/commands/commands.h"

struct target_scope call_scope(const struct call *call)
{
	const struct sm *sm = call->sm;

	return (struct target_scope){ sm->names, &sm->subnet.fabric, sm->assigned.port_by_lid };
}

bool call_find(struct call *call, const char *text, struct target *target)
{
	struct error error;
	struct target_scope scope = call_scope(call);

	return target_find(&scope, text, target, &error) || call_pass_on(call, &error);
}

bool call_recall(const struct call *call, const char *text, struct place *place,
		 struct error *error)
{
	const struct roster *roster = roster_of(call->sm->core.state);
	struct fabric remembered = { 0 };
	struct target_scope scope = { call->sm->names, &remembered, NULL };
	struct target target;

	roster_list_nodes(roster, &remembered);
	vec_foreach(node, &remembered.nodes)
		node->present =
			roster_present_as(roster_find(roster, node->guid), call->fabric) == NONE;

	bool is_found = target_find(&scope, text, &target, error);

	if (is_found)
		*place = target_place(&remembered, target);
	fabric_free(&remembered);
	return is_found;
}

static uint32_t first_linked_port(const struct fabric *fabric, const struct node *node)
{
	node_foreach_port(port, node)
		if (fabric->ports.at[port].peer != NONE)
			return port;
	return node->first_port + MIN(node->port_count, 1);
}

bool call_find_end_port(struct call *call, const char *text, uint32_t *port)
{
	struct target target;

	if (!call_find(call, text, &target))
		return false;
	if (target.port == NONE)
		target.port = first_linked_port(call->fabric, &call->fabric->nodes.at[target.node]);
	*port = fabric_end_port(call->fabric, target.port);
	return true;
}

void call_report_place(struct call *call, const char *key, const struct place *place)
{
	const struct names *names = call->sm->names;
	struct report *report = &call->report;

	if (!place->node_guid) {
		report_text(report, key, NULL);
		return;
	}
	report_group(report, key,
		     (place->number ? names_place : names_place_node)(names, place).text);
	report_text(report, "node", names_place_node(names, place).text);
	report_guid(report, "guid", place->node_guid);
	report_uint(report, "port", place->number);
	report_close(report);
}

void call_report_port(struct call *call, const char *key, uint32_t port)
{
	struct place place = place_of(call->fabric, port);

	call_report_place(call, key, &place);
}

static void report_more_lines(struct call *call)
{
	const char *start = buffer_text(call->document) + call->cursor;
	size_t left = call->document->length - call->cursor;
	size_t length = MIN(left, BYTES_PER_STEP);

	length = MIN(length + strcspn(start + length, "\n") + 1, left);
	report_lines(&call->report, start, length);
	call->cursor += length;
	if (length < left)
		call_next(call, report_more_lines);
}

void call_start_document(struct call *call, const char *format)
{
	report_details(&call->report);
	report_text(&call->report, "format", format);
	report_list(&call->report, "lines", NULL);
}

void call_report_document(struct call *call, const char *format, const struct buffer *text)
{
	call_start_document(call, format);
	call->document = text;
	call->cursor = 0;
	call_next(call, report_more_lines);
}

static void await_convergence(struct call *call)
{
	const struct sm *sm = call->sm;

	if (sm->state != SM_MASTER)
		return;
	/* While others keep changing things, a convergence is over as soon as it has come. */
	if (!sm_is_converged(sm) && call->convergences_before == call->console->convergences) {
		if (!call_poll(call, await_convergence))
			call_refuse(call, ERROR_UNFINISHED,
				    "the manager is still at work on it; see \"ibsmctl events\"");
		return;
	}
	report_uint(&call->report, "writes",
		    mad_engine_counters(sm->engine)->sets - call->sets_before);
	report_uint(&call->report, "lft_writes", sm->stats.lft_writes - call->lft_writes_before);
	report_remark(&call->report, "alarm", sm->alarm.text);
	call_next(call, call->when_converged);
}

static void count_writes_from_now(struct call *call)
{
	call->sets_before = mad_engine_counters(call->sm->engine)->sets;
	call->lft_writes_before = call->sm->stats.lft_writes;
}

void call_await_effect(struct call *call, step_fn *then)
{
	call->when_converged = then;
	call->convergences_before = call->console->convergences;
	call_next(call, await_convergence);
}

void call_await_convergence(struct call *call, step_fn *then)
{
	count_writes_from_now(call);
	call_await_effect(call, then);
}

bool call_needs_plan(struct call *call, step_fn *again)
{
	if (!call_needs_view(call))
		return false;
	if (call->sm->view.plan)
		return true;
	if (sm_is_converged(call->sm) || !call_poll(call, again))
		call_refuse(call, ERROR_BUSY,
			    "the routes are not verified yet; see \"ibsmctl status\"");
	return false;
}

bool call_may_change(struct call *call, step_fn *again)
{
	if (!sm_is_changing(call->sm)) {
		sm_name_author(call->sm, call_who(call));
		return true;
	}
	if (!call_poll(call, again))
		call_refuse(call, ERROR_BUSY, "other changes have kept the daemon busy; try again");
	return false;
}

static void await_change(struct call *call)
{
	if (call->awaits_change)
		call_sleep(call, await_change);
	else if (call->change_failure.text[0])
		call_refuse(call, ERROR_NOT_STORED, "%s; nothing has changed",
			    call->change_failure.text);
	else
		call->when_changed(call);
}

void call_await_change(struct call *call, step_fn *then)
{
	count_writes_from_now(call);
	call->when_changed = then;
	call->awaits_change = sm_is_changing(call->sm);
	call->waiting_since = NEVER;
	await_change(call);
}

const char *manager_state_name(enum sm_state state)
{
	static const char *const names[] = { "not-active", "discovering", "standby", "master" };

	return state < ARRAY_SIZE(names) ? names[state] : "unknown";
}

const char *call_who(const struct call *call)
{
	return call->caller->who.text[0] ? call->caller->who.text : "the operator";
}

bool call_join_operands(struct call *call, struct label *text)
{
	const char *const *words = call->request.operands.at;
	uint32_t count = call->request.operands.count;
	const char *last = words[count - 1];

	*text = count == 1 ? text_label("%s", last) : text_label("%s:%s", words[0], last);
	if (count > 1 &&
	    (last[strspn(last, "0123456789")] || (count == 3 && strcasecmp(words[1], "port") != 0)))
		return call_refuse(call, ERROR_INVALID,
				   "name a switch, and then a port number if it is for one cable; "
				   "quote a name with spaces");
	return true;
}
