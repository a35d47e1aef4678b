#include "sm/program/held_keys.h"

#include <stdio.h>

#include "qos/partitions.h"
#include "sm/state/additions.h"

struct held_table {
	bool seen;
	VEC(uint16_t) keys; /* empty if there is nothing to keep */
};

/* Of one end port. */
struct held_port {
	struct held_table own;
	struct held_table at_switch;
};

struct held_keys {
	const struct core *core;
	struct program *program;
	VEC(struct held_port) ports; /* by port index */
	struct map unnamed;	     /* P_Keys that are held, and that no partition has yet */
};

bool held_keys_apply(const struct core *core)
{
	return state_is_undecided(core->state, &additions_document);
}

struct held_keys *held_keys_create(struct program *program)
{
	struct held_keys *held_keys = xmalloc(sizeof(*held_keys));

	*held_keys = (struct held_keys){ .core = program->core, .program = program };
	return held_keys;
}

static void forget_all(struct held_keys *held_keys)
{
	vec_foreach(held, &held_keys->ports) {
		vec_free(&held->own.keys);
		vec_free(&held->at_switch.keys);
	}
	vec_free(&held_keys->ports);
	map_free(&held_keys->unnamed);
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
	for (unsigned pkey = 1; pkey < PKEY_DEFAULT; pkey++) {
		struct partition partition = { .pkey = pkey,
					       .ipoib = true,
					       .run_time = true,
					       .ipoib_mtu = IPOIB_DEFAULT_MTU,
					       .ipoib_rate = IPOIB_DEFAULT_RATE };

		if (map_get(&held_keys->unnamed, pkey) == NONE)
			continue;
		snprintf(partition.name, sizeof(partition.name), "held-0x%04x", pkey);
		vec_push(&policy->partitions, partition);
	}
	map_free(&held_keys->unnamed);
}

static void note_key(struct held_keys *held_keys, unsigned pkey)
{
	struct program *program = held_keys->program;

	if (!pkey || partitions_by_pkey(held_keys->core->config->partitions, pkey))
		return;
	map_put(&held_keys->unnamed, pkey, 0);
	program->events->unnamed_keys_found(program->context);
}

void held_keys_note(struct held_keys *held_keys, uint32_t port, uint32_t owner)
{
	const struct core *core = held_keys->core;

	if (!held_keys_apply(core) || owner == NONE)
		return;

	const struct port_assignment *assignment = assignment_of(core, port);
	struct held_port *held = held_port(held_keys, owner);
	struct held_table *table = port == owner ? &held->own : &held->at_switch;

	if (table->seen)
		return;
	table->seen = true;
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

void held_keys_keep(struct held_keys *held_keys, uint32_t port, uint32_t owner, uint16_t *table,
		    unsigned count)
{
	if (!held_keys_apply(held_keys->core))
		return;

	const struct held_port *held = held_port(held_keys, owner);
	const struct held_table *kept = &held->own;

	/* A switch port that was not enforcing has no table worth keeping, and takes its host's. */
	if (port != owner && held->at_switch.keys.count)
		kept = &held->at_switch;
	if (!kept->keys.count)
		return;

	uint16_t *granted = xmemdup(table, count * sizeof(*table));

	for (unsigned i = 0; i < count; i++)
		table[i] = i < kept->keys.count ? kept->keys.at[i] : 0;
	for (unsigned i = 0; i < count; i++)
		if (granted[i] & PKEY_BASE_MASK)
			add_key(table, count, granted[i]);
	free(granted);
}

void held_keys_release(struct held_keys *held_keys)
{
	bool held_any = held_keys->ports.count;

	forget_all(held_keys);
	if (held_any)
		held_keys->program->review(held_keys->program, NONE);
}
