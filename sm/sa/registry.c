#include "sm/sa/registry.h"

#include "sm/sa/state.h"

struct sa_client *registry_find(const struct sa *sa, uint64_t guid)
{
	uint32_t index = map_get(&sa->registry.by_guid, guid);

	return index == NONE ? NULL : sa->registry.all.at[index];
}

struct sa_client *registry_of_port(const struct sa *sa, uint32_t port)
{
	return registry_find(sa, sa->sm->subnet.fabric.ports.at[port].guid);
}

struct sa_client *registry_of_alias(const struct sa *sa, uint64_t alias)
{
	uint32_t index = map_get(&sa->registry.by_alias, alias);

	return index == NONE ? NULL : sa->registry.all.at[index];
}

void registry_add_alias(struct sa *sa, const struct sa_client *client, uint64_t alias)
{
	map_put(&sa->registry.by_alias, alias, map_get(&sa->registry.by_guid, client->guid));
	sa->stats.aliases++;
}

void registry_remove_alias(struct sa *sa, uint64_t alias)
{
	map_remove(&sa->registry.by_alias, alias);
	sa->stats.aliases--;
}

struct sa_client *registry_enrol(struct sa *sa, uint32_t port)
{
	return registry_enrol_guid(sa, sa->sm->subnet.fabric.ports.at[port].guid);
}

struct sa_client *registry_enrol_guid(struct sa *sa, uint64_t guid)
{
	struct sa_client *client = registry_find(sa, guid);

	if (client)
		return client;
	client = xcalloc(1, sizeof(*client));
	client->guid = guid;
	map_put(&sa->registry.by_guid, client->guid, sa->registry.all.count);
	vec_push(&sa->registry.all, client);
	return client;
}

uint32_t registry_port(const struct sa *sa, const struct sa_client *client)
{
	const struct subnet *subnet = &sa->sm->subnet;
	uint32_t port = map_get(&subnet->fabric.port_by_guid, client->guid);

	return port != NONE && sa->sm->assigned.ports.at[port].in_service ? port : NONE;
}

void registry_clear(struct sa *sa)
{
	vec_foreach(entry, &sa->registry.all) {
		vec_free(&(*entry)->memberships);
		vec_free(&(*entry)->services);
		vec_free(&(*entry)->subscribers);
		free(*entry);
	}
	vec_free(&sa->registry.all);
	map_free(&sa->registry.by_guid);
	map_free(&sa->registry.by_alias);
	sa->stats.aliases = 0;
}
