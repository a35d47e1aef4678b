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

#include "sm/sm.h"

struct manager;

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
	VEC(struct held_port) ports; /* by port index */
	struct map unnamed;	     /* P_Keys that are held, and that no partition has yet */
	struct timer naming;
};

bool held_keys_apply(const struct manager *m);

/* The table of 'port' has been read. It is to hold the keys of the end port 'owner'. */
void held_keys_note(struct manager *m, uint32_t port, uint32_t owner);

/* Turns the table that the policy gives such a port into the one that it is to hold. */
void held_keys_keep(struct manager *m, uint32_t port, uint32_t owner, uint16_t *table,
		    unsigned count);

/* The run-time partitions are known again, so ports go back to the policy alone. */
void held_keys_release(struct manager *m);

/* Indices are void. */
void held_keys_forget(struct manager *m);
