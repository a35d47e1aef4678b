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
				    const struct qos_policy *qos, struct standing_group **groups)
{
	unsigned count = 0;

	*groups = xcalloc(policy->partitions.count + policy->groups.count, sizeof(**groups));
	vec_foreach(partition, &policy->partitions) {
		struct fixed_group broadcast = { .pkey = partition->pkey,
						 .qkey = IPOIB_QKEY,
						 .mtu = partition->ipoib_mtu,
						 .rate = partition->ipoib_rate,
						 .sl = NONE };

		ipoib_broadcast_mgid(partition->pkey, broadcast.mgid);
		if (partition->ipoib)
			(*groups)[count++] = classified(&broadcast, policy, qos);
	}
	vec_foreach(fixed, &policy->groups)
		(*groups)[count++] = classified(fixed, policy, qos);
	return count;
}
