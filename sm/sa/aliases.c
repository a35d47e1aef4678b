#include "sm/sa/aliases.h"

#include "sm/sa/access.h"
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
#define RETRY_INTERVAL SECOND

struct alias_table {
	uint64_t guids[MAX_GUIDS]; /* 0 where there is none, and at index 0, the port's own */
	uint32_t unwritten;	   /* a bit for each block */
	bool writing;		   /* one block at a time, so that none overtakes another */
	struct query_list waiting; /* each with its block in cursor.outer */
};

static struct registrant *owner_of(const struct sa *sa, uint64_t guid)
{
	uint32_t index = map_get(&sa->aliases.owners, guid);

	return index == NONE ? NULL : sa->registry.all.at[index];
}

uint32_t aliases_port(const struct sa *sa, uint64_t guid)
{
	const struct registrant *owner = owner_of(sa, guid);

	return owner ? map_get(&sa->sm->subnet.fabric.port_by_guid, owner->guid) : NONE;
}

/* Gives an index a GUID, or none if that is 0. */
static void assign(struct sa *sa, struct registrant *registrant, unsigned index, uint64_t guid)
{
	struct alias_table *table = registrant->aliases;
	uint32_t port = registry_port(sa, registrant);
	uint64_t old = table->guids[index];

	if (old == guid)
		return;
	table->guids[index] = guid;
	table->unwritten |= 1U << index / GUIDS_PER_BLOCK;
	if (old) {
		map_remove(&sa->aliases.owners, old);
		groups_drop_alias(sa, registrant, old);
	}
	if (guid)
		map_put(&sa->aliases.owners, guid,
			map_get(&sa->registry.by_guid, registrant->guid));
	sa->stats.aliases = sa->aliases.owners.count;
	if (old && port != NONE)
		reports_announce_port(sa, UMAD_SM_GID_OUT_OF_SERVICE_TRAP, port, old);
	if (guid && port != NONE)
		reports_announce_port(sa, UMAD_SM_GID_IN_SERVICE_TRAP, port, guid);
}

static void put_block(const struct registrant *registrant, unsigned block, uint8_t *data)
{
	for (unsigned i = 0; i < GUIDS_PER_BLOCK; i++) {
		unsigned index = block * GUIDS_PER_BLOCK + i;

		put_be64(data + 8 * i,
			 index ? registrant->aliases->guids[index] : registrant->guid);
	}
}

static void write_next(struct sa *sa, struct registrant *registrant)
{
	struct alias_table *table = registrant->aliases;
	uint32_t port = table ? registry_port(sa, registrant) : NONE;

	if (port == NONE || table->writing || !table->unwritten)
		return;

	struct mad_request request = { .port = port,
				       .modifier = __builtin_ctz(table->unwritten),
				       .tag = map_get(&sa->registry.by_guid, registrant->guid),
				       .attribute = UMAD_SM_ATTR_GUID_INFO,
				       .method = UMAD_METHOD_SET,
				       .priority = PRIORITY_BULK };

	put_block(registrant, request.modifier, request.data);
	table->unwritten &= table->unwritten - 1;
	table->writing = true;
	sm_submit(sa->sm, &sa->aliases.writes, &request);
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

static void write_done(struct mad_client *client, const struct mad_request *request,
		       const struct mad_reply *reply)
{
	struct sa *sa = container_of(client, struct sa, aliases.writes);
	struct registrant *registrant = sa->registry.all.at[request->tag];
	struct alias_table *table = registrant->aliases;
	unsigned block = request->modifier;

	table->writing = false;
	if (reply->outcome == MAD_LOST) {
		table->unwritten |= 1U << block;
		if (!timer_is_set(&sa->aliases.retry))
			env_timer_start(sa->sm->env, &sa->aliases.retry, RETRY_INTERVAL);
		return;
	}
	if (reply->outcome == MAD_REFUSED) {
		sm_log_limited(sa->sm, &sa->aliases.failures, LOG_WARNING,
			       "%s refuses block %u of its alias GUIDs, with status 0x%x",
			       fabric_port_name(&sa->sm->subnet.fabric, request->port).text, block,
			       reply->status);
		for (unsigned i = 0; i < GUIDS_PER_BLOCK; i++)
			assign(sa, registrant, block * GUIDS_PER_BLOCK + i, 0);
		table->unwritten &= ~(1U << block);
	}
	if (!(table->unwritten >> block & 1))
		answer_block(table, block, reply->outcome == MAD_REFUSED);
	write_next(sa, registrant);
}

static void retry(struct timer *timer)
{
	struct sa *sa = container_of(timer, struct sa, aliases.retry);

	vec_foreach(registrant, &sa->registry.all)
		write_next(sa, *registrant);
}

static bool is_physical(const struct sa *sa, uint64_t guid)
{
	const struct fabric *fabric = &sa->sm->subnet.fabric;

	return map_get(&fabric->port_by_guid, guid) != NONE ||
	       map_get(&fabric->node_by_guid, guid) != NONE;
}

/* The same for a port and index under every master, so that a failover changes no address. */
static uint64_t invent(const struct sa *sa, const struct registrant *registrant, unsigned index)
{
	struct rng rng = { hash_mix(registrant->guid) ^ index };
	uint64_t guid;

	do
		guid = ASSIGNED_PREFIX << 56 | rng_next(&rng) >> 8;
	while (is_physical(sa, guid) || owner_of(sa, guid));
	return guid;
}

/* A virtual machine may take its GUID along from a host that has died, but not from one in use. */
static bool release_for_reuse(struct sa *sa, uint64_t guid)
{
	struct registrant *owner = owner_of(sa, guid);

	if (is_physical(sa, guid) || (owner && registry_port(sa, owner) != NONE))
		return false;
	for (unsigned index = 1; owner && index < MAX_GUIDS; index++)
		if (owner->aliases->guids[index] == guid)
			assign(sa, owner, index, 0);
	return true;
}

/* Zero asks us to choose. False if the GUID is someone else's. */
static bool grant(struct query *query, struct registrant *registrant, unsigned index, uint64_t guid)
{
	uint64_t held = registrant->aliases->guids[index];

	if (!guid)
		guid = held ? held : invent(query->sa, registrant, index);
	if (guid != held && !release_for_reuse(query->sa, guid)) {
		sm_log_limited(query->sm, query->refusals, LOG_WARNING,
			       "declined alias GUID 0x%016" PRIx64 " for %s: it is in use", guid,
			       query_sender_name(query->sm, get_be16(query->record)).text);
		return false;
	}
	assign(query->sa, registrant, index, guid);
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

	struct registrant *registrant = registry_enrol(query->sa, port);
	unsigned block = query->record[2], declined = 0;
	uint8_t record[TABLE_OFFSET + SMP_DATA_SIZE] = { query->record[0], query->record[1],
							 block };

	if (!registrant->aliases) {
		registrant->aliases = xcalloc(1, sizeof(*registrant->aliases));
		TAILQ_INIT(&registrant->aliases->waiting);
	}
	for (unsigned i = 0; i < GUIDS_PER_BLOCK; i++) {
		uint64_t asked = get_be64(query->record + TABLE_OFFSET + 8 * i);

		if (!(chosen_guids(query) >> i & 1))
			continue;
		if (!granting)
			assign(query->sa, registrant, block * GUIDS_PER_BLOCK + i, 0);
		else if (!grant(query, registrant, block * GUIDS_PER_BLOCK + i, asked))
			declined |= 1 << i;
	}
	put_block(registrant, block, record + TABLE_OFFSET);
	for (; declined; declined &= declined - 1)
		put_be64(record + TABLE_OFFSET + 8 * __builtin_ctz(declined), 0);
	query_add(query, record);

	/* Written even if unchanged: a host asks again when its driver has been restarted. */
	registrant->aliases->unwritten |= 1U << block;
	write_next(query->sa, registrant);
	query->cursor.outer = block;
	return backlog_park(query, &registrant->aliases->waiting);
}

enum progress aliases_set(struct query *query)
{
	return change_block(query, true);
}

enum progress aliases_delete(struct query *query)
{
	return change_block(query, false);
}

void aliases_port_changed(struct sa *sa, struct registrant *registrant, uint32_t port)
{
	struct alias_table *table = registrant->aliases;
	uint16_t trap = sa->sm->assigned.ports.at[port].in_service
				? UMAD_SM_GID_IN_SERVICE_TRAP
				: UMAD_SM_GID_OUT_OF_SERVICE_TRAP;

	for (unsigned index = 1; table && index < MAX_GUIDS; index++) {
		if (!table->guids[index])
			continue;
		table->unwritten |= 1U << index / GUIDS_PER_BLOCK;
		reports_announce_port(sa, trap, port, table->guids[index]);
	}
	write_next(sa, registrant);
}

bool aliases_are_written(const struct sa *sa)
{
	return !sa->aliases.writes.pending && !timer_is_set(&sa->aliases.retry);
}

void aliases_init(struct sa *sa)
{
	sa->aliases.writes.done = write_done;
	sa->aliases.retry.fire = retry;
}

void aliases_cancel(struct sa *sa)
{
	mad_engine_cancel(sa->sm->engine, &sa->aliases.writes);
	env_timer_stop(sa->sm->env, &sa->aliases.retry);
	vec_foreach(registrant, &sa->registry.all)
		if ((*registrant)->aliases)
			(*registrant)->aliases->writing = false;
}

void aliases_clear(struct sa *sa)
{
	vec_foreach(registrant, &sa->registry.all) {
		free((*registrant)->aliases);
		(*registrant)->aliases = NULL;
	}
	map_free(&sa->aliases.owners);
	sa->stats.aliases = 0;
}
