#include "sm/sa/inventory.h"

#include "sm/sa/access.h"
#include "sm/sa/state.h"

enum {
	NODE_INFO_SIZE = 40,
	SWITCH_INFO_SIZE = 20,
	SM_INFO_SIZE = 21,
	ATTRIBUTE_OFFSET = 4, /* of the attribute in most records */

	PORT_INFO_CAPABILITY_MASK = 7,
	PORT_INFO_CAPABILITY_MASK2 = 53,
	LINK_TO_LID = 3,

	RESPONSE_TIME = 18, /* a lifetime code: about a second */
	CAP2_SEND_ONLY_FULL_MEMBER = 1 << 12,
	CAP2_RATES_OF_2X = 1 << 13,
	CAP2_RATES_OF_HDR = 1 << 15,
};

/* 'record' is zero but for the port's LID. It may be changed and offered many times. */
typedef void offer_fn(struct query *query, uint32_t port, uint8_t *record);

static enum progress visit_next_port(struct query *query, offer_fn *offer)
{
	uint32_t port;
	uint8_t record[UMAD_LEN_SA_DATA] = { 0 };

	if (!access_seek_port(query, &port))
		return QUERY_DONE;
	if (port == NONE)
		return QUERY_MORE;
	put_be16(record, query->sm->assigned.ports.at[port].lid);
	offer(query, port, record);
	query->cursor.outer++;
	return QUERY_MORE;
}

enum progress inventory_class_port_info(struct query *query)
{
	uint8_t record[UMAD_LEN_SA_DATA] = { UMAD_BASE_VERSION, UMAD_SA_CLASS_VERSION };
	uint32_t capabilities2 = UMAD_SA_CAP_MASK2_IS_QOS_SUP | UMAD_SA_CAP_MASK2_IS_MCAST_TOP_SUP |
				 UMAD_SA_CAP_MASK2_IS_ADDITIONAL_GUID_SUP |
				 UMAD_SA_CAP_MASK2_IS_FULL_PORTINFO_REC_SUP |
				 UMAD_SA_CAP_MASK2_IS_EXT_SPEEDS_SUP |
				 UMAD_SA_CAP_MASK2_IS_PORT_INFO_CAPMASK2_MATCH_SUP |
				 CAP2_SEND_ONLY_FULL_MEMBER | CAP2_RATES_OF_2X | CAP2_RATES_OF_HDR;

	wire_set(record, IB_CPI_CAPMASK_F,
		 UMAD_SA_CAP_MASK_IS_UD_MCAST_SUP | UMAD_SA_CAP_MASK_IS_MULTIPATH_SUP |
			 UMAD_SA_CAP_MASK_IS_PORTINFO_CAP_MASK_MATCH_SUP);
	wire_set(record, IB_CPI_CAPMASK2_F, capabilities2);
	wire_set(record, IB_CPI_RESP_TIME_VALUE_F, RESPONSE_TIME);
	wire_set(record, IB_CPI_REDIRECT_QKEY_F, UMAD_QKEY);
	query_add(query, record);
	return QUERY_DONE;
}

static void offer_node(struct query *query, uint32_t index, uint8_t *record)
{
	const struct subnet *subnet = &query->sm->subnet;
	const struct port *port = &subnet->fabric.ports.at[index];
	const struct node_state *node = &subnet->nodes.at[port->node];
	uint8_t *info = record + ATTRIBUTE_OFFSET;

	memcpy(info, node->info, NODE_INFO_SIZE);
	wire_set64(info, IB_NODE_PORT_GUID_F, port->guid);
	wire_set(info, IB_NODE_LOCAL_PORT_F, port->number);
	memcpy(info + NODE_INFO_SIZE, node->description,
	       strnlen((const char *)node->description, DESCRIPTION_LENGTH));
	query_offer(query, record);
}

enum progress inventory_nodes(struct query *query)
{
	return visit_next_port(query, offer_node);
}

/* The last of the ports that go by an end port's LID. */
static uint32_t last_port_of(const struct fabric *fabric, uint32_t end_port)
{
	const struct node *node = fabric_node_of(fabric, end_port);

	return node->type == NODE_SWITCH ? end_port + node->port_count : end_port;
}

static void offer_ports(struct query *query, uint32_t end_port, uint8_t *record)
{
	const struct subnet *subnet = &query->sm->subnet;

	for (uint32_t port = end_port; port <= last_port_of(&subnet->fabric, end_port); port++) {
		if (!subnet_knows_port(subnet, port))
			continue;
		record[2] = subnet->fabric.ports.at[port].number;
		memcpy(record + ATTRIBUTE_OFFSET, subnet->ports.at[port].info, SMP_DATA_SIZE);
		query_offer(query, record);
	}
}

enum progress inventory_ports(struct query *query)
{
	/* The modifier's top bits ask for the ports that have at least the given capabilities. */
	query->flags = (query->modifier >> 31 & 1 ? COMPONENT(PORT_INFO_CAPABILITY_MASK) : 0) |
		       (query->modifier >> 30 & 1 ? COMPONENT(PORT_INFO_CAPABILITY_MASK2) : 0);
	return visit_next_port(query, offer_ports);
}

static void offer_links(struct query *query, uint32_t end_port, uint8_t *record)
{
	const struct fabric *fabric = &query->sm->subnet.fabric;

	for (uint32_t port = end_port; port <= last_port_of(fabric, end_port); port++) {
		uint32_t peer = fabric->ports.at[port].peer;

		if (peer == NONE || !access_sees_port(query, fabric_end_port(fabric, peer)))
			continue;
		record[2] = fabric->ports.at[port].number;
		record[3] = fabric->ports.at[peer].number;
		put_be16(record + 4,
			 query->sm->assigned.ports.at[fabric_end_port(fabric, peer)].lid);
		query_offer(query, record);
	}
}

enum progress inventory_links(struct query *query)
{
	if (query_has(query, LINK_TO_LID) && access_resolve_lid(query, query->record + 4) == NONE)
		return QUERY_DONE;
	return visit_next_port(query, offer_links);
}

static void offer_switch(struct query *query, uint32_t port, uint8_t *record)
{
	const struct subnet *subnet = &query->sm->subnet;

	if (!fabric_on_switch(&subnet->fabric, port))
		return;
	memcpy(record + ATTRIBUTE_OFFSET,
	       subnet->nodes.at[subnet->fabric.ports.at[port].node].switch_info, SWITCH_INFO_SIZE);
	query_offer(query, record);
}

enum progress inventory_switches(struct query *query)
{
	return visit_next_port(query, offer_switch);
}

static void offer_unicast_blocks(struct query *query, uint32_t port, uint8_t *record)
{
	const struct subnet *subnet = &query->sm->subnet;
	const struct tables *tables = query->sm->view.tables;
	uint32_t row = fabric_node_of(&subnet->fabric, port)->switch_index;

	if (row >= tables->switch_count)
		return;

	uint32_t top = subnet_switch_field(subnet, subnet->fabric.ports.at[port].node,
					   IB_SW_LINEAR_FDB_TOP_F);

	for (uint32_t block = 0; block < tables->block_count && block <= top / LIDS_PER_BLOCK;
	     block++) {
		put_be16(record + 2, block);
		memcpy(record + TABLE_OFFSET, tables_block(tables, row, block), LIDS_PER_BLOCK);
		query_offer(query, record);
	}
}

enum progress inventory_unicast_tables(struct query *query)
{
	return visit_next_port(query, offer_unicast_blocks);
}

static void offer_multicast_blocks(struct query *query, uint32_t port, uint8_t *record)
{
	const struct node *node = fabric_node_of(&query->sm->subnet.fabric, port);
	unsigned blocks = DIV_ROUND_UP(trees_count(query->sm->trees), MLIDS_PER_BLOCK);

	for (unsigned block = 0; node->type == NODE_SWITCH && block < blocks; block++) {
		for (unsigned position = 0; position < mft_positions(node); position++) {
			put_be16(record + 2, position << 12 | block);
			trees_get_block(query->sm->trees, node->switch_index, block, position,
					record + TABLE_OFFSET);
			query_offer(query, record);
		}
	}
}

enum progress inventory_multicast_tables(struct query *query)
{
	return visit_next_port(query, offer_multicast_blocks);
}

static void offer_manager(struct query *query, uint32_t port, const uint8_t *info)
{
	uint8_t record[UMAD_LEN_SA_DATA] = { 0 };

	if (!access_is_addressable(query->sm, port) || !access_sees_port(query, port))
		return;
	put_be16(record, query->sm->assigned.ports.at[port].lid);
	memcpy(record + ATTRIBUTE_OFFSET, info, SM_INFO_SIZE);
	query_offer(query, record);
}

enum progress inventory_managers(struct query *query)
{
	const struct sm *sm = query->sm;
	uint8_t info[SMP_DATA_SIZE];

	access_resolve_lid(query, query->record);
	sm_own_info(sm, info);
	offer_manager(query, sm->subnet.local_port, info);
	vec_foreach(peer, &sm->peers)
		offer_manager(query, peer->port, peer->info);
	return QUERY_DONE;
}
