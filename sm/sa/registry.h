/* What each port has registered with the SA, by its GUID. */
#pragma once

#include "sm/sa/sa.h"

struct group_place {
	struct group *group;
	uint32_t index; /* in the group's members */
};

struct sa_client {
	uint64_t guid;
	VEC(struct group_place) memberships;
	VEC(struct service) services;
	VEC(struct subscriber *) subscribers;
	struct alias_table *aliases; /* NULL until it asks for one */
};

/* Entries stay, in their places, for as long as we are master. */
struct registry {
	VEC(struct sa_client *) all;
	struct map by_guid, by_alias;
};

/* NULL if the port has never registered anything. */
struct sa_client *registry_find(const struct sa *sa, uint64_t guid);
struct sa_client *registry_of_port(const struct sa *sa, uint32_t port);
struct sa_client *registry_of_alias(const struct sa *sa, uint64_t alias);

void registry_add_alias(struct sa *sa, const struct sa_client *client, uint64_t alias);
void registry_remove_alias(struct sa *sa, uint64_t alias);

NEVER_NULL struct sa_client *registry_enrol(struct sa *sa, uint32_t port);
NEVER_NULL struct sa_client *registry_enrol_guid(struct sa *sa, uint64_t guid);

/* The client's port, or NONE unless that is in service. */
uint32_t registry_port(const struct sa *sa, const struct sa_client *client);

/* The other modules must have taken their parts out. */
void registry_clear(struct sa *sa);
