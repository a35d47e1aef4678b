#include "ctl/remote.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/protocol.h"
#include "ctl/columns.h"
#include "util/file.h"

enum {
	/* Longer than the daemon lets any command wait. */
	PATIENCE_SECONDS = 300,
	CHUNK_SIZE = 65536,
};

static const char *advice(int failure)
{
	if (failure == EACCES)
		return "; only root and the daemon's group may use it";
	if (failure == ENOENT || failure == ECONNREFUSED)
		return "; is ibsmd running?";
	return "";
}

static int connect_to(const char *path, bool endless, struct error *error)
{
	struct timeval patience = { .tv_sec = endless ? 0 : PATIENCE_SECONDS };
	struct sockaddr_un address;

	if (!protocol_address(path, &address, error))
		return -1;

	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd >= 0 && !setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) &&
	    !setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) &&
	    !connect(fd, (const void *)&address, sizeof(address)))
		return fd;
	error_as(error, ERROR_UNREACHABLE, "cannot reach %s: %s%s", path, strerror(errno),
		 advice(errno));
	if (fd >= 0)
		close(fd);
	return -1;
}

static void add_frame(struct buffer *frames, enum frame_type type, const struct buffer *payload)
{
	uint8_t header[FRAME_HEADER_SIZE];

	frame_header(header, type, payload->length);
	buffer_add(frames, header, sizeof(header));
	buffer_add(frames, payload->data, payload->length);
}

/* The daemon cannot read the operator's files, so they travel with the request. */
static bool add_file(struct buffer *frames, const char *path, struct error *error)
{
	struct buffer text = { 0 };
	bool read = file_read_text(path, MAX_FILE_SIZE, &text, error);

	if (read && text.length)
		add_frame(frames, FRAME_FILE, &text);
	buffer_free(&text);
	return read;
}

static void add_words(struct buffer *frames, bool json, const char *const *words, size_t count)
{
	struct buffer joined = { 0 };

	for (size_t i = 0; i < count; i++)
		buffer_add(&joined, words[i], strlen(words[i]) + 1);
	add_frame(frames, json ? FRAME_JSON_REQUEST : FRAME_TEXT_REQUEST, &joined);
	buffer_free(&joined);
}

/* If the daemon stops listening, its answer says why. */
static void send_all(int fd, const struct buffer *frames)
{
	for (size_t sent = 0; sent < frames->length;) {
		ssize_t length = send(fd, frames->data + sent, frames->length - sent, MSG_NOSIGNAL);

		if (length < 0 && errno != EINTR)
			return;
		sent += MAX(length, 0);
	}
}

static bool receive(int fd, size_t length, struct buffer *into, struct error *error)
{
	static char chunk[CHUNK_SIZE];

	while (length) {
		ssize_t got = recv(fd, chunk, MIN(length, sizeof(chunk)), 0);

		if (got < 0 && errno == EINTR)
			continue;
		if (got < 0 && errno == EAGAIN)
			return error_as(error, ERROR_UNREACHABLE, "the daemon does not answer");
		if (got <= 0)
			return error_as(error, ERROR_UNREACHABLE,
					"the daemon closed the connection");
		buffer_add(into, chunk, got);
		length -= got;
	}
	return true;
}

/*
 * Returns the frame's type, or 0 on failure. Output is appended, and an outcome goes to 'error'.
 * That error's code is shown only if no output came; otherwise the output has the real code.
 */
static int receive_frame(int fd, struct buffer *output, struct error *error)
{
	struct buffer header = { 0 }, outcome = { 0 };
	int type = receive(fd, FRAME_HEADER_SIZE, &header, error) ? *buffer_text(&header) : 0;

	if (type && type != FRAME_OUTPUT && type != FRAME_END)
		type = error_as(error, ERROR_UNREACHABLE, "the answer is not from ibsmd");
	if (type && !receive(fd, frame_length((const uint8_t *)buffer_text(&header)),
			     type == FRAME_END ? &outcome : output, error))
		type = 0;
	if (type == FRAME_END)
		error_as(error, ERROR_BUSY, "%s", buffer_text(&outcome));
	buffer_free(&header);
	buffer_free(&outcome);
	return type;
}

static bool print(struct buffer *output, FILE *file, struct error *error)
{
	struct buffer aligned = { 0 };

	columns_align(buffer_text(output), &aligned);
	buffer_truncate(output, 0);

	bool written = fputs(buffer_text(&aligned), file) >= 0 && !fflush(file);

	buffer_free(&aligned);
	return written || error_set(error, "cannot write the answer: %s", strerror(errno));
}

/* All is read before any is printed: columns need it, and a pager must not hold the daemon up. */
static bool take_answer(struct remote *remote, int fd, bool endless, struct error *error)
{
	struct buffer output = { 0 };
	int type;

	do
		type = receive_frame(fd, &output, error);
	while (type == FRAME_OUTPUT && (!endless || print(&output, remote->out, error)));

	remote->has_answered = type == FRAME_END && output.length;

	bool succeeded = type == FRAME_END && print(&output, remote->out, error) && !error->text[0];

	buffer_free(&output);
	return succeeded;
}

bool remote_run(struct remote *remote, const struct request *request, const char *const *words,
		size_t count, struct error *error)
{
	const char *file = request_option(request, "--topology");
	bool endless = request_option(request, "--follow"), succeeded = false;
	struct buffer frames = { 0 };
	int fd = !file || add_file(&frames, file, error)
			 ? connect_to(remote->socket_path, endless, error)
			 : -1;

	if (fd >= 0) {
		add_words(&frames, remote->json, words, count);
		send_all(fd, &frames);
		succeeded = take_answer(remote, fd, endless, error);
		close(fd);
	}
	buffer_free(&frames);
	return succeeded;
}
