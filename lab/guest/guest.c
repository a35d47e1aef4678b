#include "lab/guest/guest.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "lab/device/device.h"
#include "lab/device/driver.h"
#include "lab/device/kernel.h"
#include "lab/guest/module/frame.h"

#define DEVICE_PATH "/dev/" FRAME_DEVICE

enum {
	MAX_FRAMES_PER_TURN = 256, /* so that a busy kernel does not shut out commands */
	GUIDS_PER_BLOCK = 8,
};

struct adapter {
	struct lab_driver driver;
	struct lab_guest *guest;
	uint32_t port;
	bool plugged_in;
	bool stale;		 /* the port may differ from 'told' */
	struct frame_state told; /* what the kernel knows */
};

struct lab_guest {
	struct lab *lab;
	int fd;
	unsigned count;
	struct adapter adapters[FRAME_MAX_ADAPTERS];
};

struct full_frame {
	struct frame head;
	uint8_t payload[FRAME_MAX_PAYLOAD];
};

static void write_frame(struct adapter *adapter, const struct frame *head, const void *payload)
{
	struct full_frame frame;

	frame.head = *head;
	frame.head.adapter = adapter - adapter->guest->adapters;
	if (head->length)
		memcpy(frame.payload, payload, head->length);
	if (write(adapter->guest->fd, &frame, sizeof(*head) + head->length) < 0)
		perror("ibsmlab: " DEVICE_PATH);
}

static void read_state(struct lab *lab, uint32_t port, struct frame_state *state)
{
	lab_read(lab, port, SMP_NODE_INFO, 0, state->node_info);
	lab_read(lab, port, SMP_NODE_DESCRIPTION, 0, state->description);
	lab_read(lab, port, SMP_PORT_INFO, 0, state->port_info);
	for (unsigned i = 0; i < FRAME_PKEYS; i++)
		put_be16((uint8_t *)&state->pkeys[i], lab_pkey(lab, port, i));
	for (unsigned i = 0; i < FRAME_GUIDS; i += GUIDS_PER_BLOCK)
		lab_read(lab, port, SMP_GUID_INFO, i / GUIDS_PER_BLOCK,
			 (uint8_t *)&state->guids[i]);
	state->reregistrations = lab->ports[port].reregistrations;
}

/* A node that loses power takes its device with it, and so whatever held the issm device. */
static void unplug(struct adapter *adapter)
{
	if (!adapter->plugged_in)
		return;
	adapter->plugged_in = false;
	lab_issm_release(adapter->guest->lab, adapter->port);
	write_frame(adapter, &(struct frame){ .kind = FRAME_UNPLUG }, NULL);
}

static void refresh(struct adapter *adapter)
{
	struct lab *lab = adapter->guest->lab;
	struct frame_state state;

	if (!adapter->stale)
		return;
	adapter->stale = false;
	if (node_at(lab, adapter->port)->off) {
		unplug(adapter);
		return;
	}
	read_state(lab, adapter->port, &state);
	if (adapter->plugged_in && memcmp(&state, &adapter->told, sizeof(state)) == 0)
		return;
	adapter->plugged_in = true;
	adapter->told = state;
	write_frame(adapter, &(struct frame){ .kind = FRAME_STATE, .length = sizeof(state) },
		    &state);
}

static void port_changed(struct lab_driver *driver)
{
	container_of(driver, struct adapter, driver)->stale = true;
}

static void port_receives(struct lab_driver *driver, const struct lab_datagram *datagram)
{
	struct adapter *adapter = container_of(driver, struct adapter, driver);
	struct frame head = {
		.kind = FRAME_DATAGRAM,
		.length = datagram->length,
		.source_qpn = datagram->source_qpn,
		.qpn = datagram->qpn,
		.qkey = datagram->qkey,
		.slid = datagram->slid,
		.dlid = datagram->dlid,
		.pkey = datagram->pkey,
		.sl = datagram->sl,
		.has_grh = datagram->grh != NULL,
	};

	if (datagram->grh)
		memcpy(head.grh, datagram->grh, sizeof(head.grh));
	refresh(adapter);
	write_frame(adapter, &head, datagram->payload);
}

static void send_datagram(struct adapter *adapter, const struct full_frame *frame)
{
	const struct frame *head = &frame->head;
	struct lab_datagram datagram = {
		.source_qpn = head->source_qpn,
		.qpn = head->qpn,
		.qkey = head->qkey,
		.slid = head->slid,
		.dlid = head->dlid,
		.pkey = head->pkey,
		.sl = head->sl,
		.grh = head->has_grh ? head->grh : NULL,
		.payload = frame->payload,
		.length = head->length,
	};

	lab_driver_send(adapter->guest->lab, adapter->port, &datagram);
}

/* The kernel learns what a Set has changed before it gets the response. */
static void answer_call(struct adapter *adapter, struct full_frame *frame)
{
	struct frame answer = { .kind = FRAME_ANSWER, .call = frame->head.call };

	if (frame->head.length == LAB_MAD_SIZE &&
	    lab_driver_call(adapter->guest->lab, adapter->port, frame->payload))
		answer.length = LAB_MAD_SIZE;
	refresh(adapter);
	write_frame(adapter, &answer, frame->payload);
}

static void take_frame(struct adapter *adapter, struct full_frame *frame)
{
	struct lab *lab = adapter->guest->lab;

	switch (frame->head.kind) {
	case FRAME_DATAGRAM:
		send_datagram(adapter, frame);
		break;
	case FRAME_CALL:
		answer_call(adapter, frame);
		break;
	case FRAME_SET_IS_SM:
		if (adapter->plugged_in)
			lab_issm_take(lab, adapter->port);
		adapter->stale = true;
		break;
	case FRAME_CLEAR_IS_SM:
		lab_issm_release(lab, adapter->port);
		adapter->stale = true;
		break;
	default:
		break;
	}
}

void lab_guest_read(struct lab_guest *guest)
{
	struct full_frame frame;

	for (unsigned taken = 0; taken < MAX_FRAMES_PER_TURN; taken++) {
		if (read(guest->fd, &frame, sizeof(frame)) < (ssize_t)sizeof(frame.head))
			return;
		if (frame.head.adapter < guest->count)
			take_frame(&guest->adapters[frame.head.adapter], &frame);
	}
}

void lab_guest_flush(struct lab_guest *guest)
{
	for (unsigned i = 0; i < guest->count; i++)
		refresh(&guest->adapters[i]);
}

int lab_guest_descriptor(const struct lab_guest *guest)
{
	return guest->fd;
}

static bool add_adapter(struct lab_guest *guest, const char *name, struct error *error)
{
	struct lab *lab = guest->lab;
	uint32_t port = lab_find_port(lab, name);

	if (port == NONE)
		return error_set(error, "no node, or more than one, is called \"%s\"", name);
	if (fabric_node_of(&lab->fabric, port)->type != NODE_ADAPTER)
		return error_set(error, "\"%s\" is not an adapter", name);
	if (port_number(lab, port) != 1)
		return error_set(error, "\"%s\" is port %u; only port 1 can go to the kernel", name,
				 port_number(lab, port));
	if (lab->ports[port].driver)
		return error_set(error, "\"%s\" is named twice", name);
	if (guest->count == FRAME_MAX_ADAPTERS)
		return error_set(error, "at most %u adapters can go to the kernel",
				 FRAME_MAX_ADAPTERS);

	struct adapter *adapter = &guest->adapters[guest->count++];

	*adapter = (struct adapter){
		.driver = { .receive = port_receives, .changed = port_changed },
		.guest = guest,
		.port = port,
		.stale = true,
	};
	lab->ports[port].driver = &adapter->driver;
	return true;
}

static bool attach(struct lab_guest *guest, char *const *names, unsigned count, struct error *error)
{
	for (unsigned i = 0; i < count; i++)
		if (!add_adapter(guest, names[i], error))
			return false;
	guest->fd = open(DEVICE_PATH, O_RDWR | O_CLOEXEC | O_NONBLOCK);
	if (guest->fd >= 0)
		return true;
	if (errno == ENOENT)
		return error_set(error, "there is no " DEVICE_PATH
					"; it exists in the guest of \"./quickstart kernel\"");
	if (errno == EBUSY)
		return error_set(error, "another lab has " DEVICE_PATH);
	return error_set(error, DEVICE_PATH ": %s", strerror(errno));
}

struct lab_guest *lab_guest_open(struct lab *lab, char *const *names, unsigned count,
				 struct error *error)
{
	struct lab_guest *guest = xcalloc(1, sizeof(*guest));

	guest->lab = lab;
	guest->fd = -1;
	if (attach(guest, names, count, error))
		return guest;
	lab_guest_close(guest);
	return NULL;
}

void lab_guest_close(struct lab_guest *guest)
{
	for (unsigned i = 0; i < guest->count; i++)
		guest->lab->ports[guest->adapters[i].port].driver = NULL;
	if (guest->fd >= 0)
		close(guest->fd);
	free(guest);
}
