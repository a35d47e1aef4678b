// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/* The device: its coming and going, what it says of its port, and the port's events. */
#include <linux/module.h>

#include "lab/guest/module/module.h"

enum {
	FIRST_QPN = 0x48,
	/* Where the kernel's structs have no field, or an unaligned one. */
	NODE_INFO_SYSTEM_GUID = 4,
	NODE_INFO_NODE_GUID = 12,
	PORT_INFO_EXTENDED_SPEEDS = 62,
};

struct protection_domain {
	struct ib_pd ib;
};

static bool require_grh;
module_param(require_grh, bool, 0644);
MODULE_PARM_DESC(require_grh, "Adapters that appear from now on send nothing without a GRH");

/*
 * Registering a device asks its agent for counters, so the lab cannot wait for it in a write().
 * The queue is ordered: an adapter's events come between its arrival and its removal.
 */
static struct workqueue_struct *hotplug_queue;

/* IPoIB assumes that a device has a parent. */
static struct device *parent_device;

static enum ib_port_state port_state_of(const struct frame_state *state)
{
	return port_info_of(state)->linkspeed_portstate & 15;
}

static u8 sm_sl_of(const struct frame_state *state)
{
	return port_info_of(state)->neighbormtu_mastersmsl & 15;
}

static unsigned long events_between(const struct frame_state *was, const struct frame_state *now)
{
	const struct ib_port_info *old = port_info_of(was), *new = port_info_of(now);
	bool was_active = port_state_of(was) == IB_PORT_ACTIVE;
	bool is_active = port_state_of(now) == IB_PORT_ACTIVE;
	unsigned long events = 0;

	if (old->gid_prefix != new->gid_prefix ||
	    memcmp(was->guids, now->guids, sizeof(now->guids)) != 0)
		events |= BIT(IB_EVENT_GID_CHANGE);
	if (memcmp(was->pkeys, now->pkeys, sizeof(now->pkeys)) != 0)
		events |= BIT(IB_EVENT_PKEY_CHANGE);
	if (lid_of(was) != lid_of(now) || lmc_of(was) != lmc_of(now))
		events |= BIT(IB_EVENT_LID_CHANGE);
	if (old->sm_lid != new->sm_lid || sm_sl_of(was) != sm_sl_of(now))
		events |= BIT(IB_EVENT_SM_CHANGE);
	if (was->reregistrations != now->reregistrations)
		events |= BIT(IB_EVENT_CLIENT_REREGISTER);
	if (was_active != is_active)
		events |= BIT(is_active ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR);
	return events;
}

void adapter_update(struct adapter *adapter, const struct frame_state *state)
{
	spin_lock_irq(&module_lock);
	adapter->events |= events_between(&adapter->state, state);
	adapter->state = *state;
	/* A port that has come up and gone down again is down. */
	if (port_state_of(state) != IB_PORT_ACTIVE)
		adapter->events &= ~BIT(IB_EVENT_PORT_ACTIVE);
	spin_unlock_irq(&module_lock);
	queue_work(hotplug_queue, &adapter->raise_events);
}

static void raise_events(struct work_struct *work)
{
	static const enum ib_event_type in_order[] = {
		IB_EVENT_PORT_ERR,    IB_EVENT_GID_CHANGE, IB_EVENT_PKEY_CHANGE,
		IB_EVENT_LID_CHANGE,  IB_EVENT_SM_CHANGE,  IB_EVENT_CLIENT_REREGISTER,
		IB_EVENT_PORT_ACTIVE,
	};
	struct adapter *adapter = container_of(work, struct adapter, raise_events);
	struct ib_event event = { .device = &adapter->ib, .element.port_num = 1 };
	unsigned long events;

	spin_lock_irq(&module_lock);
	events = adapter->events;
	adapter->events = 0;
	spin_unlock_irq(&module_lock);

	if (!adapter->registered)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(in_order); i++) {
		event.event = in_order[i];
		if (events & BIT(event.event))
			ib_dispatch_event(&event);
	}
}

/* SMInfo, traps and responses are for the host's software. */
static bool is_for_firmware(const struct ib_mad_hdr *header)
{
	if (header->method != IB_MGMT_METHOD_GET && header->method != IB_MGMT_METHOD_SET)
		return false;
	if (header->mgmt_class == IB_MGMT_CLASS_SUBN_LID_ROUTED ||
	    header->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE)
		return header->attr_id != IB_SMP_ATTR_SM_INFO;
	return header->mgmt_class == IB_MGMT_CLASS_PERF_MGMT;
}

static int process_mad(struct ib_device *ib, int flags __always_unused, u32 port __always_unused,
		       const struct ib_wc *completion __always_unused,
		       const struct ib_grh *grh __always_unused, const struct ib_mad *request,
		       struct ib_mad *response, size_t *size __always_unused,
		       u16 *pkey_index __always_unused)
{
	if (!is_for_firmware(&request->mad_hdr))
		return IB_MAD_RESULT_SUCCESS;
	return cable_call(adapter_of(ib), request, response);
}

static int query_device(struct ib_device *ib, struct ib_device_attr *attributes,
			struct ib_udata *user __always_unused)
{
	*attributes = (struct ib_device_attr){
		.device_cap_flags = IB_DEVICE_SYS_IMAGE_GUID,
		.kernel_cap_flags = IBK_LOCAL_DMA_LKEY,
		.max_qp = 1024,
		.max_qp_wr = 4096,
		.max_send_sge = MAX_SEGMENTS,
		.max_recv_sge = MAX_SEGMENTS,
		.max_cq = 1024,
		.max_cqe = 65536,
		.max_pd = 1024,
		.max_ah = 65536,
		.max_mcast_grp = 1024,
		.max_mcast_qp_attach = 64,
		.max_pkeys = FRAME_PKEYS,
	};
	memcpy(&attributes->sys_image_guid, adapter_of(ib)->state.node_info + NODE_INFO_SYSTEM_GUID,
	       sizeof(attributes->sys_image_guid));
	return 0;
}

static u16 speed_of(const struct frame_state *state)
{
	u8 extended = state->port_info[PORT_INFO_EXTENDED_SPEEDS] >> 4;

	if (extended)
		return extended * IB_SPEED_FDR;
	return port_info_of(state)->linkspeedactive_enabled >> 4;
}

static int query_port(struct ib_device *ib, u32 port __always_unused,
		      struct ib_port_attr *attributes)
{
	const struct adapter *adapter = adapter_of(ib);
	const struct frame_state *state = &adapter->state;
	const struct ib_port_info *info = port_info_of(state);
	unsigned long flags;

	spin_lock_irqsave(&module_lock, flags);
	attributes->state = port_state_of(state);
	attributes->phys_state = info->portphysstate_linkdown >> 4;
	attributes->lid = lid_of(state);
	attributes->lmc = lmc_of(state);
	attributes->sm_lid = be16_to_cpu(info->sm_lid);
	attributes->sm_sl = sm_sl_of(state);
	attributes->port_cap_flags = be32_to_cpu(info->cap_mask) | adapter->host_capabilities;
	attributes->max_mtu = info->inittypereply_mtucap & 15;
	attributes->active_mtu = info->neighbormtu_mastersmsl >> 4;
	attributes->max_vl_num = info->vlcap_inittype >> 4;
	attributes->subnet_timeout = info->clientrereg_resv_subnetto & 31;
	attributes->active_width = info->link_width_active;
	attributes->active_speed = speed_of(state);
	spin_unlock_irqrestore(&module_lock, flags);

	attributes->gid_tbl_len = FRAME_GUIDS;
	attributes->pkey_tbl_len = FRAME_PKEYS;
	attributes->max_msg_sz = FRAME_MAX_PAYLOAD;
	return 0;
}

static int get_port_immutable(struct ib_device *ib, u32 port __always_unused,
			      struct ib_port_immutable *immutable)
{
	immutable->pkey_tbl_len = FRAME_PKEYS;
	immutable->gid_tbl_len = FRAME_GUIDS;
	immutable->max_mad_size = IB_MGMT_MAD_SIZE;
	immutable->core_cap_flags = RDMA_CORE_PORT_IBA_IB;
	if (adapter_of(ib)->requires_grh)
		immutable->core_cap_flags |= RDMA_CORE_CAP_IB_GRH_REQUIRED;
	return 0;
}

/* Of the capabilities that a host may set, the lab's agents show only IsSM. */
static int modify_port(struct ib_device *ib, u32 port __always_unused, int mask __always_unused,
		       struct ib_port_modify *change)
{
	struct adapter *adapter = adapter_of(ib);
	u32 set = change->set_port_cap_mask, clear = change->clr_port_cap_mask;
	struct outgoing_frame *frame = NULL;

	if ((set | clear) & IB_PORT_SM) {
		frame = cable_new_frame(set & IB_PORT_SM ? FRAME_SET_IS_SM : FRAME_CLEAR_IS_SM, 0);
		if (!frame)
			return -ENOMEM;
	}
	spin_lock_irq(&module_lock);
	adapter->host_capabilities = (adapter->host_capabilities | set) & ~clear;
	if (frame)
		cable_send(adapter, frame);
	spin_unlock_irq(&module_lock);
	return 0;
}

static int query_gid(struct ib_device *ib, u32 port __always_unused, int index, union ib_gid *gid)
{
	const struct frame_state *state = &adapter_of(ib)->state;

	if (index < 0 || index >= FRAME_GUIDS)
		return -EINVAL;
	gid->global.subnet_prefix = port_info_of(state)->gid_prefix;
	gid->global.interface_id = state->guids[index];
	return 0;
}

static int query_pkey(struct ib_device *ib, u32 port __always_unused, u16 index, u16 *pkey)
{
	if (index >= FRAME_PKEYS)
		return -EINVAL;
	*pkey = be16_to_cpu(adapter_of(ib)->state.pkeys[index]);
	return 0;
}

/* A protection domain has no memory to protect here. */
static int accept_pd(struct ib_pd *pd __always_unused, struct ib_udata *user __always_unused)
{
	return 0;
}

/* IPoIB and rdma_cm never call the next three, but are offered no device that lacks them. */
static struct ib_mr *get_dma_mr(struct ib_pd *pd __always_unused, int access __always_unused)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static struct ib_mr *reg_user_mr(struct ib_pd *pd __always_unused, u64 start __always_unused,
				 u64 length __always_unused, u64 address __always_unused,
				 int access __always_unused, struct ib_udata *user __always_unused)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static int dereg_mr(struct ib_mr *mr __always_unused, struct ib_udata *user __always_unused)
{
	return -EOPNOTSUPP;
}

static const struct ib_device_ops adapter_ops = {
	.owner = THIS_MODULE,
	.driver_id = RDMA_DRIVER_UNKNOWN,
	.process_mad = process_mad,
	.query_device = query_device,
	.query_port = query_port,
	.get_port_immutable = get_port_immutable,
	.modify_port = modify_port,
	.query_gid = query_gid,
	.query_pkey = query_pkey,
	.alloc_pd = accept_pd,
	.dealloc_pd = accept_pd,
	.get_dma_mr = get_dma_mr,
	.reg_user_mr = reg_user_mr,
	.dereg_mr = dereg_mr,
	INIT_RDMA_OBJ_SIZE(ib_pd, protection_domain, ib),
};

static void plug_in(struct work_struct *work)
{
	struct adapter *adapter = container_of(work, struct adapter, plug_in);
	char name[IB_DEVICE_NAME_MAX];
	int error;

	snprintf(name, sizeof(name), "lab%u", adapter->number);
	error = ib_register_device(&adapter->ib, name, NULL);
	if (error)
		pr_err("ibsmlab: %s cannot be registered: error %d\n", name, error);
	adapter->registered = !error;
}

static void pull_out(struct work_struct *work)
{
	struct adapter *adapter = container_of(work, struct adapter, pull_out);

	if (adapter->registered)
		ib_unregister_device(&adapter->ib);
	ib_dealloc_device(&adapter->ib);
}

struct adapter *adapter_plug_in(unsigned number, const struct frame_state *state)
{
	struct adapter *adapter = ib_alloc_device(adapter, ib);

	if (!adapter)
		return NULL;
	adapter->number = number;
	adapter->state = *state;
	adapter->requires_grh = READ_ONCE(require_grh);
	adapter->next_qpn = FIRST_QPN;
	INIT_LIST_HEAD(&adapter->queue_pairs);
	INIT_WORK(&adapter->plug_in, plug_in);
	INIT_WORK(&adapter->raise_events, raise_events);
	INIT_WORK(&adapter->pull_out, pull_out);

	struct ib_device *ib = &adapter->ib;

	ib->node_type = RDMA_NODE_IB_CA;
	ib->phys_port_cnt = 1;
	ib->num_comp_vectors = 1;
	ib->dev.parent = parent_device;
	memcpy(&ib->node_guid, state->node_info + NODE_INFO_NODE_GUID, sizeof(ib->node_guid));
	memcpy(ib->node_desc, state->description, sizeof(ib->node_desc));
	ib_set_device_ops(ib, &adapter_ops);
	ib_set_device_ops(ib, &completion_ops);
	ib_set_device_ops(ib, &queue_pair_ops);
	ib_set_device_ops(ib, &datagram_ops);
	queue_work(hotplug_queue, &adapter->plug_in);
	return adapter;
}

void adapter_unplug(struct adapter *adapter)
{
	spin_lock_irq(&module_lock);
	adapter->unplugged = true;
	spin_unlock_irq(&module_lock);
	queue_work(hotplug_queue, &adapter->pull_out);
}

int adapters_start(void)
{
	hotplug_queue = alloc_ordered_workqueue("ibsmlab", 0);
	if (!hotplug_queue)
		return -ENOMEM;
	parent_device = root_device_register("ibsmlab");
	if (IS_ERR(parent_device))
		destroy_workqueue(hotplug_queue);
	return PTR_ERR_OR_ZERO(parent_device);
}

void adapters_stop(void)
{
	destroy_workqueue(hotplug_queue);
	root_device_unregister(parent_device);
}
