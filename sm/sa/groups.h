/*
 * Multicast groups, their members and their MLIDs.
 *
 * Each group has an MLID of its own, but for IPv6's solicited-node groups: there is one for every
 * address, far more than a switch can hold, so those of a partition share. A group that is not
 * standing lasts as long as it has a full member, whether that receives or only sends.
 */
#pragma once

#include "sm/sa/registry.h"

enum {
	JOIN_RECEIVES = JOIN_FULL | JOIN_NON_MEMBER,
	JOIN_SUSTAINS = JOIN_FULL | JOIN_SEND_ONLY_FULL,
};

struct group {
	struct sa_group public; /* first, so that a group is its own search key: the MGID */
	LIST_ENTRY(group) sharing;
	uint32_t index;	     /* in groups.all */
	uint32_t sustainers; /* members that keep it alive */
	uint64_t origin;     /* identifies the request for which we chose the MGID */
};

LIST_HEAD(group_list, group);

struct groups *groups_create(void);
void groups_clear(struct sa *sa);
void groups_destroy(struct groups *groups);

/* Whether the MLIDs that the last master gave out are known, so that we can give ours. */
bool groups_have_started(const struct sa *sa);

/* The trees are gone, and later there are new ones that are ready for a round. */
void groups_forget_trees(struct sa *sa);
void groups_prepare_round(struct sa *sa);

void groups_list_members(const struct sa *sa, uint32_t offset, member_vec *members);

/* The first of the groups that share an MLID; NULL if it is free. */
const struct group *groups_at(const struct sa *sa, uint32_t offset);

/* Makes the standing groups those of the configuration. */
void groups_configure(struct sa *sa);
void groups_configure_partition(struct sa *sa, unsigned pkey);

/* False if this configuration adds standing groups for which there is no MLID. */
bool groups_have_room(const struct sa *sa, const struct config *config, unsigned pkey,
		      struct error *error);

/* Whether some standing group has no MLID, or one that not every switch can forward. */
bool groups_describe_shortage(const struct sa *sa, struct error *alarm);

struct group *groups_find(const struct sa *sa, const uint8_t *mgid);
struct group *groups_find_broadcast(const struct sa *sa, uint16_t pkey);

/*
 * Gives it an MLID, or returns NULL. The last few are a reserve for ports in few groups, lest one
 * host, or the configuration, take them all.
 */
struct group *groups_add(struct sa *sa, const struct sa_group *terms, bool may_use_reserve);

/* One of the last master's, with its MLID. It lasts until the next groups_configure() at least. */
void groups_inherit(struct sa *sa, const struct sa_group *terms, uint64_t origin);

/* 'guid' is the client's own or an alias. NULL if it is no member. */
struct sa_member *groups_member(const struct sa_client *client, const struct group *group,
				uint64_t guid);

/* Adds, changes or, with a state of 0, removes a member. That may free the group. */
void groups_set_state(struct sa *sa, struct group *group, struct sa_client *client, uint64_t guid,
		      uint8_t join_state);

/* Ends all the memberships of a port, those of one alias, or those that it has no P_Key for. */
void groups_drop_port(struct sa *sa, struct sa_client *client);
void groups_drop_alias(struct sa *sa, struct sa_client *client, uint64_t guid);
void groups_check_pkeys(struct sa *sa, uint32_t port);
