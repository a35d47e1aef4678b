/* Which traffic class a path or a multicast group is in, and what that sets and limits. */
#pragma once

#include "fabric/fabric.h"

struct traffic {
	uint32_t source; /* end ports; both are NONE for a multicast group */
	uint32_t destination;
	uint64_t service_id;
	uint16_t qos_class;
	uint16_t pkey;
	bool has_service_id;
	bool has_qos_class;
	bool names_pkey; /* the request asked for this partition, as IPoIB's do */
	bool is_ipoib_group;
};

struct traffic_terms {
	const char *class_name; /* NULL if no class applies */
	const char *rule;	/* its name, or NULL; valid as long as the policy */
	uint8_t sl;
	uint8_t mtu_limit;  /* enum mtu_code; 0 for none */
	uint8_t rate_limit; /* the SA's code; 0 for none */
	uint8_t lifetime;   /* a lifetime code, if has_lifetime */
	bool has_lifetime;
	bool sets_sl;	     /* false if the policy leaves the SL to the caller */
	bool from_partition; /* a run-time partition's own class or SL applies */
};

/* Lowers the limits to these codes, each unless it is 0. */
void traffic_terms_cap(struct traffic_terms *terms, uint8_t mtu, uint8_t rate);

struct qos_policy;

/* Runs once for each path record, so it allocates nothing. */
void traffic_classify(const struct qos_policy *policy, const struct fabric *fabric,
		      const struct traffic *traffic, struct traffic_terms *terms);
