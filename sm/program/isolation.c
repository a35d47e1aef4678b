#include "sm/program/isolation.h"

#include "qos/partitions.h"
#include "sm/program/held_keys.h"

enum {
	NAMES_LENGTH = 100 /* after which a list of partitions is cut short */
};

unsigned isolation_capacity(const struct core *core, uint32_t port)
{
	const struct node_state *node = &core->subnet->nodes.at[port_at(core, port)->node];

	if (is_end_port(core, port))
		return MIN(wire_get(node->info, IB_NODE_PARTITION_CAP_F), MAX_PKEYS);
	return MIN(wire_get(node->switch_info, IB_SW_PARTITION_ENFORCE_CAP_F), MAX_PKEYS);
}

/* A host that has stopped answering can still send, so its switch port must follow the policy. */
static uint32_t far_end(const struct core *core, uint32_t port)
{
	uint32_t last = port_at(core, port)->last_peer;

	if (last != NONE && port_at(core, last)->last_peer == port &&
	    link_state_of(core, port) == LINK_ACTIVE)
		return last;
	return peer_of(core, port);
}

/* Keys that are held stay enforced where they were. */
static bool guards_held_keys(const struct core *core, const struct config *config, uint32_t port)
{
	if (!config->partitions->may_enforce || !held_keys_apply(core))
		return false;
	return held_keys_assume_tenants(core) || port_field(core, port, IB_PORT_PART_EN_INB_F) ||
	       port_field(core, port, IB_PORT_PART_EN_OUTB_F);
}

bool isolation_enforced_at(const struct core *core, const struct config *config, uint32_t port)
{
	if (!partitions_enforced(config->partitions) && !guards_held_keys(core, config, port))
		return false;

	uint32_t far = far_end(core, port);

	if (far == NONE || !on_switch(core, port) || on_switch(core, far))
		return false;
	return isolation_capacity(core, port);
}

bool isolation_is_needed(const struct core *core)
{
	const struct partition_policy *policy = core->config->partitions;

	return policy->partitions.count > 1 || partitions_isolate(policy) ||
	       held_keys_assume_tenants(core);
}

static bool switch_can(const struct core *core, uint32_t port, enum MAD_FIELDS capability)
{
	return subnet_switch_field(core->subnet, port_at(core, port)->node, capability);
}

static bool fails_to_enforce(const struct core *core, uint32_t port)
{
	if (!isolation_enforced_at(core, core->config, port))
		return false;
	if (refusal_stands(core->refusals, port, REFUSES_PKEYS))
		return true;
	/* Enforcement is turned on in PortInfo. */
	return refuses_port_info(core->refusals, port) &&
	       !port_field(core, port, IB_PORT_PART_EN_INB_F) &&
	       switch_can(core, port, IB_SW_PARTITION_ENF_INB_F);
}

bool isolation_bars_link(const struct core *core, uint32_t port)
{
	uint32_t far = far_end(core, port);

	if (far == NONE || port == own_port(core) || far == own_port(core))
		return false;
	if (!refuses_anything(core->refusals, port) && !refuses_anything(core->refusals, far))
		return false;

	uint32_t host = on_switch(core, port) ? far : port;
	uint32_t facing = on_switch(core, port) ? port : far;

	if (on_switch(core, host) || !isolation_is_needed(core))
		return false;
	return refusal_stands(core->refusals, host, REFUSES_PKEYS) ||
	       fails_to_enforce(core, facing);
}

uint32_t isolation_owner(const struct core *core, const struct config *config, uint32_t port)
{
	if (is_end_port(core, port))
		return port;
	return isolation_enforced_at(core, config, port) ? far_end(core, port) : NONE;
}

uint32_t isolation_partner(const struct core *core, const struct config *config, uint32_t port)
{
	uint32_t peer = peer_of(core, port);

	if (!is_end_port(core, port))
		return far_end(core, port);
	if (peer == NONE || !isolation_enforced_at(core, config, peer))
		return NONE;
	if (switch_can(core, peer, IB_SW_PARTITION_ENF_INB_F) ||
	    switch_can(core, peer, IB_SW_PARTITION_ENF_OUTB_F))
		return peer;
	return NONE;
}

static struct key_table table_at(const struct core *core, uint32_t port)
{
	const struct port_assignment *assignment = assignment_of(core, port);

	if (!assignment->pkeys)
		return (struct key_table){ NULL, isolation_capacity(core, port) };
	return (struct key_table){ assignment->pkeys, assignment->pkey_count };
}

unsigned isolation_table(struct program *program, const struct config *config, uint32_t port,
			 uint16_t wanted[MAX_PKEYS])
{
	const struct core *core = program->core;
	const struct port_assignment *held = assignment_of(core, port);
	uint32_t owner = isolation_owner(core, config, port);
	uint32_t partner = isolation_partner(core, config, port);
	struct key_table facing = { NULL, MAX_PKEYS };

	if (partner != NONE)
		facing = table_at(core, partner);
	memcpy(wanted, held->pkeys, held->pkey_count * sizeof(*wanted));

	unsigned left_out = partitions_fill_table(
		held_keys_policy(program->held_keys, config, owner), live_fabric(core), owner,
		owner == own_port(core), wanted, held->pkey_count, &facing);

	held_keys_keep(program->held_keys, port, owner, wanted, held->pkey_count);
	return left_out;
}

static void name_missing(const struct core *core, const struct config *config, uint32_t port,
			 const struct key_table *table, struct buffer *names)
{
	index_vec missing = { 0 };
	uint32_t named = 0;

	partitions_find_missing(config->partitions, live_fabric(core), port, port == own_port(core),
				table, &missing);
	for (; named < missing.count && names->length < NAMES_LENGTH; named++)
		buffer_printf(names, "%s%s", named ? ", " : "",
			      config->partitions->partitions.at[missing.at[named]].name);
	if (named < missing.count)
		buffer_printf(names, " and %u more", missing.count - named);
	vec_free(&missing);
}

unsigned isolation_left_out(struct program *program, const struct config *config, uint32_t port,
			    struct error *why)
{
	const struct core *core = program->core;
	uint16_t wanted[MAX_PKEYS];

	if (!assignment_of(core, port)->pkeys)
		return 0;

	unsigned left_out = isolation_table(program, config, port, wanted);

	if (!left_out)
		return 0;

	uint32_t partner = isolation_partner(core, config, port);
	unsigned room = assignment_of(core, port)->pkey_count;
	struct label holder = text_label("it");
	struct buffer names = { 0 };

	name_missing(core, config, port, &(struct key_table){ wanted, room }, &names);
	if (partner != NONE && table_at(core, partner).capacity < room) {
		room = table_at(core, partner).capacity;
		holder = port_name(core, partner);
	}
	error_set(why,
		  "%s (0x%016" PRIx64 ") needs %u P_Keys, but %s holds %u, which leaves out %s; "
		  "take it out of %u partition%s",
		  port_name(core, port).text, port_at(core, port)->guid, room + left_out,
		  holder.text, room, buffer_text(&names), left_out, text_plural(left_out));
	buffer_free(&names);
	return left_out;
}
