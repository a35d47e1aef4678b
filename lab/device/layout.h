/* Byte offsets and codes of the wire formats. The lab has its own, to check the manager's. */
#pragma once

#include "util/bytes.h"

enum mad_offset {
	AT_BASE_VERSION = 0,
	AT_CLASS = 1,
	AT_CLASS_VERSION = 2,
	AT_METHOD = 3,
	AT_STATUS = 4,
	AT_HOP_POINTER = 6,
	AT_HOP_COUNT = 7,
	AT_TID = 8,
	AT_ATTRIBUTE = 16,
	AT_MODIFIER = 20,
	COMMON_HEADER_SIZE = 24,

	AT_M_KEY = 24,
	AT_DR_SLID = 32,
	AT_DR_DLID = 34,
	AT_DATA = 64, /* of an SMP or PerfMgt */
	AT_INITIAL_PATH = 128,
	AT_RETURN_PATH = 192,

	AT_RMPP_VERSION = 24,
	AT_RMPP_TYPE = 25,
	AT_RMPP_FLAGS = 26,
	AT_RMPP_SEGMENT = 28,
	AT_RMPP_LENGTH = 32,
	RMPP_HEADER_END = 36,
	SA_HEADER_END = 56,
};

enum {
	CLASS_SMP = 0x01,
	CLASS_SA = 0x03,
	CLASS_PERFORMANCE = 0x04,
	CLASS_DIRECTED = 0x81,

	METHOD_GET = 0x01,
	METHOD_SET = 0x02,
	METHOD_TRAP = 0x05,
	METHOD_TRAP_REPRESS = 0x07,
	METHOD_RESPONSE = 0x80,
	METHOD_GET_RESPONSE = 0x81,

	STATUS_BAD_VERSION = 0x04,
	STATUS_BAD_METHOD = 0x08,
	STATUS_BAD_ATTRIBUTE = 0x0c,
	STATUS_BAD_VALUE = 0x1c,

	RETURNING = 0x80, /* the direction bit, in the first byte of the status */
	RMPP_ACTIVE = 1,
	RMPP_FIRST = 2,
	RMPP_LAST = 4,

	PERMISSIVE_LID = 0xffff,
	MAX_DIRECTED_HOPS = 63,
	FULL_MEMBER = 0x8000,
	DEFAULT_PARTITION = 0x7fff,
	MANAGEMENT_VL = 15,
};

enum smp_attribute {
	SMP_NOTICE = 0x02,
	SMP_NODE_DESCRIPTION = 0x10,
	SMP_NODE_INFO = 0x11,
	SMP_SWITCH_INFO = 0x12,
	SMP_GUID_INFO = 0x14,
	SMP_PORT_INFO = 0x15,
	SMP_PKEY_TABLE = 0x16,
	SMP_SL2VL_TABLE = 0x17,
	SMP_VLARB_TABLE = 0x18,
	SMP_LFT = 0x19,
	SMP_MFT = 0x1b,
	SMP_SM_INFO = 0x20,
	SMP_VENDOR_PORT_INFO = 0xff90, /* where Mellanox devices show FDR10 */
};

static inline bool mad_is_smp(const uint8_t *mad)
{
	return mad[AT_CLASS] == CLASS_SMP || mad[AT_CLASS] == CLASS_DIRECTED;
}

static inline bool mad_is_response(const uint8_t *mad)
{
	return mad[AT_METHOD] & METHOD_RESPONSE || mad[AT_METHOD] == METHOD_TRAP_REPRESS;
}

static inline bool mad_is_rmpp(const uint8_t *mad)
{
	return mad[AT_CLASS] == CLASS_SA && mad[AT_RMPP_FLAGS] & RMPP_ACTIVE;
}

/* Whether the kernel would send this MAD from the port with this number, which is 0 on a switch. */
static inline bool mad_is_sendable(const uint8_t *mad, size_t length, unsigned port_number)
{
	if (length < RMPP_HEADER_END || (length > 256 && !mad_is_rmpp(mad)))
		return false;
	if (mad[AT_CLASS] != CLASS_DIRECTED)
		return true;

	unsigned hops = mad[AT_HOP_COUNT];
	bool returning = mad[AT_STATUS] & RETURNING;
	size_t first_hop = returning ? AT_RETURN_PATH + hops : AT_INITIAL_PATH + 1;

	if (hops > MAX_DIRECTED_HOPS || mad[AT_HOP_POINTER] != (returning ? hops + 1 : 0))
		return false;
	if (!hops || !port_number || get_be16(mad + AT_DR_SLID) != PERMISSIVE_LID)
		return true;
	return first_hop < length && mad[first_hop] == port_number;
}
