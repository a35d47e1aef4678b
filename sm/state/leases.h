/*
 * Which port GUID last had which LIDs, kept across restarts so that a port gets them back. The file
 * "lids" has a line "GUID LID LMC" for each.
 */
#pragma once

#include "sm/state/state.h"

struct lease {
	uint16_t lid; /* 0 for no lease */
	uint8_t lmc;
};

extern const struct state_document leases_document;

struct leases *leases_of(const struct state *state);

struct lease leases_find(const struct leases *leases, uint64_t guid);

/* The port GUID that a LID is leased to, or 0. */
uint64_t leases_holder(const struct leases *leases, uint32_t lid);

/* Ends the port's earlier lease, and any other that overlaps the new one. */
void leases_grant(struct leases *leases, uint64_t guid, struct lease lease);

/* Records the grants that were made since the last call, if there are any. */
void leases_record(struct state *state);
