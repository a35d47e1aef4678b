#include "sm/sa/reports.h"

#include <stdalign.h>

#include "sm/sa/access.h"
#include "sm/sa/state.h"

/* Offsets in a Notice. */
enum {
	NOTICE_NUMBER = 4,
	NOTICE_ISSUER_LID = 6,
	NOTICE_DETAILS = 10,
	NOTICE_SUBJECT_GID = NOTICE_DETAILS + 6, /* in traps 64 to 67 */
	NOTICE_PKEY_OR_QKEY = NOTICE_DETAILS + 6,
	NOTICE_M_KEY = NOTICE_DETAILS + 14,
	NOTICE_ISSUER_GID = 64,
};

enum {
	NOTICE_GENERIC = 0x80,
	TYPE_SUBNET_MANAGEMENT = 3,
	PRODUCER_CLASS_MANAGER = 4,
	PRODUCER_MASK = 0xffffff,
	ANY = 0xffff,
	REPORT_RETRIES = 3,
	SLICE_WORK = 4096, /* in notices looked at */
	SEND_WORK = 64,
};

#define REPORT_TIMEOUT (500 * MSEC)

struct notice {
	uint8_t data[NOTICE_SIZE];
	uint64_t port_guid; /* the port that it is about, or 0 */
	uint16_t lid;	    /* the same port's */
	/* Those of its port or group, kept here since either may be gone when it is sent. */
	VEC(uint16_t) pkeys;
};

struct reports {
	struct sa *sa;
	VEC(struct subscriber *) subscribers;
	struct notice *ring; /* NULL until there is a subscriber */
	uint64_t notices;    /* how many there have been */
	uint32_t turn;	     /* the next subscriber to look at */
	uint32_t unvisited;  /* how many more might have something to be sent */
	uint32_t last_tid;
	struct map in_flight; /* subscribers' indices, by TID */
	struct timer pump;
	struct log_limit losses;
};

static void wake(struct sa *sa)
{
	struct reports *reports = sa->reports;

	reports->unvisited = reports->subscribers.count;
	if (!timer_is_set(&reports->pump))
		env_timer_start(sa->sm->env, &reports->pump, 0);
}

static void note_port(const struct sm *sm, uint32_t port, struct notice *notice)
{
	const struct port_assignment *state = &sm->assigned.ports.at[port];

	notice->port_guid = sm->subnet.fabric.ports.at[port].guid;
	notice->lid = state->lid;
	for (unsigned i = 0; state->pkeys && i < state->pkey_count; i++)
		if (state->pkeys[i] & PKEY_BASE_MASK)
			vec_push(&notice->pkeys, state->pkeys[i]);
}

/* NULL if there is no one to tell. */
static struct notice *add_notice(struct sa *sa, uint32_t port)
{
	struct reports *reports = sa->reports;

	if (!reports->subscribers.count)
		return NULL;

	struct notice *notice = &reports->ring[reports->notices++ % NOTICE_RING_SIZE];

	*notice = (struct notice){ .pkeys = notice->pkeys };
	notice->pkeys.count = 0;
	if (port != NONE)
		note_port(sa->sm, port, notice);
	wake(sa);
	return notice;
}

static void fill_own_notice(const struct sm *sm, uint16_t trap, uint8_t *data)
{
	put_be32(data, PRODUCER_CLASS_MANAGER);
	data[0] = NOTICE_GENERIC | TYPE_SUBNET_MANAGEMENT;
	put_be16(data + NOTICE_NUMBER, trap);
	if (sm->subnet.local_port == NONE)
		return;

	const struct port *own = &sm->subnet.fabric.ports.at[sm->subnet.local_port];

	put_be16(data + NOTICE_ISSUER_LID, sm->assigned.ports.at[sm->subnet.local_port].lid);
	access_put_gid(sm, own->guid, data + NOTICE_ISSUER_GID);
}

void reports_announce_port(struct sa *sa, uint16_t trap, uint32_t port, uint64_t guid)
{
	struct notice *notice = add_notice(sa, port);

	if (!notice)
		return;
	fill_own_notice(sa->sm, trap, notice->data);
	access_put_gid(sa->sm, guid, notice->data + NOTICE_SUBJECT_GID);
}

void reports_announce_group(struct sa *sa, uint16_t trap, const struct sa_group *group)
{
	struct notice *notice = add_notice(sa, NONE);

	if (!notice)
		return;
	fill_own_notice(sa->sm, trap, notice->data);
	memcpy(notice->data + NOTICE_SUBJECT_GID, group->mgid, GID_SIZE);
	vec_push(&notice->pkeys, group->pkey);
}

/* 0 for a vendor's notice. */
static uint16_t trap_number(const uint8_t *data)
{
	return data[0] & NOTICE_GENERIC ? get_be16(data + NOTICE_NUMBER) : 0;
}

static bool is_ours(uint16_t trap)
{
	return trap >= UMAD_SM_GID_IN_SERVICE_TRAP && trap <= UMAD_SM_REPATH_TRAP;
}

/* No port may speak for the SA, nor for another port. */
void reports_forward_trap(struct sa *sa, uint32_t port, const uint8_t *data)
{
	struct notice *notice =
		port == NONE || is_ours(trap_number(data)) ? NULL : add_notice(sa, port);

	if (!notice)
		return;
	memcpy(notice->data, data, SMP_DATA_SIZE);
	put_be16(notice->data + NOTICE_ISSUER_LID, notice->lid);
	access_put_gid(sa->sm, notice->port_guid, notice->data + NOTICE_ISSUER_GID);
}

static bool in_range(const struct inform_info *info, uint16_t lid)
{
	uint16_t first = get_be16(info->first_lid), last = get_be16(info->last_lid);

	return first == ANY || (lid && lid >= first && lid <= MAX(first, last));
}

/* For the SA's own notices, the GID or LIDs may be those of the port or group concerned. */
static bool is_from(const struct inform_info *info, const struct notice *notice)
{
	static const uint8_t zero[GID_SIZE];

	if (!memcmp(info->gid, zero, GID_SIZE))
		return in_range(info, get_be16(notice->data + NOTICE_ISSUER_LID)) ||
		       in_range(info, notice->lid);
	return !memcmp(info->gid, notice->data + NOTICE_ISSUER_GID, GID_SIZE) ||
	       (is_ours(trap_number(notice->data)) &&
		!memcmp(info->gid, notice->data + NOTICE_SUBJECT_GID, GID_SIZE));
}

static bool asks_for(const struct inform_info *info, const struct notice *notice)
{
	const uint8_t *data = notice->data;
	uint16_t type = get_be16(info->type), number = get_be16(info->number);
	uint32_t producer = get_be32(info->producer) & PRODUCER_MASK;

	return !info->is_generic == !(data[0] & NOTICE_GENERIC) &&
	       (type == ANY || type == (data[0] & ~NOTICE_GENERIC)) &&
	       (number == ANY || number == get_be16(data + NOTICE_NUMBER)) &&
	       (producer == PRODUCER_MASK || producer == (get_be32(data) & PRODUCER_MASK)) &&
	       is_from(info, notice);
}

static bool may_see(const struct subscriber *subscriber, uint32_t port, const struct notice *notice)
{
	vec_foreach(pkey, &notice->pkeys) {
		uint16_t own = access_key(subscriber->sa, port, *pkey);

		if (own && (own | *pkey) & PKEY_FULL)
			return true;
	}
	return subscriber->trusted || notice->port_guid == subscriber->client->guid;
}

static bool is_wanted(const struct subscriber *subscriber, uint32_t port,
		      const struct notice *notice)
{
	vec_foreach(info, &subscriber->subscriptions)
		if (asks_for(info, notice))
			return may_see(subscriber, port, notice);
	return false;
}

/* The traps for a wrong key quote it, and it may well be the right one somewhere else. */
static void hide_keys(uint8_t *data)
{
	uint16_t trap = trap_number(data);

	if (trap == UMAD_SM_BAD_MKEY_TRAP)
		put_be64(data + NOTICE_M_KEY, 0);
	else if (trap >= UMAD_SM_BAD_PKEY_TRAP && trap <= UMAD_SM_BAD_SWITCH_PKEY_TRAP)
		put_be32(data + NOTICE_PKEY_OR_QKEY, 0);
}

static void send_report(struct subscriber *subscriber, uint32_t port, const struct notice *notice)
{
	struct sa *sa = subscriber->sa;
	struct transport *transport = sa->sm->transport;
	alignas(8) uint8_t mad[MAD_SIZE] = { 0 };
	struct mad_packet packet = { subscriber->address, mad, sizeof(mad), false };

	subscriber->tid = ++sa->reports->last_tid;
	*(struct umad_hdr *)mad = (struct umad_hdr){ .base_version = UMAD_BASE_VERSION,
						     .mgmt_class = UMAD_CLASS_SUBN_ADM,
						     .class_version = UMAD_SA_CLASS_VERSION,
						     .method = UMAD_METHOD_REPORT,
						     .tid = htobe64(subscriber->tid),
						     .attr_id = htobe16(UMAD_ATTR_NOTICE) };
	put_be16(mad + SA_STRIDE_OFFSET, NOTICE_SIZE / 8);
	memcpy(mad + SA_HEADER_SIZE, notice->data, NOTICE_SIZE);
	if (!subscriber->trusted)
		hide_keys(mad + SA_HEADER_SIZE);
	packet.address.lid = sa->sm->subnet.fabric.ports.at[port].lid;
	transport->send(transport, &packet, REPORT_TIMEOUT, REPORT_RETRIES);
	sa->stats.reports++;
	map_put(&sa->reports->in_flight, subscriber->tid, subscriber->index);
	/* The transport does not report every failure. */
	env_timer_start(sa->sm->env, &subscriber->deadline, REPORT_TIMEOUT * (REPORT_RETRIES + 2));
}

/* Sends the subscriber the next notice that it wants, if any. Returns the work done. */
static uint32_t visit(struct subscriber *subscriber)
{
	struct sa *sa = subscriber->sa;
	const struct reports *reports = sa->reports;
	uint32_t work = 1;

	if (timer_is_set(&subscriber->deadline) || subscriber->next == reports->notices)
		return work;

	uint32_t port = registry_port(sa, subscriber->client);

	if (reports->notices - subscriber->next > NOTICE_RING_SIZE) {
		sa->stats.reports_lost += reports->notices - NOTICE_RING_SIZE - subscriber->next;
		subscriber->next = reports->notices - NOTICE_RING_SIZE;
	}
	for (; port != NONE && subscriber->next < reports->notices; work++) {
		const struct notice *notice = &reports->ring[subscriber->next++ % NOTICE_RING_SIZE];

		if (is_wanted(subscriber, port, notice)) {
			send_report(subscriber, port, notice);
			return work + SEND_WORK;
		}
	}
	return work;
}

static void pump(struct timer *timer)
{
	struct sa *sa = container_of(timer, struct reports, pump)->sa;
	struct reports *reports = sa->reports;

	for (uint32_t work = 0; reports->unvisited && reports->subscribers.count &&
				reports->in_flight.count < MAX_REPORTS_IN_FLIGHT;
	     reports->unvisited--) {
		if (work >= SLICE_WORK) {
			env_timer_start(sa->sm->env, timer, 0);
			return;
		}
		reports->turn = (reports->turn + 1) % reports->subscribers.count;
		work += visit(reports->subscribers.at[reports->turn]);
	}
}

static void end_report(struct subscriber *subscriber)
{
	struct sa *sa = subscriber->sa;

	if (map_get(&sa->reports->in_flight, subscriber->tid) == subscriber->index)
		map_remove(&sa->reports->in_flight, subscriber->tid);
	env_timer_stop(sa->sm->env, &subscriber->deadline);
	wake(sa);
}

static void give_up(struct timer *timer)
{
	struct subscriber *subscriber = container_of(timer, struct subscriber, deadline);
	struct sa *sa = subscriber->sa;

	end_report(subscriber);
	sa->stats.reports_lost++;
	if (++subscriber->unanswered < MAX_UNANSWERED_REPORTS)
		return;
	sm_log_limited(sa->sm, &sa->reports->losses, LOG_NOTICE,
		       "QP %u of %s left %u Reports unanswered; its subscriptions are ended",
		       subscriber->address.qpn,
		       query_sender_name(sa->sm, subscriber->address.lid).text,
		       subscriber->unanswered);
	reports_remove_subscriber(subscriber);
}

void reports_receive(struct sa *sa, const struct mad_packet *packet)
{
	const struct umad_hdr *header = (const void *)packet->mad;
	uint32_t index = map_get(&sa->reports->in_flight, (uint32_t)be64toh(header->tid));

	if (index == NONE)
		return;

	struct subscriber *subscriber = sa->reports->subscribers.at[index];

	if (packet->expired) {
		give_up(&subscriber->deadline);
	} else if (assigned_port_by_lid(&sa->sm->assigned, packet->address.lid) ==
		   registry_port(sa, subscriber->client)) {
		subscriber->unanswered = 0;
		end_report(subscriber);
	}
}

struct subscriber *reports_add_subscriber(struct sa *sa, struct sa_client *client)
{
	struct reports *reports = sa->reports;
	struct subscriber *subscriber = xmalloc(sizeof(*subscriber));

	*subscriber = (struct subscriber){ .sa = sa,
					   .client = client,
					   .index = reports->subscribers.count,
					   .next = reports->notices,
					   .deadline.fire = give_up };
	if (!reports->ring)
		reports->ring = xcalloc(NOTICE_RING_SIZE, sizeof(*reports->ring));
	vec_push(&reports->subscribers, subscriber);
	vec_push(&client->subscribers, subscriber);
	return subscriber;
}

void reports_remove_subscriber(struct subscriber *subscriber)
{
	struct sa *sa = subscriber->sa;
	struct reports *reports = sa->reports;
	struct sa_client *client = subscriber->client;
	struct subscriber *last = reports->subscribers.at[reports->subscribers.count - 1];
	uint32_t place = 0;

	end_report(subscriber);
	last->index = subscriber->index;
	if (timer_is_set(&last->deadline))
		map_put(&reports->in_flight, last->tid, last->index);
	vec_remove(&reports->subscribers, subscriber->index);
	while (client->subscribers.at[place] != subscriber)
		place++;
	vec_remove(&client->subscribers, place);
	sa->stats.subscriptions -= subscriber->subscriptions.count;
	vec_free(&subscriber->subscriptions);
	free(subscriber);
}

void reports_drop_port(struct sa_client *client)
{
	for (uint32_t i = client->subscribers.count; i--;)
		reports_remove_subscriber(client->subscribers.at[i]);
}

struct reports *reports_create(struct sa *sa)
{
	struct reports *reports = xmalloc(sizeof(*reports));

	*reports = (struct reports){ .sa = sa, .pump.fire = pump };
	return reports;
}

void reports_clear(struct sa *sa)
{
	struct reports *reports = sa->reports;

	vec_foreach(client, &sa->registry.all)
		reports_drop_port(*client);
	env_timer_stop(sa->sm->env, &reports->pump);
	vec_free(&reports->subscribers);
	map_free(&reports->in_flight);
	for (unsigned i = 0; reports->ring && i < NOTICE_RING_SIZE; i++)
		vec_free(&reports->ring[i].pkeys);
	free(reports->ring);
	reports->ring = NULL;
}
