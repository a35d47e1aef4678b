/* The multicast groups that exist before anyone joins. */
#include "qos/classify.h"
#include "qos/partitions.h"
#include "util/bytes.h"

/* From RFC 4391: an IPoIB MGID has a signature in its second word and the P_Key in its third. */
enum {
	LINK_LOCAL_MULTICAST = 0xff12,
	IPV4_SIGNATURE = 0x401b,
	IPV6_SIGNATURE = 0x601b
};

void ipoib_broadcast_mgid(unsigned pkey, uint8_t mgid[16])
{
	put_be16(mgid, LINK_LOCAL_MULTICAST);
	put_be16(mgid + 2, IPV4_SIGNATURE);
	put_be16(mgid + 4, pkey | PKEY_FULL);
	put_be16(mgid + 6, 0);
	put_be64(mgid + 8, UINT32_MAX);
}

bool ipoib_owns_mgid(const uint8_t mgid[16])
{
	return get_be16(mgid + 2) == IPV4_SIGNATURE || get_be16(mgid + 2) == IPV6_SIGNATURE;
}

uint16_t ipoib_pkey_of_mgid(const uint8_t mgid[16])
{
	return get_be16(mgid + 4);
}

static struct standing_group classified(const struct fixed_group *fixed,
					const struct partition_policy *policy,
					const struct qos_policy *qos)
{
	struct traffic traffic = { .source = NONE,
				   .destination = NONE,
				   .pkey = fixed->pkey,
				   .names_pkey = true,
				   .is_ipoib_group = ipoib_owns_mgid(fixed->mgid) };
	struct traffic_terms terms;

	traffic_classify(qos, NULL, &traffic, &terms);
	partitions_apply_terms(policy, qos, fixed->pkey, &terms);

	struct standing_group group = {
		.qkey = fixed->qkey,
		.flow_label = fixed->flow_label,
		.pkey = fixed->pkey | PKEY_FULL,
		.mtu = terms.mtu_limit ? MIN(fixed->mtu, terms.mtu_limit) : fixed->mtu,
		.rate = terms.rate_limit ? rate_code_min(fixed->rate, terms.rate_limit)
					 : fixed->rate,
		.sl = fixed->sl == NONE ? terms.sl : fixed->sl,
		.traffic_class = fixed->traffic_class,
	};

	memcpy(group.mgid, fixed->mgid, sizeof(group.mgid));
	return group;
}

unsigned partitions_standing_groups(const struct partition_policy *policy,
				    const struct qos_policy *qos, unsigned pkey,
				    struct standing_group **groups)
{
	unsigned count = 0;
	const struct partition *first = policy->partitions.at;
	unsigned partition_count = policy->partitions.count;

	if (pkey != NONE) {
		first = partitions_by_pkey(policy, pkey);
		partition_count = first != NULL;
	}
	*groups = xcalloc(partition_count + policy->groups.count, sizeof(**groups));
	for (unsigned i = 0; i < partition_count; i++) {
		struct fixed_group broadcast = { .pkey = first[i].pkey,
						 .qkey = IPOIB_QKEY,
						 .mtu = first[i].ipoib_mtu,
						 .rate = first[i].ipoib_rate,
						 .sl = NONE };

		ipoib_broadcast_mgid(first[i].pkey, broadcast.mgid);
		if (first[i].ipoib)
			(*groups)[count++] = classified(&broadcast, policy, qos);
	}
	vec_foreach(fixed, &policy->groups)
		if (pkey == NONE || pkey == fixed->pkey)
			(*groups)[count++] = classified(fixed, policy, qos);
	return count;
}
