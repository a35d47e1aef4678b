#include "sm/sa/member_record.h"

#include <infiniband/umad_sa_mcm.h>

#include "sm/sa/access.h"
#include "sm/sa/bottleneck.h"
#include "sm/sa/groups.h"
#include "sm/sa/joins.h"
#include "sm/sa/state.h"
#include "util/hash.h"

enum member_component {
	MEMBER_MGID,
	MEMBER_PORT_GID,
	MEMBER_QKEY,
	MEMBER_MTU = 5,
	MEMBER_TCLASS,
	MEMBER_PKEY,
	MEMBER_RATE = 9,
	MEMBER_LIFETIME = 11,
	MEMBER_SL,
	MEMBER_FLOW_LABEL,
	MEMBER_HOP_LIMIT,
	MEMBER_SCOPE,
	MEMBER_JOIN_STATE,
};

enum {
	NEEDED_TO_JOIN =
		COMPONENT(MEMBER_MGID) | COMPONENT(MEMBER_PORT_GID) | COMPONENT(MEMBER_JOIN_STATE),
	NEEDED_TO_CREATE = COMPONENT(MEMBER_QKEY) | COMPONENT(MEMBER_PKEY) | COMPONENT(MEMBER_SL) |
			   COMPONENT(MEMBER_FLOW_LABEL) | COMPONENT(MEMBER_TCLASS),

	MODEST_GROUP_COUNT = 64, /* a port in fewer may take the last MLIDs */

	MGID_TRANSIENT = 0x10,	     /* the only flag there is */
	ASSIGNED_SIGNATURE = 0xa01b, /* of the MGIDs that the SA chooses */
};

/* A join or a leave, as far as it has been understood. */
struct join {
	struct query *query;
	struct umad_sa_mcmember_record asked;
	uint32_t port;
	uint64_t guid;
	uint8_t state;
};

static const uint8_t zero_gid[GID_SIZE];

/* 'guid' is 0 for the record of the group itself. */
static struct umad_sa_mcmember_record make_record(const struct sm *sm, const struct sa_group *group,
						  uint64_t guid, uint8_t join_state)
{
	struct umad_sa_mcmember_record record = {
		.qkey = htobe32(group->qkey),
		.mlid = htobe16(group->mlid),
		.mtu = constraint_exactly(group->mtu),
		.tclass = group->traffic_class,
		.pkey = htobe16(group->pkey),
		.rate = constraint_exactly(group->rate),
		.pkt_life = constraint_exactly(group->lifetime),
		/* umad_sa_mcm_set_sl_flow_hop() overflows an int from SL 8 on. */
		.sl_flow_hop = htobe32((uint32_t)group->sl << 28 | group->flow_label << 8 |
				       group->hop_limit),
		.scope_state = group->mgid[1] << 4 | join_state,
	};

	memcpy(record.mgid, group->mgid, GID_SIZE);
	if (guid)
		access_put_gid(sm, guid, record.portgid);
	return record;
}

static void add_reply(const struct join *join, const struct sa_group *group, uint8_t join_state)
{
	struct umad_sa_mcmember_record record =
		make_record(join->query->sm, group, join->guid, join_state);

	memcpy(record.portgid, join->asked.portgid, GID_SIZE);
	record.proxy_join = join->port != join->query->port ? 0x80 : 0;
	query_add(join->query, &record);
}

static bool read_join(struct query *query, uint64_t needed, struct join *join)
{
	join->query = query;
	memcpy(&join->asked, query->record, sizeof(join->asked));
	if (!query_has(query, MEMBER_MGID))
		memset(join->asked.mgid, 0, GID_SIZE);
	join->port = access_port_of_gid(query->sa, join->asked.portgid);
	join->guid = get_be64(join->asked.portgid + 8);
	join->state = join->asked.scope_state & 0xf;
	if (!query_requires(query, needed))
		return false;
	if (join->port == NONE || !access_sees_port(query, join->port))
		query_refuse(query, UMAD_SA_STATUS_REQ_INVALID,
			     "PortGID %s is that of no port that the sender can see",
			     sa_gid_text(join->asked.portgid).text);
	else if (!join->state)
		query_refuse(query, UMAD_SA_STATUS_REQ_INVALID, "JoinState is 0, not 1 to 15");
	else if (!query->sm->config->allow_proxy_joins)
		access_may_act_for(query, join->port, "PortGID");
	return !query->status;
}

static bool is_in_partition(const struct join *join, uint16_t pkey)
{
	const struct subnet *subnet = &join->query->sm->subnet;
	uint32_t outsider =
		access_key(join->query->sa, join->port, pkey) ? join->query->port : join->port;

	if (access_key(join->query->sa, join->port, pkey) &&
	    access_sees_partition(join->query, pkey))
		return true;
	query_refuse(join->query, UMAD_SA_STATUS_REQ_INVALID,
		     "group %s has P_Key 0x%04x, which %s does not hold",
		     sa_gid_text(join->asked.mgid).text, pkey,
		     fabric_port_name(&subnet->fabric, outsider).text);
	return false;
}

static bool refuse_link(const struct join *join, const struct sa_group *group, enum scale scale,
			uint8_t has, uint8_t needs)
{
	struct label setting = scale == SCALE_MTU ? text_label("ipoib_mtu = %u", mtu_bytes(has))
						  : text_label("ipoib_rate = %gG",
							       rate_code_nominal(has) / 1000.0);
	struct label advice = text_label("; mend the link, or set %s for partition 0x%x",
					 setting.text, group->pkey & PKEY_BASE_MASK);

	query_refuse(join->query, UMAD_SA_STATUS_REQ_INVALID,
		     "the port's %s is %s, but that of group %s is %s%s",
		     scale == SCALE_MTU ? "MTU" : "rate", scale_text(scale, has).text,
		     sa_gid_text(group->mgid).text, scale_text(scale, needs).text,
		     ipoib_owns_mgid(group->mgid) ? advice.text : "");
	return false;
}

static bool link_suffices(const struct join *join, const struct sa_group *group)
{
	const struct subnet *subnet = &join->query->sm->subnet;
	uint8_t mtu = bottleneck_port_mtu(subnet, join->port),
		rate = bottleneck_port_rate(subnet, join->port);

	if (mtu < group->mtu)
		return refuse_link(join, group, SCALE_MTU, mtu, group->mtu);
	if (rate_code_rank(rate) < rate_code_rank(group->rate))
		return refuse_link(join, group, SCALE_RATE, rate, group->rate);
	return true;
}

static bool terms_agree(const struct join *join, const struct group *group)
{
	struct query *query = join->query;
	struct umad_sa_mcmember_record record = make_record(query->sm, &group->public, 0, 0);
	uint64_t mask = query->mask & ~(NEEDED_TO_JOIN | COMPONENT(MEMBER_SCOPE));
	uint32_t field =
		layout_mismatch(&member_layout, mask, 0, query->record, (uint8_t *)&record);

	if (field != NONE)
		query_refuse(query, UMAD_SA_STATUS_REQ_INVALID, "%s is %s, but group %s has %s",
			     member_layout.components[field].name,
			     layout_text(&member_layout, field, mask, query->record).text,
			     sa_gid_text(record.mgid).text,
			     layout_text(&member_layout, field, mask, (uint8_t *)&record).text);
	return field == NONE;
}

static bool is_below_cap(const struct join *join, const struct sa_client *client)
{
	unsigned cap = join->query->sm->config->max_groups_per_port;

	if (client->memberships.count < cap)
		return true;
	query_refuse(join->query, UMAD_SA_STATUS_NO_RESOURCES,
		     "the port is in %u groups, and max_groups_per_port is %u",
		     client->memberships.count, cap);
	return false;
}

static bool mgid_is_valid(const struct join *join)
{
	const uint8_t *mgid = join->asked.mgid;
	const char *fault = NULL;

	if (!memcmp(mgid, zero_gid, GID_SIZE))
		return true;
	if (mgid[0] != 0xff)
		fault = "must start with ff";
	else if (mgid[1] & 0xf0 & ~MGID_TRANSIENT)
		fault = "has flags other than 0 or 1";
	else if (get_be16(mgid + 2) == ASSIGNED_SIGNATURE &&
		 (mgid[1] & 0xf) == UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL)
		fault = "is of the kind that only the SA may choose";
	else if (ipoib_owns_mgid(mgid) &&
		 (get_be16(mgid + 4) ^ be16toh(join->asked.pkey)) & PKEY_BASE_MASK)
		fault = "is that of an IPoIB group of another partition";
	if (fault)
		query_refuse(join->query, UMAD_SA_STATUS_REQ_INVALID, "MGID %s %s (P_Key 0x%04x)",
			     sa_gid_text(mgid).text, fault, be16toh(join->asked.pkey));
	return !fault;
}

/* Hosts often try to send to a group that nobody listens to. That is counted, not logged. */
static bool may_create(const struct join *join)
{
	struct query *query = join->query;

	if (join->state & JOIN_SUSTAINS && !(NEEDED_TO_CREATE & ~query->mask))
		return mgid_is_valid(join) && is_in_partition(join, be16toh(join->asked.pkey));
	query->sa->stats.joins_without_group++;
	if (!(join->state & JOIN_SUSTAINS))
		query_fail(query, UMAD_SA_STATUS_REQ_INVALID);
	else if (!(join->state & JOIN_FULL))
		query_fail(query, UMAD_SA_STATUS_INSUF_COMPS);
	else
		query_refuse(
			query, UMAD_SA_STATUS_INSUF_COMPS,
			"there is no group %s, and to create one the component mask, 0x%" PRIx64
			", must include 0x%x%s",
			sa_gid_text(join->asked.mgid).text, query->mask, NEEDED_TO_CREATE,
			ipoib_owns_mgid(join->asked.mgid) ? "; has its partition ipoib = yes?"
							  : "");
	return false;
}

/* Takes the usual value if that is allowed and accepted, so that other ports can join too. */
static bool choose(const struct join *join, struct constraint constraint, unsigned component,
		   uint8_t usual, uint8_t *best)
{
	struct constraint reachable = { constraint.scale, UMAD_SA_SELECTOR_EXACTLY, usual };
	bool wants_best = query_has(join->query, component) &&
			  constraint.relation == UMAD_SA_SELECTOR_LARGEST_AVAIL;

	if (!wants_best && constraint_accepts(constraint, usual) &&
	    constraint_lower(reachable, best))
		return true;
	if (constraint_lower(constraint, best))
		return true;
	query_refuse(join->query, UMAD_SA_STATUS_REQ_INVALID,
		     "%s must be %s, but the port and the policy allow at most %s",
		     member_layout.components[component].name, constraint_text(constraint).text,
		     scale_text(constraint.scale, *best).text);
	return false;
}

static bool choose_limits(const struct join *join, const struct traffic_terms *class,
			  struct sa_group *group)
{
	const struct query *query = join->query;
	const struct sm *sm = query->sm;
	const struct group *broadcast = groups_find_broadcast(query->sa, group->pkey);

	group->mtu = bottleneck_port_mtu(&sm->subnet, join->port);
	group->rate = bottleneck_port_rate(&sm->subnet, join->port);
	group->lifetime = class->has_lifetime ? class->lifetime : sm->config->subnet_timeout;
	bottleneck_cap(sm->config, class, &group->mtu, &group->rate);
	return choose(join, constraint_read(SCALE_MTU, query->mask, MEMBER_MTU, join->asked.mtu),
		      MEMBER_MTU, broadcast ? broadcast->public.mtu : IPOIB_DEFAULT_MTU,
		      &group->mtu) &&
	       choose(join, constraint_read(SCALE_RATE, query->mask, MEMBER_RATE, join->asked.rate),
		      MEMBER_RATE, broadcast ? broadcast->public.rate : IPOIB_DEFAULT_RATE,
		      &group->rate) &&
	       choose(join,
		      constraint_read(SCALE_LIFETIME, query->mask, MEMBER_LIFETIME,
				      join->asked.pkt_life),
		      MEMBER_LIFETIME, group->lifetime, &group->lifetime);
}

/* Only its limits apply: Linux asks for the broadcast group's SL, and rejects any other. */
static struct traffic_terms class_of(const struct sa *sa, const struct sa_group *group)
{
	struct traffic traffic = { .source = NONE,
				   .destination = NONE,
				   .pkey = group->pkey,
				   .names_pkey = true,
				   .is_ipoib_group = ipoib_owns_mgid(group->mgid) };
	struct traffic_terms terms;

	traffic_classify(sa->sm->config->qos, &sa->sm->subnet.fabric, &traffic, &terms);
	partitions_apply_terms(sa->sm->config->partitions, sa->sm->config->qos, group->pkey,
			       &terms);
	return terms;
}

static struct group *create_group(const struct join *join, uint64_t origin)
{
	struct query *query = join->query;
	struct sa_group terms = { .qkey = be32toh(join->asked.qkey),
				  .pkey = be16toh(join->asked.pkey) | PKEY_FULL,
				  .traffic_class = join->asked.tclass };

	memcpy(terms.mgid, join->asked.mgid, GID_SIZE);
	umad_sa_mcm_get_sl_flow_hop(join->asked.sl_flow_hop, &terms.sl, &terms.flow_label,
				    query_has(query, MEMBER_HOP_LIMIT) ? &terms.hop_limit : NULL);

	struct traffic_terms class = class_of(query->sa, &terms);
	const struct group *broadcast = groups_find_broadcast(query->sa, terms.pkey);

	if (!choose_limits(join, &class, &terms))
		return NULL;
	/* A host that has yet to hear of new terms would make a group that no other can join. */
	if (broadcast && ipoib_owns_mgid(terms.mgid) && !terms_agree(join, broadcast))
		return NULL;

	bool is_modest =
		registry_of_port(query->sa, join->port)->memberships.count < MODEST_GROUP_COUNT;
	struct group *group = groups_add(query->sa, &terms, is_modest);

	if (!group) {
		query_refuse(query, UMAD_SA_STATUS_NO_RESOURCES,
			     "group %s needs a multicast LID, but %u of the %u that the switches "
			     "hold are taken%s",
			     sa_gid_text(terms.mgid).text, query->sa->stats.mlids,
			     trees_capacity(query->sm->trees),
			     is_modest ? "" : ", and the last are kept for ports in few groups");
		return NULL;
	}
	group->origin = origin;
	return group;
}

/* The MGID follows from the request, so one that is sent again finds the group that it made. */
static uint64_t assign_mgid(struct join *join)
{
	const struct query *query = join->query;
	uint64_t origin = hash_mix(hash_mix(join->guid ^ query->tid) ^
				   hash_bytes(&join->asked, sizeof(join->asked)));
	uint8_t scope = query_has(query, MEMBER_SCOPE) ? join->asked.scope_state >> 4
						       : UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL;
	uint8_t *mgid = join->asked.mgid;
	const struct group *group;
	uint32_t serial = origin;

	mgid[0] = 0xff;
	mgid[1] = MGID_TRANSIENT | scope;
	put_be16(mgid + 2, ASSIGNED_SIGNATURE);
	put_be64(mgid + 4, query->sm->config->prefix);
	do {
		put_be32(mgid + 12, serial++);
		group = groups_find(query->sa, mgid);
	} while (group && group->origin != origin);
	return origin;
}

/* The group, made if need be, if the port may join it. */
static struct group *admit(struct join *join, const struct sa_client *client)
{
	struct group *group = groups_find(join->query->sa, join->asked.mgid);
	uint64_t origin = 0;

	if (!group && !may_create(join))
		return NULL;
	if (!group && !join->asked.mgid[0]) {
		origin = assign_mgid(join);
		group = groups_find(join->query->sa, join->asked.mgid);
	}
	if (!group)
		return is_below_cap(join, client) ? create_group(join, origin) : NULL;
	if (!is_in_partition(join, group->public.pkey) || !terms_agree(join, group) ||
	    !link_suffices(join, &group->public))
		return NULL;
	if (!groups_member(client, group, join->guid) && !is_below_cap(join, client))
		return NULL;
	return group;
}

enum progress member_record_join(struct query *query)
{
	struct sa *sa = query->sa;
	struct join join;

	if (!groups_have_started(sa))
		return QUERY_LATER;
	if (!read_join(query, NEEDED_TO_JOIN & ~COMPONENT(MEMBER_MGID), &join))
		return QUERY_DONE;
	if (!query->sm->assigned.ports.at[join.port].in_service)
		return QUERY_LATER;

	struct sa_client *client = registry_enrol(sa, join.port);
	struct group *group = admit(&join, client);

	if (!group)
		return QUERY_DONE;

	const struct sa_member *member = groups_member(client, group, join.guid);
	uint8_t state = join.state | (member ? member->join_state : 0);

	groups_set_state(sa, group, client, join.guid, state);
	sa->stats.joins++;
	add_reply(&join, &group->public, state);
	return joins_await_tree(query, group->public.mlid - FIRST_MULTICAST_LID, join.port);
}

enum progress member_record_leave(struct query *query)
{
	struct sa *sa = query->sa;
	struct join join;

	if (!groups_have_started(sa))
		return QUERY_LATER;
	if (!read_join(query, NEEDED_TO_JOIN, &join))
		return QUERY_DONE;

	struct sa_client *client = registry_of_port(sa, join.port);
	struct group *group = groups_find(sa, join.asked.mgid);
	const struct sa_member *member = group ? groups_member(client, group, join.guid) : NULL;

	/* Routine: the leave was sent twice, or the port had joined under another master. */
	if (!member)
		return query_fail(query, UMAD_SA_STATUS_REQ_INVALID);
	if (join.state & ~member->join_state)
		return query_refuse(query, UMAD_SA_STATUS_REQ_INVALID,
				    "JoinState is 0x%x, but the port has 0x%x in group %s",
				    join.state, member->join_state,
				    sa_gid_text(join.asked.mgid).text);

	uint8_t left = member->join_state & ~join.state;

	add_reply(&join, &group->public, left);
	groups_set_state(sa, group, client, join.guid, left);
	sa->stats.leaves++;
	return QUERY_DONE;
}

static void offer_member(struct query *query, const struct sa_group *group,
			 const struct sa_member *member)
{
	struct umad_sa_mcmember_record record = make_record(
		query->sm, group, member ? member->guid : 0, member ? member->join_state : 0);

	query_offer(query, &record);
}

/* Only a trusted sender is shown a group's members; others get one record, with no port in it. */
static void offer_group(struct query *query, const struct sa_group *group)
{
	query->work++;
	if (!access_sees_partition(query, group->pkey))
		return;
	if (!query->trusted || !group->members.count) {
		offer_member(query, group, NULL);
		return;
	}
	vec_foreach(member, &group->members)
		offer_member(query, group, member);
}

static enum progress list_memberships(struct query *query)
{
	uint8_t *gid = query->record + offsetof(struct umad_sa_mcmember_record, portgid);
	uint32_t port = access_port_of_gid(query->sa, gid);
	const struct sa_client *client = port == NONE ? NULL : registry_of_port(query->sa, port);

	if (!client || (port != query->port && !query->trusted))
		return QUERY_DONE;
	put_be64(gid, query->sm->config->prefix);
	vec_foreach(membership, &client->memberships) {
		const struct sa_group *group = &membership->group->public;

		offer_member(query, group, &group->members.at[membership->index]);
	}
	return QUERY_DONE;
}

enum progress member_record_list(struct query *query)
{
	const struct sa *sa = query->sa;
	const struct group *group;

	if (!groups_have_started(sa))
		return QUERY_LATER;
	query->flags = COMPONENT(MEMBER_JOIN_STATE);
	if (query_has(query, MEMBER_PORT_GID) &&
	    memcmp(query->record + GID_SIZE, zero_gid, GID_SIZE) != 0)
		return list_memberships(query);
	query->mask &= ~COMPONENT(MEMBER_PORT_GID);
	if (!query->trusted)
		query->mask &= ~COMPONENT(MEMBER_JOIN_STATE);
	if (query_has(query, MEMBER_MGID)) {
		if ((group = groups_find(sa, query->record)))
			offer_group(query, &group->public);
		return QUERY_DONE;
	}
	if (query->cursor.outer >= trees_count(query->sm->trees))
		return QUERY_DONE;
	for (group = groups_at(sa, query->cursor.outer); group; group = LIST_NEXT(group, sharing))
		offer_group(query, &group->public);
	query->cursor.outer++;
	return QUERY_MORE;
}
