/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the lab and its kernel module say over /dev/ibsmlab: a frame for each read() or write(). */
#pragma once

#include <linux/types.h>

#define FRAME_DEVICE "ibsmlab"

enum {
	FRAME_MAX_ADAPTERS = 64, /* libibumad opens no more */
	FRAME_MAX_PAYLOAD = 4096,
	FRAME_PKEYS = 128,
	FRAME_GUIDS = 32,
	FRAME_GRH_SIZE = 40,
	FRAME_ATTRIBUTE_SIZE = 64,
};

enum frame_kind {
	FRAME_DATAGRAM, /* either way */

	/* From the lab */
	FRAME_STATE,  /* a struct frame_state follows; the first one plugs the adapter in */
	FRAME_UNPLUG, /* the adapter is gone */
	FRAME_ANSWER, /* to a call: the response follows, unless the agent gave none */

	/* From the module */
	FRAME_CALL, /* a request for the adapter's own agent follows */
	FRAME_SET_IS_SM,
	FRAME_CLEAR_IS_SM,
};

struct frame {
	__u16 kind;
	__u16 adapter;
	__u32 length; /* of what follows */
	__u32 call;   /* numbers a call, and its answer */

	/* Of a datagram */
	__u32 source_qpn, qpn, qkey;
	__u16 slid, dlid, pkey;
	__u8 sl, has_grh;
	__u8 grh[FRAME_GRH_SIZE];
};

/* The attributes are as on the wire. */
struct frame_state {
	__u8 node_info[FRAME_ATTRIBUTE_SIZE];
	__u8 description[FRAME_ATTRIBUTE_SIZE];
	__u8 port_info[FRAME_ATTRIBUTE_SIZE];
	__be16 pkeys[FRAME_PKEYS];
	__be64 guids[FRAME_GUIDS];
	__u64 reregistrations; /* how often the port has been sent ClientReregister */
};
