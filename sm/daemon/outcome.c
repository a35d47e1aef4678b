#include "sm/daemon/outcome.h"

static const struct sm_peer *find_master(const struct sm *sm)
{
	vec_foreach(peer, &sm->peers)
		if (peer_state(peer) == SM_MASTER)
			return peer;
	return NULL;
}

static enum outcome standby_outcome(const struct sm *sm, struct error *description)
{
	const struct sm_peer *master = find_master(sm);

	if (!master || sm->subnet.local_port == NONE) {
		error_set(description, "standby");
		return OUTCOME_STANDBY;
	}
	error_set(description, "standby: the master is port 0x%016" PRIx64 ", with priority %u",
		  wire_get64(master->info, IB_SMINFO_GUID_F),
		  wire_get(master->info, IB_SMINFO_PRIO_F));
	if (peer_beats(master, sm->config->priority, port_at(&sm->core, own_port(&sm->core))->guid))
		return OUTCOME_OUTRANKED;
	return OUTCOME_STANDBY;
}

enum outcome outcome_of(const struct sm *sm, struct error *description)
{
	if (sm->state == SM_STANDBY) {
		struct error role;
		enum outcome outcome = standby_outcome(sm, &role);

		error_set(description, "%s%s%s", role.text, sm->alarm.count ? "; " : "",
			  sm->alarm.text);
		return outcome;
	}
	if (sm->state == SM_DISCOVERING) {
		error_set(description, "discovering the subnet%s%s", sm->alarm.count ? "; " : "",
			  sm->alarm.text);
		return OUTCOME_PENDING;
	}
	if (sm->state != SM_MASTER) {
		error_set(description, "not active: disabled by the master");
		return OUTCOME_STANDBY;
	}
	if (sm->alarm.text[0]) {
		error_set(description, "master: %s", sm->alarm.text);
		return sm_is_converged(sm) ? OUTCOME_ALARM : OUTCOME_PENDING;
	}
	if (!sm_is_converged(sm)) {
		error_set(description, "master: configuring the subnet");
		return OUTCOME_PENDING;
	}
	error_set(description, "master: the subnet is up");
	return OUTCOME_UP;
}
