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
	MLID_COUNT = PERMISSIVE_LID - FIRST_MULTICAST_LID,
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

struct groups {
	VEC(struct group *) all;
	void *by_mgid;		    /* for tsearch() */
	struct group_list *by_mlid; /* counted from FIRST_MULTICAST_LID, as the offsets here are */
	struct map shared_offsets;  /* by P_Key */
	uint32_t first_free;	    /* no lower offset is */
	uint32_t lacking;	    /* standing groups that got no MLID */
	bool started; /* the MLIDs that the last master gave out are known, so we can give ours */
};

void groups_init(struct sa *sa);
void groups_clear(struct sa *sa);
void groups_free(struct sa *sa);

/* Makes the standing groups those of the configuration. */
void groups_configure(struct sa *sa);

/* Whether some got no MLID, and there is room now. */
bool groups_can_catch_up(const struct sa *sa);

/* False if this configuration adds standing groups for which there is no MLID. */
bool groups_have_room(const struct sa *sa, const struct config *config, struct error *error);

/* Whether some standing group has no MLID, or one that not every switch can forward. */
bool groups_describe_shortage(const struct sa *sa, struct error *alarm);

struct group *groups_find(const struct sa *sa, const uint8_t *mgid);
struct group *groups_find_broadcast(const struct sa *sa, uint16_t pkey);

/*
 * Gives it an MLID, or returns NULL. The last few are a reserve for ports in few groups, lest one
 * host, or the configuration, take them all.
 */
struct group *groups_create(struct sa *sa, const struct sa_group *terms, bool may_use_reserve);

/* 'guid' is the registrant's own or an alias. NULL if it is no member. */
struct sa_member *groups_member(const struct registrant *registrant, const struct group *group,
				uint64_t guid);

/* Adds, changes or, with a state of 0, removes a member. That may free the group. */
void groups_set_state(struct sa *sa, struct group *group, struct registrant *registrant,
		      uint64_t guid, uint8_t join_state);

/* Ends all the memberships of a port, those of one alias, or those that it has no P_Key for. */
void groups_drop_port(struct sa *sa, struct registrant *registrant);
void groups_drop_alias(struct sa *sa, struct registrant *registrant, uint64_t guid);
void groups_check_pkeys(struct sa *sa, uint32_t port);
