#include "sm/sa/aliases.h"

#include "sm/sa/access.h"
#include "sm/sa/backlog.h"
#include "sm/sa/groups.h"
#include "sm/sa/reports.h"
#include "sm/sa/state.h"
#include "util/hash.h"

enum {
	MAX_GUIDS = 256, /* GUIDCap is a byte */
	GUID_RECORD_LID = 0,
	GUID_RECORD_BLOCK = 1,
	GUID_RECORD_FIRST_GUID = 4,
};

/* The first byte of an EUI-64 that is locally administered, and so no vendor's. */
#define ASSIGNED_PREFIX UINT64_C(0x02)

struct alias_table {
	uint64_t guids[MAX_GUIDS]; /* 0 where there is none, and at index 0, the port's own */
	uint32_t used, untold; /* a bit for each block: ever, and since the manager last heard */
	struct query_list waiting; /* each with its block in cursor.outer */
};

static void make_table(struct sa_client *client)
{
	if (client->aliases)
		return;
	client->aliases = xcalloc(1, sizeof(*client->aliases));
	TAILQ_INIT(&client->aliases->waiting);
}

/* Gives an index a GUID, or none if that is 0. */
static void assign(struct sa *sa, struct sa_client *client, unsigned index, uint64_t guid)
{
	struct alias_table *table = client->aliases;
	uint32_t port = registry_port(sa, client);
	uint64_t old = table->guids[index];

	if (old == guid)
		return;
	table->guids[index] = guid;
	table->untold |= 1U << index / GUIDS_PER_BLOCK;
	if (old) {
		registry_remove_alias(sa, old);
		groups_drop_alias(sa, client, old);
	}
	if (guid)
		registry_add_alias(sa, client, guid);
	if (old && port != NONE)
		reports_announce_port(sa, UMAD_SM_GID_OUT_OF_SERVICE_TRAP, port, old);
	if (guid && port != NONE)
		reports_announce_port(sa, UMAD_SM_GID_IN_SERVICE_TRAP, port, guid);
}

static void put_block(const struct sa_client *client, unsigned block, uint8_t *data)
{
	for (unsigned i = 0; i < GUIDS_PER_BLOCK; i++) {
		unsigned index = block * GUIDS_PER_BLOCK + i;

		put_be64(data + 8 * i, index ? client->aliases->guids[index] : client->guid);
	}
}

static void tell_manager(struct sa *sa, struct sa_client *client)
{
	struct alias_table *table = client->aliases;
	uint32_t port = map_get(&sa->sm->subnet.fabric.port_by_guid, client->guid);

	while (port != NONE && table->untold) {
		unsigned block = __builtin_ctz(table->untold);
		uint8_t guids[SMP_DATA_SIZE];

		table->untold &= ~(1U << block);
		table->used |= 1U << block;
		put_block(client, block, guids);
		sm_set_aliases(sa->sm, port, block, guids);
	}
}

static void answer_block(struct alias_table *table, unsigned block, bool refused)
{
	for (struct query *query = TAILQ_FIRST(&table->waiting), *next; query; query = next) {
		next = TAILQ_NEXT(query, link);
		if (query->cursor.outer != block)
			continue;
		if (refused)
			query_fail(query, UMAD_SA_STATUS_NO_RESOURCES);
		backlog_answer(query);
	}
}

void aliases_written(struct sa *sa, uint32_t port, unsigned block, bool accepted)
{
	struct sa_client *client = registry_of_port(sa, port);
	struct alias_table *table = client->aliases;

	if (!accepted) {
		sm_log_limited(sa->sm, &sa->refused_aliases, LOG_WARNING,
			       "%s refuses block %u of its alias GUIDs",
			       fabric_port_name(&sa->sm->subnet.fabric, port).text, block);
		for (unsigned i = 0; i < GUIDS_PER_BLOCK; i++)
			assign(sa, client, block * GUIDS_PER_BLOCK + i, 0);
		table->untold &= ~(1U << block);
		table->used &= ~(1U << block);
	}
	answer_block(table, block, !accepted);
}

static bool is_physical(const struct sa *sa, uint64_t guid)
{
	const struct fabric *fabric = &sa->sm->subnet.fabric;

	return map_get(&fabric->port_by_guid, guid) != NONE ||
	       map_get(&fabric->node_by_guid, guid) != NONE;
}

/* The same for a port and index under every master, so that a failover changes no address. */
static uint64_t invent(const struct sa *sa, const struct sa_client *client, unsigned index)
{
	struct rng rng = { hash_mix(client->guid) ^ index };
	uint64_t guid;

	do
		guid = ASSIGNED_PREFIX << 56 | rng_next(&rng) >> 8;
	while (is_physical(sa, guid) || registry_of_alias(sa, guid));
	return guid;
}

/* A virtual machine may take its GUID along from a host that has died, but not from one in use. */
static bool release_for_reuse(struct sa *sa, uint64_t guid)
{
	struct sa_client *owner = registry_of_alias(sa, guid);

	if (is_physical(sa, guid) || (owner && registry_port(sa, owner) != NONE))
		return false;
	if (!owner)
		return true;
	for (unsigned index = 1; index < MAX_GUIDS; index++)
		if (owner->aliases->guids[index] == guid)
			assign(sa, owner, index, 0);
	tell_manager(sa, owner);
	return true;
}

/* Zero asks us to choose. False if the GUID is someone else's. */
static bool grant(struct query *query, struct sa_client *client, unsigned index, uint64_t guid)
{
	uint64_t held = client->aliases->guids[index];

	if (!guid)
		guid = held ? held : invent(query->sa, client, index);
	if (guid != held && !release_for_reuse(query->sa, guid)) {
		sm_log_limited(query->sm, query->refusals, LOG_WARNING,
			       "declined alias GUID 0x%016" PRIx64 " for %s: it is in use", guid,
			       query_sender_name(query->sm, get_be16(query->record)).text);
		return false;
	}
	assign(query->sa, client, index, guid);
	return true;
}

/* A bit for each GUID of the block that the request is about. */
static uint8_t chosen_guids(const struct query *query)
{
	return query->mask >> GUID_RECORD_FIRST_GUID;
}

/* The port whose aliases the sender may change as it asks, or NONE. */
static uint32_t check_request(struct query *query)
{
	unsigned block = query->record[2], chosen = chosen_guids(query);

	if (!query_requires(query, COMPONENT(GUID_RECORD_LID) | COMPONENT(GUID_RECORD_BLOCK)))
		return NONE;

	uint32_t port = access_resolve_lid(query, query->record);

	if (port == NONE || !access_sees_port(query, port)) {
		query_refuse(query, UMAD_SA_STATUS_NO_RECORDS,
			     "LID %u is that of no port that the sender can see",
			     get_be16(query->record));
		return NONE;
	}
	if (!access_may_act_for(query, port, "LID"))
		return NONE;

	unsigned capacity = subnet_port_field(&query->sm->subnet, port, IB_PORT_GUID_CAP_F);
	unsigned last = block * GUIDS_PER_BLOCK + 31 - __builtin_clz(chosen | 1);

	if (last >= capacity)
		query_refuse(query, UMAD_SA_STATUS_REQ_INVALID,
			     "GUID index %u is asked for, but the port's GUIDCap is %u", last,
			     capacity);
	else if (!block && chosen & 1)
		query_refuse(query, UMAD_SA_STATUS_REQ_INVALID,
			     "GUID index 0 is the port's own; aliases start at 1");
	return query->status ? NONE : port;
}

static enum progress change_block(struct query *query, bool granting)
{
	uint32_t port = check_request(query);

	if (port == NONE)
		return QUERY_DONE;

	struct sa_client *client = registry_enrol(query->sa, port);
	unsigned block = query->record[2], declined = 0;
	uint8_t record[TABLE_OFFSET + SMP_DATA_SIZE] = { query->record[0], query->record[1],
							 block };

	make_table(client);
	for (unsigned i = 0; i < GUIDS_PER_BLOCK; i++) {
		uint64_t asked = get_be64(query->record + TABLE_OFFSET + 8 * i);

		if (!(chosen_guids(query) >> i & 1))
			continue;
		if (!granting)
			assign(query->sa, client, block * GUIDS_PER_BLOCK + i, 0);
		else if (!grant(query, client, block * GUIDS_PER_BLOCK + i, asked))
			declined |= 1 << i;
	}
	put_block(client, block, record + TABLE_OFFSET);
	for (; declined; declined &= declined - 1)
		put_be64(record + TABLE_OFFSET + 8 * __builtin_ctz(declined), 0);
	query_add(query, record);

	/* Written even if unchanged: a host asks again when its driver has been restarted. */
	client->aliases->untold |= 1U << block;
	tell_manager(query->sa, client);
	query->cursor.outer = block;
	return backlog_park(query, &client->aliases->waiting);
}

enum progress aliases_set(struct query *query)
{
	return change_block(query, true);
}

enum progress aliases_delete(struct query *query)
{
	return change_block(query, false);
}

void aliases_port_changed(struct sa *sa, struct sa_client *client, uint32_t port)
{
	struct alias_table *table = client->aliases;
	uint16_t trap = sa->sm->assigned.ports.at[port].in_service
				? UMAD_SM_GID_IN_SERVICE_TRAP
				: UMAD_SM_GID_OUT_OF_SERVICE_TRAP;

	if (!table)
		return;
	for (unsigned index = 1; index < MAX_GUIDS; index++)
		if (table->guids[index])
			reports_announce_port(sa, trap, port, table->guids[index]);
	if (trap == UMAD_SM_GID_IN_SERVICE_TRAP)
		tell_manager(sa, client);
}

/* Each has its index in front, and an index of 0 ends them. */
void aliases_write_record(const struct sa_client *client, struct buffer *out)
{
	for (unsigned index = 1; client->aliases && index < MAX_GUIDS; index++) {
		if (client->aliases->guids[index]) {
			encode_u8(out, index);
			encode_u64(out, client->aliases->guids[index]);
		}
	}
	encode_u8(out, 0);
}

void aliases_inherit(struct sa *sa, struct sa_client *client, struct decoder *in)
{
	for (unsigned index; (index = decode_u8(in));) {
		uint64_t guid = decode_u64(in);

		make_table(client);
		if (!guid || client->aliases->guids[index] || is_physical(sa, guid) ||
		    registry_of_alias(sa, guid))
			continue;
		client->aliases->guids[index] = guid;
		client->aliases->untold |= 1U << index / GUIDS_PER_BLOCK;
		registry_add_alias(sa, client, guid);
	}
	if (client->aliases && registry_port(sa, client) != NONE)
		tell_manager(sa, client);
}

void aliases_forget(struct sa *sa)
{
	vec_foreach(client, &sa->registry.all) {
		struct alias_table *table = (*client)->aliases;

		if (table)
			table->untold |= table->used;
	}
}

void aliases_clear(struct sa *sa)
{
	vec_foreach(client, &sa->registry.all) {
		free((*client)->aliases);
		(*client)->aliases = NULL;
	}
}
