#include <stdio.h>

#include "sm/manager.h"
#include "sm/state/additions.h"

/* Tables are read in bursts, and each new configuration is a pass over every port. */
#define NAMING_DELAY (10 * MSEC)

bool held_keys_apply(const struct manager *m)
{
	return state_is_undecided(m->state, &additions_document);
}

static struct held_port *held_port(struct manager *m, uint32_t owner)
{
	while (m->held_keys.ports.count <= owner)
		vec_add(&m->held_keys.ports);
	return &m->held_keys.ports.at[owner];
}

/* Whether a manager has given the port its table since it was last reset. */
static bool was_configured(struct manager *m, uint32_t port)
{
	if (!port_at(m, port)->number)
		return port_field(m, port, IB_PORT_SMLID_F);
	if (port_link_state(m, port) < LINK_ARMED)
		return false;
	return !fabric_on_switch(live_fabric(m), port) ||
	       port_field(m, port, IB_PORT_PART_EN_INB_F) ||
	       port_field(m, port, IB_PORT_PART_EN_OUTB_F);
}

/*
 * The SA grants paths by what ports hold, but IPoIB also needs a partition's broadcast group. So
 * each key that the file does not know gets a partition with no members, which is never stored.
 */
static void name_keys(struct timer *timer)
{
	struct manager *m = container_of(timer, struct manager, held_keys.naming);

	if (sm_is_changing(&m->sm)) {
		env_timer_start(m->sm.env, timer, NAMING_DELAY);
		return;
	}

	struct config *config = config_copy(m->sm.config);

	for (unsigned pkey = 1; pkey < PKEY_DEFAULT; pkey++) {
		struct partition partition = { .pkey = pkey,
					       .ipoib = true,
					       .run_time = true,
					       .ipoib_mtu = IPOIB_DEFAULT_MTU,
					       .ipoib_rate = IPOIB_DEFAULT_RATE };

		if (map_get(&m->held_keys.unnamed, pkey) == NONE)
			continue;
		snprintf(partition.name, sizeof(partition.name), "held-0x%04x", pkey);
		vec_push(&config->partitions->partitions, partition);
	}
	map_free(&m->held_keys.unnamed);
	manager_reconfigure(m, config);
}

static void note_key(struct manager *m, unsigned pkey)
{
	if (!pkey || partitions_by_pkey(m->sm.config->partitions, pkey))
		return;
	map_put(&m->held_keys.unnamed, pkey, 0);
	m->held_keys.naming.fire = name_keys;
	env_timer_start_by(m->sm.env, &m->held_keys.naming, manager_now(m) + NAMING_DELAY);
}

void held_keys_note(struct manager *m, uint32_t port, uint32_t owner)
{
	if (!held_keys_apply(m) || owner == NONE)
		return;

	const struct port_state *state = port_state(m, port);
	struct held_port *held = held_port(m, owner);
	struct held_table *table = port == owner ? &held->own : &held->at_switch;

	if (table->seen)
		return;
	table->seen = true;
	if (!was_configured(m, port))
		return;
	for (unsigned i = 0; i < state->pkey_count; i++) {
		vec_push(&table->keys, state->pkeys[i]);
		note_key(m, state->pkeys[i] & PKEY_BASE_MASK);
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

void held_keys_keep(struct manager *m, uint32_t port, uint32_t owner, uint16_t *table,
		    unsigned count)
{
	if (!held_keys_apply(m))
		return;

	const struct held_port *held = held_port(m, owner);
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

void held_keys_forget(struct manager *m)
{
	vec_foreach(held, &m->held_keys.ports) {
		vec_free(&held->own.keys);
		vec_free(&held->at_switch.keys);
	}
	vec_free(&m->held_keys.ports);
	map_free(&m->held_keys.unnamed);
	env_timer_stop(m->sm.env, &m->held_keys.naming);
}

void held_keys_release(struct manager *m)
{
	if (m->held_keys.ports.count && m->sm.state == SM_MASTER) {
		ports_unsettle_all(m);
		converge_request(m);
	}
	held_keys_forget(m);
}
