// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/* Queue pairs: their states and keys, their posted receives, and their multicast groups. */
#include "lab/guest/module/module.h"

struct attachment {
	struct list_head link;
	union ib_gid mgid;
	u16 mlid;
};

static u32 choose_qpn(struct adapter *adapter, enum ib_qp_type type)
{
	if (type == IB_QPT_SMI)
		return 0;
	if (type == IB_QPT_GSI)
		return 1;
	return adapter->next_qpn++;
}

static int create_qp(struct ib_qp *ib, struct ib_qp_init_attr *attributes,
		     struct ib_udata *user __always_unused)
{
	struct adapter *adapter = adapter_of(ib->device);
	struct queue_pair *qp = queue_pair_of(ib);
	enum ib_qp_type type = attributes->qp_type;

	if (type != IB_QPT_SMI && type != IB_QPT_GSI && type != IB_QPT_UD)
		return -EOPNOTSUPP;
	qp->size = attributes->cap.max_recv_wr + 1;
	qp->ring = kvmalloc_array(qp->size, sizeof(*qp->ring), GFP_KERNEL);
	if (!qp->ring)
		return -ENOMEM;
	qp->signals_all = attributes->sq_sig_type == IB_SIGNAL_ALL_WR;
	INIT_LIST_HEAD(&qp->groups);

	spin_lock_irq(&module_lock);
	ib->qp_num = choose_qpn(adapter, type);
	list_add_tail(&qp->link, &adapter->queue_pairs);
	spin_unlock_irq(&module_lock);
	return 0;
}

static int destroy_qp(struct ib_qp *ib, struct ib_udata *user __always_unused)
{
	struct queue_pair *qp = queue_pair_of(ib);
	struct attachment *attachment, *next;

	spin_lock_irq(&module_lock);
	list_del(&qp->link);
	spin_unlock_irq(&module_lock);
	list_for_each_entry_safe(attachment, next, &qp->groups, link)
		kfree(attachment);
	kvfree(qp->ring);
	return 0;
}

const struct receive_request *queue_pair_take_receive(struct queue_pair *qp)
{
	const struct receive_request *request = &qp->ring[qp->first];

	if (!qp->count)
		return NULL;
	qp->first = (qp->first + 1) % qp->size;
	qp->count--;
	return request;
}

/* A queue pair in the Error state hands its buffers back. IPoIB waits for them when it stops. */
static void flush_receives(struct queue_pair *qp)
{
	struct ib_wc flushed = { .qp = &qp->ib,
				 .status = IB_WC_WR_FLUSH_ERR,
				 .opcode = IB_WC_RECV };

	while (qp->count) {
		flushed.wr_id = queue_pair_take_receive(qp)->id;
		completion_add(qp->ib.recv_cq, &flushed);
	}
}

static int modify_qp(struct ib_qp *ib, struct ib_qp_attr *attributes, int mask,
		     struct ib_udata *user __always_unused)
{
	struct queue_pair *qp = queue_pair_of(ib);
	unsigned long flags;

	if (mask & IB_QP_PKEY_INDEX && attributes->pkey_index >= FRAME_PKEYS)
		return -EINVAL;

	spin_lock_irqsave(&module_lock, flags);
	if (mask & IB_QP_QKEY)
		qp->qkey = attributes->qkey;
	if (mask & IB_QP_PKEY_INDEX)
		qp->pkey_index = attributes->pkey_index;
	if (mask & IB_QP_STATE)
		qp->state = attributes->qp_state;
	if (qp->state == IB_QPS_ERR)
		flush_receives(qp);
	if (qp->state == IB_QPS_RESET)
		qp->count = 0;
	spin_unlock_irqrestore(&module_lock, flags);
	return 0;
}

static int query_qp(struct ib_qp *ib, struct ib_qp_attr *attributes, int mask __always_unused,
		    struct ib_qp_init_attr *initial)
{
	const struct queue_pair *qp = queue_pair_of(ib);

	*attributes = (struct ib_qp_attr){
		.qp_state = qp->state,
		.cur_qp_state = qp->state,
		.qkey = qp->qkey,
		.pkey_index = qp->pkey_index,
		.port_num = 1,
	};
	*initial = (struct ib_qp_init_attr){ .qp_type = ib->qp_type };
	return 0;
}

static int post_one_receive(struct queue_pair *qp, const struct ib_recv_wr *work)
{
	struct receive_request *request = &qp->ring[(qp->first + qp->count) % qp->size];

	if (work->num_sge > MAX_SEGMENTS)
		return -EINVAL;
	if (qp->count == qp->size)
		return -ENOMEM;
	request->id = work->wr_id;
	request->segment_count = work->num_sge;
	for (int i = 0; i < work->num_sge; i++)
		request->segments[i] = work->sg_list[i];
	qp->count++;
	return 0;
}

static int post_recv(struct ib_qp *ib, const struct ib_recv_wr *work, const struct ib_recv_wr **bad)
{
	struct queue_pair *qp = queue_pair_of(ib);
	unsigned long flags;
	int error = 0;

	spin_lock_irqsave(&module_lock, flags);
	for (; work && !error; work = work->next) {
		error = post_one_receive(qp, work);
		if (error)
			*bad = work;
	}
	if (qp->state == IB_QPS_ERR)
		flush_receives(qp);
	spin_unlock_irqrestore(&module_lock, flags);
	return error;
}

static struct attachment *find_attachment(struct queue_pair *qp, const union ib_gid *mgid, u16 mlid)
{
	struct attachment *attachment;

	list_for_each_entry(attachment, &qp->groups, link)
		if (attachment->mlid == mlid &&
		    memcmp(attachment->mgid.raw, mgid->raw, sizeof(mgid->raw)) == 0)
			return attachment;
	return NULL;
}

bool queue_pair_is_attached(struct queue_pair *qp, const union ib_gid *mgid, u16 mlid)
{
	return find_attachment(qp, mgid, mlid) != NULL;
}

static int attach_mcast(struct ib_qp *ib, union ib_gid *mgid, u16 mlid)
{
	struct queue_pair *qp = queue_pair_of(ib);
	struct attachment *attachment = kmalloc(sizeof(*attachment), GFP_KERNEL);

	if (!attachment)
		return -ENOMEM;
	attachment->mgid = *mgid;
	attachment->mlid = mlid;

	spin_lock_irq(&module_lock);
	if (queue_pair_is_attached(qp, mgid, mlid))
		kfree(attachment);
	else
		list_add(&attachment->link, &qp->groups);
	spin_unlock_irq(&module_lock);
	return 0;
}

static int detach_mcast(struct ib_qp *ib, union ib_gid *mgid, u16 mlid)
{
	struct attachment *attachment;

	spin_lock_irq(&module_lock);
	attachment = find_attachment(queue_pair_of(ib), mgid, mlid);
	if (attachment)
		list_del(&attachment->link);
	spin_unlock_irq(&module_lock);

	if (!attachment)
		return -EINVAL;
	kfree(attachment);
	return 0;
}

const struct ib_device_ops queue_pair_ops = {
	.create_qp = create_qp,
	.destroy_qp = destroy_qp,
	.modify_qp = modify_qp,
	.query_qp = query_qp,
	.post_recv = post_recv,
	.attach_mcast = attach_mcast,
	.detach_mcast = detach_mcast,
	INIT_RDMA_OBJ_SIZE(ib_qp, queue_pair, ib),
};
