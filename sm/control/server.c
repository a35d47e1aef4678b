#include "sm/control/server.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/protocol.h"
#include "sm/control/gate.h"

enum {
	MAX_CLIENTS = 320,
	OUTPUT_LIMIT = 128 << 10, /* a command pauses while this much is unread */
	SOCKET_MODE = 0660,
	DIRECTORY_MODE = 0750,
};

/* How long a command may keep its connection. */
enum stay {
	STAY_BRIEF,   /* it waits for nothing but its reader */
	STAY_LONG,    /* it may wait for the fabric, or for its turn */
	STAY_ENDLESS, /* until the client leaves */
	STAY_COUNT
};

struct client {
	struct server *server;
	struct guest guest;
	struct event *hangup_check; /* runs once we no longer read */
	struct caller caller;
	struct call *call; /* NULL before the request, and after the command */
	enum stay stay;

	uint8_t frame_type; /* of the frame that is arriving, or 0 */
	uint32_t frame_left;
	uint32_t file_size; /* its part of server->file_bytes */
	struct buffer words;
};

struct server {
	struct stand_in *stand_in;
	struct console *console; /* NULL while the daemon waits for a port */
	struct evconnlistener *listener;
	struct gate *gate;
	char *path;
	int lock;
	unsigned staying[STAY_COUNT];
	size_t file_bytes; /* that all clients together have announced */
};

static void set_stay(struct client *client, enum stay stay)
{
	client->server->staying[client->stay]--;
	client->server->staying[stay]++;
	client->stay = stay;
}

static void close_client(struct client *client)
{
	struct server *server = client->server;

	if (client->call)
		call_abandon(client->call);
	server->staying[client->stay]--;
	server->file_bytes -= client->file_size;
	guest_leave(&client->guest);
	bufferevent_free(client->guest.stream);
	event_free(client->hangup_check);
	buffer_free(&client->caller.file);
	buffer_free(&client->words);
	free(client);
}

static void send_frame(struct client *client, enum frame_type type, const char *data, size_t length)
{
	uint8_t header[FRAME_HEADER_SIZE];

	frame_header(header, type, length);
	bufferevent_write(client->guest.stream, header, sizeof(header));
	bufferevent_write(client->guest.stream, data, length);
}

static bool send_output(struct caller *caller, const char *data, size_t length)
{
	struct client *client = container_of(caller, struct client, caller);

	send_frame(client, FRAME_OUTPUT, data, length);
	return evbuffer_get_length(bufferevent_get_output(client->guest.stream)) < OUTPUT_LIMIT;
}

static void send_end(struct caller *caller, const char *failure)
{
	struct client *client = container_of(caller, struct client, caller);

	client->call = NULL;
	set_stay(client, STAY_BRIEF);
	guest_has_asked(&client->guest);
	send_frame(client, FRAME_END, failure ? failure : "", failure ? strlen(failure) : 0);
}

/* Returns why the frame is refused, or NULL. */
static const char *start_frame(struct client *client, const uint8_t *header)
{
	uint32_t length = frame_length(header);

	client->frame_type = header[0];
	client->frame_left = length;
	if (header[0] == FRAME_TEXT_REQUEST || header[0] == FRAME_JSON_REQUEST)
		return length > MAX_REQUEST_SIZE ? "the command is longer than 1 MiB" : NULL;
	if (header[0] != FRAME_FILE || !length || client->file_size)
		return "the daemon does not understand this client";
	if (length > MAX_FILE_SIZE - client->server->file_bytes)
		return "the daemon takes 64 MiB of files at a time";
	client->file_size = length;
	client->server->file_bytes += length;
	return NULL;
}

static void take_payload(struct client *client, struct evbuffer *input)
{
	size_t length = MIN(client->frame_left, evbuffer_get_length(input));

	buffer_add(client->frame_type == FRAME_FILE ? &client->caller.file : &client->words,
		   evbuffer_pullup(input, length), length);
	evbuffer_drain(input, length);
	client->frame_left -= length;
}

static enum stay stay_of(const struct request *request)
{
	switch (request->command) {
	case COMMAND_EVENTS:
		return request_option(request, "--follow") ? STAY_ENDLESS : STAY_BRIEF;
	case COMMAND_HEALTH:
		if (request_option(request, "--refresh") || request_option(request, "--topology"))
			return STAY_LONG;
		return STAY_BRIEF;
	case COMMAND_LINKS:
		return request_option(request, "--jobs") ? STAY_LONG : STAY_BRIEF;
	case COMMAND_STATUS:
	case COMMAND_SETTINGS:
	case COMMAND_NODES:
	case COMMAND_PATH:
	case COMMAND_PARTITIONS:
	case COMMAND_MULTICAST:
	case COMMAND_DRAINS:
	case COMMAND_DISPUTES:
	case COMMAND_PORT_LIST:
	case COMMAND_METRICS:
		return STAY_BRIEF;
	default:
		return STAY_LONG;
	}
}

/* The two kinds that stay get two fifths of the connections each, so brief ones always get in. */
static bool has_room_for(const struct server *server, enum stay stay)
{
	return stay == STAY_BRIEF || server->staying[stay] < gate_capacity(server->gate) * 2 / 5;
}

static void run_request(struct client *client, const struct request *request)
{
	struct server *server = client->server;
	enum stay stay = stay_of(request);

	if (!server->console) {
		stand_in_answer(server->stand_in, request, &client->caller);
	} else if (has_room_for(server, stay)) {
		set_stay(client, stay);
		client->call = console_call(server->console, &client->caller, client->words.data,
					    client->words.length);
	} else if (stay == STAY_ENDLESS) {
		send_end(&client->caller, "too many clients follow the events; end one of them");
	} else {
		send_end(&client->caller, "the daemon has too many commands under way; try again");
	}
}

static void start_call(struct client *client)
{
	struct request request = { 0 };
	struct error error;

	guest_has_asked(&client->guest);
	client->caller.json = client->frame_type == FRAME_JSON_REQUEST;
	if (request_parse_joined(&request, &client->words, &error))
		run_request(client, &request);
	else
		send_end(&client->caller, error.text);
	request_free(&request);
	buffer_free(&client->words);
}

static void check_for_hangup(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	struct client *client = context;
	struct pollfd state = { .fd = bufferevent_getfd(client->guest.stream) };

	if (poll(&state, 1, 0) > 0)
		close_client(client);
}

/* After the request we read only to notice the client leave. This notices without reading. */
static void stop_reading(struct client *client)
{
	bufferevent_disable(client->guest.stream, EV_READ);
	evtimer_add(client->hangup_check, &(struct timeval){ .tv_sec = 1 });
	check_for_hangup(-1, 0, client);
}

static void on_readable(struct bufferevent *stream, void *context)
{
	struct client *client = context;
	struct evbuffer *input = bufferevent_get_input(stream);
	uint8_t header[FRAME_HEADER_SIZE];

	while (!client->guest.asked) {
		if (!client->frame_type) {
			if (evbuffer_get_length(input) < sizeof(header))
				return;
			evbuffer_remove(input, header, sizeof(header));

			const char *refusal = start_frame(client, header);

			if (refusal) {
				send_end(&client->caller, refusal);
				break;
			}
		}
		take_payload(client, input);
		if (client->frame_left)
			return;
		if (client->frame_type != FRAME_FILE)
			start_call(client);
		client->frame_type = 0;
	}
	if (evbuffer_get_length(input))
		stop_reading(client);
}

static void on_drained(UNUSED struct bufferevent *stream, void *context)
{
	struct client *client = context;

	if (client->call)
		call_resume(client->call);
	else if (client->guest.asked)
		close_client(client);
}

/* A client may shut down its sending side once it has asked, and still gets its answer. */
static void on_trouble(UNUSED struct bufferevent *stream, short what, void *context)
{
	struct client *client = context;

	if (client->guest.asked && what == (BEV_EVENT_READING | BEV_EVENT_EOF))
		stop_reading(client);
	else
		close_client(client);
}

static void dismiss(struct guest *guest)
{
	static const char why[] = "the daemon could wait no longer for the command; try again";
	uint8_t frame[FRAME_HEADER_SIZE + sizeof(why) - 1];

	if (!guest->asked) {
		frame_header(frame, FRAME_END, sizeof(why) - 1);
		memcpy(frame + FRAME_HEADER_SIZE, why, sizeof(why) - 1);
		send(bufferevent_getfd(guest->stream), frame, sizeof(frame), MSG_NOSIGNAL);
	}
	close_client(container_of(guest, struct client, guest));
}

static struct label identify(int fd)
{
	struct ucred peer;

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) < 0)
		return text_label("an unknown user");
	return text_label("uid %u (pid %d)", peer.uid, peer.pid);
}

static void on_accept(struct evconnlistener *listener, evutil_socket_t fd,
		      UNUSED struct sockaddr *address, UNUSED int length, void *context)
{
	struct event_base *base = evconnlistener_get_base(listener);
	struct bufferevent *stream = bufferevent_socket_new(base, fd, BEV_OPT_CLOSE_ON_FREE);
	struct client *client = xcalloc(1, sizeof(*client));
	struct server *server = context;

	client->server = server;
	client->caller =
		(struct caller){ .who = identify(fd), .write = send_output, .finish = send_end };
	client->hangup_check = event_new(base, -1, EV_PERSIST, check_for_hangup, client);
	if (!stream || !client->hangup_check)
		abort();
	server->staying[client->stay]++;
	bufferevent_setcb(stream, on_readable, on_drained, on_trouble, client);
	bufferevent_set_timeouts(stream, NULL, &(struct timeval){ .tv_sec = STALL_SECONDS });
	bufferevent_enable(stream, EV_READ);
	gate_admit(server->gate, &client->guest, stream);
}

/* The lock, unlike the socket, dies with its holder, and two daemons cannot both take it. */
static bool take_lock(struct server *server, struct error *error)
{
	char *name = xasprintf("%s.lock", server->path), *copy = xstrdup(server->path);

	mkdir(dirname(copy), DIRECTORY_MODE);
	server->lock = open(name, O_RDONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);

	int failure = server->lock < 0 || flock(server->lock, LOCK_EX | LOCK_NB) ? errno : 0;

	free(name);
	free(copy);
	if (failure == EWOULDBLOCK)
		return error_set(error, "another ibsmd is using it; give each its own --socket");
	return !failure || error_set(error, "%s", strerror(failure));
}

static bool remove_stale_socket(const struct sockaddr_un *address, struct error *error)
{
	struct stat status;

	if (lstat(address->sun_path, &status))
		return true;
	if (!S_ISSOCK(status.st_mode))
		return error_set(error, "it exists, and is not a socket");

	int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	bool dead = probe >= 0 && connect(probe, (const void *)address, sizeof(*address)) &&
		    errno == ECONNREFUSED;

	if (probe >= 0)
		close(probe);
	if (!dead)
		return error_set(error, "another program is using it");
	return !unlink(address->sun_path) || error_set(error, "%s", strerror(errno));
}

static bool start_listening(struct server *server, struct event_base *base, struct error *error)
{
	struct sockaddr_un address;

	if (!protocol_address(server->path, &address, error) || !take_lock(server, error) ||
	    !remove_stale_socket(&address, error))
		return false;

	/* No one can connect before listen(), so the mode is right in time whatever the umask. */
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd >= 0 && !bind(fd, (const void *)&address, sizeof(address)) &&
	    !chmod(server->path, SOCKET_MODE))
		server->listener = evconnlistener_new(base, on_accept, server,
						      LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC,
						      MAX_CLIENTS, fd);
	if (server->listener) {
		server->gate = gate_create(server->listener, MAX_CLIENTS, dismiss);
		return true;
	}
	error_set(error, "%s", strerror(errno));
	if (fd >= 0)
		close(fd);
	return false;
}

struct server *server_create(struct event_base *base, struct stand_in *stand_in, const char *path,
			     struct error *error)
{
	struct server *server = xcalloc(1, sizeof(*server));

	server->stand_in = stand_in;
	server->path = xstrdup(path);
	server->lock = -1;
	if (start_listening(server, base, error))
		return server;
	error_prefix(error, "control socket %s: ", path);
	server_destroy(server);
	return NULL;
}

void server_attach(struct server *server, struct console *console)
{
	server->console = console;
}

void server_destroy(struct server *server)
{
	if (server->listener) {
		gate_destroy(server->gate);
		unlink(server->path);
		evconnlistener_free(server->listener);
	}
	if (server->lock >= 0)
		close(server->lock);
	free(server->path);
	free(server);
}
