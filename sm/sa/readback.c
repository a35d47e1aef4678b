#include "sm/sa/readback.h"

#include "sm/sa/access.h"
#include "sm/sa/aliases.h"
#include "sm/sa/backlog.h"
#include "sm/sa/state.h"

enum {
	/* Each of these records starts with the three components that say which table it is. */
	IDENTITY_MASK = COMPONENT(3) - 1,
	ARBITRATION_BLOCKS = 4, /* two of low priority, then two of high */
	ARBITRATION_ENTRIES_PER_BLOCK = 32,
};

/* One table that an end port, or the switch behind it, might have. */
struct candidate {
	uint32_t end_port;
	uint32_t index;	     /* among those of the end port, from 0 */
	unsigned port_field; /* the offset of the port number in the record; 0 if it has none */
	uint8_t record[TABLE_OFFSET + SMP_DATA_SIZE];
	struct mad_request request;
};

enum verdict {
	TABLE_EXISTS,
	TABLE_ABSENT, /* not listed, and empty to one who asks for just that table */
	NO_MORE_TABLES
};

/* Fills in the record's identity and the request's modifier. */
typedef enum verdict describe_fn(const struct subnet *subnet, struct candidate *candidate);

static void read_done(struct mad_client *client, const struct mad_request *request,
		      const struct mad_reply *reply)
{
	struct query *query = container_of(client, struct query, reads);
	uint8_t *record = query_record_at(query, request->tag);

	if (reply->outcome == MAD_OK)
		memcpy(record + TABLE_OFFSET, reply->data, query->layout->size - TABLE_OFFSET);
	if (reply->outcome != MAD_OK || !query_matches(query, record))
		put_be16(record, 0);
	if (reply->outcome == MAD_LOST) {
		sm_log_limited(query->sm, query->refusals, LOG_WARNING,
			       "%s does not answer, and is left out of a %s reply",
			       fabric_port_name(&query->sm->subnet.fabric, request->port).text,
			       query->layout->name);
		/* Its other tables would each take as long to fail. */
		if (query->cursor.outer == request->port) {
			query->cursor.outer++;
			query->cursor.inner = 0;
		}
	}
	backlog_wake(query->sa);
}

void readback_finish(struct query *query)
{
	uint32_t kept = 0;

	if (!query->count)
		return;
	for (uint32_t i = 0; i < query->count; i++)
		if (get_be16(query_record_at(query, i)))
			memmove(query_record_at(query, kept++), query_record_at(query, i),
				query->layout->size);
	query->count = kept;
	buffer_truncate(&query->reply, SA_HEADER_SIZE + (size_t)kept * query->layout->size);
}

static bool is_asked_for(struct query *query, const struct candidate *candidate,
			 enum verdict verdict)
{
	uint64_t identity = query->mask & IDENTITY_MASK;
	unsigned field = candidate->port_field;

	/* An adapter's port has a LID of its own, so a request may leave its number zero. */
	if (field && query_has(query, 0) && !query->record[field] &&
	    !fabric_on_switch(&query->sm->subnet.fabric, candidate->end_port))
		query->record[field] = candidate->record[field];
	return (verdict == TABLE_EXISTS || identity == IDENTITY_MASK) &&
	       layout_mismatch(query->layout, identity, 0, query->record, candidate->record) ==
		       NONE;
}

static enum progress read_next(struct query *query, uint16_t attribute, describe_fn *describe)
{
	const struct subnet *subnet = &query->sm->subnet;
	uint32_t port;

	if (!access_seek_port(query, &port))
		return QUERY_DONE;
	if (port == NONE)
		return QUERY_MORE;

	struct candidate candidate = {
		.end_port = port,
		.index = query->cursor.inner++,
		.request = { .port = port,
			     .tag = query->count,
			     .attribute = attribute,
			     .method = UMAD_METHOD_GET,
			     .priority = PRIORITY_BACKGROUND },
	};
	enum verdict verdict = describe(subnet, &candidate);

	put_be16(candidate.record, query->sm->assigned.ports.at[port].lid);
	if (verdict == NO_MORE_TABLES) {
		query->cursor.outer++;
		query->cursor.inner = 0;
	}
	if (verdict == NO_MORE_TABLES || !is_asked_for(query, &candidate, verdict))
		return QUERY_MORE;
	query_add(query, candidate.record);
	query->reads.done = read_done;
	if (verdict == TABLE_EXISTS && !query->status)
		sm_submit(query->sm, &query->reads, &candidate.request);
	return QUERY_MORE;
}

/* How many ports go by the end port's LID. */
static unsigned ports_behind(const struct fabric *fabric, uint32_t end_port)
{
	return fabric_on_switch(fabric, end_port) ? fabric_node_of(fabric, end_port)->port_count + 1
						  : 1;
}

static enum verdict describe_sl2vl(const struct subnet *subnet, struct candidate *candidate)
{
	const struct fabric *fabric = &subnet->fabric;
	unsigned count = ports_behind(fabric, candidate->end_port);
	unsigned in = candidate->index % count, out = candidate->index / count;

	if (out >= count)
		return NO_MORE_TABLES;

	uint32_t port = candidate->end_port + out;
	bool has_table = fabric_on_switch(fabric, port)
				 ? !subnet_is_base_port0(subnet, port)
				 : subnet_capabilities(subnet, port) & CAP_SL_MAPPING;

	candidate->port_field = 3;
	candidate->record[2] = in;
	candidate->record[3] = fabric->ports.at[port].number;
	candidate->request.modifier = sl2vl_modifier(in, out);
	return has_table ? TABLE_EXISTS : TABLE_ABSENT;
}

enum progress readback_sl2vl(struct query *query)
{
	return read_next(query, UMAD_SM_ATTR_SLVL_TABLE, describe_sl2vl);
}

static enum verdict describe_arbitration(const struct subnet *subnet, struct candidate *candidate)
{
	unsigned number = candidate->index / ARBITRATION_BLOCKS;
	unsigned block = candidate->index % ARBITRATION_BLOCKS;

	if (number >= ports_behind(&subnet->fabric, candidate->end_port))
		return NO_MORE_TABLES;

	uint32_t port = candidate->end_port + number;
	unsigned capacity = subnet_port_field(subnet, port,
					      block < ARBITRATION_BLOCKS / 2
						      ? IB_PORT_VL_ARBITRATION_LOW_CAP_F
						      : IB_PORT_VL_ARBITRATION_HIGH_CAP_F);

	bool has_table = !subnet_is_base_port0(subnet, port) &&
			 capacity > block % 2 * ARBITRATION_ENTRIES_PER_BLOCK &&
			 vls_of_code(subnet_port_field(subnet, port, IB_PORT_VL_CAP_F)) > 1;

	candidate->port_field = 2;
	candidate->record[2] = subnet->fabric.ports.at[port].number;
	candidate->record[3] = block + 1;
	candidate->request.modifier = arbitration_modifier(block + 1, number);
	return has_table ? TABLE_EXISTS : TABLE_ABSENT;
}

enum progress readback_arbitration(struct query *query)
{
	return read_next(query, UMAD_SM_ATTR_VL_ARB_TABLE, describe_arbitration);
}

/* The end port's own blocks come first, then those of each other port of a switch. */
static enum verdict describe_pkeys(const struct subnet *subnet, struct candidate *candidate)
{
	const struct fabric *fabric = &subnet->fabric;
	uint32_t node = fabric->ports.at[candidate->end_port].node;
	unsigned own = DIV_ROUND_UP(wire_get(subnet->nodes.at[node].info, IB_NODE_PARTITION_CAP_F),
				    PKEYS_PER_BLOCK);
	unsigned number = 0, block = candidate->index;

	if (block >= own) {
		unsigned each = DIV_ROUND_UP(
			subnet_switch_field(subnet, node, IB_SW_PARTITION_ENFORCE_CAP_F),
			PKEYS_PER_BLOCK);

		if (!each)
			return NO_MORE_TABLES;
		number = 1 + (block - own) / each;
		block = (block - own) % each;
	}
	if (number >= ports_behind(fabric, candidate->end_port))
		return NO_MORE_TABLES;
	candidate->port_field = 4;
	put_be16(candidate->record + 2, block);
	candidate->record[4] = fabric->ports.at[candidate->end_port + number].number;
	candidate->request.modifier = pkey_modifier(number, block);
	return TABLE_EXISTS;
}

enum progress readback_pkeys(struct query *query)
{
	if (!query->trusted)
		return query_refuse(query, UMAD_SA_STATUS_REQ_DENIED,
				    "SM_Key is 0, but P_Key tables are shown only for the SA key");
	return read_next(query, UMAD_SM_ATTR_PKEY_TABLE, describe_pkeys);
}

static enum verdict describe_guids(const struct subnet *subnet, struct candidate *candidate)
{
	unsigned capacity = subnet_port_field(subnet, candidate->end_port, IB_PORT_GUID_CAP_F);

	candidate->record[2] = candidate->index;
	candidate->request.modifier = candidate->index;
	return candidate->index * GUIDS_PER_BLOCK < capacity ? TABLE_EXISTS : NO_MORE_TABLES;
}

enum progress readback_guids(struct query *query)
{
	return read_next(query, UMAD_SM_ATTR_GUID_INFO, describe_guids);
}
