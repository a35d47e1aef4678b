/*
 * While the file of run-time partitions is damaged, the fabric is the only record of them. So each
 * P_Key table is remembered as it was first read, and is kept, or given back after a reboot, along
 * with whatever the configuration file grants.
 *
 * A port that was not running when first read holds no more than its power-on default, which is
 * full membership of the default partition. It gets only what the file grants. A host's table and
 * that of its switch port are remembered apart, so a host gains nothing by altering its own.
 */
#pragma once

#include "sm/program/program.h"

bool held_keys_apply(const struct core *core);

struct held_keys *held_keys_create(struct program *program);
void held_keys_destroy(struct held_keys *held_keys);

/* The table of 'port' has been read. It is to hold the keys of the end port 'owner'. */
void held_keys_note(struct held_keys *held_keys, uint32_t port, uint32_t owner);

/* Turns the table that the policy gives such a port into the one that it is to hold. */
void held_keys_keep(struct held_keys *held_keys, uint32_t port, uint32_t owner, uint16_t *table,
		    unsigned count);

/*
 * The SA grants paths by what ports hold, but IPoIB also needs a partition's broadcast group. This
 * adds a partition with no members for each held key that has none. They are never stored.
 */
void held_keys_name(struct held_keys *held_keys, struct partition_policy *policy);

/* The run-time partitions are known again, so ports go back to the policy alone. */
void held_keys_release(struct held_keys *held_keys);
