/* The switch ports that an operator has disabled. A line of the file is a GUID and a port. */
#pragma once

#include "fabric/fabric.h"
#include "sm/state/state.h"
#include "util/map.h"
#include "util/text.h"

enum {
	MAX_DISABLED = 65536
};

struct disabled_port {
	uint64_t node_guid;
	unsigned number;
};

struct disabled {
	VEC(struct disabled_port) ports;
	struct map listed;
};

extern const struct state_document disabled_document;

struct disabled_port disabled_port_at(const struct fabric *fabric, uint32_t port);

const struct disabled *disabled_of(const struct state *state);
bool disabled_has(const struct disabled *disabled, struct disabled_port port);

/* A copy with this port, or without it. */
struct disabled *disabled_edit(const struct disabled *disabled, struct disabled_port port,
			       bool is_disabled);

/* Its line of the file. */
struct label disabled_line(struct disabled_port port);
