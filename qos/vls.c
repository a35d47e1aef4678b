/*
 * Each SL that a class names is a flow. Flows get a VL each; on a port with too few VLs or
 * table entries, the strict flows are merged first and then the smallest of the others. Routes are
 * free of credit loops on any one VL, so ports need not agree on the result.
 */
#include "qos/vls.h"

#include "qos/arbitration.h"
#include "qos/raw.h"

enum {
	/* Strict traffic yields for one packet in each 256 KB, so that nothing starves. */
	STRICT_HIGH_LIMIT = 64,
	/* For a class with no share, when the others leave nothing. */
	LEAST_SHARE = WHOLE_LINK / 100,
};

/* How far a share may be missed without a warning, in percentage points. */
#define TOLERANCE 2.0

struct flow {
	const char *name;
	uint16_t sls; /* a bit for each */
	double share;
	bool strict;
};

struct flows {
	struct flow at[SL_COUNT];
	unsigned count;
};

const char *port_role_name(enum port_role role)
{
	static const char *const names[ROLE_COUNT] = { "adapter", "switch", "port0", "router" };

	return names[role];
}

static struct flow *flow_of_sl(struct flows *flows, unsigned sl)
{
	for (unsigned i = 0; i < flows->count; i++)
		if (flows->at[i].sls >> sl & 1)
			return &flows->at[i];
	return NULL;
}

static unsigned count_flows(const struct flows *flows, bool strict)
{
	unsigned count = 0;

	for (unsigned i = 0; i < flows->count; i++)
		count += flows->at[i].strict == strict;
	return count;
}

static struct flow *smallest_flow(struct flows *flows, bool strict, const struct flow *except)
{
	struct flow *smallest = NULL;

	for (struct flow *flow = flows->at; flow < flows->at + flows->count; flow++)
		if (flow->strict == strict && flow != except &&
		    (!smallest || flow->share <= smallest->share))
			smallest = flow;
	return smallest;
}

static void share_out_the_rest(struct flows *flows, unsigned rest)
{
	unsigned takers = 0;

	for (unsigned i = 0; i < flows->count; i++)
		takers += !flows->at[i].strict && flows->at[i].share == 0;
	for (struct flow *flow = flows->at; flow < flows->at + flows->count; flow++)
		if (flow->share == 0)
			flow->share = flow->strict || !rest || !takers ? LEAST_SHARE
								       : (double)rest / takers;
}

static unsigned default_sl(const struct qos_policy *policy)
{
	return policy->default_class == NONE ? 0 : policy->classes.at[policy->default_class].sl;
}

/* A flow for each SL that has a class, and one for SL 0 if the classes leave it a share. */
static struct flows flows_of_classes(const struct qos_policy *policy)
{
	struct flows flows = { 0 };
	unsigned rest = WHOLE_LINK;

	vec_foreach(class, &policy->classes) {
		struct flow *flow = flow_of_sl(&flows, class->sl);

		if (flow && !class->share && !class->strict)
			continue;
		if (!flow)
			flow = &flows.at[flows.count++];
		*flow = (struct flow){ class->name, 1U << class->sl, class->share, class->strict };
		rest -= class->share;
	}
	if (rest && !flow_of_sl(&flows, default_sl(policy)))
		flows.at[flows.count++] = (struct flow){ .name = "default", .sls = 1 };
	share_out_the_rest(&flows, rest);
	return flows;
}

/* Applications choose their own SL. One with no class goes with the default, but never strict. */
static void adopt_other_sls(struct flows *flows, unsigned default_sl)
{
	struct flow *home = flow_of_sl(flows, default_sl);
	uint16_t others = UINT16_MAX;

	for (unsigned i = 0; i < flows->count; i++)
		others &= ~flows->at[i].sls;
	if (!others)
		return;
	if (!home || home->strict)
		home = smallest_flow(flows, false, NULL);
	if (!home) {
		home = &flows->at[flows->count++];
		*home = (struct flow){ .name = "default", .share = WHOLE_LINK };
	}
	home->sls |= others;

	/* It takes VL0, where traffic is before the port is programmed. */
	struct flow adopter = *home;

	memmove(flows->at + 1, flows->at, (home - flows->at) * sizeof(*home));
	flows->at[0] = adopter;
}

const struct traffic_class *vls_adopter_of_sl0(const struct qos_policy *policy)
{
	struct flows flows = flows_of_classes(policy);

	adopt_other_sls(&flows, default_sl(policy));

	const struct flow *flow = flow_of_sl(&flows, 0);

	vec_foreach(class, &policy->classes)
		if (class->name == flow->name && class->sl != 0 && class->sl != default_sl(policy))
			return class;
	return NULL;
}

static void merge_smallest(struct flows *flows, bool strict, const struct port_shape *shape,
			   struct error *warning)
{
	struct flow *a = smallest_flow(flows, strict, NULL), *b = smallest_flow(flows, strict, a);
	struct flow *kept = MIN(a, b), *gone = MAX(a, b);

	if (!*warning->text)
		error_set(warning,
			  "classes %s and %s must share a lane: the port has %u lane%s and %u "
			  "%s-priority arbitration entries",
			  kept->name, gone->name, shape->vls, text_plural(shape->vls),
			  strict ? shape->high_capacity : shape->low_capacity,
			  strict ? "high" : "low");
	kept->sls |= gone->sls;
	kept->share += gone->share;
	flows->count--;
	memmove(gone, gone + 1, (flows->at + flows->count - gone) * sizeof(*gone));
}

/* The nearest thing to priority is as large a share as all other classes together. */
static void demote_strict(struct flows *flows, struct error *warning)
{
	for (struct flow *flow = flows->at; flow < flows->at + flows->count; flow++) {
		if (flow->strict) {
			error_set(warning,
				  "class %s cannot have strict priority: the port has one "
				  "lane or no high-priority table",
				  flow->name);
			flow->strict = false;
			flow->share = WHOLE_LINK;
		}
	}
}

static void fit_flows(struct flows *flows, const struct port_shape *shape, struct error *warning)
{
	unsigned vls = shape->low_capacity ? shape->vls : 1;

	if (vls == 1 || !shape->high_capacity)
		demote_strict(flows, warning);
	while (count_flows(flows, true) > shape->high_capacity)
		merge_smallest(flows, true, shape, warning);
	while (count_flows(flows, false) > MAX(1U, shape->low_capacity))
		merge_smallest(flows, false, shape, warning);
	while (flows->count > vls)
		merge_smallest(flows, count_flows(flows, true) > 1, shape, warning);
}

static double fill_table(const struct flows *flows, bool strict, const struct port_shape *shape,
			 struct arbitration_entry *table)
{
	unsigned capacity = strict ? shape->high_capacity : shape->low_capacity, count = 0;
	struct vl_demand demands[MAX_DATA_VLS];

	for (unsigned vl = 0; vl < flows->count; vl++)
		if (flows->at[vl].strict == strict)
			demands[count++] = (struct vl_demand){ vl, flows->at[vl].share };
	return capacity ? arbitration_fill(table, capacity, shape->mtu, demands, count) : 0;
}

static void compile_classes(const struct qos_policy *policy, const struct port_shape *shape,
			    struct vl_tables *tables, struct error *warning)
{
	struct flows flows = flows_of_classes(policy);

	adopt_other_sls(&flows, default_sl(policy));
	fit_flows(&flows, shape, warning);
	tables->has_sl2vl = tables->has_arbitration = tables->has_high_limit = true;
	tables->high_limit = count_flows(&flows, true) ? STRICT_HIGH_LIMIT : 0;
	for (unsigned sl = 0; sl < SL_COUNT; sl++)
		tables->sl2vl[sl] = flow_of_sl(&flows, sl) - flows.at;
	fill_table(&flows, true, shape, tables->high);

	double miss = fill_table(&flows, false, shape, tables->low);

	if (miss > TOLERANCE && !*warning->text)
		error_set(warning,
			  "a class misses its share by %.1f points: the port has only %u "
			  "arbitration entries; use fewer classes or more even shares",
			  miss, shape->low_capacity);
}

static struct raw_tables raw_for_role(const struct qos_policy *policy, enum port_role role)
{
	struct raw_tables raw = policy->raw_by_role[role];

	if (!raw.sl2vl.count)
		raw.sl2vl = policy->raw.sl2vl;
	if (!raw.high.count)
		raw.high = policy->raw.high;
	if (!raw.low.count)
		raw.low = policy->raw.low;
	if (raw.high_limit == NONE)
		raw.high_limit = policy->raw.high_limit;
	return raw;
}

static bool is_compiled(const struct qos_policy *policy, enum port_role role)
{
	return qos_policy_schedules(policy) && !raw_tables_given(&policy->raw_by_role[role]);
}

void vls_compile(const struct qos_policy *policy, const struct port_shape *shape,
		 struct vl_tables *tables, struct error *warning)
{
	struct raw_tables raw = raw_for_role(policy, shape->role);
	struct port_shape port = *shape;

	port.vls = MIN(MAX(port.vls, 1), MAX_DATA_VLS);
	port.high_capacity = MIN(port.high_capacity, MAX_ARBITRATION_ENTRIES);
	port.low_capacity = MIN(port.low_capacity, MAX_ARBITRATION_ENTRIES);
	memset(tables, 0, sizeof(*tables));
	*warning->text = '\0';
	if (is_compiled(policy, port.role))
		compile_classes(policy, &port, tables, warning);
	else
		raw_tables_fit(&raw, &port, tables, warning);
	if (raw.high_limit != NONE) {
		tables->has_high_limit = true;
		tables->high_limit = raw.high_limit;
	}
	/* A switch's own port carries management traffic alone. */
	if (port.role == ROLE_SWITCH_PORT0)
		*warning->text = '\0';
	if (*warning->text)
		error_prefix(warning, "on %s ports, ", port_role_name(port.role));
}

/* What each VL gets with the high-priority table idle, and with it busy. */
struct vl_shares {
	double high[SL_COUNT], low[SL_COUNT];
	double high_fraction;
};

static struct vl_shares shares_of_tables(const struct vl_tables *tables,
					 const struct port_shape *shape)
{
	struct vl_shares shares = { .low = { 100 } };

	if (shape->vls <= 1 || (!shape->low_capacity && !shape->high_capacity))
		return shares;

	bool has_low = arbitration_shares(tables->low, shape->mtu, shares.low);

	if (arbitration_shares(tables->high, shape->mtu, shares.high))
		shares.high_fraction =
			has_low ? arbitration_high_fraction(tables->high_limit, shape->mtu) : 1;
	return shares;
}

static struct class_share share_of_sl(struct flows *flows, unsigned sl,
				      const struct vl_tables *tables, const struct vl_shares *vls)
{
	uint8_t vl = tables->sl2vl[sl];
	const struct flow *own = flow_of_sl(flows, sl);
	double all = 0, sharers = 0;

	for (const struct flow *flow = flows->at; flow < flows->at + flows->count; flow++) {
		all += flow->strict ? 0 : flow->share;
		sharers += tables->sl2vl[__builtin_ctz(flow->sls)] == vl;
	}
	return (struct class_share){
		.sl = sl,
		.vl = vl,
		.strict = vls->high[vl] > 0,
		.shares_vl = sharers > 1,
		.wanted = own->strict ? 0 : 100 * own->share / all,
		.share = vls->low[vl] / sharers,
		.loaded_share = (vls->high[vl] * vls->high_fraction +
				 vls->low[vl] * (1 - vls->high_fraction)) /
				sharers,
	};
}

unsigned vls_class_shares(const struct qos_policy *policy, const struct port_shape *shape,
			  struct class_share **shares)
{
	struct flows flows = flows_of_classes(policy);
	struct vl_tables tables;
	struct error warning;
	unsigned count = policy->classes.count;
	bool sl0_has_class = false;

	*shares = xcalloc(count + 1, sizeof(**shares));
	vls_compile(policy, shape, &tables, &warning);
	if (!count || !tables.has_sl2vl || !tables.has_arbitration)
		return 0;

	struct vl_shares vls = shares_of_tables(&tables, shape);

	vec_foreach(class, &policy->classes)
		sl0_has_class |= class->sl == 0;
	count += !sl0_has_class && flow_of_sl(&flows, 0);
	for (unsigned i = 0; i < count; i++) {
		bool named = i < policy->classes.count;
		struct class_share *share = &(*shares)[i];

		*share = share_of_sl(&flows, named ? policy->classes.at[i].sl : 0, &tables, &vls);
		share->name = named ? policy->classes.at[i].name : "default";
		if (!is_compiled(policy, shape->role))
			share->wanted = 0;
	}
	return count;
}
