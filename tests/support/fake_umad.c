#include "tests/support/fake_umad.h"

#include <dirent.h>
#include <endian.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>

#include "mad/wire.h"
#include "util/file.h"
#include "util/vec.h"

struct fake_slot {
	struct fake_port port;
	VEC(ib_user_mad_t *) queue;
	uint32_t next;
	bool removed;
	bool idle; /* the reader waits on an empty queue */
};

static struct fake_slot slots[FAKE_MAX_PORTS];
static int slot_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

void fake_reset(void)
{
	for (int i = 0; i < slot_count; i++) {
		vec_foreach(message, &slots[i].queue)
			free(*message);
		vec_free(&slots[i].queue);
		free(slots[i].port.sent);
	}
	slot_count = 0;
}

struct fake_port *fake_add(struct fake_port port)
{
	assert(slot_count < FAKE_MAX_PORTS);
	slots[slot_count] = (struct fake_slot){ .port = port };
	return &slots[slot_count++].port;
}

void fake_arrive(struct fake_port *port, const ib_mad_addr_t *from, int status, const void *mad,
		 size_t length)
{
	struct fake_slot *slot = container_of(port, struct fake_slot, port);
	ib_user_mad_t *message = xcalloc(1, sizeof(*message) + length);

	message->addr = *from;
	message->status = status;
	message->length = length;
	memcpy(umad_get_mad(message), mad, length);
	pthread_mutex_lock(&lock);
	vec_push(&slot->queue, message);
	slot->idle = false;
	pthread_cond_broadcast(&changed);
	pthread_mutex_unlock(&lock);
}

void fake_wait_until_read(struct fake_port *port)
{
	pthread_mutex_lock(&lock);
	while (!container_of(port, struct fake_slot, port)->idle)
		pthread_cond_wait(&changed, &lock);
	pthread_mutex_unlock(&lock);
}

void fake_remove(struct fake_port *port)
{
	pthread_mutex_lock(&lock);
	container_of(port, struct fake_slot, port)->removed = true;
	pthread_cond_broadcast(&changed);
	pthread_mutex_unlock(&lock);
}

static int fail(int cause, int result)
{
	errno = cause;
	return result;
}

static int find(const char *device, int number)
{
	for (int i = 0; i < slot_count; i++)
		if (!strcmp(slots[i].port.device, device) && slots[i].port.number == number)
			return i;
	return -1;
}

/* In reverse, since sysfs promises no order. */
struct umad_device_node *umad_get_ca_device_list(void)
{
	struct umad_device_node *head = NULL;

	for (int i = 0; i < slot_count; i++) {
		struct umad_device_node node = { head, slots[i].port.device };

		if (slots[i].port.node_type != FAKE_RNIC && slots[i].port.number <= 1)
			head = xmemdup(&node, sizeof(node));
	}
	return head;
}

void umad_free_ca_device_list(struct umad_device_node *head)
{
	for (struct umad_device_node *next; head; head = next) {
		next = head->next;
		free(head);
	}
}

int umad_get_ca(const char *ca_name, umad_ca_t *ca)
{
	*ca = (umad_ca_t){ 0 };
	for (int i = 0; i < slot_count; i++) {
		const struct fake_port *port = &slots[i].port;
		umad_port_t found = {
			.portnum = port->number,
			.port_guid = htobe64(port->guid),
			.phys_state = port->down ? 2 : 5,
			.capmask = htobe32(port->sm_disabled << 10),
		};

		if (strcmp(port->device, ca_name) != 0)
			continue;
		ca->node_type = port->node_type ? port->node_type : IB_NODE_CA;
		if (ca->node_type == FAKE_RNIC)
			return -EIO;
		snprintf(ca->ca_name, sizeof(ca->ca_name), "%s", ca_name);
		snprintf(found.link_layer, sizeof(found.link_layer), "%s",
			 port->link_layer ? port->link_layer : "InfiniBand");
		ca->ports[port->number] = xmemdup(&found, sizeof(found));
	}
	return ca->node_type ? 0 : -ENOENT;
}

int umad_release_ca(umad_ca_t *ca)
{
	for (size_t i = 0; i < ARRAY_SIZE(ca->ports); i++)
		free(ca->ports[i]);
	return 0;
}

int umad_get_issm_path(const char *ca_name, int portnum, char path[], int max)
{
	int at = find(ca_name, portnum);

	if (at < 0 || slots[at].port.no_umad)
		return -EINVAL;
	snprintf(path, max, "%s", slots[at].port.issm ? slots[at].port.issm : "/dev/null");
	return 0;
}

const char *fake_mad_class = "/dev/null";

/* The linker's --wrap gives these their names. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
__typeof__(scandir) __real_scandir, __wrap_scandir;
__typeof__(file_read) __real_file_read, __wrap_file_read;

int __wrap_scandir(const char *path, struct dirent ***entries, int (*filter)(const struct dirent *),
		   int (*compare)(const struct dirent **, const struct dirent **))
{
	assert(!strcmp(path, SYS_INFINIBAND_MAD));
	return __real_scandir(fake_mad_class, entries, filter, compare);
}

int __wrap_file_read(const char *path, size_t limit, struct buffer *content)
{
	assert(!strncmp(path, SYS_INFINIBAND_MAD, strlen(SYS_INFINIBAND_MAD)));

	char *moved = xasprintf("%s%s", fake_mad_class, path + strlen(SYS_INFINIBAND_MAD));
	int failure = __real_file_read(moved, limit, content);

	free(moved);
	return failure;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

int umad_open_port(const char *ca_name, int portnum)
{
	int at = find(ca_name, portnum);

	if (slots[at].port.open_errno)
		return fail(slots[at].port.open_errno, -EIO);
	slots[at].port.open = true;
	slots[at].port.agent_count = 0;
	return at;
}

int umad_close_port(int portid)
{
	slots[portid].port.open = false;
	return 0;
}

/* These follow the header that has a P_Key index, as libibumad does once it has opened a port. */
void *umad_get_mad(void *umad)
{
	return (ib_user_mad_t *)umad + 1;
}

int umad_get_pkey(void *umad)
{
	return umad_get_mad_addr(umad)->pkey_index;
}

int umad_set_pkey(void *umad, int pkey_index)
{
	umad_get_mad_addr(umad)->pkey_index = pkey_index;
	return 0;
}

int umad_register(int portid, int mgmt_class, int mgmt_version, uint8_t rmpp_version,
		  long method_mask[16 / sizeof(long)])
{
	struct fake_port *port = &slots[portid].port;
	struct fake_agent *agent = &port->agents[port->agent_count];

	if (port->register_errno)
		return fail(port->register_errno, -EPERM);
	*agent = (struct fake_agent){ mgmt_class, mgmt_version, rmpp_version, { 0 } };
	memcpy(agent->methods, method_mask, sizeof(agent->methods));
	return port->agent_count++;
}

int umad_send(int portid, int agentid, void *umad, int length, int timeout_ms, int retries)
{
	struct fake_port *port = &slots[portid].port;

	if (port->send_errno)
		return fail(port->send_errno, -EIO);
	free(port->sent);
	port->sent = xmemdup(umad, sizeof(*port->sent) + length);
	port->sent->agent_id = agentid;
	port->sent->timeout_ms = timeout_ms;
	port->sent->retries = retries;
	port->sent_length = length;
	return 0;
}

static bool is_readable(const struct fake_slot *slot)
{
	return slot->removed || slot->next < slot->queue.count;
}

int umad_poll(int portid, int timeout_ms)
{
	struct fake_slot *slot = &slots[portid];
	struct timespec limit;

	clock_gettime(CLOCK_REALTIME, &limit);
	limit.tv_nsec += timeout_ms * 1000000L;
	limit.tv_sec += limit.tv_nsec / 1000000000;
	limit.tv_nsec %= 1000000000;
	pthread_mutex_lock(&lock);
	slot->idle = !is_readable(slot);
	pthread_cond_broadcast(&changed);
	while (!is_readable(slot) && !pthread_cond_timedwait(&changed, &lock, &limit))
		;

	bool readable = is_readable(slot);

	pthread_mutex_unlock(&lock);
	return readable ? 0 : -ETIMEDOUT;
}

static int take(struct fake_slot *slot, void *umad, int *length)
{
	if (slot->removed)
		return -EIO;
	if (!is_readable(slot))
		return -EAGAIN;

	const ib_user_mad_t *message = slot->queue.at[slot->next];
	int room = *length;

	*length = message->length;
	if (room < MAD_SIZE)
		return -EINVAL;
	if (room < *length)
		return -ENOSPC;
	memcpy(umad, message, sizeof(*message) + message->length);
	slot->next++;
	return 0;
}

int umad_recv(int portid, void *umad, int *length, UNUSED int timeout_ms)
{
	pthread_mutex_lock(&lock);

	int result = take(&slots[portid], umad, length);

	pthread_mutex_unlock(&lock);
	return result;
}
