#include "tests/support/sa_requests.h"

void request_encode(const struct test_request *request, uint8_t mad[256])
{
	memset(mad, 0, 256);
	mad[0] = 1;
	mad[1] = UMAD_CLASS_SUBN_ADM;
	mad[2] = UMAD_SA_CLASS_VERSION;
	mad[3] = request->method;
	put_be64(mad + 8, request->tid);
	put_be16(mad + 16, request->attribute);
	put_be32(mad + 20, request->modifier);
	put_be64(mad + 36, request->key);
	put_be64(mad + 48, request->mask);
	memcpy(mad + 56, request->record, sizeof(request->record));
}

static struct gid gid_of(uint64_t high, uint64_t low)
{
	struct gid gid;

	put_be64(gid.raw, high);
	put_be64(gid.raw + 8, low);
	return gid;
}

struct gid port_gid(uint64_t guid)
{
	return gid_of(DEFAULT_PREFIX, guid);
}

struct gid ipv4_group_gid(uint16_t pkey, uint32_t number)
{
	return gid_of(UINT64_C(0xff12401b80000000) | (uint64_t)pkey << 16, number);
}

struct gid broadcast_gid(uint16_t pkey)
{
	return ipv4_group_gid(pkey, UINT32_MAX);
}

struct gid solicited_node_gid(uint16_t pkey, uint32_t number)
{
	return gid_of(UINT64_C(0xff12601b80000000) | (uint64_t)pkey << 16,
		      UINT64_C(0x1ff000000) | number);
}

struct test_request table_request(uint16_t attribute)
{
	return (struct test_request){ .method = UMAD_SA_METHOD_GET_TABLE, .attribute = attribute };
}

struct test_request lid_request(uint8_t method, uint16_t attribute, uint16_t lid)
{
	return (struct test_request){ method, attribute, .mask = 1, .record = { lid >> 8, lid } };
}

struct test_request path_request(uint64_t mask, uint64_t source, uint64_t destination)
{
	struct test_request request = { UMAD_METHOD_GET, UMAD_SA_ATTR_PATH_REC, .mask = mask };

	put_be64(request.record, UINT64_C(0x01061234));
	memcpy(request.record + PR_DGID, port_gid(destination).raw, 16);
	memcpy(request.record + PR_SGID, port_gid(source).raw, 16);
	request.record[PR_COUNT] = 0x81;
	put_be16(request.record + PR_PKEY, 0xffff);
	return request;
}

struct test_request path_request_by_lids(uint16_t source, uint16_t destination)
{
	struct test_request request = path_request(PATH_BY_LIDS, 0, 0);

	put_be16(request.record + PR_SLID, source);
	put_be16(request.record + PR_DLID, destination);
	return request;
}

struct test_request join_request(uint64_t mask, uint64_t guid, struct gid mgid, uint8_t state)
{
	struct test_request request = { UMAD_METHOD_SET, UMAD_SA_ATTR_MCMEMBER_REC, .mask = mask };

	memcpy(request.record, mgid.raw, 16);
	memcpy(request.record + MC_PORT_GID, port_gid(guid).raw, 16);
	put_be32(request.record + MC_QKEY, 0xb1b);
	request.record[MC_MTU] = 0x84;
	put_be16(request.record + MC_PKEY, mgid.raw[3] == 0x1b ? get_be16(mgid.raw + 4) : 0xffff);
	request.record[MC_RATE] = 0x83;
	request.record[MC_STATE] = 0x20 | state;
	return request;
}

struct test_request leave_request(uint64_t guid, struct gid mgid, uint8_t state)
{
	struct test_request request = join_request(LEAVE, guid, mgid, state);

	request.method = UMAD_SA_METHOD_DELETE;
	return request;
}

struct test_request service_request(uint64_t guid, uint64_t id, const char *name)
{
	struct test_request request = { UMAD_METHOD_SET, UMAD_SA_ATTR_SERVICE_REC, .mask = 0x77 };

	put_be64(request.record, id);
	memcpy(request.record + 8, port_gid(guid).raw, 16);
	put_be16(request.record + 24, 0xffff);
	put_be32(request.record + 28, UINT32_MAX);
	memcpy(request.record + 48, name, strlen(name) + 1);
	return request;
}

struct test_request subscription(uint16_t trap, uint16_t type, uint32_t producer)
{
	struct test_request request = { .method = UMAD_METHOD_SET,
					.attribute = UMAD_ATTR_INFORM_INFO };

	put_be16(request.record + 16, 0xffff);
	request.record[22] = request.record[23] = 1;
	put_be16(request.record + 24, type);
	put_be16(request.record + 26, trap);
	put_be32(request.record + 32, producer & 0xffffff);
	return request;
}

struct test_request alias_request(uint16_t lid, unsigned index, uint64_t guid)
{
	struct test_request request = lid_request(UMAD_METHOD_SET, UMAD_SA_ATTR_GUID_INFO_REC, lid);

	request.mask = 0x3 | 0x10 << index % 8;
	request.record[2] = index / 8;
	put_be64(request.record + 8 + 8 * (index % 8), guid);
	return request;
}
