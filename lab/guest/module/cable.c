// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/* /dev/ibsmlab, which one lab at a time holds open. Closing it removes every adapter. */
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>

#include "lab/guest/module/module.h"

#define CALL_TIMEOUT (10 * HZ)

enum {
	MAX_UNREAD_FRAMES = 8192,
};

DEFINE_SPINLOCK(module_lock);

static atomic_t is_open;
static DEFINE_MUTEX(writer_mutex); /* guards 'adapters' */
static struct adapter *adapters[FRAME_MAX_ADAPTERS];

static LIST_HEAD(unread);
static unsigned unread_count;
static DECLARE_WAIT_QUEUE_HEAD(readers);

/* Calls take turns, as commands to firmware do. */
static DEFINE_MUTEX(call_mutex);
static DECLARE_COMPLETION(call_ended);
static struct {
	u32 number;
	struct ib_mad *response; /* NULL unless a call is waiting */
	int result;
} call;

struct outgoing_frame *cable_new_frame(enum frame_kind kind, unsigned length)
{
	struct outgoing_frame *frame = kzalloc(sizeof(*frame) + length, GFP_ATOMIC);

	if (!frame)
		return NULL;
	frame->head.kind = kind;
	frame->head.length = length;
	return frame;
}

bool cable_send(struct adapter *adapter, struct outgoing_frame *frame)
{
	if (adapter->unplugged || unread_count == MAX_UNREAD_FRAMES) {
		kfree(frame);
		return false;
	}
	frame->head.adapter = adapter->number;
	list_add_tail(&frame->link, &unread);
	unread_count++;
	wake_up(&readers);
	return true;
}

int cable_call(struct adapter *adapter, const struct ib_mad *request, struct ib_mad *response)
{
	struct outgoing_frame *frame = cable_new_frame(FRAME_CALL, sizeof(*request));
	bool sent;
	int result;

	if (!frame)
		return IB_MAD_RESULT_FAILURE;
	memcpy(frame->payload, request, sizeof(*request));
	mutex_lock(&call_mutex);
	reinit_completion(&call_ended);

	spin_lock_irq(&module_lock);
	frame->head.call = ++call.number;
	call.response = response;
	call.result = IB_MAD_RESULT_FAILURE;
	sent = cable_send(adapter, frame);
	spin_unlock_irq(&module_lock);

	if (sent)
		wait_for_completion_timeout(&call_ended, CALL_TIMEOUT);

	spin_lock_irq(&module_lock);
	call.response = NULL;
	result = call.result;
	spin_unlock_irq(&module_lock);

	mutex_unlock(&call_mutex);
	return result;
}

static void take_answer(const struct frame *frame)
{
	spin_lock_irq(&module_lock);
	if (call.response && frame->call == call.number) {
		if (frame->length == sizeof(*call.response)) {
			memcpy(call.response, frame + 1, sizeof(*call.response));
			call.result = IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
		} else {
			call.result = IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED;
		}
		complete(&call_ended);
	}
	spin_unlock_irq(&module_lock);
}

static int take_state(const struct frame *frame)
{
	const struct frame_state *state = (const struct frame_state *)(frame + 1);
	struct adapter **adapter = &adapters[frame->adapter];

	if (frame->length != sizeof(*state))
		return -EINVAL;
	if (*adapter)
		adapter_update(*adapter, state);
	else
		*adapter = adapter_plug_in(frame->adapter, state);
	return *adapter ? 0 : -ENOMEM;
}

static void take_datagram(const struct frame *frame)
{
	struct adapter *adapter = adapters[frame->adapter];

	if (!adapter)
		return;
	local_bh_disable(); /* so that completions are handled at its end, as after an interrupt */
	spin_lock_irq(&module_lock);
	datagram_receive(adapter, frame);
	spin_unlock_irq(&module_lock);
	local_bh_enable();
}

static void unplug(unsigned number)
{
	if (adapters[number])
		adapter_unplug(adapters[number]);
	adapters[number] = NULL;
}

static int take_frame(const struct frame *frame, size_t size)
{
	if (frame->adapter >= FRAME_MAX_ADAPTERS || size != sizeof(*frame) + frame->length)
		return -EINVAL;
	switch (frame->kind) {
	case FRAME_DATAGRAM:
		take_datagram(frame);
		return 0;
	case FRAME_STATE:
		return take_state(frame);
	case FRAME_UNPLUG:
		unplug(frame->adapter);
		return 0;
	case FRAME_ANSWER:
		take_answer(frame);
		return 0;
	default:
		return -EINVAL;
	}
}

static ssize_t cable_write(struct file *file __always_unused, const char __user *from, size_t size,
			   loff_t *offset __always_unused)
{
	struct frame *frame;
	int error;

	if (size < sizeof(*frame) || size > sizeof(*frame) + FRAME_MAX_PAYLOAD)
		return -EINVAL;
	frame = memdup_user(from, size);
	if (IS_ERR(frame))
		return PTR_ERR(frame);
	mutex_lock(&writer_mutex);
	error = take_frame(frame, size);
	mutex_unlock(&writer_mutex);
	kfree(frame);
	return error ? error : (ssize_t)size;
}

static struct outgoing_frame *next_unread(void)
{
	struct outgoing_frame *frame = NULL;

	spin_lock_irq(&module_lock);
	if (unread_count) {
		frame = list_first_entry(&unread, struct outgoing_frame, link);
		list_del(&frame->link);
		unread_count--;
	}
	spin_unlock_irq(&module_lock);
	return frame;
}

/* It never blocks. */
static ssize_t cable_read(struct file *file __always_unused, char __user *to, size_t room,
			  loff_t *offset __always_unused)
{
	struct outgoing_frame *frame;
	ssize_t size;

	if (room < sizeof(frame->head) + FRAME_MAX_PAYLOAD)
		return -EINVAL;
	frame = next_unread();
	if (!frame)
		return -EAGAIN;
	size = sizeof(frame->head) + frame->head.length;
	if (copy_to_user(to, &frame->head, sizeof(frame->head)) ||
	    copy_to_user(to + sizeof(frame->head), frame->payload, frame->head.length))
		size = -EFAULT;
	kfree(frame);
	return size;
}

static __poll_t cable_poll(struct file *file, poll_table *table)
{
	poll_wait(file, &readers, table);
	return READ_ONCE(unread_count) ? EPOLLIN | EPOLLOUT : EPOLLOUT;
}

static int cable_open(struct inode *inode __always_unused, struct file *file __always_unused)
{
	return atomic_xchg(&is_open, true) ? -EBUSY : 0;
}

static int cable_release(struct inode *inode __always_unused, struct file *file __always_unused)
{
	for (unsigned number = 0; number < FRAME_MAX_ADAPTERS; number++)
		unplug(number);
	while (READ_ONCE(unread_count))
		kfree(next_unread());
	complete(&call_ended);
	atomic_set(&is_open, false);
	return 0;
}

static const struct file_operations cable_operations = {
	.owner = THIS_MODULE,
	.open = cable_open,
	.release = cable_release,
	.read = cable_read,
	.write = cable_write,
	.poll = cable_poll,
};

static struct miscdevice cable_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = FRAME_DEVICE,
	.fops = &cable_operations,
};

static int __init cable_start(void)
{
	int error = adapters_start();

	if (error)
		return error;
	error = misc_register(&cable_device);
	if (error)
		adapters_stop();
	return error;
}

static void __exit cable_stop(void)
{
	misc_deregister(&cable_device);
	adapters_stop();
}

module_init(cable_start);
module_exit(cable_stop);
MODULE_DESCRIPTION("The adapters of ibsmlab, for a test guest");
MODULE_LICENSE("Dual BSD/GPL");
