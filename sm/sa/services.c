#include "sm/sa/services.h"

#include "sm/sa/access.h"
#include "sm/sa/state.h"

enum service_component {
	SERVICE_ID,
	SERVICE_GID,
	SERVICE_PKEY,
	SERVICE_LEASE = 4,
	SERVICE_KEY,
};

#define INDEFINITE_LEASE UINT32_MAX

/* Leases are checked as they are read; the timer only takes back the memory, so it can be lazy. */
#define EXPIRY_INTERVAL SECOND

struct services {
	struct sa *sa;
	struct timer expiry;
};

static void remove_service(struct sa *sa, struct sa_client *client, struct service *service)
{
	vec_remove(&client->services, service - client->services.at);
	sa->stats.services--;
}

/* Returns when the next of the client's leases ends. */
static usec_t remove_expired(struct sa *sa, struct sa_client *client)
{
	usec_t now = env_now(sa->sm->env), next = NEVER;

	for (uint32_t i = client->services.count; i--;) {
		struct service *service = &client->services.at[i];

		if (service->expires_at <= now)
			remove_service(sa, client, service);
		else
			next = MIN(next, service->expires_at);
	}
	return next;
}

static void watch_lease(struct sa *sa, usec_t expires_at)
{
	struct timer *timer = &sa->services->expiry;

	if (expires_at != NEVER &&
	    (!timer_is_set(timer) || expires_at + EXPIRY_INTERVAL < timer->deadline))
		env_timer_start(sa->sm->env, timer,
				MAX(expires_at, env_now(sa->sm->env) + EXPIRY_INTERVAL) -
					env_now(sa->sm->env));
}

static void expire(struct timer *timer)
{
	struct sa *sa = container_of(timer, struct services, expiry)->sa;
	usec_t next = NEVER;

	vec_foreach(client, &sa->registry.all) {
		usec_t own = remove_expired(sa, *client);

		next = MIN(next, own);
	}
	watch_lease(sa, next);
}

static bool has_key(const struct service_record *record)
{
	static const uint8_t none[SERVICE_KEY_SIZE];

	return memcmp(record->key, none, sizeof(none)) != 0;
}

static bool shows_key(const struct query *query, const struct service *service)
{
	const struct service_record *asked = (const void *)query->record;
	uint8_t difference = 0;

	for (unsigned i = 0; i < SERVICE_KEY_SIZE; i++)
		difference |= asked->key[i] ^ service->record.key[i];
	return query_has(query, SERVICE_KEY) && has_key(&service->record) && !difference;
}

static bool sees_partition_of(const struct query *query, const struct service_record *record)
{
	uint16_t pkey = get_be16(record->pkey);

	return !(pkey & PKEY_BASE_MASK) || access_sees_partition(query, pkey);
}

/* Tools leave the prefix zero, so only the GUID counts. */
static uint32_t port_of_service(struct query *query)
{
	const struct service_record *asked = (const void *)query->record;
	uint32_t port = access_port_of_guid(query->sa, get_be64(asked->gid + 8));

	if (port != NONE && access_sees_port(query, port))
		return port;
	query_refuse(query, UMAD_SA_STATUS_INVALID_GID,
		     "ServiceGID %s is that of no port that the sender can see",
		     sa_gid_text(asked->gid).text);
	return NONE;
}

static struct service *find_same(const struct sa_client *client,
				 const struct service_record *record)
{
	uint64_t identity =
		COMPONENT(SERVICE_ID) | COMPONENT(SERVICE_GID) | COMPONENT(SERVICE_PKEY);

	vec_foreach(service, &client->services)
		if (layout_mismatch(&service_layout, identity, 0, (const uint8_t *)record,
				    (const uint8_t *)&service->record) == NONE)
			return service;
	return NULL;
}

static struct service_record with_defaults(const struct query *query)
{
	struct service_record record = *(const struct service_record *)query->record;

	if (!query_has(query, SERVICE_PKEY))
		put_be16(record.pkey, 0);
	if (!query_has(query, SERVICE_LEASE))
		put_be32(record.lease, INDEFINITE_LEASE);
	if (!query_has(query, SERVICE_KEY))
		memset(record.key, 0, sizeof(record.key));
	return record;
}

/* 'old' is the record that it would replace, or NULL. */
static bool may_register(struct query *query, uint32_t port, const struct service_record *record,
			 const struct service *old)
{
	const struct subnet *subnet = &query->sm->subnet;
	uint32_t count = registry_of_port(query->sa, port)->services.count;
	uint16_t pkey = get_be16(record->pkey);

	if (!(old && shows_key(query, old)) && !access_may_act_for(query, port, "ServiceGID"))
		return false;
	if (old && has_key(&old->record) && !shows_key(query, old) && !query->trusted)
		query_refuse(query, UMAD_SA_STATUS_REQ_DENIED,
			     "ServiceKey is not the one with which service 0x%" PRIx64
			     " was registered",
			     get_be64(record->id));
	else if (pkey & PKEY_BASE_MASK && !access_key(query->sa, port, pkey))
		query_refuse(query, UMAD_SA_STATUS_REQ_INVALID,
			     "ServiceP_Key is 0x%04x, which %s does not hold", pkey,
			     fabric_port_name(&subnet->fabric, port).text);
	else if (!old && count >= query->sm->config->max_services_per_port)
		query_refuse(query, UMAD_SA_STATUS_NO_RESOURCES,
			     "the port has %u services, and max_services_per_port is %u", count,
			     query->sm->config->max_services_per_port);
	return !query->status;
}

/* With what is left of its lease, and with its key only for one who is trusted. */
static void add_service(struct query *query, const struct service *service)
{
	struct service_record record = service->record;

	if (service->expires_at != NEVER) {
		usec_t left =
			service->expires_at - MIN(service->expires_at, env_now(query->sm->env));

		put_be32(record.lease, DIV_ROUND_UP(left, SECOND));
	}
	if (!query->trusted)
		memset(record.key, 0, sizeof(record.key));
	query_add(query, &record);
}

enum progress services_register(struct query *query)
{
	struct sa *sa = query->sa;
	struct service_record record = with_defaults(query);
	uint32_t lease = get_be32(record.lease);

	if (!query_requires(query, COMPONENT(SERVICE_ID) | COMPONENT(SERVICE_GID)))
		return QUERY_DONE;

	uint32_t port = port_of_service(query);

	if (port == NONE)
		return QUERY_DONE;

	struct sa_client *client = registry_enrol(sa, port);

	remove_expired(sa, client);

	struct service *service = find_same(client, &record);

	if (!may_register(query, port, &record, service))
		return QUERY_DONE;
	if (!service) {
		service = vec_add(&client->services);
		sa->stats.services++;
	}
	service->record = record;
	service->expires_at =
		lease == INDEFINITE_LEASE ? NEVER : env_now(sa->sm->env) + lease * SECOND;
	watch_lease(sa, service->expires_at);
	add_service(query, service);
	return QUERY_DONE;
}

static bool is_match(struct query *query, const struct service *service)
{
	return query_matches(query, &service->record) && sees_partition_of(query, &service->record);
}

/* Without a ServiceGID it is one of the sender's own. */
enum progress services_delete(struct query *query)
{
	uint32_t port = query_has(query, SERVICE_GID) ? port_of_service(query) : query->port;
	struct sa_client *client = port == NONE ? NULL : registry_of_port(query->sa, port);
	struct service *found = NULL;

	if (!client)
		return QUERY_DONE;
	remove_expired(query->sa, client);
	vec_foreach(service, &client->services) {
		if (!is_match(query, service))
			continue;
		if (found)
			return query_refuse(query, UMAD_SA_STATUS_TOO_MANY_RECORDS,
					    "component mask 0x%" PRIx64 " matches several services",
					    query->mask);
		found = service;
	}
	if (found && (shows_key(query, found) || access_may_act_for(query, port, "ServiceGID"))) {
		add_service(query, found);
		remove_service(query->sa, client, found);
	}
	return QUERY_DONE;
}

enum progress services_list(struct query *query)
{
	struct sa *sa = query->sa;

	if (query->cursor.outer >= sa->registry.all.count)
		return QUERY_DONE;

	struct sa_client *client = sa->registry.all.at[query->cursor.outer++];
	uint32_t port = client->services.count ? registry_port(sa, client) : NONE;

	if (port == NONE || !access_sees_port(query, port))
		return QUERY_MORE;
	remove_expired(sa, client);
	vec_foreach(service, &client->services)
		if (is_match(query, service))
			add_service(query, service);
	return QUERY_MORE;
}

void services_inherit(struct sa *sa, struct sa_client *client, const struct service *service)
{
	vec_push(&client->services, *service);
	sa->stats.services++;
	watch_lease(sa, service->expires_at);
}

void services_drop_port(struct sa *sa, struct sa_client *client)
{
	sa->stats.services -= client->services.count;
	vec_free(&client->services);
}

struct services *services_create(struct sa *sa)
{
	struct services *services = xmalloc(sizeof(*services));

	*services = (struct services){ .sa = sa, .expiry.fire = expire };
	return services;
}

void services_clear(struct sa *sa)
{
	env_timer_stop(sa->sm->env, &sa->services->expiry);
	vec_foreach(client, &sa->registry.all)
		services_drop_port(sa, *client);
}
