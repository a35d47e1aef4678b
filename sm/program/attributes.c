#include "sm/program/attributes.h"

extern const struct port_attribute pkey_attribute, arbitration_attribute, sl2vl_attribute,
	guid_info_attribute, link_speed_attribute;

/* Arbitration goes before SL2VL, so that no traffic is mapped to a VL that is not yet served. */
static const struct port_attribute *const rows[] = {
	&pkey_attribute,      &arbitration_attribute, &sl2vl_attribute,
	&guid_info_attribute, &link_speed_attribute,
};

_Static_assert(ARRAY_SIZE(rows) <= MAX_ATTRIBUTES_PER_PORT, "each needs a bit for its refusal");

struct attributes {
	void *states[ARRAY_SIZE(rows)];
};

struct attributes *attributes_create(struct program *program, struct assigned *assigned)
{
	struct attributes *attributes = xmalloc(sizeof(*attributes));

	for (unsigned row = 0; row < ARRAY_SIZE(rows); row++)
		attributes->states[row] = rows[row]->create(
			(struct attribute_setup){ program, assigned, REFUSES_ATTRIBUTE + row });
	return attributes;
}

void attributes_destroy(struct attributes *attributes)
{
	for (unsigned row = 0; row < ARRAY_SIZE(rows); row++)
		if (rows[row]->destroy)
			rows[row]->destroy(attributes->states[row]);
	free(attributes);
}

unsigned attributes_count(void)
{
	return ARRAY_SIZE(rows);
}

const struct port_attribute *attributes_row(unsigned row)
{
	return rows[row];
}

unsigned attributes_find(uint16_t id)
{
	for (unsigned row = 0; row < ARRAY_SIZE(rows); row++)
		if (rows[row]->id == id)
			return row;
	abort();
}

void *attributes_state(const struct attributes *attributes, unsigned row)
{
	return attributes->states[row];
}

void attributes_forget(struct attributes *attributes, uint32_t port)
{
	for (unsigned row = 0; row < ARRAY_SIZE(rows); row++)
		if (rows[row]->forget)
			rows[row]->forget(attributes->states[row], port);
}

void attributes_note_port(struct attributes *attributes, uint32_t port)
{
	for (unsigned row = 0; row < ARRAY_SIZE(rows); row++)
		if (rows[row]->port_read)
			rows[row]->port_read(attributes->states[row], port);
}

void attributes_audit(struct attributes *attributes, uint32_t port)
{
	for (unsigned row = 0; row < ARRAY_SIZE(rows); row++)
		if (rows[row]->audit)
			rows[row]->audit(attributes->states[row], port);
}

uint32_t attributes_reads_under_way(const struct attributes *attributes)
{
	uint32_t reads = 0;

	for (unsigned row = 0; row < ARRAY_SIZE(rows); row++)
		if (rows[row]->reads_under_way)
			reads += rows[row]->reads_under_way(attributes->states[row]);
	return reads;
}

void attributes_write_record(struct attributes *attributes, uint32_t port, struct buffer *out)
{
	for (unsigned row = 0; row < ARRAY_SIZE(rows); row++)
		if (rows[row]->write_record)
			rows[row]->write_record(attributes->states[row], port, out);
}

bool attributes_adopt(struct attributes *attributes, uint32_t port, struct decoder *in)
{
	for (unsigned row = 0; row < ARRAY_SIZE(rows); row++)
		if (rows[row]->adopt && !rows[row]->adopt(attributes->states[row], port, in))
			return false;
	return true;
}
