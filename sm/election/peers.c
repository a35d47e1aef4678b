#include "sm/election/peers.h"

#include "sm/discovery/port_reader.h"
#include "sm/replication/replication.h"
#include "sm/state/keyring.h"
#include "sm/subnet/agenda.h"
#include "sm/subnet/journal.h"
#include "sm/subnet/mkeys.h"
#include "sm/subnet/role.h"
#include "sm/subnet/sender.h"

enum {
	ASK_ATTEMPTS = 3,
	CHECK_ATTEMPTS = 2
};

struct peers {
	const struct core *core;
	struct discovery *discovery;
	sm_peer_vec *list;
	struct mad_client roll_call; /* counts as reading */
	struct mad_client poll;
	struct map hinted_in_second; /* by port */
	bool met_any;
	bool master_has_left;
};

const sm_peer_vec *peers_list(const struct peers *peers)
{
	return peers->list;
}

static struct sm_peer *peer_at(const struct peers *peers, uint32_t port)
{
	vec_foreach(peer, peers->list)
		if (peer->port == port)
			return peer;
	return NULL;
}

const struct sm_peer *peers_find(const struct peers *peers, uint64_t guid)
{
	return peer_at(peers, map_get(&live_fabric(peers->core)->port_by_guid, guid));
}

bool peers_met_any(const struct peers *peers)
{
	return peers->met_any;
}

bool peers_master_has_left(const struct peers *peers)
{
	return peers->master_has_left;
}

/* As the port of a master does. */
static bool names_itself_as_manager(const struct core *core, uint32_t port)
{
	uint32_t lid = port_field(core, port, IB_PORT_LID_F);

	return lid && port_field(core, port, IB_PORT_SMLID_F) == lid;
}

/* Any host can say that it is master, but it takes our keys to tell a switch so. */
static bool is_named_by_its_switch(const struct core *core, uint32_t port)
{
	uint32_t facing = peer_of(core, port);

	return port_field(core, end_port_of(core, facing == NONE ? port : facing),
			  IB_PORT_SMLID_F) == port_field(core, port, IB_PORT_LID_F);
}

static bool is_guarded(const struct peers *peers)
{
	return peers->core->config->keyring.is_guarded;
}

static bool seems_master(const struct peers *peers, uint32_t port)
{
	return names_itself_as_manager(peers->core, port) &&
	       (!is_guarded(peers) || is_named_by_its_switch(peers->core, port));
}

bool peers_is_busy_master(const struct peers *peers, const struct sm_peer *peer)
{
	if (is_guarded(peers) && peer->answered && !peer->trusted)
		return false;
	return peer->silent_since && seems_master(peers, peer->port);
}

bool peers_may_lead(const struct peers *peers, const struct sm_peer *peer)
{
	const struct core *core = peers->core;

	/* If our own port has a key that we lack, it is we who are the stranger. */
	return peer->trusted || !is_guarded(peers) ||
	       mkeys_knowledge(core->mkeys, own_port(core)) == MKEY_LOCKED;
}

/* A manager that is locked out of its own port may never get as far as answering. */
static bool is_foreign(const struct peers *peers, const struct sm_peer *peer)
{
	return peer->answered ? !peer->trusted : peer->silent_since && is_guarded(peers);
}

bool peers_describe_foreign(const struct peers *peers, struct error *alarm)
{
	const struct sm_peer *foreign = NULL;

	vec_foreach(peer, peers->list)
		if (is_foreign(peers, peer) && (!foreign || peer_state(peer) == SM_MASTER))
			foreign = peer;
	if (!foreign)
		return false;
	if (is_guarded(peers))
		error_set(
			alarm,
			"the manager at %s cannot prove our secret, and is ignored; if it is meant "
			"as a standby, give it %s",
			port_name(peers->core, foreign->port).text,
			peers->core->config->m_keys.count ? "our m_key_file and sm_key"
							  : "a copy of our state file \"secret\"");
	else if (peer_state(foreign) == SM_MASTER)
		error_set(alarm, "%s is also master, with another sm_key",
			  port_name(peers->core, foreign->port).text);
	else
		error_set(alarm,
			  "the manager at %s has another sm_key or M_Key, so it cannot stand in",
			  port_name(peers->core, foreign->port).text);
	return true;
}

static void ask(struct peers *peers, struct sm_peer *peer, struct mad_client *client)
{
	struct mad_request request = { .port = peer->port,
				       .attribute = UMAD_SM_ATTR_SM_INFO,
				       .method = UMAD_METHOD_GET,
				       .priority = PRIORITY_MASTERSHIP,
				       .attempts = ASK_ATTEMPTS };

	replication_mark(peers->core->replication, request.data);
	peer->asking = true;
	sender_submit(peers->core->sender, client, &request);
}

void peers_ask(struct peers *peers, const struct sm_peer *peer)
{
	if (!peer->asking)
		ask(peers, peer_at(peers, peer->port), &peers->poll);
}

bool peers_call_roll(struct peers *peers)
{
	vec_foreach(peer, peers->list)
		if (!peer->silent_since)
			ask(peers, peer, &peers->roll_call);
	return peers->roll_call.pending;
}

static void forget_peer(struct peers *peers, struct sm_peer *peer)
{
	const struct core *core = peers->core;
	bool was_master = peer->answered
				  ? peer_state(peer) == SM_MASTER && peers_may_lead(peers, peer)
				  : seems_master(peers, peer->port);

	if (role_is_master(core->role) && peer->answered)
		journal_log(core->journal, LOG_NOTICE, "the subnet manager at %s has gone",
			    port_name(core, peer->port).text);
	if (is_foreign(peers, peer))
		agenda_note_news(core->agenda);
	if (was_master)
		peers->master_has_left = true;
	vec_remove(peers->list, peer - peers->list->at);
	agenda_wake(core->agenda);
}

static void add_peer(struct peers *peers, uint32_t port)
{
	const struct core *core = peers->core;
	struct sm_peer *peer = vec_add(peers->list);

	peer->port = port;
	peer->guid = port_at(core, port)->guid;
	peers->met_any = true;
	ask(peers, peer, &peers->roll_call);
	/* The standbys must learn of it, since one of them may have to yield to it. */
	if (role_is_master(core->role))
		agenda_note_news(core->agenda);
	if (seems_master(peers, port))
		agenda_wait_for_all_reads(core->agenda);
}

void peers_note_port(struct peers *peers, uint32_t port)
{
	const struct core *core = peers->core;
	struct sm_peer *peer = peer_at(peers, port);
	bool has_manager = port != own_port(core) && is_fresh(core, port) &&
			   port_field(core, port, IB_PORT_CAPMASK_F) & CAP_IS_SM;

	if (peer && !has_manager)
		forget_peer(peers, peer);
	else if (!peer && has_manager)
		add_peer(peers, port);
}

void peers_hint(struct peers *peers, uint32_t port)
{
	const struct core *core = peers->core;
	uint32_t second = core_now(core) / SECOND;

	if (port == NONE || !can_reach(core, port) || peer_at(peers, port))
		return;
	if (port == own_port(core) && is_attached(core, port))
		return;

	/* Any host can send us a hint, as often as it likes. */
	if (map_get(&peers->hinted_in_second, port) == second)
		return;
	map_put(&peers->hinted_in_second, port, second);
	reader_read(peers->discovery->reader, port, PROMPTLY);
}

static void note_answer(struct peers *peers, struct sm_peer *peer, const uint8_t *info)
{
	const struct core *core = peers->core;
	struct sm_peer before = *peer;

	memcpy(peer->info, info, sizeof(peer->info));
	keyring_unsign(peer->info);
	peer->answered = true;
	peer->trusted = keyring_trusts(core->config, info);
	peer->silent_since = 0;
	peer->answered_at = core_stamp(core);
	if (peers_may_lead(peers, peer))
		replication_note_sm_info(core->replication, info);

	bool is_news = !before.answered || before.trusted != peer->trusted;
	bool state_changed = peer_state(&before) != peer_state(peer);

	if (state_changed && peer_state(&before) == SM_MASTER && peers_may_lead(peers, &before))
		peers->master_has_left = true;
	if ((is_foreign(peers, peer) || is_foreign(peers, &before)) && (is_news || state_changed))
		agenda_note_news(core->agenda);

	if (is_news && !peer->trusted)
		journal_log(core->journal, LOG_ERR,
			    "the subnet manager at %s has another sm_key, M_Key or secret",
			    port_name(core, peer->port).text);
	else if (is_news && role_is_master(core->role))
		journal_log(core->journal, LOG_NOTICE, "found a subnet manager at %s, priority %u",
			    port_name(core, peer->port).text, peer_priority(peer));
}

/* The kernel clears IsSM when the process dies, and firmware answers even while it is busy. */
static void check_port(struct peers *peers, struct sm_peer *peer, struct mad_client *client)
{
	const struct core *core = peers->core;
	struct mad_request request = {
		.port = peer->port,
		.attribute = UMAD_SM_ATTR_PORT_INFO,
		.method = UMAD_METHOD_GET,
		.modifier = subnet_port_info_modifier(core->subnet, peer->port),
		.priority = PRIORITY_MASTERSHIP,
		.attempts = CHECK_ATTEMPTS,
	};

	peer->asking = true;
	sender_submit(core->sender, client, &request);
}

static void port_checked(struct peers *peers, struct sm_peer *peer, const struct mad_reply *reply)
{
	const struct core *core = peers->core;

	if (!peer->silent_since && !peer->answered && is_guarded(peers))
		agenda_note_news(core->agenda);
	if (!peer->silent_since)
		peer->silent_since = core_stamp(core);
	if (reply->outcome == MAD_OK && wire_get(reply->data, IB_PORT_CAPMASK_F) & CAP_IS_SM)
		return;
	/* A standby reads nothing more. Others let discovery find out what has happened. */
	if (role_state(core->role) == SM_STANDBY)
		forget_peer(peers, peer);
	else
		reader_read(peers->discovery->reader, peer->port, PROMPTLY);
}

static void take_reply(struct peers *peers, struct mad_client *client,
		       const struct mad_request *request, const struct mad_reply *reply)
{
	struct sm_peer *peer = peer_at(peers, request->port);

	agenda_wake(peers->core->agenda);
	if (!peer)
		return;
	peer->asking = false;
	if (request->attribute == UMAD_SM_ATTR_PORT_INFO)
		port_checked(peers, peer, reply);
	else if (reply->outcome == MAD_OK &&
		 wire_get64(reply->data, IB_SMINFO_GUID_F) == peer->guid)
		note_answer(peers, peer, reply->data);
	else
		check_port(peers, peer, client);
}

static void roll_answered(struct mad_client *client, const struct mad_request *request,
			  const struct mad_reply *reply)
{
	take_reply(container_of(client, struct peers, roll_call), client, request, reply);
}

static void poll_answered(struct mad_client *client, const struct mad_request *request,
			  const struct mad_reply *reply)
{
	take_reply(container_of(client, struct peers, poll), client, request, reply);
}

struct peers *peers_create(struct discovery *discovery, sm_peer_vec *list)
{
	struct peers *peers = xmalloc(sizeof(*peers));

	*peers = (struct peers){ .core = discovery->core,
				 .discovery = discovery,
				 .list = list,
				 .roll_call.done = roll_answered,
				 .poll.done = poll_answered };
	agenda_add_reader(peers->core->agenda, &peers->roll_call);
	return peers;
}

void peers_destroy(struct peers *peers)
{
	agenda_remove_reader(peers->core->agenda, &peers->roll_call);
	sender_cancel(peers->core->sender, &peers->roll_call);
	sender_cancel(peers->core->sender, &peers->poll);
	vec_foreach(peer, peers->list)
		peer->asking = false;
	map_free(&peers->hinted_in_second);
	free(peers);
}
