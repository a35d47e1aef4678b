#include "lab/server.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "lab/protocol.h"
#include "lab/session.h"

enum {
	MAX_SESSIONS = 400, /* each may have two descriptors */
	NANOSECONDS_PER_USEC = 1000,
};

/* The descriptors that are polled: these, then one for each session. */
enum {
	POLL_SIGNALS,
	POLL_LISTENER,
	POLL_GUEST,
	POLL_SESSIONS
};

struct lab_server {
	struct lab *lab;
	struct lab_guest *guest;
	usec_t started_at;
	struct lab_sessions sessions;
	unsigned session_count;
	uint32_t violations_shown;
	struct pollfd polls[POLL_SESSIONS + MAX_SESSIONS];
};

static usec_t real_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * SECOND + now.tv_nsec / NANOSECONDS_PER_USEC;
}

static void catch_up(struct lab_server *server)
{
	usec_t now = real_time() - server->started_at;

	while (lab_step(server->lab, now))
		;
}

/* A socket that nothing listens on was left by a server that was killed. */
static void remove_stale_socket(const char *path)
{
	struct stat status;
	int fd = lab_dial(path);

	if (fd >= 0)
		close(fd);
	else if (errno == ECONNREFUSED && !lstat(path, &status) && S_ISSOCK(status.st_mode))
		unlink(path);
}

static int listen_on(const char *path, struct error *error)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (!*path || strlen(path) >= sizeof(address.sun_path)) {
		error_set(error, "a socket's path has 1 to %zu bytes",
			  sizeof(address.sun_path) - 1);
		return -1;
	}
	memcpy(address.sun_path, path, strlen(path));
	remove_stale_socket(path);
	umask(S_IRWXG | S_IRWXO);

	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd >= 0 && !bind(fd, (struct sockaddr *)&address, sizeof(address)) &&
	    !listen(fd, SOMAXCONN))
		return fd;
	error_set(error, "%s: %s", path,
		  errno == EADDRINUSE ? "in use, by another lab or as a file" : strerror(errno));
	if (fd >= 0)
		close(fd);
	return -1;
}

static int catch_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	signal(SIGPIPE, SIG_IGN);
	return signalfd(-1, &signals, SFD_CLOEXEC);
}

static void accept_session(struct lab_server *server)
{
	int fd = accept4(server->polls[POLL_LISTENER].fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

	if (fd < 0)
		return;

	struct lab_session *session = lab_session_open(server->lab, fd);

	TAILQ_INSERT_TAIL(&server->sessions, session, link);
	server->session_count++;
}

/* A node that loses power takes its host's devices with it. */
static void close_ended(struct lab_server *server, bool all)
{
	const struct lab *lab = server->lab;

	for (struct lab_session *session = TAILQ_FIRST(&server->sessions), *next; session;
	     session = next) {
		next = TAILQ_NEXT(session, link);
		if (all || session->ended ||
		    (session->port != NONE &&
		     lab->nodes[lab->fabric.ports.at[session->port].node].off)) {
			TAILQ_REMOVE(&server->sessions, session, link);
			server->session_count--;
			lab_session_close(session);
		}
	}
}

static void show_violations(struct lab_server *server)
{
	const struct lab *lab = server->lab;

	server->violations_shown = MIN(server->violations_shown, lab->violations.count);
	while (server->violations_shown < lab->violations.count)
		printf("violation %s\n", lab->violations.at[server->violations_shown++]);
}

static void flush_and_wait(struct lab_server *server)
{
	struct pollfd *poll = &server->polls[POLL_SESSIONS];
	struct lab_session *session;

	if (server->guest)
		lab_guest_flush(server->guest);
	TAILQ_FOREACH(session, &server->sessions, link) {
		lab_session_flush(session);
		*poll++ = (struct pollfd){ session->fd,
					   POLLIN | (session->out.length ? POLLOUT : 0), 0 };
	}
	server->polls[POLL_LISTENER].events = server->session_count < MAX_SESSIONS ? POLLIN : 0;

	usec_t due = timer_queue_next(&server->lab->timers), now = real_time() - server->started_at;
	usec_t wait = due > now ? MIN(due - now, HOUR) : 0;
	struct timespec timeout = { wait / SECOND, wait % SECOND * NANOSECONDS_PER_USEC };

	ppoll(server->polls, poll - server->polls, &timeout, NULL);
}

static void take_turn(struct lab_server *server)
{
	const struct pollfd *poll = &server->polls[POLL_SESSIONS];
	struct lab_session *session;

	catch_up(server);
	TAILQ_FOREACH(session, &server->sessions, link)
		if ((poll++)->revents & ~POLLOUT)
			lab_session_read(session, &server->sessions);
	if (server->polls[POLL_GUEST].revents)
		lab_guest_read(server->guest);
	close_ended(server, false);
	if (server->polls[POLL_LISTENER].revents)
		accept_session(server);
	catch_up(server);
	show_violations(server);
}

bool lab_serve(struct lab *lab, struct lab_guest *guest, const char *path, struct error *error)
{
	struct lab_server server = { .lab = lab, .guest = guest, .started_at = real_time() };

	server.polls[POLL_SIGNALS] = (struct pollfd){ catch_signals(), POLLIN, 0 };
	server.polls[POLL_GUEST] =
		(struct pollfd){ guest ? lab_guest_descriptor(guest) : -1, POLLIN, 0 };
	server.polls[POLL_LISTENER].fd = listen_on(path, error);
	if (server.polls[POLL_LISTENER].fd < 0)
		return false;
	TAILQ_INIT(&server.sessions);
	prctl(PR_SET_TIMERSLACK, 1); /* the default is as long as an agent takes */
	setlinebuf(stdout);
	printf("ready: %u node%s, %u of them switches, at %s\n", lab->fabric.nodes.count,
	       text_plural(lab->fabric.nodes.count), lab->fabric.switches.count, path);
	for (flush_and_wait(&server); !server.polls[POLL_SIGNALS].revents; flush_and_wait(&server))
		take_turn(&server);
	close_ended(&server, true);
	unlink(path);
	close(server.polls[POLL_LISTENER].fd);
	close(server.polls[POLL_SIGNALS].fd);
	return true;
}
