/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The lab's adapters as devices of a real kernel. It is for the test guest only.
 *
 * Each is a dumb one-port adapter with queue pairs 0 and 1 and unreliable datagrams. It knows
 * nothing of the fabric, and has no agent: it keeps a copy of what the lab says of its port, and
 * turns changes into the events that firmware would raise. /dev/ibsmlab is the cable of them all.
 */
#pragma once

#include <rdma/ib_mad.h>
#include <rdma/ib_smi.h>
#include <rdma/ib_verbs.h>

#include "lab/guest/module/frame.h"

enum {
	MAX_SEGMENTS = 4, /* in a work request */
};

/* Guards the adapters, all their queues, and the cable. */
extern spinlock_t module_lock;

struct adapter {
	struct ib_device ib;
	unsigned number;
	struct frame_state state __aligned(8);
	u32 host_capabilities; /* bits of CapabilityMask that the kernel has set */
	bool requires_grh;
	bool registered, unplugged;
	unsigned long events; /* a bit for each enum ib_event_type that is still to be raised */
	struct work_struct plug_in, raise_events, pull_out;
	struct list_head queue_pairs;
	u32 next_qpn;
};

struct receive_request {
	u64 id;
	int segment_count;
	struct ib_sge segments[MAX_SEGMENTS];
};

struct queue_pair {
	struct ib_qp ib;
	struct list_head link;
	struct list_head groups; /* that it is attached to */
	enum ib_qp_state state;
	u32 qkey;
	u16 pkey_index;
	bool signals_all;
	struct receive_request *ring;
	unsigned size, first, count;
};

struct outgoing_frame {
	struct list_head link;
	struct frame head;
	u8 payload[];
};

static inline struct adapter *adapter_of(struct ib_device *ib)
{
	return container_of(ib, struct adapter, ib);
}

static inline struct queue_pair *queue_pair_of(struct ib_qp *ib)
{
	return container_of(ib, struct queue_pair, ib);
}

static inline const struct ib_port_info *port_info_of(const struct frame_state *state)
{
	return (const struct ib_port_info *)state->port_info;
}

static inline u16 lid_of(const struct frame_state *state)
{
	return be16_to_cpu(port_info_of(state)->lid);
}

static inline u8 lmc_of(const struct frame_state *state)
{
	return port_info_of(state)->mkeyprot_resv_lmc & 7;
}

/* adapter.c */

int adapters_start(void);
void adapters_stop(void);

/* The device appears, and disappears, a little after these return. NULL if memory is short. */
struct adapter *adapter_plug_in(unsigned number, const struct frame_state *state);
void adapter_unplug(struct adapter *adapter);

void adapter_update(struct adapter *adapter, const struct frame_state *state);

/* cable.c */

/* NULL if memory is short. It never sleeps. */
struct outgoing_frame *cable_new_frame(enum frame_kind kind, unsigned length);

/* Takes the frame over. Hold the lock. False if it was dropped. */
bool cable_send(struct adapter *adapter, struct outgoing_frame *frame);

/* Sleeps until the adapter's agent in the lab has answered. Returns as process_mad() does. */
int cable_call(struct adapter *adapter, const struct ib_mad *request, struct ib_mad *response);

/* completions.c */

extern const struct ib_device_ops completion_ops;

/* Hold the lock. */
void completion_add(struct ib_cq *ib, const struct ib_wc *completion);

/* queue_pairs.c */

extern const struct ib_device_ops queue_pair_ops;

/* Hold the lock for both. The first returns NULL if nothing is posted. */
const struct receive_request *queue_pair_take_receive(struct queue_pair *qp);
bool queue_pair_is_attached(struct queue_pair *qp, const union ib_gid *mgid, u16 mlid);

/* datagrams.c */

extern const struct ib_device_ops datagram_ops;

/* Hold the lock. The payload follows the frame in memory. */
void datagram_receive(struct adapter *adapter, const struct frame *frame);
