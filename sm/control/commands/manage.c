/* "sweep" and "handover". */
#include "sm/control/commands/commands.h"

#define HANDOVER_TIME (15 * SECOND)

void command_sweep(struct call *call)
{
	if (call->sm->state != SM_MASTER) {
		call_refuse(call, ERROR_NOT_MASTER,
			    "only the master sweeps, and this manager is %s",
			    manager_state_name(call->sm->state));
		return;
	}
	sm_log(call->sm, LOG_INFO, "sweeping, as %s asked", call_who(call));
	sm_sweep(call->sm);
	call_await_convergence(call, NULL);
}

static void await_handover(struct call *call)
{
	const usec_t *deadline = call->state;

	vec_foreach(peer, &call->sm->peers) {
		if (!peer->silent_since && peer_state(peer) == SM_MASTER) {
			report_text(&call->report, "state", manager_state_name(call->sm->state));
			call_report_port(call, "master", peer->port);
			return;
		}
	}
	if (call->sm->state == SM_MASTER || env_now(call->sm->env) >= *deadline ||
	    !call_poll(call, await_handover))
		call_refuse(
			call, ERROR_UNFINISHED,
			"no standby has taken over, and this manager is %s; see \"ibsmctl events\"",
			manager_state_name(call->sm->state));
}

/* A manager is named by its node, though only one of that node's ports runs it. */
static bool find_standby(struct call *call, const char *text, uint64_t *guid)
{
	struct target target;

	if (!call_find(call, text, &target))
		return false;
	vec_foreach(peer, &call->sm->peers) {
		const struct port *port = &call->fabric->ports.at[peer->port];

		if (port->node == target.node &&
		    (target.port == NONE || target.port == peer->port)) {
			*guid = port->guid;
			return true;
		}
	}
	return call_refuse(call, ERROR_NOT_FOUND,
			   "no other manager runs at %.100s; see \"ibsmctl status\"", text);
}

void command_handover(struct call *call)
{
	usec_t *deadline = call_state(call, sizeof(*deadline), NULL);
	uint64_t guid = 0;
	struct error error;

	if (call->request.operands.count &&
	    !find_standby(call, call->request.operands.at[0], &guid))
		return;
	if (!sm_handover(call->sm, guid, &error)) {
		call_pass_on(call, &error);
		return;
	}
	sm_log(call->sm, LOG_INFO, "that handover is as %s asked", call_who(call));
	*deadline = env_now(call->sm->env) + HANDOVER_TIME;
	call_next(call, await_handover);
}
