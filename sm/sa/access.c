#include "sm/sa/access.h"

#include "sm/sa/state.h"

static bool switch_drops(const struct core *core, uint32_t end_port, uint16_t pkey)
{
	uint32_t peer = peer_of(core, end_port);

	if (peer == NONE || !assignment_of(core, peer)->pkeys || !on_switch(core, peer) ||
	    assigned_key(assignment_of(core, peer), pkey))
		return false;
	return port_field(core, peer, IB_PORT_PART_EN_INB_F) ||
	       port_field(core, peer, IB_PORT_PART_EN_OUTB_F);
}

static void note_first_key(struct sa *sa, uint32_t port)
{
	const struct port_assignment *state = &sa->sm->assigned.ports.at[port];
	uint16_t key = state->in_service && state->pkeys && state->pkey_count ? state->pkeys[0] : 0;

	if (!(key & PKEY_BASE_MASK) || switch_drops(&sa->sm->core, port, key))
		key = 0;
	while (sa->first_keys.count <= port)
		vec_push(&sa->first_keys, 0);
	sa->first_keys.at[port] = key;
}

void access_note_port(struct sa *sa, uint32_t port)
{
	const struct fabric *fabric = &sa->sm->subnet.fabric;
	uint32_t end_port = fabric_is_end_port(fabric, port) ? port : fabric->ports.at[port].peer;

	if (end_port != NONE)
		note_first_key(sa, end_port);
}

void access_forget(struct sa *sa)
{
	vec_free(&sa->first_keys);
}

/* 0 unless the port is in service. */
static uint16_t first_key(const struct sa *sa, uint32_t port)
{
	return port < sa->first_keys.count ? sa->first_keys.at[port] : 0;
}

bool access_is_in_service(const struct sa *sa, uint32_t port)
{
	return first_key(sa, port) || (port != NONE && sa->sm->assigned.ports.at[port].in_service);
}

bool access_is_addressable(const struct sm *sm, uint32_t port)
{
	return port != NONE && sm->assigned.ports.at[port].lid && is_attached(&sm->core, port);
}

static uint32_t port_of_alias(const struct sa *sa, uint64_t guid)
{
	const struct sa_client *owner = registry_of_alias(sa, guid);

	return owner ? map_get(&sa->sm->subnet.fabric.port_by_guid, owner->guid) : NONE;
}

uint32_t access_port_of_guid(const struct sa *sa, uint64_t guid)
{
	const struct subnet *subnet = &sa->sm->subnet;
	uint32_t port = map_get(&subnet->fabric.port_by_guid, guid);

	if (port == NONE)
		port = port_of_alias(sa, guid);
	else /* The caller will want its LID. */
		__builtin_prefetch(&subnet->fabric.ports.at[port]);
	return first_key(sa, port) || access_is_addressable(sa->sm, port) ? port : NONE;
}

bool access_is_local_gid(const struct sm *sm, const uint8_t *gid)
{
	return get_be64(gid) == sm->config->prefix || get_be64(gid) == LINK_LOCAL_PREFIX;
}

uint32_t access_port_of_gid(const struct sa *sa, const uint8_t *gid)
{
	return access_is_local_gid(sa->sm, gid) ? access_port_of_guid(sa, get_be64(gid + 8)) : NONE;
}

void access_put_gid(const struct sm *sm, uint64_t guid, uint8_t *gid)
{
	put_be64(gid, sm->config->prefix);
	put_be64(gid + 8, guid);
}

uint16_t access_held_key(const struct sa *sa, uint32_t port, uint16_t pkey)
{
	return assigned_key(&sa->sm->assigned.ports.at[port], pkey);
}

uint16_t access_key(const struct sa *sa, uint32_t port, uint16_t pkey)
{
	if (first_key(sa, port) == (pkey | PKEY_FULL))
		return pkey | PKEY_FULL;

	uint16_t key = access_held_key(sa, port, pkey);

	return key && !switch_drops(&sa->sm->core, port, key) ? key : 0;
}

bool access_can_talk(const struct sa *sa, uint32_t a, uint32_t b, uint16_t pkey)
{
	uint16_t key_a = access_key(sa, a, pkey), key_b = access_key(sa, b, pkey);

	return key_a && key_b && (a == b || (key_a | key_b) & PKEY_FULL);
}

static bool share_partition(const struct sa *sa, uint32_t a, uint32_t b)
{
	const struct port_assignment *state = &sa->sm->assigned.ports.at[a];

	if (a == b || (first_key(sa, a) & PKEY_FULL && first_key(sa, a) == first_key(sa, b)))
		return true;
	for (unsigned i = 0; state->pkeys && i < state->pkey_count; i++)
		if (state->pkeys[i] && access_can_talk(sa, a, b, state->pkeys[i]))
			return true;
	return false;
}

bool access_sees_port(const struct query *query, uint32_t end_port)
{
	return query->trusted || share_partition(query->sa, query->port, end_port);
}

bool access_sees_partition(const struct query *query, uint16_t pkey)
{
	return query->trusted || access_key(query->sa, query->port, pkey);
}

bool access_may_act_for(struct query *query, uint32_t port, const char *field)
{
	const struct fabric *fabric = &query->sm->subnet.fabric;

	if (port == query->port || query->trusted)
		return true;
	query_refuse(query, UMAD_SA_STATUS_REQ_DENIED,
		     "%s names %s, not the sender; acting for another port takes the SA key", field,
		     fabric_port_name(fabric, port).text);
	return false;
}

uint32_t access_resolve_lid(const struct query *query, uint8_t *field)
{
	uint32_t port = assigned_port_by_lid(&query->sm->assigned, get_be16(field));

	if (!access_is_addressable(query->sm, port))
		return NONE;
	put_be16(field, query->sm->assigned.ports.at[port].lid);
	return port;
}

bool access_seek_port(struct query *query, uint32_t *found)
{
	const struct subnet *subnet = &query->sm->subnet;
	uint32_t port = query->cursor.outer, end = subnet->fabric.ports.count;

	if (query_has(query, 0)) {
		uint32_t named = access_resolve_lid(query, query->record);

		if (named == NONE || named < port)
			return false;
		port = named;
		end = named + 1;
	}
	while (port < end && !access_is_addressable(query->sm, port))
		port++;
	if (port != query->cursor.outer)
		query->cursor.inner = 0;
	query->cursor.outer = port;
	*found = port < end && access_sees_port(query, port) ? port : NONE;
	if (*found == NONE) {
		query->cursor.outer++;
		query->cursor.inner = 0;
	}
	return port < end;
}
