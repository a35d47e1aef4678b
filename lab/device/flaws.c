#include "lab/device/flaws.h"

#include "lab/device/device.h"
#include "lab/device/faults.h"

enum {
	LIDS_PER_BLOCK = 64,
	/* Offsets in the data of a request. */
	PORT_STATE = 32,
	SWITCH_LIFETIME = 11,
	SWITCH_MULTICAST_TOP = 18,
	PERFORMANCE_PORT = 1,
};

/* PerfMgt is a class, and has none. */
static const uint16_t attribute_of[LAB_SUBJECTS] = {
	[LAB_NODE_DESCRIPTION] = SMP_NODE_DESCRIPTION,
	[LAB_NODE_INFO] = SMP_NODE_INFO,
	[LAB_SWITCH_INFO] = SMP_SWITCH_INFO,
	[LAB_PORT_INFO] = SMP_PORT_INFO,
	[LAB_GUID_INFO] = SMP_GUID_INFO,
	[LAB_PKEY_TABLE] = SMP_PKEY_TABLE,
	[LAB_SL2VL_TABLE] = SMP_SL2VL_TABLE,
	[LAB_VLARB_TABLE] = SMP_VLARB_TABLE,
	[LAB_LFT] = SMP_LFT,
	[LAB_MFT] = SMP_MFT,
	[LAB_ACTIVATION] = SMP_PORT_INFO,
	[LAB_MULTICAST_TOP] = SMP_SWITCH_INFO,
	[LAB_LIFETIME] = SMP_SWITCH_INFO,
	[LAB_LFT_ABOVE_TOP] = SMP_LFT,
	[LAB_VENDOR_PORT_INFO] = SMP_VENDOR_PORT_INFO,
};

void lab_add_flaw(struct lab *lab, struct lab_flaw flaw)
{
	struct lab_node *node = node_at(lab, flaw.port);

	flaw.ends_at = flaw.duration && !flaw.starts_when_met ? lab->now + flaw.duration : NEVER;
	node->flaws = xreallocarray(node->flaws, node->flaw_count + 1, sizeof(flaw));
	node->flaws[node->flaw_count++] = flaw;
	lab->stats.last_fault = lab->now;
}

void lab_remove_flaws(struct lab *lab, uint32_t node)
{
	free(lab->nodes[node].flaws);
	lab->nodes[node].flaws = NULL;
	lab->nodes[node].flaw_count = 0;
}

void lab_make_planes(struct lab *lab, uint32_t node)
{
	lab->nodes[node].has_planes = true;
	lab_reboot(lab, node, 0);
}

/* The port that a request is about, which arrived at 'port'. */
static uint32_t port_meant(const struct lab *lab, uint32_t port, const uint8_t *mad)
{
	uint32_t modifier = get_be32(mad + AT_MODIFIER);

	if (!fabric_on_switch(&lab->fabric, port))
		return port;
	if (!mad_is_smp(mad))
		return port_sibling(lab, port, mad[AT_DATA + PERFORMANCE_PORT]);
	switch (get_be16(mad + AT_ATTRIBUTE)) {
	case SMP_PORT_INFO:
	case SMP_VENDOR_PORT_INFO:
	case SMP_SL2VL_TABLE:
	case SMP_VLARB_TABLE:
		return port_sibling(lab, port, modifier & 0xff);
	case SMP_PKEY_TABLE:
		return port_sibling(lab, port, modifier >> 16);
	default:
		return port_sibling(lab, port, 0);
	}
}

static bool is_about(const struct lab *lab, uint32_t port, const uint8_t *mad,
		     enum lab_subject subject)
{
	const uint8_t *data = mad + AT_DATA;
	bool is_set = mad[AT_METHOD] == METHOD_SET,
	     on_switch = fabric_on_switch(&lab->fabric, port);

	if (!mad_is_smp(mad))
		return subject == LAB_PERFORMANCE;
	if (get_be16(mad + AT_ATTRIBUTE) != attribute_of[subject])
		return false;
	switch (subject) {
	case LAB_ACTIVATION:
		return is_set && (data[PORT_STATE] & 15) == LAB_ACTIVE;
	case LAB_MULTICAST_TOP:
		return is_set && get_be16(data + SWITCH_MULTICAST_TOP);
	case LAB_LIFETIME:
		return is_set && on_switch &&
		       data[SWITCH_LIFETIME] >> 3 != switch_at(lab, port)->lifetime;
	case LAB_LFT_ABOVE_TOP:
		return on_switch &&
		       get_be32(mad + AT_MODIFIER) > switch_at(lab, port)->top / LIDS_PER_BLOCK;
	default:
		return true;
	}
}

static bool meets(const struct lab *lab, const struct lab_flaw *flaw, uint32_t port,
		  const uint8_t *mad)
{
	if (flaw->methods == (mad[AT_METHOD] == METHOD_SET ? LAB_GETS : LAB_SETS))
		return false;
	if (!flaw->whole_node && flaw->port != port_meant(lab, port, mad))
		return false;
	return is_about(lab, port, mad, flaw->subject);
}

const struct lab_flaw *lab_flaw_met(struct lab *lab, uint32_t port, const uint8_t *mad)
{
	struct lab_node *node = node_at(lab, port);

	for (uint32_t i = 0; i < node->flaw_count; i++) {
		struct lab_flaw *flaw = &node->flaws[i];

		if (lab->now >= flaw->ends_at)
			continue;
		/* A switch that cannot be given a MulticastFDBTop has none. */
		if (flaw->subject == LAB_MULTICAST_TOP && fabric_on_switch(&lab->fabric, port))
			switch_at(lab, port)->multicast_top = 0;
		if (!meets(lab, flaw, port, mad))
			continue;
		if (flaw->duration && flaw->ends_at == NEVER)
			flaw->ends_at = lab->now + flaw->duration;
		lab->stats.flaws_met++;
		return flaw;
	}
	return NULL;
}

/* Whether such requests about this port will never be served. */
static bool always_fails(const struct lab *lab, uint32_t port, enum lab_subject subject,
			 enum lab_methods methods)
{
	const struct lab_node *node = node_at(lab, port);

	for (uint32_t i = 0; i < node->flaw_count; i++) {
		const struct lab_flaw *flaw = &node->flaws[i];
		bool same_methods = methods == LAB_GETS_AND_SETS ||
				    flaw->methods == LAB_GETS_AND_SETS || flaw->methods == methods;

		if (flaw->subject == subject && same_methods && !flaw->duration &&
		    (flaw->whole_node || flaw->port == port))
			return true;
	}
	return false;
}

bool lab_node_is_unusable(const struct lab *lab, uint32_t node)
{
	const struct node *n = &lab->fabric.nodes.at[node];

	if (lab->nodes[node].has_planes ||
	    always_fails(lab, n->first_port, LAB_NODE_INFO, LAB_GETS))
		return true;
	return n->type == NODE_SWITCH &&
	       (always_fails(lab, n->first_port, LAB_SWITCH_INFO, LAB_GETS_AND_SETS) ||
		always_fails(lab, n->first_port, LAB_LFT, LAB_SETS));
}

static bool end_is_unusable(const struct lab *lab, uint32_t port)
{
	if (port == NONE)
		return false;
	if (port_number(lab, port) && always_fails(lab, port, LAB_NODE_INFO, LAB_GETS))
		return !fabric_on_switch(&lab->fabric, port);
	if (!port_is_base_port0(lab, port) && always_fails(lab, port, LAB_ACTIVATION, LAB_SETS))
		return true;
	return always_fails(lab, port, LAB_PORT_INFO, LAB_GETS_AND_SETS);
}

bool lab_port_is_unusable(const struct lab *lab, uint32_t port)
{
	return end_is_unusable(lab, port) || end_is_unusable(lab, port_peer(lab, port));
}

bool lab_port_is_unkeyed(const struct lab *lab, uint32_t port)
{
	uint32_t peer = port_peer(lab, port);

	if (peer == NONE || fabric_is_trunk(&lab->fabric, port))
		return false;
	return always_fails(lab, port, LAB_PKEY_TABLE, LAB_GETS_AND_SETS) ||
	       always_fails(lab, peer, LAB_PKEY_TABLE, LAB_GETS_AND_SETS);
}
