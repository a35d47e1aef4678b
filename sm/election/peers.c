#include "sm/manager.h"
#include "sm/program/port_info.h"

enum {
	ASK_ATTEMPTS = 3,
	CHECK_ATTEMPTS = 2
};

static struct sm_peer *peer_at(struct manager *m, uint32_t port)
{
	vec_foreach(peer, &m->sm.peers)
		if (peer->port == port)
			return peer;
	return NULL;
}

uint64_t peer_guid(struct manager *m, const struct sm_peer *peer)
{
	return port_at(m, peer->port)->guid;
}

struct sm_peer *peers_find(struct manager *m, uint64_t guid)
{
	return peer_at(m, map_get(&live_fabric(m)->port_by_guid, guid));
}

enum sm_state peer_state(const struct sm_peer *peer)
{
	uint32_t state = wire_get(peer->info, IB_SMINFO_STATE_F);

	return state <= SM_MASTER ? state : SM_NOT_ACTIVE;
}

bool peer_outranks(const struct sm *sm, const struct sm_peer *peer, const struct sm_peer *other)
{
	unsigned priority = wire_get(peer->info, IB_SMINFO_PRIO_F);
	unsigned to_beat = other ? wire_get(other->info, IB_SMINFO_PRIO_F) : sm->config->priority;
	const struct port *ports = sm->subnet.fabric.ports.at;
	uint64_t rival = ports[other ? other->port : sm->subnet.local_port].guid;

	return priority != to_beat ? priority > to_beat : ports[peer->port].guid < rival;
}

/* As the port of a master does. */
static bool names_itself(struct manager *m, uint32_t port)
{
	uint32_t lid = port_field(m, port, IB_PORT_LID_F);

	return lid && port_field(m, port, IB_PORT_SMLID_F) == lid;
}

bool peer_is_busy_master(struct manager *m, const struct sm_peer *peer)
{
	return peer->silent_since && names_itself(m, peer->port);
}

bool peers_describe_stranger(struct manager *m, struct error *alarm)
{
	const struct sm_peer *stranger = NULL;

	vec_foreach(peer, &m->sm.peers)
		if (peer->answered && !peer->trusted &&
		    (!stranger || peer_state(peer) == SM_MASTER))
			stranger = peer;
	if (stranger && peer_state(stranger) == SM_MASTER)
		error_set(alarm, "%s is also master, with another sm_key",
			  port_name(m, stranger->port).text);
	else if (stranger)
		error_set(alarm,
			  "the manager at %s has another sm_key or M_Key, so it cannot stand in",
			  port_name(m, stranger->port).text);
	return stranger;
}

static void ask(struct manager *m, struct sm_peer *peer, struct mad_client *client)
{
	struct mad_request request = { .port = peer->port,
				       .attribute = UMAD_SM_ATTR_SM_INFO,
				       .method = UMAD_METHOD_GET,
				       .priority = PRIORITY_MASTERSHIP,
				       .attempts = ASK_ATTEMPTS };

	peer->asking = true;
	sm_submit(&m->sm, client, &request);
}

void peers_ask(struct manager *m, struct sm_peer *peer)
{
	if (!peer->asking)
		ask(m, peer, &m->peers.asker);
}

static void forget_peer(struct manager *m, struct sm_peer *peer)
{
	if (m->sm.state == SM_MASTER && peer->answered)
		sm_log(&m->sm, LOG_NOTICE, "the subnet manager at %s has gone",
		       port_name(m, peer->port).text);
	if (!peer->trusted && peer->answered)
		summary_begin(m);
	if (peer_state(peer) == SM_MASTER || (!peer->answered && names_itself(m, peer->port)))
		m->peers.master_left = true;
	vec_remove(&m->sm.peers, peer - m->sm.peers.at);
	converge_poke(m);
}

void peers_note_port(struct manager *m, uint32_t port)
{
	struct sm_peer *peer = peer_at(m, port);
	bool is_peer = port != m->sm.subnet.local_port && port_work(m, port)->reading.fresh &&
		       port_field(m, port, IB_PORT_CAPMASK_F) & CAP_IS_SM;

	if (peer && !is_peer)
		forget_peer(m, peer);
	if (peer || !is_peer)
		return;
	peer = vec_add(&m->sm.peers);
	peer->port = port;
	m->peers.any_met = true;
	m->peers.others_discovered = true;
	ask(m, peer, &m->peers.prompt_asker);
	if (port_field(m, port, IB_PORT_SMLID_F) == port_field(m, port, IB_PORT_LID_F))
		converge_be_thorough(m);
}

void peers_hint(struct manager *m, uint32_t port)
{
	bool reading = m->sm.state == SM_MASTER || m->sm.state == SM_DISCOVERING;

	if (!reading || m->mastership.restarting || port == NONE || !reach_possible(m, port) ||
	    peer_at(m, port))
		return;
	if (port == m->sm.subnet.local_port && fabric_is_attached(live_fabric(m), port))
		return;

	/* Any host can send us a hint, as often as it likes. */
	uint32_t second = manager_now(m) / SECOND + 1,
		 *hinted = &port_work(m, port)->hinted_in_second;

	if (*hinted != second)
		discover_port(m, port, PROMPTLY);
	*hinted = second;
}

void peers_roll_call(struct manager *m)
{
	vec_foreach(peer, &m->sm.peers)
		if (!peer->silent_since)
			ask(m, peer, &m->peers.prompt_asker);
}

static void note_answer(struct manager *m, struct sm_peer *peer, const uint8_t *info)
{
	bool trusted = wire_get64(info, IB_SMINFO_KEY_F) == m->sm.config->sm_key;
	bool is_news = !peer->answered || trusted != peer->trusted;
	bool was_stranger = peer->answered && !peer->trusted;

	if ((!trusted || was_stranger) &&
	    (is_news || wire_get(info, IB_SMINFO_STATE_F) != peer_state(peer)))
		summary_begin(m); /* the alarm may change */
	if (peer_state(peer) == SM_MASTER && wire_get(info, IB_SMINFO_STATE_F) != SM_MASTER)
		m->peers.master_left = true;
	memcpy(peer->info, info, sizeof(peer->info));
	wire_set64(peer->info, IB_SMINFO_KEY_F, 0);
	peer->answered = true;
	peer->trusted = trusted;
	peer->silent_since = 0;
	if (is_news && !trusted)
		sm_log(&m->sm, LOG_ERR,
		       "the subnet manager at %s has another sm_key or M_Key; give all the same",
		       port_name(m, peer->port).text);
	else if (is_news && m->sm.state == SM_MASTER)
		sm_log(&m->sm, LOG_NOTICE, "found a subnet manager at %s, priority %u",
		       port_name(m, peer->port).text, wire_get(info, IB_SMINFO_PRIO_F));
}

/* The kernel clears IsSM when the process dies, and firmware answers even while it is busy. */
static void check_port(struct manager *m, struct sm_peer *peer, struct mad_client *client)
{
	struct mad_request request = { .port = peer->port,
				       .attribute = UMAD_SM_ATTR_PORT_INFO,
				       .method = UMAD_METHOD_GET,
				       .modifier = port_info_modifier(m, peer->port),
				       .priority = PRIORITY_MASTERSHIP,
				       .attempts = CHECK_ATTEMPTS };

	peer->asking = true;
	sm_submit(&m->sm, client, &request);
}

static void port_checked(struct manager *m, struct sm_peer *peer, const struct mad_reply *reply)
{
	bool held =
		reply->outcome == MAD_OK && wire_get(reply->data, IB_PORT_CAPMASK_F) & CAP_IS_SM;

	if (!peer->silent_since)
		peer->silent_since = manager_stamp(m);
	if (held)
		return;
	if (m->sm.state == SM_STANDBY)
		forget_peer(m, peer);
	else
		discover_port(m, peer->port, PROMPTLY);
}

static void answered(struct manager *m, struct mad_client *client,
		     const struct mad_request *request, const struct mad_reply *reply)
{
	struct sm_peer *peer = peer_at(m, request->port);

	converge_poke(m);
	if (!peer)
		return;
	peer->asking = false;
	if (request->attribute == UMAD_SM_ATTR_PORT_INFO)
		port_checked(m, peer, reply);
	else if (reply->outcome == MAD_OK &&
		 wire_get64(reply->data, IB_SMINFO_GUID_F) == peer_guid(m, peer))
		note_answer(m, peer, reply->data);
	else
		check_port(m, peer, client);
}

static void answered_promptly(struct mad_client *client, const struct mad_request *request,
			      const struct mad_reply *reply)
{
	answered(container_of(client, struct manager, peers.prompt_asker), client, request, reply);
}

static void answered_at_leisure(struct mad_client *client, const struct mad_request *request,
				const struct mad_reply *reply)
{
	answered(container_of(client, struct manager, peers.asker), client, request, reply);
}

void peers_init(struct manager *m)
{
	m->peers.prompt_asker.done = answered_promptly;
	m->peers.asker.done = answered_at_leisure;
}

void peers_halt(struct manager *m)
{
	mad_engine_cancel(m->sm.engine, &m->peers.prompt_asker);
	mad_engine_cancel(m->sm.engine, &m->peers.asker);
	vec_foreach(peer, &m->sm.peers)
		peer->asking = false;
	m->peers.master_left = m->peers.others_discovered = false;
}
