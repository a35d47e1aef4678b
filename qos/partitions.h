/*
 * The partition policy, compiled to the P_Key table of each port.
 *
 * Within a partition the most specific selector decides a port's membership. Members that were
 * added at run time only ever add to that. Every port is at least a limited member of the default
 * partition, through which it reaches the SA, and the manager's port is a full one.
 */
#pragma once

#include "qos/classify.h"
#include "qos/policy.h"

enum {
	PKEY_FULL = 0x8000,
	PKEY_BASE_MASK = 0x7fff,
	PKEY_DEFAULT = 0x7fff,
	MAX_MEMBERS = 1 << 20, /* in all partitions together */
	IPOIB_QKEY = 0x0b1b,
	IPOIB_DEFAULT_MTU = MTU_2048,
	IPOIB_DEFAULT_RATE = 3, /* 10 Gb/s */
};

/* From the weakest to the strongest. */
enum membership {
	MEMBER_NONE,
	MEMBER_LIMITED,
	MEMBER_FULL,
	MEMBER_BOTH
};

/* "none", "limited", "full" or "both". Parsing gives MEMBER_NONE for any other word. */
const char *membership_name(enum membership membership);
enum membership membership_parse(const char *name);

struct member {
	struct selector selector; /* one that may grant, so selector_name() prints it */
	uint8_t membership;	  /* enum membership */
	bool run_time;
	bool index0; /* even if the partition has it for no other member */
};

/* What a run-time partition asks for its own paths and groups. Zeroed, it asks nothing. */
struct partition_terms {
	unsigned mtu;  /* a cap, as enum mtu_code */
	unsigned rate; /* likewise, as the SA's code */
	unsigned sl;
	bool has_sl;
	char class[POLICY_NAME_LENGTH + 1];
};

struct partition {
	char name[POLICY_NAME_LENGTH + 1];
	unsigned pkey; /* without PKEY_FULL */
	bool index0;
	bool ipoib;
	bool run_time;	     /* the file does not define it */
	unsigned ipoib_mtu;  /* enum mtu_code */
	unsigned ipoib_rate; /* the SA's code */
	struct partition_terms terms;
	VEC(struct member) members;
};

/* A multicast group that the configuration spells out. */
struct fixed_group {
	uint8_t mgid[16];
	unsigned pkey, qkey, mtu, rate, traffic_class, flow_label;
	unsigned sl; /* NONE to leave it to the QoS rules */
};

struct partition_policy {
	VEC(struct partition) partitions; /* the default partition is first */
	VEC(struct fixed_group) groups;
	bool configured; /* the file defines at least one partition */
	bool may_enforce;
	VEC(struct grant) grants; /* every member, sorted for search by partitions_index() */
	struct map by_pkey, by_name;
	bool has_clash; /* a run-time partition clashed with the file, and was left out */
};

/* The policy of an empty file: every port is a full member of the default partition. */
struct partition_policy *partitions_create(void);
struct partition_policy *partitions_copy(const struct partition_policy *policy);
void partitions_free(struct partition_policy *policy);

/* Must follow any change to partitions or members, but for those that partitions_put() makes. */
void partitions_index(struct partition_policy *policy);

/* Adds a partition, and takes its members over. They get no key until partitions_index(). */
struct partition *partitions_append(struct partition_policy *policy,
				    const struct partition *partition);

/* Adds, replaces or, for NULL, removes the partition with a P_Key. Takes its members over. */
void partitions_put(struct partition_policy *policy, unsigned pkey,
		    const struct partition *partition);

/* Of what it grants, in whatever order. */
uint64_t partitions_digest(const struct partition_policy *policy);

/* NULL if there is none. Letter case and PKEY_FULL are ignored. */
struct partition *partitions_by_name(const struct partition_policy *policy, const char *name);
struct partition *partitions_by_pkey(const struct partition_policy *policy, unsigned pkey);

/*
 * Applies a partition's own terms to those of its traffic. The caps always hold; the class and SL
 * only where no rule has matched.
 */
void partitions_apply_terms(const struct partition_policy *policy, const struct qos_policy *qos,
			    unsigned pkey, struct traffic_terms *terms);

/* A P_Key table. 'keys' is NULL if only its size is known. */
struct key_table {
	const uint16_t *keys;
	unsigned capacity;
};

/*
 * Turns 'table', the keys that an end port or its switch port holds now, into those that it should
 * hold. A key that stays keeps its index, unless it must go to index 0 or give way there. Returns
 * how many keys did not fit.
 *
 * A key is of use only if both ends of the cable hold it. So if 'facing' gives the table at the
 * other end, both get the same keys: as many as the smaller holds, and first those that work now.
 */
unsigned partitions_fill_table(const struct partition_policy *policy, const struct fabric *fabric,
			       uint32_t port, bool is_manager, uint16_t *table, unsigned capacity,
			       const struct key_table *facing);

/* Appends the index of each partition that gives the end port a key which 'table' lacks. */
void partitions_find_missing(const struct partition_policy *policy, const struct fabric *fabric,
			     uint32_t port, bool is_manager, const struct key_table *table,
			     index_vec *partitions);

/*
 * Another tenant than 'pkey' that lists any of these selectors, or NULL. The default partition is
 * no tenant, and nor is one of the file for its limited members, who are its clients.
 */
const struct partition *partitions_find_holder(const struct partition_policy *policy,
					       const struct selector *selectors, unsigned count,
					       unsigned pkey);

/* Whether switch ports that face hosts must hold their host's keys and enforce them. */
bool partitions_enforced(const struct partition_policy *policy);

/* Whether the file keeps some ports apart, so that an empty one would widen access. */
bool partitions_isolate(const struct partition_policy *policy);

/* A multicast group that exists before anyone joins, such as IPoIB's broadcast group. */
struct standing_group {
	uint8_t mgid[16];
	uint32_t qkey;
	uint32_t flow_label;
	uint16_t pkey; /* with PKEY_FULL set */
	uint8_t mtu;   /* enum mtu_code */
	uint8_t rate;  /* the SA's code */
	uint8_t sl;
	uint8_t traffic_class;
};

/*
 * Those of one P_Key, or of all for NONE. Returns how many there are, and an array to free(). Each
 * has its QoS class applied.
 */
unsigned partitions_standing_groups(const struct partition_policy *policy,
				    const struct qos_policy *qos, unsigned pkey,
				    struct standing_group **groups);

void ipoib_broadcast_mgid(unsigned pkey, uint8_t mgid[16]);
bool ipoib_owns_mgid(const uint8_t mgid[16]);
uint16_t ipoib_pkey_of_mgid(const uint8_t mgid[16]);
