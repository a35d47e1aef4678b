#include "sm/sa/registry.h"

#include "sm/sa/state.h"

struct registrant *registry_find(const struct sa *sa, uint64_t guid)
{
	uint32_t index = map_get(&sa->registry.by_guid, guid);

	return index == NONE ? NULL : sa->registry.all.at[index];
}

struct registrant *registry_of_port(const struct sa *sa, uint32_t port)
{
	return registry_find(sa, sa->sm->subnet.fabric.ports.at[port].guid);
}

struct registrant *registry_enrol(struct sa *sa, uint32_t port)
{
	struct registrant *registrant = registry_of_port(sa, port);

	if (registrant)
		return registrant;
	registrant = xcalloc(1, sizeof(*registrant));
	registrant->guid = sa->sm->subnet.fabric.ports.at[port].guid;
	map_put(&sa->registry.by_guid, registrant->guid, sa->registry.all.count);
	vec_push(&sa->registry.all, registrant);
	return registrant;
}

uint32_t registry_port(const struct sa *sa, const struct registrant *registrant)
{
	const struct subnet *subnet = &sa->sm->subnet;
	uint32_t port = map_get(&subnet->fabric.port_by_guid, registrant->guid);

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
}
