/*
 * Writes each port's SL2VL and arbitration tables, compiled once for each shape of port.
 *
 * A table that the policy does not configure is left alone, unless ports may hold an earlier
 * policy's: then they get the plain one. We know that if the policy was ours. To find another
 * manager's, we read one port of each shape that was running before we came; the audit reads all.
 */
#pragma once

#include "config/config.h"
#include "qos/lanes.h"

struct manager;

/* In the order of writing, so that no traffic is mapped to a lane that is not yet served. */
enum lane_table {
	TABLE_LOW,
	TABLE_HIGH,
	TABLE_SL2VL,
	TABLE_COUNT
};

/* How far each of a port's tables has been written. Contents are known by a hash. */
struct port_lanes {
	uint32_t hash[TABLE_COUNT];
	uint16_t written[TABLE_COUNT]; /* Sets acknowledged */
	bool seen;		       /* since its link came up, or we did */
};

struct compiled_lanes {
	const struct config *config;
	struct port_shape shape;
	struct lane_tables tables;
	uint32_t hash[TABLE_COUNT];
	bool sampled; /* a running port of this shape has been read */
};

struct lane_cache {
	VEC(struct compiled_lanes) compiled;
	bool disturbed[ROLE_COUNT][TABLE_COUNT]; /* some policy has been written there */
	struct mad_client sampler;
	struct mad_client auditor;
	uint32_t audits;
};

void lane_setup_init(struct manager *m);
void lane_setup_halt(struct manager *m);

/* Drops what was compiled for a configuration that is about to go. */
void lane_setup_forget(struct manager *m, const struct config *config);

/* Valid until the next call of this module. */
const struct lane_tables *lane_setup_tables(struct manager *m, const struct config *config,
					    const struct port_shape *shape);

bool lane_setup_differs(struct manager *m, const struct config *config, uint32_t port,
			uint16_t attribute);

/* Fills in the port's next Set. False if it needs none. */
bool lane_setup_next_write(struct manager *m, uint32_t port, struct mad_request *request);

/* Whether a reply shows the table that the request holds. */
bool lane_setup_reads_back(const struct mad_request *request, const uint8_t *data);

/* A Set has succeeded. */
void lane_setup_written(struct manager *m, const struct mad_request *request);

/* Reads back a sample of the port's tables, another each time, and rewrites them if it is wrong. */
void lane_setup_audit(struct manager *m, uint32_t port);
