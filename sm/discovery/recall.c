#include "sm/discovery/recall.h"

#include "sm/discovery/identify.h"
#include "sm/discovery/port_reader.h"
#include "sm/subnet/directed.h"

enum {
	MAX_WIDTH = 12
};

static void write_port(const struct core *core, uint32_t index, struct buffer *out)
{
	const struct port *port = port_at(core, index);
	const struct port_state *state = &core->subnet->ports.at[index];
	const uint8_t small[] = { state->knowledge, port->lmc, port->rate.width, port->rate.speed,
				  port->mtu,	    port->vls, port->active,	 state->fdr10 };

	buffer_add(out, small, sizeof(small));
	encode_u16(out, port->lid);
	encode_u32(out, port->peer);
	encode_u32(out, port->last_peer);
	encode_u64(out, port->guid);
	buffer_add(out, state->info, sizeof(state->info));
}

static uint32_t first_real_port(const struct node *node)
{
	return node->first_port + (node->type != NODE_SWITCH);
}

void recall_write_node(const struct core *core, uint32_t index, struct buffer *out)
{
	const struct node *node = node_at(core, index);
	const struct node_state *state = &core->subnet->nodes.at[index];

	buffer_add(out, state->info, sizeof(state->info));
	buffer_add(out, state->description, sizeof(state->description));
	if (node->type == NODE_SWITCH)
		buffer_add(out, state->switch_info, sizeof(state->switch_info));
	encode_u8(out, state->knowledge);
	encode_u8(out, node->present);
	for (uint32_t port = first_real_port(node); port <= node->first_port + node->port_count;
	     port++)
		write_port(core, port, out);
}

static bool is_in_range(const struct port *port, const struct port_state *state)
{
	if (state->knowledge > PORT_FRESH || port->lid > MAX_UNICAST_LID || port->lmc > MAX_LMC)
		return false;
	return port->rate.width <= MAX_WIDTH && port->rate.speed <= SPEED_XDR &&
	       port->mtu <= MTU_4096 && port->vls <= MAX_DATA_VLS;
}

static bool recall_port(struct subnet *subnet, uint32_t index, struct decoder *in)
{
	struct port *port = &subnet->fabric.ports.at[index];
	struct port_state *state = &subnet->ports.at[index];

	state->knowledge = decode_u8(in);
	port->lmc = decode_u8(in);
	port->rate.width = decode_u8(in);
	port->rate.speed = decode_u8(in);
	port->mtu = decode_u8(in);
	port->vls = decode_u8(in);
	port->active = decode_u8(in);
	state->fdr10 = decode_u8(in);
	port->lid = decode_u16(in);
	port->peer = decode_u32(in);
	port->last_peer = decode_u32(in);

	uint64_t guid = decode_u64(in);

	if (fabric_is_end_port(&subnet->fabric, index))
		fabric_set_port_guid(&subnet->fabric, index, guid);
	decode_bytes(in, state->info, sizeof(state->info));
	return is_in_range(port, state);
}

bool recall_node(struct discovery *discovery, struct subnet *subnet, struct decoder *in)
{
	uint8_t info[SMP_DATA_SIZE], description[SMP_DATA_SIZE];

	decode_bytes(in, info, sizeof(info));
	if (!identify_is_valid(info, true) || subnet->ports.count > MAX_KNOWN_PORTS)
		return false;

	uint32_t index = subnet_add_node(subnet, info);
	struct node *node = &subnet->fabric.nodes.at[index];
	struct node_state *state = &subnet->nodes.at[index];
	bool good = true;

	discovery->events->node_added(discovery->context);
	subnet_store_node_info(subnet, index, info);
	decode_bytes(in, description, sizeof(description));
	subnet_store_description(subnet, index, description);
	if (node->type == NODE_SWITCH)
		decode_bytes(in, state->switch_info, sizeof(state->switch_info));
	node->enhanced_port0 = wire_get(state->switch_info, IB_SW_ENHANCED_PORT0_F);
	state->knowledge = decode_u8(in);
	node->present = decode_u8(in);
	for (uint32_t port = first_real_port(node); port <= node->first_port + node->port_count;
	     port++)
		good &= recall_port(subnet, port, in);
	return good && state->knowledge <= SWITCH_SURVEYED && !in->spoilt;
}

static bool link_is_sound(const struct fabric *fabric, uint32_t index)
{
	const struct port *ports = fabric->ports.at, *port = &ports[index];

	if (port->last_peer == NONE)
		return port->peer == NONE && !port->active;
	if (port->last_peer >= fabric->ports.count || port->last_peer == index || !port->number ||
	    !ports[port->last_peer].number)
		return false;
	if (port->peer == NONE)
		return !port->active;
	return port->peer == port->last_peer && ports[port->peer].peer == index &&
	       ports[port->peer].active == port->active && fabric_node_of(fabric, index)->present;
}

/* A GUID may have passed from a node that has left to one with a lower index. */
static void index_what_is_present(struct fabric *fabric)
{
	for (uint32_t node = 0; node < fabric->nodes.count; node++)
		if (fabric->nodes.at[node].present)
			map_put(&fabric->node_by_guid, fabric->nodes.at[node].guid, node);
	for (uint32_t port = 0; port < fabric->ports.count; port++)
		if (fabric->ports.at[port].guid && fabric_is_attached(fabric, port))
			map_put(&fabric->port_by_guid, fabric->ports.at[port].guid, port);
}

static bool all_is_reachable(const struct core *core)
{
	index_vec cut_off = { 0 };

	directed_rebuild(core->directed, &cut_off);

	bool is_whole = !cut_off.count;

	vec_free(&cut_off);
	for (uint32_t port = 0; is_whole && port < port_count(core); port++) {
		uint32_t peer = peer_of(core, port);

		if (!is_end_port(core, port) || !is_attached(core, port))
			continue;
		is_whole = port_at(core, port)->guid;
		if (peer != NONE && !on_switch(core, peer))
			is_whole &= port == own_port(core) || peer == own_port(core);
	}
	return is_whole;
}

bool recall_finish(struct discovery *discovery, struct subnet *subnet, uint64_t own_guid)
{
	struct fabric *fabric = &subnet->fabric;

	for (uint32_t port = 0; port < fabric->ports.count; port++)
		if (!link_is_sound(fabric, port))
			return false;
	index_what_is_present(fabric);

	uint32_t own = map_get(&fabric->port_by_guid, own_guid);

	if (own == NONE || !fabric_is_attached(fabric, own) || !is_fresh(discovery->core, own))
		return false;
	subnet->local_port = own;
	return all_is_reachable(discovery->core);
}

void recall_doubt_manager(struct discovery *discovery, struct subnet *subnet, uint32_t port)
{
	uint8_t *info = subnet->ports.at[port].info;

	wire_set(info, IB_PORT_CAPMASK_F, wire_get(info, IB_PORT_CAPMASK_F) & ~CAP_IS_SM);
	reader_read(discovery->reader, port, PROMPTLY);
}
