#include "qos/advice.h"

static const struct traffic_class *class_without_rule(const struct qos_policy *policy)
{
	for (uint32_t index = 0; index < policy->classes.count; index++) {
		bool chosen = index == policy->default_class;

		vec_foreach(rule, &policy->rules)
			chosen |= rule->class_index == index;
		if (!chosen)
			return &policy->classes.at[index];
	}
	return NULL;
}

/* Most of a cluster's traffic asks the SA nothing, and is on SL 0 whatever the rules say. */
static void check_sl0(const struct qos_policy *policy, advice_vec *advice)
{
	if (!qos_policy_schedules(policy))
		return;
	vec_foreach(class, &policy->classes)
		if (class->sl == 0)
			return;

	const struct traffic_class *adopter = vls_adopter_of_sl0(policy);
	const struct traffic_class *unchosen = class_without_rule(policy);

	if (adopter)
		error_set(vec_add(advice),
			  "no class has SL 0, so it shares the lane of class %s; MPI and NCCL send "
			  "on "
			  "SL 0 unless UCX_IB_SL or NCCL_IB_SL is set, so give a class sl = 0",
			  adopter->name);
	else if (unchosen && policy->default_class == NONE)
		error_set(vec_add(advice),
			  "no class has SL 0, so it gets only what the classes leave; no rule "
			  "chooses class %s, so MPI and NCCL get that class only if UCX_IB_SL or "
			  "NCCL_IB_SL is %u",
			  unchosen->name, unchosen->sl);
}

/* The ranges may overlap or touch, and are in no order. */
static bool ranges_hold(const range_vec *ranges, struct range inner)
{
	for (bool advanced = true; advanced;) {
		advanced = false;
		vec_foreach(range, ranges) {
			if (inner.first < range->first || inner.first > range->last)
				continue;
			if (inner.last <= range->last)
				return true;
			inner.first = range->last + 1;
			advanced = true;
		}
	}
	return false;
}

static bool ranges_hold_all(const range_vec *outer, const range_vec *inner)
{
	vec_foreach(range, inner)
		if (!ranges_hold(outer, *range))
			return false;
	return true;
}

/* A criterion that is not given lets everything through. */
static bool ranges_cover(const range_vec *outer, const range_vec *inner)
{
	return !outer->count || (inner->count && ranges_hold_all(outer, inner));
}

/* Whether all the service IDs that a rule matches, by number or by protocol, are among these. */
static bool services_within(const struct traffic_rule *rule, const range_vec *service_ids)
{
	const struct protocols *protocols = &rule->protocols;

	if (rule->service_ids.count && ranges_hold_all(service_ids, &rule->service_ids))
		return true;
	return !protocols->ipoib && protocols->service_ids.count &&
	       ranges_hold_all(service_ids, &protocols->service_ids);
}

static bool services_cover(const struct traffic_rule *outer, const struct traffic_rule *inner)
{
	const struct protocols *protocols = &outer->protocols;

	if (outer->service_ids.count && !services_within(inner, &outer->service_ids))
		return false;
	if (!protocols->ipoib && !protocols->service_ids.count)
		return true;
	if (protocols->ipoib && inner->protocols.ipoib)
		return ranges_hold_all(&protocols->service_ids, &inner->protocols.service_ids);
	return services_within(inner, &protocols->service_ids);
}

static bool selectors_cover(const selector_vec *sorted, const struct selector *inner)
{
	bool is_range = inner->kind == SELECT_GUID_RANGE;

	if (!is_range && selectors_contain(sorted, inner))
		return true;
	if (!is_range && inner->kind != SELECT_GUID)
		return false;

	/* Ranges sort last. */
	for (uint32_t i = sorted->count; i-- && sorted->at[i].kind == SELECT_GUID_RANGE;)
		if (sorted->at[i].id <= inner->id &&
		    sorted->at[i].last >= (is_range ? inner->last : inner->id))
			return true;
	return false;
}

static bool ports_cover(const struct port_criterion *outer, const struct port_criterion *inner)
{
	if (!outer->given ||
	    selectors_contain(&outer->sorted, &(struct selector){ .kind = SELECT_ALL }))
		return true;
	vec_foreach(selector, &inner->sorted)
		if (!selectors_cover(&outer->sorted, selector))
			return false;
	return inner->given;
}

static bool ends_cover(const struct traffic_rule *outer, const struct traffic_rule *inner)
{
	if (!ports_cover(&outer->source, &inner->source) ||
	    !ports_cover(&outer->destination, &inner->destination))
		return false;
	return ports_cover(&outer->endpoint, &inner->endpoint) ||
	       ports_cover(&outer->endpoint, &inner->source) ||
	       ports_cover(&outer->endpoint, &inner->destination);
}

/* Whether every path that 'inner' matches is matched by 'outer', on any fabric. */
static bool rule_covers(const struct traffic_rule *outer, const struct traffic_rule *inner)
{
	return ranges_cover(&outer->pkeys, &inner->pkeys) &&
	       ranges_cover(&outer->qos_classes, &inner->qos_classes) &&
	       services_cover(outer, inner) && ends_cover(outer, inner);
}

static bool names_no_port(const struct port_criterion *ports)
{
	return ports->given && !ports->sorted.count;
}

static void check_rule(const struct qos_policy *policy, const struct traffic_rule *rule,
		       advice_vec *advice)
{
	if (names_no_port(&rule->source) || names_no_port(&rule->destination) ||
	    names_no_port(&rule->endpoint)) {
		error_set(vec_add(advice), "rule %s matches nothing: its group has no ports",
			  rule->name.text);
		return;
	}
	for (const struct traffic_rule *earlier = policy->rules.at; earlier < rule; earlier++) {
		if (rule_covers(earlier, rule)) {
			error_set(vec_add(advice),
				  "rule %s decides no path: rule %s comes first and matches all "
				  "that it does; put the narrower rule first",
				  rule->name.text, earlier->name.text);
			return;
		}
	}
}

advice_vec qos_advice(const struct qos_policy *policy)
{
	advice_vec advice = { 0 };

	check_sl0(policy, &advice);
	vec_foreach(rule, &policy->rules)
		check_rule(policy, rule, &advice);
	return advice;
}
