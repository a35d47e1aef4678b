#include "sm/program/port_info.h"

#include "sm/discovery/port_reader.h"
#include "sm/program/isolation.h"
#include "sm/program/vl_plans.h"
#include "sm/state/assemble.h"
#include "sm/subnet/mkeys.h"
#include "sm/subnet/role.h"
#include "sm/subnet/sender.h"
#include "util/hash.h"

enum {
	STALL_COUNT = 7,
	ERROR_THRESHOLD = 8
};

struct port_info {
	const struct core *core;
	struct program *program;
	struct mad_client lease_starter;
};

unsigned port_info_lmc(const struct core *core, const struct config *config, uint32_t port)
{
	return is_port0(core, port) ? 0 : config->lmc;
}

static void apply_end_port(const struct core *core, const struct config *config, uint32_t port,
			   uint8_t *info)
{
	wire_set64(info, IB_PORT_GID_PREFIX_F, config->prefix);
	wire_set(info, IB_PORT_LID_F, assignment_of(core, port)->lid);
	wire_set(info, IB_PORT_LMC_F, port_info_lmc(core, config, port));
	wire_set(info, IB_PORT_SMLID_F, assignment_of(core, own_port(core))->lid);
	wire_set(info, IB_PORT_SMSL_F, config->sm_sl);
	wire_set(info, IB_PORT_SUBN_TIMEOUT_F, config->subnet_timeout);
	mkeys_apply(core->mkeys, config, port, info);
}

/* A peer that is past Init has made the choice for both, as far as we can follow it. */
static void apply_agreed(const struct core *core, uint32_t port, uint8_t *info,
			 enum MAD_FIELDS field, enum MAD_FIELDS capability, uint32_t value)
{
	uint32_t peer = peer_of(core, port);

	if (peer != NONE && link_state_of(core, peer) > LINK_INIT) {
		uint32_t theirs = port_field(core, peer, field);

		if (theirs && theirs <= wire_get(info, capability))
			value = theirs;
	}
	wire_set(info, field, value);
}

static void apply_link(struct port_info *port_info, const struct config *config, uint32_t port,
		       uint8_t *info)
{
	const struct core *core = port_info->core;
	const struct port *link = port_at(core, port);
	const struct vl_plan *plan = vl_plans_for(port_info->program->vl_plans, config, port);

	/* Changing either on a live link would take it down. */
	if (link_state_of(core, port) == LINK_INIT) {
		apply_agreed(core, port, info, IB_PORT_NEIGHBOR_MTU_F, IB_PORT_MTU_CAP_F,
			     link->mtu);
		apply_agreed(core, port, info, IB_PORT_OPER_VLS_F, IB_PORT_VL_CAP_F,
			     vls_code(link->vls));
	}
	wire_set(info, IB_PORT_VL_HIGH_LIMIT_F, plan->tables.high_limit);
	if (is_port0(core, port))
		return;
	wire_set(info, IB_PORT_LOCAL_PHYS_ERR_F, ERROR_THRESHOLD);
	wire_set(info, IB_PORT_OVERRUN_ERR_F, ERROR_THRESHOLD);
}

static void apply_switch_port(const struct core *core, const struct config *config, uint32_t port,
			      uint8_t *info)
{
	uint32_t node = port_at(core, port)->node;
	bool enforce = isolation_enforced_at(core, config, port);

	/* A table that is not the host's would drop what the host may send. */
	if (refusal_stands(core->refusals, port, REFUSES_PKEYS) && !isolation_is_needed(core))
		enforce = false;
	wire_set(info, IB_PORT_HOQ_LIFE_F,
		 is_trunk(core, port) ? config->head_of_queue_lifetime
				      : config->host_head_of_queue_lifetime);
	wire_set(info, IB_PORT_VL_STALL_COUNT_F, STALL_COUNT);
	wire_set(info, IB_PORT_PART_EN_INB_F,
		 enforce && subnet_switch_field(core->subnet, node, IB_SW_PARTITION_ENF_INB_F));
	wire_set(info, IB_PORT_PART_EN_OUTB_F,
		 enforce && subnet_switch_field(core->subnet, node, IB_SW_PARTITION_ENF_OUTB_F));
}

void port_info_apply(struct port_info *port_info, const struct config *config, uint32_t port,
		     uint8_t *info)
{
	const struct core *core = port_info->core;

	if (is_end_port(core, port))
		apply_end_port(core, config, port, info);
	else
		apply_switch_port(core, config, port, info);
	if (!subnet_is_base_port0(core->subnet, port))
		apply_link(port_info, config, port, info);
}

static void copy_current(const struct core *core, uint32_t port, uint8_t *info)
{
	memcpy(info, core->subnet->ports.at[port].info, SMP_DATA_SIZE);
	wire_set64(info, IB_PORT_MKEY_F, mkeys_held_by(core->mkeys, port));
}

void port_info_wanted(struct port_info *port_info, const struct config *config, uint32_t port,
		      uint8_t *info)
{
	copy_current(port_info->core, port, info);
	port_info_apply(port_info, config, port, info);
}

uint32_t port_info_difference(struct port_info *port_info, const struct config *config,
			      uint32_t port)
{
	uint8_t current[SMP_DATA_SIZE], wanted[SMP_DATA_SIZE];
	uint64_t hash = 0;

	copy_current(port_info->core, port, current);
	memcpy(wanted, current, sizeof(wanted));
	port_info_apply(port_info, config, port, wanted);
	for (unsigned at = 0; at < SMP_DATA_SIZE; at++)
		if (current[at] != wanted[at])
			hash = hash_mix(hash ^ (at << 16 | current[at] << 8 | wanted[at])) | 1;
	return hash;
}

enum link_state port_info_state(const struct core *core, uint32_t port)
{
	return subnet_is_base_port0(core->subnet, port) ? LINK_ACTIVE : link_state_of(core, port);
}

bool port_info_has_its_lid(const struct core *core, uint32_t port)
{
	const struct port_assignment *assignment = assignment_of(core, port);

	if (!is_end_port(core, port))
		return true;
	return port_field(core, port, IB_PORT_LID_F) == assignment->lid &&
	       port_field(core, port, IB_PORT_LMC_F) == assignment->lmc;
}

bool port_info_changes_what_host_caches(const uint8_t *shown, const uint8_t *wanted)
{
	if (wire_get64(wanted, IB_PORT_GID_PREFIX_F) != wire_get64(shown, IB_PORT_GID_PREFIX_F))
		return true;
	return wire_get(wanted, IB_PORT_SMSL_F) != wire_get(shown, IB_PORT_SMSL_F);
}

struct mad_request port_info_set_request(const struct core *core, uint32_t port,
					 const uint8_t *info)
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
				       .modifier = subnet_port_info_modifier(core->subnet, port),
				       .attempts = 1 };

	memcpy(request.data, info, SMP_DATA_SIZE);
	for (size_t i = 0; i < ARRAY_SIZE(zero_for_no_change); i++)
		wire_set(request.data, zero_for_no_change[i], 0);
	return request;
}

bool port_info_took_effect(const struct core *core, const struct mad_request *request,
			   const uint8_t *info)
{
	static const enum MAD_FIELDS addresses[] = { IB_PORT_LID_F, IB_PORT_LMC_F,
						     IB_PORT_SMLID_F };

	if (!subnet_port_info_is_valid(core->subnet, request->port, info))
		return false;
	if (wire_get(info, IB_PORT_STATE_F) < wire_get(request->data, IB_PORT_STATE_F))
		return false;
	if (!is_end_port(core, request->port))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(addresses); i++)
		if (wire_get(info, addresses[i]) != wire_get(request->data, addresses[i]))
			return false;
	return true;
}

/* If the Set succeeds after all, the port has the key that we want. */
void port_info_start_lease(struct port_info *port_info, uint32_t port, const uint8_t *info)
{
	const struct core *core = port_info->core;
	struct mad_request request = port_info_set_request(core, port, info);

	if (!role_may_write(core->role))
		return;
	if (!wire_get(info, IB_PORT_LID_F) || !wire_get(info, IB_PORT_SMLID_F))
		return; /* a Set that repeated those would be illegal */
	if (core_now(core) < assemble_usable_at(core->state))
		return; /* the secret is not stored yet, and a locked port is tried again */
	mkeys_apply(core->mkeys, core->config, port, request.data);
	request.priority = PRIORITY_BACKGROUND;
	sender_submit(core->sender, &port_info->lease_starter, &request);
}

static void lease_started(struct mad_client *client, const struct mad_request *request,
			  const struct mad_reply *reply)
{
	struct port_info *port_info = container_of(client, struct port_info, lease_starter);

	if (reply->outcome != MAD_LOST && can_reach(port_info->core, request->port))
		reader_read(port_info->program->discovery->reader, request->port, PROMPTLY);
}

struct port_info *port_info_create(struct program *program)
{
	struct port_info *port_info = xmalloc(sizeof(*port_info));

	*port_info = (struct port_info){ .core = program->core,
					 .program = program,
					 .lease_starter.done = lease_started };
	return port_info;
}

void port_info_destroy(struct port_info *port_info)
{
	sender_cancel(port_info->core->sender, &port_info->lease_starter);
	free(port_info);
}
