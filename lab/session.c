#include "lab/session.h"

#include <endian.h>
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lab/command.h"
#include "lab/device/kernel.h"
#include "lab/protocol.h"
#include "lab/sysfs.h"

enum {
	MAX_UNREAD_BYTES = 200000 * LAB_FRAME_SIZE, /* the kernel queues this many MADs */
	MAX_COMMAND_WORDS = 16,
	READ_SIZE = 1 << 16,
};

struct lab_session *lab_session_open(struct lab *lab, int fd)
{
	struct lab_session *session = xmalloc(sizeof(*session));

	*session = (struct lab_session){ .lab = lab, .fd = fd, .answer_fd = -1, .port = NONE };
	return session;
}

void lab_session_close(struct lab_session *session)
{
	if (session->file)
		lab_file_close(session->file);
	if (session->holds_issm)
		lab_issm_release(session->lab, session->port);
	if (session->fd >= 0)
		close(session->fd);
	if (session->answer_fd >= 0)
		close(session->answer_fd);
	buffer_free(&session->in);
	buffer_free(&session->out);
	free(session);
}

static void answer_with(struct lab_session *session, int error, uint32_t value,
			const struct buffer *text)
{
	struct lab_answer answer = { error, value, text->length };

	buffer_add(&session->out, &answer, sizeof(answer));
	buffer_add(&session->out, buffer_text(text), text->length);
}

static void answer(struct lab_session *session, int error, uint32_t value)
{
	struct lab_answer answer = { error, value, 0 };

	if (session->answer_fd < 0)
		buffer_add(&session->out, &answer, sizeof(answer));
	else if (send(session->answer_fd, &answer, sizeof(answer), MSG_NOSIGNAL) != sizeof(answer))
		session->ended = true;
}

static void deliver(void *context, unsigned agent, const struct mad_packet *packet)
{
	static const uint8_t padding[LAB_FRAME_SIZE];
	struct lab_session *session = context;
	const struct mad_address *from = &packet->address;
	struct ib_user_mad_hdr header = {
		.id = agent,
		.status = packet->expired ? ETIMEDOUT : 0,
		.length = sizeof(header) + packet->length,
		.qpn = htobe32(from->qpn),
		.lid = htobe16(from->lid),
		.sl = from->sl,
		.path_bits = from->path_bits,
		.grh_present = from->has_grh,
		.hop_limit = from->hop_limit,
		.traffic_class = from->traffic_class,
		.flow_label = htobe32(from->flow_label),
		.pkey_index = from->pkey_index,
	};

	if (session->out.length - session->sent > MAX_UNREAD_BYTES)
		return;
	memcpy(header.gid, from->gid, sizeof(header.gid));
	buffer_add(&session->out, &header, sizeof(header));
	buffer_add(&session->out, packet->mad, packet->length);
	buffer_add(&session->out, padding, LAB_FRAME_SIZE - MIN(header.length, LAB_FRAME_SIZE));
}

static int send_mad(struct lab_session *session, const char *data, size_t length)
{
	struct ib_user_mad_hdr header;

	if (length < sizeof(header))
		return EINVAL;
	memcpy(&header, data, sizeof(header));

	struct mad_packet packet = {
		.address = { .qpn = be32toh(header.qpn),
			     .lid = be16toh(header.lid),
			     .pkey_index = header.pkey_index,
			     .sl = header.sl,
			     .path_bits = header.path_bits,
			     .has_grh = header.grh_present,
			     .hop_limit = header.hop_limit,
			     .traffic_class = header.traffic_class,
			     .flow_label = be32toh(header.flow_label) },
		.mad = (const uint8_t *)data + sizeof(header),
		.length = length - sizeof(header),
	};

	memcpy(packet.address.gid, header.gid, sizeof(packet.address.gid));
	return lab_file_send(session->file, header.id, &packet, header.timeout_ms * MSEC,
			     header.retries);
}

static void register_agent(struct lab_session *session, const char *data, size_t length)
{
	struct ib_user_mad_reg_req2 request = { 0 };
	unsigned agent = 0;

	memcpy(&request, data, MIN(length, sizeof(request)));

	struct lab_registration registration = {
		.methods = { request.method_mask[0], request.method_mask[1] },
		.class = request.mgmt_class,
		.version = request.mgmt_class_version,
		.qpn = MIN(request.qpn, UINT8_MAX),
		.rmpp = request.rmpp_version,
	};
	int failure =
		request.flags ? EINVAL : lab_file_register(session->file, &registration, &agent);

	answer(session, failure, agent);
}

static void serve_device(struct lab_session *session, const struct lab_request *request,
			 const char *data)
{
	if (request->kind == LAB_SEND_BLIND)
		send_mad(session, data, request->length);
	else if (request->kind == LAB_SEND)
		answer(session, send_mad(session, data, request->length), 0);
	else if (request->kind == LAB_REGISTER)
		register_agent(session, data, request->length);
	else if (request->kind == LAB_UNREGISTER)
		answer(session, lab_file_unregister(session->file, request->number), 0);
	else
		session->ended = true;
}

static void run_command(struct lab_session *session, char *text, size_t length)
{
	char *words[MAX_COMMAND_WORDS + 1] = { 0 }, *at = text;
	struct buffer out = { 0 };
	struct error error = { 0 };

	for (size_t count = 0; count < MAX_COMMAND_WORDS && at < text + length;
	     at += strlen(at) + 1)
		words[count++] = at;

	bool good = lab_command(session->lab, words, &out, &error);

	buffer_add(&out, "", 1);
	buffer_puts(&out, error.text);
	answer_with(session, good ? 0 : EINVAL, 0, &out);
	buffer_free(&out);
}

static void read_path(struct lab_session *session, uint32_t node, char *path)
{
	struct buffer content = { 0 };
	enum lab_entry entry = lab_sysfs_read(session->lab, node, path, &content);

	answer_with(session, entry == LAB_NO_ENTRY ? ENOENT : 0, entry == LAB_FOLDER, &content);
	buffer_free(&content);
}

static void open_device(struct lab_session *session, const struct lab_request *request)
{
	uint32_t port = lab_device_port(session->lab, request->node, request->number);

	if (port == NONE) {
		answer(session, ENOENT, 0);
	} else if (request->kind == LAB_OPEN_UMAD) {
		session->port = port;
		session->file = lab_file_open(session->lab, port, deliver, session);
		answer(session, 0, session->fd);
	} else if (request->kind == LAB_TRY_ISSM && session->lab->ports[port].is_sm) {
		answer(session, EAGAIN, 0);
	} else {
		session->port = port;
		session->wants_issm = true;
		lab_session_flush(session);
	}
}

/* The connection passes to the device, and its own session ends. */
static void attach(struct lab_session *session, struct lab_sessions *all, int device_fd)
{
	struct lab_session *device;

	session->ended = true;
	TAILQ_FOREACH(device, all, link) {
		if (device->fd == device_fd && device->file && device->answer_fd < 0) {
			answer(session, 0, session->lab->fabric.ports.at[device->port].number);
			lab_session_flush(session);
			device->answer_fd = session->fd;
			session->fd = -1;
		}
	}
}

/* A port with a driver has its host elsewhere, so nothing would reach a program on the soft HCA. */
static void find_node(struct lab_session *session, const char *name)
{
	const struct lab *lab = session->lab;
	uint32_t node = lab_find_node(lab, name);

	if (node == NONE)
		answer(session, ENOENT, node);
	else if (lab->ports[fabric_port(&lab->fabric, node, 1)].driver)
		answer(session, EBUSY, node);
	else
		answer(session, 0, node);
}

static void serve(struct lab_session *session, struct lab_sessions *all,
		  const struct lab_request *request, char *text)
{
	if (request->kind == LAB_COMMAND) {
		run_command(session, text, request->length);
	} else if (request->kind == LAB_FIND_NODE) {
		find_node(session, text);
	} else if (request->kind == LAB_ATTACH) {
		attach(session, all, request->number);
	} else if (request->node >= session->lab->fabric.nodes.count || session->port != NONE ||
		   request->kind > LAB_TRY_ISSM) {
		session->ended = true;
	} else if (request->kind == LAB_READ_PATH) {
		read_path(session, request->node, text);
	} else {
		open_device(session, request);
	}
}

static void drop_front(struct buffer *buffer, size_t length)
{
	if (!length)
		return;
	memmove(buffer->data, buffer->data + length, buffer->length - length);
	buffer_truncate(buffer, buffer->length - length);
}

/* Returns how many bytes it has used: none, unless a whole request is there. */
static size_t take_request(struct lab_session *session, struct lab_sessions *all, size_t start)
{
	size_t available = session->in.length - start;
	struct lab_request request;

	if (available < sizeof(request))
		return 0;
	memcpy(&request, session->in.data + start, sizeof(request));
	session->ended |= request.length > LAB_MAX_REQUEST;
	if (session->ended || available - sizeof(request) < request.length)
		return 0;

	const char *data = session->in.data + start + sizeof(request);

	if (session->file) {
		serve_device(session, &request, data);
	} else {
		struct buffer text = { 0 };

		buffer_add(&text, data, request.length);
		serve(session, all, &request, text.data);
		buffer_free(&text);
	}
	return sizeof(request) + request.length;
}

void lab_session_read(struct lab_session *session, struct lab_sessions *all)
{
	char chunk[READ_SIZE];
	ssize_t got = recv(session->fd, chunk, sizeof(chunk), 0);
	size_t start = 0;

	if (got <= 0) {
		session->ended |= !got || errno != EAGAIN;
		return;
	}
	buffer_add(&session->in, chunk, got);
	for (size_t used; (used = take_request(session, all, start));)
		start += used;
	drop_front(&session->in, start);
}

void lab_session_flush(struct lab_session *session)
{
	struct buffer *out = &session->out;

	if (session->wants_issm && lab_issm_take(session->lab, session->port)) {
		session->wants_issm = false;
		session->holds_issm = true;
		answer(session, 0, 0);
	}
	if (session->sent == out->length)
		return;

	ssize_t sent = send(session->fd, out->data + session->sent, out->length - session->sent,
			    MSG_NOSIGNAL);

	session->ended |= sent < 0 && errno != EAGAIN;
	session->sent += MAX(sent, 0);
	if (session->sent > out->length / 2) {
		drop_front(out, session->sent);
		session->sent = 0;
	}
}
