/* What we have given each port. Anyone may read it. Only sm/program/ writes it. */
#pragma once

#include "fabric/fabric.h"
#include "qos/partitions.h"

struct port_assignment {
	/* Written by lids.c. An end port keeps them while it is away. */
	uint16_t lid; /* 0 if it has none */
	uint8_t lmc;

	/* Written by ports.c: an end port that has its LID and keys, and is Active. */
	bool in_service;

	/* Written by pkeys.c: the P_Key table as acknowledged. */
	uint16_t pkey_count;
	uint16_t *pkeys; /* NULL if it has not been read, as on most switch ports */
};

struct assigned {
	VEC(struct port_assignment) ports;	   /* by port index */
	uint32_t port_by_lid[MAX_UNICAST_LID + 1]; /* the end port that owns each LID, or NONE */
	uint16_t highest_lid;			   /* that was ever given out */
};

/* The port's key for this partition, the full one if it has both; 0 if it has none. */
static inline uint16_t assigned_key(const struct port_assignment *port, uint16_t pkey)
{
	uint16_t found = 0;

	if (!port->pkeys || !(pkey & PKEY_BASE_MASK))
		return 0;
	for (unsigned i = 0; i < port->pkey_count && !(found & PKEY_FULL); i++)
		if (!((port->pkeys[i] ^ pkey) & PKEY_BASE_MASK))
			found = port->pkeys[i];
	return found;
}

static inline uint32_t assigned_port_by_lid(const struct assigned *assigned, uint32_t lid)
{
	return lid <= MAX_UNICAST_LID ? assigned->port_by_lid[lid] : NONE;
}
