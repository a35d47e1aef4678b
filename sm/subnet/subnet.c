#include "sm/subnet/subnet.h"

#include <stdio.h>

#define MODIFIER_EXTENDED_SPEEDS (UINT32_C(1) << 31)

enum {
	/* LinkSpeedExtActive2 and LinkSpeedExtSupported2, which libibmad 44 does not know. */
	SPEED_EXT2_BYTE = 56,
	SPEED_EXT2_ACTIVE_SHIFT = 5,
	SPEED_EXT2_SUPPORTED_SHIFT = 3,
	SPEED_EXT2_XDR = 1,
};

void subnet_clear(struct subnet *subnet)
{
	vec_free(&subnet->ports);
	vec_free(&subnet->nodes);
	fabric_free(&subnet->fabric);
	subnet->local_port = NONE;
}

uint32_t subnet_add_node(struct subnet *subnet, const uint8_t *node_info)
{
	struct fabric *fabric = &subnet->fabric;
	uint32_t node = fabric_add_node(fabric, wire_get(node_info, IB_NODE_TYPE_F),
					wire_get64(node_info, IB_NODE_GUID_F),
					wire_get(node_info, IB_NODE_NPORTS_F));

	fabric->nodes.at[node].present = false;
	vec_extend(&subnet->nodes, fabric->nodes.count);
	vec_extend(&subnet->ports, fabric->ports.count);
	return node;
}

void subnet_store_node_info(struct subnet *subnet, uint32_t index, const uint8_t *node_info)
{
	struct node *node = &subnet->fabric.nodes.at[index];

	memcpy(subnet->nodes.at[index].info, node_info, SMP_DATA_SIZE);
	node->system_guid = wire_get64(node_info, IB_NODE_SYSTEM_GUID_F);
	node->vendor_id = wire_get(node_info, IB_NODE_VENDORID_F);
	node->device_id = wire_get(node_info, IB_NODE_DEVID_F);
}

void subnet_store_description(struct subnet *subnet, uint32_t index, const uint8_t *raw)
{
	struct node *node = &subnet->fabric.nodes.at[index];
	char text[DESCRIPTION_LENGTH + 1];

	memcpy(subnet->nodes.at[index].description, raw, SMP_DATA_SIZE);
	text_sanitize(text, raw, DESCRIPTION_LENGTH);
	snprintf(node->description, sizeof(node->description), "%s", text_trim(text));
	fabric_note_description(&subnet->fabric, index);
}

uint32_t subnet_capabilities(const struct subnet *subnet, uint32_t port)
{
	return subnet_port_field(subnet, fabric_end_port(&subnet->fabric, port), IB_PORT_CAPMASK_F);
}

uint32_t subnet_capabilities2(const struct subnet *subnet, uint32_t port)
{
	if (!(subnet_capabilities(subnet, port) & CAP_CAPABILITY_MASK2))
		return 0;
	return subnet_port_field(subnet, fabric_end_port(&subnet->fabric, port),
				 IB_PORT_CAPMASK2_F);
}

enum link_state subnet_link_state(const struct subnet *subnet, uint32_t port)
{
	uint32_t state = subnet_port_field(subnet, port, IB_PORT_STATE_F);

	/* ActiveDefer is a moment of error recovery, and counts as Active. */
	return MIN(MAX(state, LINK_DOWN), LINK_ACTIVE);
}

bool subnet_is_base_port0(const struct subnet *subnet, uint32_t port)
{
	return subnet->fabric.ports.at[port].number == 0 &&
	       !fabric_node_of(&subnet->fabric, port)->enhanced_port0;
}

bool subnet_can_reach(const struct subnet *subnet, uint32_t port)
{
	if (fabric_on_switch(&subnet->fabric, port))
		return fabric_node_of(&subnet->fabric, port)->present;
	return port == subnet->local_port || subnet->fabric.ports.at[port].peer != NONE;
}

uint32_t subnet_port_info_modifier(const struct subnet *subnet, uint32_t port)
{
	uint32_t modifier = subnet->fabric.ports.at[port].number;

	if (subnet_capabilities(subnet, port) & CAP_EXTENDED_SPEEDS)
		modifier |= MODIFIER_EXTENDED_SPEEDS;
	return modifier;
}

bool subnet_port_info_is_valid(const struct subnet *subnet, uint32_t port, const uint8_t *info)
{
	static const uint8_t blank[SMP_DATA_SIZE];
	uint32_t state = wire_get(info, IB_PORT_STATE_F);

	/* A base port 0 has no state. Until SwitchInfo has been read, any port 0 may be one. */
	if (subnet_is_base_port0(subnet, port))
		return memcmp(info, blank, sizeof(blank)) != 0;
	return state >= LINK_DOWN && state <= LINK_ACTIVE_DEFER;
}

uint16_t switch_info_top(const uint8_t *info)
{
	uint32_t top = wire_get(info, IB_SW_LINEAR_FDB_TOP_F);

	return top <= MAX_UNICAST_LID ? top : 0; /* some switches power up with all ones */
}

uint16_t subnet_switch_top(const struct subnet *subnet, uint32_t node)
{
	return switch_info_top(subnet->nodes.at[node].switch_info);
}

uint16_t subnet_lid_limit(const struct subnet *subnet, uint32_t node)
{
	uint32_t capacity = subnet_switch_field(subnet, node, IB_SW_LINEAR_FDB_CAP_F);

	return capacity ? MIN(capacity - 1, MAX_UNICAST_LID) : 0;
}

bool subnet_has_link_in(const struct subnet *subnet, uint32_t node, enum link_state state)
{
	node_foreach_port(port, &subnet->fabric.nodes.at[node])
		if (subnet->ports.at[port].knowledge == PORT_FRESH &&
		    subnet_link_state(subnet, port) >= state)
			return true;
	return false;
}

bool subnet_switch_is_idle(const struct subnet *subnet, uint32_t node)
{
	node_foreach_port(port, &subnet->fabric.nodes.at[node]) {
		if (subnet->ports.at[port].knowledge != PORT_FRESH)
			return false;
		if (subnet->fabric.ports.at[port].active ||
		    subnet_link_state(subnet, port) == LINK_ACTIVE)
			return false;
	}
	return true;
}

static uint8_t widest(uint32_t mask)
{
	static const struct {
		uint8_t bit, width;
	} widths[] = { { 8, 12 }, { 4, 8 }, { 2, 4 }, { 16, 2 }, { 1, 1 } };

	for (size_t i = 0; i < ARRAY_SIZE(widths); i++)
		if (mask & widths[i].bit)
			return widths[i].width;
	return 0;
}

static unsigned highest_bit(uint32_t mask)
{
	return 31 - __builtin_clz(mask);
}

/* The three generations of speed fields; the newest that is not zero wins. */
static enum link_speed fastest(const struct subnet *subnet, uint32_t port, unsigned ext2_shift,
			       enum MAD_FIELDS extended_field, enum MAD_FIELDS base_field)
{
	uint32_t ext2 = subnet->ports.at[port].info[SPEED_EXT2_BYTE] >> ext2_shift;
	uint32_t extended = subnet_port_field(subnet, port, extended_field);
	uint32_t base = subnet_port_field(subnet, port, base_field) & 7;

	if (ext2 & SPEED_EXT2_XDR && subnet_capabilities2(subnet, port) & CAP2_EXTENDED_SPEEDS2)
		return SPEED_XDR;
	if (extended && subnet_capabilities(subnet, port) & CAP_EXTENDED_SPEEDS)
		return SPEED_FDR + highest_bit(extended);
	return base ? SPEED_SDR + highest_bit(base) : SPEED_UNKNOWN;
}

/* One end is enough to show it, but a host is not believed against a switch. */
static bool runs_at_fdr10(const struct subnet *subnet, uint32_t port)
{
	uint32_t peer = subnet->fabric.ports.at[port].peer;

	if (subnet->ports.at[port].fdr10 & FDR10_ACTIVE)
		return true;
	if (peer == NONE ||
	    (fabric_on_switch(&subnet->fabric, port) && !fabric_on_switch(&subnet->fabric, peer)))
		return false;
	return subnet->ports.at[peer].fdr10 & FDR10_ACTIVE;
}

struct link_rate subnet_active_rate(const struct subnet *subnet, uint32_t port)
{
	struct link_rate rate = {
		widest(subnet_port_field(subnet, port, IB_PORT_LINK_WIDTH_ACTIVE_F)),
		fastest(subnet, port, SPEED_EXT2_ACTIVE_SHIFT, IB_PORT_LINK_SPEED_EXT_ACTIVE_F,
			IB_PORT_LINK_SPEED_ACTIVE_F),
	};

	if (rate.speed == SPEED_QDR && runs_at_fdr10(subnet, port))
		rate.speed = SPEED_FDR10;
	return rate;
}

struct link_rate subnet_best_rate(const struct subnet *subnet, uint32_t port)
{
	struct link_rate rate = {
		widest(subnet_port_field(subnet, port, IB_PORT_LINK_WIDTH_SUPPORTED_F)),
		fastest(subnet, port, SPEED_EXT2_SUPPORTED_SHIFT,
			IB_PORT_LINK_SPEED_EXT_SUPPORTED_F, IB_PORT_LINK_SPEED_SUPPORTED_F),
	};

	if (rate.speed == SPEED_QDR && subnet->ports.at[port].fdr10 & FDR10_SUPPORTED)
		rate.speed = SPEED_FDR10;
	return rate;
}

enum port_role subnet_port_role(const struct subnet *subnet, uint32_t port)
{
	const struct fabric *fabric = &subnet->fabric;

	if (fabric_on_switch(fabric, port))
		return fabric->ports.at[port].number ? ROLE_SWITCH_PORT : ROLE_SWITCH_PORT0;
	return fabric_node_of(fabric, port)->type == NODE_ROUTER ? ROLE_ROUTER : ROLE_ADAPTER;
}

struct port_shape subnet_port_shape(const struct subnet *subnet, uint32_t port)
{
	const struct port *p = &subnet->fabric.ports.at[port];
	uint32_t high = subnet_port_field(subnet, port, IB_PORT_VL_ARBITRATION_HIGH_CAP_F);
	uint32_t low = subnet_port_field(subnet, port, IB_PORT_VL_ARBITRATION_LOW_CAP_F);

	return (struct port_shape){
		.role = subnet_port_role(subnet, port),
		.vls = MAX(p->vls, 1),
		.high_capacity = MIN(high, MAX_ARBITRATION_ENTRIES),
		.low_capacity = MIN(low, MAX_ARBITRATION_ENTRIES),
		.mtu = p->mtu,
	};
}

/* What one end allows: its capability, or what it has if it is too late to change that. */
static unsigned allowed(const struct subnet *subnet, uint32_t port, enum MAD_FIELDS capability,
			enum MAD_FIELDS setting)
{
	unsigned most = subnet_port_field(subnet, port, capability);
	unsigned now = subnet_port_field(subnet, port, setting);
	bool live =
		subnet->fabric.ports.at[port].number && subnet_link_state(subnet, port) > LINK_INIT;

	return MAX(live && now ? MIN(now, most) : most, 1);
}

bool subnet_agree_link(struct subnet *subnet, uint32_t port, unsigned max_mtu, unsigned max_vls)
{
	struct port *ports = subnet->fabric.ports.at, before = ports[port];
	uint32_t ends[] = { port, before.peer == NONE ? port : before.peer };
	unsigned mtu = max_mtu, vls = vls_code(max_vls);
	bool active = false;

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		unsigned end_mtu =
			allowed(subnet, ends[i], IB_PORT_MTU_CAP_F, IB_PORT_NEIGHBOR_MTU_F);
		unsigned end_vls = allowed(subnet, ends[i], IB_PORT_VL_CAP_F, IB_PORT_OPER_VLS_F);

		mtu = MIN(mtu, end_mtu);
		vls = MIN(vls, end_vls);
		active |= subnet_link_state(subnet, ends[i]) == LINK_ACTIVE;
	}
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		ports[ends[i]].mtu = mtu;
		ports[ends[i]].vls = vls_of_code(vls);
	}
	fabric_set_active(&subnet->fabric, port, active);
	return ports[port].mtu != before.mtu || ports[port].vls != before.vls;
}
