/*
 * Uses the kernel's rdma_cm as an application would, but through its device file, since librdmacm
 * wants verbs. Each connection is a path query and then REQ, REP, RTU, DREQ and DREP.
 *
 *	cm_probe listen PORT...          accepts connections on every address, for ever
 *	cm_probe connect PORT ADDRESS... connects to each and disconnects; prints the paths
 *	cm_probe route PORT ADDRESS...   stops after each path query
 */
#include <err.h>
#include <fcntl.h>
#include <netdb.h>
#include <rdma/rdma_user_cm.h>
#include <stdio.h>
#include <unistd.h>

#include "util/base.h"

/* The kernel's numbers, which its headers do not export. */
enum cm_event {
	ADDRESS_RESOLVED = 0,
	ROUTE_RESOLVED = 2,
	CONNECT_REQUEST = 4,
	CONNECT_RESPONSE = 5,
	DISCONNECTED = 10,
};

enum {
	QUERY_TIMEOUT_MS = 2000,
	TIME_LIMIT_SECONDS = 15, /* for a connection; the kernel would try for over a minute */
	ANY_UID = 1,		 /* an identifier without one gets no events */
};

static int device;

static void command(const char *what, uint32_t code, const void *body, size_t length,
		    size_t response_length)
{
	struct {
		struct rdma_ucm_cmd_hdr header;
		char body[512];
	} message = { .header = { .cmd = code, .in = length, .out = response_length } };

	memcpy(message.body, body, length);
	if (write(device, &message, sizeof(message.header) + length) < 0)
		err(EXIT_FAILURE, "%s", what);
}

#define COMMAND(name, request, response_length) \
	command(#name, RDMA_USER_CM_CMD_##name, &(request), sizeof(request), response_length)

static struct rdma_ucm_event_resp next_event(void)
{
	struct rdma_ucm_event_resp event = { 0 };
	struct rdma_ucm_get_event request = { .response = (uintptr_t)&event };

	COMMAND(GET_EVENT, request, sizeof(event));
	return event;
}

static void expect_event(enum cm_event wanted, const char *step, const char *peer)
{
	struct rdma_ucm_event_resp event = next_event();
	int status = (int)event.status;

	if (event.event != wanted)
		errx(EXIT_FAILURE, "%s: %s failed with event %u, status %d (%s)", peer, step,
		     event.event, status, status < 0 ? strerror(-status) : "from the peer");
}

static uint32_t create_id(void)
{
	struct rdma_ucm_create_id_resp made = { 0 };
	struct rdma_ucm_create_id request = { .uid = ANY_UID,
					      .response = (uintptr_t)&made,
					      .ps = RDMA_PS_TCP };

	COMMAND(CREATE_ID, request, sizeof(made));
	return made.id;
}

static void destroy_id(uint32_t id)
{
	struct rdma_ucm_destroy_id_resp response;
	struct rdma_ucm_destroy_id request = { .response = (uintptr_t)&response, .id = id };

	COMMAND(DESTROY_ID, request, sizeof(response));
}

static void disconnect(uint32_t id)
{
	struct rdma_ucm_disconnect request = { .id = id };

	COMMAND(DISCONNECT, request, 0);
}

/* The interface takes an IPv4 address in the same space. */
static struct sockaddr_in6 parse_address(const char *host, const char *port)
{
	struct addrinfo hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV }, *found;
	struct sockaddr_in6 address = { 0 };

	if (getaddrinfo(host, port, &hints, &found))
		errx(EXIT_USAGE, "%s port %s is not a numeric address", host, port);
	memcpy(&address, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	return address;
}

/* No queue pair exists, but a number that was used lately would be rejected as stale. */
static struct rdma_ucm_conn_param new_connection(void)
{
	static uint8_t count;

	return (struct rdma_ucm_conn_param){ .qp_num = (getpid() << 8 | count++) & 0xffffff,
					     .valid = true };
}

static void listen_on(const char *port)
{
	uint32_t id = create_id();
	struct rdma_ucm_bind_ip bind_request = { .addr = parse_address("::", port), .id = id };
	struct rdma_ucm_listen listen_request = { .id = id, .backlog = 64 };

	COMMAND(BIND_IP, bind_request, 0);
	COMMAND(LISTEN, listen_request, 0);
}

static void serve(void)
{
	for (;;) {
		struct rdma_ucm_event_resp event = next_event();

		if (event.event == CONNECT_REQUEST) {
			struct rdma_ucm_accept request = { .uid = ANY_UID,
							   .conn_param = new_connection(),
							   .id = event.id };

			COMMAND(ACCEPT, request, 0);
		} else if (event.event == DISCONNECTED) {
			destroy_id(event.id); /* which sends the DREP */
		}
	}
}

static struct ib_user_path_rec find_path(uint32_t id, const char *peer, const char *port)
{
	struct rdma_ucm_query_route_resp route = { 0 };
	struct rdma_ucm_resolve_ip address_request = { .dst_addr = parse_address(peer, port),
						       .id = id,
						       .timeout_ms = QUERY_TIMEOUT_MS };
	struct rdma_ucm_resolve_route route_request = { .id = id, .timeout_ms = QUERY_TIMEOUT_MS };
	struct rdma_ucm_query query = { .response = (uintptr_t)&route, .id = id };

	COMMAND(RESOLVE_IP, address_request, 0);
	expect_event(ADDRESS_RESOLVED, "resolving the address", peer);
	COMMAND(RESOLVE_ROUTE, route_request, 0);
	expect_event(ROUTE_RESOLVED, "the path query", peer);
	COMMAND(QUERY_ROUTE, query, sizeof(route));
	return route.ib_route[0];
}

static void connect_and_part(uint32_t id, const char *peer)
{
	struct rdma_ucm_connect connect_request = { .conn_param = new_connection(), .id = id };
	struct rdma_ucm_accept ready = { .id = id };

	COMMAND(CONNECT, connect_request, 0);
	expect_event(CONNECT_RESPONSE, "connecting", peer);
	COMMAND(ACCEPT, ready, 0);
	disconnect(id);
	expect_event(DISCONNECTED, "disconnecting", peer);
}

static void probe(const char *peer, const char *port, bool connects)
{
	uint32_t id = create_id();

	alarm(TIME_LIMIT_SECONDS);

	struct ib_user_path_rec path = find_path(id, peer, port);

	if (connects)
		connect_and_part(id, peer);
	destroy_id(id);
	printf("%s: LID %u to %u, P_Key 0x%04x, SL %u, MTU %u\n", peer, ntohs(path.slid),
	       ntohs(path.dlid), ntohs(path.pkey), path.sl, 128 << path.mtu);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 2 ? argv[1] : "";
	bool listens = strcmp(mode, "listen") == 0, connects = strcmp(mode, "connect") == 0;

	if (!listens && !connects && strcmp(mode, "route") != 0)
		errx(EXIT_USAGE, "usage: listen PORT... | connect|route PORT ADDRESS...");
	setlinebuf(stdout);
	device = open("/dev/infiniband/rdma_cm", O_RDWR);
	if (device < 0)
		err(EXIT_FAILURE, "/dev/infiniband/rdma_cm");
	if (listens) {
		for (int i = 2; i < argc; i++)
			listen_on(argv[i]);
		serve();
	}
	for (int i = 3; i < argc; i++)
		probe(argv[i], argv[2], connects);
	return EXIT_SUCCESS;
}
