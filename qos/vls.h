/* The VL policy, compiled to the SL2VL and arbitration tables of one kind of port. */
#pragma once

#include "util/base.h"

enum {
	SL_COUNT = 16,
	MAX_DATA_VLS = 15,
	DROP_VL = 15,
	UNLIMITED_HIGH_PRIORITY = 255,
	MAX_ARBITRATION_ENTRIES = 64
};

enum port_role {
	ROLE_ADAPTER,
	ROLE_SWITCH_PORT,
	ROLE_SWITCH_PORT0,
	ROLE_ROUTER,
	ROLE_COUNT
};

/* All that the tables of a port depend on. */
struct port_shape {
	uint8_t role;	       /* enum port_role */
	uint8_t vls;	       /* operational data VLs: 1, 2, 4, 8 or 15 */
	uint8_t high_capacity; /* VLArbitrationHighCap, at most MAX_ARBITRATION_ENTRIES */
	uint8_t low_capacity;
	uint8_t mtu; /* enum mtu_code */
};

/* As on the wire. */
struct arbitration_entry {
	uint8_t vl;
	uint8_t weight;
};

/* What is not configured is zero, as are unused entries; see qos/plain.h. */
struct vl_tables {
	bool has_sl2vl, has_arbitration, has_high_limit;
	uint8_t high_limit;
	uint8_t sl2vl[SL_COUNT];
	struct arbitration_entry high[MAX_ARBITRATION_ENTRIES];
	struct arbitration_entry low[MAX_ARBITRATION_ENTRIES];
};

struct qos_policy;
struct traffic_class;

/*
 * Fills every byte of 'tables'. 'warning' says how the policy cannot be met here, or is "".
 * It searches for the best weights, so call it once for each shape and not for each port.
 */
void vls_compile(const struct qos_policy *policy, const struct port_shape *shape,
		 struct vl_tables *tables, struct error *warning);

/* What one class gets on one kind of port. Shares are in percent, for packets of the port's MTU. */
struct class_share {
	const char *name; /* valid as long as the policy; "default" for traffic in no class */
	uint8_t sl;
	uint8_t vl;	/* DROP_VL if its packets are dropped */
	bool strict;	/* its VL is in the high-priority table */
	bool shares_vl; /* with a class on another SL; the figures divide the VL between them */
	double wanted;	/* 0 if it is strict, or if the tables are raw */
	double share;	/* when every class is busy but the strict ones */
	double loaded_share; /* when every class is busy */
};

/*
 * Returns how many classes there are, and an array to free(). There are none unless the policy
 * sets both SL2VL and arbitration on this kind of port.
 */
unsigned vls_class_shares(const struct qos_policy *policy, const struct port_shape *shape,
			  struct class_share **shares);

/*
 * The class, other than the default one, on whose VL SL 0 travels for want of its own; or NULL.
 */
const struct traffic_class *vls_adopter_of_sl0(const struct qos_policy *policy);

/* "adapter", "switch", "port0" or "router", as in the configuration. */
const char *port_role_name(enum port_role role);
