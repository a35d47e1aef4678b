/*
 * The umad and issm devices.
 *
 * The kernel's write() says at once whether a MAD was accepted, and waiting to hear that from the
 * server would halve the speed. So a MAD that cannot be refused is sent blind.
 */
#include "lab/hca/hca.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lab/device/layout.h"
#include "util/hash.h"

enum {
	MAX_DEVICES = 32,
	TID_BUCKETS = 1 << 14,
	HEADER_SIZE = sizeof(struct ib_user_mad_hdr),
};

struct soft_device {
	int fd, answer_fd;
	unsigned port_number;
	bool blocks;
	bool has_frame; /* the start of a message that did not fit its reader's buffer */

	pthread_mutex_t write_lock;
	uint64_t agents;		       /* a bit for each that is registered */
	_Atomic uint32_t awaited[TID_BUCKETS]; /* requests whose end has not been read, by TID */

	pthread_mutex_t read_lock;
	union {
		struct ib_user_mad_hdr header;
		uint8_t bytes[LAB_FRAME_SIZE];
	} frame;
};

/* A device is never freed, since another thread may still be in a call on it. */
static struct soft_device devices[MAX_DEVICES];
/* Each device's descriptor plus 1; 0 if free; -1 if opening. */
static _Atomic int slots[MAX_DEVICES];

static struct soft_device *find_device(int fd)
{
	for (size_t i = 0; fd >= 0 && i < MAX_DEVICES; i++)
		if (slots[i] == fd + 1)
			return &devices[i];
	return NULL;
}

/* A new connection on which the request has succeeded, or -1. */
static int dial_for(enum lab_request_kind kind, uint32_t number, struct lab_answer *answer)
{
	struct lab_request request = { kind, hca_node(), number, 0 };
	int fd = lab_dial(hca_socket());

	if (fd < 0)
		return fail_with(ENOENT);
	if (!lab_transmit(fd, &request, NULL) || !lab_receive(fd, answer, sizeof(*answer)))
		answer->error = ENXIO;
	if (!answer->error)
		return fd;
	close(fd);
	return fail_with(answer->error);
}

static int adopt(int fd, int answer_fd, unsigned port_number, int flags)
{
	for (size_t i = 0; i < MAX_DEVICES; i++) {
		if (!atomic_compare_exchange_strong(&slots[i], &(int){ 0 }, -1))
			continue;
		memset(&devices[i], 0, sizeof(devices[i]));
		devices[i].fd = fd;
		devices[i].answer_fd = answer_fd;
		devices[i].port_number = port_number;
		devices[i].blocks = !(flags & O_NONBLOCK);
		pthread_mutex_init(&devices[i].write_lock, NULL);
		pthread_mutex_init(&devices[i].read_lock, NULL);
		slots[i] = fd + 1;
		return fd;
	}
	close(fd);
	close(answer_fd);
	return fail_with(EMFILE);
}

static int open_umad(uint32_t number, int flags)
{
	struct lab_answer answer;
	int fd = dial_for(LAB_OPEN_UMAD, number, &answer);

	if (fd < 0)
		return -1;

	int answer_fd = dial_for(LAB_ATTACH, answer.value, &answer);

	if (answer_fd >= 0)
		return adopt(fd, answer_fd, answer.value, flags);
	close(fd);
	return fail_with(ENXIO);
}

int hca_open_device(const char *name, int flags)
{
	struct lab_answer answer;
	char *end;
	int fd;

	if (!starts_with(name, "umad") && !starts_with(name, "issm"))
		return fail_with(ENOENT);

	uint32_t number = strtoul(name + strlen("umad"), &end, 10);

	if (*end)
		return fail_with(ENOENT);
	if (starts_with(name, "umad"))
		fd = open_umad(number, flags);
	else
		fd = dial_for(flags & O_NONBLOCK ? LAB_TRY_ISSM : LAB_OPEN_ISSM, number, &answer);
	if (fd >= 0 && !(flags & O_CLOEXEC))
		fcntl(fd, F_SETFD, 0);
	return fd;
}

EXPORTED int close(int fd)
{
	struct soft_device *device = find_device(fd);

	if (device) {
		NEXT(close)(device->answer_fd);
		slots[device - devices] = 0;
	}
	return NEXT(close)(fd);
}

/* Returns the answer's value, or -1. Hold the write lock. */
static int ask(struct soft_device *device, enum lab_request_kind kind, uint32_t number,
	       const void *data, size_t length)
{
	struct lab_request request = { .kind = kind, .number = number, .length = length };
	struct lab_answer answer = { 0 };

	if (!lab_transmit(device->fd, &request, data) ||
	    (kind != LAB_SEND_BLIND && !lab_receive(device->answer_fd, &answer, sizeof(answer))))
		return fail_with(EIO);
	return answer.error ? fail_with(answer.error) : (int)answer.value;
}

static int register_agent(struct soft_device *device, const struct ib_user_mad_reg_req2 *request,
			  uint32_t *id)
{
	int agent = ask(device, LAB_REGISTER, 0, request, sizeof(*request));

	if (agent < 0)
		return -1;
	device->agents |= UINT64_C(1) << agent;
	*id = agent;
	return 0;
}

static int register_old_agent(struct soft_device *device, struct ib_user_mad_reg_req *old)
{
	struct ib_user_mad_reg_req2 request = { .qpn = old->qpn,
						.mgmt_class = old->mgmt_class,
						.mgmt_class_version = old->mgmt_class_version,
						.rmpp_version = old->rmpp_version };

	memcpy(request.method_mask, old->method_mask, sizeof(request.method_mask));
	return register_agent(device, &request, &old->id);
}

static int unregister_agent(struct soft_device *device, uint32_t agent)
{
	if (ask(device, LAB_UNREGISTER, agent, NULL, 0) < 0)
		return -1;
	device->agents &= ~(UINT64_C(1) << agent);
	return 0;
}

static int control(struct soft_device *device, unsigned long command, void *argument)
{
	switch (command) {
	case IB_USER_MAD_ENABLE_PKEY:
		/* libibumad always asks, so the older header is not offered. */
		return 0;
	case IB_USER_MAD_REGISTER_AGENT:
		return register_old_agent(device, argument);
	case IB_USER_MAD_REGISTER_AGENT2:
		return register_agent(device, argument, argument);
	case IB_USER_MAD_UNREGISTER_AGENT:
		return unregister_agent(device, *(uint32_t *)argument);
	default:
		return fail_with(ENOTTY);
	}
}

EXPORTED int ioctl(int fd, unsigned long command, ...)
{
	struct soft_device *device = find_device(fd);
	va_list args;

	va_start(args, command);

	void *argument = va_arg(args, void *);

	va_end(args);
	if (!device)
		return NEXT(ioctl)(fd, command, argument);
	pthread_mutex_lock(&device->write_lock);

	int result = control(device, command, argument);

	pthread_mutex_unlock(&device->write_lock);
	return result;
}

static _Atomic uint32_t *awaited_like(struct soft_device *device, const uint8_t *mad)
{
	return &device->awaited[hash_mix(get_be32(mad + AT_TID + 4)) % TID_BUCKETS];
}

static ssize_t send_message(struct soft_device *device, const uint8_t *message, size_t length)
{
	const uint8_t *mad = message + HEADER_SIZE;
	struct ib_user_mad_hdr header;

	if (length < HEADER_SIZE + RMPP_HEADER_END || length > LAB_MAX_REQUEST)
		return fail_with(EINVAL);
	memcpy(&header, message, sizeof(header));

	_Atomic uint32_t *awaited = awaited_like(device, mad);
	bool awaits = header.timeout_ms && !mad_is_response(mad);
	bool is_sure = header.id < 64 && device->agents >> header.id & 1 && !mad_is_rmpp(mad) &&
		       mad_is_sendable(mad, length - HEADER_SIZE, device->port_number) &&
		       (mad_is_response(mad) ? !header.timeout_ms : !*awaited);

	*awaited += awaits;
	if (ask(device, is_sure ? LAB_SEND_BLIND : LAB_SEND, 0, message, length) >= 0)
		return length;
	*awaited -= awaits;
	return -1;
}

EXPORTED ssize_t write(int fd, const void *data, size_t length)
{
	struct soft_device *device = find_device(fd);

	if (!device)
		return NEXT(write)(fd, data, length);
	pthread_mutex_lock(&device->write_lock);

	ssize_t result = send_message(device, data, length);

	pthread_mutex_unlock(&device->write_lock);
	return result;
}

/* Returns 0 or an errno. A server that has gone is a device that was removed. */
static int take_frame(struct soft_device *device)
{
	uint8_t *bytes = device->frame.bytes;
	ssize_t got = recv(device->fd, bytes, LAB_FRAME_SIZE, device->blocks ? 0 : MSG_DONTWAIT);

	if (got < 0 && (errno == EAGAIN || errno == EINTR))
		return errno;
	if (got <= 0 || !lab_receive(device->fd, bytes + got, LAB_FRAME_SIZE - got))
		return EIO;
	if (mad_is_response(bytes + HEADER_SIZE) == !device->frame.header.status)
		--*awaited_like(device, bytes + HEADER_SIZE);
	device->has_frame = true;
	return 0;
}

/* A message that is too long stays queued, and the reader learns its length from the header. */
static ssize_t receive_message(struct soft_device *device, uint8_t *message, size_t space)
{
	int failure = device->has_frame ? 0 : take_frame(device);
	size_t length = device->frame.header.length, first = MIN(length, LAB_FRAME_SIZE);

	if (failure || space < first)
		return fail_with(failure ? failure : EINVAL);
	memcpy(message, device->frame.bytes, first);
	if (space < length)
		return fail_with(ENOSPC);
	device->has_frame = false;
	if (!lab_receive(device->fd, message + first, length - first))
		return fail_with(EIO);
	return length;
}

EXPORTED ssize_t read(int fd, void *data, size_t space)
{
	struct soft_device *device = find_device(fd);

	if (!device)
		return NEXT(read)(fd, data, space);
	pthread_mutex_lock(&device->read_lock);

	ssize_t result = receive_message(device, data, space);

	pthread_mutex_unlock(&device->read_lock);
	return result;
}
