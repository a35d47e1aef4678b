// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/* Completion queues. A tasklet stands for the adapter's interrupt. */
#include <linux/interrupt.h>

#include "lab/guest/module/module.h"

enum {
	/* IPoIB asks for 33,000 entries, nearly all for connected mode, which is not offered. */
	MAX_COMPLETIONS = 4096,
};

struct completion_queue {
	struct ib_cq ib;
	struct ib_wc *ring;
	unsigned size, first, count;
	bool armed;
	struct tasklet_struct interrupt;
};

static struct completion_queue *queue_of(struct ib_cq *ib)
{
	return container_of(ib, struct completion_queue, ib);
}

static void notify(struct tasklet_struct *tasklet)
{
	struct completion_queue *cq = container_of(tasklet, struct completion_queue, interrupt);

	if (cq->ib.comp_handler)
		cq->ib.comp_handler(&cq->ib, cq->ib.cq_context);
}

void completion_add(struct ib_cq *ib, const struct ib_wc *completion)
{
	struct completion_queue *cq = queue_of(ib);

	if (WARN_ON_ONCE(cq->count == cq->size))
		return;
	cq->ring[(cq->first + cq->count) % cq->size] = *completion;
	cq->count++;
	if (cq->armed)
		tasklet_schedule(&cq->interrupt);
	cq->armed = false;
}

static int create_cq(struct ib_cq *ib, const struct ib_cq_init_attr *attributes,
		     struct ib_udata *user __always_unused)
{
	struct completion_queue *cq = queue_of(ib);

	cq->size = min_t(unsigned, attributes->cqe, MAX_COMPLETIONS);
	cq->ring = kvmalloc_array(cq->size, sizeof(*cq->ring), GFP_KERNEL);
	if (!cq->ring)
		return -ENOMEM;
	ib->cqe = cq->size;
	tasklet_setup(&cq->interrupt, notify);
	return 0;
}

static int destroy_cq(struct ib_cq *ib, struct ib_udata *user __always_unused)
{
	struct completion_queue *cq = queue_of(ib);

	tasklet_kill(&cq->interrupt);
	kvfree(cq->ring);
	return 0;
}

static int poll_cq(struct ib_cq *ib, int room, struct ib_wc *completions)
{
	struct completion_queue *cq = queue_of(ib);
	unsigned long flags;
	int taken = 0;

	spin_lock_irqsave(&module_lock, flags);
	while (taken < room && cq->count) {
		completions[taken++] = cq->ring[cq->first];
		cq->first = (cq->first + 1) % cq->size;
		cq->count--;
	}
	spin_unlock_irqrestore(&module_lock, flags);
	return taken;
}

static int req_notify_cq(struct ib_cq *ib, enum ib_cq_notify_flags how)
{
	struct completion_queue *cq = queue_of(ib);
	unsigned long flags;
	bool missed;

	spin_lock_irqsave(&module_lock, flags);
	cq->armed = true;
	missed = cq->count > 0;
	spin_unlock_irqrestore(&module_lock, flags);
	return missed && (how & IB_CQ_REPORT_MISSED_EVENTS);
}

const struct ib_device_ops completion_ops = {
	.create_cq = create_cq,
	.destroy_cq = destroy_cq,
	.poll_cq = poll_cq,
	.req_notify_cq = req_notify_cq,
	INIT_RDMA_OBJ_SIZE(ib_cq, completion_queue, ib),
};
