/*
 * When we do not know what the partitions should be, the fabric is the only record of them. That is
 * so while the file of run-time partitions is damaged, while another manager may have changed them
 * (see sm/doubting.h), and while our configuration has none although the last master's had. Each
 * P_Key table is then remembered as it was first read, and is kept, or given back after a reboot,
 * along with whatever the configuration file grants.
 *
 * A port that was not running when first read holds no more than its power-on default, which is
 * full membership of the default partition. It gets only what the file grants. A host's table and
 * that of its switch port are remembered apart, so a host gains nothing by altering its own. A port
 * that we had in service before the doubt arose stays with the partitions.
 */
#pragma once

#include "sm/program/program.h"

bool held_keys_apply(const struct core *core);

/* Whether there may be tenants that nothing shows, so that all ports must be kept apart. */
bool held_keys_assume_tenants(const struct core *core);

struct held_keys *held_keys_create(struct program *program);
void held_keys_destroy(struct held_keys *held_keys);

/* The configuration or a stored document has changed. True if keys are no longer held. */
bool held_keys_review(struct held_keys *held_keys);

/* The table of 'port' has been read. It is to hold the keys of the end port 'owner'. */
void held_keys_note(struct held_keys *held_keys, uint32_t port, uint32_t owner);

/* The policy that applies to an end port under a configuration. */
const struct partition_policy *held_keys_policy(struct held_keys *held_keys,
						const struct config *config, uint32_t owner);

/* Turns the table that such a policy gives a port into the one that it is to hold. */
void held_keys_keep(struct held_keys *held_keys, uint32_t port, uint32_t owner, uint16_t *table,
		    unsigned count);

/*
 * The SA grants paths by what ports hold, but IPoIB also needs a partition's broadcast group. This
 * adds a partition with no members for each held key that has none.
 */
void held_keys_name(struct held_keys *held_keys, struct partition_policy *policy);

/* The end ports whose keys would change if they were no longer held. */
struct key_difference {
	uint32_t count;
	uint32_t example;
};

struct key_difference held_keys_compare(struct held_keys *held_keys);

/* Replaces a policy's run-time members by the ports that hold each key. The names stay. */
void held_keys_make_members(struct held_keys *held_keys, struct partition_policy *policy);
