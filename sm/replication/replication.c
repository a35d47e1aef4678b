#include "sm/replication/replication.h"

#include "sm/replication/attendance.h"
#include "sm/replication/feed.h"
#include "sm/state/documents.h"
#include "sm/state/leases.h"
#include "sm/subnet/agenda.h"
#include "sm/subnet/role.h"
#include "util/hash.h"

enum {
	MAX_PARTNERS = 32
};

/* One link, and what goes over it. Two managers that call each other have two. */
struct partner {
	struct link *link;
	struct exchange *exchange; /* NULL until the link is open */
	struct feed *feed;	   /* NULL unless we are master, and called it */
	uint32_t run;		   /* from its mark, if we called it */
};

struct replication {
	const struct core *core;
	const sm_peer_vec *peers;
	struct replication_hooks hooks;
	struct attendance *attendance;
	struct replica *replica;
	VEC(struct partner) partners;

	uint64_t guid; /* of our port; 0 until it has answered */
	struct mark mark;
	uint64_t config_digest;
	bool remembers;
	bool has_met_any;
	uint32_t requests;
};

static uint64_t digest_documents(const struct state *state)
{
	uint64_t digest = 0;

	for (const struct state_document *const *each = state_documents; *each; each++)
		if ((*each)->needs_decision)
			vec_foreach(stamp, &state_ledger(state, *each)->seen)
				digest = hash_mix(hash_mix(digest + stamp->origin) + stamp->count);
	return digest;
}

struct replication *replication_create(const struct core *core, const sm_peer_vec *peers,
				       struct replication_hooks hooks)
{
	struct replication *replication = xmalloc(sizeof(*replication));

	*replication = (struct replication){
		.core = core,
		.peers = peers,
		.hooks = hooks,
		.attendance = attendance_create(core, peers),
		.replica = replica_create(core),
		.mark.digest = digest_documents(core->state),
		.config_digest = config_digest(core->config),
		/* Any manager that has been master has stored some LIDs. */
		.remembers = state_ledger(core->state, &leases_document)->seen.count,
	};
	while (!replication->mark.run)
		env_random(core->env, &replication->mark.run, sizeof(replication->mark.run));
	return replication;
}

static void drop_partner(struct replication *replication, uint32_t index)
{
	struct partner *partner = &replication->partners.at[index];

	if (partner->feed)
		feed_destroy(partner->feed);
	if (partner->exchange)
		exchange_destroy(partner->exchange);
	link_destroy(partner->link);
	vec_remove(&replication->partners, index);
}

void replication_destroy(struct replication *replication)
{
	while (replication->partners.count)
		drop_partner(replication, 0);
	vec_free(&replication->partners);
	replica_destroy(replication->replica);
	attendance_destroy(replication->attendance);
	free(replication);
}

static struct partner *partner_by_id(const struct replication *replication, uint32_t id)
{
	vec_foreach(partner, &replication->partners)
		if (link_id(partner->link) == id)
			return partner;
	return NULL;
}

/* NULL unless its link is open, and we have taken in its documents. */
static const struct standing *standing_of(const struct partner *partner)
{
	if (!partner->exchange || !link_is_open(partner->link))
		return NULL;
	return exchange_standing(partner->exchange);
}

static const struct partner *met_partner(const struct replication *replication, uint64_t guid)
{
	const struct partner *found = NULL;

	vec_foreach(partner, &replication->partners)
		if (link_guid(partner->link) == guid && standing_of(partner) &&
		    (!found || link_is_caller(partner->link)))
			found = partner;
	return found;
}

/* Replayed hellos crowd no manager out, since a new one takes the place of an unproven one. */
static bool make_room(struct replication *replication)
{
	if (replication->partners.count < MAX_PARTNERS)
		return true;
	for (uint32_t i = 0; i < replication->partners.count; i++) {
		const struct link *link = replication->partners.at[i].link;

		if (!link_is_caller(link) && !link_is_open(link)) {
			drop_partner(replication, i);
			return true;
		}
	}
	return false;
}

void replication_receive(struct replication *replication, const struct mad_packet *packet)
{
	if (packet->expired || packet->length < MAD_SIZE ||
	    role_state(replication->core->role) == SM_NOT_ACTIVE)
		return;

	struct partner *partner = partner_by_id(replication, packet_link_id(packet->mad));

	if (partner) {
		link_receive(partner->link, packet);
		return;
	}

	struct link *link = link_accept(replication->core, replication->guid, packet);

	if (link && make_room(replication))
		vec_add(&replication->partners)->link = link;
	else if (link)
		link_destroy(link);
}

static void send_documents(struct replication *replication)
{
	const struct standing ours = { .run = replication->mark.run,
				       .edition = replication->mark.edition,
				       .config_digest = replication->config_digest,
				       .is_master = replication->mark.is_master,
				       .remembers = replication->remembers };

	vec_foreach(partner, &replication->partners) {
		if (!link_is_open(partner->link))
			continue;
		if (!partner->exchange)
			partner->exchange = exchange_create(replication->core, partner->link);
		exchange_send(partner->exchange, &ours);
	}
}

static bool take_documents(struct replication *replication, struct partner *partner,
			   struct decoder *in)
{
	if (!exchange_take_documents(partner->exchange, in, replication->hooks.merge,
				     replication->hooks.records.context))
		return false;

	const struct standing *standing = exchange_standing(partner->exchange);

	replication->has_met_any = true;
	if (standing->is_master)
		replica_note_documents(replication->replica, standing, link_lid(partner->link));
	return true;
}

static bool take_call(struct replication *replication, struct partner *partner,
		      enum message_kind kind, struct decoder *in)
{
	const struct replication_hooks *hooks = &replication->hooks;
	uint64_t ticket = (uint64_t)link_id(partner->link) << 32 | decode_u32(in);
	bool is_request = kind == MESSAGE_REQUEST;

	/* So a master serves only managers that it has found on the fabric itself. */
	if (in->spoilt || link_is_caller(partner->link) != is_request)
		return false;
	if (is_request)
		hooks->asked(hooks->records.context, ticket, in);
	else
		hooks->answered(hooks->records.context, ticket, in);
	return true;
}

static bool take_message(struct replication *replication, struct partner *partner,
			 struct decoder *in)
{
	enum message_kind kind = decode_u8(in);

	switch (kind) {
	case MESSAGE_DOCUMENTS:
		return take_documents(replication, partner, in);
	case MESSAGE_STORED:
		return exchange_take_stored(partner->exchange, in);
	case MESSAGE_GOODBYE:
		attendance_note_goodbye(replication->attendance, link_guid(partner->link));
		link_fail(partner->link, "has stopped");
		return true;
	case MESSAGE_FEED:
	case MESSAGE_RECORDS:
	case MESSAGE_SEAL:
	case MESSAGE_BUSY:
		return !link_is_caller(partner->link) &&
		       replica_take(replication->replica, link_id(partner->link), kind, in);
	case MESSAGE_REQUEST:
	case MESSAGE_ANSWER:
		return take_call(replication, partner, kind, in);
	default:
		return false;
	}
}

static void take_messages(struct replication *replication, struct partner *partner)
{
	const struct replication_hooks *hooks = &replication->hooks;
	struct buffer message = { 0 };

	while (hooks->may_merge(hooks->records.context) && link_take(partner->link, &message)) {
		struct decoder in = decoder_of(message.data, message.length);

		if (!take_message(replication, partner, &in))
			link_fail(partner->link, "sent nonsense");
		buffer_free(&message);
	}
}

/* No packet may go to a port whose manager has been replaced by one that does not expect it. */
static void check_peer(const struct replication *replication, struct partner *partner)
{
	const struct sm_peer *peer =
		attendance_peer(replication->attendance, link_guid(partner->link));

	if (peer && peer->answered && mark_read(peer->info).run != partner->run)
		link_fail(partner->link, "has been restarted");
}

static void serve_callee(struct replication *replication, struct partner *partner)
{
	const struct standing *standing = standing_of(partner);
	bool is_in_step = standing && exchange_is_in_step(partner->exchange);

	check_peer(replication, partner);
	if (!standing)
		return;
	attendance_note_step(replication->attendance, link_guid(partner->link),
			     is_in_step ? NULL : "does not store what it is sent");
	if (!partner->feed && is_in_step && replication->mark.is_master && !standing->is_master)
		partner->feed = feed_create(replication->core, partner->link,
					    &replication->hooks.records, &replication->mark);
	if (partner->feed)
		feed_review(partner->feed);
}

static void drop_failed(struct replication *replication)
{
	for (uint32_t i = replication->partners.count; i--;) {
		const struct link *link = replication->partners.at[i].link;

		if (!link_failure(link))
			continue;
		if (link_is_caller(link))
			attendance_note_link_ended(replication->attendance, link_guid(link),
						   link_failure(link));
		drop_partner(replication, i);
	}
}

static bool is_being_called(const struct replication *replication, uint64_t guid)
{
	vec_foreach(partner, &replication->partners)
		if (link_is_caller(partner->link) && link_guid(partner->link) == guid)
			return true;
	return false;
}

static bool is_running(const struct core *core, uint32_t port)
{
	return port_at(core, port)->lid && (subnet_is_base_port0(core->subnet, port) ||
					    link_state_of(core, port) == LINK_ACTIVE);
}

static void call_peers(struct replication *replication)
{
	const struct core *core = replication->core;
	enum sm_state state = role_state(core->role);
	unsigned attempt;

	if ((state != SM_MASTER && state != SM_DISCOVERING) || !packet_key_count(core->config))
		return;
	vec_foreach(peer, replication->peers) {
		/* A master does the calling itself. */
		if (state == SM_DISCOVERING &&
		    (peer_state(peer) == SM_MASTER || !replication_lacks_news(replication, peer)))
			continue;
		if (is_being_called(replication, peer->guid) || !is_running(core, own_port(core)) ||
		    !is_running(core, peer->port) || !make_room(replication) ||
		    !attendance_may_call(replication->attendance, peer, &attempt))
			continue;
		*vec_add(&replication->partners) = (struct partner){
			.link = link_call(core, replication->guid, peer->guid,
					  port_at(core, peer->port)->lid, attempt),
			.run = mark_read(peer->info).run,
		};
	}
}

void replication_review(struct replication *replication)
{
	const struct core *core = replication->core;

	if (own_port(core) != NONE)
		replication->guid = port_at(core, own_port(core))->guid;
	send_documents(replication);
	vec_foreach(partner, &replication->partners) {
		if (partner->exchange) {
			take_messages(replication, partner);
			exchange_review(partner->exchange);
		}
		if (link_is_caller(partner->link))
			serve_callee(replication, partner);
	}
	drop_failed(replication);
	call_peers(replication);
}

static void say_goodbye(struct partner *partner)
{
	struct buffer message = message_start(MESSAGE_GOODBYE);

	link_send(partner->link, &message);
	link_fail(partner->link, "is no longer needed");
}

void replication_note_role(struct replication *replication)
{
	enum sm_state state = role_state(replication->core->role);
	bool was_master = replication->mark.is_master;

	replication->mark.is_master = state == SM_MASTER;
	replication->mark.has_told_hosts = false;
	if (state == SM_MASTER) {
		replication->remembers = true;
		return;
	}
	vec_foreach(partner, &replication->partners) {
		bool stops_calling = was_master || state != SM_DISCOVERING;

		if (state == SM_NOT_ACTIVE)
			say_goodbye(partner);
		else if (link_is_caller(partner->link) && stops_calling)
			link_fail(partner->link, "is no longer needed");
	}
	attendance_clear(replication->attendance);
	drop_failed(replication);
}

void replication_note_hosts_told(struct replication *replication)
{
	replication->mark.has_told_hosts = true;
}

void replication_note_busy(struct replication *replication)
{
	replication->mark.activity++;
	vec_foreach(partner, &replication->partners)
		if (partner->feed)
			feed_note_busy(partner->feed);
}

void replication_note_records(struct replication *replication, enum volume_id volume)
{
	vec_foreach(partner, &replication->partners)
		if (partner->feed)
			feed_note_change(partner->feed, volume);
}

void replication_note_document(struct replication *replication,
			       const struct state_document *document)
{
	if (document->needs_decision) {
		replication->mark.edition++;
		replication->mark.digest = digest_documents(replication->core->state);
	}
	send_documents(replication);
}

void replication_note_reload(struct replication *replication)
{
	replication->config_digest = config_digest(replication->core->config);
	vec_foreach(partner, &replication->partners)
		link_check_key(partner->link);
	attendance_retire_absent(replication->attendance);
	agenda_wake(replication->core->agenda);
}

void replication_mark(const struct replication *replication, uint8_t *sm_info)
{
	mark_write(&replication->mark, sm_info);
}

void replication_note_sm_info(struct replication *replication, const uint8_t *sm_info)
{
	struct mark mark = mark_read(sm_info);

	if (mark.run == replication->mark.run)
		return;
	if (mark.run ? mark.is_master : wire_get(sm_info, IB_SMINFO_STATE_F) == SM_MASTER)
		replica_note_master(replication->replica, &mark);
}

uint64_t replication_own_guid(const struct replication *replication)
{
	return replication->guid;
}

struct replica *replication_replica(const struct replication *replication)
{
	return replication->replica;
}

bool replication_is_confirmed(const struct replication *replication)
{
	vec_foreach(partner, &replication->partners)
		if (standing_of(partner) && exchange_is_in_step(partner->exchange) &&
		    exchange_behind_since(partner->exchange))
			return false;
	return true;
}

bool replication_is_flushed(const struct replication *replication)
{
	vec_foreach(partner, &replication->partners)
		if (partner->feed &&
		    !(feed_is_drained(partner->feed) && link_is_flushed(partner->link)))
			return false;
	return replication_is_confirmed(replication);
}

bool replication_lacks_news(const struct replication *replication, const struct sm_peer *peer)
{
	uint64_t digest = mark_read(peer->info).digest;

	if (!peer->trusted || peer->silent_since || peer_state(peer) == SM_NOT_ACTIVE)
		return false;
	return digest && digest != replication->mark.digest &&
	       !met_partner(replication, peer->guid);
}

bool replication_lacks_any_news(const struct replication *replication)
{
	vec_foreach(peer, replication->peers)
		if (replication_lacks_news(replication, peer))
			return true;
	return false;
}

bool replication_vouches_for(const struct replication *replication, uint16_t lid)
{
	vec_foreach(partner, &replication->partners) {
		const struct standing *standing = standing_of(partner);

		if (standing && standing->remembers && link_lid(partner->link) == lid)
			return true;
	}
	return false;
}

bool replication_has_met_any(const struct replication *replication)
{
	return replication->has_met_any;
}

static usec_t time_since(const struct core *core, usec_t stamp)
{
	return stamp ? core_stamp(core) - stamp : 0;
}

struct step_report replication_report(const struct replication *replication,
				      const struct sm_peer *peer)
{
	const struct core *core = replication->core;
	const struct partner *partner = met_partner(replication, peer->guid);
	struct step_report report = {
		.shares = mark_read(peer->info).run,
		.lag = time_since(core, attendance_out_since(replication->attendance, peer->guid)),
	};

	if (!partner)
		return report;

	usec_t documents = time_since(core, exchange_behind_since(partner->exchange));
	usec_t records = partner->feed ? time_since(core, feed_behind_since(partner->feed)) : 0;

	report.in_step = exchange_is_in_step(partner->exchange);
	report.is_known = true;
	report.same_config = standing_of(partner)->config_digest == replication->config_digest;
	report.lag = MAX(report.lag, MAX(documents, records));
	report.is_ready = partner->feed && !feed_behind_since(partner->feed) &&
			  link_is_flushed(partner->link);
	return report;
}

bool replication_describe_alarm(const struct replication *replication, struct error *alarm)
{
	return attendance_describe_alarm(replication->attendance, alarm);
}

static void send_call(struct link *link, enum message_kind kind, uint32_t number,
		      const struct buffer *body)
{
	struct buffer message = message_start(kind);

	encode_u32(&message, number);
	buffer_add(&message, buffer_text(body), body->length);
	link_send(link, &message);
}

uint64_t replication_ask(struct replication *replication, const struct buffer *request)
{
	vec_foreach(partner, &replication->partners) {
		const struct standing *standing = standing_of(partner);
		const struct sm_peer *peer =
			attendance_peer(replication->attendance, link_guid(partner->link));

		/* The link of a master that has just gone has yet to fail. */
		if (!standing || !standing->is_master || link_is_caller(partner->link) || !peer ||
		    peer_state(peer) != SM_MASTER || mark_read(peer->info).run != standing->run)
			continue;
		send_call(partner->link, MESSAGE_REQUEST, ++replication->requests, request);
		return (uint64_t)link_id(partner->link) << 32 | replication->requests;
	}
	return 0;
}

void replication_answer(struct replication *replication, uint64_t ticket,
			const struct buffer *answer)
{
	const struct partner *partner = partner_by_id(replication, ticket >> 32);

	if (partner)
		send_call(partner->link, MESSAGE_ANSWER, ticket, answer);
}

bool replication_honours(const struct replication *replication, uint64_t ticket)
{
	const struct partner *partner = partner_by_id(replication, ticket >> 32);

	return partner && link_is_open(partner->link);
}
