/* Commands that change what a node can do, and how well it serves requests. */
#include "lab/commands/commands.h"
#include "lab/device/device.h"
#include "lab/device/faults.h"
#include "lab/device/flaws.h"

enum {
	MAX_MLIDS = 0xffff - FIRST_MULTICAST_LID
};

static bool add_flaw(struct lab_call *call, enum lab_manner manner)
{
	static const struct lab_choice subjects[] = {
		{ "node-description", LAB_NODE_DESCRIPTION },
		{ "node-info", LAB_NODE_INFO },
		{ "switch-info", LAB_SWITCH_INFO },
		{ "port-info", LAB_PORT_INFO },
		{ "guid-info", LAB_GUID_INFO },
		{ "fdr10", LAB_VENDOR_PORT_INFO },
		{ "pkeys", LAB_PKEY_TABLE },
		{ "sl2vl", LAB_SL2VL_TABLE },
		{ "vlarb", LAB_VLARB_TABLE },
		{ "lft", LAB_LFT },
		{ "mft", LAB_MFT },
		{ "counters", LAB_PERFORMANCE },
		{ "active", LAB_ACTIVATION },
		{ "multicast-top", LAB_MULTICAST_TOP },
		{ "lifetime", LAB_LIFETIME },
		{ "lft-above-top", LAB_LFT_ABOVE_TOP },
		{ NULL, 0 },
	};
	struct lab_flaw flaw = { .manner = manner };
	size_t subject;

	flaw.whole_node = *call->words && lab_find_node(call->lab, *call->words) != NONE;
	if (!lab_take_port(call, &flaw.port) || !lab_take_choice(call, subjects, &subject))
		return false;
	flaw.subject = subject;
	if (manner == LAB_FEIGNS && subject != LAB_LFT_ABOVE_TOP)
		return error_set(call->error, "only lft-above-top can be feigned");
	if (lab_take_if(call, "get"))
		flaw.methods = LAB_GETS;
	else if (lab_take_if(call, "set"))
		flaw.methods = LAB_SETS;
	flaw.starts_when_met = lab_take_if(call, "first");
	if (flaw.starts_when_met || lab_take_if(call, "for")) {
		if (!lab_take_duration(call, &flaw.duration))
			return false;
		if (!flaw.duration)
			return error_set(call->error, "the time must be more than 0");
	}
	if (!lab_call_is_complete(call))
		return false;
	lab_add_flaw(call->lab, flaw);
	return true;
}

bool lab_do_refuse(struct lab_call *call)
{
	return add_flaw(call, LAB_REFUSES);
}

bool lab_do_ignore(struct lab_call *call)
{
	return add_flaw(call, LAB_IGNORES);
}

bool lab_do_drop(struct lab_call *call)
{
	return add_flaw(call, LAB_DROPS);
}

bool lab_do_feign(struct lab_call *call)
{
	return add_flaw(call, LAB_FEIGNS);
}

bool lab_do_behave(struct lab_call *call)
{
	uint32_t node;

	if (!lab_take_node(call, &node) || !lab_call_is_complete(call))
		return false;
	lab_remove_flaws(call->lab, node);
	return true;
}

bool lab_do_planes(struct lab_call *call)
{
	uint32_t node;

	if (!lab_take_node(call, &node) || !lab_call_is_complete(call))
		return false;
	if (call->lab->fabric.nodes.at[node].type != NODE_ADAPTER)
		return error_set(call->error, "only an adapter has planes");
	lab_make_planes(call->lab, node);
	return true;
}

/* clang-format off */
#define PART(name, member) { name, offsetof(struct lab_hardware, member) }

static const struct lab_choice parts[] = {
	PART("lft-capacity", lft_capacity), PART("mft-capacity", mft_capacity),
	PART("pkey-capacity", pkey_capacity), PART("enforcement-capacity", enforcement_capacity),
	PART("vlarb-capacity", vlarb_capacity), PART("mtu", mtu), PART("lanes", vls),
	PART("optimized-sl2vl", optimized_sl2vl), PART("hides-speeds", hides_speeds),
	PART("extended-counters", extended_counters), PART("stateless-port0", stateless_port0),
	PART("fdr10-off", fdr10_off),
	{ NULL, 0 },
};
/* clang-format on */

/* MTUs and VL counts are given as people say them, and kept as wire codes. */
static bool encode_part(size_t offset, uint64_t *value)
{
	static const uint16_t mtus[] = { 256, 512, 1024, 2048, 4096 }, vls[] = { 1, 2, 4, 8, 15 };
	bool is_mtu = offset == offsetof(struct lab_hardware, mtu);

	if (offset == offsetof(struct lab_hardware, mft_capacity))
		return *value <= MAX_MLIDS;
	if (offset == offsetof(struct lab_hardware, vlarb_capacity))
		return *value <= 64;
	if (!is_mtu && offset != offsetof(struct lab_hardware, vls))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(mtus); i++) {
		if (*value == (is_mtu ? mtus : vls)[i]) {
			*value = i + 1;
			return true;
		}
	}
	return false;
}

bool lab_do_hardware(struct lab_call *call)
{
	uint64_t value;
	uint32_t node;
	size_t offset;

	if (!lab_take_node(call, &node) || !lab_take_choice(call, parts, &offset) ||
	    !lab_take_number(call, 0, MAX_UNICAST_LID + 1, &value) || !lab_call_is_complete(call))
		return false;
	if (!encode_part(offset, &value))
		return error_set(call->error, "no hardware has that value");
	lab_power(call->lab, node, false);
	*(uint16_t *)((char *)&call->lab->nodes[node].hardware + offset) = value;
	lab_power(call->lab, node, true);
	return true;
}
