#include "sm/sa/groups.h"

#include <arpa/inet.h>
#include <search.h>

#include "sm/sa/access.h"
#include "sm/sa/reports.h"
#include "sm/sa/state.h"

enum {
	RESERVE_DIVISOR = 8,
	IPV6_SIGNATURE = 0x601b,
};

struct groups {
	VEC(struct group *) all;
	void *by_mgid;		    /* for tsearch() */
	struct group_list *by_mlid; /* counted from FIRST_MULTICAST_LID, as the offsets here are */
	struct map shared_offsets;  /* by P_Key */
	uint32_t first_free;	    /* no lower offset is */
	uint32_t lacking;	    /* standing groups that got no MLID */
	bool started;
};

struct label sa_gid_text(const uint8_t *gid)
{
	struct label label;

	inet_ntop(AF_INET6, gid, label.text, sizeof(label.text));
	return label;
}

const struct sa_group *sa_group_at(const struct sa *sa, uint32_t index)
{
	return index < sa->groups->all.count ? &sa->groups->all.at[index]->public : NULL;
}

static int compare_mgids(const void *a, const void *b)
{
	return memcmp(a, b, GID_SIZE);
}

struct group *groups_find(const struct sa *sa, const uint8_t *mgid)
{
	struct group **found = tfind(mgid, &sa->groups->by_mgid, compare_mgids);

	return found ? *found : NULL;
}

struct group *groups_find_broadcast(const struct sa *sa, uint16_t pkey)
{
	uint8_t mgid[GID_SIZE];

	ipoib_broadcast_mgid(pkey, mgid);
	return groups_find(sa, mgid);
}

/* ff02::1:ffXX:XXXX, as IPoIB maps it. */
static bool is_solicited_node(const uint8_t *mgid)
{
	static const uint8_t middle[] = { 0, 0, 0, 0, 0, 1, 0xff };

	return get_be16(mgid + 2) == IPV6_SIGNATURE && !memcmp(mgid + 6, middle, sizeof(middle));
}

static uint32_t capacity(const struct sa *sa)
{
	return trees_capacity(sa->sm->trees);
}

static bool is_free(const struct sa *sa, uint32_t offset)
{
	return offset < capacity(sa) && LIST_EMPTY(&sa->groups->by_mlid[offset]);
}

/* Hosts may still be using an inherited MLID, so one is taken only if there is no other. */
static uint32_t find_free_offset(struct sa *sa)
{
	struct groups *groups = sa->groups;
	uint32_t inherited = NONE;

	while (groups->first_free < capacity(sa) && !is_free(sa, groups->first_free))
		groups->first_free++;
	for (uint32_t offset = groups->first_free; offset < capacity(sa); offset++) {
		if (!is_free(sa, offset))
			continue;
		if (!trees_is_inherited(sa->sm->trees, offset))
			return offset;
		inherited = offset;
	}
	return inherited;
}

static uint32_t offset_of(const struct group *group)
{
	return group->public.mlid - FIRST_MULTICAST_LID;
}

static struct group *create_at(struct sa *sa, const struct sa_group *terms, uint32_t offset)
{
	struct groups *groups = sa->groups;
	struct group *group = xcalloc(1, sizeof(*group));

	group->public = *terms;
	group->public.mlid = FIRST_MULTICAST_LID + offset;
	group->index = groups->all.count;
	vec_push(&groups->all, group);
	if (!tsearch(group, &groups->by_mgid, compare_mgids))
		abort();
	sa->stats.groups++;
	sa->stats.mlids += LIST_EMPTY(&groups->by_mlid[offset]);
	LIST_INSERT_HEAD(&groups->by_mlid[offset], group, sharing);
	trees_touch(sa->sm->trees, offset);
	reports_announce_group(sa, UMAD_SM_MGID_CREATED_TRAP, &group->public);
	return group;
}

static uint32_t reserve(const struct sa *sa)
{
	return capacity(sa) / RESERVE_DIVISOR;
}

/* How many MLIDs can be given out before the reserve is touched. */
static uint32_t spare_mlids(const struct sa *sa)
{
	uint32_t limit = capacity(sa) - reserve(sa);

	return limit - MIN(sa->stats.mlids, limit);
}

struct group *groups_add(struct sa *sa, const struct sa_group *terms, bool may_use_reserve)
{
	bool shares = is_solicited_node(terms->mgid);
	uint32_t offset = shares ? map_get(&sa->groups->shared_offsets, terms->pkey) : NONE;

	if (offset == NONE && (may_use_reserve || spare_mlids(sa)))
		offset = find_free_offset(sa);
	if (offset == NONE)
		return NULL;
	if (shares)
		map_put(&sa->groups->shared_offsets, terms->pkey, offset);
	return create_at(sa, terms, offset);
}

void groups_inherit(struct sa *sa, const struct sa_group *terms, uint64_t origin)
{
	struct groups *groups = sa->groups;
	uint32_t offset = terms->mlid - FIRST_MULTICAST_LID;
	bool shares = is_solicited_node(terms->mgid);

	if (offset >= MLID_COUNT || groups_find(sa, terms->mgid))
		return;
	if (groups_at(sa, offset) &&
	    !(shares && map_get(&groups->shared_offsets, terms->pkey) == offset))
		return;
	if (shares)
		map_put(&groups->shared_offsets, terms->pkey, offset);

	struct group *group = create_at(sa, terms, offset);

	group->origin = origin;
	group->public.standing = true;
}

static struct group_place *membership_of(const struct sa_client *client, const struct group *group,
					 uint64_t guid)
{
	vec_foreach(membership, &client->memberships)
		if (membership->group == group &&
		    group->public.members.at[membership->index].guid == guid)
			return membership;
	return NULL;
}

struct sa_member *groups_member(const struct sa_client *client, const struct group *group,
				uint64_t guid)
{
	const struct group_place *membership = client ? membership_of(client, group, guid) : NULL;

	return membership ? &group->public.members.at[membership->index] : NULL;
}

static void remove_member(struct sa *sa, struct group *group, uint32_t index)
{
	const struct sa_member *member = &group->public.members.at[index];
	const struct sa_member *last = &group->public.members.at[group->public.members.count - 1];
	struct sa_client *client = registry_find(sa, member->port_guid);
	uint32_t place = membership_of(client, group, member->guid) - client->memberships.at;

	membership_of(registry_find(sa, last->port_guid), group, last->guid)->index = index;
	vec_remove(&client->memberships, place);
	vec_remove(&group->public.members, index);
}

static void destroy(struct sa *sa, struct group *group)
{
	struct groups *groups = sa->groups;
	uint32_t offset = offset_of(group);

	while (group->public.members.count)
		remove_member(sa, group, group->public.members.count - 1);
	vec_free(&group->public.members);
	tdelete(group, &groups->by_mgid, compare_mgids);
	groups->all.at[groups->all.count - 1]->index = group->index;
	vec_remove(&groups->all, group->index);
	LIST_REMOVE(group, sharing);
	sa->stats.groups--;
	if (LIST_EMPTY(&groups->by_mlid[offset])) {
		sa->stats.mlids--;
		groups->first_free = MIN(groups->first_free, offset);
		if (map_get(&groups->shared_offsets, group->public.pkey) == offset)
			map_remove(&groups->shared_offsets, group->public.pkey);
	}
	free(group);
}

static void destroy_if_deserted(struct sa *sa, struct group *group)
{
	if (group->public.standing || group->sustainers)
		return;
	trees_touch(sa->sm->trees, offset_of(group));
	reports_announce_group(sa, UMAD_SM_MGID_DESTROYED_TRAP, &group->public);
	destroy(sa, group);
}

void groups_set_state(struct sa *sa, struct group *group, struct sa_client *client, uint64_t guid,
		      uint8_t join_state)
{
	struct sa_member *member = groups_member(client, group, guid);

	if (!member) {
		*vec_add(&client->memberships) =
			(struct group_place){ group, group->public.members.count };
		member = vec_add(&group->public.members);
		*member = (struct sa_member){ .guid = guid, .port_guid = client->guid };
	}
	if (member->join_state != join_state)
		trees_touch(sa->sm->trees, offset_of(group));
	group->sustainers +=
		!!(join_state & JOIN_SUSTAINS) - !!(member->join_state & JOIN_SUSTAINS);
	member->join_state = join_state;
	if (!join_state)
		remove_member(sa, group, member - group->public.members.at);
	destroy_if_deserted(sa, group);
}

typedef bool doomed_fn(const struct sa *sa, const struct sa_group *group,
		       const struct sa_member *member, uint64_t argument);

static void drop_where(struct sa *sa, struct sa_client *client, doomed_fn *is_doomed,
		       uint64_t argument)
{
	/* A group that ends takes its other members along, and these may be the port's aliases. */
	for (uint32_t i = client->memberships.count; i--;) {
		if (i >= client->memberships.count)
			continue;

		struct group_place membership = client->memberships.at[i];
		const struct sa_group *group = &membership.group->public;
		const struct sa_member *member = &group->members.at[membership.index];

		if (!is_doomed || is_doomed(sa, group, member, argument))
			groups_set_state(sa, membership.group, client, member->guid, 0);
	}
}

void groups_drop_port(struct sa *sa, struct sa_client *client)
{
	drop_where(sa, client, NULL, 0);
}

static bool has_guid(UNUSED const struct sa *sa, UNUSED const struct sa_group *group,
		     const struct sa_member *member, uint64_t guid)
{
	return member->guid == guid;
}

void groups_drop_alias(struct sa *sa, struct sa_client *client, uint64_t guid)
{
	drop_where(sa, client, has_guid, guid);
}

/* Its switch port does not count: that is mended unseen, so the host would not join again. */
static bool lacks_pkey(const struct sa *sa, const struct sa_group *group,
		       UNUSED const struct sa_member *member, uint64_t port)
{
	return !access_held_key(sa, port, group->pkey);
}

void groups_check_pkeys(struct sa *sa, uint32_t port)
{
	struct sa_client *client = registry_of_port(sa, port);

	if (client && sa->sm->assigned.ports.at[port].pkeys)
		drop_where(sa, client, lacks_pkey, port);
}

static void apply_standing_terms(const struct config *config, const struct standing_group *standing,
				 struct sa_group *group)
{
	uint8_t max_rate = config->max_rate;

	memcpy(group->mgid, standing->mgid, GID_SIZE);
	group->qkey = standing->qkey;
	group->flow_label = standing->flow_label;
	group->pkey = standing->pkey;
	group->mtu = standing->mtu;
	group->rate = max_rate ? rate_code_min(standing->rate, max_rate) : standing->rate;
	group->lifetime = config->subnet_timeout;
	group->sl = standing->sl;
	group->traffic_class = standing->traffic_class;
	group->standing = true;
}

static bool travel_alike(const struct sa_group *a, const struct sa_group *b)
{
	return a->sl == b->sl && a->flow_label == b->flow_label &&
	       a->traffic_class == b->traffic_class;
}

static bool same_terms(const struct sa_group *a, const struct sa_group *b)
{
	return a->mtu == b->mtu && a->rate == b->rate && a->qkey == b->qkey && travel_alike(a, b);
}

/* A host copies the broadcast group's terms into its joins: all for IPoIB, some for rdma_cm. */
static void pass_on_terms(struct sa *sa, const struct sa_group *old,
			  const struct sa_group *broadcast)
{
	vec_foreach(each, &sa->groups->all) {
		struct sa_group *group = &(*each)->public;

		if (group->standing || group->pkey != broadcast->pkey)
			continue;
		if (ipoib_owns_mgid(group->mgid)) {
			group->qkey = broadcast->qkey;
			group->mtu = broadcast->mtu;
			group->rate = broadcast->rate;
		}
		if (ipoib_owns_mgid(group->mgid) || travel_alike(group, old)) {
			group->sl = broadcast->sl;
			group->flow_label = broadcast->flow_label;
			group->traffic_class = broadcast->traffic_class;
		}
	}
}

static void update_standing(struct sa *sa, const struct standing_group *standing,
			    struct sa_group *group)
{
	struct sa_group old = *group;

	apply_standing_terms(sa->sm->config, standing, group);
	if (same_terms(&old, group))
		return;
	if (groups_find_broadcast(sa, group->pkey) == container_of(group, struct group, public))
		pass_on_terms(sa, &old, group);
	if (group->members.count)
		sm_log(sa->sm, LOG_NOTICE,
		       "multicast group %s has new terms; its %u member%s will be told to join "
		       "again",
		       sa_gid_text(group->mgid).text, group->members.count,
		       text_plural(group->members.count));
	vec_foreach(member, &group->members) {
		uint32_t port = map_get(&sa->sm->subnet.fabric.port_by_guid, member->port_guid);

		if (port != NONE)
			sm_reregister(sa->sm, port);
	}
}

/*
 * Managers number the standing groups in the order of the configuration, so one takes the MLID of
 * its place from the last master too, unless that tree reaches beyond the group's partition.
 */
static bool create_standing(struct sa *sa, const struct standing_group *standing, uint32_t place)
{
	struct sa_group terms = { 0 };

	apply_standing_terms(sa->sm->config, standing, &terms);
	if (spare_mlids(sa) && is_free(sa, place) &&
	    trees_may_belong_to(sa->sm->trees, place, terms.pkey))
		return create_at(sa, &terms, place);
	return groups_add(sa, &terms, false);
}

static struct label standing_name(const struct config *config, const uint8_t *mgid, uint16_t pkey)
{
	const struct partition *partition = partitions_by_pkey(config->partitions, pkey);
	uint8_t broadcast[GID_SIZE];

	ipoib_broadcast_mgid(pkey, broadcast);
	if (partition && !memcmp(mgid, broadcast, GID_SIZE))
		return text_label("IPoIB in partition %s", partition->name);
	return text_label("group %s", sa_gid_text(mgid).text);
}

static void explain_shortage(const struct sa *sa, struct label example, uint32_t count,
			     struct error *why)
{
	struct label others = { 0 };

	if (count > 1)
		others = text_label(" and %u more group%s", count - 1, text_plural(count - 1));
	error_set(why,
		  "no multicast LID is left for %s%s: the switches hold %u, and the last %u are "
		  "kept for hosts' own groups; remove a partition, or do without IPoIB in one",
		  example.text, others.text, capacity(sa), reserve(sa));
}

/* For the groups of one P_Key, or of all for NONE. */
static void configure(struct sa *sa, unsigned pkey)
{
	const struct config *config = sa->sm->config;
	struct standing_group *standing;
	unsigned count =
		partitions_standing_groups(config->partitions, config->qos, pkey, &standing);

	vec_foreach(group, &sa->groups->all)
		if (pkey == NONE || pkey == ((*group)->public.pkey & PKEY_BASE_MASK))
			(*group)->public.standing = false;
	for (unsigned i = 0; i < count; i++) {
		struct group *group = groups_find(sa, standing[i].mgid);

		if (group && group->public.pkey == standing[i].pkey) {
			update_standing(sa, &standing[i], &group->public);
		} else if (group) {
			/* Its members are those of another partition. */
			group->sustainers = 0;
			destroy_if_deserted(sa, group);
		}
	}
	for (uint32_t i = sa->groups->all.count; i--;)
		destroy_if_deserted(sa, sa->groups->all.at[i]);

	uint32_t lacked = sa->groups->lacking;

	sa->groups->lacking = 0;
	for (unsigned i = 0; i < count; i++)
		if (!groups_find(sa, standing[i].mgid) &&
		    !create_standing(sa, &standing[i], pkey == NONE ? i : NONE))
			sa->groups->lacking++;
	if (sa->groups->lacking != lacked)
		sm_review_alarms(sa->sm);
	free(standing);
}

void groups_configure(struct sa *sa)
{
	configure(sa, NONE);
	sa->groups->started = true;
}

/* An MLID that this partition frees may be the one that another has lacked. */
void groups_configure_partition(struct sa *sa, unsigned pkey)
{
	configure(sa, sa->groups->lacking ? NONE : pkey);
}

bool groups_have_started(const struct sa *sa)
{
	return sa->groups->started;
}

void groups_forget_trees(struct sa *sa)
{
	sa->groups->started = false;
}

void groups_prepare_round(struct sa *sa)
{
	bool can_catch_up = sa->groups->lacking && spare_mlids(sa);

	if (!sa->groups->started) {
		vec_foreach(group, &sa->groups->all)
			trees_touch(sa->sm->trees, offset_of(*group));
	}
	if (!sa->groups->started || can_catch_up)
		groups_configure(sa);
}

void groups_list_members(const struct sa *sa, uint32_t offset, member_vec *members)
{
	const struct fabric *fabric = sa->sm->view.fabric;
	const struct group *group;

	LIST_FOREACH(group, &sa->groups->by_mlid[offset], sharing) {
		vec_foreach(member, &group->public.members) {
			uint32_t port = map_get(&fabric->port_by_guid, member->port_guid);
			bool receives = member->join_state & JOIN_RECEIVES;

			if (port != NONE)
				*vec_add(members) = (struct multicast_member){ port, receives };
		}
	}
}

const struct group *groups_at(const struct sa *sa, uint32_t offset)
{
	return LIST_FIRST(&sa->groups->by_mlid[offset]);
}

/* How many of a configuration's standing groups do not exist, and the name of the last. */
static uint32_t count_missing(const struct sa *sa, const struct config *config, unsigned pkey,
			      struct label *last)
{
	struct standing_group *standing;
	unsigned count =
		partitions_standing_groups(config->partitions, config->qos, pkey, &standing);
	const struct standing_group *found = NULL;
	uint32_t missing = 0;

	for (unsigned i = 0; i < count; i++) {
		if (!groups_find(sa, standing[i].mgid)) {
			found = &standing[i];
			missing++;
		}
	}
	if (found)
		*last = standing_name(config, found->mgid, found->pkey);
	free(standing);
	return missing;
}

bool groups_have_room(const struct sa *sa, const struct config *config, unsigned pkey,
		      struct error *error)
{
	/* Before the first trees, no standing group has taken its MLID yet. */
	unsigned scope = sa->groups->started && !sa->groups->lacking ? pkey : NONE;
	struct label last;
	uint32_t before = count_missing(sa, sa->sm->config, scope, &last);
	uint32_t after = count_missing(sa, config, scope, &last);

	if (after <= before || after <= spare_mlids(sa))
		return true;
	explain_shortage(sa, last, 1, error);
	return false;
}

bool groups_describe_shortage(const struct sa *sa, struct error *alarm)
{
	struct label last;
	uint32_t missing = sa->groups->lacking ? count_missing(sa, sa->sm->config, NONE, &last) : 0;

	if (missing) {
		explain_shortage(sa, last, missing, alarm);
		return true;
	}

	/* A switch with a smaller table may have come since the MLIDs were given out. */
	if (!sa->groups->started)
		return false;
	vec_foreach(each, &sa->groups->all) {
		const struct sa_group *group = &(*each)->public;

		if (!group->standing || offset_of(*each) < capacity(sa))
			continue;
		error_set(alarm,
			  "%s has multicast LID 0x%04x, but some switch holds only %u; replace "
			  "that switch, or restart the manager to number the groups afresh",
			  standing_name(sa->sm->config, group->mgid, group->pkey).text, group->mlid,
			  capacity(sa));
		return true;
	}
	return false;
}

uint32_t sa_count_rejoins(const struct sa *sa, const struct config *config)
{
	struct standing_group *standing;
	unsigned count =
		partitions_standing_groups(config->partitions, config->qos, NONE, &standing);
	uint32_t members = 0;

	for (unsigned i = 0; i < count; i++) {
		const struct group *group = groups_find(sa, standing[i].mgid);
		struct sa_group terms = { 0 };

		apply_standing_terms(config, &standing[i], &terms);
		if (group && !same_terms(&group->public, &terms))
			members += group->public.members.count;
	}
	free(standing);
	return members;
}

struct groups *groups_create(void)
{
	struct groups *groups = xcalloc(1, sizeof(*groups));

	groups->by_mlid = xcalloc(MLID_COUNT, sizeof(*groups->by_mlid));
	return groups;
}

void groups_clear(struct sa *sa)
{
	struct groups *groups = sa->groups;

	while (groups->all.count)
		destroy(sa, groups->all.at[groups->all.count - 1]);
	vec_free(&groups->all);
	map_free(&groups->shared_offsets);
	groups->lacking = 0;
	groups->started = false;
}

void groups_destroy(struct groups *groups)
{
	free(groups->by_mlid);
	free(groups);
}
