/* "drain", "undrain" and "drains". A change is stored first, and then routed. */
#include <strings.h>

#include "sm/control/commands/commands.h"

enum {
	/* Multicast follows unicast in moments, but an SA that hosts keep busy is never idle. */
	SA_POLLS = 200
};

struct drain_call {
	struct drain drain;
	bool adding;
	unsigned sa_polls;
	struct sm_stats before;
};

static struct label drain_name(const struct call *call, const struct drain *drain)
{
	return (drain->ends[0].number ? names_place : names_place_node)(call->sm->names,
									&drain->ends[0]);
}

static void report_drain(struct call *call, const struct drain *drain)
{
	report_text(&call->report, "kind", drain->ends[0].number ? "cable" : "switch");
	call_report_place(call, "at", &drain->ends[0]);
	call_report_place(call, "other_end", &drain->ends[1]);
}

static void report_change(struct call *call, bool routed)
{
	const struct drain_call *change = call->state;
	const struct sm_stats *now = &call->sm->stats;
	bool in_use = change->adding && sm_drain_in_use(call->sm, &change->drain);

	report_drain(call, &change->drain);
	report_bool(&call->report, "drained", change->adding && !in_use);
	if (in_use)
		call_refuse(call, ERROR_UNFINISHED,
			    "the drain is stored, but %s still carries traffic: some hosts have no "
			    "other way",
			    drain_name(call, &change->drain).text);
	if (!routed) {
		report_say(&call->report,
			   "Stored. It takes effect when this manager is the master.");
		return;
	}
	report_uint(&call->report, "routes_moved", now->routes_moved - change->before.routes_moved);
	report_uint(&call->report, "routes_paused",
		    now->routes_paused - change->before.routes_paused);
	if (call->sm->view.plan)
		report_remark(&call->report, "warning", call->sm->view.plan->warning.text);
}

static void await_routes(struct call *call)
{
	struct drain_call *change = call->state;
	const struct console *console = call->console;

	if (call->sm->state != SM_MASTER)
		report_change(call, false);
	else if (sm_drains_are_routed(call->sm) &&
		 (sa_is_idle(console->sa) || ++change->sa_polls > SA_POLLS))
		report_change(call, true);
	else if (call->sm->stats.plan_failures > change->before.plan_failures)
		call_refuse(call, ERROR_UNFINISHED,
			    "the change is stored, but no safe routes were found: %s",
			    call->sm->alarm.text);
	else if (!call_poll(call, await_routes))
		call_refuse(call, ERROR_UNFINISHED,
			    "the change is stored, but traffic has not moved yet; see "
			    "\"ibsmctl events\"");
}

/* A standby knows little of the fabric, so it takes a GUID on trust. */
static bool name_by_guid(struct call *call, const char *text, struct place *end)
{
	unsigned number = 0;
	int length = target_split_port(text, &number);
	uint64_t *guid = &end->node_guid;

	if (text_parse_guid(text, guid) && *guid)
		return true;
	end->number = number;
	if (text_parse_guid(text_label("%.*s", length, text).text, guid) && *guid && number &&
	    number <= MAX_PORTS)
		return true;
	return call_fail(call,
			 "this manager is not routing the fabric, so name the switch by GUID");
}

static bool name_in_fabric(struct call *call, const char *text, struct place *end)
{
	struct target target;

	if (!call_find(call, text, &target))
		return false;
	if (target.port == NONE)
		target.port = call->fabric->nodes.at[target.node].first_port;
	*end = place_of(call->fabric, target.port);
	return true;
}

static void follow_change(struct call *call, const struct drain *drain, bool adding)
{
	struct drain_call *change = call_state(call, sizeof(*change), NULL);

	change->drain = drain_completed(drain, call->fabric);
	change->adding = adding;
	change->before = call->sm->stats;
	call_await_change(call, await_routes);
}

void command_drain(struct call *call)
{
	struct drain drain = { 0 };
	struct place *end = &drain.ends[0];
	struct label text;
	struct error error;

	if (!call_join_operands(call, &text) || !call_may_change(call, command_drain))
		return;

	bool named = call->sm->view.fabric ? name_in_fabric(call, text.text, end)
					   : name_by_guid(call, text.text, end);

	if (!named)
		return;
	if (sm_drain(call->sm, end->node_guid, end->number, &error))
		follow_change(call, &drain, true);
	else
		call_pass_on(call, &error);
}

static bool is_called(const struct call *call, const struct place *end, const char *text)
{
	unsigned number = 0;
	struct label node = text_label("%.*s", (int)target_split_port(text, &number), text);
	const char *name = end->number ? node.text : text;
	uint64_t guid;

	return end->node_guid && (!end->number || end->number == number) &&
	       ((text_parse_guid(name, &guid) && guid == end->node_guid) ||
		!strcasecmp(name, names_place_node(call->sm->names, end).text));
}

static bool is_at(const struct place *end, const struct place *place)
{
	return end->node_guid && end->node_guid == place->node_guid && end->number == place->number;
}

/* The switch may have left the fabric, so what was stored with each drain counts too. */
static const struct drain *find_drain(struct call *call, const struct drains *drains,
				      const char *text)
{
	struct target_scope scope = call_scope(call);
	const struct drain *found = NULL;
	struct place named = { 0 };
	struct target target;
	struct error error;

	if (target_find(&scope, text, &target, &error)) {
		named = target_place(call->fabric, target);
		found = drains_find(drains, named.node_guid, named.number);
		if (!found && target.port != NONE) {
			struct place far =
				place_of(call->fabric, call->fabric->ports.at[target.port].peer);

			found = drains_find(drains, far.node_guid, far.number);
		}
	}
	for (uint32_t i = 0; !found && i < drains_count(drains); i++) {
		const struct drain *drain = drains_at(drains, i);
		struct drain whole = drain_completed(drain, call->fabric);

		if (is_called(call, &whole.ends[0], text) ||
		    is_called(call, &whole.ends[1], text) || is_at(&whole.ends[1], &named))
			found = drain;
	}
	return found;
}

static void repeat_undrain(struct call *call, const char *text)
{
	struct drains *ended = sm_drains_ended_lately(call->sm);
	const struct drain *drain = ended ? find_drain(call, ended, text) : NULL;

	if (drain)
		follow_change(call, drain, false);
	else
		call_refuse(call, ERROR_NOT_FOUND, "%s is not drained; see \"ibsmctl drains\"",
			    text);
	if (ended)
		drains_free(ended);
}

void command_undrain(struct call *call)
{
	struct label text;
	struct error error;

	if (!call_join_operands(call, &text) || !call_may_change(call, command_undrain))
		return;

	const struct drain *drain = find_drain(call, sm_drains(call->sm), text.text);

	if (!drain)
		repeat_undrain(call, text.text);
	else if (sm_undrain(call->sm, drain->ends[0].node_guid, drain->ends[0].number, &error))
		follow_change(call, drain, false);
	else
		call_pass_on(call, &error);
}

static bool has_a_link(const struct fabric *fabric, const struct place *end)
{
	struct port_span ports = drains_ports_of(fabric, end);

	for (uint32_t port = ports.first; port < ports.end; port++)
		if (fabric->ports.at[port].peer != NONE)
			return true;
	return false;
}

static const char *drain_state(const struct call *call, const struct drain *drain)
{
	if (!call->sm->view.fabric)
		return "stored";
	if (!sm_drains_are_routed(call->sm))
		return "moving";
	if (sm_drain_in_use(call->sm, drain))
		return "in-use";
	return has_a_link(call->sm->view.fabric, &drain->ends[0]) ? "drained" : "down";
}

static void report_drains(struct call *call)
{
	const struct drains *drains = sm_drains(call->sm);
	struct report *report = &call->report;

	for (uint32_t end = MIN(call->cursor + ROWS_PER_STEP, drains_count(drains));
	     call->cursor < end; call->cursor++) {
		struct drain drain = drain_completed(drains_at(drains, call->cursor), call->fabric);

		report_row(report);
		report_drain(call, &drain);
		report_text(report, "state", drain_state(call, &drain));
		report_date(report, "since", drain.date);
		report_close(report);
	}
	if (call->cursor < drains_count(drains))
		call_next(call, report_drains);
}

void command_drains(struct call *call)
{
	if (!drains_count(sm_drains(call->sm)))
		report_say(&call->report, "Nothing is drained.");
	report_table(&call->report, "drains");
	report_drains(call);
}
