#include "sm/program/held_keys.h"

#include <stdio.h>

#include "qos/partitions.h"
#include "sm/state/additions.h"
#include "sm/state/doubts.h"
#include "sm/state/isolation.h"

struct held_table {
	bool seen;
	VEC(uint16_t) keys; /* empty if there is nothing to keep */
};

/* Of one end port. */
struct held_port {
	struct held_table own;
	struct held_table at_switch;
	bool is_exempt;
	bool was_master; /* so it was made a full member of the default partition */
};

struct held_keys {
	const struct core *core;
	struct program *program;
	struct partition_policy *policy; /* what may be granted meanwhile; NULL if none are held */
	VEC(struct held_port) ports;	 /* by port index */
	struct map found;		 /* the P_Keys that are held */
};

bool held_keys_assume_tenants(const struct core *core)
{
	return state_is_undecided(core->state, &additions_document) ||
	       isolation_is_lacking(core->state, core->config);
}

bool held_keys_apply(const struct core *core)
{
	return held_keys_assume_tenants(core) || doubts_of(core->state)->count;
}

static void forget_all(struct held_keys *held_keys)
{
	vec_foreach(held, &held_keys->ports) {
		vec_free(&held->own.keys);
		vec_free(&held->at_switch.keys);
	}
	vec_free(&held_keys->ports);
	map_free(&held_keys->found);
	if (held_keys->policy)
		partitions_free(held_keys->policy);
	held_keys->policy = NULL;
}

void held_keys_destroy(struct held_keys *held_keys)
{
	forget_all(held_keys);
	free(held_keys);
}

static struct held_port *held_port(struct held_keys *held_keys, uint32_t owner)
{
	vec_extend(&held_keys->ports, owner + 1);
	return &held_keys->ports.at[owner];
}

/* Whether a manager has given the port its table since it was last reset. */
static bool was_configured(const struct core *core, uint32_t port)
{
	if (is_port0(core, port))
		return port_field(core, port, IB_PORT_SMLID_F);
	if (link_state_of(core, port) < LINK_ARMED)
		return false;
	if (!on_switch(core, port))
		return true;
	return port_field(core, port, IB_PORT_PART_EN_INB_F) ||
	       port_field(core, port, IB_PORT_PART_EN_OUTB_F);
}

void held_keys_name(struct held_keys *held_keys, struct partition_policy *policy)
{
	for (unsigned pkey = 1; held_keys->found.count && pkey < PKEY_DEFAULT; pkey++) {
		struct partition partition = { .pkey = pkey,
					       .ipoib = true,
					       .run_time = true,
					       .ipoib_mtu = IPOIB_DEFAULT_MTU,
					       .ipoib_rate = IPOIB_DEFAULT_RATE };

		if (map_get(&held_keys->found, pkey) == NONE || partitions_by_pkey(policy, pkey))
			continue;
		snprintf(partition.name, sizeof(partition.name), "held-0x%04x", pkey);
		partitions_append(policy, &partition);
	}
}

static void note_key(struct held_keys *held_keys, unsigned pkey)
{
	struct program *program = held_keys->program;

	if (!pkey || map_get(&held_keys->found, pkey) != NONE)
		return;
	map_put(&held_keys->found, pkey, 0);
	if (!partitions_by_pkey(held_keys->core->config->partitions, pkey))
		program->events->unnamed_keys_found(program->context);
}

static bool has_key(const uint16_t *table, unsigned count, uint16_t key)
{
	for (unsigned i = 0; i < count; i++)
		if (table[i] == key)
			return true;
	return !(key & PKEY_BASE_MASK);
}

/* A Set that took a key away may have been under way when the holding began. */
static void drop_lost_keys(struct held_table *table, const struct port_assignment *now)
{
	vec_foreach(key, &table->keys)
		if (!has_key(now->pkeys, now->pkey_count, *key) &&
		    !has_key(now->pkeys, now->pkey_count, *key | PKEY_FULL))
			*key = 0;
}

void held_keys_note(struct held_keys *held_keys, uint32_t port, uint32_t owner)
{
	const struct core *core = held_keys->core;

	if (!held_keys->policy || owner == NONE)
		return;

	const struct port_assignment *assignment = assignment_of(core, port);
	struct held_port *held = held_port(held_keys, owner);
	struct held_table *table = port == owner ? &held->own : &held->at_switch;

	if (table->seen && was_configured(core, port))
		drop_lost_keys(table, assignment);
	if (table->seen || held->is_exempt)
		return;
	table->seen = true;
	if (port == owner)
		held->was_master = port_field(core, port, IB_PORT_SMLID_F) ==
				   port_field(core, port, IB_PORT_LID_F);
	if (!was_configured(core, port))
		return;
	for (unsigned i = 0; i < assignment->pkey_count; i++) {
		vec_push(&table->keys, assignment->pkeys[i]);
		note_key(held_keys, assignment->pkeys[i] & PKEY_BASE_MASK);
	}
}

/* No key that is there moves or is lost, though a limited one may become full. */
static void add_key(uint16_t *table, unsigned count, uint16_t key)
{
	uint32_t limited_twin = NONE, vacant = NONE;

	for (unsigned i = 0; i < count; i++) {
		if (table[i] == key || table[i] == (key | PKEY_FULL))
			return;
		if (table[i] == (key & PKEY_BASE_MASK))
			limited_twin = i;
		if (vacant == NONE && !(table[i] & PKEY_BASE_MASK))
			vacant = i;
	}
	if (limited_twin != NONE)
		table[limited_twin] = key;
	else if (vacant != NONE)
		table[vacant] = key;
}

static void note_known_tables(struct held_keys *held_keys)
{
	const struct core *core = held_keys->core;

	for (uint32_t port = 0; port < port_count(core); port++)
		if (assignment_of(core, port)->in_service)
			held_port(held_keys, port)->is_exempt = !held_keys_assume_tenants(core);
	for (uint32_t port = 0; port < port_count(core); port++)
		if (assignment_of(core, port)->pkeys)
			held_keys_note(held_keys, port,
				       is_end_port(core, port) ? port : peer_of(core, port));
}

bool held_keys_review(struct held_keys *held_keys)
{
	const struct core *core = held_keys->core;
	bool were_held = held_keys->policy;

	if (!held_keys_apply(core)) {
		forget_all(held_keys);
		return were_held;
	}
	if (were_held)
		partitions_free(held_keys->policy);
	held_keys->policy = partitions_copy(core->config->partitions);
	if (isolation_is_lacking(core->state, core->config))
		held_keys->policy->partitions.at[0].members.count = 0;
	additions_strip(held_keys->policy);
	if (!were_held)
		note_known_tables(held_keys);
	return false;
}

struct held_keys *held_keys_create(struct program *program)
{
	struct held_keys *held_keys = xmalloc(sizeof(*held_keys));

	*held_keys = (struct held_keys){ .core = program->core, .program = program };
	held_keys_review(held_keys);
	return held_keys;
}

const struct partition_policy *held_keys_policy(struct held_keys *held_keys,
						const struct config *config, uint32_t owner)
{
	if (!held_keys->policy || held_port(held_keys, owner)->is_exempt)
		return config->partitions;
	return held_keys->policy;
}

/* A switch port that was not enforcing has no table worth keeping, and takes its host's. */
static const struct held_table *table_at_switch(const struct held_port *held)
{
	return held->at_switch.keys.count ? &held->at_switch : &held->own;
}

static void keep_table(const struct held_table *kept, uint16_t *table, unsigned count)
{
	uint16_t *granted = xmemdup(table, count * sizeof(*table));

	for (unsigned i = 0; i < count; i++)
		table[i] = i < kept->keys.count ? kept->keys.at[i] : 0;
	for (unsigned i = 0; i < count; i++)
		if (granted[i] & PKEY_BASE_MASK)
			add_key(table, count, granted[i]);
	free(granted);
}

void held_keys_keep(struct held_keys *held_keys, uint32_t port, uint32_t owner, uint16_t *table,
		    unsigned count)
{
	if (!held_keys->policy)
		return;

	const struct held_port *held = held_port(held_keys, owner);
	const struct held_table *kept = port == owner ? &held->own : table_at_switch(held);

	if (kept->keys.count)
		keep_table(kept, table, count);
}

/* What a policy would make of the table that was found for an end port. To be freed. */
static uint16_t *granted_table(struct held_keys *held_keys, const struct partition_policy *policy,
			       uint32_t owner)
{
	const struct core *core = held_keys->core;
	const struct held_port *held = held_port(held_keys, owner);
	const struct held_table *found = table_at_switch(held);
	uint16_t *table = xmemdup(found->keys.at, found->keys.count * sizeof(*table));
	bool is_manager = owner == own_port(core) || held->was_master ||
			  doubts_include(core->state, assignment_of(core, owner)->lid);

	partitions_fill_table(policy, live_fabric(core), owner, is_manager, table,
			      found->keys.count, &(struct key_table){ NULL, found->keys.count });
	return table;
}

/* Keys that the file grants are given either way, so their absence says nothing. */
static bool differs(struct held_keys *held_keys, uint32_t owner)
{
	const struct held_table *own = &held_port(held_keys, owner)->own;
	const struct held_table *found = table_at_switch(held_port(held_keys, owner));
	unsigned count = found->keys.count;
	uint16_t *wanted = granted_table(held_keys, held_keys->core->config->partitions, owner);
	uint16_t *by_file = granted_table(held_keys, held_keys->policy, owner);
	bool any = false;

	for (unsigned i = 0; i < count && !any; i++) {
		uint16_t key = found->keys.at[i];

		any = !has_key(wanted, count, key) && !has_key(by_file, count, key | PKEY_FULL);
		if (has_key(by_file, count, wanted[i]))
			continue;
		/* A master may have been stopped between the two ends of the cable. */
		if (!has_key(found->keys.at, count, wanted[i]) ||
		    (own->keys.count && !has_key(own->keys.at, own->keys.count, wanted[i])))
			any = true;
	}
	free(wanted);
	free(by_file);
	return any;
}

struct key_difference held_keys_compare(struct held_keys *held_keys)
{
	struct key_difference difference = { .example = NONE };

	for (uint32_t owner = 0; owner < held_keys->ports.count; owner++) {
		if (!table_at_switch(&held_keys->ports.at[owner])->keys.count ||
		    !differs(held_keys, owner))
			continue;
		if (!difference.count++)
			difference.example = owner;
	}
	return difference;
}

static void make_member(struct held_keys *held_keys, struct partition_policy *policy,
			uint32_t owner)
{
	const struct held_table *found = table_at_switch(held_port(held_keys, owner));
	unsigned count = found->keys.count;
	uint16_t *by_file = granted_table(held_keys, held_keys->policy, owner);

	vec_foreach(key, &found->keys) {
		struct partition *partition = partitions_by_pkey(policy, *key);
		bool has_both = has_key(found->keys.at, count, *key ^ PKEY_FULL);
		struct member member = { .run_time = true, .membership = MEMBER_LIMITED };

		if (!partition || has_key(by_file, count, *key))
			continue;
		member.selector = (struct selector){ .kind = SELECT_GUID,
						     .id = port_at(held_keys->core, owner)->guid };
		if (has_both)
			member.membership = MEMBER_BOTH;
		else if (*key & PKEY_FULL)
			member.membership = MEMBER_FULL;
		vec_push(&partition->members, member);
	}
	free(by_file);
}

/* The ports that we had in service were not in doubt, and keep what the partitions give them. */
static void drop_doubted_members(struct held_keys *held_keys, struct partition *partition)
{
	const struct fabric *fabric = live_fabric(held_keys->core);
	uint32_t kept = 0;

	vec_foreach(member, &partition->members) {
		uint32_t port = member->selector.kind == SELECT_GUID
					? map_get(&fabric->port_by_guid, member->selector.id)
					: NONE;

		if (!member->run_time || (port != NONE && held_port(held_keys, port)->is_exempt))
			partition->members.at[kept++] = *member;
	}
	partition->members.count = kept;
}

void held_keys_make_members(struct held_keys *held_keys, struct partition_policy *policy)
{
	held_keys_name(held_keys, policy);
	vec_foreach(partition, &policy->partitions)
		drop_doubted_members(held_keys, partition);
	for (uint32_t owner = 0; owner < held_keys->ports.count; owner++)
		if (table_at_switch(&held_keys->ports.at[owner])->keys.count)
			make_member(held_keys, policy, owner);
}
