#include "sm/state/leases.h"

#include "fabric/fabric.h"

enum {
	LMC_SHIFT = 16
};

struct leases {
	uint64_t holder[MAX_UNICAST_LID + 1]; /* by LID; 0 if nobody has it */
	struct map by_guid;
	bool unrecorded;
};

struct leases *leases_of(const struct state *state)
{
	return state_value(state, &leases_document);
}

uint64_t leases_holder(const struct leases *leases, uint32_t lid)
{
	return lid <= MAX_UNICAST_LID ? leases->holder[lid] : 0;
}

struct lease leases_find(const struct leases *leases, uint64_t guid)
{
	uint32_t packed = map_get(&leases->by_guid, guid);

	return packed == NONE ? (struct lease){ 0 } : (struct lease){ packed, packed >> LMC_SHIFT };
}

static void end_lease(struct leases *leases, uint64_t guid)
{
	struct lease lease = leases_find(leases, guid);

	for (unsigned i = 0; lease.lid && i < 1U << lease.lmc; i++)
		leases->holder[lease.lid + i] = 0;
	map_remove(&leases->by_guid, guid);
}

void leases_grant(struct leases *leases, uint64_t guid, struct lease lease)
{
	struct lease old = leases_find(leases, guid);

	assert(guid && lease.lid && lease.lid + (1 << lease.lmc) - 1 <= MAX_UNICAST_LID);
	if (old.lid == lease.lid && old.lmc == lease.lmc)
		return;
	end_lease(leases, guid);
	for (unsigned i = 0; i < 1U << lease.lmc; i++) {
		end_lease(leases, leases->holder[lease.lid + i]);
		leases->holder[lease.lid + i] = guid;
	}
	map_put(&leases->by_guid, guid, lease.lmc << LMC_SHIFT | lease.lid);
	leases->unrecorded = true;
}

void leases_record(struct state *state)
{
	struct leases *leases = leases_of(state);

	if (!leases->unrecorded)
		return;
	leases->unrecorded = false;
	state_record(state, &leases_document, leases);
}

static void *create(void)
{
	return xcalloc(1, sizeof(struct leases));
}

static void destroy(void *value)
{
	struct leases *leases = value;

	map_free(&leases->by_guid);
	free(leases);
}

static bool parse_line(void *value, char *line)
{
	struct leases *leases = value;
	uint64_t guid, lid, lmc;

	if (!text_take_number(&line, " ", &guid) || !text_take_number(&line, " ", &lid) ||
	    !text_take_number(&line, " ", &lmc))
		return false;
	if (!guid || !lid || lid > MAX_UNICAST_LID || lmc > MAX_LMC || lid % (1U << lmc))
		return false;
	leases_grant(leases, guid, (struct lease){ lid, lmc });
	leases->unrecorded = false;
	return true;
}

static void format(const void *value, struct buffer *body)
{
	const struct leases *leases = value;

	for (unsigned lid = 1; lid <= MAX_UNICAST_LID; lid++) {
		uint64_t guid = leases->holder[lid];

		if (guid && guid != leases->holder[lid - 1])
			buffer_printf(body, "0x%016" PRIx64 " %u %u\n", guid, lid,
				      leases_find(leases, guid).lmc);
	}
}

const struct state_document leases_document = {
	.name = "lids",
	.version = 2,
	.create = create,
	.parse_line = parse_line,
	.format = format,
	.destroy = destroy,
	.if_damaged = "ports keep the LIDs that they have, and those that are off may get others",
	.parse_first_version = parse_line,
};
