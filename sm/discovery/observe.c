#include "sm/discovery/observe.h"

#include "sm/discovery/descriptions.h"
#include "sm/discovery/fdr10.h"
#include "sm/discovery/gets.h"
#include "sm/discovery/links.h"
#include "sm/discovery/port_faults.h"
#include "sm/discovery/port_reader.h"
#include "sm/discovery/probes.h"
#include "sm/discovery/switches.h"
#include "sm/subnet/agenda.h"
#include "sm/subnet/mkeys.h"
#include "sm/subnet/refusals.h"

struct observations {
	const struct core *core;
	struct discovery *discovery;
	struct subnet *subnet;
};

struct observations *observations_create(struct discovery *discovery, struct subnet *subnet)
{
	struct observations *observations = xmalloc(sizeof(*observations));

	*observations = (struct observations){ discovery->core, discovery, subnet };
	return observations;
}

void observations_destroy(struct observations *observations)
{
	free(observations);
}

static void mark_outdated(struct observations *observations, uint32_t port)
{
	struct port_state *state = &observations->subnet->ports.at[port];

	if (state->knowledge == PORT_FRESH)
		state->knowledge = PORT_OUTDATED;
}

void observe_void(struct observations *observations, uint32_t port)
{
	const struct core *core = observations->core;
	struct discovery *discovery = observations->discovery;

	observations->subnet->ports.at[port].epoch++;
	mark_outdated(observations, port);
	fdr10_void(discovery->fdr10, port);
	mkeys_forget(core->mkeys, port);
	refusals_void_link(core->refusals, port);
	discovery->events->port_voided(discovery->context, port);
}

static void store_lid(struct observations *observations, uint32_t port, const uint8_t *info)
{
	struct port *shown = &observations->subnet->fabric.ports.at[port];
	uint32_t lid = wire_get(info, IB_PORT_LID_F);

	shown->lid = is_unicast_lid(lid) ? lid : 0;
	shown->lmc = shown->lid ? wire_get(info, IB_PORT_LMC_F) : 0;
}

static void store(struct observations *observations, uint32_t port, const uint8_t *info)
{
	const struct core *core = observations->core;
	struct port_state *state = &observations->subnet->ports.at[port];
	const struct node_state *node = &core->subnet->nodes.at[port_at(core, port)->node];

	memcpy(state->info, info, sizeof(state->info));
	wire_set64(state->info, IB_PORT_MKEY_F, 0);
	wire_set(state->info, IB_PORT_CLIENT_REREG_F, 0);
	if (is_end_port(core, port))
		store_lid(observations, port, info);

	/* A snapshot leaves out such a port, or its whole switch, until it has been read. */
	bool was_awaited = is_attached(core, port) || node->knowledge != SWITCH_SURVEYED;

	if (state->knowledge != PORT_FRESH && was_awaited)
		agenda_request_round(core->agenda);
	state->knowledge = PORT_FRESH;
}

static void clear_fault_unless_locked(struct observations *observations, uint32_t port)
{
	if (mkeys_knowledge(observations->core->mkeys, port) != MKEY_LOCKED)
		faults_clear(observations->discovery->faults, port);
}

/* Brings the fabric up to date, once both ends of a link are known. */
static void agree_link(struct observations *observations, uint32_t port)
{
	const struct core *core = observations->core;
	const struct config *config = core->config;
	uint32_t peer = peer_of(core, port);

	if (peer != NONE && !is_fresh(core, peer))
		return;
	if (subnet_agree_link(observations->subnet, port, config->max_mtu, config->max_vls))
		agenda_request_round(core->agenda);
	clear_fault_unless_locked(observations, port);
	if (peer == NONE)
		return;
	clear_fault_unless_locked(observations, peer);
	faults_check_link(observations->discovery->faults, port);
}

void observe_new_limits(struct observations *observations)
{
	const struct core *core = observations->core;

	for (uint32_t port = 0; port < port_count(core); port++)
		if (is_attached(core, port) && is_fresh(core, port))
			subnet_agree_link(observations->subnet, port, core->config->max_mtu,
					  core->config->max_vls);
}

void observe_from_peer(struct observations *observations, uint32_t port)
{
	const struct core *core = observations->core;
	uint32_t peer = peer_of(core, port);

	store(observations, port, core->subnet->ports.at[peer].info);
	observations->subnet->fabric.ports.at[port].rate = port_at(core, peer)->rate;
	agree_link(observations, port);
}

void observe_far_end(struct observations *observations, uint32_t port)
{
	const struct core *core = observations->core;
	struct discovery *discovery = observations->discovery;

	if (!is_fresh(core, port)) {
		/* A switch's ports are being read already. */
		if (!on_switch(core, port))
			reader_read(discovery->reader, port, PROMPTLY);
		return;
	}
	if (link_state_of(core, port) != LINK_DOWN) {
		agree_link(observations, port);
		return;
	}
	/* It has come up since we read it, so its switch has more to tell. */
	mark_outdated(observations, port);
	reader_read(discovery->reader, port, PROMPTLY);
	if (on_switch(core, port))
		switches_refresh(discovery->switches, port_at(core, port)->node);
}

static bool faces_switch(const struct core *core, uint32_t port)
{
	return peer_of(core, port) != NONE && on_switch(core, peer_of(core, port));
}

static void update_rate(struct observations *observations, uint32_t port)
{
	const struct core *core = observations->core;
	struct port *ports = observations->subnet->fabric.ports.at;
	uint32_t peer = ports[port].peer;

	/* Without its switch's capabilities, a port's extended speeds cannot be made out. */
	if (is_trunk(core, port) && ports[port].rate.speed &&
	    !subnet_knows_port(core->subnet, end_port_of(core, port)))
		return;
	/* Both ends report the link. A switch is believed, so that they cannot take turns. */
	if (faces_switch(core, port) && !on_switch(core, port))
		return;

	struct link_rate rate = subnet_active_rate(core->subnet, port);

	if (peer != NONE && memcmp(&rate, &ports[port].rate, sizeof(rate)) != 0) {
		ports[peer].rate = rate;
		agenda_request_round(core->agenda);
	}
	ports[port].rate = rate;
}

static void note_rate(struct observations *observations, const struct mad_request *request)
{
	const struct core *core = observations->core;
	uint32_t port = request->port;

	/* The first read of a port cannot ask for extended speeds, not knowing that it has them. */
	if (request->modifier == subnet_port_info_modifier(core->subnet, port))
		update_rate(observations, port);
	else if (!faces_switch(core, port))
		reader_read(observations->discovery->reader, port, PROMPTLY);
	fdr10_note_port(observations->discovery->fdr10, request);
}

void observe_fdr10(struct observations *observations, uint32_t port)
{
	struct discovery *discovery = observations->discovery;

	update_rate(observations, port);
	if (fdr10_if_off(discovery->fdr10, port))
		discovery->events->fdr10_is_off(discovery->context, port);
}

static void look_beyond(struct observations *observations, uint32_t port, enum urgency urgency)
{
	struct discovery *discovery = observations->discovery;

	if (link_state_of(observations->core, port) == LINK_DOWN)
		faults_clear(discovery->faults, port);
	else if (faults_in_quarantine(discovery->faults, port))
		faults_count(discovery->faults, port);
	else if (faults_kind(discovery->faults, port) == FAULT_NONE)
		probes_send(discovery->probes, port, PROMPTLY);
	else
		probes_send(discovery->probes, port, urgency);
}

/* A link that is Down, or back in Init, may now lead somewhere else. */
static bool link_has_broken(const struct core *core, uint32_t port, const uint8_t *info)
{
	uint32_t state = wire_get(info, IB_PORT_STATE_F);

	if (peer_of(core, port) == NONE)
		return false;
	if (state == LINK_DOWN)
		return true;
	return state == LINK_INIT && is_fresh(core, port) && link_state_of(core, port) > LINK_INIT;
}

static bool has_lost_its_lid(const struct core *core, uint32_t port, const uint8_t *info)
{
	uint16_t lid = assignment_of(core, port)->lid;

	return lid && port_field(core, port, IB_PORT_LID_F) == lid &&
	       wire_get(info, IB_PORT_LID_F) != lid;
}

static void note_new_manager(struct observations *observations, uint32_t port, uint32_t sm_lid)
{
	const struct core *core = observations->core;
	struct discovery *discovery = observations->discovery;
	bool is_foreign =
		is_unicast_lid(sm_lid) && sm_lid != assignment_of(core, own_port(core))->lid;

	discovery->events->manager_named(discovery->context,
					 assigned_port_by_lid(core->assigned, sm_lid));

	/* A host could make this up. A switch shows that another has been master meanwhile. */
	if (is_foreign && is_port0(core, port))
		discovery->events->misled(discovery->context,
					  "another manager has configured a switch");

	/*
	 * A port sends no trap until it has a manager's LID, and a booting host takes its name at
	 * just that time. At a cold start every port is in that case, and the audit catches the
	 * few.
	 */
	if (!port_field(core, port, IB_PORT_SMLID_F) && agenda_has_settled(core->agenda))
		descriptions_read(discovery->descriptions, port, AT_LEISURE);
}

/* Notices what a new reading of an end port says has happened behind our back. */
static void compare_end_port(struct observations *observations, uint32_t port, const uint8_t *info)
{
	const struct core *core = observations->core;
	uint32_t sm_lid = wire_get(info, IB_PORT_SMLID_F);

	if (!is_fresh(core, port))
		return;
	if (is_port0(core, port) && has_lost_its_lid(core, port, info))
		switches_note_reboot(observations->discovery->switches, port_at(core, port)->node);
	if (sm_lid != port_field(core, port, IB_PORT_SMLID_F))
		note_new_manager(observations, port, sm_lid);
}

static void note_locked(struct observations *observations, uint32_t port, const uint8_t *info)
{
	struct discovery *discovery = observations->discovery;
	uint32_t lease = wire_get(info, IB_PORT_MKEY_LEASE_F);
	struct label cure = text_label("add it to m_key_file, or reset the device");

	discovery->events->port_locked(discovery->context, port, info);
	if (!faults_count(discovery->faults, port))
		return;
	if (lease)
		cure = text_label("waiting for its lease of %u s to expire", lease);
	faults_report(discovery->faults, port, FAULT_LOCKED,
		      "%s has an M_Key that we do not know; %s",
		      port_name(observations->core, port).text, cure.text);
}

/* False if the port must be read again, with another key. */
static bool note_key(struct observations *observations, uint32_t port, const uint8_t *info)
{
	const struct core *core = observations->core;
	bool was_locked = mkeys_knowledge(core->mkeys, port) == MKEY_LOCKED;
	enum mkey_knowledge knowledge = mkeys_observe(core->mkeys, port, info);

	if (knowledge == MKEY_LOCKED) {
		if (!was_locked)
			agenda_abandon_round(core->agenda);
		note_locked(observations, port, info);
	} else if (knowledge == MKEY_KNOWN && was_locked) {
		/* Its change bit could not be cleared meanwhile. */
		if (is_port0(core, port))
			switches_scan(observations->discovery->switches, port_at(core, port)->node);
		agenda_request_round(core->agenda);
	}
	return knowledge != MKEY_GUESSING;
}

void observe_port(struct observations *observations, const struct mad_request *request,
		  const uint8_t *info)
{
	const struct core *core = observations->core;
	struct discovery *discovery = observations->discovery;
	uint32_t port = request->port;

	observations->subnet->nodes.at[port_at(core, port)->node].answered_at = core_now(core);
	refusal_end(core->refusals, port, REFUSES_PORT_READ);
	if (link_has_broken(core, port, info)) {
		store(observations, port, info);
		links_note_loss(discovery->links, port);
		return;
	}
	if (is_end_port(core, port)) {
		compare_end_port(observations, port, info);
		if (!note_key(observations, port, info)) {
			reader_read(discovery->reader, port, PROMPTLY);
			return;
		}
	}
	store(observations, port, info);
	note_rate(observations, request);
	if (is_attached(core, port))
		agree_link(observations, port);
	else
		look_beyond(observations, port, gets_urgency(request));
	if (on_switch(core, port))
		switches_note_port(discovery->switches, port);
	discovery->events->port_read(discovery->context, port);
}
