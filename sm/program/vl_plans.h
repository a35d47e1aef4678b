/* The QoS policy, compiled once for each shape of port. */
#pragma once

#include "sm/subnet/core.h"

struct vl_plan {
	const struct config *config;
	struct port_shape shape;
	struct vl_tables tables; /* a table that the policy leaves out is the plain one */
	uint32_t sl2vl_hash, low_hash, high_hash;
};

struct vl_plans *vl_plans_create(const struct core *core);
void vl_plans_destroy(struct vl_plans *plans);

/* It lasts until the next call of this module. */
const struct vl_plan *vl_plans_for(struct vl_plans *plans, const struct config *config,
				   uint32_t port);

/* Drops what was compiled for a configuration that is about to go. */
void vl_plans_forget(struct vl_plans *plans, const struct config *config);
