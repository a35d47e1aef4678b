#include "sm/sa/bequest.h"

#include "sm/sa/aliases.h"
#include "sm/sa/groups.h"
#include "sm/sa/reports.h"
#include "sm/sa/services.h"
#include "sm/sa/state.h"

enum {
	MEMBERSHIP_SIZE = GID_SIZE + 9,
	SUBSCRIBER_SIZE = 32,
	MAX_QPN = 0xffffff,
	MAX_FLOW_LABEL = 0xfffff,
	MAX_LIFETIME = 63,
	ALL_JOIN_STATES = 0xf,
};

uint32_t bequest_count(const struct sa *sa)
{
	return 2 * MAX(sa->stats.groups, sa->registry.all.count);
}

static void write_group(const struct sa_group *group, struct buffer *out)
{
	const uint8_t small[] = { group->mtu, group->rate,	    group->lifetime,
				  group->sl,  group->traffic_class, group->hop_limit };

	buffer_add(out, group->mgid, GID_SIZE);
	encode_u32(out, group->qkey);
	encode_u32(out, group->flow_label);
	encode_u16(out, group->mlid);
	encode_u16(out, group->pkey);
	buffer_add(out, small, sizeof(small));
	encode_u64(out, container_of(group, const struct group, public)->origin);
}

static bool has_valid_terms(const struct sa_group *group)
{
	if (group->mgid[0] != 0xff || group->flow_label > MAX_FLOW_LABEL || group->sl >= SL_COUNT)
		return false;
	return group->mtu >= MTU_256 && group->mtu <= MTU_4096 && rate_code_rank(group->rate) &&
	       group->lifetime <= MAX_LIFETIME;
}

static void take_group(struct sa *sa, struct decoder in)
{
	struct sa_group terms = { 0 };

	decode_bytes(&in, terms.mgid, GID_SIZE);
	terms.qkey = decode_u32(&in);
	terms.flow_label = decode_u32(&in);
	terms.mlid = decode_u16(&in);
	terms.pkey = decode_u16(&in);
	terms.mtu = decode_u8(&in);
	terms.rate = decode_u8(&in);
	terms.lifetime = decode_u8(&in);
	terms.sl = decode_u8(&in);
	terms.traffic_class = decode_u8(&in);
	terms.hop_limit = decode_u8(&in);

	uint64_t origin = decode_u64(&in);

	if (decoder_is_done(&in) && has_valid_terms(&terms))
		groups_inherit(sa, &terms, origin);
}

static void write_memberships(const struct sa_client *client, struct buffer *out)
{
	encode_u32(out, client->memberships.count);
	vec_foreach(place, &client->memberships) {
		const struct sa_group *group = &place->group->public;

		buffer_add(out, group->mgid, GID_SIZE);
		encode_u64(out, group->members.at[place->index].guid);
		encode_u8(out, group->members.at[place->index].join_state);
	}
}

static void take_memberships(struct sa *sa, struct sa_client *client, struct decoder *in)
{
	for (uint32_t left = decode_count(in, MEMBERSHIP_SIZE); left; left--) {
		uint8_t mgid[GID_SIZE];

		decode_bytes(in, mgid, sizeof(mgid));

		struct group *group = groups_find(sa, mgid);
		uint64_t guid = decode_u64(in);
		uint8_t join_state = decode_u8(in) & ALL_JOIN_STATES;
		bool is_own = guid == client->guid || registry_of_alias(sa, guid) == client;

		if (group && join_state && is_own &&
		    client->memberships.count < sa->sm->config->max_groups_per_port)
			groups_set_state(sa, group, client, guid, join_state);
	}
}

static void write_services(const struct sa_client *client, struct buffer *out)
{
	encode_u32(out, client->services.count);
	vec_foreach(service, &client->services) {
		buffer_add(out, &service->record, sizeof(service->record));
		encode_u64(out, service->expires_at);
	}
}

static void take_services(struct sa *sa, struct sa_client *client, struct decoder *in,
			  const struct volume *volume)
{
	for (uint32_t left = decode_count(in, sizeof(struct service_record)); left; left--) {
		struct service service;

		decode_bytes(in, &service.record, sizeof(service.record));
		service.expires_at = decode_u64(in);
		if (service.expires_at <= volume->master_time)
			continue;
		if (service.expires_at != NEVER)
			service.expires_at =
				volume->own_time +
				MIN(service.expires_at - volume->master_time, UINT32_MAX * SECOND);
		services_inherit(sa, client, &service);
	}
}

static void write_subscribers(const struct sa_client *client, struct buffer *out)
{
	encode_u32(out, client->subscribers.count);
	vec_foreach(each, &client->subscribers) {
		const struct subscriber *subscriber = *each;
		const struct mad_address *address = &subscriber->address;
		const uint8_t small[] = { subscriber->trusted, address->sl, address->has_grh,
					  address->hop_limit, address->traffic_class };

		encode_u32(out, address->qpn);
		encode_u32(out, address->flow_label);
		buffer_add(out, small, sizeof(small));
		buffer_add(out, address->gid, sizeof(address->gid));
		encode_blob(out, subscriber->subscriptions.at,
			    subscriber->subscriptions.count * sizeof(struct inform_info));
	}
}

/* The index of a P_Key is of one port's table, so Reports now go in the default partition. */
static void take_subscriber(struct sa *sa, struct sa_client *client, struct decoder *in)
{
	struct mad_address address = sm_address_of(sa->sm, 0);

	address.qpn = decode_u32(in) & MAX_QPN;
	address.flow_label = decode_u32(in) & MAX_FLOW_LABEL;

	bool is_trusted = decode_u8(in);

	address.sl = decode_u8(in) % SL_COUNT;
	address.has_grh = decode_u8(in);
	address.hop_limit = decode_u8(in);
	address.traffic_class = decode_u8(in);
	decode_bytes(in, address.gid, sizeof(address.gid));

	struct decoder list = decode_blob(in);
	uint32_t count = list.left / sizeof(struct inform_info);

	if (!count)
		return;

	struct subscriber *subscriber = reports_add_subscriber(sa, client);

	subscriber->address = address;
	subscriber->trusted = is_trusted;
	vec_extend(&subscriber->subscriptions, count);
	decode_bytes(&list, subscriber->subscriptions.at, count * sizeof(struct inform_info));
	sa->stats.subscriptions += count;
}

static void write_client(const struct sa_client *client, struct buffer *out)
{
	encode_u64(out, client->guid);
	aliases_write_record(client, out);
	write_memberships(client, out);
	write_services(client, out);
	write_subscribers(client, out);
}

static void take_client(struct sa *sa, struct decoder in, const struct volume *volume)
{
	uint64_t guid = decode_u64(&in);

	if (!guid || registry_find(sa, guid))
		return;

	struct sa_client *client = registry_enrol_guid(sa, guid);

	aliases_inherit(sa, client, &in);
	take_memberships(sa, client, &in);
	take_services(sa, client, &in, volume);
	for (uint32_t left = decode_count(&in, SUBSCRIBER_SIZE); left; left--)
		take_subscriber(sa, client, &in);

	uint32_t port = registry_port(sa, client);

	if (port != NONE)
		groups_check_pkeys(sa, port);
}

void bequest_write(const struct sa *sa, uint32_t index, struct buffer *out)
{
	const struct sa_group *group = sa_group_at(sa, index / 2);

	if (index % 2 == 0 && group)
		write_group(group, out);
	else if (index % 2 == 1 && index / 2 < sa->registry.all.count)
		write_client(sa->registry.all.at[index / 2], out);
}

void bequest_take(struct sa *sa, const struct volume *volume)
{
	for (uint32_t index = 0; index < volume->records.count; index += 2)
		take_group(sa, volume_record(volume, index));
	for (uint32_t index = 1; index < volume->records.count; index += 2)
		take_client(sa, volume_record(volume, index), volume);
	sa->must_find_absentees = true;
}
