#include <stdio.h>

#include "sm/discovery/identify.h"
#include "sm/manager.h"
#include "sm/program/port_info.h"

enum {
	PROBES_TO_REPORT = 2
};

static void submit(struct manager *m, struct mad_request *request, enum urgency urgency)
{
	request->method = UMAD_METHOD_GET;
	if (urgency == AT_LEISURE)
		request->priority = PRIORITY_BACKGROUND;
	else
		request->priority = m->sm.view.fabric ? PRIORITY_REPAIR : PRIORITY_DISCOVERY;
	sm_submit(&m->sm, urgency == PROMPTLY ? &m->discovery.prompt : &m->discovery.leisurely,
		  request);
}

static enum urgency urgency_of(const struct mad_request *request)
{
	return request->priority == PRIORITY_BACKGROUND ? AT_LEISURE : PROMPTLY;
}

/* A reply is current only if neither the link nor the attribute has changed since the request. */
static uint32_t port_version(struct manager *m, uint32_t port)
{
	return port_work(m, port)->epoch << 8 | port_work(m, port)->reading.version;
}

void discover_start(struct manager *m)
{
	submit(m, &(struct mad_request){ .port = NONE, .attribute = UMAD_SM_ATTR_NODE_INFO },
	       PROMPTLY);
}

void discover_port(struct manager *m, uint32_t port, enum urgency urgency)
{
	struct port_work *work = port_work(m, port);

	if (refusal_stands(m, port, REFUSES_PORT_READ))
		urgency = AT_LEISURE; /* no round should wait for it to fail again */
	if (work->reading.in_flight[PROMPTLY] || work->writing.sets_port_info) {
		work->reading.again[PROMPTLY] = true;
		return;
	}
	work->reading.again[urgency] = work->reading.in_flight[urgency];
	if (work->reading.in_flight[urgency])
		return;
	work->reading.in_flight[urgency] = true;
	work->reading.version += urgency == PROMPTLY;
	submit(m,
	       &(struct mad_request){ .port = port,
				      .attribute = UMAD_SM_ATTR_PORT_INFO,
				      .modifier = port_info_modifier(m, port),
				      .tag = port_version(m, port) },
	       urgency);
}

static bool within_reach(struct manager *m, uint32_t port)
{
	struct dr_path path;

	if (reach_path_beyond(m, port, &path))
		return true;
	if (port_work(m, port)->trouble.kind != TROUBLE_TOO_FAR)
		reach_rebuild(m, NULL); /* the way that it was found by may not be the shortest */
	return reach_path_beyond(m, port, &path);
}

void discover_probe(struct manager *m, uint32_t port, enum urgency urgency)
{
	struct port_work *work = port_work(m, port);

	if (work->reading.probing[PROMPTLY] || work->reading.probing[urgency] ||
	    !reach_possible(m, port))
		return;
	if (!within_reach(m, port)) {
		if (port_at(m, port)->peer == NONE && trouble_count(m, port))
			trouble_report(m, port, TROUBLE_TOO_FAR,
				       "%s is %d hops away, as far as a directed route goes; what "
				       "lies beyond it is left out",
				       port_name(m, port).text, MAX_HOPS);
		return;
	}
	work->reading.probing[urgency] = true;
	submit(m,
	       &(struct mad_request){ .port = port,
				      .beyond = true,
				      .attribute = UMAD_SM_ATTR_NODE_INFO,
				      .tag = work->epoch },
	       urgency);
}

void discover_description(struct manager *m, uint32_t port, enum urgency urgency)
{
	submit(m, &(struct mad_request){ .port = port, .attribute = UMAD_SM_ATTR_NODE_DESC },
	       urgency);
}

/* Brings the fabric up to date once both ends of a link are known. */
static void agree_link(struct manager *m, uint32_t port)
{
	const struct config *config = m->sm.config;
	uint32_t peer = port_at(m, port)->peer;

	if (peer != NONE && !port_work(m, peer)->reading.fresh)
		return;
	if (subnet_agree_link(&m->sm.subnet, port, config->max_mtu, config->max_lanes))
		converge_request(m);
	if (!port_work(m, port)->key.locked)
		trouble_clear(m, port);
	if (peer == NONE)
		return;
	if (!port_work(m, peer)->key.locked)
		trouble_clear(m, peer);
	trouble_check_link(m, port);
}

void discover_far_end(struct manager *m, uint32_t port)
{
	const struct port_reading *reading = &port_work(m, port)->reading;

	if (reading->fresh && port_link_state(m, port) != LINK_DOWN) {
		agree_link(m, port);
	} else if (reading->fresh) {
		/* A port that has come up since we read it: its switch has more to tell. */
		port_work(m, port)->reading.fresh = false;
		discover_port(m, port, PROMPTLY);
		if (fabric_on_switch(live_fabric(m), port))
			switch_refresh(m, port_at(m, port)->node);
	} else if (!fabric_on_switch(live_fabric(m), port)) {
		discover_port(m, port, PROMPTLY);
	}
}

static void note_rate(struct manager *m, const struct mad_request *request)
{
	uint32_t port = request->port, peer = port_at(m, port)->peer;
	struct link_rate rate = subnet_active_rate(&m->sm.subnet, port);

	/* The first read of a port cannot ask for extended speeds, not knowing that it has them. */
	if (request->modifier != port_info_modifier(m, port)) {
		if (peer == NONE || !fabric_on_switch(live_fabric(m), peer))
			discover_port(m, port, PROMPTLY);
		return;
	}
	/* Without its switch's capabilities, a port's extended speeds cannot be made out. */
	if (fabric_is_trunk(live_fabric(m), port) && port_at(m, port)->rate.speed &&
	    !port_state(m, fabric_end_port(live_fabric(m), port))->known)
		return;
	/* Both ends report the link; a switch is believed, so that they cannot take turns. */
	if (peer != NONE && !fabric_on_switch(live_fabric(m), port) &&
	    fabric_on_switch(live_fabric(m), peer))
		return;
	if (peer != NONE && memcmp(&rate, &port_at(m, port)->rate, sizeof(rate)) != 0) {
		port_at(m, peer)->rate = rate;
		converge_request(m);
	}
	port_at(m, port)->rate = rate;
}

static void note_unlinked(struct manager *m, uint32_t port, enum urgency urgency)
{
	if (port_link_state(m, port) == LINK_DOWN)
		trouble_clear(m, port);
	else if (trouble_is_banned(m, port))
		trouble_count(m, port);
	else
		discover_probe(m, port, port_work(m, port)->trouble.kind ? urgency : PROMPTLY);
}

/* A link that is Down, or back in Init, may now lead somewhere else. */
static bool link_has_broken(struct manager *m, uint32_t port, const uint8_t *info)
{
	uint32_t state = wire_get(info, IB_PORT_STATE_F);

	if (port_at(m, port)->peer == NONE)
		return false;
	return state == LINK_DOWN || (state == LINK_INIT && port_work(m, port)->reading.fresh &&
				      port_link_state(m, port) > LINK_INIT);
}

static bool is_unicast(uint32_t lid)
{
	return lid && lid <= MAX_UNICAST_LID;
}

/* Notices what a new reading of an end port says has happened behind our back. */
static void compare_end_port(struct manager *m, uint32_t port, const uint8_t *info)
{
	uint16_t lid = port_at(m, port)->lid;
	uint32_t sm_lid = wire_get(info, IB_PORT_SMLID_F);

	if (!port_work(m, port)->reading.fresh)
		return;
	if (port_at(m, port)->number == 0 && lid && port_field(m, port, IB_PORT_LID_F) == lid &&
	    wire_get(info, IB_PORT_LID_F) != lid)
		switch_rebooted(m, port_at(m, port)->node);
	if (sm_lid == port_field(m, port, IB_PORT_SMLID_F))
		return;
	peers_hint(m, subnet_port_by_lid(&m->sm.subnet, sm_lid));

	/* A host could make this up. A switch shows that another has been master meanwhile. */
	uint16_t own_lid = port_at(m, m->sm.subnet.local_port)->lid;

	if (port_at(m, port)->number == 0 && is_unicast(sm_lid) && sm_lid != own_lid)
		mastership_doubt_all(m, "another manager has configured a switch");
}

/*
 * A port that shows a LID which we did not give it may be another port: if a cable has moved, a
 * directed route ends at another node. We would then give that node the wrong LID.
 */
static bool must_identify(struct manager *m, uint32_t port, const uint8_t *info)
{
	uint32_t shown = wire_get(info, IB_PORT_LID_F);

	return port != m->sm.subnet.local_port && port_state(m, port)->known && is_unicast(shown) &&
	       shown != port_at(m, port)->lid && shown != port_field(m, port, IB_PORT_LID_F);
}

static void ask_identity(struct manager *m, uint32_t port)
{
	submit(m,
	       &(struct mad_request){ .port = port,
				      .attribute = UMAD_SM_ATTR_NODE_INFO,
				      .tag = port_work(m, port)->epoch },
	       PROMPTLY);
}

static void store_port_info(struct manager *m, uint32_t port, const uint8_t *info)
{
	struct port_state *state = port_state(m, port);

	memcpy(state->info, info, sizeof(state->info));
	wire_set64(state->info, IB_PORT_MKEY_F, 0);
	wire_set(state->info, IB_PORT_CLIENT_REREG_F, 0);
	state->known = true;
	if (!port_work(m, port)->reading.fresh &&
	    (fabric_is_attached(live_fabric(m), port) ||
	     !node_work(m, port_at(m, port)->node)->reading.surveyed))
		converge_request(m);
	port_work(m, port)->reading.fresh = true;
	retry_restart(&port_work(m, port)->reading.retry);
}

/*
 * A port sends no trap until it has a manager's LID, and a booting host takes its name at just that
 * time. At a cold start, when every port is in that case, the audit is left to catch the few.
 */
static bool may_have_new_name(struct manager *m, uint32_t port, const uint8_t *info)
{
	return m->summary.subnet_up && port_work(m, port)->reading.fresh &&
	       !port_field(m, port, IB_PORT_SMLID_F) && wire_get(info, IB_PORT_SMLID_F);
}

bool discover_note_port(struct manager *m, const struct mad_request *request, const uint8_t *info)
{
	uint32_t port = request->port;
	bool is_end = fabric_is_end_port(live_fabric(m), port);

	if (!port_info_is_valid(m, port, info))
		return false;
	node_work(m, port_at(m, port)->node)->answered_at = manager_now(m);
	refusal_clear(m, port, REFUSES_PORT_READ);
	if (is_end && !port_work(m, port)->reading.identified && must_identify(m, port, info)) {
		ask_identity(m, port);
		return true;
	}
	port_work(m, port)->reading.identified = false;
	if (link_has_broken(m, port, info)) {
		store_port_info(m, port, info);
		links_lost(m, port);
		return true;
	}
	if (is_end)
		compare_end_port(m, port, info);
	if (is_end && !mkey_observe(m, port, info)) {
		discover_port(m, port, PROMPTLY);
		return true;
	}
	if (is_end && may_have_new_name(m, port, info))
		discover_description(m, port, AT_LEISURE);
	store_port_info(m, port, info);
	note_rate(m, request);
	if (fabric_is_attached(live_fabric(m), port))
		agree_link(m, port);
	else
		note_unlinked(m, port, urgency_of(request));
	if (is_end) {
		pkeys_learn(m, port);
		peers_note_port(m, port);
	}
	if (port_at(m, port)->number == 0)
		switch_resume(m, port_at(m, port)->node);
	ports_review(m, port);
	return true;
}

void discover_suspect_path(struct manager *m, uint32_t port)
{
	for (uint32_t out = reach_way_in(m, port); out != NONE; out = reach_way_in(m, out))
		discover_port(m, out, PROMPTLY);
	reach_detour(m, port);
}

bool discover_give_up_if_silent(struct manager *m, uint32_t port, struct retry *retry,
				enum mad_outcome outcome)
{
	usec_t silence = manager_now(m) - node_work(m, port_at(m, port)->node)->answered_at;

	if (outcome != MAD_LOST || silence + MSEC < retry_age(retry, manager_now(m)))
		return false;
	*retry = (struct retry){ 0 };
	links_give_up(m, fabric_end_port(live_fabric(m), port), "does not answer");
	return true;
}

/* Whether a link carries traffic, by what its other end shows and this one last did. */
static bool runs_unseen(struct manager *m, uint32_t port)
{
	uint32_t peer = port_at(m, port)->peer;

	if (!port_work(m, peer)->reading.fresh || port_link_state(m, peer) != LINK_ACTIVE)
		return false;
	if (port_work(m, port)->reading.fresh)
		return port_link_state(m, port) == LINK_ACTIVE;
	return fabric_is_trunk(live_fabric(m), port);
}

/*
 * A port of a switch cannot be read. If its link carries traffic it stays in the fabric, since
 * routes can be moved off it safely only by a plan that knows it. Any other link is dropped.
 */
static void do_without_port(struct manager *m, uint32_t port)
{
	uint32_t peer = port_at(m, port)->peer;

	if (peer != NONE && !runs_unseen(m, port)) {
		links_give_up(m, port, "gives no valid PortInfo");
	} else if (peer != NONE && !port_work(m, port)->reading.fresh) {
		/* The two ends of a running link agree on all that routing needs. */
		store_port_info(m, port, port_state(m, peer)->info);
		port_at(m, port)->rate = port_at(m, peer)->rate;
		agree_link(m, port);
	}
	if (!reach_possible(m, port))
		return; /* that link was the only way to the switch */
	refusal_note(m, port, REFUSES_PORT_READ);
	if (!port_at(m, port)->number)
		switch_resume(m, port_at(m, port)->node);
}

static void give_up_reading(struct manager *m, uint32_t port, enum mad_outcome outcome)
{
	struct retry *retry = &port_work(m, port)->reading.retry;

	if (discover_give_up_if_silent(m, port, retry, outcome))
		return;
	if (port == m->sm.subnet.local_port || !fabric_on_switch(live_fabric(m), port)) {
		*retry = (struct retry){ 0 };
		links_give_up(m, port,
			      outcome == MAD_LOST ? "does not answer" : "gives no valid PortInfo");
		return;
	}
	do_without_port(m, port);
}

/* Finds out whether it is the way there, the whole switch or only this port that is silent. */
static void look_into_loss(struct manager *m, uint32_t port)
{
	if (!fabric_is_end_port(live_fabric(m), port)) {
		switch_refresh(m, port_at(m, port)->node);
		return;
	}
	discover_suspect_path(m, port);
	mkey_note_silence(m, port);
	if (!port_at(m, port)->number)
		switch_poll(m, port_at(m, port)->node);
}

static void port_read(struct manager *m, struct mad_client *client,
		      const struct mad_request *request, const struct mad_reply *reply)
{
	uint32_t port = request->port;
	struct port_reading *reading = &port_work(m, port)->reading;
	enum urgency urgency = urgency_of(request);
	enum mad_outcome outcome = reply->outcome;
	bool again = reading->again[urgency];

	reading->in_flight[urgency] = reading->again[urgency] = false;
	if (!reach_possible(m, port))
		return;
	if (outcome == MAD_OK && !port_info_is_valid(m, port, reply->data))
		outcome = MAD_REFUSED;
	switch (retry_weigh(&reading->retry,
			    manager_attempt(m, client, request, outcome, port_version(m, port)))) {
	case RETRY_STALE:
		again |= urgency == PROMPTLY || refusal_stands(m, port, REFUSES_PORT_READ);
		break;
	case RETRY_SUCCEEDED:
		discover_note_port(m, request, reply->data);
		break;
	case RETRY_PAUSED:
		reading->in_flight[urgency] = true;
		return;
	case RETRY_AGAIN:
		if (outcome == MAD_LOST)
			look_into_loss(m, port);
		discover_port(m, port, PROMPTLY);
		break;
	case RETRY_GIVE_UP:
		give_up_reading(m, port, outcome);
		return;
	}
	if (again && !reading->in_flight[PROMPTLY] && reach_possible(m, port))
		discover_port(m, port, urgency);
}

static void probe_failed(struct manager *m, uint32_t port, enum mad_outcome outcome)
{
	const struct port_trouble *trouble = &port_work(m, port)->trouble;

	if (port_at(m, port)->peer != NONE)
		return;
	trouble_count(m, port);
	if (trouble->failures < PROBES_TO_REPORT || trouble->kind)
		return;
	trouble_report(m, port, outcome == MAD_LOST ? TROUBLE_SILENT : TROUBLE_NONSENSE,
		       "%s is up, but its far end %s; it will join when that changes",
		       port_name(m, port).text,
		       outcome == MAD_LOST ? "does not answer" : "gives no valid NodeInfo");
}

static void probed(struct manager *m, const struct mad_request *request,
		   const struct mad_reply *reply)
{
	uint32_t port = request->port;

	port_work(m, port)->reading.probing[urgency_of(request)] = false;
	if (!reach_possible(m, port))
		return;
	if (request->tag != port_work(m, port)->epoch)
		discover_port(m, port, PROMPTLY);
	else if (reply->outcome == MAD_OK && identify_is_valid(reply->data, false))
		identify_far_end(m, port, reply->data);
	else
		probe_failed(m, port, reply->outcome);
}

/* Reads and probes each link of the directed route to a port, to find the one that has moved. */
static void check_route(struct manager *m, uint32_t port)
{
	for (uint32_t out = reach_way_in(m, port); out != NONE; out = reach_way_in(m, out)) {
		discover_port(m, out, PROMPTLY);
		discover_probe(m, out, PROMPTLY);
	}
}

static void identity_read(struct manager *m, const struct mad_request *request,
			  const struct mad_reply *reply)
{
	uint32_t port = request->port;
	struct port_work *work = port_work(m, port);

	if (!reach_possible(m, port))
		return;

	enum retry_verdict verdict = retry_weigh(
		&work->reading.identity_retry,
		manager_attempt(m, &m->discovery.prompt, request, reply->outcome, work->epoch));

	if (verdict == RETRY_STALE || verdict == RETRY_PAUSED)
		return;
	if (verdict == RETRY_GIVE_UP) {
		links_give_up(m, port, "gives no valid NodeInfo");
	} else if (verdict == RETRY_AGAIN) {
		if (reply->outcome == MAD_LOST)
			look_into_loss(m, port);
		discover_port(m, port, PROMPTLY);
	} else if (wire_get64(reply->data, IB_NODE_PORT_GUID_F) == port_at(m, port)->guid) {
		port_work(m, port)->reading.identified = true;
		discover_port(m, port, PROMPTLY);
	} else {
		check_route(m, port);
		mastership_doubt_all(m, "a directed route has led to the wrong node");
	}
}

static void local_node_read(struct manager *m, const struct mad_reply *reply)
{
	if (reply->outcome == MAD_OK && identify_is_valid(reply->data, true))
		identify_local_port(m, reply->data);
	else
		mastership_isolated(m, "does not answer");
}

/* No round waits for a description that has failed once. */
static void description_read(struct manager *m, const struct mad_request *request,
			     const struct mad_reply *reply)
{
	uint32_t node = port_at(m, request->port)->node;
	uint8_t *raw = m->sm.subnet.nodes.at[node].description;
	char text[DESCRIPTION_LENGTH + 1];
	struct attempt attempt =
		manager_attempt(m, &m->discovery.leisurely, request, reply->outcome, request->tag);

	if (retry_weigh(&node_work(m, node)->description_retry, attempt) == RETRY_AGAIN &&
	    reach_possible(m, request->port))
		discover_description(m, request->port, AT_LEISURE);
	if (reply->outcome != MAD_OK || !memcmp(raw, reply->data, SMP_DATA_SIZE))
		return;
	memcpy(raw, reply->data, SMP_DATA_SIZE);
	text_sanitize(text, raw, DESCRIPTION_LENGTH);
	snprintf(node_at(m, node)->description, sizeof(text), "%s", text_trim(text));
	if (node_at(m, node)->type == NODE_SWITCH)
		m->sm.stats.switch_names++;
	if (m->sm.alarm.text[0])
		summary_begin(m); /* the alarm may name the node */
}

static void replied(struct manager *m, struct mad_client *client, const struct mad_request *request,
		    const struct mad_reply *reply)
{
	if (request->attribute == UMAD_SM_ATTR_PORT_INFO)
		port_read(m, client, request, reply);
	else if (request->attribute == UMAD_SM_ATTR_NODE_DESC)
		description_read(m, request, reply);
	else if (request->beyond)
		probed(m, request, reply);
	else if (request->port != NONE)
		identity_read(m, request, reply);
	else
		local_node_read(m, reply);
}

static void prompt_done(struct mad_client *client, const struct mad_request *request,
			const struct mad_reply *reply)
{
	struct manager *m = container_of(client, struct manager, discovery.prompt);

	replied(m, client, request, reply);
	converge_note_read(m, reply);
}

static void leisurely_done(struct mad_client *client, const struct mad_request *request,
			   const struct mad_reply *reply)
{
	struct manager *m = container_of(client, struct manager, discovery.leisurely);

	replied(m, client, request, reply);
	if (!client->pending)
		converge_poke(m);
}

uint32_t discover_pending(const struct manager *m)
{
	return m->discovery.prompt.pending + m->switches.client.pending + m->pkeys.reader.pending +
	       m->peers.prompt_asker.pending + m->lanes.sampler.pending;
}

void discover_init(struct manager *m)
{
	m->discovery.prompt.done = prompt_done;
	m->discovery.leisurely.done = leisurely_done;
	traps_init(m);
}

void discover_halt(struct manager *m)
{
	mad_engine_cancel(m->sm.engine, &m->discovery.prompt);
	mad_engine_cancel(m->sm.engine, &m->discovery.leisurely);
	traps_halt(m);

	/* A standby goes on reading its own port. */
	if (m->sm.subnet.local_port != NONE) {
		struct port_work *own = port_work(m, m->sm.subnet.local_port);

		own->reading = (struct port_reading){ .fresh = own->reading.fresh };
		own->writing = (struct port_writing){ 0 };
	}
}
