/* "port reset", "port disable", "port enable" and "port list". */
#include "sm/control/commands/commands.h"

#define PATIENCE (10 * SECOND) /* for a switch to do as it is told */

struct port_call {
	uint32_t port; /* of a switch */
	usec_t deadline;
};

/* The switch port of a host that has been down since before this manager started, or NONE. */
static uint32_t port_of_unseen_host(const struct call *call, const char *text)
{
	const struct roster *roster = roster_of(call->sm->core.state);
	struct place place;
	struct target_scope scope = call_scope(call);
	struct target known;
	struct error ignored;

	if (target_find(&scope, text, &known, &ignored) ||
	    !call_recall(call, text, &place, &ignored) ||
	    map_get(&call->fabric->node_by_guid, place.node_guid) != NONE)
		return NONE;

	const struct roster_node *host = roster_find(roster, place.node_guid);
	unsigned number = host->ports.count == 2 ? 1 : place.number;

	if (host->type == NODE_SWITCH || !number || !roster_far_end(roster, host, number))
		return NONE;
	return fabric_find_port(call->fabric, host->ports.at[number].far_guid,
				host->ports.at[number].far_number);
}

/* An adapter with one port may be named without it. */
static bool find_known_port(struct call *call, const char *text, uint32_t *port)
{
	struct target target;

	if (!call_find(call, text, &target))
		return false;

	const struct node *node = &call->fabric->nodes.at[target.node];

	if (target.port == NONE && node->port_count == 1)
		target.port = node->first_port + 1;
	if (target.port == NONE || !call->fabric->ports.at[target.port].number)
		return call_refuse(call, ERROR_INVALID, "give the number of a port too");
	*port = sm_controlling_port(call->sm, target.port);
	return true;
}

static bool find_port(struct call *call, uint32_t *port)
{
	struct label text;

	if (!call_needs_view(call) || !call_join_operands(call, &text))
		return false;
	*port = port_of_unseen_host(call, text.text);
	if (*port == NONE && !find_known_port(call, text.text, port))
		return false;
	if (*port == NONE || !fabric_node_of(call->fabric, *port)->present)
		return call_refuse(call, ERROR_NOT_FOUND, "%s is on no switch that can be reached",
				   text.text);
	return true;
}

static bool begin(struct call *call, step_fn *again, bool breaks_link)
{
	uint32_t port = NONE;
	struct error error;

	if (!call_may_change(call, again) || !find_port(call, &port))
		return false;
	if (breaks_link && !sm_may_break_link(call->sm, port, &error))
		return call_pass_on(call, &error);
	*(struct port_call *)call_state(call, sizeof(struct port_call), NULL) =
		(struct port_call){ port, env_now(call->sm->env) + PATIENCE };
	call_report_port(call, "port", port);
	return true;
}

static void await_training(struct call *call)
{
	const struct port_call *state = call->state;
	enum training training = sm_training_of(call->sm, state->port);

	if (training == TRAINING_BEGUN)
		call_await_convergence(call, NULL);
	else if (training == TRAINING_REFUSED || !call_poll(call, await_training))
		call_refuse(call, ERROR_UNFINISHED,
			    "the switch has not trained that port; try again");
}

static void train(struct call *call)
{
	const struct port_call *state = call->state;

	sm_train_port(call->sm, state->port);
	await_training(call);
}

void command_port_reset(struct call *call)
{
	if (!begin(call, command_port_reset, true))
		return;

	uint32_t port = ((struct port_call *)call->state)->port;

	if (disabled_has(sm_disabled_ports(call->sm), disabled_port_at(call->fabric, port))) {
		call_refuse(call, ERROR_CONFLICT, "that port is disabled; use \"port enable\"");
		return;
	}
	sm_log(call->sm, LOG_NOTICE, "resetting %s, as %s asked",
	       fabric_port_name(call->fabric, port).text, call_who(call));
	train(call);
}

static void await_disabling(struct call *call)
{
	const struct port_call *state = call->state;

	if (sm_port_is_disabled(call->sm, state->port))
		call_await_effect(call, NULL);
	else if (env_now(call->sm->env) >= state->deadline || !call_poll(call, await_disabling))
		call_refuse(call, ERROR_UNFINISHED,
			    "the change is stored, but the switch has not disabled that port");
}

static void train_if_disabled(struct call *call)
{
	const struct port_call *state = call->state;

	if (sm_port_is_disabled(call->sm, state->port))
		train(call);
}

static void change_list(struct call *call, bool is_disabled, step_fn *then)
{
	const struct port_call *state = call->state;
	struct error error;

	if (sm_list_disabled(call->sm, disabled_port_at(call->fabric, state->port), is_disabled,
			     &error))
		call_await_change(call, then);
	else
		call_pass_on(call, &error);
}

void command_port_disable(struct call *call)
{
	if (begin(call, command_port_disable, true))
		change_list(call, true, await_disabling);
}

void command_port_enable(struct call *call)
{
	if (begin(call, command_port_enable, false))
		change_list(call, false, train_if_disabled);
}

static void report_last_cabled_to(struct call *call, struct disabled_port port)
{
	struct place place =
		roster_far_place(roster_of(call->sm->core.state), port.node_guid, port.number);

	call_report_place(call, "cabled_to", &place);
}

static void list_more(struct call *call)
{
	const struct disabled *disabled = sm_disabled_ports(call->sm);

	for (uint32_t end = MIN(call->cursor + ROWS_PER_STEP, disabled->ports.count);
	     call->cursor < end; call->cursor++) {
		struct disabled_port listed = disabled->ports.at[call->cursor];
		uint32_t port = sm_find_disabled_port(call->sm, listed);
		struct place place = { .node_guid = listed.node_guid, .number = listed.number };

		if (port != NONE)
			place = place_of(call->fabric, port);
		report_row(&call->report);
		call_report_place(call, "port", &place);
		report_last_cabled_to(call, listed);
		report_close(&call->report);
	}
	if (call->cursor < disabled->ports.count)
		call_next(call, list_more);
}

void command_port_list(struct call *call)
{
	if (!sm_disabled_ports(call->sm)->ports.count)
		report_say(&call->report, "No port is kept disabled.");
	report_table(&call->report, "disabled");
	list_more(call);
}
