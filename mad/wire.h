/* Fields of MADs and attributes, by libibmad's names, and what libibmad does not decode. */
#pragma once

#include <infiniband/mad.h>
#include <infiniband/umad_sm.h>
#include <infiniband/umad_types.h>

#include "util/base.h"

enum {
	MAD_SIZE = 256,
	MAD_HEADER_SIZE = 24,
	SMP_DATA_SIZE = UMAD_LEN_SMP_DATA,
	MAX_HOPS = UMAD_SMP_MAX_HOPS - 1,
	PERMISSIVE_LID = 0xffff,
	PKEYS_PER_BLOCK = 32,
	REPLICATION_CLASS = 0x2f, /* the last of the classes that are left to applications */
};

/* PortInfo.PortState */
enum link_state {
	LINK_NO_CHANGE,
	LINK_DOWN,
	LINK_INIT,
	LINK_ARMED,
	LINK_ACTIVE,
	LINK_ACTIVE_DEFER,
};

/* PortInfo.CapabilityMask */
enum {
	CAP_IS_SM = 1 << 1,
	CAP_SL_MAPPING = 1 << 6,
	CAP_EXTENDED_SPEEDS = 1 << 14,
	CAP_CAPABILITY_MASK2 = 1 << 15,
	CAP_CLIENT_REREGISTER = 1 << 25,
	CAP_MULTICAST_FDB_TOP = 1 << 30,
};

/* PortInfo.CapabilityMask2 */
enum {
	CAP2_WIDTH_2X = 1 << 4,
	CAP2_SPEED_HDR = 1 << 5,
	CAP2_EXTENDED_SPEEDS2 = 1 << 11
};

/* SMInfo.SMState */
enum sm_state {
	SM_NOT_ACTIVE,
	SM_DISCOVERING,
	SM_STANDBY,
	SM_MASTER
};

/* The ports to leave by, from port[1] to port[hops]. */
struct dr_path {
	uint8_t hops;
	uint8_t port[UMAD_SMP_MAX_HOPS];
};

/* libibmad checks nothing: use the 64-bit forms for 64-bit fields, and only values that fit. */
static inline uint32_t wire_get(const void *attribute, enum MAD_FIELDS field)
{
	return mad_get_field((void *)attribute, 0, field);
}

static inline uint64_t wire_get64(const void *attribute, enum MAD_FIELDS field)
{
	return mad_get_field64((void *)attribute, 0, field);
}

static inline void wire_set(void *attribute, enum MAD_FIELDS field, uint32_t value)
{
	mad_set_field(attribute, 0, field, value);
}

static inline void wire_set64(void *attribute, enum MAD_FIELDS field, uint64_t value)
{
	mad_set_field64(attribute, 0, field, value);
}

/* Attribute modifiers. Only a switch takes port numbers; for any other node they are 0. */
static inline uint32_t sl2vl_modifier(unsigned in_port, unsigned out_port)
{
	return in_port << 8 | out_port;
}

static inline uint32_t arbitration_modifier(unsigned block, unsigned port)
{
	return block << 16 | port;
}

static inline uint32_t pkey_modifier(unsigned port, unsigned block)
{
	return port << 16 | block;
}

/* Where an SL's VL lies in byte sl / 2 of an SL2VL table. */
static inline unsigned sl2vl_shift(unsigned sl)
{
	return sl % 2 ? 0 : 4;
}
