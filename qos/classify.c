#include "qos/classify.h"

#include "qos/partitions.h"
#include "qos/policy.h"

static bool meets_ranges(const range_vec *ranges, bool has_value, uint64_t value)
{
	return !ranges->count || (has_value && ranges_contain(ranges, value));
}

/* IPoIB names its partition and no service; everything built on a connection manager names one. */
static bool is_ipoib(const struct traffic *traffic)
{
	if (traffic->source == NONE)
		return traffic->is_ipoib_group;
	return traffic->is_ipoib_group ||
	       (traffic->names_pkey && !(traffic->has_service_id && traffic->service_id));
}

static bool meets_protocols(const struct protocols *protocols, const struct traffic *traffic)
{
	if (!protocols->ipoib && !protocols->service_ids.count)
		return true;
	return (protocols->ipoib && is_ipoib(traffic)) ||
	       (traffic->has_service_id &&
		ranges_contain(&protocols->service_ids, traffic->service_id));
}

static bool meets_ports(const struct port_criterion *ports, const struct fabric *fabric,
			uint32_t port)
{
	return !ports->given || (port != NONE && selectors_match(&ports->sorted, fabric, port));
}

static bool rule_matches(const struct traffic_rule *rule, const struct fabric *fabric,
			 const struct traffic *traffic)
{
	return meets_ranges(&rule->service_ids, traffic->has_service_id, traffic->service_id) &&
	       meets_ranges(&rule->qos_classes, traffic->has_qos_class, traffic->qos_class) &&
	       meets_ranges(&rule->pkeys, true, traffic->pkey & PKEY_BASE_MASK) &&
	       meets_protocols(&rule->protocols, traffic) &&
	       meets_ports(&rule->source, fabric, traffic->source) &&
	       meets_ports(&rule->destination, fabric, traffic->destination) &&
	       (meets_ports(&rule->endpoint, fabric, traffic->source) ||
		meets_ports(&rule->endpoint, fabric, traffic->destination));
}

static struct traffic_terms terms_of(const struct traffic_class *class, const char *rule)
{
	return (struct traffic_terms){
		.class_name = class->name,
		.rule = rule,
		.sl = class->sl,
		.mtu_limit = class->mtu,
		.rate_limit = class->rate,
		.lifetime = class->lifetime == NONE ? 0 : class->lifetime,
		.has_lifetime = class->lifetime != NONE,
		.sets_sl = true,
	};
}

void traffic_classify(const struct qos_policy *policy, const struct fabric *fabric,
		      const struct traffic *traffic, struct traffic_terms *terms)
{
	vec_foreach(rule, &policy->rules) {
		if (rule_matches(rule, fabric, traffic)) {
			*terms = terms_of(&policy->classes.at[rule->class_index], rule->name.text);
			return;
		}
	}

	uint32_t sl = is_ipoib(traffic)
			      ? map_get(&policy->ipoib_sls, traffic->pkey & PKEY_BASE_MASK)
			      : NONE;

	if (sl != NONE)
		*terms = (struct traffic_terms){ .sl = sl, .sets_sl = true };
	else if (policy->default_class != NONE)
		*terms = terms_of(&policy->classes.at[policy->default_class], NULL);
	else
		*terms = (struct traffic_terms){ 0 };
}

void traffic_terms_cap(struct traffic_terms *terms, uint8_t mtu, uint8_t rate)
{
	if (mtu)
		terms->mtu_limit = terms->mtu_limit ? MIN(terms->mtu_limit, mtu) : mtu;
	if (rate)
		terms->rate_limit =
			terms->rate_limit ? rate_code_min(terms->rate_limit, rate) : rate;
}

void partitions_apply_terms(const struct partition_policy *policy, const struct qos_policy *qos,
			    unsigned pkey, struct traffic_terms *terms)
{
	const struct partition *partition = partitions_by_pkey(policy, pkey);

	if (!partition)
		return;

	const struct partition_terms *own = &partition->terms;
	const struct traffic_class *class = own->class[0] ? qos_find_class(qos, own->class) : NULL;

	if (!terms->rule && class)
		*terms = terms_of(class, NULL);
	else if (!terms->rule && own->has_sl)
		*terms = (struct traffic_terms){ .sl = own->sl, .sets_sl = true };
	terms->from_partition = !terms->rule && (class || own->has_sl);
	traffic_terms_cap(terms, own->mtu, own->rate);
}
