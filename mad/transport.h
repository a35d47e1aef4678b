/* How MADs reach the wire: through libibumad in the daemon, through the lab in tests. */
#pragma once

#include "util/base.h"

/* The other end of a MAD, in host byte order. A reply reuses its request's address whole. */
struct mad_address {
	uint32_t qpn;
	uint16_t lid;
	uint16_t pkey_index;
	uint8_t sl;
	uint8_t path_bits;
	bool has_grh;
	uint8_t gid_index;
	uint8_t hop_limit;
	uint8_t traffic_class;
	uint32_t flow_label;
	uint8_t gid[16];
};

/* One MAD, or one whole RMPP message. The bytes are valid only during the call that passes them. */
struct mad_packet {
	struct mad_address address;
	const uint8_t *mad; /* aligned to 8 bytes */
	size_t length;	    /* at least the 24-byte common header */
	bool expired; /* our own send, handed back unanswered: only the common header is valid */
};

/*
 * An open port that has IsSM set. It delivers SMP requests and traps of both classes, SA requests,
 * the Sends of other managers, and the responses to our SMPs, PerfMgt requests and SA Reports. As
 * in the kernel, it replaces the top half of a request's TID, and a response arrives only within
 * the request's timeout.
 */
struct transport {
	uint64_t port_guid;

	/* Returns 0 or an errno, and never calls 'receive' itself. A response has no timeout. */
	int (*send)(struct transport *transport, const struct mad_packet *packet, usec_t timeout,
		    unsigned retries);

	/* Set by the user, and called on the loop. While it is NULL, MADs are dropped. */
	void (*receive)(void *context, const struct mad_packet *packet);
	void *context;
};
