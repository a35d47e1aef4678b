#include "sm/program/port_info.h"

#include "sm/manager.h"
#include "util/hash.h"

#define MODIFIER_EXTENDED_SPEEDS (UINT32_C(1) << 31)

enum {
	STALL_COUNT = 7,
	ERROR_THRESHOLD = 8
};

uint32_t port_info_modifier(struct manager *m, uint32_t port)
{
	bool extended = subnet_capabilities(&m->sm.subnet, port) & CAP_EXTENDED_SPEEDS;

	return port_at(m, port)->number | (extended ? MODIFIER_EXTENDED_SPEEDS : 0);
}

bool port_info_is_valid(struct manager *m, uint32_t port, const uint8_t *info)
{
	static const uint8_t blank[SMP_DATA_SIZE];
	uint32_t state = wire_get(info, IB_PORT_STATE_F);

	/* A base port 0 has no state. Until SwitchInfo has been read, any port 0 may be one. */
	if (subnet_is_base_port0(&m->sm.subnet, port))
		return memcmp(info, blank, sizeof(blank)) != 0;
	return state >= LINK_DOWN && state <= LINK_ACTIVE_DEFER;
}

void port_info_current(struct manager *m, uint32_t port, uint8_t *info)
{
	memcpy(info, port_state(m, port)->info, SMP_DATA_SIZE);
	wire_set64(info, IB_PORT_MKEY_F, port_work(m, port)->key.value);
}

static void apply_identity(struct manager *m, const struct config *config, uint32_t port,
			   uint8_t *info)
{
	wire_set64(info, IB_PORT_GID_PREFIX_F, config->prefix);
	wire_set(info, IB_PORT_LID_F, port_at(m, port)->lid);
	wire_set(info, IB_PORT_LMC_F, lids_lmc(m, config, port));
	wire_set(info, IB_PORT_SMLID_F, port_at(m, m->sm.subnet.local_port)->lid);
	wire_set(info, IB_PORT_SMSL_F, config->sm_sl);
	wire_set(info, IB_PORT_SUBN_TIMEOUT_F, config->subnet_timeout);
	mkey_apply(m, config, port, info);
}

/* A peer that is past Init has made the choice for both, as far as we can follow it. */
static void apply_agreed(struct manager *m, uint32_t port, uint8_t *info, enum MAD_FIELDS field,
			 enum MAD_FIELDS capability, uint32_t value)
{
	uint32_t peer = port_at(m, port)->peer;

	if (peer != NONE && port_link_state(m, peer) > LINK_INIT && port_field(m, peer, field) &&
	    port_field(m, peer, field) <= wire_get(info, capability))
		value = port_field(m, peer, field);
	wire_set(info, field, value);
}

static void apply_link(struct manager *m, const struct config *config, uint32_t port, uint8_t *info)
{
	const struct port *p = port_at(m, port);
	struct port_shape shape = subnet_port_shape(&m->sm.subnet, port);
	const struct lane_tables *tables = lane_setup_tables(m, config, &shape);

	/* Changing either on a live link would take it down. */
	if (port_link_state(m, port) == LINK_INIT) {
		apply_agreed(m, port, info, IB_PORT_NEIGHBOR_MTU_F, IB_PORT_MTU_CAP_F, p->mtu);
		apply_agreed(m, port, info, IB_PORT_OPER_VLS_F, IB_PORT_VL_CAP_F,
			     lanes_code(p->lanes));
	}
	wire_set(info, IB_PORT_VL_HIGH_LIMIT_F, tables->high_limit);
	if (!p->number)
		return;
	wire_set(info, IB_PORT_LOCAL_PHYS_ERR_F, ERROR_THRESHOLD);
	wire_set(info, IB_PORT_OVERRUN_ERR_F, ERROR_THRESHOLD);
}

static void apply_switch_port(struct manager *m, const struct config *config, uint32_t port,
			      uint8_t *info)
{
	const struct subnet *subnet = &m->sm.subnet;
	uint32_t node = port_at(m, port)->node;
	/* A table that is not the host's would drop what the host may send. */
	bool enforce = pkeys_enforced_at(m, config, port) &&
		       (pkeys_isolate(m) || !refusal_stands(m, port, REFUSES_PKEYS));

	wire_set(info, IB_PORT_HOQ_LIFE_F,
		 fabric_is_trunk(&subnet->fabric, port) ? config->head_of_queue_lifetime
							: config->host_head_of_queue_lifetime);
	wire_set(info, IB_PORT_VL_STALL_COUNT_F, STALL_COUNT);
	wire_set(info, IB_PORT_PART_EN_INB_F,
		 enforce && subnet_switch_field(subnet, node, IB_SW_PARTITION_ENF_INB_F));
	wire_set(info, IB_PORT_PART_EN_OUTB_F,
		 enforce && subnet_switch_field(subnet, node, IB_SW_PARTITION_ENF_OUTB_F));
}

void port_info_apply(struct manager *m, const struct config *config, uint32_t port, uint8_t *info)
{
	if (fabric_is_end_port(live_fabric(m), port))
		apply_identity(m, config, port, info);
	else
		apply_switch_port(m, config, port, info);
	if (!subnet_is_base_port0(&m->sm.subnet, port))
		apply_link(m, config, port, info);
}

uint32_t port_info_difference(struct manager *m, const struct config *config, uint32_t port)
{
	uint8_t current[SMP_DATA_SIZE], wanted[SMP_DATA_SIZE];
	uint64_t hash = 0;

	port_info_current(m, port, current);
	memcpy(wanted, current, sizeof(wanted));
	port_info_apply(m, config, port, wanted);
	for (unsigned at = 0; at < SMP_DATA_SIZE; at++)
		if (current[at] != wanted[at])
			hash = hash_mix(hash ^ (at << 16 | current[at] << 8 | wanted[at])) | 1;
	return hash;
}

struct mad_request port_info_set_request(struct manager *m, uint32_t port, const uint8_t *info)
{
	static const enum MAD_FIELDS zero_for_no_change[] = {
		IB_PORT_STATE_F,
		IB_PORT_PHYS_STATE_F,
		IB_PORT_LINK_DOWN_DEF_F,
		IB_PORT_LINK_WIDTH_ENABLED_F,
		IB_PORT_LINK_SPEED_ENABLED_F,
		IB_PORT_LINK_SPEED_EXT_ENABLED_F,
		IB_PORT_CLIENT_REREG_F,
	};
	/* After a lost reply, a repeat would ask an Armed port to arm, which is illegal. */
	struct mad_request request = { .port = port,
				       .attribute = UMAD_SM_ATTR_PORT_INFO,
				       .method = UMAD_METHOD_SET,
				       .modifier = port_info_modifier(m, port),
				       .attempts = 1 };

	memcpy(request.data, info, SMP_DATA_SIZE);
	for (size_t i = 0; i < ARRAY_SIZE(zero_for_no_change); i++)
		wire_set(request.data, zero_for_no_change[i], 0);
	return request;
}
