/*
 * A host's RDMA devices as the kernel presents them. Linking this replaces the calls of libibumad
 * that reach the kernel; those that only touch buffers stay real.
 */
#pragma once

#include <infiniband/umad.h>

#include "util/base.h"

enum {
	FAKE_MAX_PORTS = 8,
	FAKE_MAX_AGENTS = 8,
	FAKE_RNIC = 4, /* the node type of iWARP */
};

struct fake_agent {
	int class, version, rmpp_version;
	uint64_t methods[2];
};

/* The test fills in the first part before the port is opened. */
struct fake_port {
	const char *device;
	int number;
	uint64_t guid;
	const char *link_layer; /* NULL for InfiniBand */
	unsigned node_type;	/* 0 for an adapter */
	bool down, sm_disabled, no_umad;
	const char *issm; /* its path; NULL for one that always opens */
	int open_errno, register_errno, send_errno;

	bool open;
	struct fake_agent agents[FAKE_MAX_AGENTS];
	int agent_count;
	ib_user_mad_t *sent; /* the latest */
	int sent_length;
};

/* Forgets all ports. */
void fake_reset(void);
struct fake_port *fake_add(struct fake_port port);

/* Where the files of /sys/class/infiniband_mad are looked for. */
extern const char *fake_mad_class;

/* Queues a message for reading. */
void fake_arrive(struct fake_port *port, const ib_mad_addr_t *from, int status, const void *mad,
		 size_t length);
void fake_wait_until_read(struct fake_port *port);
void fake_remove(struct fake_port *port);
