#include "sm/disabling.h"

#include "sm/changes.h"
#include "sm/discovery/port_reader.h"
#include "sm/program/port_info.h"
#include "sm/subnet/directed.h"
#include "sm/subnet/reminders.h"
#include "sm/subnet/role.h"
#include "sm/subnet/sender.h"

enum physical_state {
	PHYSICAL_POLLING = 2,
	PHYSICAL_DISABLED,
};

enum {
	ATTEMPTS = 3
};

#define REST SECOND /* before a port that stays up is told again */

struct disabling {
	struct sm *sm;
	struct mad_client client;
	struct reminders rests;
	struct map trainings; /* enum training, by port */
};

bool sm_port_is_disabled(const struct sm *sm, uint32_t port)
{
	return port_field(&sm->core, port, IB_PORT_PHYS_STATE_F) == PHYSICAL_DISABLED;
}

static void send_state(struct disabling *disabling, uint32_t port, enum physical_state state)
{
	const struct core *core = &disabling->sm->core;
	struct mad_request request =
		port_info_set_request(core, port, core->subnet->ports.at[port].info);

	wire_set(request.data, IB_PORT_PHYS_STATE_F, state);
	request.priority = PRIORITY_REPAIR;
	request.attempts = ATTEMPTS;
	sender_submit(core->sender, &disabling->client, &request);
}

static void replied(struct mad_client *client, const struct mad_request *request,
		    const struct mad_reply *reply)
{
	struct disabling *disabling = container_of(client, struct disabling, client);
	struct sm *sm = disabling->sm;

	if (wire_get(request->data, IB_PORT_PHYS_STATE_F) == PHYSICAL_POLLING)
		map_put(&disabling->trainings, request->port,
			reply->outcome == MAD_OK ? TRAINING_BEGUN : TRAINING_REFUSED);
	if (can_reach(&sm->core, request->port))
		reader_read(sm->parts->discovery->reader, request->port, PROMPTLY);
}

void disabling_note_port(struct disabling *disabling, uint32_t port)
{
	const struct core *core = &disabling->sm->core;

	if (!disabled_has(disabled_of(core->state), disabled_port_at(live_fabric(core), port)) ||
	    !role_may_write(core->role) || map_get(&disabling->rests.by_port, port) != NONE)
		return;
	if (!can_reach(core, port) || !subnet_knows_port(core->subnet, port) ||
	    sm_port_is_disabled(disabling->sm, port) || peer_of(core, port) == own_port(core))
		return;
	send_state(disabling, port, PHYSICAL_DISABLED);
	reminders_set(&disabling->rests, port, core_now(core) + REST);
}

static void rested(struct reminders *rests, uint32_t port)
{
	disabling_note_port(container_of(rests, struct disabling, rests), port);
}

uint32_t sm_find_disabled_port(const struct sm *sm, struct disabled_port listed)
{
	return fabric_find_port(&sm->subnet.fabric, listed.node_guid, listed.number);
}

void disabling_review(struct disabling *disabling)
{
	vec_foreach(listed, &sm_disabled_ports(disabling->sm)->ports) {
		uint32_t port = sm_find_disabled_port(disabling->sm, *listed);

		if (port != NONE)
			disabling_note_port(disabling, port);
	}
}

const struct disabled *sm_disabled_ports(const struct sm *sm)
{
	return disabled_of(sm->core.state);
}

uint32_t sm_controlling_port(const struct sm *sm, uint32_t port)
{
	const struct core *core = &sm->core;
	uint32_t far =
		peer_of(core, port) != NONE ? peer_of(core, port) : port_at(core, port)->last_peer;

	if (far == NONE || !on_switch(core, far))
		return on_switch(core, port) ? port : NONE;
	if (!on_switch(core, port) ||
	    disabled_has(sm_disabled_ports(sm), disabled_port_at(live_fabric(core), far)))
		return far;
	return directed_last_hop(core->directed, port) == far ? far : port;
}

bool sm_may_break_link(const struct sm *sm, uint32_t port, struct error *error)
{
	const struct core *core = &sm->core;

	if (peer_of(core, port) == own_port(core))
		return error_as(error, ERROR_CONFLICT,
				"that is this manager's own link; hand over to a standby first");
	if (is_trunk(core, port) && sm_link_in_use(sm, port))
		return error_as(error, ERROR_CONFLICT,
				"%s carries routes; run \"ibsmctl drain\" on it first",
				port_name(core, port).text);
	return true;
}

bool sm_list_disabled(struct sm *sm, struct disabled_port port, bool is_disabled,
		      struct error *error)
{
	const struct disabled *disabled = sm_disabled_ports(sm);
	uint32_t known = sm_find_disabled_port(sm, port);
	struct change change = { 0 };

	if (!changes_may_store(sm->parts->changes, &disabled_document, error))
		return false;
	if (is_disabled && disabled->ports.count == MAX_DISABLED)
		return error_as(error, ERROR_NO_ROOM, "%d ports are disabled already",
				MAX_DISABLED);
	error_set(&change.note, "%s port %u of %s (0x%016" PRIx64 ")",
		  is_disabled ? "disabling" : "enabling", port.number,
		  known == NONE ? "a switch"
				: node_name(&sm->core, port_at(&sm->core, known)->node).text,
		  port.node_guid);
	changes_propose(sm->parts->changes, change, &disabled_document,
			disabled_edit(disabled, port, is_disabled),
			is_disabled ? disabled_line(port).text : NULL);
	return true;
}

void sm_train_port(struct sm *sm, uint32_t port)
{
	map_put(&sm->parts->disabling->trainings, port, TRAINING_ASKED);
	send_state(sm->parts->disabling, port, PHYSICAL_POLLING);
}

enum training sm_training_of(const struct sm *sm, uint32_t port)
{
	uint32_t training = map_get(&sm->parts->disabling->trainings, port);

	return training == NONE ? TRAINING_REFUSED : training;
}

struct disabling *disabling_create(struct sm *sm)
{
	struct disabling *disabling = xmalloc(sizeof(*disabling));

	*disabling = (struct disabling){ .sm = sm, .client.done = replied };
	reminders_init(&disabling->rests, sm->env, rested);
	return disabling;
}

void disabling_destroy(struct disabling *disabling)
{
	sender_cancel(disabling->sm->core.sender, &disabling->client);
	reminders_clear(&disabling->rests);
	map_free(&disabling->trainings);
	free(disabling);
}
