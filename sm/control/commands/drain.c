/* "drain", "undrain" and "drains". A change is stored first, and then routed. */
#include <strings.h>

#include "sm/control/commands/commands.h"

enum {
	/* Multicast follows unicast in moments, but an SA that hosts keep busy is never idle. */
	SA_POLLS = 200
};

struct change {
	struct drain drain;
	struct drains wanted;
	struct env *env;
	struct error error;
	bool adding, saved;
	unsigned sa_polls;
	uint64_t version; /* of the drains, that the routes must reach */
	struct sm_stats before;
};

static void release_change(void *state)
{
	drains_free(&((struct change *)state)->wanted);
}

/* Names change, and a standby stores a bare GUID and port: the fabric fills in what it knows. */
static struct drain completed(const struct fabric *fabric, const struct drain *stored)
{
	struct drain drain = *stored;
	const struct place *end = &stored->ends[0];
	uint32_t node = map_get(&fabric->node_by_guid, end->node_guid);

	place_rename(&drain.ends[0], fabric);
	place_rename(&drain.ends[1], fabric);
	if (node == NONE || stored->ends[1].node_guid ||
	    end->number > fabric->nodes.at[node].port_count)
		return drain;

	uint32_t port = fabric_port(fabric, node, end->number);

	drain.ends[0] = place_of(fabric, port);
	drain.ends[1] = place_of(fabric, fabric->ports.at[port].last_peer);
	return drain;
}

static struct label drain_name(const struct call *call, const struct drain *drain)
{
	return (drain->ends[0].number ? names_place : names_place_node)(&call->console->names,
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
	const struct change *change = call->state;
	const struct sm_stats *now = &call->sm->stats;
	bool in_use = change->adding && drain_in_use(&change->drain, call->sm);

	report_drain(call, &change->drain);
	report_bool(&call->report, "drained", change->adding && !in_use);
	if (in_use)
		call_fail(call,
			  "the drain is stored, but %s still carries traffic: some hosts have no "
			  "other way",
			  drain_name(call, &change->drain).text);
	if (!routed) {
		report_say(&call->report,
			   "Stored. It takes effect when this manager is the master.");
		return;
	}
	report_uint(&call->report, "routes_moved", now->routes_moved - change->before.routes_moved);
	if (call->sm->view.plan)
		report_remark(&call->report, "warning", call->sm->view.plan->warning.text);
}

static void await_routes(struct call *call)
{
	struct change *change = call->state;
	const struct console *console = call->console;

	if (call->sm->state != SM_MASTER)
		report_change(call, false);
	else if (console->drain_versions.routed >= change->version &&
		 (sa_is_idle(console->sa) || ++change->sa_polls > SA_POLLS))
		report_change(call, true);
	else if (call->sm->stats.plan_failures > change->before.plan_failures)
		call_fail(call, "the change is stored, but no safe routes were found: %s",
			  call->sm->alarm.text);
	else if (!call_poll(call, await_routes))
		call_fail(call, "the change is stored, but traffic has not moved yet; see "
				"\"ibsmctl events\"");
}

static void save(struct call *call)
{
	struct change *change = call->state;

	change->saved = drains_save(&change->wanted, change->env, &change->error);
}

static void put_in_force(struct call *call)
{
	struct change *change = call->state;
	struct console *console = call->console;

	call_end_turn(call);
	if (!change->saved) {
		call_fail(call, "%s; nothing has changed", change->error.text);
		return;
	}
	drains_free(&console->drains);
	console->drains = change->wanted;
	change->wanted = (struct drains){ 0 };
	change->version = ++console->drain_versions.wanted;
	change->before = call->sm->stats;
	sm_log(call->sm, LOG_NOTICE, "%s %s, as the operator asked",
	       change->adding ? "draining" : "no longer draining",
	       drain_name(call, &change->drain).text);
	if (call->sm->state == SM_MASTER)
		sm_replan(call->sm);
	await_routes(call);
}

/* Copies the drains in force, without 'dropped' and with 'added'; either may be NULL. */
static void compose(struct call *call, const struct drain *dropped, const struct drain *added)
{
	struct change *change = call->state;
	drain_vec list = { 0 };

	vec_foreach(drain, &call->console->drains.list)
		if (drain != dropped)
			vec_push(&list, *drain);
	if (added)
		vec_push(&list, *added);
	drains_set(&change->wanted, list);
}

/* "leaf7 19" and "leaf7 port 19" become one text, as "leaf7:19" is. */
static bool join_operands(struct call *call, struct label *text)
{
	const char *const *words = call->request.operands.at;
	uint32_t count = call->request.operands.count;
	const char *last = words[count - 1];

	*text = count == 1 ? text_label("%s", last) : text_label("%s:%s", words[0], last);
	if (count > 1 &&
	    (last[strspn(last, "0123456789")] || (count == 3 && strcasecmp(words[1], "port") != 0)))
		return call_fail(call,
				 "name a switch, and then a port number if it is for one cable; "
				 "quote a name with spaces");
	return true;
}

/* A standby knows little of the fabric, so it takes a GUID on trust. */
static bool name_by_guid(struct call *call, const char *text, struct drain *drain)
{
	unsigned number = 0;
	int length = target_split_port(text, &number);
	uint64_t *guid = &drain->ends[0].node_guid;

	if (text_parse_guid(text, guid) && *guid)
		return true;
	drain->ends[0].number = number;
	if (text_parse_guid(text_label("%.*s", length, text).text, guid) && *guid && number &&
	    number <= MAX_PORTS)
		return true;
	return call_fail(call,
			 "this manager is not routing the fabric, so name the switch by GUID");
}

static bool name_in_fabric(struct call *call, const char *text, struct drain *drain)
{
	const struct fabric *fabric = call->fabric;
	struct target target;

	if (!call_find(call, text, &target))
		return false;

	const struct node *node = &fabric->nodes.at[target.node];
	uint32_t peer = target.port == NONE ? NONE : fabric->ports.at[target.port].last_peer;
	uint32_t host = target.port == NONE ? fabric_first_host(fabric, target.node) : peer;
	struct label name = names_node(&call->console->names, node);

	drain->ends[0] = place_of(fabric, target.port == NONE ? node->first_port : target.port);
	drain->ends[1] = place_of(fabric, peer);
	if (node->type != NODE_SWITCH)
		return call_fail(call, "refused: %s is not a switch, and has no other way in",
				 name.text);
	if (target.port != NONE && peer == NONE)
		return call_fail(call, "%s has no cable", drain_name(call, drain).text);
	if (host != NONE && !fabric_on_switch(fabric, host))
		return call_fail(
			call, "refused: draining %s would cut off %s%s",
			drain_name(call, drain).text,
			names_node(&call->console->names, fabric_node_of(fabric, host)).text,
			target.port == NONE ? ", and any other host on it" : "");
	return true;
}

static bool strands_no_host(struct call *call)
{
	const struct change *change = call->state;
	uint32_t example, before = drains_stranded(&call->console->drains, call->fabric, &example);
	uint32_t after = drains_stranded(&change->wanted, call->fabric, &example);

	if (after <= before)
		return true;
	return call_fail(
		call, "refused: draining %s would cut off %u host port%s, such as %s",
		drain_name(call, &change->drain).text, after, text_plural(after),
		names_node(&call->console->names, fabric_node_of(call->fabric, example)).text);
}

static struct change *start_change(struct call *call, step_fn *again, struct label *text)
{
	if (!join_operands(call, text) || !call_take_turn(call, TURN_CHANGE, again))
		return NULL;

	struct change *change = call_state(call, sizeof(*change), release_change);

	change->env = call->sm->env;
	return change;
}

void command_drain(struct call *call)
{
	struct label text;
	struct change *change = start_change(call, command_drain, &text);
	bool routing = call->sm->view.fabric;

	if (!change || !(routing ? name_in_fabric : name_by_guid)(call, text.text, &change->drain))
		return;

	const struct drains *drains = &call->console->drains;
	const struct place *end = &change->drain.ends[0];
	const struct drain *earlier = drains_find(drains, end->node_guid, end->number);

	change->adding = true;
	change->drain.date = change->env->ops->date(change->env);
	compose(call, NULL, earlier ? NULL : &change->drain);
	if (change->wanted.list.count > MAX_DRAINS)
		call_fail(call, "there are %d drains already, which is the limit", MAX_DRAINS);
	else if (!routing || strands_no_host(call))
		call_work(call, save, put_in_force);
}

static bool is_called(const struct call *call, const struct place *end, const char *text)
{
	unsigned number = 0;
	struct label node = text_label("%.*s", (int)target_split_port(text, &number), text);
	const char *name = end->number ? node.text : text;
	uint64_t guid;

	return end->node_guid && (!end->number || end->number == number) &&
	       ((text_parse_guid(name, &guid) && guid == end->node_guid) ||
		!strcasecmp(name, names_place_node(&call->console->names, end).text));
}

static bool is_at(const struct place *end, const struct place *place)
{
	return end->node_guid && end->node_guid == place->node_guid && end->number == place->number;
}

/* The switch may have left the fabric, so what was stored with each drain counts too. */
static const struct drain *find_drain(struct call *call, const char *text)
{
	const struct drains *drains = &call->console->drains;
	const struct drain *found = NULL;
	struct place named = { 0 };
	struct target target;
	struct error error;

	if (target_find(&call->console->names, &call->sm->subnet, text, &target, &error)) {
		named = place_of(call->fabric,
				 target.port == NONE
					 ? call->fabric->nodes.at[target.node].first_port
					 : target.port);
		found = drains_find(drains, named.node_guid, named.number);
		if (!found && target.port != NONE) {
			struct place far =
				place_of(call->fabric, call->fabric->ports.at[target.port].peer);

			found = drains_find(drains, far.node_guid, far.number);
		}
	}
	for (uint32_t i = 0; !found && i < drains->list.count; i++) {
		const struct drain *drain = &drains->list.at[i];
		struct drain whole = completed(call->fabric, drain);

		if (is_called(call, &whole.ends[0], text) ||
		    is_called(call, &whole.ends[1], text) || is_at(&whole.ends[1], &named))
			found = drain;
	}
	return found;
}

void command_undrain(struct call *call)
{
	struct label text;
	struct change *change = start_change(call, command_undrain, &text);

	if (!change)
		return;

	const struct drain *drain = find_drain(call, text.text);

	if (!drain) {
		call_fail(call, "%s is not drained; see \"ibsmctl drains\"", text.text);
		return;
	}
	change->drain = completed(call->fabric, drain);
	compose(call, drain, NULL);
	call_work(call, save, put_in_force);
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
	const struct console *console = call->console;

	if (!call->sm->view.fabric)
		return "stored";
	if (console->drain_versions.routed < console->drain_versions.wanted)
		return "moving";
	if (drain_in_use(drain, call->sm))
		return "in-use";
	return has_a_link(call->sm->view.fabric, &drain->ends[0]) ? "drained" : "down";
}

static void report_drains(struct call *call)
{
	const struct drains *drains = &call->console->drains;
	struct report *report = &call->report;

	for (uint32_t end = MIN(call->cursor + ROWS_PER_STEP, drains->list.count);
	     call->cursor < end; call->cursor++) {
		struct drain drain = completed(call->fabric, &drains->list.at[call->cursor]);

		report_row(report);
		report_drain(call, &drain);
		report_text(report, "state", drain_state(call, &drain));
		report_date(report, "since", drain.date);
		report_close(report);
	}
	if (call->cursor < drains->list.count)
		call_next(call, report_drains);
}

void command_drains(struct call *call)
{
	if (!call->console->drains.list.count)
		report_say(&call->report, "Nothing is drained.");
	report_table(&call->report, "drains");
	report_drains(call);
}
