/* The requests that Linux and rdma-core send to the SA, with their component masks. */
#pragma once

#include <infiniband/umad_sa.h>

#include "util/bytes.h"

#define DEFAULT_PREFIX UINT64_C(0xfe80000000000000)

/* Offsets in a PathRecord, and its masks. */
enum {
	PR_DGID = 8,
	PR_SGID = 24,
	PR_DLID = 40,
	PR_SLID = 42,
	PR_RAW = 44,
	PR_HOP_LIMIT = 47,
	PR_TCLASS = 48,
	PR_COUNT = 49,
	PR_PKEY = 50,
	PR_QOS_CLASS = 52,
	PR_SL = 53,
	PR_MTU = 54,
	PR_RATE = 55,
	PR_LIFETIME = 56,

	PATH_OF_IPOIB = 0x340c,
	PATH_OF_CM_IPV4 = 0x780f,
	PATH_OF_CM_IPV6 = 0x3c0f,
	PATH_OF_SRP = 0x300f,
	PATH_OF_PKEY_PROBE = 0x2030,
	PATH_OF_GID_TO_LID = 0x124c,
	PATH_BY_GIDS = 0xc,
	PATH_BY_LIDS = 0x30,
};

/* The same for MCMemberRecord. */
enum {
	MC_PORT_GID = 16,
	MC_QKEY = 32,
	MC_MLID = 36,
	MC_MTU = 38,
	MC_PKEY = 40,
	MC_RATE = 42,
	MC_SL = 44,
	MC_STATE = 48,

	JOIN_OF_BROADCAST = 0x10083,
	JOIN_OF_IPOIB = 0x173f7,
	JOIN_OF_CM_UDP = 0x130c7,
	JOIN_OF_IBACM = 0x1b3f7,
	LEAVE = 0x10003,
};

struct gid {
	uint8_t raw[16];
};

struct test_request {
	uint8_t method;
	uint16_t attribute;
	uint32_t modifier;
	uint32_t tid;
	uint64_t key;
	uint64_t mask;
	uint8_t record[UMAD_LEN_SA_DATA];
};

void request_encode(const struct test_request *request, uint8_t mad[256]);

struct gid port_gid(uint64_t guid);
struct gid broadcast_gid(uint16_t pkey);
struct gid ipv4_group_gid(uint16_t pkey, uint32_t number);
struct gid solicited_node_gid(uint16_t pkey, uint32_t number);

struct test_request table_request(uint16_t attribute);
struct test_request lid_request(uint8_t method, uint16_t attribute, uint16_t lid);

/* Reversible, for one path in the default partition; 'mask' says what of that counts. */
struct test_request path_request(uint64_t mask, uint64_t source, uint64_t destination);
struct test_request path_request_by_lids(uint16_t source, uint16_t destination);

/* With the default broadcast group's terms, and the P_Key that an IPoIB MGID holds. */
struct test_request join_request(uint64_t mask, uint64_t guid, struct gid mgid, uint8_t state);
struct test_request leave_request(uint64_t guid, struct gid mgid, uint8_t state);

struct test_request service_request(uint64_t guid, uint64_t id, const char *name);

/* For a generic trap from any LID. Each of the last three may be all ones, for any. */
struct test_request subscription(uint16_t trap, uint16_t type, uint32_t producer);

/* For one index of the port's GUID table. */
struct test_request alias_request(uint16_t lid, unsigned index, uint64_t guid);
