/* What the manager remembers of the fabric's health, and how an operator ends that. */
#include "sm/changes.h"
#include "sm/flaps.h"
#include "sm/state/chronicle.h"

usec_t sm_held_until(const struct sm *sm, uint32_t port)
{
	return flaps_held_until(sm->parts->flaps, port);
}

bool sm_is_held_for_errors(const struct sm *sm, uint32_t port)
{
	return flaps_is_held_for_errors(sm->parts->flaps, port);
}

void sm_hold_for_errors(struct sm *sm, uint32_t port, usec_t time)
{
	flaps_hold_for_errors(sm->parts->flaps, port, time);
}

void sm_release_hold(struct sm *sm, uint32_t port)
{
	flaps_release(sm->parts->flaps, port);
}

bool sm_may_remember(const struct sm *sm)
{
	return sm->state == SM_MASTER && !changes_is_proposing(sm->parts->changes);
}

void sm_remember_roster(struct sm *sm)
{
	state_record(sm->core.state, &roster_document, roster_of(sm->core.state));
}

void sm_remember_errors(struct sm *sm, struct error_log *log)
{
	state_record(sm->core.state, &errors_document, log);
}

void sm_remember_events(struct sm *sm)
{
	state_record(sm->core.state, &events_document, chronicle_of(sm->core.state));
}

/* Its hosts cannot be seen to be there, so they go with it. */
static void retire_with_hosts(struct roster *roster, struct roster_node *node,
			      const struct fabric *fabric)
{
	for (unsigned number = 1; number < node->ports.count; number++) {
		struct roster_node *far = roster_far_end(roster, node, number);

		if (far && far->type != NODE_SWITCH && roster_present_as(far, fabric) == NONE)
			roster_retire_node(roster, far);
	}
	roster_retire_node(roster, node);
}

bool sm_forget(struct sm *sm, uint64_t node_guid, unsigned number, struct error *error)
{
	const struct fabric *fabric = &sm->subnet.fabric;
	struct roster_node *node = roster_find(roster_of(sm->core.state), node_guid);
	struct change change = { 0 };

	if (!changes_may_store(sm->parts->changes, &roster_document, error))
		return false;
	if (!node || number >= node->ports.count)
		return error_as(error, ERROR_NOT_FOUND, "there is no such port to forget");

	struct place place = roster_place(node, number);
	struct label name = (number ? names_place : names_place_node)(sm->names, &place);

	if (number ? !roster_port_is_down(node, number, fabric)
		   : roster_present_as(node, fabric) != NONE)
		return error_as(error, ERROR_CONFLICT, "%s is not missing; see \"ibsmctl health\"",
				name.text);

	struct roster *roster = roster_copy(roster_of(sm->core.state));

	if (number)
		roster_retire_cable(roster, roster_find(roster, node_guid), number);
	else
		retire_with_hosts(roster, roster_find(roster, node_guid), fabric);
	error_set(&change.note, "forgetting %s", name.text);
	changes_propose(sm->parts->changes, change, &roster_document, roster, NULL);
	return true;
}

bool sm_forget_all_missing(struct sm *sm, struct error *error)
{
	const struct fabric *fabric = &sm->subnet.fabric;
	struct change change = { 0 };

	if (!changes_may_store(sm->parts->changes, &roster_document, error))
		return false;

	struct roster *roster = roster_copy(roster_of(sm->core.state));

	vec_foreach(node, &roster->nodes) {
		for (unsigned number = 1; number < node->ports.count; number++)
			if (roster_port_is_down(node, number, fabric))
				roster_retire_cable(roster, node, number);
		if (node->guid && roster_present_as(node, fabric) == NONE)
			roster_retire_node(roster, node);
	}
	error_set(&change.note, "forgetting all that is missing");
	changes_propose(sm->parts->changes, change, &roster_document, roster, NULL);
	return true;
}

bool sm_clear_errors(struct sm *sm, const index_vec *ports, struct error *error)
{
	struct change change = { 0 };

	if (!changes_may_store(sm->parts->changes, &errors_document, error))
		return false;
	if (!ports->count)
		return error_as(error, ERROR_NOT_FOUND, "there is no cable there");
	vec_foreach(port, ports)
		sm_release_hold(sm, *port);
	error_set(&change.note, "clearing the findings at %s%s",
		  port_name(&sm->core, ports->at[0]).text,
		  ports->count > 2 ? ", and the other ports of that node" : "");
	changes_propose(sm->parts->changes, change, &errors_document,
			error_log_prune(error_log_of(sm->core.state), env_date(sm->env),
					&sm->subnet.fabric, ports),
			NULL);
	return true;
}
