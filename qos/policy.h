/* The QoS policy as data: raw tables, traffic classes, and the rules that choose among them. */
#pragma once

#include "qos/selector.h"
#include "qos/vls.h"

enum {
	POLICY_NAME_LENGTH = 63,
	WHOLE_LINK = 10000 /* shares are in hundredths of a percent */
};

struct raw_sl2vl {
	unsigned count; /* 0 if it is not configured; later SLs take VL0 */
	uint8_t vls[SL_COUNT];
};

struct raw_arbitration {
	unsigned count; /* 0 if it is not configured */
	struct arbitration_entry entries[MAX_ARBITRATION_ENTRIES];
};

struct raw_tables {
	struct raw_sl2vl sl2vl;
	struct raw_arbitration high, low;
	unsigned high_limit; /* NONE if it is not configured */
};

/* Classes may have the same SL, but then at most one of them has a share or is strict. */
struct traffic_class {
	char name[POLICY_NAME_LENGTH + 1];
	unsigned sl;
	unsigned share; /* 0 for an equal part of what the others leave */
	bool strict;
	unsigned mtu;	   /* enum mtu_code; 0 for no limit */
	unsigned rate;	   /* the SA's code; 0 for no limit */
	unsigned lifetime; /* a lifetime code, or NONE */
};

struct range {
	uint64_t first, last;
};

typedef VEC(struct range) range_vec;

bool ranges_contain(const range_vec *ranges, uint64_t value);

struct protocols {
	bool ipoib;
	range_vec service_ids;
};

struct port_criterion {
	bool given; /* one that is given with no ports matches nothing */
	selector_vec sorted;
};

/* Traffic must meet every criterion that the rule gives. */
struct traffic_rule {
	struct label name;
	unsigned class_index;
	range_vec service_ids, qos_classes, pkeys;
	struct protocols protocols;
	struct port_criterion source, destination, endpoint;
};

struct qos_policy {
	struct raw_tables raw;			   /* for every kind of port */
	struct raw_tables raw_by_role[ROLE_COUNT]; /* each table here wins over the one above */
	VEC(struct traffic_class) classes;
	uint32_t default_class;		/* of traffic that no rule matches, or NONE */
	VEC(struct traffic_rule) rules; /* the first that matches wins */
	struct map ipoib_sls;		/* by P_Key, for IPoIB traffic that no rule matches */
	unsigned owners;
};

/* An empty policy, which favours no traffic. Each owner releases it. */
struct qos_policy *qos_policy_create(void);
struct qos_policy *qos_policy_share(struct qos_policy *policy);
void qos_policy_release(struct qos_policy *policy);

/* NULL if there is none. Letter case is ignored. */
const struct traffic_class *qos_find_class(const struct qos_policy *policy, const char *name);

/* Whether any class has a share or strict priority, so that tables are compiled from them. */
bool qos_policy_schedules(const struct qos_policy *policy);

static inline bool raw_tables_given(const struct raw_tables *raw)
{
	return raw->sl2vl.count || raw->high.count || raw->low.count;
}
