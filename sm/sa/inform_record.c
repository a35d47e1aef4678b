#include "sm/sa/inform_record.h"

#include "sm/sa/access.h"
#include "sm/sa/reports.h"
#include "sm/sa/state.h"

struct inform_record {
	uint8_t subscriber_gid[GID_SIZE];
	uint8_t number[2];
	uint8_t reserved[6];
	struct inform_info info;
	uint8_t padding[4];
};

static uint32_t qpn_of(const struct inform_info *info)
{
	return get_be32(info->qpn_response) >> 8;
}

static void set_qpn(struct inform_info *info, uint32_t qpn)
{
	put_be32(info->qpn_response, qpn << 8 | info->qpn_response[3]);
}

static struct subscriber *find_subscriber(const struct sa_client *client, uint32_t qpn)
{
	vec_foreach(subscriber, &client->subscribers)
		if ((*subscriber)->address.qpn == qpn)
			return *subscriber;
	return NULL;
}

static bool same_notices(const struct inform_info *a, const struct inform_info *b)
{
	return !memcmp(a, b, offsetof(struct inform_info, reserved)) &&
	       a->is_generic == b->is_generic && get_be16(a->type) == get_be16(b->type) &&
	       get_be16(a->number) == get_be16(b->number) &&
	       !memcmp(a->producer + 1, b->producer + 1, sizeof(a->producer) - 1);
}

/* Its index, or NONE. */
static uint32_t find_subscription(const struct subscriber *subscriber,
				  const struct inform_info *info)
{
	for (uint32_t i = 0; subscriber && i < subscriber->subscriptions.count; i++)
		if (same_notices(&subscriber->subscriptions.at[i], info))
			return i;
	return NONE;
}

static bool is_below_cap(struct query *query, const struct sa_client *client)
{
	unsigned count = 0, cap = query->sm->config->max_subscriptions_per_port;

	vec_foreach(subscriber, &client->subscribers)
		count += (*subscriber)->subscriptions.count;
	if (count >= cap)
		query_refuse(query, UMAD_SA_STATUS_NO_RESOURCES,
			     "the port has %u subscriptions, and max_subscriptions_per_port is %u",
			     count, cap);
	return count < cap;
}

static void subscribe(struct query *query, struct sa_client *client, struct inform_info info)
{
	struct subscriber *subscriber = find_subscriber(client, query->address.qpn);

	if (find_subscription(subscriber, &info) == NONE) {
		if (!is_below_cap(query, client))
			return;
		if (!subscriber) {
			subscriber = reports_add_subscriber(query->sa, client);
			subscriber->trusted = query->trusted;
		}
		set_qpn(&info, query->address.qpn);
		vec_push(&subscriber->subscriptions, info);
		query->sa->stats.subscriptions++;
	}
	subscriber->address = query->address;
	/* Programs can share a queue pair, and one must not gain by another's key. */
	subscriber->trusted &= query->trusted;
}

/* A port may end a subscription of any of its queue pairs, by naming it. */
static void unsubscribe(struct query *query, const struct sa_client *client,
			const struct inform_info *info)
{
	struct subscriber *subscriber = find_subscriber(client, qpn_of(info));

	if (find_subscription(subscriber, info) == NONE)
		subscriber = find_subscriber(client, query->address.qpn);

	uint32_t index = find_subscription(subscriber, info);

	if (index == NONE) {
		query_refuse(query, UMAD_SA_STATUS_REQ_INVALID,
			     "Subscribe is 0, but QP %u has no such subscription to trap %u",
			     query->address.qpn, get_be16(info->number));
		return;
	}
	vec_remove(&subscriber->subscriptions, index);
	query->sa->stats.subscriptions--;
	if (!subscriber->subscriptions.count)
		reports_remove_subscriber(subscriber);
}

enum progress inform_record_set(struct query *query)
{
	const struct inform_info *info = (const void *)query->record;

	if (info->subscribe > 1 || info->is_generic > 1)
		return query_refuse(query, UMAD_SA_STATUS_REQ_INVALID,
				    "Subscribe is %u and IsGeneric %u, but each must be 0 or 1",
				    info->subscribe, info->is_generic);
	if (info->subscribe)
		subscribe(query, registry_enrol(query->sa, query->port), *info);
	else
		unsubscribe(query, registry_enrol(query->sa, query->port), info);
	query_add(query, info);
	return QUERY_DONE;
}

enum progress inform_record_list(struct query *query)
{
	const struct sa *sa = query->sa;

	if (query->cursor.outer >= sa->registry.all.count)
		return QUERY_DONE;

	const struct sa_client *client = sa->registry.all.at[query->cursor.outer++];
	uint32_t port = client->subscribers.count ? registry_port(sa, client) : NONE;
	struct inform_record record = { 0 };
	uint16_t number = 0;

	if (port == NONE || !access_sees_port(query, port))
		return QUERY_MORE;
	access_put_gid(query->sm, client->guid, record.subscriber_gid);
	vec_foreach(subscriber, &client->subscribers) {
		vec_foreach(info, &(*subscriber)->subscriptions) {
			put_be16(record.number, number++);
			record.info = *info;
			if (!query->trusted)
				set_qpn(&record.info, 0);
			query_offer(query, &record);
		}
	}
	return QUERY_MORE;
}
