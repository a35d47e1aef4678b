#include "sm/program/vl_plans.h"

#include "qos/plain.h"
#include "sm/subnet/journal.h"
#include "util/hash.h"

struct vl_plans {
	const struct core *core;
	VEC(struct vl_plan) compiled;
};

struct vl_plans *vl_plans_create(const struct core *core)
{
	struct vl_plans *plans = xcalloc(1, sizeof(*plans));

	plans->core = core;
	return plans;
}

void vl_plans_destroy(struct vl_plans *plans)
{
	vec_free(&plans->compiled);
	free(plans);
}

const struct vl_plan *vl_plans_for(struct vl_plans *plans, const struct config *config,
				   uint32_t port)
{
	struct port_shape shape = subnet_port_shape(plans->core->subnet, port);

	vec_foreach(known, &plans->compiled)
		if (known->config == config && !memcmp(&known->shape, &shape, sizeof(shape)))
			return known;

	struct vl_plan *plan = vec_add(&plans->compiled);
	struct vl_tables *tables = &plan->tables;
	struct error warning = { 0 };

	plan->config = config;
	plan->shape = shape;
	vls_compile(config->qos, &shape, tables, &warning);
	plain_fill(&shape, tables);
	plan->sl2vl_hash = hash_bytes(tables->sl2vl, sizeof(tables->sl2vl));
	plan->low_hash = hash_bytes(tables->low, sizeof(tables->low));
	plan->high_hash = hash_bytes(tables->high, sizeof(tables->high));
	if (warning.text[0] && config == plans->core->config)
		journal_log(plans->core->journal, LOG_WARNING, "QoS: %s", warning.text);
	return plan;
}

void vl_plans_forget(struct vl_plans *plans, const struct config *config)
{
	for (uint32_t i = plans->compiled.count; i--;)
		if (plans->compiled.at[i].config == config)
			vec_remove(&plans->compiled, i);
}
