#include "sm/discovery/port_reader.h"

#include "sm/discovery/gets.h"
#include "sm/discovery/links.h"
#include "sm/discovery/observe.h"
#include "sm/discovery/probes.h"
#include "sm/discovery/switches.h"
#include "sm/subnet/directed.h"
#include "sm/subnet/mkeys.h"
#include "sm/subnet/refusals.h"
#include "sm/subnet/role.h"
#include "sm/subnet/sender.h"

enum read_state {
	READ_IDLE,
	READ_LEISURELY,
	READ_LEISURELY_TWICE,
	READ_PROMPT,
	READ_PROMPT_TWICE,
	READ_IDENTIFYING,
	READ_SETTING,
	READ_SETTING_THEN_READ,
};

struct port_reading {
	struct retry retry;
	struct retry identity_retry;
	uint16_t serial;   /* of the request that counts */
	uint8_t state;	   /* enum read_state */
	bool identified;   /* NodeInfo has just shown that SMPs for it do reach it */
	bool armed_lately; /* since its switch last showed that no link had changed */
};

struct port_reader {
	const struct core *core;
	struct discovery *discovery;
	struct gets gets;
	VEC(struct port_reading) ports; /* by port index */
};

static struct port_reading *reading_of(struct port_reader *reader, uint32_t port)
{
	vec_extend(&reader->ports, port_count(reader->core));
	return &reader->ports.at[port];
}

/* A reply is about the port as it is now only if neither of these has changed since the request. */
static uint32_t current_tag(struct port_reader *reader, uint32_t port)
{
	return (uint32_t)epoch_of(reader->core, port) << 16 | reading_of(reader, port)->serial;
}

static void send_get(struct port_reader *reader, uint32_t port, uint16_t attribute,
		     enum urgency urgency)
{
	struct mad_request request = { .port = port, .attribute = attribute };

	reading_of(reader, port)->serial++;
	request.tag = current_tag(reader, port);
	if (attribute == UMAD_SM_ATTR_PORT_INFO)
		request.modifier = subnet_port_info_modifier(reader->core->subnet, port);
	gets_send(&reader->gets, request, urgency);
}

/* Enters a state, and sends the request that it stands for. */
static void change_state(struct port_reader *reader, uint32_t port, enum read_state state)
{
	reading_of(reader, port)->state = state;
	switch (state) {
	case READ_LEISURELY:
		send_get(reader, port, UMAD_SM_ATTR_PORT_INFO, AT_LEISURE);
		break;
	case READ_PROMPT:
		send_get(reader, port, UMAD_SM_ATTR_PORT_INFO, PROMPTLY);
		break;
	case READ_IDENTIFYING:
		send_get(reader, port, UMAD_SM_ATTR_NODE_INFO, PROMPTLY);
		break;
	case READ_SETTING:
		reading_of(reader, port)->serial++; /* the Set overtakes a leisurely Get */
		break;
	default:
		break;
	}
}

void reader_read(struct port_reader *reader, uint32_t port, enum urgency urgency)
{
	if (refusal_stands(reader->core->refusals, port, REFUSES_PORT_READ))
		urgency = AT_LEISURE; /* no round should wait for it to fail again */

	switch ((enum read_state)reading_of(reader, port)->state) {
	case READ_IDLE:
		change_state(reader, port, urgency == PROMPTLY ? READ_PROMPT : READ_LEISURELY);
		break;
	case READ_LEISURELY:
	case READ_LEISURELY_TWICE:
		change_state(reader, port,
			     urgency == PROMPTLY ? READ_PROMPT : READ_LEISURELY_TWICE);
		break;
	case READ_PROMPT:
		change_state(reader, port, READ_PROMPT_TWICE);
		break;
	case READ_SETTING:
		change_state(reader, port, READ_SETTING_THEN_READ);
		break;
	case READ_PROMPT_TWICE:
	case READ_IDENTIFYING:
	case READ_SETTING_THEN_READ:
		break; /* a read will follow as it is */
	}
}

bool reader_is_reading(struct port_reader *reader, uint32_t port)
{
	enum read_state state = reading_of(reader, port)->state;

	return state == READ_PROMPT || state == READ_PROMPT_TWICE || state == READ_IDENTIFYING;
}

uint32_t reader_background_reads(const struct port_reader *reader)
{
	return reader->gets.leisurely.pending;
}

/* For when taking a reply in may have led to a newer read already, which will do. */
static void read_again(struct port_reader *reader, uint32_t port, enum urgency urgency)
{
	if (can_reach(reader->core, port) && !reader_is_reading(reader, port))
		reader_read(reader, port, urgency);
}

void reader_begin_set(struct port_reader *reader, uint32_t port, enum link_state state)
{
	assert(!reader_is_reading(reader, port));
	if (state == LINK_ARMED)
		reading_of(reader, port)->armed_lately = true;
	change_state(reader, port, READ_SETTING);
}

void reader_end_set(struct port_reader *reader, const struct mad_request *request,
		    const uint8_t *info)
{
	uint32_t port = request->port;
	bool must_read = !info || reading_of(reader, port)->state == READ_SETTING_THEN_READ;

	change_state(reader, port, READ_IDLE);
	if (info)
		observe_port(reader->discovery->observations, request, info);
	if (must_read)
		read_again(reader, port, PROMPTLY);
}

/* The link of a switch's port may have gone down and come back without our seeing it. */
static void check_far_end(struct port_reader *reader, uint32_t port)
{
	const struct core *core = reader->core;
	struct discovery *discovery = reader->discovery;
	uint32_t peer = peer_of(core, port);

	probes_send(discovery->probes, port, PROMPTLY);
	/* Only a probe from our own port can show that the first switch is the same. */
	if (peer == own_port(core))
		probes_send(discovery->probes, peer, PROMPTLY);
	if (!on_switch(core, peer) && is_fresh(core, peer))
		discovery->events->host_in_doubt(discovery->context, peer);
}

void reader_rescan(struct port_reader *reader, uint32_t port)
{
	const struct core *core = reader->core;
	struct port_reading *reading = reading_of(reader, port);

	/*
	 * A running link that is moved drops back to Init, which the read shows. One that was in
	 * Init looks the same after a move, and we may have Armed it since, so it is probed too.
	 */
	bool may_hide_a_move = reading->armed_lately || link_state_of(core, port) == LINK_INIT;

	reading->armed_lately = false;
	if (may_hide_a_move && peer_of(core, port) != NONE && is_fresh(core, port))
		check_far_end(reader, port);
	reader_read(reader, port, PROMPTLY);
}

void reader_note_no_change(struct port_reader *reader, uint32_t port)
{
	/* If it is still in Init, the Set that arms it is on its way, and a move may come first. */
	if (link_state_of(reader->core, port) != LINK_INIT)
		reading_of(reader, port)->armed_lately = false;
}

void reader_suspect_route(struct port_reader *reader, uint32_t port)
{
	struct directed *directed = reader->core->directed;

	for (uint32_t out = directed_last_hop(directed, port); out != NONE;
	     out = directed_last_hop(directed, out))
		reader_read(reader, out, PROMPTLY);
	directed_detour(directed, port);
}

bool reader_give_up_if_silent(struct port_reader *reader, uint32_t port, struct retry *retry,
			      enum mad_outcome outcome)
{
	const struct core *core = reader->core;
	usec_t now = core_now(core);
	usec_t silence = now - core->subnet->nodes.at[port_at(core, port)->node].answered_at;

	if (outcome != MAD_LOST || silence + MSEC < retry_age(retry, now))
		return false;
	*retry = (struct retry){ 0 };
	links_give_up(reader->discovery->links, end_port_of(core, port), "does not answer");
	return true;
}

/* Whether a link carries traffic, by what its other end shows and this one last did. */
static bool runs_unseen(const struct core *core, uint32_t port)
{
	uint32_t peer = peer_of(core, port);

	if (!is_fresh(core, peer) || link_state_of(core, peer) != LINK_ACTIVE)
		return false;
	if (is_fresh(core, port))
		return link_state_of(core, port) == LINK_ACTIVE;
	return is_trunk(core, port);
}

/*
 * A port of a switch cannot be read. If its link carries traffic it stays in the fabric, since
 * routes can be moved off it safely only by a plan that knows it. Any other link is dropped.
 */
static void do_without_port(struct port_reader *reader, uint32_t port)
{
	const struct core *core = reader->core;
	struct discovery *discovery = reader->discovery;
	bool is_linked = peer_of(core, port) != NONE;

	if (is_linked && !runs_unseen(core, port))
		links_give_up(discovery->links, port, "gives no valid PortInfo");
	else if (is_linked && !is_fresh(core, port))
		observe_from_peer(discovery->observations, port);
	if (!can_reach(core, port))
		return; /* that link was the only way to the switch */
	refusal_note(core->refusals, port, REFUSES_PORT_READ);
	switches_note_port(discovery->switches, port);
}

static void give_up_reading(struct port_reader *reader, uint32_t port, enum mad_outcome outcome)
{
	const struct core *core = reader->core;
	struct retry *retry = &reading_of(reader, port)->retry;

	if (reader_give_up_if_silent(reader, port, retry, outcome))
		return;
	if (on_switch(core, port) && port != own_port(core)) {
		do_without_port(reader, port);
		return;
	}
	*retry = (struct retry){ 0 };
	links_give_up(reader->discovery->links, port,
		      outcome == MAD_LOST ? "does not answer" : "gives no valid PortInfo");
}

/* Finds out whether it is the way there, the whole switch or only this port that is silent. */
static void look_into_loss(struct port_reader *reader, uint32_t port)
{
	const struct core *core = reader->core;
	struct discovery *discovery = reader->discovery;
	uint32_t node = port_at(core, port)->node;

	if (!is_end_port(core, port)) {
		switches_refresh(discovery->switches, node);
		return;
	}
	/* No cable lies between us and our own port, and by now a standby may have taken over. */
	if (port == own_port(core) && role_is_master(core->role) && is_fresh(core, port))
		discovery->events->own_port_failed(discovery->context, "does not answer");
	reader_suspect_route(reader, port);
	mkeys_note_silence(core->mkeys, port);
	if (is_port0(core, port))
		switches_poll(discovery->switches, node);
}

/*
 * A port that shows a LID which we did not give it may be another port: if a cable has moved, a
 * directed route ends at another node. We would then give that node the wrong LID.
 */
static bool shows_unexpected_lid(const struct core *core, uint32_t port, const uint8_t *info)
{
	uint32_t shown = wire_get(info, IB_PORT_LID_F);

	if (!is_end_port(core, port) || port == own_port(core) ||
	    !subnet_knows_port(core->subnet, port))
		return false;
	return is_unicast_lid(shown) && shown != assignment_of(core, port)->lid &&
	       shown != port_field(core, port, IB_PORT_LID_F);
}

static void take_port_info(struct port_reader *reader, const struct mad_request *request,
			   const uint8_t *info)
{
	struct port_reading *reading = reading_of(reader, request->port);

	if (!reading->identified && shows_unexpected_lid(reader->core, request->port, info)) {
		change_state(reader, request->port, READ_IDENTIFYING);
		return;
	}
	reading->identified = false;
	observe_port(reader->discovery->observations, request, info);
}

static void port_info_replied(struct port_reader *reader, struct attempt attempt,
			      const uint8_t *info)
{
	const struct core *core = reader->core;
	uint32_t port = attempt.request->port;
	struct port_reading *reading = reading_of(reader, port);
	enum urgency urgency = gets_urgency(attempt.request);
	bool twice = reading->state == READ_LEISURELY_TWICE || reading->state == READ_PROMPT_TWICE;

	if (attempt.outcome == MAD_OK && !subnet_port_info_is_valid(core->subnet, port, info))
		attempt.outcome = MAD_REFUSED;

	enum retry_verdict verdict = retry_weigh(&reading->retry, attempt);

	if (verdict == RETRY_PAUSED)
		return;
	change_state(reader, port, READ_IDLE);
	switch (verdict) {
	case RETRY_SUCCEEDED:
		take_port_info(reader, attempt.request, info);
		if (twice)
			read_again(reader, port, urgency);
		break;
	case RETRY_STALE:
		read_again(reader, port, urgency);
		break;
	case RETRY_AGAIN:
		if (attempt.outcome == MAD_LOST)
			look_into_loss(reader, port);
		read_again(reader, port, PROMPTLY);
		break;
	default:
		give_up_reading(reader, port, attempt.outcome);
		break;
	}
}

/* Reads and probes each link of the directed route to a port, to find the one that has moved. */
static void find_moved_link(struct port_reader *reader, uint32_t port)
{
	struct directed *directed = reader->core->directed;

	for (uint32_t out = directed_last_hop(directed, port); out != NONE;
	     out = directed_last_hop(directed, out)) {
		reader_read(reader, out, PROMPTLY);
		probes_send(reader->discovery->probes, out, PROMPTLY);
	}
}

static void identity_replied(struct port_reader *reader, struct attempt attempt,
			     const uint8_t *node_info)
{
	struct discovery *discovery = reader->discovery;
	uint32_t port = attempt.request->port;
	struct port_reading *reading = reading_of(reader, port);
	enum retry_verdict verdict = retry_weigh(&reading->identity_retry, attempt);

	if (verdict == RETRY_PAUSED)
		return;
	change_state(reader, port, READ_IDLE);
	if (verdict == RETRY_GIVE_UP) {
		links_give_up(discovery->links, port, "gives no valid NodeInfo");
		return;
	}
	if (verdict == RETRY_SUCCEEDED &&
	    wire_get64(node_info, IB_NODE_PORT_GUID_F) != port_at(reader->core, port)->guid) {
		find_moved_link(reader, port);
		discovery->events->misled(discovery->context,
					  "a directed route has led to the wrong node");
		return;
	}
	reading->identified = verdict == RETRY_SUCCEEDED;
	if (verdict == RETRY_AGAIN && attempt.outcome == MAD_LOST)
		look_into_loss(reader, port);
	read_again(reader, port, PROMPTLY);
}

static void replied(struct gets *gets, struct mad_client *client, const struct mad_request *request,
		    const struct mad_reply *reply)
{
	struct port_reader *reader = container_of(gets, struct port_reader, gets);
	uint32_t port = request->port;

	if ((uint16_t)request->tag != reading_of(reader, port)->serial)
		return; /* a later request has taken its place */
	if (!can_reach(reader->core, port)) {
		change_state(reader, port, READ_IDLE);
		return;
	}

	struct attempt attempt = sender_attempt(reader->core->sender, client, request,
						reply->outcome, current_tag(reader, port));

	if (request->attribute == UMAD_SM_ATTR_PORT_INFO)
		port_info_replied(reader, attempt, reply->data);
	else
		identity_replied(reader, attempt, reply->data);
}

struct port_reader *reader_create(struct discovery *discovery)
{
	struct port_reader *reader = xmalloc(sizeof(*reader));

	*reader = (struct port_reader){ .core = discovery->core,
					.discovery = discovery,
					.gets = { .core = discovery->core, .done = replied } };
	gets_open(&reader->gets);
	return reader;
}

void reader_destroy(struct port_reader *reader)
{
	gets_close(&reader->gets);
	vec_free(&reader->ports);
	free(reader);
}
