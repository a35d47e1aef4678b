#include "mad/umad/hca.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include <infiniband/umad_sa.h>

#include "mad/umad/inbox.h"
#include "mad/wire.h"
#include "util/clock.h"

#define LONGEST_LINGER (250 * MSEC)

enum {
	POLL_MS = 200, /* a reader looks this often whether it should stop */
	QUIET_MS = 50,
	WAKE_BATCH = 32, /* the loop is woken after this many MADs, or when no more are waiting */
	METHOD_COUNT = 128,
	LONG_BITS = CHAR_BIT * sizeof(long),
};

static const struct agent_kind {
	uint8_t class;
	uint8_t version;
	uint8_t rmpp_version;
	bool smi;
	const char *purpose;
} agent_kinds[] = {
	{ UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1, 0, true, "directed-route SMPs" },
	{ UMAD_CLASS_SUBN_LID_ROUTED, 1, 0, true, "LID-routed SMPs" },
	{ UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, UMAD_RMPP_VERSION, false, "SA requests" },
	{ UMAD_CLASS_PERF_MGMT, 1, 0, false, "performance counters" },
	{ REPLICATION_CLASS, 1, 0, false, "replication" },
};

/* What libibumad sends and receives: its own header, then a MAD of up to 'room' bytes. */
struct frame {
	ib_user_mad_t *umad;
	size_t room;
};

/* One open umad device, and the thread that reads it. */
struct hca_channel {
	struct hca *hca;
	struct hca_port port;
	int fd;
	pthread_t reader;
	bool reading;
	atomic_int failure; /* the errno that ended the reader */
};

struct hca_agent {
	struct hca_channel *channel;
	int id;
};

/* How an attempt to open a port ended. */
enum attempt {
	ATTEMPT_DONE,
	ATTEMPT_HELD,	   /* by another manager */
	ATTEMPT_NOT_GIVEN, /* udev has not yet made the device ours */
	ATTEMPT_FAILED,
};

struct hca {
	struct transport transport;
	struct hca_channel channels[2]; /* SMI first; a second only if GSI is another device */
	size_t channel_count;
	struct hca_agent agents[ARRAY_SIZE(agent_kinds)];
	int issm;
	struct inbox *inbox;
	struct frame outgoing;
	atomic_bool closing;
};

/* Sizes a frame for this length. One long message does not keep its memory for ever. */
static void frame_fit(struct frame *frame, size_t length)
{
	size_t room = MAX(length, MAD_SIZE);

	if (room == frame->room)
		return;
	free(frame->umad);
	frame->umad = xcalloc(1, sizeof(*frame->umad) + room);
	frame->room = room;
}

static struct mad_address address_from_umad(ib_user_mad_t *umad)
{
	const ib_mad_addr_t *from = &umad->addr;
	struct mad_address address = {
		.qpn = be32toh(from->qpn),
		.lid = be16toh(from->lid),
		.pkey_index = umad_get_pkey(umad),
		.sl = from->sl,
		.path_bits = from->path_bits,
		.has_grh = from->grh_present,
	};

	if (address.has_grh) {
		address.gid_index = from->gid_index;
		address.hop_limit = from->hop_limit;
		address.traffic_class = from->traffic_class;
		address.flow_label = be32toh(from->flow_label);
		memcpy(address.gid, from->gid, sizeof(address.gid));
	}
	return address;
}

/* umad_set_grh() would leave out the GID index. */
static void address_to_umad(const struct mad_address *address, ib_user_mad_t *umad)
{
	umad->addr = (ib_mad_addr_t){
		.qpn = htobe32(address->qpn),
		.qkey = htobe32(address->qpn ? UMAD_QKEY : 0),
		.lid = htobe16(address->lid),
		.sl = address->sl,
		.path_bits = address->path_bits,
		.grh_present = address->has_grh,
		.gid_index = address->gid_index,
		.hop_limit = address->hop_limit,
		.traffic_class = address->traffic_class,
		.flow_label = htobe32(address->flow_label),
	};
	memcpy(umad->addr.gid, address->gid, sizeof(address->gid));
	umad_set_pkey(umad, address->pkey_index);
}

static const struct hca_agent *agent_for(const struct hca *hca, const struct mad_packet *packet)
{
	const struct umad_hdr *header = (const void *)packet->mad;

	for (size_t i = 0; i < ARRAY_SIZE(agent_kinds); i++)
		if (agent_kinds[i].class == header->mgmt_class)
			return &hca->agents[i];
	return NULL;
}

static int send_mad(struct transport *transport, const struct mad_packet *packet, usec_t timeout,
		    unsigned retries)
{
	struct hca *hca = container_of(transport, struct hca, transport);
	const struct hca_agent *agent = agent_for(hca, packet);
	struct frame *frame = &hca->outgoing;

	if (!agent || packet->length > INT_MAX)
		return EINVAL;
	frame_fit(frame, packet->length);
	address_to_umad(&packet->address, frame->umad);
	memcpy(umad_get_mad(frame->umad), packet->mad, packet->length);
	/* libibumad returns -EIO whatever happened, and leaves the cause in errno. */
	if (umad_send(agent->channel->fd, agent->id, frame->umad, packet->length,
		      MIN(DIV_ROUND_UP(timeout, MSEC), INT_MAX), retries) < 0)
		return errno ? errno : EIO;
	return 0;
}

/* Moves one message to the inbox, without waiting. Returns 0 or an errno. */
static int read_one(struct hca_channel *channel, struct frame *frame)
{
	int length = frame->room, result = umad_recv(channel->fd, frame->umad, &length, 0);

	/* The message stays at the head of the kernel's queue until it is offered enough room. */
	if (result == -ENOSPC && length > MAD_SIZE) {
		frame_fit(frame, length);
		result = umad_recv(channel->fd, frame->umad, &length, 0);
	}
	if (result >= 0 && length >= MAD_HEADER_SIZE) {
		struct mad_packet packet = {
			.address = address_from_umad(frame->umad),
			.mad = umad_get_mad(frame->umad),
			.length = length,
			.expired = umad_status(frame->umad),
		};

		inbox_put(channel->hca->inbox, &packet);
	}
	frame_fit(frame, MAD_SIZE);
	return result < 0 ? -result : 0;
}

/* Returns 0, or the errno of a device that has failed. */
static int read_batch(struct hca_channel *channel, struct frame *frame)
{
	int failure = 0, count = 0;

	while (count < WAKE_BATCH && !(failure = read_one(channel, frame)))
		count++;
	if (count)
		inbox_wake(channel->hca->inbox);
	return failure == EAGAIN || failure == EINTR || failure == ENOMEM ? 0 : failure;
}

/*
 * Closing a device cancels the sends that it still holds, such as a handover. So a reader that is
 * told to stop goes on until the port is quiet, though not for long.
 */
static void linger(struct hca_channel *channel, struct frame *frame)
{
	usec_t limit = clock_read(CLOCK_MONOTONIC) + LONGEST_LINGER;

	while (!umad_poll(channel->fd, QUIET_MS) && !read_batch(channel, frame) &&
	       clock_read(CLOCK_MONOTONIC) < limit)
		;
}

static void *read_until_closed(void *context)
{
	struct hca_channel *channel = context;
	struct frame frame = { 0 };
	bool quiet = false;
	int failure = 0;

	frame_fit(&frame, MAD_SIZE);
	while (!failure && !channel->hca->closing) {
		/* A failed poll proves nothing: the read that follows says what is wrong. */
		quiet = umad_poll(channel->fd, POLL_MS) == -ETIMEDOUT;
		failure = quiet ? 0 : read_batch(channel, &frame);
	}
	if (failure) {
		channel->failure = failure;
		inbox_wake(channel->hca->inbox);
	} else if (!quiet) {
		linger(channel, &frame);
	}
	free(frame.umad);
	return NULL;
}

static bool fail(const struct hca_port *port, const char *action, int cause, const char *advice,
		 struct error *error)
{
	return error_set(error, "%s: cannot %s: %s%s", hca_port_name(port).text, action,
			 strerror(cause), advice);
}

/* The kernel shows a port before udev has made its device nodes, or set their owner. */
static enum attempt fail_to_open(const struct hca_port *port, const char *device, int cause,
				 struct error *error)
{
	const char *advice = "";

	if (cause == EACCES)
		advice =
			"; the user needs read and write access to /dev/infiniband/umad* and issm*";
	fail(port, text_label("open %s", device).text, cause, advice, error);
	if (cause == EACCES || cause == ENOENT || cause == ENXIO)
		return ATTEMPT_NOT_GIVEN;
	return ATTEMPT_FAILED;
}

static enum attempt open_channel(struct hca *hca, const struct hca_port *port, struct error *error)
{
	errno = 0;

	int fd = umad_open_port(port->device, port->number);

	if (fd < 0)
		return fail_to_open(port, "the umad device", errno ? errno : -fd, error);
	hca->channels[hca->channel_count++] =
		(struct hca_channel){ .hca = hca, .port = *port, .fd = fd };
	return ATTEMPT_DONE;
}

static bool receives(const struct agent_kind *kind, unsigned method)
{
	if (kind->smi)
		return method == UMAD_METHOD_GET || method == UMAD_METHOD_SET ||
		       method == UMAD_METHOD_TRAP;
	if (kind->class == REPLICATION_CLASS)
		return method == UMAD_METHOD_SEND;
	/*
	 * The SA takes even the methods that it lacks, to refuse them aloud. A method has one owner
	 * on a port, so it leaves those that are sent to clients.
	 */
	return kind->class == UMAD_CLASS_SUBN_ADM && method && method != UMAD_METHOD_TRAP &&
	       method != UMAD_METHOD_REPORT && method != UMAD_METHOD_TRAP_REPRESS;
}

static enum attempt register_agent(struct hca *hca, size_t index, struct error *error)
{
	const struct agent_kind *kind = &agent_kinds[index];
	struct hca_channel *channel = &hca->channels[kind->smi ? 0 : hca->channel_count - 1];
	unsigned long methods[METHOD_COUNT / LONG_BITS] = { 0 };

	for (unsigned method = 0; method < METHOD_COUNT; method++)
		if (receives(kind, method))
			methods[method / LONG_BITS] |= 1UL << method % LONG_BITS;

	int id = umad_register(channel->fd, kind->class, kind->version, kind->rmpp_version,
			       (long *)methods);
	int cause = errno; /* the result is -EPERM whatever happened */

	hca->agents[index] = (struct hca_agent){ channel, id };
	if (id >= 0)
		return ATTEMPT_DONE;

	/* A method has one owner on a port, so this is where a running manager first shows. */
	bool held = cause == EINVAL;

	fail(&channel->port, text_label("register for %s", kind->purpose).text, cause,
	     held ? "; is another subnet manager running on this port?" : "", error);
	return held ? ATTEMPT_HELD : ATTEMPT_FAILED;
}

/* The port has IsSM for as long as its issm device is open. */
static enum attempt claim_port(struct hca *hca, const struct hca_port *port, struct error *error)
{
	char path[PATH_MAX];
	int failure = umad_get_issm_path(port->device, port->number, path, sizeof(path));

	if (failure) {
		fail(port, "find the issm device", -failure, "", error);
		return ATTEMPT_FAILED;
	}
	hca->issm = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	if (hca->issm >= 0)
		return ATTEMPT_DONE;
	if (errno != EAGAIN)
		return fail_to_open(port, path, errno, error);
	error_set(error, "%s: another subnet manager holds %s", hca_port_name(port).text, path);
	return ATTEMPT_HELD;
}

static bool start_reader(struct hca_channel *channel, struct error *error)
{
	int failure = pthread_create(&channel->reader, NULL, read_until_closed, channel);

	if (failure)
		return fail(&channel->port, "start a thread", failure, "", error);
	pthread_setname_np(channel->reader, "ibsmd-receive");
	channel->reading = true;
	return true;
}

/* Agents come before IsSM, which invites traffic. */
static enum attempt attach(struct hca *hca, const struct hca_choice *choice, struct error *error)
{
	enum attempt attempt = open_channel(hca, &choice->smi, error);

	if (attempt == ATTEMPT_DONE && choice->gsi.sm_disabled)
		attempt = open_channel(hca, &choice->gsi, error);
	for (size_t i = 0; attempt == ATTEMPT_DONE && i < ARRAY_SIZE(agent_kinds); i++)
		attempt = register_agent(hca, i, error);
	if (attempt == ATTEMPT_DONE)
		attempt = claim_port(hca, &choice->smi, error);
	for (size_t i = 0; attempt == ATTEMPT_DONE && i < hca->channel_count; i++)
		if (!start_reader(&hca->channels[i], error))
			attempt = ATTEMPT_FAILED;
	return attempt;
}

static enum attempt try_candidate(struct hca_candidate *candidate, struct hca_opened *opened)
{
	struct hca *hca = xcalloc(1, sizeof(*hca));

	hca->transport.send = send_mad;
	hca->transport.port_guid = candidate->choice.smi.guid;
	hca->issm = -1;
	hca->inbox = inbox_create();
	umad_init();

	enum attempt attempt = attach(hca, &candidate->choice, &candidate->why);

	if (attempt == ATTEMPT_DONE) {
		opened->hca = hca;
		opened->choice = candidate->choice;
	} else {
		hca_close(hca);
	}
	return attempt;
}

static void list_others(const hca_candidate_vec *candidates, struct hca_opened *opened)
{
	vec_foreach(other, candidates) {
		if (other->choice.smi.guid == opened->choice.smi.guid)
			continue;
		if (!other->why.text[0])
			error_set(&other->why, "%s has a link too, but comes later by name",
				  hca_port_name(&other->choice.smi).text);
		vec_push(&opened->others, *other);
	}
}

/*
 * A port that udev has yet to give us is waited for, since the next may be on another subnet. One
 * with no link is not: it is often uncabled, and a second manager started by mistake must be told.
 */
static enum hca_result open_first_free(hca_candidate_vec *candidates, bool named,
				       struct hca_opened *opened, struct error *error)
{
	vec_foreach(candidate, candidates) {
		if (!candidate->ready)
			break;

		enum attempt attempt = try_candidate(candidate, opened);

		if (attempt == ATTEMPT_DONE) {
			list_others(candidates, opened);
			return HCA_READY;
		}
		if (attempt != ATTEMPT_HELD || named) {
			*error = candidate->why;
			return attempt == ATTEMPT_NOT_GIVEN ? HCA_NOT_YET : HCA_UNUSABLE;
		}
	}
	*error = candidates->at[0].why;
	return HCA_UNUSABLE;
}

enum hca_result hca_open(const char *wanted, struct hca_opened *opened, struct error *error)
{
	hca_candidate_vec candidates = { 0 };
	enum hca_result result = hca_find(wanted, &candidates, error);

	*opened = (struct hca_opened){ 0 };
	if (result == HCA_READY)
		result = open_first_free(&candidates, wanted != NULL, opened, error);
	vec_free(&candidates);
	return result;
}

void hca_close(struct hca *hca)
{
	if (hca->issm >= 0)
		close(hca->issm);
	hca->closing = true;
	for (size_t i = 0; i < hca->channel_count; i++) {
		if (hca->channels[i].reading)
			pthread_join(hca->channels[i].reader, NULL);
		umad_close_port(hca->channels[i].fd);
	}
	inbox_destroy(hca->inbox);
	free(hca->outgoing.umad);
	free(hca);
}

struct transport *hca_transport(struct hca *hca)
{
	return &hca->transport;
}

int hca_fd(const struct hca *hca)
{
	return inbox_fd(hca->inbox);
}

bool hca_deliver(struct hca *hca, uint64_t *shed, struct error *error)
{
	*shed += inbox_deliver(hca->inbox, &hca->transport);
	for (size_t i = 0; i < hca->channel_count; i++) {
		int failure = hca->channels[i].failure;

		if (failure)
			return fail(&hca->channels[i].port, "receive", failure,
				    "; the device was removed or reset", error);
	}
	return true;
}
