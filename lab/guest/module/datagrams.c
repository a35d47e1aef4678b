// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/* Sending and receiving, with the checks of keys that belong to a queue pair. */
#include <rdma/ib_pack.h>

#include "lab/guest/module/module.h"

#define USE_OWN_QKEY 0x80000000u /* in a send's Q_Key */

enum {
	FULL_MEMBER = 0x8000,
	GRH_VERSION = 6,
	NEXT_HEADER_IBA = 0x1b,
	ICRC_BYTES = 4,
};

struct address_handle {
	struct ib_ah ib;
	struct rdma_ah_attr to;
};

static struct rdma_ah_attr *address_of(struct ib_ah *ib)
{
	return &container_of(ib, struct address_handle, ib)->to;
}

/* The device has no DMA, so the core gives it the kernel's own addresses. */
static void *memory_of(const struct ib_sge *segment)
{
	return (void *)(uintptr_t)segment->addr;
}

static u8 path_bits(const struct adapter *adapter, u16 lid)
{
	return lid & ((1 << lmc_of(&adapter->state)) - 1);
}

/* Two limited members cannot talk. */
static bool pkeys_match(u16 a, u16 b)
{
	u16 partition = a & ~FULL_MEMBER;

	return partition && partition == (b & ~FULL_MEMBER) && (a | b) & FULL_MEMBER;
}

/* Queue pair 0 takes any P_Key, 1 any that the port has, and the rest their own. -1 for none. */
static int accept_pkey(const struct adapter *adapter, const struct queue_pair *qp, u16 pkey)
{
	if (qp->ib.qp_num == 0)
		return 0;
	for (int index = 0; index < FRAME_PKEYS; index++) {
		if (qp->ib.qp_num != 1 && index != qp->pkey_index)
			continue;
		if (pkeys_match(be16_to_cpu(adapter->state.pkeys[index]), pkey))
			return index;
	}
	return -1;
}

static bool is_addressed(struct queue_pair *qp, const struct frame *frame)
{
	const struct ib_grh *grh = (const struct ib_grh *)frame->grh;

	if (frame->qpn != IB_MULTICAST_QPN)
		return frame->qpn == qp->ib.qp_num;
	return frame->has_grh && queue_pair_is_attached(qp, &grh->dgid, frame->dlid);
}

/* False if the buffer is too short. */
static bool scatter(const struct receive_request *request, const u8 *from, size_t length)
{
	for (int i = 0; i < request->segment_count; i++) {
		size_t part = min_t(size_t, length, request->segments[i].length);

		memcpy(memory_of(&request->segments[i]), from, part);
		from += part;
		length -= part;
	}
	return length == 0;
}

static void offer(struct adapter *adapter, struct queue_pair *qp, const struct frame *frame)
{
	int pkey_index = accept_pkey(adapter, qp, frame->pkey);

	if (qp->state != IB_QPS_RTR && qp->state != IB_QPS_RTS)
		return;
	if (pkey_index < 0 || (qp->ib.qp_num != 0 && frame->qkey != qp->qkey))
		return;

	const struct receive_request *request = queue_pair_take_receive(qp);

	if (!request)
		return;

	/* A buffer starts with room for a GRH. In a frame too, that lies just before the data. */
	const u8 *start = (const u8 *)(frame + 1) - FRAME_GRH_SIZE;
	struct ib_wc completion = {
		.wr_id = request->id,
		.opcode = IB_WC_RECV,
		.qp = &qp->ib,
		.byte_len = FRAME_GRH_SIZE + frame->length,
		.src_qp = frame->source_qpn,
		.slid = frame->slid,
		.wc_flags = frame->has_grh ? IB_WC_GRH : 0,
		.pkey_index = pkey_index,
		.sl = frame->sl,
		.dlid_path_bits = path_bits(adapter, frame->dlid),
		.port_num = 1,
	};

	static_assert(offsetof(struct frame, grh) + FRAME_GRH_SIZE == sizeof(struct frame));
	if (!scatter(request, start, completion.byte_len))
		completion.status = IB_WC_LOC_LEN_ERR;
	completion_add(qp->ib.recv_cq, &completion);
}

void datagram_receive(struct adapter *adapter, const struct frame *frame)
{
	struct queue_pair *qp;

	list_for_each_entry(qp, &adapter->queue_pairs, link)
		if (is_addressed(qp, frame))
			offer(adapter, qp, frame);
}

static void write_grh(const struct adapter *adapter, const struct ib_global_route *route,
		      struct frame *frame)
{
	struct ib_grh *grh = (struct ib_grh *)frame->grh;

	frame->has_grh = true;
	grh->version_tclass_flow =
		cpu_to_be32(GRH_VERSION << 28 | route->traffic_class << 20 | route->flow_label);
	grh->paylen =
		cpu_to_be16(IB_BTH_BYTES + IB_DETH_BYTES + ALIGN(frame->length, 4) + ICRC_BYTES);
	grh->next_hdr = NEXT_HEADER_IBA;
	grh->hop_limit = route->hop_limit;
	grh->sgid.global.subnet_prefix = port_info_of(&adapter->state)->gid_prefix;
	grh->sgid.global.interface_id = adapter->state.guids[route->sgid_index % FRAME_GUIDS];
	grh->dgid = route->dgid;
}

static void write_headers(const struct queue_pair *qp, const struct ib_ud_wr *work,
			  struct frame *frame)
{
	const struct adapter *adapter = adapter_of(qp->ib.device);
	const struct rdma_ah_attr *to = address_of(work->ah);
	u16 pkey_index = qp->ib.qp_num == 1 ? work->pkey_index : qp->pkey_index;

	frame->source_qpn = qp->ib.qp_num;
	frame->qpn = work->remote_qpn;
	frame->qkey = work->remote_qkey & USE_OWN_QKEY ? qp->qkey : work->remote_qkey;
	frame->slid = lid_of(&adapter->state) | path_bits(adapter, rdma_ah_get_path_bits(to));
	frame->dlid = rdma_ah_get_dlid(to);
	frame->sl = rdma_ah_get_sl(to);
	if (pkey_index < FRAME_PKEYS)
		frame->pkey = be16_to_cpu(adapter->state.pkeys[pkey_index]);
	if (rdma_ah_get_ah_flags(to) & IB_AH_GRH)
		write_grh(adapter, rdma_ah_read_grh(to), frame);
}

static void complete_send(struct queue_pair *qp, const struct ib_send_wr *work,
			  enum ib_wc_status status)
{
	struct ib_wc completion = {
		.wr_id = work->wr_id, .status = status, .opcode = IB_WC_SEND, .qp = &qp->ib
	};

	completion_add(qp->ib.send_cq, &completion);
}

static int send_one(struct queue_pair *qp, const struct ib_send_wr *work)
{
	struct adapter *adapter = adapter_of(qp->ib.device);
	size_t length = 0;

	if (qp->state == IB_QPS_ERR) {
		complete_send(qp, work, IB_WC_WR_FLUSH_ERR);
		return 0;
	}
	for (int i = 0; i < work->num_sge; i++)
		length += work->sg_list[i].length;
	if (qp->state != IB_QPS_RTS || work->opcode != IB_WR_SEND || length > FRAME_MAX_PAYLOAD)
		return -EINVAL;

	struct outgoing_frame *frame = cable_new_frame(FRAME_DATAGRAM, length);

	if (!frame)
		return -ENOMEM;

	u8 *to = frame->payload;

	for (int i = 0; i < work->num_sge; i++) {
		memcpy(to, memory_of(&work->sg_list[i]), work->sg_list[i].length);
		to += work->sg_list[i].length;
	}
	write_headers(qp, ud_wr(work), &frame->head);
	/* No switch sends a multicast packet back, so an adapter copies it to its own members. */
	if (frame->head.qpn == IB_MULTICAST_QPN)
		datagram_receive(adapter, &frame->head);
	cable_send(adapter, frame);
	if (qp->signals_all || work->send_flags & IB_SEND_SIGNALED)
		complete_send(qp, work, IB_WC_SUCCESS);
	return 0;
}

static int post_send(struct ib_qp *ib, const struct ib_send_wr *work, const struct ib_send_wr **bad)
{
	unsigned long flags;
	int error = 0;

	spin_lock_irqsave(&module_lock, flags);
	for (; work && !error; work = work->next) {
		error = send_one(queue_pair_of(ib), work);
		if (error)
			*bad = work;
	}
	spin_unlock_irqrestore(&module_lock, flags);
	return error;
}

static int create_ah(struct ib_ah *ib, struct rdma_ah_init_attr *attributes,
		     struct ib_udata *user __always_unused)
{
	struct rdma_ah_attr *to = address_of(ib);

	*to = *attributes->ah_attr;
	to->grh.sgid_attr = NULL; /* this copy holds no reference to it */
	return 0;
}

static int query_ah(struct ib_ah *ib, struct rdma_ah_attr *attributes)
{
	*attributes = *address_of(ib);
	return 0;
}

static int destroy_ah(struct ib_ah *ib __always_unused, u32 flags __always_unused)
{
	return 0;
}

const struct ib_device_ops datagram_ops = {
	.post_send = post_send,
	.create_ah = create_ah,
	.query_ah = query_ah,
	.destroy_ah = destroy_ah,
	INIT_RDMA_OBJ_SIZE(ib_ah, address_handle, ib),
};
