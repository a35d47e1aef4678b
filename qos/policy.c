#include "qos/policy.h"

#include <strings.h>

struct qos_policy *qos_policy_create(void)
{
	struct qos_policy *policy = xcalloc(1, sizeof(*policy));

	policy->raw.high_limit = NONE;
	for (unsigned role = 0; role < ROLE_COUNT; role++)
		policy->raw_by_role[role].high_limit = NONE;
	policy->default_class = NONE;
	return qos_policy_share(policy);
}

struct qos_policy *qos_policy_share(struct qos_policy *policy)
{
	policy->owners++;
	return policy;
}

void qos_policy_release(struct qos_policy *policy)
{
	if (--policy->owners)
		return;
	vec_foreach(rule, &policy->rules) {
		vec_free(&rule->service_ids);
		vec_free(&rule->qos_classes);
		vec_free(&rule->pkeys);
		vec_free(&rule->protocols.service_ids);
		vec_free(&rule->source.sorted);
		vec_free(&rule->destination.sorted);
		vec_free(&rule->endpoint.sorted);
	}
	vec_free(&policy->rules);
	vec_free(&policy->classes);
	map_free(&policy->ipoib_sls);
	free(policy);
}

bool qos_policy_schedules(const struct qos_policy *policy)
{
	vec_foreach(class, &policy->classes)
		if (class->share || class->strict)
			return true;
	return false;
}

const struct traffic_class *qos_find_class(const struct qos_policy *policy, const char *name)
{
	vec_foreach(class, &policy->classes)
		if (!strcasecmp(class->name, name))
			return class;
	return NULL;
}

bool ranges_contain(const range_vec *ranges, uint64_t value)
{
	vec_foreach(range, ranges)
		if (value >= range->first && value <= range->last)
			return true;
	return false;
}
